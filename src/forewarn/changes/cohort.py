"""A log as a cohort: one calendar with its outages, over shards of whole entities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from forewarn.base.errors import ForewarnError, counted, some_of
from forewarn.base.parallel import Result
from forewarn.base.progress import log
from forewarn.changes.attributes import attribute_of, settled
from forewarn.changes.calendar import MOST_YEARS, Calendar
from forewarn.changes.doubts import point_out_bare_dates, point_out_daylight_saving, without_strays
from forewarn.changes.history import DAY, History
from forewarn.changes.lens import Lens, Tally
from forewarn.changes.outages import outage_days, runs
from forewarn.changes.shard import Shard
from forewarn.events import Events, Source, parse_time, read_times
from forewarn.events.shards import Sharded

When = str | float | date


@dataclass(frozen=True)
class Cohort:
    shards: Sharded
    lens: Lens
    tally: Tally
    away: pl.DataFrame | None

    @property
    def events(self) -> Events:
        """An outline of them, which need not have their rows."""
        return self.shards.outline

    @property
    def calendar(self) -> Calendar:
        return self.lens.calendar

    @property
    def days(self) -> range:
        return range(self.lens.first_day, self.lens.first_day + len(self.lens.running))

    @property
    def outages(self) -> list[range]:
        return runs(~self.lens.running, self.lens.first_day)

    def day(self, written: When, option: str) -> int:
        ticks = parse_time(written, self.events, option, end_of_day=False)
        return int(self.calendar.days(pl.Series([ticks]), self.events)[0])

    def of(self, entities: Sequence[object]) -> "Cohort":
        """Only these entities, on everyone's calendar."""
        names, events = pl.Series(list(map(str, entities)), dtype=pl.String), self.events
        if len(unknown := names.filter(~names.is_in(events.entities.implode()))):
            raise ForewarnError(
                f"--entity: {unknown[0]!r} is not in {events.source}, "
                f"which has {some_of(events.entities)}."
            )
        return replace(self, shards=self.shards.of(names))

    def map(self, work: Callable[[Events, Shard], Result], stage: str) -> Iterator[Result]:
        return self.shards.map(partial(_through, self.lens, work), stage, self.away)

    def histories(self) -> Iterator[History]:
        for shard in self.shards.map(self.lens.shard, "Reading histories", self.away):
            yield from shard


def _through(
    lens: Lens, work: Callable[[Events, Shard], Result], events: Events, away: pl.DataFrame | None
) -> Result:
    return work(events, lens.shard(events, away))


def gather(
    shards: Sharded,
    *,
    attributes: Sequence[str] = (),
    ignore: Sequence[str] = (),
    away: Source | None = None,
    until: When | None = None,
    live: bool = False,
    as_known: bool = False,
    whole_days: bool = True,
    outages: bool = True,
    hours: bool = True,
) -> Cohort:
    """`live` judges no day by later ones, and `as_known` counts a row when it became available.

    `whole_days` drops an unended last day. `hours` says that times of day will be looked at.
    """
    events = shards.outline
    calendar = Calendar.of(events)
    days = _days(events, calendar, until)
    lens = Lens(
        calendar, days.start, np.ones(len(days), bool), live, as_known,
        kind_codes(events, ignore, "--ignore"),
        {name: attribute_of(events, name) for name in attributes},
    )  # fmt: skip
    periods = _away(away, events, calendar)
    tallies, glimpses = zip(*shards.map(lens.tally, "Counting days"), strict=True)
    tally = Tally(*map(sum, zip(*tallies, strict=True)))  # type: ignore[arg-type]
    if hours and calendar.dated:
        point_out_bare_dates(tally.date_only, int(tally.events.sum()), events.source)
        if events.clock.timezone in (None, "UTC") and "offset" not in events.rows.columns:
            point_out_daylight_saving(tally.hours, days.start, calendar, events.source)
    kept = range(len(days))
    if outages:
        kept = without_strays(tally.events, days.start, calendar, events.source)
    if whole_days and (until is None or kept.stop < len(days)):
        kept = kept[:-1]
    tally = tally._replace(**{name: getattr(tally, name)[kept] for name in Tally._fields[:3]})
    running = ~outage_days(tally.active, tally.events, live) if outages else lens.running[kept]
    lens = replace(lens, first_day=days.start + kept.start, running=running)
    if ignore and not tally.kinds.any():
        raise ForewarnError(f"--ignore leaves no event of {events.source}. Ignore fewer kinds.")
    typed = {
        name: settled(name, attribute, [own[name] for own in glimpses], as_known)
        for name, attribute in lens.attributes.items()
    }
    return Cohort(shards, replace(lens, attributes=typed), tally, periods)


def _days(events: Events, calendar: Calendar, until: When | None) -> range:
    wall = events.rows.select(calendar.wall(events)).to_series()
    first, last = (int(end) // DAY for end in (wall.min(), wall.max()))  # type: ignore[arg-type]
    if until is None:
        return range(first, last + 1)
    ending = calendar.days(pl.Series([parse_time(until, events, "--until") + 1]), events)[0]
    if not first <= ending <= first + MOST_YEARS * 365:
        raise ForewarnError(
            f"--until is {until}, but {events.source} runs from "
            f"{calendar.span(range(first, last + 1))}. Give the date of the export."
        )
    return range(first, ending)


def point_out_copies(copies: int, source: str) -> None:
    if copies:
        log.warning(
            f"{source}: left out {counted(copies, 'copied row')}, as exports seem to overlap. "
            "If such rows are separate events, add a column that tells them apart."
        )


def kind_codes(events: Events, names: Sequence[str], option: str) -> list[int]:
    codes = [events.variables.index_of(name) for name in names]
    if None in codes:
        raise ForewarnError(
            f"{option}: {events.source} has no event of the kind {names[codes.index(None)]!r}. "
            f"Its kinds are {some_of(events.variables)}."
        )
    return [code for code in codes if code is not None]


def _away(source: Source | None, events: Events, calendar: Calendar) -> pl.DataFrame | None:
    if source is None:
        return None
    stays = read_times(source, events, "stays")
    refuse_strangers(stays["entity"], events, "--away")
    start, end = (calendar.days(stays[name], events) for name in ("start", "end"))
    return stays.select("entity", start=start, stop=(end + 1).fill_null(2**31))


def refuse_strangers(names: pl.Series, events: Events, option: str) -> None:
    """A table beside the events that is about none of their entities is a mistake."""
    if len(names) and not events.entities.is_in(names.implode()).any():
        listed = some_of(names.unique(maintain_order=True))
        raise ForewarnError(f"{option}: none of {listed} is an entity of {events.source}.")
