"""The readings behind a match."""

from typing import Any, NamedTuple

from forewarn.base.clock import Clock, in_ticks
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import Series
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import ENTRY, PRESENT, Channel, State
from forewarn.states.words import number

_LATEST = 5  # readings kept for one state, beside the lowest and the highest
_SUMMARIES = {
    "rise": "up {}",
    "fall": "down {}",
    "percent rise": "up {}%",
    "percent fall": "down {}%",
}


class Evidence(NamedTuple):
    state: State
    run: tuple[int, int]
    summary: float | None  # its value, where the state is one of a computed summary
    times: list[int]
    values: list[Any]
    last_end: int


class EvidenceFinder:
    """For one instance, once matching has filled `seen`."""

    def __init__(self, records: Records, instance: Instances) -> None:
        self._records, self._instance = records, instance
        self.seen: dict[Channel, Series] = {}

    def find(self, state: State, run: tuple[int, int]) -> Evidence:
        signal, channel, (start, end) = state.track.signal, state.track.signal.channel, run
        series, summary = self.seen[channel], None
        if signal.summarises and signal.transform != "latest" and not channel.fixed:
            summary = float(summaries_now(series, [signal], self._instance)[0, 0])
        if signal.transform in ("latest", "elapsed"):
            chosen = series.time == series.time[-1]
        elif signal.summarises:
            chosen = series.end >= end - signal.window
        else:
            chosen = (series.end >= start) & (series.time <= end)
            if not state.track.cuts:
                chosen &= series.value == self._records.word_codes[state.name]
            elif signal.transform == "trend":
                chosen[max(int(chosen.argmax()) - 1, 0)] = True  # a slope needs the reading before
        rows = chosen.nonzero()[0].tolist()
        last_end = min(max(series.end[chosen].tolist()), end)
        if len(rows) > _LATEST:
            own = series.value[chosen]
            rows = sorted({rows[own.argmin()], rows[own.argmax()], *rows[-_LATEST:]})
        rows = [] if channel == ENTRY else rows
        values = series.value[rows].tolist()
        if channel.kind != "number":
            values = [self._records.words[int(code)] for code in values]
        return Evidence(state, run, summary, series.time[rows].tolist(), values, last_end)


def evidence_words(evidence: Evidence, now: int, clock: Clock) -> str:
    """What to read beside the state: a summary's value, or else the latest reading and its age."""
    signal = evidence.state.track.signal
    if evidence.summary is not None and signal.transform == "elapsed":
        return clock.words(in_ticks(evidence.summary))
    if evidence.summary is not None and signal.channel.kind != "interval":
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
