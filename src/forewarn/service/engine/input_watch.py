"""Variables that a live model reads, and that stop, shift or never come."""

import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS
from forewarn.base.errors import some_of
from forewarn.report.explanation import format_time
from forewarn.risk.stored import UsualRange
from forewarn.service import store
from forewarn.service.engine.input_shifts import Days, shifts, usual_range
from forewarn.service.engine.input_stops import latest_gap
from forewarn.service.engine.input_tally import LEAST_ENTITIES, Tally
from forewarn.service.store import inbox, inputs
from forewarn.service.store.inputs import Fault
from forewarn.states.words import number

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor

_HOURS, _DAYS = 4 * 168, 26 * 7  # of the tallies that are kept, which bound the cost of a look
_FALSE_SHIFTS = 0.05  # a year, over all the variables
_SAME_SHIFT = 7 * 24  # hours between two dates for one
_OUT_OF_RANGE, _BACK_IN_RANGE = 0.75, 0.25  # shares of the day's entities that lie outside it
_MANY_ENTITIES = 50  # without a variable, before the pages say that it has never arrived
_MOST_BATCHES = 10_000  # that wait for a tick


class _Began(NamedTuple):
    variable: int
    kind: inputs.FaultKind
    since: int
    words: str


class _Closed(NamedTuple):
    fault: Fault
    has_lasted: bool = False  # it is the usual level now, and has not ended


_News = Iterator[_Began | _Closed]


