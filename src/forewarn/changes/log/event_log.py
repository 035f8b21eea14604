"""A whole log: one calendar with its outages, over shards of whole entities."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import OptionError, counted, some_of
from forewarn.base.parallel import Result
from forewarn.base.progress import log
from forewarn.changes.log.attributes import find_attribute, with_inferred_type
from forewarn.changes.log.batch import HistoryBatch
from forewarn.changes.log.builder import HistoryBuilder, LogCounts
from forewarn.changes.log.calendar import MOST_YEARS, Calendar
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.outages import outage_days, runs
from forewarn.changes.log.seasons import Moves, cohort_moves, cohort_seasons, often_measured
from forewarn.changes.log.time_faults import warn_of_clock, without_strays
from forewarn.changes.tuning import LEAST_COHORT
from forewarn.events import Events, Source, parse_time, read_times
from forewarn.events.shards import Sharded

When = str | float | date
Names = str | Sequence[str]


@dataclass(frozen=True)
class EventLog:
    shards: Sharded
    builder: HistoryBuilder
    counts: LogCounts
    away: pl.DataFrame | None  # `entity`, and the days `start` and `stop`

    @property
    def events(self) -> Events:
        """Their clock, names and columns. The rows may be missing."""
        return self.shards.outline

    @property
    def calendar(self) -> Calendar:
        return self.builder.calendar

    @property
    def days(self) -> range:
        return range(self.builder.first_day, self.builder.first_day + len(self.builder.running))

    @property
    def outages(self) -> list[range]:
        return runs(~self.builder.running, self.builder.first_day)

    def day(self, written: When, option: str) -> int:
        ticks = parse_time(written, self.events, option, end_of_day=False)
        return int(self.calendar.days(pl.Series([ticks]), self.events)[0])

    def of(self, entities: Sequence[object]) -> "EventLog":
        """Only these entities, on everyone's calendar."""
        names, events = pl.Series(list(map(str, entities)), dtype=pl.String), self.events
        if len(unknown := names.filter(~names.is_in(events.entities.implode()))):
            raise OptionError(
                f"`entity=`: {unknown[0]!r} is not in {events.source}, "
                f"which has {some_of(events.entities)}."
            )
        return replace(self, shards=self.shards.of(names))

    def map(self, work: Callable[[Events, HistoryBatch], Result], stage: str) -> Iterator[Result]:
        return self.shards.map(partial(_on_batch, self.builder, work), stage, self.away)

    def with_seasons(self) -> "EventLog":
        """Each history will then hold the seasons of everyone in this log."""
        counts, builder = self.counts, self.builder
        needed = counts.numeric_rows and len(self.events.entities) >= LEAST_COHORT
        moves = self.map(partial(_moves, self.days), "Learning the seasons") if needed else ()
        seasons = cohort_seasons(moves, counts.active, counts.events, builder.running, builder.live)
        return replace(self, builder=replace(builder, seasons=seasons))

    def histories(self) -> Iterator[History]:
        for batch in self.shards.map(self.builder.batch, "Reading histories", self.away):
            yield from batch

    def warn_of_copies(self, copies: int) -> None:
        if copies:
            log.warning(
                f"{self.events.source}: left out {counted(copies, 'copied row')}, as exports seem "
                "to overlap. If such rows are separate events, add a column that tells them apart."
            )


def _moves(days: range, _: Events, batch: HistoryBatch) -> Moves:
    return cohort_moves(map(batch.history, often_measured(batch)), days)


def _on_batch(
    builder: HistoryBuilder, work: Callable[..., Result], events: Events, away: pl.DataFrame | None
) -> Result:
    return work(events, builder.batch(events, away))


