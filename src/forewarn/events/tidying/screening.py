"""Leaving out the rows that say nothing or cannot be true, each for a stated reason."""

from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, for_format_1, setting
from forewarn.events.parsing.columnwise import cached_for_a_handful
from forewarn.events.parsing.names import as_names, names_of, renamed
from forewarn.events.parsing.units import number_in_remark
from forewarn.events.parsing.values import BINARY_WORDS, PADDED, PLACEHOLDERS, SECOND
from forewarn.events.tidying import variables
from forewarn.events.tidying.midnights import DAY_ENDS, with_dates
from forewarn.events.tidying.rows import TidyRows
from forewarn.events.tidying.variables import ByVariable, row_count

_OPTIONAL = ("text", "end", "available")
_Cells = TypeVar("_Cells", pl.Series, pl.Expr)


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
    rows = variables.respelled(rows, options, learned)
    by = ByVariable(rows)
    learned["variables"] = setting(options, "variables", by.names)
    if not for_format_1(options):
        rows = _words_as_numbers(rows, by, options, learned, not tidy.has_text)
    faults, total = _faults(rows, by, options, learned), by.total
    if check:
        check(faults)
    dropped = None
    for fault, bad in faults.items():
        if not bad.any():
            continue
        bad = bad.fill_null(False) if dropped is None else bad.fill_null(False) & ~dropped
        if count := row_count(rows, bad):
            skipped[fault.value] += count
            dropped = bad if dropped is None else dropped | bad
    if dropped is not None:
        total = total - by.count(dropped)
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
        rows = variables.with_usual_units(rows, known)
        learned["units"] = sorted({*known, *variables.with_a_unit(rows)})
    spent = ["unit", "void"]
    spent += [name for name in _OPTIONAL if name in rows and not rows[name].count()]
    return rows[[name for name in rows.columns if name not in spent]]


def _learn(
    by: ByVariable, options: ReadOptions, learned: dict[str, Any], kind: str,
    which: Callable[[], np.ndarray],
) -> None:  # fmt: skip
    """List the variables of a kind, given by code, unless a model remembers them."""
    known = setting(options, kind)
    learned[kind] = list(compress(by.names, which())) if known is None else known


def _is_bit(value: _Cells) -> _Cells:
    return (value == 0) | (value == 1)


@cached_for_a_handful
def _meanings(words: pl.Series) -> pl.DataFrame:
    """Each `word`, with the number that it stands for as a `truth` or holds as a `remark`."""
    word = pl.col("word")
    truth = word.str.to_lowercase().replace_strict(BINARY_WORDS, default=None).cast(pl.Float64)
    return words.to_frame("word").with_columns(truth=truth, remark=number_in_remark(word))


def _words_as_numbers(
    rows: pl.DataFrame, by: ByVariable, options: ReadOptions, learned: dict[str, Any], remarks: bool
) -> pl.DataFrame:
    """`yes` is 1 among ones and zeros, and `7.2 (haemolysed)` is 7.2 among mostly numbers.

    The second holds only with `remarks`, since a coded answer such as `2+` is no number.
    """
    value = rows["value"]
    numbers = by.total - by.lacking(value)
    _learn(
        by, options, learned, "binary",
        lambda: (numbers > 0) & (numbers.any() and by.count(_is_bit(value)) == numbers),
    )  # fmt: skip
    if "text" not in rows or not (
        value.count() or learned["binary"] or setting(options, "numeric")
    ):
        _learn(by, options, learned, "numeric", lambda: numbers > 0)
        return rows
    text = rows["text"].set(value.is_not_null(), None)
    words, truths, remarked = _meanings(text.drop_nulls().unique(maintain_order=True))

    def by_word(meanings: pl.Series) -> pl.Series:
        if not meanings.count():
            return pl.Series([None], dtype=pl.Float64).new_from_index(0, len(text))
        return text.replace_strict(words, meanings, default=None, return_dtype=pl.Float64)

    truths, remarked = by_word(truths), by_word(remarked)
    _learn(
        by, options, learned, "numeric",
        lambda: numbers > by.count(text.is_not_null() & remarked.is_null()),
    )  # fmt: skip
    if not truths.count() and not remarked.count():
        return rows
    truth = pl.when(by.rows(by.among(learned["binary"]))).then(truths)
    number = pl.when(by.rows(by.among(learned["numeric"] if remarks else []))).then(remarked)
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
    keys.append(_is_bit(pl.col("value")))
    if "void" in rows:
        keys.append(pl.col("void"))
    if "text" in rows:
        text = pl.col("text")
        keys += [text.str.to_lowercase().is_in(PLACEHOLDERS), text.str.contains("[0-9]")]
        keys += [text.str.contains(PADDED), text.str.to_lowercase().is_in(list(BINARY_WORDS))]
        keys.append(number_in_remark(text).is_null())
    return keys


def _faults(
    rows: pl.DataFrame, by: ByVariable, options: ReadOptions, learned: dict[str, Any]
) -> Faults:
    variable, time, value = rows["variable"], rows["time"], rows["value"]
    required = {Fault.NO_ENTITY: rows["entity"], Fault.NO_VARIABLE: variable}
    faults = {fault: cells.is_null() for fault, cells in required.items() if cells.has_nulls()}
    if "end" in rows:
        faults[Fault.BACKWARDS] = rows["end"] < time
    if "end" in rows and time.has_nulls():
        faults[Fault.NO_START] = rows["end"].is_not_null() & time.is_null()
    if "void" in rows:
        faults[Fault.UNKNOWN_VALUE] = rows["void"]

    # What an empty cell means depends on the other rows of its variable.
    total, valueless, timeless = by.total, by.lacking(value), by.lacking(time)
    endless = by.lacking(rows["end"]) if "end" in rows else total
    _learn(by, options, learned, "measured", lambda: (total > valueless) & (endless == total))
    _learn(by, options, learned, "timed", lambda: total > 2 * timeless)
    if (
        valueless.any()
        and (
            lack := (valueless > 0)
            & by.among(learned["measured"])
            & ~variables.are_codes(by.names, options, learned)
        ).any()
    ):
        empty = value.is_null() & by.rows(lack)
        if "text" in rows:
            words = rows["text"].filter(empty).drop_nulls().unique()
            blanks = words.filter(words.str.to_lowercase().is_in(PLACEHOLDERS))
            empty &= rows["text"].is_in(blanks.implode()).fill_null(True)
        faults[Fault.NO_VALUE] = empty & rows["end"].is_null() if "end" in rows else empty
    if timeless.any() and (lack := (timeless > 0) & by.among(learned["timed"])).any():
        lost = time.is_null() & by.rows(lack)
        faults[Fault.NO_TIME] = lost & rows["available"].is_null() if "available" in rows else lost
    return faults


def point_out_near_numbers(rows: pl.DataFrame, measured: list[str]) -> None:
    text, is_number = pl.col("text"), pl.col("value").is_not_null()
    by = ByVariable(rows)
    if not rows["value"].count() and not by.among(measured).any():
        return
    written = rows.filter(text.is_not_null())
    is_measured = ByVariable(written).rows(by.among(measured))
    oddities = {
        "with digits among numbers could only be read as text": (
            ~is_number & is_measured & text.str.contains("[0-9]")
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