class InputWatch:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor, self._tally = monitor, Tally()
        self._batches = deque[tuple[pl.DataFrame, int | None]](maxlen=_MOST_BATCHES)
        self._looked_at: int | None = None  # the hour
        self._ranges: dict[int, UsualRange | None] = {}  # by variable, renewed each day
        self.never_arrived: list[str] = []

    def note_batch(self, rows: pl.DataFrame, reached: int | None) -> None:
        """`reached` is the feed's latest time before it. The work is left to the next tick."""
        self._batches.append((rows, reached))

    def tick(self, now: int) -> None:
        rows = self._arrived()
        self.never_arrived = self._never_arrived()
        if rows is None:
            return
        models, database = self.monitor.models, self.monitor.database
        hours, days = self._tally.add(rows, models.variable_ids)
        assert (hour := self._tally.hour) is not None
        with database.writing() as db:
            recent = hours.filter(pl.col("hour") >= hour - _HOURS)
            inputs.save_tallies(db, recent.iter_rows(), days.iter_rows())
            inputs.forget_before(db, hour - _HOURS, hour // 24 - _DAYS)
        names = {
            variable: name
            for model in models.live
            for variable, name in zip(model.reader.ids, model.reader.variables, strict=True)
        }
        with database.reading() as db:
            faults = inputs.faults_since(db, hour - 24 * _DAYS)
            ongoing = [each for each in faults if each.until is None]
            news: list[_Began | _Closed] = [_Closed(f) for f in ongoing if f.variable not in names]
            # A stop begins only as an hour ends, but ends with the first rows.
            if hour != self._looked_at or any(each.kind == "stop" for each in ongoing):
                news += self._stops(db, names, faults, hour)
            is_new_day = self._looked_at is None or hour // 24 != self._looked_at // 24
            if is_due := is_new_day or self._ranges.keys() != names.keys():
                past = {variable: _days_before(db, variable, hour // 24) for variable in names}
                self._ranges = self._usual_ranges(past, names, faults)
        news += self._out_of_range(ongoing, hour)
        if is_due:
            begun = {each.variable for each in news if isinstance(each, _Began)}
            others = {variable: name for variable, name in names.items() if variable not in begun}
            news += self._shifts(past, others, faults)
        if news:
            with database.writing() as db:
                self._tell(db, news, hour, now)
        self._looked_at = hour

    @property
    def _ticks_an_hour(self) -> int | None:
        """None where the feed has no hours that its entities share. This machine's then serve."""
        feed = self.monitor.feed
        seconds = feed.no_events.clock.seconds
        return round(3600 * TICKS / seconds) if seconds and not feed.by_entity else None

    def _arrived(self) -> pl.DataFrame | None:
        """The timed rows since the last tick, as `Tally.add` takes them."""
        if not (batches := [self._batches.popleft() for _ in range(len(self._batches))]):
            return None
        frames, reached = zip(*batches, strict=True)
        wanted = ["entity", "variable", "known", "value"]
        rows = pl.concat([frame[wanted] for frame in frames], how="vertical_relaxed")
        self._note_variables(set(rows["variable"].unique()))
        batch = np.repeat(np.arange(len(frames)), [frame.height for frame in frames])
        rows = rows.with_columns(reached=pl.Series(reached, dtype=pl.Int64).gather(batch))
        times = pl.col("known", "reached")
        length = self._ticks_an_hour
        hours = times // length if length else times * 0 + int(time.time() // 3600)
        rows = rows.drop_nulls("known").sort("known", maintain_order=True).with_columns(hours)
        rows = rows.cast({"entity": pl.Int64, "variable": pl.Int64, "value": pl.Float64})
        return rows.rename({"known": "hour"}) if rows.height else None

    def _note_variables(self, variables: set[int]) -> None:
        with self.monitor.database.reading() as db:
            known = set(store.setting(db, "arrived variables"))
        if not variables <= known:
            with self.monitor.database.writing() as db:
                store.set_setting(db, "arrived variables", sorted(known | variables))

    def _never_arrived(self) -> list[str]:
        with self.monitor.database.reading() as db:
            if not store.entities.have_rows(db, _MANY_ENTITIES):
                return []
            arrived, missing = set(store.setting(db, "arrived variables")), set[str]()
        for model in self.monitor.models.live:
            pairs = zip(model.reader.ids, model.reader.variables, strict=True)
            derived = model.file.reading.get("remembered", {}).get("derive", {})
            missing |= {name for variable, name in pairs if variable not in arrived} - {*derived}
        return sorted(missing)

    def _when(self, hour: int) -> str:
        if length := self._ticks_an_hour:
            return self.monitor.feed.format(hour * length)
        return format_time(datetime.fromtimestamp(3600 * hour).astimezone())

    def _stops(
        self, db: store.Connection, names: dict[int, str], faults: list[Fault], hour: int
    ) -> _News:
        first = hour - _HOURS
        at, of, entities = np.array(inputs.hours(db, first, hour), np.int64).reshape(-1, 3).T

        def by_hour(variable: int) -> np.ndarray:
            return np.bincount(at[of == variable] - first, entities[of == variable], _HOURS + 1)

        active = by_hour(inputs.ANY_VARIABLE)
        for variable, name in names.items():
            stops = [each for each in faults if (each.variable, each.kind) == (variable, "stop")]
            usual = _is_sound(np.arange(first, hour + 1), stops)
            if not (gap := latest_gap(by_hour(variable), active, usual)):
                continue
            since = hour + 1 - gap.hours
            if ongoing := next((each for each in stops if each.until is None), None):
                if since > ongoing.noticed:
                    yield _Closed(ongoing)
            elif gap.is_stop:
                words = (
                    f"{name} has been missing since {self._when(since)}. About {gap.due:,.0f} "
                    f"readings were due from then to {self._when(hour)}, while other rows came."
                )
                yield _Began(variable, "stop", since, words)

    def _usual_ranges(
        self, days: dict[int, Days], names: dict[int, str], faults: list[Fault]
    ) -> dict[int, UsualRange | None]:
        """From a live model's training or, as for a written chart, from the feed's sound days."""
        trained = {
            usual.variable: usual
            for model in reversed(self.monitor.models.live)
            for usual in model.file.usual_ranges
            if not usual.fixed
        }
        ranges = {}
        for variable, name in names.items():
            told = [each for each in faults if each.variable == variable and each.kind != "stop"]
            sound = days[variable].among(_is_sound(24 * days[variable].day, told))
            ranges[variable] = trained.get(name) or usual_range(name, sound)
        return ranges

    def _out_of_range(self, ongoing: list[Fault], hour: int) -> _News:
        """Another unit shows within hours, long before a shift in the daily level can."""
        of, values = (self._tally.values[name].to_numpy() for name in ("variable", "value"))
        for variable, usual in self._ranges.items():
            if not usual or len(today := values[of == variable]) < LEAST_ENTITIES:
                continue
            is_high = today[usual.excludes(today)] > usual.median
            outside = int(max(is_high.sum(), (~is_high).sum()))  # a unit moves all one way
            fault = next((f for f in ongoing if f.variable == variable and f.kind != "stop"), None)
            if fault and fault.kind == "range" and outside < _BACK_IN_RANGE * len(today):
                yield _Closed(fault)
            elif not fault and outside >= max(LEAST_ENTITIES, _OUT_OF_RANGE * len(today)):
                words = (
                    f"{usual.variable} may be in another unit. It is about "
                    f"{_about(np.median(today))}, and is usually about {_about(usual.median)}. "
                    f"{outside:,} of {len(today):,} entities lie outside "
                    f"{_about(usual.low)} to {_about(usual.high)}."
                )
                yield _Began(variable, "range", hour, words)

    def _shifts(self, days: dict[int, Days], names: dict[int, str], faults: list[Fault]) -> _News:
        for variable, name in names.items():
            found = shifts(days[variable], _FALSE_SHIFTS / len(days))
            earlier = [f for f in faults if f.variable == variable and f.kind != "stop"]
            for fault in (f for f in earlier if f.kind == "shift" and f.until is None):
                same = [s.lasting for s in found if abs(24 * s.day - fault.since) <= _SAME_SHIFT]
                if None not in same:
                    yield _Closed(fault, True in same)
            for shift in (each for each in found if each.lasting is None):
                since = 24 * shift.day
                if all(each.until is not None and each.until <= since for each in earlier):
                    before, after = _about(shift.before), _about(shift.after)
                    words = (
                        f"{name} has shifted from about {before} to about {after} across the "
                        f"cohort, since {self._when(since)}."
                    )
                    yield _Began(variable, "shift", since, words)

    def _tell(
        self, db: store.Connection, news: list[_Began | _Closed], hour: int, now: int
    ) -> None:
        for fault, has_lasted in (each for each in news if isinstance(each, _Closed)):
            inputs.close_fault(db, fault, hour)
            if not has_lasted:
                self._restate(db, fault.item)
        for variable, kind, since, words in (each for each in news if isinstance(each, _Began)):
            # Variables that stop together have one cause, though the rarer take longer to show it.
            together = (
                fault.item
                for fault in inputs.standing(db)
                if kind == fault.kind == "stop" and fault.status == "open"
                if since <= inputs.of_item(db, fault.item)[0].noticed
            )
            item = next(together, None) or inbox.add(db, inbox.NO_ENTITY, "input", now, "", {}, "")
            inputs.add_fault(db, item, variable, kind, words, since, hour)
            self._restate(db, item)

    def _restate(self, db: store.Connection, item: int) -> None:
        faults = inputs.of_item(db, item)
        ongoing = [each for each in faults if each.until is None]
        names = [each.name for each in ongoing or faults]
        summary = f"{some_of(names)} stopped arriving" if faults[0].kind == "stop" else None
        told = [
            {"variable": f.name, "fault": f.kind, "words": f.words, "ended": f.until is not None}
            for f in faults
        ]
        models = [m.name for m in self.monitor.models.live if set(names) & set(m.reader.variables)]
        facts = {"faults": told, "models": models}
        inbox.restate(db, item, summary or faults[0].words, facts, ended=not ongoing)


def _days_before(db: store.Connection, variable: int, today: int) -> Days:
    rows = np.array(inputs.days(db, variable, today - _DAYS, today)).reshape(-1, 4)
    return Days(rows[:, 0].astype(np.int64), *rows[:, 1:].T.copy())


def _is_sound(hours: np.ndarray, faults: list[Fault]) -> np.ndarray:
    """Which hours lie in no fault. One that was dismissed was no fault."""
    sound = np.ones(len(hours), bool)
    for fault in (each for each in faults if each.status != "dismissed"):
        sound &= (hours < fault.since) | (hours >= (fault.until or np.inf))
    return sound


def _about(value: float) -> str:
    return number(float(f"{value:.3g}"))
