"""Why one entity has its risk at one time."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, in_units
from forewarn.events import Events
from forewarn.patterns.evidence import Evidence, EvidenceFinder, evidence_words
from forewarn.report.course import Course
from forewarn.risk.cautions import cautions_at
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY
from forewarn.states.words import signal_words, state_words

_MOMENTS = 240  # in a course
_AGELESS = {"age": None, "ago": None}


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
        file.time.unit,
    )


def explanation(file: ModelFile, scorecard: Scorecard, subject: Subject) -> dict[str, Any]:
    now, clock = int(subject.instance.now[0]), file.time
    finder = EvidenceFinder(subject.records, subject.instance)
    witnesses = scorecard.matcher(subject.records).witnesses(subject.instance, finder.seen)
    holds = np.zeros((len(file.patterns), 1), bool)
    holds[list(witnesses)] = True
    behind = {
        place: [
            finder.find(*own)
            for own in zip(scorecard.patterns[place].states, witnesses[place], strict=True)
        ]
        for place in sorted(witnesses, key=lambda place: -abs(scorecard.weights[place]))
    }
    ticks = list(
        {now, *(t for own in behind.values() for each in own for t in (*each.run, *each.times))}
        - {-FOREVER}
    )
    when = dict(zip(ticks, subject.events.restore(pl.Series(ticks)).to_list(), strict=True)).get
    ages = {t: {"age": in_units(now - t), "ago": clock.words(now - t)} for t in ticks}

    def readings(evidence: Evidence, state: str) -> list[dict[str, Any]]:
        signal = evidence.state.track.signal
        rows: list[tuple[str, int, Any]] = [
            (signal.channel.variable, *own)
            for own in zip(evidence.times, evidence.values, strict=True)
        ]
        if evidence.summary is not None:
            rows.insert(0, (signal_words(signal, clock), now, evidence.summary))
        return [
            {
                "state": state,
                "variable": variable,
                "value": value,
                "time": when(t),
                **ages.get(t, _AGELESS),
            }
            for variable, t, value in rows
        ]

    patterns = []
    for place, found in behind.items():
        named = [(own, state_words(own.state, clock)) for own in found]
        patterns.append(
            {
                "text": file.patterns[place].text,
                "weight": file.patterns[place].weight,
                "because": "; ".join(evidence_words(own, now, clock) for own in found),
                "intervals": [
                    {"state": state, "start": when(own.run[0]), "end": when(own.run[1])}
                    for own, state in named
                ],
                "readings": [reading for own in named for reading in readings(*own)],
            }
        )
    risk = float(scorecard.risks_given(holds)[0])
    cautions = cautions_at(
        file, subject.records, subject.instance, subject.events.variables.to_list()
    )
    return {
        "entity": subject.name,
        "time": when(now),
        "risk": risk,
        **cautions._asdict(),
        "intercept": file.intercept,
        "patterns": patterns,
    }
