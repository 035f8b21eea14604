"""The validated event table that every other layer starts from."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from forewarn.base.clock import Clock


@dataclass(frozen=True)
class Events:
    """Events in the order given, with times as ticks.

    `rows` always has `entity` and `variable` (Enums over the sorted names, so that their physical
    values are codes), `time` (Int64, null for a fixed fact) and `value` (Float64: finite or null).
    Where the source needs them it also has `text` (String), `end` and `available` (Int64, null if
    not given), `offset` (Int64 ticks to add to `time` for the wall clock) and attribute columns.
    """

    rows: pl.DataFrame
    clock: Clock
    source: str  # its name in messages
    reading: dict[str, Any] = field(default_factory=dict)  # the options that it was read with

    @property
    def entities(self) -> pl.Series:
        """Names by code, including entities whose rows were all empty."""
        return self._names("entity")

    @property
    def variables(self) -> pl.Series:
        """Names by code."""
        return self._names("variable")

    def _names(self, column: str) -> pl.Series:
        dtype = self.rows.schema[column]
        assert isinstance(dtype, pl.Enum)
        return dtype.categories.alias(column)
