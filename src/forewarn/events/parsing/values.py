"""Cells of a value column, as a number, a text, both (`<0.01`) or neither."""

from collections.abc import Callable
from functools import partial
from math import isfinite
from typing import NamedTuple

import polars as pl

from forewarn.events.options import ReadOptions, for_format_1, setting
from forewarn.events.parsing.columnwise import gathered, matching
from forewarn.events.parsing.names import as_text, categorised
from forewarn.events.parsing.numbers import (
    as_float,
    may_have_commas,
    plain_numbers,
    written_numbers,
)
from forewarn.events.parsing.units import taken_apart
from forewarn.events.raw import RawTable

# In lower case. These mean "no value" wherever a value or a time belongs.
EMPTY = [
    "", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "\\n", "#n/a", "#na", "#nv",
    "#value!", "#div/0!", "#ref!", "#num!", "#null!", "#name?",
]  # fmt: skip
# These mean it only among numbers or times: "-" and "none" are results of other tests.
PLACEHOLDERS = ["-", "--", "---", "–", "—", ".", "?", "none", "nil", "missing"]
TRUTHS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
# Among ones and zeros, these also stand for them. As labels they are classes.
BINARY_WORDS = {
    **TRUTHS,
    **dict.fromkeys(("positive", "pos", "present", "on", "ja", "wahr", "oui", "vrai"), 1),
    **dict.fromkeys(("negative", "neg", "absent", "off", "nein", "falsch", "non", "faux"), 0),
}
BOUND = r"^(?:<=?|>=?|=<|=>|≤|≥)\s*"
PADDED = r"^0[0-9]+$"  # a number, but perhaps a code, so its text is kept too
SECOND = "\0second"  # the working column for the 80 of 120/80, until it gets a row
_FEW = 50  # below this many distinct cells in a sample, reading each spelling once is quicker
_BLANK = f"(?i)^(?:{'|'.join(map(pl.escape_regex, EMPTY + PLACEHOLDERS))})$"
_ENDLESS = r"^[+-]?inf(?:inity)?$"


class Values(NamedTuple):
    number: pl.Series
    text: pl.Series | None = None
    void: pl.Series | None = None  # where the cell was infinite, or listed as missing
    unit: pl.Series | None = None  # written after the number
    second: pl.Series | None = None  # the 80 of 120/80

    def columns(self) -> dict[str, pl.Series]:
        """The parts that some cell has, named as in the event rows."""
        named = zip(("value", "text", "void", "unit", SECOND), self, strict=True)
        return {name: part for name, part in named if part is not None}


def read_values(
    column: pl.Series,
    table: RawTable,
    options: ReadOptions,
    verbatim: pl.Series | None = None,
    *,
    readings: bool = False,
) -> Values:
    """Where `verbatim` is true, a cell is text even if it looks like a number.

    Only `readings` may have a flag, a unit or a second number, or be true or false.
    """
    words = None
    if verbatim is not None and verbatim.any():
        words = without_blanks(as_text(column)).set(~verbatim, None)
        column = column.clear(len(column)).zip_with(verbatim, column)
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        read = Values(as_float(column))
    else:
        spelled = partial(_spelled, options, readings and not for_format_1(options))
        read = _from_text(column.cast(pl.String), table, options, spelled)
    number, text = read.number, read.text
    if words is not None:
        text = words if text is None else words.fill_null(text)
    listed = setting(options, "missing", [])
    if not listed and isfinite(number.sum()):
        return read._replace(text=text)
    missing = pl.Series(listed, dtype=pl.String).str.strip_chars()
    number = number.fill_nan(None)
    codes = missing.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    void = (number.is_infinite() | number.is_in(codes.implode())).fill_null(False)
    if text is not None:
        void = text.is_in(missing.implode()).fill_null(False) | (void & text.is_null())
        text = text.set(void, None)
    return read._replace(number=number.set(void, None), text=text, void=void)


def without_blanks(text: pl.Series) -> pl.Series:
    """Trimmed text with null for each spelling of "no value"."""
    return text.set(text.str.to_lowercase().is_in(EMPTY).fill_null(False), None)


def is_blank(text: pl.Series) -> pl.Series:
    """Where trimmed text stands for nothing, in a column of times or labels."""
    blank = matching(text, _BLANK)
    return blank.fill_null(True) if blank.has_nulls() else blank


_Spelled = Callable[[pl.Series, RawTable], Values]


def _from_text(
    cells: pl.Series, table: RawTable, options: ReadOptions, spelled: _Spelled
) -> Values:
    step = len(cells) // 1000
    if step and cells.gather_every(1 + step).n_unique() < min(_FEW, step):
        return _by_spelling(cells, table, spelled)
    number = plain_numbers(cells)
    decimal_comma = may_have_commas(table, options)
    padded = matching(cells, PADDED).any()
    if number.null_count() == cells.null_count() and not (decimal_comma or padded):
        return Values(number)
    # Only the cells that are not plain numbers are parsed the slow way.
    odd = number.is_null() & cells.is_not_null()
    if decimal_comma or padded or cells.filter(odd).str.contains(r"[0-9],[0-9]|\.[0-9]{3}\.").any():
        return _by_spelling(cells, table, spelled)
    numbers, *others = _by_spelling(cells.filter(odd), table.sampled(odd), spelled)
    assert numbers is not None
    places = odd.arg_true()
    spread = (
        None if part is None else part.clear(len(odd)).scatter(places, part) for part in others
    )
    return Values(number.scatter(places, numbers), *spread)


def _by_spelling(cells: pl.Series, table: RawTable, spelled: _Spelled) -> Values:
    """Each distinct spelling is read once."""
    codes = categorised(cells).to_physical().rechunk()  # gathering by pieces is slower
    first = codes.is_first_distinct() & codes.is_not_null()
    read = spelled(as_text(cells.filter(first)), table.sampled(first))
    places = codes.filter(first)
    number, *others = (
        gathered(part, places, codes) if part is not None and part.count() else None
        for part in read
    )
    return Values(read.number.clear(len(cells)) if number is None else number, *others)


def _spelled(options: ReadOptions, readings: bool, text: pl.Series, table: RawTable) -> Values:
    lower = text.str.to_lowercase()
    digits = text.str.replace(BOUND, "").str.replace(r"\s*%$", "")
    says_more = text.str.contains(f"{BOUND}|{PADDED}")
    is_truth = lower.is_in(["true", "false"]).fill_null(False)
    unit = second = None
    if readings:
        parts = taken_apart(digits)
        digits = parts["number"].fill_null(digits).alias(text.name)
        second, says_more = parts["second"], says_more | parts["flagged"]
    number = written_numbers(digits, table, options)
    number = number.set(lower.str.contains(_ENDLESS).fill_null(False), float("inf"))
    if readings:
        number = (lower == "true").cast(pl.Float64).zip_with(is_truth, number)
        unit = parts["unit"].set(number.is_null(), None)
    is_text = (number.is_null() | says_more) & ~lower.is_in(EMPTY)
    text = lower.zip_with(is_truth, text)  # Excel writes TRUE, pandas True and Polars true
    return Values(number, text.set(~is_text.fill_null(False), None), None, unit, second)
