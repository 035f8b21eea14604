"""Why one entity has its risk at one time."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, Clock, in_units
from forewarn.events import Events
from forewarn.patterns.evidence import Evidence, EvidenceFinder, evidence_words
from forewarn.patterns.matcher import Matcher
from forewarn.report.chart import Chart, ShownRow
from forewarn.report.course import Course
from forewarn.report.explanation import Explanation
from forewarn.risk.cautions import cautions_at
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY, State
from forewarn.states.words import signal_words, state_words

_STEPS = 240  # in a course


class Subject(NamedTuple):
    """One entity at one time, with no other entity's events."""

    name: str
    events: Events
    records: Records
    instance: Instances

    @property
    def now(self) -> int:
        return int(self.instance.now[0])

    def restore(self, ticks: list[int]) -> list[Any]:
        return self.events.restore(pl.Series(ticks, dtype=pl.Int64)).to_list()


class Explainer:
    """Made once for a model. A state with more than `most_readings` has them thinned."""

    def __init__(
        self, file: ModelFile, scorecard: Scorecard, most_readings: int | None = None
    ) -> None:
        self.file, self.scorecard, self.chart = file, scorecard, Chart(file)
        self._most_readings = most_readings
        # A band that scores 0 has no pattern in the model, so it is matched after those that do.
        patterns = list(scorecard.patterns)
        self._numbers = {pattern: number for number, pattern in enumerate(patterns)}
        cells = []
        for index, row in enumerate(self.chart.rows):
            for place, cell in enumerate(row.cells):
                if cell.pattern and cell.pattern not in self._numbers:
                    self._numbers[cell.pattern] = len(patterns)
                    patterns.append(cell.pattern)
                if cell.pattern:
                    cells.append((self._numbers[cell.pattern], index, place))
        self._pattern_of, self._row_of, self._place_of = np.array(cells, int).reshape(-1, 3).T
        self._otherwise = [0 if row.pattern else len(row.cells) - 1 for row in self.chart.rows]
        self._matcher = Matcher(Records({}, []), patterns, scorecard.lookback)

    def explain(self, subject: Subject, *, over_time: bool = False) -> Explanation:
        finder = EvidenceFinder(subject.records, subject.instance, self._most_readings)
        runs = self._matcher.on(subject.records).witnesses(subject.instance, finder.seen)
        holds = np.zeros((len(self._matcher.table.gap), 1), bool)
        holds[list(runs)] = True
        totals, cells = self._scored(holds)
        find, weights = cache(finder.find), self.scorecard.weights
        behind = {
            number: list(map(find, self.scorecard.patterns[number].states, runs[number]))
            for number in sorted(
                runs.keys() & range(len(weights)), key=lambda n: (-abs(weights[n]), n)
            )
        }
        by_row = [
            list(map(find, *self._states_behind(row, runs, subject.now)))
            for row in self.chart.rows
            if self.chart.has_points
        ]
        found = [evidence for states in (*behind.values(), *by_row) for evidence in states]
        wording = _Wording(subject, self.file.time, found)
        variables = subject.events.variables.to_list()
        fields = {
            "entity": subject.name,
            **self._score(wording.times[subject.now], totals),
            **cautions_at(self.file, subject.records, subject.instance, variables)._asdict(),
            "intercept": self.file.intercept if self.file.gives_risks else None,
            "rows": [
                {
                    "text": row.text,
                    "band": row.cells[place].label,
                    "points": row.cells[place].points,
                    **wording.of_row(states),
                }
                for row, place, states in zip(self.chart.rows, cells[:, 0], by_row, strict=False)
            ],
            "patterns": [
                {
                    "text": self.file.patterns[number].text,
                    "weight": self.file.patterns[number].weight,
                    **wording.of_pattern(states),
                }
                for number, states in behind.items()
            ],
            "previous": self._previous(subject, cells[:, 0]),
        }
        if thinned := _thinned(found):
            fields["thinned"] = thinned
        return Explanation(fields, self.chart, self._course(subject) if over_time else None)

    def _states_behind(
        self, row: ShownRow, runs: dict[int, list[tuple[int, int]]], now: int
    ) -> tuple[list[State], list[tuple[int, int]]]:
        """With their runs. A summary has readings to show even where its state does not hold."""
        pattern = row.pattern or row.cells[0].pattern
        assert pattern is not None
        if matched := runs.get(self._numbers[pattern]):
            return list(pattern.states), matched
        states = [state for state in pattern.states if state.track.signal.summarises]
        return states, [(now, now)] * len(states)

    def _scored(self, holds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From holds[pattern, moment]: totals[moment], and cells[row, moment] as places."""
        cells = np.repeat(np.array(self._otherwise, int)[:, None], holds.shape[1], axis=1)
        cell, moment = holds[self._pattern_of].nonzero()
        cells[self._row_of[cell], moment] = self._place_of[cell]
        return self.scorecard.totals_given(holds[: len(self.scorecard.patterns)]), cells

    def _scored_at(self, subject: Subject, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        instances = Instances(np.zeros(len(times), np.int32), times)
        return self._scored(self._matcher.on(subject.records).holds_in_chunk(instances))

    def _score(self, time: Any, totals: np.ndarray) -> dict[str, Any]:
        points = int(totals[0]) if self.chart.has_points else None
        risk = float(self.scorecard.risks_of(totals)[0]) if self.file.gives_risks else None
        return {"time": time, "risk": risk, "points": points}

    def _previous(self, subject: Subject, cells: np.ndarray) -> dict[str, Any] | None:
        """The score just before the newest reading became known, and the rows that moved since."""
        stacks = subject.records.stacks(tuple(one for one in self.file.channels if not one.fixed))
        known = [rows.known[rows.known <= subject.now] for rows, *_ in stacks]
        times = np.concatenate([np.empty(0, np.int64), *known])
        earlier = times[times < times.max(initial=-FOREVER)]
        if not len(earlier):
            return None
        totals, before = self._scored_at(subject, earlier.max(keepdims=True))
        moved: list[dict[str, Any]] = []
        for index in np.flatnonzero(before[:, 0] != cells):
            row = self.chart.rows[index]
            old, new = row.cells[before[index, 0]], row.cells[cells[index]]
            change = new.points - old.points
            moved.append({"text": row.text, "from": old.label, "to": new.label, "change": change})
        moved.sort(key=lambda move: -abs(move["change"]))
        return {**self._score(subject.restore([earlier.max()])[0], totals), "moved": moved}

    def _course(self, subject: Subject) -> Course:
        """From the entity's entry, or three lookbacks ago if that is later."""
        now, entries = subject.now, subject.records.rows(ENTRY).time
        span = now - int(entries[entries <= now].max(initial=min(entries.min(initial=now), now)))
        span = min(span, 3 * (self.scorecard.lookback or span))
        times = np.unique(now - np.linspace(0, span, _STEPS).astype(np.int64))
        totals, cells = self._scored_at(subject, times)
        start = subject.restore([times[0]])[0]
        if not self.file.gives_risks:
            return Course(totals, cells, start, self.file.alarm_points, in_points=True)
        threshold = self.file.alarm.threshold if self.file.alarm else None
        return Course(self.scorecard.risks_of(totals), cells, start, threshold)


class _Wording:
    """Evidence as an explanation holds it, with times in the data's type and ages in words."""

    def __init__(self, subject: Subject, clock: Clock, found: list[Evidence]) -> None:
        self._now, self._clock = subject.now, clock
        ticks = {self._now}.union(*((*evidence.run, *evidence.times) for evidence in found))
        timed = list(ticks - {-FOREVER})
        self.times = dict(zip(timed, subject.restore(timed), strict=True))
        self._stamps = {-FOREVER: {"time": None, "age": None, "ago": None}} | {
            tick: {"time": time, **_age(self._now - tick, clock)}
            for tick, time in self.times.items()
        }

    def of_row(self, states: list[Evidence]) -> dict[str, Any]:
        readings = [
            {"variable": variable, "value": value, **self._stamps[tick]}
            for evidence in states
            for variable in [evidence.state.track.signal.channel.variable]
            for tick, value in zip(evidence.times, evidence.values, strict=True)
        ]
        return {"because": self._because(states), "readings": readings}

    def of_pattern(self, states: list[Evidence]) -> dict[str, Any]:
        intervals, readings = [], []
        for evidence in states:
            state, signal = state_words(evidence.state, self._clock), evidence.state.track.signal
            start, end = map(self.times.get, evidence.run)
            intervals.append({"state": state, "start": start, "end": end})
            if evidence.summary is not None:
                summary = {"variable": signal_words(signal, self._clock), "value": evidence.summary}
                readings.append({"state": state, **summary, **self._stamps[self._now]})
            readings += [{"state": state, **one} for one in self.of_row([evidence])["readings"]]
        return {"because": self._because(states), "intervals": intervals, "readings": readings}

    def _because(self, states: list[Evidence]) -> str:
        return "; ".join(evidence_words(evidence, self._now, self._clock) for evidence in states)


@lru_cache(4096)  # readings come at round times, so the same ages recur
def _age(ticks: int, clock: Clock) -> dict[str, Any]:
    return {"age": in_units(ticks), "ago": clock.words(ticks)}


def _thinned(found: list[Evidence]) -> dict[str, int]:
    """How many readings each variable had, where they are not all listed."""
    return {
        evidence.state.track.signal.channel.variable: evidence.total
        for evidence in sorted(found, key=lambda evidence: evidence.total)
        if evidence.total > len(evidence.times)
    }
