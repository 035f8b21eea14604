"""One entity's events, as arrays in the order of its wall clock."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import TICKS
from forewarn.base.kernel import lean_kernel
from forewarn.base.sorting import bucket
from forewarn.changes.log.caching import cached_property
from forewarn.changes.log.readings import DailyReadings, daily_readings

HOUR = 3600 * TICKS
DAY = 24 * HOUR
PAUSE = 2 * HOUR  # a longer one ends a sitting
SEGMENTS = 12  # of two hours in a day. A date-only event has this number for its segment
_CUT_FROM = 30  # the first values of a numeric attribute, which only set its bins


def weekday_of(day: np.ndarray) -> np.ndarray:
    """0 for Monday, from days since 1 January 1970, which was a Thursday."""
    return (day + 3) % 7


@lean_kernel
def _read_clock(wall: np.ndarray, first_day: int, times: np.ndarray, marks: np.ndarray) -> None:
    """From (events,) ascending ticks, fill two (3, events) arrays with a `WallClock`."""
    day = midnight = last = 0
    for row in range(len(wall)):
        opens = row == 0 or wall[row] - midnight >= DAY
        if opens:
            day, midnight = wall[row] // DAY - first_day, wall[row] // DAY * DAY
        ticks = wall[row] - midnight
        hour = np.int64(np.uint64(ticks) // np.uint64(HOUR))  # unsigned division is quicker
        times[0, row], times[1, row], times[2, row] = 24 * day + hour, day, hour >> 1
        marks[0, row], marks[1, row] = opens, (row == 0) | (wall[row] - last > PAUSE)
        marks[2, row], last = (ticks == 0) | (ticks == DAY - 1), wall[row]


class WallClock(NamedTuple):
    """All are (events,)."""

    hours: np.ndarray
    day: np.ndarray
    segment: np.ndarray  # as if no event were date-only
    opens_day: np.ndarray
    opens_sitting: np.ndarray
    on_edge: np.ndarray  # it lies on its day's first or last tick


def by_first_appearance(codes: np.ndarray, width: int) -> tuple[np.ndarray, list[int]]:
    """Renumber (rows,) codes below `width` as they appear. Also give each new code's old one."""
    renumbered, old = codes.astype(np.int64), np.empty(min(width, len(codes)), np.int64)
    seen = _renumber(renumbered, np.zeros(width, np.int64), old)
    return renumbered, old[:seen].tolist()


@lean_kernel
def _renumber(codes: np.ndarray, new: np.ndarray, old: np.ndarray) -> int:
    """In place. `new` is (width,) zeros. Returns the number of codes in use."""
    seen = 0
    for row in range(len(codes)):
        if not new[codes[row]]:
            old[seen] = codes[row]
            seen += 1
            new[codes[row]] = seen
        codes[row] = new[codes[row]] - 1
    return seen


class Pairs(NamedTuple):
    """How often one kind directly followed another in a sitting. All are (pairs,), by day."""

    day: np.ndarray
    first: np.ndarray
    second: np.ndarray
    times: np.ndarray


@dataclass(frozen=True)
class AttributeValues:
    """One of the user's attribute columns, or the events' text."""

    values: np.ndarray  # (events,) numbers, or codes into `labels`; NaN if empty
    labels: list[str] | None = None

    def of_rows(self, rows: np.ndarray) -> "AttributeValues":
        """Labels are then in order of first appearance, so later rows never renumber them."""
        if not len(self.values):
            return self
        values = self.values[rows]
        if self.labels is None:
            return AttributeValues(values)
        given = (values == values).nonzero()[0]
        values[given], used = by_first_appearance(values[given], len(self.labels))
        return AttributeValues(values, [self.labels[code] for code in used])

    def categories(self) -> np.ndarray:
        """(events,) a label's code, a number's bin, or -1. None depends on a later value."""
        codes, given = np.full(len(self.values), -1), np.flatnonzero(~np.isnan(self.values))
        if self.labels is not None:
            codes[given] = self.values[given]
        elif len(given) > _CUT_FROM:
            early, later = np.split(self.values[given], [_CUT_FROM])
            cuts = np.quantile(early, [0.2, 0.5, 0.8], method="nearest")
            # A value on a cut gets a bin to itself: it may be nearly all that there is.
            codes[given[_CUT_FROM:]] = cuts.searchsorted(later) + cuts.searchsorted(later, "right")
        return codes


