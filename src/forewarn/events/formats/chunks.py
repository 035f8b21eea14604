"""What a format offers, so that a table too large for memory can be read a chunk at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import polars as pl

from forewarn.base.errors import DataError
from forewarn.events.parsing.names import as_text
from forewarn.events.raw import RawTable, data_error

CELL_BYTES = 12  # of text, that take about the memory of one cell


class ChunkSource(Protocol):
    """A file whose rows have been counted. It is picklable, so that any worker can read it."""

    @property
    def name(self) -> str: ...

    @property
    def rows(self) -> int: ...

    @property
    def schema(self) -> pl.Schema: ...

    @property
    def row_cells(self) -> int:
        """The memory that a row takes, in cells. A long text counts as several."""

    def read(self, start: int, rows: int) -> RawTable: ...


def shared_dtype(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """For a column whose chunks were typed apart. What has no one type is text."""
    kinds = set(dtypes) - {pl.Null()}
    if kinds == {pl.Int64(), pl.Float64()}:
        return pl.Float64()
    return kinds.pop() if len(kinds) == 1 else pl.String()


def as_dtype(chunk: pl.Series, dtype: pl.DataType) -> pl.Series:
    is_written = dtype == pl.String and chunk.dtype != pl.String
    return as_text(chunk) if is_written else chunk.cast(dtype)


def refuse_if_changed(path: Path, size: int, name: str) -> None:
    if path.stat().st_size != size:
        raise data_error(name, "changed while it was being read. Run this again.")


def gone(path: Path, name: str) -> DataError:
    return DataError(
        f"There is no file {path}. It must stay until the work is done, and on a cluster "
        "every worker must see it at that path.", source=name,
    )  # fmt: skip
