"""The validated event table that every other layer starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.events.parsing.columnwise import MANY
from forewarn.events.parsing.names import names_of, renamed


def known_at(rows: pl.DataFrame) -> pl.Expr:
    """When each row became known: the later of `time` and `available`.

    It is null for a fixed fact with no `available`, which has always been known.
    """
    return pl.max_horizontal("time", "available") if "available" in rows else pl.col("time")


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
    skipped: dict[str, int] = field(default_factory=dict)  # rows left out, by reason
    whole_until: int | None = None  # `known_until` of all the events, where these are a part

    @property
    def entities(self) -> pl.Series:
        """Names by code, including entities whose rows were all empty."""
        return names_of(self.rows["entity"]).alias("entity")

    @property
    def variables(self) -> pl.Series:
        """Names by code."""
        return names_of(self.rows["variable"]).alias("variable")

    @property
    def row_count(self) -> int:
        return self.rows.height

    @cached_property
    def known_until(self) -> int | None:
        """The last moment at which anything happened or became known."""
        if self.whole_until is not None:
            return self.whole_until
        return self.rows.select(known_at(self.rows).max()).item()

    def sizes(self) -> pl.DataFrame:
        """Each `entity` in order, and how many `rows` it has."""
        codes, names = self.rows["entity"].to_physical().to_numpy(), self.entities
        return pl.DataFrame({"entity": names, "rows": np.bincount(codes, minlength=len(names))})

    def of(self, names: Sequence[str] | pl.Series) -> "Events":
        """Only these entities, coded anew. Variables keep their codes."""
        wanted = self.entities.is_in(pl.Series(values=names, dtype=pl.String).implode())
        rows = self.rows.filter(wanted.gather(self.rows["entity"].to_physical()))
        entity = renamed(rows["entity"], self.entities.set(~wanted, None))
        return replace(self, rows=rows.with_columns(entity), whole_until=self.known_until)

    def restore(self, ticks: pl.Series) -> pl.Series:
        """Ticks in the input's own time type."""
        ticks = ticks.cast(pl.Int64)
        if self.clock.kind == "timestamp":
            return ticks.cast(pl.Datetime("us", self.clock.timezone))
        if self._has_whole_times and _are_whole(ticks):
            if ticks.has_nulls():
                return ticks // TICKS
            return pl.Series(ticks.name, ticks.to_numpy() // TICKS)
        # Polars divides by multiplying with the inverse, which would turn 0.3 into 0.29999….
        numbers = pl.Series(ticks.name, ticks.fill_null(0).to_numpy() / TICKS)
        return numbers.set(ticks.is_null(), None)

    def wall_time(self) -> pl.Expr:
        """Each row's time in ticks by the wall clock: as written, or in the events' zone."""
        time = pl.col("time")
        if "offset" in self.rows.columns:
            return time + pl.col("offset")
        if self.clock.timezone in (None, "UTC"):
            return time
        zoned = time.cast(pl.Datetime("us", self.clock.timezone))
        return zoned.dt.replace_time_zone(None).to_physical()

    def to_frame(self) -> pl.DataFrame:
        """The tidy table in the user's terms. Reading it again gives the same events."""
        rows = self.rows
        if "text" not in rows.columns:
            rows = rows.clone().insert_column(4, pl.lit(None, pl.String).alias("text"))
        if "offset" in rows.columns:
            rows = rows.with_columns(pl.col("offset") // (60 * TICKS))
        times = [self.restore(rows[name]) for name in ("time", "end", "available") if name in rows]
        names = pl.col("entity", "variable").cast(pl.String)
        return rows.with_columns(names, *times).rename({"offset": "utc_offset"}, strict=False)

    @cached_property
    def _has_whole_times(self) -> bool:
        return _are_whole(self.rows["time"])


def _are_whole(ticks: pl.Series) -> bool:
    """A block at a time, since fresh memory for a whole column costs more than the arithmetic."""
    return not any((ticks.slice(at, MANY) % TICKS).max() for at in range(0, len(ticks), MANY))
