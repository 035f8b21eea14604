"""Why one entity has its risk at one time."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, in_units
from forewarn.events import Events
from forewarn.patterns.evidence import evidence_for
from forewarn.report.course import Course
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY, State
from forewarn.states.words import number, signal_words, state_words

_MOMENTS = 240  # in a course


class Subject(NamedTuple):
    """One entity at one time, with its own events alone."""

    name: str
    events: Events
    records: Records
    instance: Instances


def course_of(
    file: ModelFile, scorecard: Scorecard, subject: Subject, why: dict[str, Any]
) -> Course:
    """From the entity's entry, or three lookbacks ago if that is later."""
    now, entries = int(subject.instance.now[0]), subject.records.rows(ENTRY).time
    span = now - int(entries[entries <= now].max(initial=min(entries.min(initial=now), now)))
    span = min(span, 3 * (scorecard.lookback or span))
    times = np.unique(now - np.linspace(0, span, _MOMENTS).astype(np.int64))
    holds = scorecard.matcher(subject.records).holds_in_shard(
        Instances(np.zeros(len(times), np.int32), times)
    )
    return Course(
        why,
        scorecard.risks_given(holds),
        {pattern.text: own for pattern, own in zip(file.patterns, holds, strict=True)},
        subject.events.restore(pl.Series([times[0], now])).to_list(),
        file.alarm.threshold if file.alarm else None,
    )


def explanation(file: ModelFile, scorecard: Scorecard, subject: Subject) -> dict[str, Any]:
    name, events, records, instance = subject
    now, clock = int(instance.now[0]), file.time

    def when(ticks: int) -> Any:
        return None if ticks == -FOREVER else events.restore(pl.Series([ticks]))[0]

    def readings(state: State, run: tuple[int, int]) -> list[dict[str, Any]]:
        signal = state.track.signal
        evidence = evidence_for(records, state, run, instance, scorecard.lookback)
        rows: list[tuple[str, int, Any]] = []
        if evidence.summary is not None and signal.transform != "latest":
            rows.append((signal_words(signal, clock), now, evidence.summary))
        if signal.channel.kind != "entry":
            rows += [
                (signal.channel.variable, *own)
                for own in zip(evidence.times, evidence.values, strict=True)
            ]
        return [
            {
                "state": state_words(state, clock),
                "variable": variable,
                "value": value,
                "time": when(time),
                "age": None if time == -FOREVER else in_units(now - time),
                "ago": None if time == -FOREVER else clock.words(now - time),
            }
            for variable, time, value in rows
        ]

    witnesses = scorecard.matcher(records).witnesses(instance)
    holds = np.zeros((len(file.patterns), 1), bool)
    holds[list(witnesses)] = True
    patterns = []
    for place in sorted(witnesses, key=lambda place: -abs(scorecard.weights[place])):
        runs = list(zip(scorecard.patterns[place].states, witnesses[place], strict=True))
        found = [readings(state, run) for state, run in runs]
        patterns.append(
            {
                "text": file.patterns[place].text,
                "weight": file.patterns[place].weight,
                "intervals": [
                    {"state": state_words(state, clock), "start": when(start), "end": when(end)}
                    for state, (start, end) in runs
                ],
                "readings": [reading for own in found for reading in own],
                "because": "; ".join(
                    _in_short(state, own) for (state, _), own in zip(runs, found, strict=True)
                ),
            }
        )
    risk = float(scorecard.risks_given(holds)[0])
    return {
        "entity": name,
        "time": when(now),
        "risk": risk,
        "intercept": file.intercept,
        "patterns": patterns,
    }


def _in_short(state: State, readings: list[dict[str, Any]]) -> str:
    """A summary's value, or else the latest reading and its age."""
    computed = state.track.signal.summarises and state.track.signal.transform != "latest"
    reading = readings[0 if computed else -1]
    value = reading["value"]
    text = f"{reading['variable']} {value if isinstance(value, str) else number(float(f'{value:.4g}'))}"
    if computed or reading["age"] is None:
        return text
    return f"{text}, {reading['ago']} ago" if reading["age"] else f"{text}, now"
