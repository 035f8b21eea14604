"""How the feed tells time, how its batches are read, and what time it is now."""

import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property
from typing import Any, cast

import polars as pl
from pydantic_core import to_json

from forewarn.base.clock import TICKS, Clock, in_units
from forewarn.changes.calendar import Calendar
from forewarn.events import Events, ReadOptions

AHEAD = 3600 * TICKS  # how far a sender's clock may run ahead of this machine's


@dataclass(frozen=True)
class Feed:
    clock: Clock | None  # the first row with a time settles it for good
    options: ReadOptions
    replayed: bool  # the latest row tells the time, even where rows have timestamps

    @property
    def by_wall(self) -> bool:
        return self.clock is not None and self.clock.kind == "timestamp" and not self.replayed

    @cached_property
    def reading(self) -> ReadOptions:
        """What a file's own rows would settle must not differ from batch to batch."""
        remembered = {"measured": [], "timed": [], **self.options.get("remembered", {})}
        if self.clock:
            remembered["clock"] = asdict(self.clock)
            remembered |= {"time_unit": self.clock.unit} if self.clock.unit else {}
        return cast(ReadOptions, {**self.options, "remembered": remembered})

    @cached_property
    def blank(self) -> Events:
        """No rows, but all that is needed to read and write times."""
        rows = pl.DataFrame(schema={"time": pl.Int64})
        return Events(rows, self.clock or Clock("number"), "the database", dict(self.reading))

    @cached_property
    def calendar(self) -> Calendar | None:
        """None if plain numbers have no unit, and so no days."""
        if self.clock is None or self.clock.seconds is None:
            return None
        return Calendar(self.clock.kind == "timestamp", Fraction(self.clock.seconds))

    def wall_now(self) -> int:
        """Timestamps without a zone are taken to be in this machine's."""
        if self.clock and self.clock.timezone:
            return time.time_ns() // 1000
        return round(datetime.now().replace(tzinfo=UTC).timestamp() * TICKS)

    def told(self, ticks: list[int | None]) -> list[Any]:
        """Ticks in the feed's own time type."""
        if self.blank.clock.kind == "number":
            return [None if each is None else in_units(each) for each in ticks]
        return self.blank.restore(pl.Series(ticks, dtype=pl.Int64)).to_list()

    def words(self, ticks: int) -> str:
        return time_words(self.told([ticks])[0])


def time_words(moment: datetime | float) -> str:
    return (
        f"{moment:%Y-%m-%d %H:%M %Z}".strip() if isinstance(moment, datetime) else f"{moment:.15g}"
    )


def as_json(content: object) -> bytes:
    return to_json(content, inf_nan_mode="null")
