"""Cells of a value column, as a number, a text, both (`<0.01`) or neither."""

from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.events.names import as_text, categorised
from forewarn.events.numbers import as_float, may_have_commas, plain_numbers, written_numbers
from forewarn.events.options import ReadOptions, setting
from forewarn.events.raw import RawTable

# In lower case. These mean "no value" wherever a value or a time belongs.
EMPTY = [
    "", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "\\n", "#n/a", "#na", "#nv",
    "#value!", "#div/0!", "#ref!", "#num!", "#null!", "#name?",
]  # fmt: skip
# These mean it only among numbers or times: "-" and "none" are results of other tests.
PLACEHOLDERS = ["-", "--", "---", "–", "—", ".", "?", "none", "nil", "missing"]
BOUND = r"^(?:<=?|>=?|=<|=>|≤|≥)\s*"
PADDED = r"^0[0-9]+$"  # a number, but perhaps a code, so its text is kept too
_FEW = 50  # spellings in a sample, which mark a column of states
_ENDLESS = r"^[+-]?inf(?:inity)?$"


class Values(NamedTuple):
    number: pl.Series
    text: pl.Series | None = None
    void: pl.Series | None = None  # where the cell was infinite, or one of --missing


def read_values(
    column: pl.Series, table: RawTable, options: ReadOptions, verbatim: pl.Series | None = None
) -> Values:
    """Where `verbatim` is true, a cell is text even if it looks like a number."""
    missing = pl.Series(setting(options, "missing", []), dtype=pl.String).str.strip_chars()
    words = None
    if verbatim is not None and verbatim.any():
        words = without_blanks(as_text(column)).set(~verbatim, None)
        column = column.clear(len(column)).zip_with(verbatim, column)
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        number, text = as_float(column), None
    else:
        number, text = _from_text(column.cast(pl.String), table, options)
    if words is not None:
        text = words if text is None else words.fill_null(text)
    if number.is_finite().all() and missing.is_empty():
        return Values(number, text)
    number = number.fill_nan(None)
    codes = missing.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    void = (number.is_infinite() | number.is_in(codes.implode())).fill_null(False)
    if text is not None:
        void = text.is_in(missing.implode()).fill_null(False) | (void & text.is_null())
        text = text.set(void, None)
    return Values(number.set(void, None), text, void)


def without_blanks(text: pl.Series) -> pl.Series:
    """Trimmed text with null for each spelling of "no value"."""
    return text.set(text.str.to_lowercase().is_in(EMPTY).fill_null(False), None)


def is_blank(text: pl.Series) -> pl.Series:
    """Where trimmed text stands for nothing, in a column of times or labels."""
    return text.str.to_lowercase().is_in(EMPTY + PLACEHOLDERS).fill_null(True)


def _from_text(
    cells: pl.Series, table: RawTable, options: ReadOptions
) -> tuple[pl.Series, pl.Series | None]:
    if cells.gather_every(1 + len(cells) // 1000).n_unique() < min(_FEW, len(cells) // 1000):
        return _by_spelling(cells, table, options)
    number = plain_numbers(cells)
    decimal_comma = may_have_commas(table, options)
    padded = cells.filter(cells.str.starts_with("0")).str.contains(PADDED).any()
    if number.null_count() == cells.null_count() and not (decimal_comma or padded):
        return number, None
    # Only the odd cells take the slow road.
    odd = number.is_null() & cells.is_not_null()
    if decimal_comma or padded or cells.filter(odd).str.contains(r"[0-9],[0-9]|\.[0-9]{3}\.").any():
        return _by_spelling(cells, table, options)
    numbers, texts = _by_spelling(cells.filter(odd), table.sampled(odd), options)
    places = odd.arg_true()
    return number.scatter(places, numbers), None if texts is None else cells.clear(
        len(cells)
    ).scatter(places, texts)


def _by_spelling(
    cells: pl.Series, table: RawTable, options: ReadOptions
) -> tuple[pl.Series, pl.Series | None]:
    """Each distinct spelling is read once."""
    codes = categorised(cells).to_physical().rechunk()  # gathering by pieces is slower
    first = codes.is_first_distinct() & codes.is_not_null()
    numbers, texts = _spelled(as_text(cells.filter(first)), table.sampled(first), options)
    used = codes.filter(first).to_numpy()
    places = np.zeros(used.max(initial=0) + 1, np.uint32)
    places[used] = np.arange(len(used))
    which = pl.Series(places).gather(codes)
    number = numbers.gather(which) if numbers.count() else numbers.clear(len(cells))
    return number, texts.gather(which) if texts.count() else None


def _spelled(text: pl.Series, table: RawTable, options: ReadOptions) -> tuple[pl.Series, pl.Series]:
    lower = text.str.to_lowercase()
    number = written_numbers(text.str.replace(BOUND, "").str.replace(r"\s*%$", ""), table, options)
    number = number.set(lower.str.contains(_ENDLESS).fill_null(False), float("inf"))
    is_text = (number.is_null() | text.str.contains(f"{BOUND}|{PADDED}")) & ~lower.is_in(EMPTY)
    # Excel writes TRUE, pandas True and Polars true.
    text = lower.zip_with(lower.is_in(["true", "false"]).fill_null(False), text)
    return number, text.set(~is_text.fill_null(False), None)
