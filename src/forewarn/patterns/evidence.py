"""The readings behind a match, for explanations and pictures."""

from typing import NamedTuple

import numpy as np

from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import State

_LATEST = 5  # readings shown for one state, beside the lowest and the highest


class Evidence(NamedTuple):
    summary: float | None  # its value, for a trailing summary
    times: list[int]
    values: list[float] | list[str]


def evidence_for(
    records: Records, state: State, run: tuple[int, int], instance: Instances, lookback: int | None
) -> Evidence:
    signal, (start, end) = state.track.signal, run
    series = series_of(records, signal.channel, instance, lookback)
    summary = None
    if signal.summarises:
        summary = float(summaries_now(series, [signal], instance)[0, 0])
        chosen = series.end >= end - signal.window
        if signal.transform in ("latest", "elapsed"):
            chosen = series.time == series.time[-1]
    else:
        chosen = (series.end >= start) & (series.time <= end)
        if not state.track.cuts:
            chosen &= series.value == records.word_codes[state.name]
        elif signal.transform == "trend":
            chosen[max(int(chosen.argmax()) - 1, 0)] = True  # a slope needs the reading before
    rows = np.flatnonzero(chosen)
    if len(rows) > _LATEST:
        own = series.value[rows]
        rows = np.unique([rows[own.argmin()], rows[own.argmax()], *rows[-_LATEST:]])
    values = series.value[rows].tolist()
    if signal.channel.kind not in ("number", "entry"):
        values = [records.words[int(code)] for code in values]
    return Evidence(summary, series.time[rows].tolist(), values)
