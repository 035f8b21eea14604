"""Events as a cohort: one calendar with its outages, and shards of whole entities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.kernel import kernel
from forewarn.changes.attributes import as_column, attribute_cells
from forewarn.changes.calendar import MOST_YEARS, Calendar
from forewarn.changes.doubts import point_out_bare_dates, point_out_strays
from forewarn.changes.history import DAY, History
from forewarn.changes.outages import outage_days, runs
from forewarn.events import Events, Source, parse_time, read_times

When = str | float | date
_SHARD_EVENTS, _SHARD_ENTITIES = 250_000, 64


@dataclass(frozen=True)
class Shard:
    """Whole entities, with all that a worker needs to know about them."""

    entities: list[str]
    offsets: np.ndarray  # where each entity's rows begin, and the last ones end
    wall: np.ndarray
    kind: np.ndarray  # codes into `kinds`
    columns: dict[str, pl.Series]  # numbers or text
    kinds: pl.Series
    away: dict[str, list[range]]
    first_day: int
    running: np.ndarray  # from the first day to the last whole one: False in an outage
    calendar: Calendar

    def __iter__(self) -> Iterator[History]:
        return map(self.history, range(len(self.entities)))

    def history(self, index: int) -> History:
        rows = np.arange(self.offsets[index], self.offsets[index + 1])
        wall = self.wall[self.offsets[index] : self.offsets[index + 1]]
        if (wall[1:] < wall[:-1]).any():
            rows = rows[wall.argsort(kind="stable")]  # ties stay in the order given
            wall = self.wall[rows]
        first_day = int(wall[0] // DAY) if len(wall) else self.first_day + len(self.running)
        observed = self.running[first_day - self.first_day :].copy()
        for days in self.away.get(self.entities[index], ()):
            observed[max(days.start - first_day, 0) : max(days.stop - first_day, 0)] = False
        kept = slice(wall.searchsorted((first_day + len(observed)) * DAY))
        rows, wall = rows[kept], wall[kept]
        if not observed.all():
            seen = observed[wall // DAY - first_day]
            rows, wall = rows[seen], wall[seen]
        kind, order = by_first_appearance(self.kind[rows], len(self.kinds))
        kinds = self.kinds.gather(order).to_list()
        columns = {name: as_column(cells.gather(rows)) for name, cells in self.columns.items()}
        return History(self.entities[index], wall, kind, kinds, first_day, observed, columns)


@dataclass(frozen=True)
class Cohort:
    events: Events
    everyone: Shard
    active: np.ndarray  # by day: how many entities did anything

    @property
    def calendar(self) -> Calendar:
        return self.everyone.calendar

    @property
    def days(self) -> range:
        return range(self.everyone.first_day, self.everyone.first_day + len(self.active))

    @property
    def outages(self) -> list[range]:
        return runs(~self.everyone.running, self.everyone.first_day)

    def index(self, entity: object) -> int:
        index = self.events.entities.index_of(str(entity))
        if index is None:
            raise ForewarnError(
                f"--entity: {str(entity)!r} is not in {self.events.source}, "
                f"which has {some_of(self.everyone.entities)}."
            )
        return index

    def day(self, written: When, option: str) -> int:
        ticks = parse_time(written, self.events, option, end_of_day=False)
        return int(self.calendar.days(pl.Series([ticks]), self.events)[0])

    def shards(self, chosen: Iterable[int]) -> list[Shard]:
        """Runs of these entities, cut in the same places whatever will work on them."""
        offsets, shards = self.everyone.offsets, []
        first = stop = 0
        for index in chosen:
            full = (
                offsets[stop] - offsets[first] >= _SHARD_EVENTS or stop - first >= _SHARD_ENTITIES
            )
            if full or index != stop:
                shards.append(self._part(first, stop))
                first = index
            stop = index + 1
        return [shard for shard in [*shards, self._part(first, stop)] if shard.entities]

    def _part(self, first: int, stop: int) -> Shard:
        whole = self.everyone
        rows, names = slice(whole.offsets[first], whole.offsets[stop]), whole.entities[first:stop]
        return replace(
            whole, entities=names, offsets=whole.offsets[first : stop + 1] - rows.start,
            wall=whole.wall[rows], kind=whole.kind[rows],
            columns={name: cells[rows] for name, cells in whole.columns.items()},
            away={name: whole.away[name] for name in names if name in whole.away},
        )  # fmt: skip

    def midnights(self, entities: pl.Series, days: pl.Series) -> pl.Series:
        """The start of each entity's day, in the input's time type."""
        rows = self.events.rows
        if "offset" not in rows.columns:
            return self.calendar.midnights(days, self.events)
        # Times were written with their offsets, so take that of the entity's latest event.
        known = rows.select(
            pl.col("entity").cast(pl.String), "offset", wall=self.events.wall_time()
        )
        wanted = pl.DataFrame({"entity": entities, "wall": days.cast(pl.Int64) * DAY})
        offsets = (
            wanted.with_row_index()
            .sort("wall")
            .join_asof(
                known.drop_nulls().sort("wall"), on="wall", by="entity", check_sortedness=False
            )
        )
        first = known.drop_nulls().sort("wall").group_by("entity").agg(first=pl.first("offset"))
        offsets = offsets.join(first, on="entity", how="left").sort("index")
        lead = offsets["offset"].fill_null(offsets["first"]).fill_null(0)
        return self.calendar.midnights(days, self.events, lead)


def gather(
    events: Events,
    *,
    attributes: Sequence[str] = (),
    ignore: Sequence[str] = (),
    away: Source | None = None,
    until: When | None = None,
    as_known: bool = False,
    whole_days: bool = True,
    outages: bool = True,
    hours: bool = True,
) -> Cohort:
    """`as_known` counts a row when it became available. `whole_days` drops an unended last day.

    `hours` says that times of day will be looked at.
    """
    calendar = Calendar.of(events)
    timed = events.rows.drop_nulls("time") if events.rows["time"].has_nulls() else events.rows
    wall = timed.select(calendar.wall(events)).to_series().to_numpy()
    first_day, stop = int(wall.min() // DAY), int(wall.max() // DAY) + (not whole_days)
    if hours and "available" in timed.columns and calendar.dated:
        point_out_bare_dates(wall, timed["available"], events.source)
    if until is not None:
        ticks = parse_time(until, events, "--until")
        ending = calendar.days(pl.Series([ticks + 1]), events)[0]
        if not first_day <= ending <= first_day + MOST_YEARS * 365:
            raise ForewarnError(
                f"--until is {until}, but {events.source} runs from "
                f"{calendar.span(range(first_day, stop + 1))}. Give the date of the export."
            )
        stop = int(ending)
    if as_known and "available" in timed.columns:
        # What became known after the log ends must not stretch it: all would seem silent.
        beyond = int((stop + 1 - calendar.origin) * DAY / calendar.seconds)
        timed = timed.with_columns(time=pl.max_horizontal("time", "available"))
        timed = timed.filter(pl.col("time") < beyond)
        wall = timed.select(calendar.wall(events)).to_series().to_numpy()

    entity, kind = (timed[name].to_physical().to_numpy() for name in ("entity", "variable"))
    order, offsets = _grouped(entity.astype(np.uint32), len(events.entities))
    wall, kind = wall[order], kind[order].astype(np.int32)
    # Ignored events still show that the feed was running.
    active, counts = _day_counts(wall, offsets, first_day, stop - first_day)
    if outages:
        point_out_strays(counts, len(wall), first_day, calendar, events.source)
    if ignore:
        kept = np.flatnonzero(~np.isin(kind, kind_codes(events, ignore, "--ignore")))
        if not len(kept):
            raise ForewarnError(f"--ignore leaves no event of {events.source}. Ignore fewer kinds.")
        order, wall, kind, offsets = order[kept], wall[kept], kind[kept], kept.searchsorted(offsets)
    everyone = Shard(
        events.entities.to_list(), offsets, wall, kind,
        {name: attribute_cells(timed, name, events).gather(order) for name in attributes},
        events.variables, _away(away, events, calendar), first_day,
        ~outage_days(active, counts) if outages else np.ones(len(active), bool), calendar,
    )  # fmt: skip
    return Cohort(events, everyone, active)


def kind_codes(events: Events, names: Sequence[str], option: str) -> list[int]:
    codes = [events.variables.index_of(name) for name in names]
    if None in codes:
        raise ForewarnError(
            f"{option}: {events.source} has no event of the kind {names[codes.index(None)]!r}. "
            f"Its kinds are {some_of(events.variables)}."
        )
    return [code for code in codes if code is not None]


def _away(source: Source | None, events: Events, calendar: Calendar) -> dict[str, list[range]]:
    if source is None:
        return {}
    stays = read_times(source, events, "stays")
    away = defaultdict(list)
    starts, ends = (calendar.days(stays[name], events) for name in ("start", "end"))
    for entity, start, end in zip(stays["entity"], starts, ends, strict=True):
        away[entity].append(range(start, 2**31 if end is None else end + 1))
    refuse_strangers(list(away), events, "--away")
    return dict(away)


def refuse_strangers(names: list[str], events: Events, option: str) -> None:
    """A table beside the events that is about none of their entities is a mistake."""
    if names and not events.entities.is_in(names).any():
        raise ForewarnError(f"{option}: none of {some_of(names)} is an entity of {events.source}.")


@kernel
def _grouped(entity: np.ndarray, entities: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order of the rows by entity, and where each entity begins in it."""
    offsets = np.zeros(entities + 2, np.int64)
    for code in entity:
        offsets[code + 2] += 1
    for code in range(entities):
        offsets[code + 2] += offsets[code + 1]
    order = np.empty(len(entity), np.uint32)
    for row in range(len(entity)):
        order[offsets[entity[row] + 1]] = row
        offsets[entity[row] + 1] += 1
    return order, offsets[:-1]


@kernel
def _day_counts(
    wall: np.ndarray, offsets: np.ndarray, first_day: int, days: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each day's number of active entities, and of events."""
    active, events, last = (
        np.zeros(days, np.int64),
        np.zeros(days, np.int64),
        np.zeros(days, np.int64),
    )
    for entity in range(1, len(offsets)):
        for row in range(offsets[entity - 1], offsets[entity]):
            day = wall[row] // DAY - first_day
            if day < days:
                events[day] += 1
                active[day] += last[day] != entity
                last[day] = entity
    return active, events


@kernel
def by_first_appearance(codes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes renumbered in the order in which they appear, and the old code of each new one."""
    new, old = np.zeros(width, np.int64), np.empty(min(width, len(codes)), np.int64)
    renumbered, seen = np.empty(len(codes), np.int64), 0
    for row in range(len(codes)):
        if not new[codes[row]]:
            old[seen] = codes[row]
            seen += 1
            new[codes[row]] = seen
        renumbered[row] = new[codes[row]] - 1
    return renumbered, old[:seen]
