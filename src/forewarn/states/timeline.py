"""The timeline: each signal's rows as levels, and each instance as a cursor into them.

A level is a value's rank among its signal's cuts, and a state is a range of levels, so further
thresholds on a signal cost no storage.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean, lean_kernel
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import Series, horizon, memory_of, series_of
from forewarn.states.summaries import as_series, summaries_now
from forewarn.states.tracks import Channel, Signal, State
from forewarn.states.trends import trend_of

_ROUNDING = 1e-11  # so that a computed 1.4 - 1.1 reaches a cut of 0.3


class StateTable(NamedTuple):
    """For each state, what kernels need to find its runs."""

    signal: np.ndarray
    low: np.ndarray  # its lowest level
    high: np.ndarray  # its highest
    memory: np.ndarray  # how far back an instance sees it
    joins: np.ndarray  # whether successive rows are one run
    lasts: np.ndarray  # whether it stays recent as the last of its track
    rank: np.ndarray  # of its track's name, which settles ties in a sequence


class Timeline(NamedTuple):
    now: np.ndarray
    begin: np.ndarray  # [signal, instance]: the first row that the instance sees
    cursor: np.ndarray  # [signal, instance]: one past the last
    start: np.ndarray
    end: np.ndarray  # of the row's streak so far; a streak is unbroken and of one level
    until: np.ndarray  # the latest end so far, at any level
    level: np.ndarray
    streak: np.ndarray  # the first row of the row's streak


def edges_of(cuts: np.ndarray) -> np.ndarray:
    """What values are compared with to find their level."""
    return cuts - _ROUNDING * np.abs(cuts)


class Plan:
    """How to build just the signals that some states need."""

    def __init__(self, records: Records, states: Sequence[State], lookback: int | None) -> None:
        self.records = records.for_channels({state.track.signal.channel for state in states})
        self.lookback = lookback
        bounds = np.array([self._bounds(state) for state in states]).reshape(-1, 2)
        members: dict[Signal, list[int]] = defaultdict(list)
        for number, state in enumerate(states):
            members[state.track.signal].append(number)
        self.cuts: dict[Signal, np.ndarray] = {}
        # Summaries of one channel and window come from one sweep.
        self._signals: dict[Channel, dict[int | None, list[Signal]]] = {}
        for own in members:
            windows = self._signals.setdefault(own.channel, {})
            windows.setdefault(own.window if own.summarises else None, []).append(own)
        signal, low, high, memory, joins, lasts = np.empty((6, len(states)), np.int64)
        for place, (own, numbers) in enumerate(members.items()):
            limits = bounds[numbers]
            cuts = self.cuts[own] = np.unique(limits[np.isfinite(limits)])
            low[numbers] = np.searchsorted(cuts, limits[:, 0], "right")
            high[numbers] = np.searchsorted(cuts, limits[:, 1], "left")
            signal[numbers], memory[numbers], joins[numbers] = (
                place,
                memory_of(own.channel, lookback),
                own.joins,
            )
            lasts[numbers] = own.joins or lookback is None
        names = [state.track.name for state in states]
        ranks = {name: rank for rank, name in enumerate(sorted(set(names)))}
        rank = np.array([ranks[name] for name in names], np.int64)
        self.table = StateTable(signal, low, high, memory, joins, lasts, rank)

    def _bounds(self, state: State) -> tuple[float, float]:
        if state.track.cuts:
            return state.bounds
        code = self.records.word_codes.get(state.name, -2)
        return code - 0.5, code + 0.5

    def _series(self, instances: Instances) -> dict[Signal, Series]:
        found = {}
        for channel, windows in self._signals.items():
            series = series_of(self.records, channel, instances, self.lookback)
            for window, signals in windows.items():
                if window is not None:
                    rows = summaries_now(series, signals, instances)
                    found |= {
                        own: as_series(row, instances)
                        for own, row in zip(signals, rows, strict=True)
                    }
                    continue
                for own in signals:
                    found[own] = (
                        trend_of(series, own.tolerance) if own.transform == "trend" else series
                    )
        return found

    def timeline(self, instances: Instances) -> Timeline:
        found = self._series(instances)
        signals = [found[signal] for signal in self.cuts]
        offsets = np.cumsum([0, *(len(series.time) for series in signals)])
        timeline = Timeline(
            instances.now,
            *np.zeros((2, len(signals), len(instances.now)), np.int32),
            *np.empty((3, offsets[-1]), np.int64),
            *np.empty((2, offsets[-1]), np.int32),
        )
        for place, (signal, cuts) in enumerate(self.cuts.items()):
            shape = (
                place,
                int(offsets[place]),
                memory_of(signal.channel, self.lookback),
                signal.joins,
            )
            _place(signals[place], edges_of(cuts), *shape, timeline)
        return timeline


@lean
def level_of(value: float, edges: np.ndarray) -> int:
    """How many edges are at or below the value, or -1 where there is no value."""
    if value != value:
        return -1
    low, size = 0, len(edges)
    while size > 16:
        half = size >> 1
        low += half * (edges[low + half] <= value)
        size -= half
    level = low
    for i in range(low, low + size):
        level += edges[i] <= value
    return level


@lean_kernel
def _place(
    series: Series, edges: np.ndarray, signal: int, at: int, memory: int, joins: bool, out: Timeline
) -> None:
    """Write one signal's rows from row `at` on, and every instance's cursor into them."""
    for edition in range(len(series.first)):
        low, high = series.offsets[edition], series.offsets[edition + 1]
        previous, streak, end, until = -2, 0, -FOREVER, -FOREVER
        for row in range(low, high):
            level = level_of(series.value[row], edges)
            same = (level == previous) & (joins | (series.time[row] <= end))
            streak = streak if same else at + row
            end = max(end, series.end[row]) if same else series.end[row]
            until, previous = max(until, end), level
            out.start[at + row], out.end[at + row] = series.time[row], end
            out.until[at + row], out.level[at + row], out.streak[at + row] = until, level, streak
        begin = cursor = low
        for instance in range(series.first[edition], series.stop[edition]):
            now = out.now[instance]
            while cursor < high and series.known[cursor] <= now:
                cursor += 1
            while begin < cursor and out.until[at + begin] < horizon(now, memory):
                begin += 1
            out.begin[signal, instance], out.cursor[signal, instance] = at + begin, at + cursor


@lean
def latest_row(
    timeline: Timeline, states: StateTable, state: int, instance: int, above: int, earliest: int
) -> int:
    """The last row of the state's last run below row `above` to end at `earliest` or later, or -1."""
    begin = timeline.begin[states.signal[state], instance]
    earliest = max(earliest, horizon(timeline.now[instance], states.memory[state]))
    row = above - 1
    while row >= begin and timeline.until[row] >= earliest:
        inside = states.low[state] <= timeline.level[row] <= states.high[state]
        if inside and timeline.end[row] >= earliest:
            return row
        row = timeline.streak[row] - 1
    return -1


@lean
def run_ending(
    timeline: Timeline, states: StateTable, state: int, instance: int, row: int
) -> tuple[int, int, int]:
    """The first row, the start and the end of the state's run that ends with `row`."""
    begin, now = timeline.begin[states.signal[state], instance], timeline.now[instance]
    first = np.int64(timeline.streak[row])
    while (
        states.joins[state]
        and first > begin
        and states.low[state] <= timeline.level[first - 1] <= states.high[state]
    ):
        first = timeline.streak[first - 1]
    first = max(first, begin)
    start = max(timeline.start[first], horizon(now, states.memory[state]))
    return first, start, min(timeline.end[row], now)


@lean
def recent_since(
    timeline: Timeline, states: StateTable, state: int, instance: int, gap: int
) -> int:
    """The earliest end at which a run of this state counts as recent."""
    signal, since = states.signal[state], timeline.now[instance] - gap
    last = timeline.cursor[signal, instance] - 1
    if (
        states.lasts[state]
        and last >= timeline.begin[signal, instance]
        and states.low[state] <= timeline.level[last] <= states.high[state]
    ):
        return min(since, timeline.end[last])
    return since
