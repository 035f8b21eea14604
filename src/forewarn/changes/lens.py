"""How any shard of a log is seen: on the cohort's calendar, with the cohort's choices."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.kernel import kernel
from forewarn.changes.attributes import Attribute, Glimpse, glimpse
from forewarn.changes.branches import by_code
from forewarn.changes.calendar import Calendar
from forewarn.changes.history import DAY, HOUR
from forewarn.changes.shard import Shard
from forewarn.events import Events

_NOT_CONTENT = ("entity", "time", "variable", "available", "offset")


class Tally(NamedTuple):
    """Counts that add up over shards."""

    active: np.ndarray  # by day: how many entities did anything
    events: np.ndarray  # by day
    hours: np.ndarray  # by day and hour: events, except those at midnight exactly
    kinds: np.ndarray  # events of each, unless it is ignored
    date_only: int  # rows written as a bare date


@dataclass(frozen=True)
class Lens:
    calendar: Calendar
    first_day: int
    running: np.ndarray  # from the first day to the last whole one: False in an outage
    live: bool  # no day is judged by later ones
    as_known: bool  # a row counts when it became available
    ignored: list[int]  # kinds
    attributes: dict[str, Attribute]

    def tally(self, events: Events) -> tuple[Tally, dict[str, Glimpse]]:
        timed, bare = _timed(events), 0
        if "available" in timed.columns:
            midnight = self.calendar.wall(events) % DAY == 0
            bare = timed.select((midnight & pl.col("available").is_not_null()).sum()).item()
        timed, order, offsets, wall = self._arranged(events)
        kind = _kinds(timed, order)
        # Ignored events still show that the feed was running.
        active, counts, hours = _day_counts(wall, offsets, self.first_day, len(self.running))
        kinds = np.bincount(kind, minlength=len(events.variables))
        kinds[self.ignored] = 0
        glimpses = {
            name: glimpse(timed, self.calendar.wall(events), own.column, events)
            for name, own in self.attributes.items()
        }
        return Tally(active, counts, hours, kinds, bare), glimpses

    def shard(self, events: Events, away: pl.DataFrame | None) -> Shard:
        """`away` has an `entity`, and the days `start` and `stop`."""
        timed, order, offsets, wall = self._arranged(events)
        kind = _kinds(timed, order)
        if self.ignored:
            kept = np.flatnonzero(~np.isin(kind, self.ignored))
            order, wall, kind = order[kept], wall[kept], kind[kept]
            offsets = kept.searchsorted(offsets)
        happened = content = None
        if self.as_known and "available" in timed.columns:
            happened = timed.select(self.calendar.wall(events)).to_series().to_numpy()[order]
        cells = [
            name
            for name in events.rows.drop(_NOT_CONTENT, strict=False).columns
            if timed[name].count()
        ]
        if cells:
            content = timed["variable", *cells].hash_rows().to_numpy().view(np.int64)[order]
        periods = defaultdict(list)
        for entity, start, stop in () if away is None else away.iter_rows():
            periods[entity].append(range(start, stop))
        return Shard(
            events.entities.to_list(), offsets, wall, kind,
            {name: own.cells(timed, events).gather(order) for name, own in self.attributes.items()},
            events.variables.to_list(), dict(periods), self.first_day, self.running, self.calendar,
            self.live, happened, content,
        )  # fmt: skip

    def _arranged(self, events: Events) -> tuple[pl.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
        """The rows that count, their order by entity, each entity's offset, and their times."""
        timed = known = _timed(events)
        calendar = self.calendar
        if self.as_known and "available" in timed.columns:
            # What became known after the log ends must not stretch it: all would seem silent.
            stop = self.first_day + len(self.running)
            beyond = int((stop - calendar.origin) * DAY / calendar.seconds)
            known_time = pl.max_horizontal("time", "available")
            timed = timed.filter(known_time < beyond)
            known = timed.with_columns(time=known_time)
        wall = known.select(calendar.wall(events)).to_series().to_numpy()
        entity = timed["entity"].to_physical().to_numpy().astype(np.uint32)
        rows = np.arange(len(entity), dtype=np.uint32)
        order, offsets = by_code(rows, entity, len(events.entities))
        return timed, order, offsets, wall[order]


def _timed(events: Events) -> pl.DataFrame:
    return events.rows.drop_nulls("time") if events.rows["time"].has_nulls() else events.rows


def _kinds(timed: pl.DataFrame, order: np.ndarray) -> np.ndarray:
    return timed["variable"].to_physical().to_numpy()[order].astype(np.int32)


def leads(events: Events, entities: pl.Series, days: pl.Series) -> pl.Series:
    """How far each entity's wall clock led on a day, where times were written with offsets."""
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


@kernel
def _day_counts(
    wall: np.ndarray, offsets: np.ndarray, first_day: int, days: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each day's number of active entities and of events, and its events by hour."""
    active, events = np.zeros(days, np.int64), np.zeros(days, np.int64)
    hours, last = np.zeros((days, 24), np.int32), np.zeros(days, np.int64)
    for entity in range(1, len(offsets)):
        for row in range(offsets[entity - 1], offsets[entity]):
            day = wall[row] // DAY - first_day
            if 0 <= day < days:
                events[day] += 1
                active[day] += last[day] != entity
                last[day] = entity
                time_of_day = wall[row] % DAY
                hours[day, time_of_day // HOUR] += 0 < time_of_day < DAY - 1
    return active, events, hours
