"""Leaving out the rows that say nothing or cannot be true, each for a stated reason."""

from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, for_format_1, setting
from forewarn.events.parsing.names import as_names, names_of, renamed
from forewarn.events.parsing.units import UNIT, number_in_remark
from forewarn.events.parsing.values import BINARY_WORDS, PADDED, PLACEHOLDERS, SECOND
from forewarn.events.tidying import variables
from forewarn.events.tidying.midnights import DAY_ENDS, with_dates
from forewarn.events.tidying.rows import TidyRows
from forewarn.events.tidying.variables import row_count, rows_by_code

_IS_BIT = (pl.col("value") == 0) | (pl.col("value") == 1)


class Fault(StrEnum):
    """Why a row is skipped, in the words that report it."""

    NO_ENTITY = "no entity"
    NO_VARIABLE = "no variable"
    BACKWARDS = "the end is before the start"
    NO_START = "an end but no start"
    UNKNOWN_VALUE = "a value that is infinite or stands for unknown"
    NO_VALUE = "no value for a numeric variable"
    NO_TIME = "no time for a variable that mostly has one"


Faults = dict[Fault, pl.Series]  # which rows have each
Check = Callable[[Faults], None]


def screened(
    tidy: TidyRows, options: ReadOptions, skipped: Counter[str], learned: dict[str, Any],
    check: Check | None = None,
) -> pl.DataFrame:  # fmt: skip
    """The rows worth keeping, with units in their variables' names.

    `learned` gains what was found out about each variable. A model remembers it, so that new rows
    cannot change how earlier ones are read. `check` sees the faults before any row is dropped.
    """
    rows = with_dates(tidy.rows, learned.get("dated", setting(options, "dated", {})))
    rows = variables.with_aliases(rows, options)
    rows = rows.with_columns(variables.respelled(rows, options, learned))
    learned["variables"] = setting(options, "variables", names_of(rows["variable"]).to_list())
    total = rows_by_code(rows)
    if not for_format_1(options):
        rows = _words_as_numbers(rows, total, options, learned, not tidy.has_text)
    faults = _faults(rows, total, options, learned)
    if check:
        check(faults)
    dropped = None
    for fault, bad in faults.items():
        bad = bad.fill_null(False) if dropped is None else bad.fill_null(False) & ~dropped
        if count := row_count(rows, bad):
            skipped[fault.value] += count
            dropped = bad if dropped is None else dropped | bad
    if dropped is not None:
        total = total - rows_by_code(rows, dropped)
        rows = rows.filter(~dropped)
    if "unit" in rows.columns:
        rows = rows.with_columns(variables.with_units(rows["variable"], as_names(rows["unit"])))
    elif not total.all():
        used = names_of(rows["variable"]).set(pl.Series(total == 0), None)
        rows = rows.with_columns(renamed(rows["variable"], used))
    if SECOND in rows:
        rows = variables.pairs_apart(rows)
    if not for_format_1(options):
        known = setting(options, "units", [])
        rows = rows.with_columns(variables.with_usual_units(rows, known))
        names = names_of(rows["variable"])
        learned["units"] = sorted({*known, *names.filter(names.str.contains(UNIT))})
    empty = [
        name for name in ("text", "end", "available") if name in rows and not rows[name].count()
    ]
    return rows.drop("unit", "void", *empty, strict=False)


def _learn(
    rows: pl.DataFrame, options: ReadOptions, learned: dict[str, Any], **kinds: np.ndarray
) -> None:
    """List the variables of each kind, given by code, unless a model remembers them."""
    for kind, which in kinds.items():
        found = names_of(rows["variable"]).filter(pl.Series(which)).to_list()
        learned[kind] = setting(options, kind, found)


def _among(rows: pl.DataFrame, names: list[str]) -> pl.Series:
    """Which rows have one of these variables, in any unit."""
    known = pl.Series(names, dtype=pl.String).str.replace(UNIT, "").implode()
    variable = rows["variable"]
    return names_of(variable).str.replace(UNIT, "").is_in(known).gather(variable.to_physical())


