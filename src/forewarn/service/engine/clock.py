"""The feed's kind of time, and the wall clock in the same terms."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, Literal, cast

import polars as pl

from forewarn.base.clock import FOREVER, TICKS, Clock, in_units
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import DAY
from forewarn.events import Events, ReadOptions
from forewarn.report.explanation import format_time

ClockOption = Literal["wall", "feed", "entity"]

# How far a sender's clock may run ahead of this machine's, for a row to count at once, and at all.
_USUAL_SKEW, _CLOCK_SKEW = 300 * TICKS, 3600 * TICKS


@dataclass(frozen=True)
class Feed:
    """How the incoming rows are read, and how they tell time."""

    clock: Clock | None  # fixed for the database by the first row that has a time
    options: ReadOptions
    told_by: ClockOption  # as asked for
    shares_numbers: bool = False  # plain numbers count from one origin for all entities

    @property
    def by_entity(self) -> bool:
        """Each entity's times count from an origin of its own, such as its admission."""
        numbers = self.clock is not None and self.clock.kind == "number"
        return self.told_by == "entity" or (numbers and not self.shares_numbers)

    @property
    def by_wall(self) -> bool:
        return self.clock is not None and self.clock.kind == "timestamp" and self.told_by == "wall"

    @cached_property
    def reading(self) -> ReadOptions:
        """The options, with the choices that a reader infers from a file fixed for all batches."""
        remembered = {"measured": [], "timed": [], **self.options.get("remembered", {})}
        if self.clock:
            remembered["clock"] = asdict(self.clock)
            remembered |= {"time_unit": self.clock.unit} if self.clock.unit else {}
        return cast(ReadOptions, {**self.options, "remembered": remembered})

    @cached_property
    def no_events(self) -> Events:
        """An empty table on the feed's clock, for the functions that parse and restore times."""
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

    def latest_allowed(self) -> int:
        """Times after this are in the future."""
        return self.wall_now() + _CLOCK_SKEW if self.by_wall else FOREVER

    def present_until(self) -> int:
        """A row that is known after this must wait, or it would hide its entity's next readings."""
        return self.wall_now() + _USUAL_SKEW if self.by_wall else FOREVER

    def day_of(self, ticks: int) -> int:
        """Where each row carries a UTC offset, a day is over only once it is over at UTC-12."""
        ticks -= DAY // 2 if self.no_events.clock.timezone == "UTC" else 0
        is_stamp = self.no_events.clock.kind == "timestamp"  # whose days begin on a whole minute
        return self._day_of(ticks - ticks % (60 * TICKS) * is_stamp)

    @cached_property
    def _day_of(self) -> Callable[[int], int]:
        """Cached, since every batch asks."""
        calendar, events = self.calendar, self.no_events
        assert calendar
        return lru_cache(16)(lambda ticks: calendar.days(pl.Series([ticks]), events)[0])

    def restore(self, ticks: list[int | None]) -> list[Any]:
        """Ticks as the numbers or timestamps that the feed sends."""
        if self.no_events.clock.kind == "number":
            return [None if each is None else in_units(each) for each in ticks]
        return self.no_events.restore(pl.Series(ticks, dtype=pl.Int64)).to_list()

    def format(self, ticks: int) -> str:
        return format_time(self.restore([ticks])[0])
