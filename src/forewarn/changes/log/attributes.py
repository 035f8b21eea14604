"""The user's attribute columns, each as numbers or as text."""

from typing import NamedTuple

import polars as pl

from forewarn.base.errors import OptionError, counted, some_of
from forewarn.base.progress import log
from forewarn.changes.log.history import DAY, AttributeValues
from forewarn.events import Events
from forewarn.events.parsing.columns import find
from forewarn.events.parsing.names import as_text
from forewarn.events.parsing.values import Values, is_blank, read_values
from forewarn.events.raw import RawTable

_RESERVED = {"weekday", "day_segment", "volume", "mix", "order", "time_of_day", "goal"}
_NOT_ATTRIBUTES = {"entity", "time", "variable", "end", "available", "offset"}
_NUMERIC = 0.95  # of a column's filled cells, so that a stray word does not make text of it
# The first cells decide what a column holds, so that later ones cannot alter what was found live.
_FIRST_CELLS, _FIRST_DAYS = 2000, 28
_NUMBER = r"^[+-]?[0-9]*(?:[.,][0-9]{3})?[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$"
_CODE = r"^0[0-9]"  # a leading zero makes a code of it


class AttributeColumn(NamedTuple):
    column: str
    numeric: bool

    def cells(self, rows: pl.DataFrame, events: Events) -> pl.Series:
        """As Float64 or String."""
        cells = rows[self.column]
        return _values(cells, events).number if self.numeric else as_text(cells)


class ColumnSample(NamedTuple):
    """What one shard shows of a column of text."""

    first: pl.DataFrame  # `wall` and `text` of its first filled cells
    has_codes: bool
    words: int  # cells of text among numbers
    word: str | None  # the first of them


def find_attribute(events: Events, name: str) -> AttributeColumn:
    """A column of text is not numeric until `with_inferred_type` says so."""
    rows = events.rows
    offered = [each for each in rows.columns if each not in _NOT_ATTRIBUTES and rows[each].count()]
    if (column := find(RawTable(rows[offered], events.source), name)) is None:
        others = f"It has {some_of(offered)}." if offered else "It has no extra column."
        raise OptionError(f"`attribute=`: {events.source} has no attribute {name!r}. {others}")
    if name in _RESERVED:
        raise OptionError(
            f"`attribute=`: {name!r} is a name that forewarn reserves. Rename the column."
        )
    if rows[column].dtype.is_nested():
        raise OptionError(f"`attribute=`: {name!r} holds lists. Give one value a row.")
    return AttributeColumn(column, rows[column].dtype.is_numeric())


def sample_column(rows: pl.DataFrame, wall: pl.Expr, column: str, events: Events) -> ColumnSample:
    rows = rows.clear() if rows[column].dtype.is_numeric() else rows
    text = as_text(rows[column])
    first = _first(rows.select(wall=wall, text=text).filter(~is_blank(text)))
    words = text.clear()
    if _holds_numbers(first) and (read := _values(text, events)).text is not None:
        words = read.text.filter(read.number.is_null() & ~is_blank(read.text))
    return ColumnSample(first, text.str.contains(_CODE).any(), len(words), next(iter(words), None))


def with_inferred_type(
    name: str, attribute: AttributeColumn, samples: list[ColumnSample], live: bool
) -> AttributeColumn:
    first = _first(pl.concat(each.first for each in samples))
    if not _holds_numbers(first) or (not live and any(each.has_codes for each in samples)):
        return attribute
    if words := sum(each.words for each in samples):
        word = next(each.word for each in samples if each.word)
        log.warning(
            f"`attribute=`: {name!r} holds numbers, so {counted(words, 'cell')} of text, "
            f"such as {word[:40]!r}, will count as empty."
        )
    return attribute._replace(numeric=True)


def _first(cells: pl.DataFrame) -> pl.DataFrame:
    early = pl.col("wall") < pl.col("wall").min() + _FIRST_DAYS * DAY
    return cells.filter(early).bottom_k(_FIRST_CELLS, by=["wall", "text"])


def _holds_numbers(first: pl.DataFrame) -> bool:
    text = first["text"].str
    return not text.contains(_CODE).any() and text.contains(_NUMBER).sum() > _NUMERIC * len(first)


def _values(cells: pl.Series, events: Events) -> Values:
    cells = cells if cells.dtype.is_numeric() else as_text(cells)
    table = RawTable(cells.to_frame(), events.source)
    return read_values(cells, table, {"remembered": events.reading.get("remembered", {})})


def as_column(cells: pl.Series) -> AttributeValues:
    if cells.dtype == pl.Float64:
        return AttributeValues(cells.to_numpy())
    labels = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(labels)).to_physical().cast(pl.Float64)
    return AttributeValues(codes.to_numpy(), labels.to_list())
