"""Leaving out the rows that say nothing or cannot be true, each for a stated reason."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import counted, some_of
from forewarn.base.progress import log
from forewarn.events.names import as_names, names_of, renamed
from forewarn.events.options import ReadOptions, setting
from forewarn.events.values import EMPTY, PLACEHOLDERS

_WORD = re.compile(r"[^\W\d_]{4}")


def screened(
    rows: pl.DataFrame, options: ReadOptions, skipped: Counter[str], learned: dict[str, Any]
) -> pl.DataFrame:
    """The rows worth keeping, with units in their variables' names."""
    if respelled := _respellings(rows["variable"], setting(options, "variables", [])):
        pairs = some_of((f"{old!r} as {new!r}" for old, new in respelled.items()), 3)
        log.warning(f"Variables that differ only in how they are typed are one: read {pairs}.")
        names = names_of(rows["variable"]).replace(respelled)
        rows = rows.with_columns(renamed(rows["variable"], names))
    learned["variables"] = setting(options, "variables", names_of(rows["variable"]).to_list())
    total = _count(rows["variable"])
    faults = _faults(rows, total, options, learned)
    dropped = None
    for reason, bad in faults.items():
        bad = bad.fill_null(False) if dropped is None else bad.fill_null(False) & ~dropped
        if count := int(bad.sum()):
            skipped[reason] += count
            dropped = bad if dropped is None else dropped | bad
    if dropped is not None:
        total = total - _count(rows["variable"].filter(dropped))
        rows = rows.filter(~dropped)
    if "text" in rows:
        _point_out_near_numbers(rows, learned["measured"])
    if "unit" in rows.columns:
        rows = rows.with_columns(_with_units(rows["variable"], as_names(rows["unit"])))
    elif not total.all():
        used = names_of(rows["variable"]).set(pl.Series(total == 0), None)
        rows = rows.with_columns(renamed(rows["variable"], used))
    empty = [
        name for name in ("text", "end", "available") if name in rows and not rows[name].count()
    ]
    return rows.drop("unit", "void", *empty, strict=False)


def _respellings(variable: pl.Series, known: list[str]) -> dict[str, str]:
    """`platelets` is `Platelets`, if that is known or commoner. But CO is not Co."""
    names = names_of(variable).to_list()
    alike = defaultdict(list)
    for name in dict.fromkeys([*known, *names]):
        words, _, unit = unicodedata.normalize("NFKC", name).partition(" [")
        if _WORD.search(words):
            alike[" ".join(words.casefold().split()).removesuffix("."), unit].append(name)
    groups = [group for group in alike.values() if len(group) > 1]
    if not groups:
        return {}
    rows = dict(zip(names, _count(variable), strict=True)) | dict.fromkeys(known, len(variable) + 1)
    usual = {name: max(group, key=rows.__getitem__) for group in groups for name in group}
    return {name: usual[name] for name in names if usual.get(name, name) != name}


def _faults(
    rows: pl.DataFrame, total: np.ndarray, options: ReadOptions, learned: dict[str, Any]
) -> dict[str, pl.Series]:
    variable, time, value = rows["variable"], rows["time"], rows["value"]
    faults = {
        f"no {name}": rows[name].is_null()
        for name in ("entity", "variable")
        if rows[name].has_nulls()
    }
    if "end" in rows:
        faults["the end is before the start"] = rows["end"] < time
        faults["an end but no start"] = rows["end"].is_not_null() & time.is_null()
    if "void" in rows:
        faults["a value that is infinite or listed in --missing"] = rows["void"]

    # What an empty cell means depends on its variable. A model remembers which is which, so that
    # new rows cannot change how earlier ones are read.
    names = names_of(variable)
    valueless = _count(variable.filter(value.is_null())) if value.has_nulls() else 0
    ends = _count(variable.filter(rows["end"].is_not_null())) if "end" in rows else 0
    timeless = _count(variable.filter(time.is_null())) if time.has_nulls() else 0
    found = {"measured": (total > valueless) & (ends == 0), "timed": total > 2 * timeless}
    for kind, which in found.items():
        learned[kind] = setting(options, kind, names.filter(pl.Series(which)).to_list())

    def among(kind: str) -> pl.Series:
        return names.is_in(learned[kind]).gather(variable.to_physical())

    if np.any(valueless) and learned["measured"]:
        empty = value.is_null() & among("measured")
        if "text" in rows:
            words = rows["text"].filter(empty).drop_nulls().unique()
            blanks = words.filter(words.str.to_lowercase().is_in(PLACEHOLDERS))
            empty &= rows["text"].is_in(blanks.implode()).fill_null(True)
        faults["no value for a numeric variable"] = (
            empty & rows["end"].is_null() if "end" in rows else empty
        )
    if (
        np.any(timeless)
        and names.filter(pl.Series(np.asarray(timeless) > 0)).is_in(learned["timed"]).any()
    ):
        unplaced = time.is_null() & among("timed")
        faults["no time for a variable that mostly has one"] = (
            unplaced & rows["available"].is_null() if "available" in rows else unplaced
        )
    return faults


def _point_out_near_numbers(rows: pl.DataFrame, measured: list[str]) -> None:
    words = rows.select("variable", "text").filter(
        rows["value"].is_null() & rows["text"].is_not_null()
    )
    near = words.filter(
        pl.col("text").str.contains("[0-9]"), pl.col("variable").cast(pl.String).is_in(measured)
    )
    if near.height:
        variable, text = near.row(0)
        log.warning(
            f"Among numbers, {counted(near.height, 'value')} with digits could only be read as "
            f"text, such as {text[:40]!r} for {variable!r}."
        )


def _count(variable: pl.Series) -> np.ndarray:
    """Rows by code."""
    codes = variable.to_physical().drop_nulls().to_numpy()
    return np.bincount(codes, minlength=len(names_of(variable)))


def _with_units(variable: pl.Series, unit: pl.Series) -> pl.Series:
    units = names_of(unit)
    units = units.set(units.str.to_lowercase().is_in(EMPTY + ["-"]), None).extend_constant(None, 1)
    pairs = variable.to_physical().cast(pl.Int64) * len(units)
    pairs += unit.to_physical().cast(pl.Int64).fill_null(len(units) - 1)
    distinct = pairs.unique().sort()
    names = names_of(variable).gather(distinct // len(units))
    full = (names + " [" + units.gather(distinct % len(units)) + "]").fill_null(names)
    return renamed(distinct.search_sorted(pairs), full).alias("variable")
