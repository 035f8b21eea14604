"""The user's attribute columns, each as numbers or as text."""

import polars as pl

from forewarn.base.errors import ForewarnError, counted, some_of
from forewarn.base.progress import log
from forewarn.changes.history import Column
from forewarn.events import Events
from forewarn.events.columns import find
from forewarn.events.names import as_text
from forewarn.events.raw import RawTable
from forewarn.events.values import is_blank, read_values

_RESERVED = {"weekday", "day_segment", "volume", "mix", "order", "time_of_day", "goal"}
_NOT_ATTRIBUTES = {"entity", "time", "variable", "end", "available", "offset"}
_NUMERIC = 0.95  # of a column's filled cells, so that a stray word does not make text of it


def attribute_cells(rows: pl.DataFrame, name: str, events: Events) -> pl.Series:
    """A column as Float64 or String."""
    offered = [each for each in rows.columns if each not in _NOT_ATTRIBUTES and rows[each].count()]
    table = RawTable(rows[offered], events.source)
    if (column := find(table, name)) is None:
        others = f"It has {some_of(offered)}." if offered else "It has no extra column."
        raise ForewarnError(f"--attribute: {events.source} has no attribute {name!r}. {others}")
    if name in _RESERVED:
        raise ForewarnError(
            f"--attribute: {name!r} is a name of forewarn's own. Rename the column."
        )
    cells = rows[column]
    if cells.dtype.is_nested():
        raise ForewarnError(f"--attribute: {name!r} holds lists. Give one value a row.")
    if not cells.dtype.is_numeric():
        cells = as_text(cells)
        if not _holds_numbers(cells):
            return cells
    numbers, text, _ = read_values(
        cells, table, {"remembered": events.reading.get("remembered", {})}
    )
    if text is not None and len(words := text.filter(numbers.is_null() & ~is_blank(text))):
        log.warning(
            f"--attribute: {name!r} holds numbers, so {counted(len(words), 'cell')} of text, "
            f"such as {words[0][:40]!r}, will count as empty."
        )
    return numbers


def _holds_numbers(text: pl.Series) -> bool:
    if text.str.contains(r"^0[0-9]").any():  # a leading zero makes a code of it
        return False
    sample = text.drop_nulls().gather_every(1 + text.count() // 2000)
    filled = sample.filter(~is_blank(sample))
    numeric = filled.str.contains(r"^[+-]?[0-9]*(?:[.,][0-9]{3})?[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$")
    return numeric.sum() > _NUMERIC * len(filled)


def as_column(cells: pl.Series) -> Column:
    if cells.dtype == pl.Float64:
        return Column(cells.to_numpy())
    labels = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(labels)).to_physical().cast(pl.Float64)
    return Column(codes.to_numpy(), labels.to_list())
