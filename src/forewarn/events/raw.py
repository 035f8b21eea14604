"""A table as it was found, which can still say where each row came from."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polars as pl

from forewarn.base.errors import DataError


class AmbiguityError(DataError):
    """A table can be read in two ways. More of its rows might settle which."""


def data_error(
    source: object, problem: str, row: int | None = None, noun: str = "line",
    *, column: str | None = None, error: type[DataError] = DataError,
) -> DataError:  # fmt: skip
    """An error whose message starts with its place.

    >>> data_error("a.csv", "has no time.", 7)
    DataError('a.csv, line 7 has no time.')
    """
    place = str(source) if row is None else f"{source}, {noun} {row}"
    message = place + ("" if problem.startswith(":") else " ") + problem
    return error(message, source=str(source), column=column, row=row)


class Origin(NamedTuple):
    """A run of rows from one file."""

    name: str
    start: int = 0  # its first row in the table
    first: int = 1  # what the file calls that row
    noun: str = "row"


@dataclass(frozen=True)
class RawTable:
    frame: pl.DataFrame
    name: str
    origins: Sequence[Origin] = ()
    kept: pl.Series | None = None  # each row's place before any filter
    of_many: bool = False  # it comes from a folder or a glob, whose files may be entities
    notes: dict[str, Any] = field(default_factory=dict)  # findings cached between columns
    points_may_group: bool = False  # 1.234 may mean 1234, as in files with semicolons
    midnights_are_dates: bool = False  # its standard writes an unknown time of day as 00:00
    is_argument: bool = False  # it holds an option's value, so messages name no row

    def having(self, frame: pl.DataFrame) -> "RawTable":
        """The same rows with other columns."""
        return replace(self, frame=frame)

    def filter(self, keep: pl.Series) -> "RawTable":
        return self.sampled(keep).having(self.frame.filter(keep))

    def slice(self, start: int, rows: int) -> "RawTable":
        kept = pl.int_range(self.frame.height, eager=True) if self.kept is None else self.kept
        return replace(self, frame=self.frame.slice(start, rows), kept=kept.slice(start, rows))

    def sampled(self, keep: pl.Series) -> "RawTable":
        """The whole table, for messages about a column of which only `keep` is in hand."""
        return replace(self, kept=keep.arg_true() if self.kept is None else self.kept.filter(keep))

    def place(self, row: int) -> tuple[str, int, str]:
        """A row's file, its number there, and whether that counts lines, rows or records."""
        place = row if self.kept is None else self.kept[row]
        origins = self.origins or [Origin(self.name)]
        origin = origins[bisect_right(origins, place, key=lambda origin: origin.start) - 1]
        return origin.name, place - origin.start + origin.first, origin.noun

    def where(self, row: int) -> str:
        return "{0}, {2} {1}".format(*self.place(row))

    def error(self, problem: str, row: int | None = None, **facts: Any) -> DataError:
        """`data_error` for this table, or for one of its rows."""
        name, number, noun = (self.name, None, "") if row is None else self.place(row)
        return data_error(name, problem, number, noun, **facts)

    def refuse(
        self, column: pl.Series, bad: pl.Series, problem: str, error: type[DataError] = DataError
    ) -> None:
        """Raise if any row is `bad`, quoting the first such cell ahead of `problem`."""
        if bad.any():
            row = bad.arg_true()[0]
            text = (column.slice(row, 1).cast(pl.String, strict=False)[0] or "")[:60]
            if self.is_argument:
                raise error(f"{self.name}: {text!r} {problem}")
            problem = f": {text!r} in column {column.name!r} {problem}"
            raise self.error(problem, row, column=column.name, error=error)
