"""Reading one shard of a log on the calendar of the whole log: its counts, and its histories."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import call
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.base.sorting import bucket
from forewarn.changes.log.attributes import AttributeColumn, ColumnSample, as_column, sample_column
from forewarn.changes.log.batch import HistoryBatch, values_of
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import DAY, HOUR
from forewarn.events import Events, known_at

_NOT_CONTENT = ("entity", "time", "variable", "available", "offset")
_SLICE = 1 << 17  # rows that one thread counts at a time


class LogCounts(NamedTuple):
    """Counts that add up over shards."""

    active: np.ndarray  # (days,) entities with any event
    events: np.ndarray  # (days,)
    hours: np.ndarray  # (days, 24) events that have a time of day
    kinds: np.ndarray  # (kinds,) events; 0 for an ignored kind
    date_only_rows: int
    numeric_rows: int


@dataclass(frozen=True)
class HistoryBuilder:
    """What a worker must know of the whole log, and of the user's choices, to read any shard."""

    calendar: Calendar
    first_day: int
    running: np.ndarray  # (days,) False in an outage
    live: bool  # no day is judged by later ones
    when_available: bool  # a row counts at its `available` time
    ignored: list[int]  # kinds
    attributes: dict[str, AttributeColumn]
    seasons: dict[str, np.ndarray] = field(default_factory=dict)  # as in `HistoryBatch`

    def count(self, events: Events) -> tuple[LogCounts, dict[str, ColumnSample]]:
        rows, wall = self._counted(events)
        written, date_only = self.calendar.wall(events), 0
        if "available" in rows.columns:  # a bare date becomes available when its day ends
            date_only = rows.filter(written % DAY == 0)["available"].count()
        # Ignored events count by day, since they still show that the feed was running.
        active, by_day, hours, kinds = self._by_day(
            rows.select("entity", "variable", wall=wall), events
        )
        kinds[self.ignored] = 0
        samples = {
            name: sample_column(rows, written, attribute.column, events)
            for name, attribute in self.attributes.items()
        }
        return LogCounts(active, by_day, hours, kinds, date_only, rows["value"].count()), samples

    def _by_day(self, rows: pl.DataFrame, events: Events) -> tuple[np.ndarray, ...]:
        """The first four of `LogCounts`."""
        days = len(self.running)

        def count(part: pl.DataFrame) -> tuple[np.ndarray, ...]:
            totals, hours = np.zeros(days, np.int64), np.zeros((days, 24), np.int32)
            kinds, visits = np.zeros(len(events.variables), np.int64), np.empty(len(part), np.int64)
            entity, kind = (_codes(part[name]) for name in ("entity", "variable"))
            wall = part["wall"].to_numpy(writable=True)
            found = _count(entity, kind, wall, self.first_day, totals, hours, kinds, visits)
            return totals, hours, kinds, visits[:found].copy()

        parts = [*rows.iter_slices(_SLICE)] or [rows]
        *sums, visits = zip(*parallel_map(count, parts), strict=True)
        distinct = pl.Series(np.concatenate(visits)).unique().to_numpy()
        active = np.bincount(distinct % max(days, 1), minlength=days)
        return active, *(reduce(np.add, each) for each in sums)

    def batch(self, events: Events, away: pl.DataFrame | None) -> HistoryBatch:
        """`away` has an `entity`, and the days `start` and `stop`."""
        rows, walls = self._counted(events)

        def by_entity() -> tuple[np.ndarray, np.ndarray]:
            everyone = np.arange(len(rows), dtype=np.uint32)
            return bucket(_codes(rows["entity"]), len(events.entities), everyone)

        jobs: list[Callable[[], Any]] = [by_entity, lambda: walls.rechunk().to_numpy()]
        (order, offsets), wall = parallel_map(call, jobs)
        kind = rows["variable"].to_physical().to_numpy()
        if self.ignored:
            kept = np.flatnonzero(~np.isin(kind, self.ignored)[order])
            order, offsets = order[kept], kept.searchsorted(offsets)
        happened = content = None
        if self.when_available and "available" in rows.columns:
            happened = rows.select(self.calendar.wall(events)).to_series().to_numpy()
        if cells := [each.name for each in rows.drop(_NOT_CONTENT, strict=False) if each.count()]:
            content = rows.select("variable", *cells).hash_rows().to_numpy().view(np.int64)
        periods = defaultdict(list)
        for entity, start, stop in () if away is None else away.iter_rows():
            periods[entity].append(range(start, stop))
        columns = {
            name: as_column(each.cells(rows, events)) for name, each in self.attributes.items()
        }
        return HistoryBatch(
            events.entities.to_list(), offsets, order, wall, kind, columns,
            events.variables.to_list(), dict(periods), self.first_day, self.running, self.calendar,
            self.live, happened, content, *values_of(rows), self.seasons,
        )  # fmt: skip

    def _counted(self, events: Events) -> tuple[pl.DataFrame, pl.Series]:
        """The rows that count, and the ticks at which they do by the wall clock."""
        rows = events.rows.drop_nulls("time") if events.rows["time"].has_nulls() else events.rows
        rows = self._corrected(rows, events)
        calendar, times = self.calendar, rows
        if self.when_available and "available" in rows.columns:
            # A row that arrives after the log's end must not extend it, or all would seem silent.
            end = (self.first_day + len(self.running) - calendar.origin) * DAY / calendar.seconds
            known = known_at(rows)
            rows = rows.filter(known < int(end))
            times = rows.with_columns(time=known)
        return rows, times.select(calendar.wall(events)).to_series()

    def _corrected(self, rows: pl.DataFrame, events: Events) -> pl.DataFrame:
        """Without the readings that a correction replaced. Live, a finished day stays as it was."""
        if "available" not in rows.columns:
            return rows
        same = [pl.col("entity"), pl.col("variable")]
        if self.live:
            arrived = rows.with_columns(time=known_at(rows)).select(self.calendar.wall(events))
            same.append(pl.lit(arrived.to_series() // DAY).alias("day of arrival"))
        return uncorrected(rows, same)


def uncorrected(rows: pl.DataFrame, same: list[pl.Expr]) -> pl.DataFrame:
    """Without the readings for which a row with their time, and the `same`, became known later."""
    known = known_at(rows)
    if not rows.group_by("time").agg(several=known.min() != known.max())["several"].any():
        return rows  # as when every `available` is the end of a bare date
    no_value = pl.all_horizontal(pl.col("^(value|text)$").is_null())
    return rows.filter(no_value | (known == known.max().over("time", *same)))


def _codes(names: pl.Series) -> np.ndarray:
    return names.to_physical().to_numpy().astype(np.int32)


@lean_kernel
def _count(
    entity: np.ndarray, kind: np.ndarray, wall: np.ndarray, first_day: int, events: np.ndarray,
    hours: np.ndarray, kinds: np.ndarray, visits: np.ndarray,
) -> int:  # fmt: skip
    """From (rows,) codes and ticks, fill the zeros `events`, `hours` and `kinds` of `LogCounts`.

    The (rows,) `visits` get `entity * days + day` whenever that changes. Returns how many do.
    """
    day = start = stop = found = 0
    last = -1
    for row in range(len(wall)):
        kinds[np.uint64(kind[row])] += 1
        if not start <= wall[row] < stop:
            day = wall[row] // DAY - first_day
            start, stop = (first_day + day) * DAY, (first_day + day + 1) * DAY
        if 0 <= day < len(events):
            today, ticks, visit = np.uint64(day), wall[row] - start, entity[row] * len(events) + day
            events[today] += 1
            hours[today, np.uint64(ticks) // np.uint64(HOUR)] += 0 < ticks < DAY - 1
            visits[np.uint64(found)] = visit
            found, last = found + (visit != last), visit
    return found
