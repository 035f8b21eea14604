"""Leaving out the rows that say nothing or cannot be true, each for a stated reason."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from forewarn.events.names import as_names, names_of, renamed
from forewarn.events.options import ReadOptions, setting
from forewarn.events.values import EMPTY, PLACEHOLDERS


def screened(
    rows: pl.DataFrame, options: ReadOptions, skipped: Counter[str], learned: dict[str, Any]
) -> pl.DataFrame:
    """The rows worth keeping, with units in their variables' names."""
    faults = _faults(rows, options, learned)
    dropped = None
    for reason, bad in faults.items():
        bad = bad.fill_null(False) if dropped is None else bad.fill_null(False) & ~dropped
        if count := int(bad.sum()):
            skipped[reason] += count
            dropped = bad if dropped is None else dropped | bad
    if dropped is not None:
        rows = rows.filter(~dropped)
    if "unit" in rows.columns:
        rows = rows.with_columns(_with_units(rows["variable"], as_names(rows["unit"])))
    else:
        names, used = names_of(rows["variable"]), _count(rows["variable"]) > 0
        if not used.all():
            rows = rows.with_columns(renamed(rows["variable"], names.set(pl.Series(~used), None)))
    empty = [
        name for name in ("text", "end", "available") if name in rows and not rows[name].count()
    ]
    return rows.drop("unit", "void", *empty, strict=False)


def _faults(
    rows: pl.DataFrame, options: ReadOptions, learned: dict[str, Any]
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
    names, total = names_of(variable), _count(variable)
    valueless = _count(variable.filter(value.is_null())) if value.has_nulls() else 0
    ends = _count(variable.filter(rows["end"].is_not_null())) if "end" in rows else 0
    timeless = _count(variable.filter(time.is_null())) if time.has_nulls() else 0
    found = {"measured": (valueless < total) & (ends == 0), "timed": 2 * timeless < total}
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
    if np.any(timeless) and names.filter(pl.Series(timeless > 0)).is_in(learned["timed"]).any():
        unplaced = time.is_null() & among("timed")
        faults["no time for a variable that mostly has one"] = (
            unplaced & rows["available"].is_null() if "available" in rows else unplaced
        )
    return faults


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
