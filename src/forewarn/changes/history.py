"""One entity's events, as arrays in the order of its wall clock."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from forewarn.base.clock import TICKS

HOUR = 3600 * TICKS
DAY = 24 * HOUR
PAUSE = 2 * HOUR  # a longer one ends a sitting
NO_SEGMENT = 12  # the day segment of a date-only event, after the twelve of two hours each


def weekday_of(day: np.ndarray) -> np.ndarray:
    """0 for Monday, from days since 1 January 1970, which was a Thursday."""
    return (day + 3) % 7


def _follows_gap(times: np.ndarray, gap: int) -> np.ndarray:
    """Whether each is the first, or comes more than `gap` after the one before."""
    follows = np.empty(len(times), bool)
    follows[:1] = True
    np.greater(times[1:] - times[:-1], gap, out=follows[1:])
    return follows


@dataclass(frozen=True)
class Column:
    """One of the user's attribute columns: numbers, or codes into `labels`. NaN is empty."""

    values: np.ndarray
    labels: list[str] | None = None


@dataclass(frozen=True)
class History:
    """Days count from `first_day`, and a span of days includes its start but not its stop."""

    entity: str
    wall: np.ndarray  # ticks of each event
    kind: np.ndarray  # codes into `kinds`
    kinds: list[str]  # in order of first appearance, so that later events never renumber them
    first_day: int  # since 1970
    observed: np.ndarray  # for each day: False in an outage, or while away
    columns: dict[str, Column] = field(default_factory=dict)
    copies: int = 0  # rows left out because exports overlap

    @cached_property
    def hours(self) -> np.ndarray:
        """Of each event, since the start of the first day."""
        return self.wall // HOUR - 24 * self.first_day

    @cached_property
    def day(self) -> np.ndarray:
        return self.hours // 24

    @cached_property
    def opens_day(self) -> np.ndarray:
        return _follows_gap(self.day, 0)

    @cached_property
    def active_days(self) -> np.ndarray:
        return self.day[self.opens_day]

    @cached_property
    def date_only(self) -> np.ndarray:
        """Whether each event has no time of day: it lies on its day's first or last tick.

        Midnight is a true time if the same kind has another whole hour that day, as rounds do.
        """
        on_edge = (self.wall + 1) % DAY <= 1
        if on_edge.any():
            day_and_kind = self.day * len(self.kinds) + self.kind
            on_the_hour = day_and_kind[~on_edge & (self.wall % HOUR == 0)]
            on_edge[on_edge] = ~np.isin(day_and_kind[on_edge], on_the_hour)
        return on_edge

    @cached_property
    def segment(self) -> np.ndarray:
        return np.where(self.date_only, NO_SEGMENT, (self.hours - 24 * self.day) >> 1)

    @cached_property
    def weekdays(self) -> np.ndarray:
        """Of each day."""
        return weekday_of(self.first_day + np.arange(len(self.observed)))

    @cached_property
    def opens_sitting(self) -> np.ndarray:
        return _follows_gap(self.wall, PAUSE)

    def rows(self, days: range) -> slice:
        """The events of a span of days."""
        return slice(*self.day.searchsorted([days.start, days.stop]))

    def seen(self, days: range) -> np.ndarray:
        """The observed days of a span."""
        return days.start + np.flatnonzero(self.observed[days.start : days.stop])