@dataclass(frozen=True)
class History:
    """Days count from `first_day`. An array is (events,) unless it says otherwise."""

    entity: str
    wall: np.ndarray  # ticks by the wall clock, ascending
    kind: np.ndarray  # codes into `kinds`
    kinds: list[str]  # in order of first appearance, so that later events never renumber them
    first_day: int  # since 1970
    observed: np.ndarray  # (days,) False in an outage, or while away
    columns: dict[str, AttributeValues] = field(default_factory=dict)
    copies: int = 0  # rows left out because exports overlap
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0))  # NaN for none; empty if all
    texts: AttributeValues = field(default_factory=lambda: AttributeValues(np.zeros(0)))  # likewise
    seasons: dict[str, np.ndarray] = field(default_factory=dict)  # by variable: see `season`

    @cached_property
    def counts(self) -> np.ndarray:
        """How many events each row stands for. It is more than one only in a `CondensedHistory`."""
        return np.ones(len(self.wall))

    @cached_property
    def clock(self) -> WallClock:
        times, marks = np.empty((3, len(self.wall)), np.int64), np.empty((3, len(self.wall)), bool)
        _read_clock(self.wall, self.first_day, times, marks)
        return WallClock(times[0], times[1], times[2], marks[0], marks[1], marks[2])

    @property
    def hours(self) -> np.ndarray:
        """Since the start of the first day."""
        return self.clock.hours

    @cached_property
    def day(self) -> np.ndarray:
        return self.clock.day

    @property
    def opens_day(self) -> np.ndarray:
        return self.clock.opens_day

    @property
    def opens_sitting(self) -> np.ndarray:
        return self.clock.opens_sitting

    @cached_property
    def active_days(self) -> np.ndarray:
        return self.day[self.opens_day]

    @cached_property
    def active_before(self) -> np.ndarray:
        """(days + 1,) how many days with events come before each."""
        ends = np.concatenate([[-1], self.active_days, [len(self.observed)]])
        return np.arange(len(ends) - 1).repeat(ends[1:] - ends[:-1])

    @cached_property
    def date_only(self) -> np.ndarray:
        """Whether each event has no time of day: it lies on its day's first or last tick.

        Midnight is a true time if the same kind has another whole hour that day, as rounds do.
        """
        on_edge = self.clock.on_edge
        if not 0 < np.count_nonzero(on_edge) < len(on_edge):
            return on_edge
        day_and_kind, bare = self.day * len(self.kinds) + self.kind, on_edge.copy()
        on_the_hour = day_and_kind[~on_edge & (self.wall // HOUR * HOUR == self.wall)]
        bare[on_edge] = ~np.isin(day_and_kind[on_edge], on_the_hour)
        return bare

    @cached_property
    def has_bare_dates(self) -> bool:
        return bool(np.count_nonzero(self.date_only))

    @cached_property
    def segment(self) -> np.ndarray:
        segment = self.clock.segment
        return np.where(self.date_only, SEGMENTS, segment) if self.has_bare_dates else segment

    @cached_property
    def weekdays(self) -> np.ndarray:
        """(days,) 0 for Monday."""
        return weekday_of(self.first_day + np.arange(len(self.observed)))

    def pairs(self, timed_only: bool) -> Pairs:
        """Within each day. `timed_only` leaves out those that end in a date-only event."""
        opens = self.opens_sitting | self.opens_day
        joined = ~(opens | self.date_only if timed_only else opens)
        return Pairs(self.day[1:], self.kind[:-1], self.kind[1:], joined[1:].astype(float))

    @cached_property
    def readings(self) -> dict[str, DailyReadings]:
        """By numeric variable."""
        return daily_readings(self.day, self.kind, self.numbers, self.kinds)

    @cached_property
    def numeric_rows(self) -> dict[str, np.ndarray]:
        """By variable, its events that have a number."""
        return self._by_kind(self.numbers)

    @cached_property
    def text_rows(self) -> dict[str, np.ndarray]:
        """By variable, its events that have text in place of a number."""
        return self._by_kind(self.texts.values)

    def _by_kind(self, values: np.ndarray) -> dict[str, np.ndarray]:
        if not (len(values) and len(rows := (values == values).nonzero()[0])):
            return {}
        order, offsets = bucket(self.kind.astype(np.int32), len(self.kinds), rows.astype(np.uint32))
        spans = zip(self.kinds, pairwise(offsets.tolist()), strict=True)
        return {kind: order[first:stop] for kind, (first, stop) in spans if first < stop}

    def season(self, variable: str) -> np.ndarray:
        """(days,) the cohort's season in a variable, in units of day-to-day noise.

        That of the empty name is the logarithm of a factor on the number of events.
        """
        curve, days = self.seasons.get(variable), len(self.observed)
        return np.zeros(days) if curve is None else curve[len(curve) - days :]

    def rows(self, days: range) -> slice:
        """The events of a span of days."""
        return slice(*self.day.searchsorted((days.start, days.stop)).tolist())

    def among(self, rows: np.ndarray, days: range) -> np.ndarray:
        """Those of the ascending `rows` that lie in a span of days."""
        span = self.rows(days)
        return rows[slice(*rows.searchsorted([span.start, span.stop]))]

    def commonest(self, *periods: range, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The `most` commonest kinds of these periods, and (kinds,) ranks: -1 for all others."""
        kind = np.concatenate([self.kind[self.rows(days)] for days in periods])
        common = np.argsort(-np.bincount(kind, minlength=len(self.kinds)), kind="stable")[:most]
        ranks = np.full(len(self.kinds), -1)
        ranks[common] = np.arange(len(common))
        return common, ranks

    def seen(self, days: range) -> np.ndarray:
        """The observed days of a span."""
        return days.start + self.observed[days.start : days.stop].nonzero()[0]