def _words_as_numbers(
    rows: pl.DataFrame, total: np.ndarray, options: ReadOptions, learned: dict[str, Any],
    remarks: bool,
) -> pl.DataFrame:  # fmt: skip
    """`yes` is 1 among ones and zeros, and `7.2 (haemolysed)` is 7.2 among mostly numbers.

    The second holds only with `remarks`, since a coded answer such as `2+` is no number.
    """
    value, is_bit = rows["value"], rows.select(_IS_BIT).to_series()
    numbers = total - (rows_by_code(rows, value.is_null()) if value.has_nulls() else 0)
    binary = (rows_by_code(rows, is_bit) == numbers) & (numbers > 0)
    if "text" not in rows:
        _learn(rows, options, learned, binary=binary, numeric=numbers > 0)
        return rows
    text = rows["text"].set(value.is_not_null(), None)
    words = text.drop_nulls().unique()

    def by_word(meanings: pl.Series) -> pl.Series:
        return text.replace_strict(words, meanings, default=None, return_dtype=pl.Float64)

    remarked = by_word(pl.select(number_in_remark(pl.lit(words))).to_series())
    other_words = rows_by_code(rows, text.is_not_null() & remarked.is_null())
    _learn(rows, options, learned, binary=binary, numeric=numbers > other_words)
    truths = by_word(words.str.to_lowercase().replace_strict(BINARY_WORDS, default=None))
    truth = pl.when(_among(rows, learned["binary"])).then(truths)
    number = pl.when(_among(rows, learned["numeric"] if remarks else [])).then(remarked)
    return rows.with_columns(
        value=pl.coalesce("value", truth, number), text=pl.when(truth.is_null()).then("text")
    )


def by_reason(skipped: Counter[str]) -> str:
    return "; ".join(f"{counted(count, 'row')} ({why})" for why, count in skipped.items())


def report_skipped(name: str, skipped: Counter[str]) -> None:
    if skipped:
        log.warning(f"{name}: skipped {by_reason(skipped)}.")


def screening_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """All that screening looks at in a row, other than its variable and unit."""
    nullable = ("entity", "time", "value", "text", "end", "available", SECOND, *DAY_ENDS.values())
    keys = [pl.col(name).is_null() for name in nullable if name in rows and rows[name].has_nulls()]
    keys += [pl.col(end) < pl.col("time") for end in ("end", DAY_ENDS["end"]) if end in rows]
    keys.append(_IS_BIT)
    if "void" in rows:
        keys.append(pl.col("void"))
    if "text" in rows:
        text = pl.col("text")
        keys += [text.str.to_lowercase().is_in(PLACEHOLDERS), text.str.contains("[0-9]")]
        keys += [text.str.contains(PADDED), text.str.to_lowercase().is_in(list(BINARY_WORDS))]
        keys.append(number_in_remark(text).is_null())
    return keys


def _faults(
    rows: pl.DataFrame, total: np.ndarray, options: ReadOptions, learned: dict[str, Any]
) -> Faults:
    variable, time, value = rows["variable"], rows["time"], rows["value"]
    required = {Fault.NO_ENTITY: rows["entity"], Fault.NO_VARIABLE: variable}
    faults = {fault: cells.is_null() for fault, cells in required.items() if cells.has_nulls()}
    if "end" in rows:
        faults[Fault.BACKWARDS] = rows["end"] < time
        faults[Fault.NO_START] = rows["end"].is_not_null() & time.is_null()
    if "void" in rows:
        faults[Fault.UNKNOWN_VALUE] = rows["void"]

    # What an empty cell means depends on the other rows of its variable.
    valueless = rows_by_code(rows, value.is_null()) if value.has_nulls() else 0
    ends = rows_by_code(rows, rows["end"].is_not_null()) if "end" in rows else 0
    timeless = rows_by_code(rows, time.is_null()) if time.has_nulls() else 0
    measured = (total > valueless) & (ends == 0)
    _learn(rows, options, learned, measured=measured, timed=total > 2 * timeless)
    if value.has_nulls() and learned["measured"]:
        empty = value.is_null() & _among(rows, learned["measured"])
        is_code = variables.are_codes(names_of(variable), options, learned)
        empty &= ~is_code.gather(variable.to_physical())
        if "text" in rows:
            words = rows["text"].filter(empty).drop_nulls().unique()
            blanks = words.filter(words.str.to_lowercase().is_in(PLACEHOLDERS))
            empty &= rows["text"].is_in(blanks.implode()).fill_null(True)
        faults[Fault.NO_VALUE] = empty & rows["end"].is_null() if "end" in rows else empty
    if time.has_nulls() and learned["timed"]:
        lost = time.is_null() & _among(rows, learned["timed"])
        faults[Fault.NO_TIME] = lost & rows["available"].is_null() if "available" in rows else lost
    return faults


def point_out_near_numbers(rows: pl.DataFrame, measured: list[str]) -> None:
    text, is_number = pl.col("text"), pl.col("value").is_not_null()
    if not measured and not rows["value"].count():
        return
    written = rows.filter(text.is_not_null())
    oddities = {
        "with digits among numbers could only be read as text": (
            ~is_number & _among(written, measured) & text.str.contains("[0-9]")
        ),
        "with leading zeros read as numbers": is_number & text.str.contains(PADDED),
    }
    for oddity, which in oddities.items():
        if count := row_count(written, near := written.select(which).to_series()):
            variable, cell = written.filter(near).select("variable", "text").row(0)
            log.warning(
                f"{counted(count, 'value')} {oddity}, such as {cell[:40]!r} for {variable!r}. "
                "If its values are codes, name it in `text_variables=`."
            )
