"""Leaving out the rows that say nothing or cannot be true, each for a stated reason."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, by_first_rules, setting
from forewarn.events.parsing.names import as_names, names_of, renamed
from forewarn.events.parsing.units import UNIT
from forewarn.events.parsing.values import PADDED, PLACEHOLDERS, SECOND, TRUTHS
from forewarn.events.tidying.midnights import DAY_ENDS, with_dates
from forewarn.events.tidying.variables import (
    are_codes,
    pairs_apart,
    respelled,
    row_count,
    rows_by_code,
    with_units,
    with_usual_units,
)

_IS_BIT = (pl.col("value") == 0) | (pl.col("value") == 1)


def screened(
    rows: pl.DataFrame, options: ReadOptions, skipped: Counter[str], learned: dict[str, Any]
) -> pl.DataFrame:
    """The rows worth keeping, with units in their variables' names."""
    rows = with_dates(rows, learned.get("dated", setting(options, "dated", {})))
    rows = rows.with_columns(respelled(rows, options, learned))
    learned["variables"] = setting(options, "variables", names_of(rows["variable"]).to_list())
    total = rows_by_code(rows)
    rows = _with_truths(rows, options, learned)
    faults = faults_of(rows, total, options, learned)
    dropped = None
    for reason, bad in faults.items():
        bad = bad.fill_null(False) if dropped is None else bad.fill_null(False) & ~dropped
        if count := row_count(rows, bad):
            skipped[reason] += count
            dropped = bad if dropped is None else dropped | bad
    if dropped is not None:
        total = total - rows_by_code(rows, dropped)
        rows = rows.filter(~dropped)
    if "unit" in rows.columns:
        rows = rows.with_columns(with_units(rows["variable"], as_names(rows["unit"])))
    elif not total.all():
        used = names_of(rows["variable"]).set(pl.Series(total == 0), None)
        rows = rows.with_columns(renamed(rows["variable"], used))
    if SECOND in rows:
        rows = pairs_apart(rows)
    if not by_first_rules(options):
        known = setting(options, "units", [])
        rows = rows.with_columns(with_usual_units(rows, known))
        names = names_of(rows["variable"])
        learned["units"] = sorted({*known, *names.filter(names.str.contains(UNIT))})
    empty = [
        name for name in ("text", "end", "available") if name in rows and not rows[name].count()
    ]
    return rows.drop("unit", "void", *empty, strict=False)


def _with_truths(rows: pl.DataFrame, options: ReadOptions, learned: dict[str, Any]) -> pl.DataFrame:
    """Yes and no are 1 and 0 for a variable that has those numbers and no others."""
    if by_first_rules(options):
        return rows
    names = names_of(rows["variable"])
    if (binary := setting(options, "binary")) is None:
        counts = rows_by_code(rows, rows.select(_IS_BIT).to_series())
        others = rows_by_code(rows, ~rows.select(_IS_BIT).to_series()) if counts.any() else 0
        binary = names.filter(pl.Series((counts > 0) & (others == 0))).to_list()
    learned["binary"] = binary
    if not binary or "text" not in rows:
        return rows
    is_binary = names.is_in(binary).gather(rows["variable"].to_physical())
    words = pl.when(is_binary).then("text").str.to_lowercase()
    truth = words.replace_strict(TRUTHS, default=None, return_dtype=pl.Float64)
    return rows.with_columns(
        pl.col("value").fill_null(truth), text=pl.when(truth.is_null()).then("text")
    )


def by_reason(skipped: Counter[str]) -> str:
    return "; ".join(f"{counted(count, 'row')} ({why})" for why, count in skipped.items())


def report_skipped(name: str, skipped: Counter[str]) -> None:
    if skipped:
        log.warning(f"{name}: skipped {by_reason(skipped)}.")


def screening_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """Whatever about a row, beside its variable and unit, can decide its fate or raise a doubt."""
    keys = [
        pl.col(name).is_null()
        for name in (
            "entity",
            "time",
            "value",
            "text",
            "end",
            "available",
            SECOND,
            *DAY_ENDS.values(),
        )
        if name in rows and rows[name].has_nulls()
    ]
    keys += [pl.col(end) < pl.col("time") for end in ("end", DAY_ENDS["end"]) if end in rows]
    keys.append(_IS_BIT)
    if "void" in rows:
        keys.append(pl.col("void"))
    if "text" in rows:
        text = pl.col("text")
        keys += [text.str.to_lowercase().is_in(PLACEHOLDERS), text.str.contains("[0-9]")]
        keys += [text.str.contains(PADDED), text.str.to_lowercase().is_in(list(TRUTHS))]
    return keys


def faults_of(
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
    valueless = rows_by_code(rows, value.is_null()) if value.has_nulls() else 0
    ends = rows_by_code(rows, rows["end"].is_not_null()) if "end" in rows else 0
    timeless = rows_by_code(rows, time.is_null()) if time.has_nulls() else 0
    found = {"measured": (total > valueless) & (ends == 0), "timed": total > 2 * timeless}
    for kind, which in found.items():
        learned[kind] = setting(options, kind, names.filter(pl.Series(which)).to_list())

    def among(kind: str) -> pl.Series:
        known = pl.Series(learned[kind], dtype=pl.String).str.replace(UNIT, "")
        return names.str.replace(UNIT, "").is_in(known.implode()).gather(variable.to_physical())

    if value.has_nulls() and learned["measured"]:
        empty = value.is_null() & among("measured")
        empty &= ~are_codes(names, options, learned).gather(variable.to_physical())
        if "text" in rows:
            words = rows["text"].filter(empty).drop_nulls().unique()
            blanks = words.filter(words.str.to_lowercase().is_in(PLACEHOLDERS))
            empty &= rows["text"].is_in(blanks.implode()).fill_null(True)
        faults["no value for a numeric variable"] = (
            empty & rows["end"].is_null() if "end" in rows else empty
        )
    if time.has_nulls() and learned["timed"]:
        unplaced = time.is_null() & among("timed")
        faults["no time for a variable that mostly has one"] = (
            unplaced & rows["available"].is_null() if "available" in rows else unplaced
        )
    return faults


def point_out_near_numbers(rows: pl.DataFrame, measured: list[str]) -> None:
    text, is_number = pl.col("text"), pl.col("value").is_not_null()
    if not measured and not rows["value"].count():
        return
    written = rows.filter(text.is_not_null())
    among_numbers = pl.col("variable").cast(pl.String).str.replace(UNIT, "").is_in(measured)
    doubts = {
        "with digits among numbers could only be read as text": (
            ~is_number & among_numbers & text.str.contains("[0-9]")
        ),
        "with leading zeros read as numbers": is_number & text.str.contains(PADDED),
    }
    for doubt, which in doubts.items():
        if count := row_count(written, near := written.select(which).to_series()):
            variable, cell = written.filter(near).select("variable", "text").row(0)
            log.warning(
                f"{counted(count, 'value')} {doubt}, such as {cell[:40]!r} for {variable!r}. "
                "If its values are codes, name it in --text-variables."
            )
