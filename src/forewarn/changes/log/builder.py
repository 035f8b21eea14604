"""Reading one shard of a log on the calendar of the whole log: its counts, and its histories."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.kernel import lean_kernel
from forewarn.base.sorting import bucket
from forewarn.changes.log.attributes import AttributeColumn, ColumnSample, as_column, sample_column
from forewarn.changes.log.batch import HistoryBatch, values_of
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import DAY, HOUR
from forewarn.events import Events, known_at

_NOT_CONTENT = ("entity", "time", "variable", "available", "offset")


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
        rows, order, offsets, wall = self._by_entity(events)
        written, date_only = self.calendar.wall(events), 0
        if "available" in rows.columns:  # a bare date becomes available when its day ends
            date_only = rows.filter(written % DAY == 0)["available"].count()
        # Ignored events count by day, since they still show that the feed was running.
        days, kinds = len(self.running), np.zeros(len(events.variables), np.int64)
        by_day, hours = np.zeros((3, days), np.int64), np.zeros((days, 24), np.int32)
        _count(order, offsets, wall, _codes(rows["variable"]), self.first_day, by_day, hours, kinds)
        kinds[self.ignored] = 0
        samples = {
            name: sample_column(rows, written, attribute.column, events)
            for name, attribute in self.attributes.items()
        }
        counts = LogCounts(by_day[0], by_day[1], hours, kinds, date_only, rows["value"].count())
        return counts, samples

    def batch(self, events: Events, away: pl.DataFrame | None) -> HistoryBatch:
        """`away` has an `entity`, and the days `start` and `stop`."""
        rows, order, offsets, wall = self._by_entity(events)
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

    def _by_entity(self, events: Events) -> tuple[pl.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
        """The rows that count, their order by entity with its offsets, and wall-clock ticks."""
        rows = events.rows.drop_nulls("time") if events.rows["time"].has_nulls() else events.rows
        rows = self._corrected(rows, events)
        calendar, times = self.calendar, rows
        if self.when_available and "available" in rows.columns:
            # A row that arrives after the log's end must not extend it, or all would seem silent.
            end = (self.first_day + len(self.running) - calendar.origin) * DAY / calendar.seconds
            known = known_at(rows)
            rows = rows.filter(known < int(end))
            times = rows.with_columns(time=known)
        wall = times.select(calendar.wall(events)).to_series().to_numpy()
        wall.flags.writeable = False  # as it is when Polars need not copy, so that one kernel does
        entity = _codes(rows["entity"])
        order, offsets = bucket(entity, len(events.entities), np.arange(len(rows), dtype=np.uint32))
        return rows, order, offsets, wall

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
    order: np.ndarray, offsets: np.ndarray, wall: np.ndarray, kind: np.ndarray, first_day: int,
    by_day: np.ndarray, hours: np.ndarray, kinds: np.ndarray,
) -> None:  # fmt: skip
    """Fill zeros as in `LogCounts`, from arrays as in `HistoryBatch`.

    by_day: (3, days) the active entities, the events, and the last entity seen.
    """
    day = start = stop = 0
    for entity in range(1, len(offsets)):
        for at in range(offsets[entity - 1], offsets[entity]):
            row = order[np.uint64(at)]
            kinds[np.uint64(kind[row])] += 1
            if not start <= wall[row] < stop:
                day = wall[row] // DAY - first_day
                start, stop = (first_day + day) * DAY, (first_day + day + 1) * DAY
            if 0 <= day < len(hours):
                today, ticks = np.uint64(day), wall[row] - start
                by_day[0, today] += by_day[2, today] != entity
                by_day[1, today] += 1
                by_day[2, today] = entity
                hours[today, np.uint64(ticks) // np.uint64(HOUR)] += 0 < ticks < DAY - 1