def read_log(
    shards: Sharded, *, attributes: Names = (), ignore: Names = (),
    away: Source | None = None, until: When | None = None, live: bool = False,
    when_available: bool = False, whole_days: bool = True, outages: bool = True, hours: bool = True,
) -> EventLog:  # fmt: skip
    """Count a log's days, and warn of its faults.

    `live` and `when_available` are as in `HistoryBuilder`. `whole_days` drops a last day that may
    be unfinished, `outages` leaves out those and stray dates, and `hours` checks the clock.
    """
    events = shards.outline
    calendar = Calendar.of(events)
    days = _days(events, calendar, until)
    attributes = comma_list(attributes, events.rows.columns)
    builder = HistoryBuilder(
        calendar, days.start, np.ones(len(days), bool), live, when_available,
        kind_codes(events, ignore, "`ignore=`"),
        {name: find_attribute(events, name) for name in attributes},
    )  # fmt: skip
    periods = None if away is None else _days_away(away, events, calendar)
    parts, samples = zip(*shards.map(builder.count, "Counting days"), strict=True)
    counts = LogCounts(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]
    if ignore and not counts.kinds.any():
        raise OptionError(f"`ignore=` leaves no event of {events.source}. Ignore fewer kinds.")
    if hours and calendar.dated:
        warn_of_clock(counts, days, calendar, events)
    kept = without_strays(counts.events, days, calendar, events.source) if outages else days
    if whole_days and (until is None or kept.stop < days.stop):
        kept = kept[:-1]
    rows = slice(kept.start - days.start, kept.stop - days.start)
    counts = LogCounts(counts.active[rows], counts.events[rows], counts.hours[rows], *counts[3:])
    running = ~outage_days(counts.active, counts.events, live) if outages else builder.running[rows]
    if gaps := runs(~running, kept.start):
        log.warning(
            f"Left out {counted(sum(map(len, gaps)), 'day')} on which the feed seems to have "
            f"been down: {some_of(map(calendar.span, gaps), 4)}."
        )
    typed = {
        name: with_inferred_type(name, attribute, [each[name] for each in samples], when_available)
        for name, attribute in builder.attributes.items()
    }
    builder = replace(builder, first_day=kept.start, running=running, attributes=typed)
    return EventLog(shards, builder, counts, periods)


def _days(events: Events, calendar: Calendar, until: When | None) -> range:
    wall = events.rows.select(calendar.wall(events)).to_series()
    first, last = (int(end) // DAY for end in (wall.min(), wall.max()))  # type: ignore[arg-type]
    if until is None:
        return range(first, last + 1)
    ending = calendar.days(pl.Series([parse_time(until, events, "`until=`") + 1]), events)[0]
    if not first <= ending <= first + MOST_YEARS * 365:
        raise OptionError(
            f"`until=` is {until}, but {events.source} runs from "
            f"{calendar.span(range(first, last + 1))}. Give the date of the export."
        )
    return range(first, ending)


def comma_list(given: str | Iterable[Any], known: Container[str] = ()) -> list[Any]:
    """One name or several, each of which may list more between commas, unless it is `known`.

    >>> comma_list(["read, write", "sodium, serum"], known={"sodium, serum"})
    ['read', 'write', 'sodium, serum']
    """
    names = []
    for name in [given] if isinstance(given, str) else given:
        whole = not isinstance(name, str) or name in known
        names += [name] if whole else [part.strip() for part in name.split(",")]
    return names


def kind_codes(events: Events, given: Names, option: str) -> list[int]:
    names = comma_list(given, events.variables)
    codes = [events.variables.index_of(name) for name in names]
    if None in codes:
        raise OptionError(
            f"{option}: {events.source} has no event of the kind {names[codes.index(None)]!r}. "
            f"Its kinds are {some_of(events.variables)}."
        )
    return [code for code in codes if code is not None]


def _days_away(source: Source, events: Events, calendar: Calendar) -> pl.DataFrame:
    stays = read_times(source, events, "stays")
    refuse_strangers(stays["entity"], events, "`away=`")
    start, end = (calendar.days(stays[name], events) for name in ("start", "end"))
    return stays.select("entity", start=start, stop=(end + 1).fill_null(2**31))


def refuse_strangers(names: pl.Series, events: Events, option: str) -> None:
    """Refuse a side table that names none of the entities of the events."""
    if len(names) and not events.entities.is_in(names.implode()).any():
        listed = some_of(names.unique(maintain_order=True))
        raise OptionError(f"{option}: none of {listed} is an entity of {events.source}.")
