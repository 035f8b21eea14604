"""The readings behind a match."""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from forewarn.base.clock import Clock, in_ticks
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import Series, memory_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import ENTRY, PRESENT, Channel, State
from forewarn.states.words import missing_words, number

_SUMMARIES = {
    "rise": "up {}",
    "fall": "down {}",
    "percent rise": "up {}%",
    "percent fall": "down {}%",
}


class Evidence(NamedTuple):
    state: State
    run: tuple[int, int]
    summary: float | None  # its value, where the state is one of a computed summary that has one
    times: list[int]
    values: list[Any]
    total: int  # of readings, which is more than are listed if they were thinned
    last_end: int | None  # None where there is no reading


class EvidenceFinder:
    """For one instance, once matching has filled `seen`. Past `most`, readings are thinned."""

    def __init__(self, records: Records, instance: Instances, most: int | None = None) -> None:
        self._records, self._instance, self._most = records, instance, most
        self.seen: dict[Channel, Series] = {}

    def find(self, state: State, run: tuple[int, int]) -> Evidence:
        """A summary's readings do not depend on its state, which need not hold."""
        signal, channel, (start, end) = state.track.signal, state.track.signal.channel, run
        series, summary = self.seen[channel], None
        if signal.summarises:
            chosen = channel.fixed | (series.end >= end - memory_of(channel, signal.window))
            if signal.transform in ("latest", "elapsed"):
                chosen &= series.time == series.time[-1:]
            if signal.transform != "latest" and not channel.fixed:
                value = float(summaries_now(series, [signal], self._instance)[0, 0])
                summary = None if isnan(value) else value
        else:
            chosen = (series.end >= start) & (series.time <= end)
            if not state.track.cuts:
                chosen &= series.value == self._records.word_codes[state.name]
            elif signal.transform == "trend":
                chosen[max(int(chosen.argmax()) - 1, 0)] = True  # a slope needs the reading before
        rows = chosen.nonzero()[0]
        last_end = min(int(series.end[rows].max()), end) if len(rows) else None
        rows = rows[:0] if channel == ENTRY else rows
        total = len(rows)
        if self._most and total > self._most:
            rows = rows[outline(series.value[rows], self._most)]
        values = series.value[rows].tolist()
        if channel.kind != "number":
            values = [self._records.words[int(code)] for code in values]
        return Evidence(state, run, summary, series.time[rows].tolist(), values, total, last_end)


def outline(values: np.ndarray, most: int) -> list[int]:
    """The places of at most `most` values: the last, and the lowest and highest of each stretch.

    >>> outline(np.array([5, 1, 5, 9, 5, 5]), 3)
    [1, 3, 5]
    """
    places = np.arange(len(values))
    if len(values) <= most:
        return places.tolist()
    extremes = {
        int(stretch[extreme(values[stretch])])
        for stretch in np.array_split(places, (most - 1) // 2)
        for extreme in (np.argmin, np.argmax)
    }
    return sorted(extremes | {len(values) - 1})


def evidence_words(evidence: Evidence, now: int, clock: Clock) -> str:
    """What to read beside the state: a summary's value, or else the latest reading and its age."""
    signal = evidence.state.track.signal
    computed = signal.summarises and signal.transform != "latest" and not signal.channel.fixed
    if evidence.last_end is None or (computed and evidence.summary is None):
        numeric = signal.channel.kind == "number" and not signal.counts
        return missing_words(signal, clock) if numeric else "none"
    if evidence.summary is not None and signal.transform in ("elapsed", "duration"):
        return clock.words(in_ticks(evidence.summary))
    is_presence = signal.channel.kind == "interval" and signal.transform == "count"
    if evidence.summary is not None and not is_presence:
        wording = _SUMMARIES.get(signal.transform, signal.transform + " {}")
        return wording.format(number(float(f"{evidence.summary:.4g}")))
    value = evidence.values[-1]
    shown = value if isinstance(value, str) else number(value)
    if not signal.summarises:
        shown = f"{signal.channel.variable} {shown}".removesuffix(f" {PRESENT}")
    if signal.channel.fixed:
        return shown
    if evidence.last_end == now:
        return f"{shown} now"
    until = " until" if signal.channel.kind == "interval" else ","
    return f"{shown}{until} {clock.words(now - evidence.last_end)} ago"
