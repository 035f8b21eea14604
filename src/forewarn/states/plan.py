"""Building a timeline with just the signals that some states need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean_kernel
from forewarn.states.instances import Instances
from forewarn.states.levels import edges_of, level_of, levels_in
from forewarn.states.records import Records
from forewarn.states.series import Series, earliest_seen, memory_of, stacked_series
from forewarn.states.summaries import Sweeps
from forewarn.states.timeline import StateTable, Timeline
from forewarn.states.tracks import Channel, Signal, State
from forewarn.states.trends import trend_of


class _Wanted(NamedTuple):
    """What is needed of one channel."""

    words: dict[str, int]  # its texts that states name, numbered
    readings: list[Signal]
    summaries: dict[int, list[Signal]]  # by window


class Plan:
    """Made once for some states, and used for any records. Its summaries are its first signals."""

    def __init__(self, states: Sequence[State], lookback: int | None) -> None:
        self.lookback = lookback
        members: dict[Signal, list[int]] = {}
        for number, state in enumerate(states):
            members.setdefault(state.track.signal, []).append(number)
        self.channels = _by_channel(list(members))
        self._sweeps = Sweeps([list(one.summaries.values()) for one in self.channels.values()])
        readings = [signal for wanted in self.channels.values() for signal in wanted.readings]
        order = self._sweeps.signals + readings
        self._channels, self._wanted = tuple(self.channels), list(self.channels.values())
        self._memory = np.array([memory_of(one, lookback) for one in self.channels], np.int64)
        self._numeric = np.array([channel.kind == "number" for channel in self.channels], bool)

        bounds = np.array([self._bounds(state) for state in states]).reshape(-1, 2)
        signals, low, high, memory, joins, lasts = np.empty((6, len(states)), np.int64)
        self.edges = []  # for each signal
        for place, signal in enumerate(order):
            numbers = members[signal]
            limits = bounds[numbers]
            cuts = np.unique(limits[np.isfinite(limits)])
            self.edges.append(edges_of(cuts))
            low[numbers] = np.searchsorted(cuts, limits[:, 0], "right")
            high[numbers] = np.searchsorted(cuts, limits[:, 1], "left")
            signals[numbers], memory[numbers] = place, memory_of(signal.channel, lookback)
            joins[numbers], lasts[numbers] = signal.joins, signal.joins or lookback is None
        # Level -1 is "no value".
        low[[state.needs_no_row for state in states]] = -1
        high[[state.is_missing for state in states]] = -1
        names = [state.track.name for state in states]
        ranks = {name: rank for rank, name in enumerate(sorted(set(names)))}
        rank = np.array([ranks[name] for name in names], np.int64)
        self.table = StateTable(signals, low, high, memory, joins, lasts, rank)
        self._all_edges = np.concatenate([np.empty(0), *self.edges])
        self._edge_offsets = np.cumsum([0, *map(len, self.edges)])

    def _bounds(self, state: State) -> tuple[float, float]:
        if state.track.cuts:
            return state.bounds
        if state.is_missing:
            return -np.inf, np.inf
        words = self.channels[state.track.signal.channel].words
        number = words.setdefault(state.name, len(words))
        return number - 0.5, number + 0.5

    def timeline(
        self, records: Records, instances: Instances, seen: dict[Channel, Series] | None = None
    ) -> Timeline:
        """`seen` is given the rows of each channel that the instances see."""
        summaries = np.full((len(self._sweeps.signals), len(instances.now)), np.nan)
        readings: list[tuple[Signal, Series]] = []
        for stack in records.stacks(self._channels):
            places = stack.channels
            stacked = stacked_series(stack, self._memory[places], self._numeric[places], instances)
            for place, wanted in enumerate(self._wanted[places]):
                if seen is None and not wanted.words and not wanted.readings:
                    continue
                series = stacked.of_channel(place)
                if seen is not None:
                    seen[self._channels[places.start + place]] = (
                        series._replace(value=series.value.copy()) if wanted.words else series
                    )
                if wanted.words:
                    series.value[:] = _renumbered(series.value, records, wanted.words)
                for signal in wanted.readings:
                    trend = signal.transform == "trend"
                    readings.append(
                        (signal, trend_of(series, signal.tolerance) if trend else series)
                    )
            self._sweeps.fill(stacked, places, instances.now, summaries)
        rows = summaries.size + sum(len(series.time) for _, series in readings)
        timeline = Timeline(
            instances.now,
            summaries.size,
            *np.zeros((2, len(self.edges), len(instances.now)), np.int32),
            *np.empty((3, rows), np.int64),
            *np.empty((2, rows), np.int32),
        )
        _place_points(summaries, self._all_edges, self._edge_offsets, timeline)
        at = summaries.size
        for place, (signal, series) in enumerate(readings, len(summaries)):
            memory = memory_of(signal.channel, self.lookback)
            _place(series, self.edges[place], place, at, memory, signal.joins, timeline)
            at += len(series.time)
        return timeline


def _by_channel(signals: list[Signal]) -> dict[Channel, _Wanted]:
    channels = {signal.channel: _Wanted({}, [], {}) for signal in signals}
    for signal in signals:
        if signal.summarises:
            channels[signal.channel].summaries.setdefault(signal.window, []).append(signal)
        else:
            channels[signal.channel].readings.append(signal)
    return channels


def _renumbered(codes: np.ndarray, records: Records, words: dict[str, int]) -> np.ndarray:
    """From places among the records' words to the plan's numbers, with -1 for any other word."""
    numbers = np.full(len(records.words) + 1, -1.0)
    numbers[[records.word_codes.get(word, -1) for word in words]] = list(words.values())
    return numbers[codes.astype(np.intp)]


@lean_kernel
def _place_points(
    values: np.ndarray, edges: np.ndarray, offsets: np.ndarray, out: Timeline
) -> None:
    """Each summary is a point at its instance's moment, which that instance alone sees.

    `values` is (summaries, instances). Summary s has the edges from offsets[s] to offsets[s + 1].
    """
    size = len(out.now)
    for signal in range(len(values)):
        cuts, first = edges[offsets[signal] : offsets[signal + 1]], signal * size
        begin, cursor, streak = out.begin[signal], out.cursor[signal], out.streak[first:]
        for instance in range(size):
            begin[instance] = streak[instance] = first + instance
            cursor[instance] = first + instance + 1
        levels_in(values[signal], cuts, 0, out.level[first:])


@lean_kernel
def _place(
    series: Series, edges: np.ndarray, signal: int, at: int, memory: int, joins: bool, out: Timeline
) -> None:
    """Write one signal's rows from row `at` on, and every instance's cursor into them."""
    for version in range(len(series.first)):
        low, high = series.offsets[version], series.offsets[version + 1]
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
        for instance in range(series.first[version], series.stop[version]):
            now = out.now[instance]
            while cursor < high and series.known[cursor] <= now:
                cursor += 1
            while begin < cursor and out.until[at + begin] < earliest_seen(now, memory):
                begin += 1
            out.begin[signal, instance], out.cursor[signal, instance] = at + begin, at + cursor
