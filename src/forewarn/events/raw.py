"""A table as it was found, which can still say where each row came from."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polars as pl

from forewarn.base.errors import ForewarnError


class Undecided(ForewarnError):
    """A table can be read in two ways. More of its rows might settle which."""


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
    notes: dict[str, Any] = field(default_factory=dict)  # what need not be worked out twice
    points_may_group: bool = False  # 1.234 may be a thousand and more, though no comma says so

    def having(self, frame: pl.DataFrame) -> "RawTable":
        """The same rows with other columns."""
        return replace(self, frame=frame)

    def filter(self, keep: pl.Series) -> "RawTable":
        return self.sampled(keep).having(self.frame.filter(keep))

    def sampled(self, keep: pl.Series) -> "RawTable":
        """The whole table, for messages about a column of which only `keep` is in hand."""
        return replace(self, kept=keep.arg_true() if self.kept is None else self.kept.filter(keep))

    def where(self, row: int) -> str:
        place = row if self.kept is None else self.kept[row]
        origins = self.origins or [Origin(self.name)]
        origin = origins[bisect_right(origins, place, key=lambda origin: origin.start) - 1]
        return f"{origin.name}, {origin.noun} {place - origin.start + origin.first}"

    def cell(self, row: int, column: str, text: str) -> str:
        return f"{self.where(row)}: {text!r} in column {column!r}"

    def refuse(
        self,
        column: pl.Series,
        bad: pl.Series,
        problem: str,
        error: type[ForewarnError] = ForewarnError,
    ) -> None:
        """Raise if any row is `bad`, quoting the first such cell ahead of `problem`."""
        if bad.any():
            row = bad.arg_true()[0]
            text = column.slice(row, 1).cast(pl.String, strict=False)[0] or ""
            raise error(f"{self.cell(row, column.name, text[:60])} {problem}")
