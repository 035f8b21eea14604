"""The wall-clock days of a log: from the input's times, and back to them and to words."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from fractions import Fraction

import polars as pl

from forewarn.base.errors import DataError, LimitError, OptionError
from forewarn.changes.log.history import DAY, HOUR
from forewarn.events import Events

MOST_YEARS = 100
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_FIRST_MONDAY = 4  # of 1970
_UNIX_FROM = 7305  # plain numbers past this day, 1 January 1990, are taken for Unix time


@dataclass(frozen=True)
class Calendar:
    """Days count from 1970. Where time is only a number, its day 0 is put on a Monday."""

    dated: bool = True
    seconds: Fraction = Fraction(1)  # in a unit of the input's time

    @classmethod
    def of(cls, events: Events) -> "Calendar":
        if events.clock.seconds is None:
            raise OptionError(
                f"{events.source}: time is a plain number, and habits need days and hours. "
                'Name its unit, such as `time_unit="minutes"`.'
            )
        seconds = Fraction(events.clock.seconds)
        ends = events.rows.select(first=pl.min("time"), last=pl.max("time"))
        first, last = ends.row(0)
        if first is None:
            raise DataError(
                f"{events.source}: no row has a time, so nothing can change.",
                source=events.source,
                column="time",
            )
        if (last - first) * seconds > MOST_YEARS * 365 * DAY or abs(last) * seconds > 2**57:
            span = " to ".join(map(str, events.restore(pl.Series([first, last]))))
            raise LimitError(
                f"{events.source}: times run from {span}, and the limit is {MOST_YEARS} years. "
                "Correct the stray times, or check `time_unit=`.",
                limit=MOST_YEARS,
            )
        return cls(events.clock.kind == "timestamp" or first * seconds > _UNIX_FROM * DAY, seconds)

    @property
    def origin(self) -> int:
        return 0 if self.dated else _FIRST_MONDAY

    def wall(self, events: Events) -> pl.Expr:
        """Each row's `time` in microseconds by the wall clock."""
        if events.clock.kind == "timestamp":
            return events.wall_time()
        return self.scaled(pl.col("time"))

    def scaled(self, local: pl.Expr) -> pl.Expr:
        """Local times, from ticks of the input's unit to microseconds."""
        return local * self.seconds.numerator // self.seconds.denominator + self.origin * DAY

    def days(self, ticks: pl.Series, events: Events) -> pl.Series:
        """The days of times from a side table, such as periods away."""
        beside = replace(events, rows=pl.DataFrame({"time": ticks.cast(pl.Int64)}))
        return beside.rows.select(self.wall(beside) // DAY).to_series()

    def midnights(self, days: pl.Series, events: Events, offset: pl.Series | int = 0) -> pl.Series:
        """The start of each day in the input's time type. `offset` is that from UTC."""
        wall = (days.cast(pl.Int64) - self.origin) * DAY
        zone = events.clock.timezone
        if zone in (None, "UTC") or "offset" in events.rows.columns:
            ticks = (wall - offset) * self.seconds.denominator // self.seconds.numerator
            return events.restore(ticks).alias(days.name)
        # Where the clocks go forward at midnight, the day begins an hour later.
        exact, later = (
            (wall + shift)
            .cast(pl.Datetime("us"))
            .dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            for shift in (0, HOUR)
        )
        return exact.fill_null(later).alias(days.name)

    def date(self, day: int) -> date:
        return date(1970, 1, 1) + timedelta(int(day))

    def words(self, day: int) -> str:
        """
        >>> Calendar().words(19786), Calendar(dated=False).words(67)
        ('4 March 2024', 'day 63')
        """
        if not self.dated:
            return f"day {day - self.origin:,}"
        return f"{self.date(day).day} {self.date(day):%B %Y}"

    def span(self, days: range) -> str:
        first, last = self.words(days.start), self.words(days.stop - 1)
        return first if len(days) == 1 else f"{first} to {last}"

    def on(self, weekday: int) -> str:
        """For a weekday from 1, Monday, to 7."""
        return f"on {WEEKDAYS[weekday - 1]}s" if self.dated else f"on day {weekday} of the week"

    def weekday(self, weekday: int) -> str:
        return WEEKDAYS[weekday - 1][:3] if self.dated else f"Day {weekday}"


def utc_offsets(events: Events, entities: pl.Series, days: pl.Series) -> pl.Series:
    """Each entity's offset from UTC as its day began, where times were written with offsets."""
    if "offset" not in events.rows.columns:
        return pl.zeros(len(days), pl.Int64, eager=True)
    known = events.rows.select(pl.col("entity").cast(pl.String), "offset", wall=events.wall_time())
    known = known.drop_nulls().sort("wall", maintain_order=True)
    wanted = pl.DataFrame({"entity": entities, "wall": days.cast(pl.Int64) * DAY})
    latest = wanted.with_row_index().sort("wall")
    latest = latest.join_asof(known, on="wall", by="entity", check_sortedness=False)
    first = known.group_by("entity").agg(first=pl.first("offset"))
    offsets = latest.join(first, on="entity", how="left").sort("index")
    return offsets["offset"].fill_null(offsets["first"]).fill_null(0)
