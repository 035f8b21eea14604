"""Summaries of the readings that are known, and no older than a trailing window."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, get_args

import numpy as np

from forewarn.base.clock import FOREVER, TICKS
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import Series, earliest_seen, memory_of, series_of, stacked_series
from forewarn.states.sorting import ranges_of
from forewarn.states.tracks import Channel, Signal, Summary

SUMMARIES = get_args(Summary)
LATEST, MEAN, LOWEST, HIGHEST, TOTAL, COUNT, RISE, FALL, PERCENT_RISE, PERCENT_FALL = range(10)
ELAPSED, DURATION, EPISODES = range(10, 13)


class Sweeps:
    """Groups of summaries. Those of a group share a channel and a window, and so one pass."""

    def __init__(self, by_channel: Sequence[Sequence[Sequence[Signal]]]) -> None:
        self.signals: list[Signal] = []
        groups, self._covers = [], []
        for channel, sweeps in enumerate(by_channel):
            for signals in sweeps:
                window, first = memory_of(signals[0].channel, signals[0].window), len(self.signals)
                groups.append((channel, window, first, first + len(signals)))
                self.signals += signals
                self._covers += [
                    (channel, window, signal.transform == "duration", row)
                    for row, signal in enumerate(signals, first)
                    if signal.transform in ("duration", "episodes")
                ]
        self._groups = np.array(groups, np.int64).reshape(-1, 4)
        self._codes = np.array([SUMMARIES.index(one.transform) for one in self.signals], np.int64)
        self._bounds = [0, *accumulate(map(len, by_channel))]

    def fill(self, series: Series, channels: slice, now: np.ndarray, out: np.ndarray) -> None:
        """Write these channels' rows of out[signal, instance], except where there is no value."""
        first, stop = channels.start, channels.stop
        if len(groups := self._groups[self._bounds[first] : self._bounds[stop]]):
            queues = np.empty((2, len(series.time)), np.uint64)
            _sweep(series, first, groups, self._codes, now, queues, out)
        for channel, window, duration, row in self._covers:
            if first <= channel < stop:
                _cover(series.of_channel(channel - first), window, now, duration, out[row])


def summaries_now(series: Series, signals: Sequence[Signal], instances: Instances) -> np.ndarray:
    """A row for each of several signals that share a window; NaN where an instance has no value."""
    out = np.full((len(signals), len(instances.now)), np.nan)
    Sweeps([[signals]]).fill(series, slice(0, 1), instances.now, out)
    return out


def latest_values(records: Records, channel: Channel, instances: Instances) -> np.ndarray:
    """(instances,) the channel's latest value, however old; NaN where there is none."""
    series = series_of(records, channel, instances, None)
    return summaries_now(series, [Signal(channel, "latest", FOREVER)], instances)[0]


class Latest(NamedTuple):
    """(values,) arrays in order of channel and instance, without those that have no value."""

    channel: np.ndarray  # its place among those asked for
    instance: np.ndarray
    value: np.ndarray


def latest_of_many(
    records: Records, channels: Sequence[Channel], instances: Instances, lookback: int | None
) -> Iterator[Latest]:
    """Latest values, some channels at a time. A rare channel costs only its entities' instances."""
    memories = np.array([memory_of(channel, lookback) for channel in channels], np.int64)
    numeric = np.array([channel.kind == "number" for channel in channels], bool)
    for memory in np.unique(memories).tolist():
        alike = np.flatnonzero(memories == memory)
        for stack in records.stacks(tuple(channels[place] for place in alike.tolist())):
            places = alike[stack.channels]
            series = stacked_series(stack, memories[places], numeric[places], instances)
            # Each version gets a copy of its instances, and then they can pass for one channel's.
            sizes, seeing = series.stop - series.first, ranges_of(series.first, series.stop)
            channel, stops = places.repeat(np.diff(series.bounds)).repeat(sizes), sizes.cumsum()
            series = series._replace(first=stops - sizes, stop=stops, bounds=series.bounds[[0, -1]])
            signal = Signal(channels[places[0]], "latest", memory)
            [values] = summaries_now(series, [signal], instances.take(seeing))
            known = ~np.isnan(values)
            yield Latest(channel[known], seeing[known], values[known])


@lean
def _add(total: float, lost: float, term: float) -> tuple[float, float]:
    """Keep what rounding drops, so that a reading leaves no trace once it has left the window."""
    rounded = total + term
    part = rounded - total
    return rounded, lost + (total - (rounded - part)) + (term - part)


@lean
def _summary(which: int, count: int, total: float, latest: float, low: float, high: float) -> float:
    if which == LATEST:
        return latest
    if which == MEAN:
        return total / count
    if which == LOWEST:
        return low
    if which == HIGHEST:
        return high
    if which == TOTAL:
        return total
    if which == COUNT:
        return float(count)
    if count < 2:
        return np.nan
    if which == RISE:
        return latest - low
    if which == FALL:
        return high - latest
    if which == PERCENT_RISE:
        return 100 * (latest - low) / low if low > 0 else np.nan
    return 100 * (high - latest) / high if high > 0 else np.nan


@lean_kernel
def _sweep(
    series: Series,
    first_channel: int,
    groups: np.ndarray,
    codes: np.ndarray,
    now: np.ndarray,
    queues: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each of the (groups, 4) `groups` is a channel, a window, and a first and a stop signal.

    `codes` is (signals,), `out` is (signals, instances), and the (2, rows) `queues` is scratch.
    """
    # Places are unsigned, which spares Numba its check for negative ones.
    value, known, end, one = series.value, series.known, series.end, np.uint64(1)
    lows, highs = queues[0], queues[1]  # the rows that may yet be the window's lowest, highest
    for group in range(len(groups)):
        channel, window = groups[group, 0] - first_channel, groups[group, 1]
        first_signal, stop_signal = np.uint64(groups[group, 2]), np.uint64(groups[group, 3])
        extremes = totals = False
        for k in range(first_signal, stop_signal):
            extremes |= (LOWEST <= codes[k] <= HIGHEST) | (RISE <= codes[k] <= PERCENT_FALL)
            totals |= (codes[k] == MEAN) | (codes[k] == TOTAL)
        for version in range(series.bounds[channel], series.bounds[channel + 1]):
            oldest = entering = np.uint64(series.offsets[version])
            stop, last = np.uint64(series.offsets[version + 1]), np.uint64(series.stop[version])
            low_head = low_tail = high_head = high_tail = np.uint64(0)
            total = lost = low = high = 0.0
            for i in range(np.uint64(series.first[version]), last):
                moment = now[i]
                earliest = earliest_seen(moment, window)
                while oldest < entering and end[oldest] < earliest:
                    if totals:
                        total, lost = _add(total, lost, -value[oldest])
                    if extremes:
                        low_head += np.uint64(low_head < low_tail and lows[low_head] == oldest)
                        high_head += np.uint64(high_head < high_tail and highs[high_head] == oldest)
                    oldest += one
                if oldest == entering:
                    while oldest < stop and known[oldest] <= moment and end[oldest] < earliest:
                        oldest += one
                    entering = oldest
                if extremes:
                    low = value[lows[low_head]] if low_head < low_tail else np.inf
                    high = value[highs[high_head]] if high_head < high_tail else -np.inf
                while entering < stop and known[entering] <= moment:
                    new = value[entering]
                    if totals:
                        total, lost = _add(total, lost, new)
                    low, high = min(low, new), max(high, new)
                    if extremes and i + one < last:  # only a later instance could need the queues
                        while low_tail > low_head and value[lows[low_tail - one]] >= new:
                            low_tail -= one
                        while high_tail > high_head and value[highs[high_tail - one]] <= new:
                            high_tail -= one
                        lows[low_tail] = highs[high_tail] = entering
                        low_tail, high_tail = low_tail + one, high_tail + one
                    entering += one
                if oldest == entering:
                    continue
                count, latest = wide(entering - oldest), value[entering - one]
                for k in range(first_signal, stop_signal):
                    if codes[k] == ELAPSED:
                        out[k, i] = (moment - series.time[entering - one]) / TICKS
                    else:
                        out[k, i] = _summary(codes[k], count, total + lost, latest, low, high)


@lean_kernel
def _cover(series: Series, window: int, now: np.ndarray, duration: bool, out: np.ndarray) -> None:
    """How much of the window intervals cover, or in how many separate episodes."""
    for version in range(len(series.first)):
        oldest, stop = series.offsets[version], series.offsets[version + 1]
        for i in range(series.first[version], series.stop[version]):
            earliest = earliest_seen(now[i], window)
            while oldest < stop and series.end[oldest] < earliest:
                oldest += 1
            row, until, covered, episodes = oldest, earliest - 1, 0, 0
            while row < stop and series.known[row] <= now[i]:
                start, end = max(series.time[row], earliest), min(series.end[row], now[i])
                if end > until:
                    episodes += start > until
                    covered += end - max(start, until)
                    until = end
                row += 1
            if episodes:
                out[i] = covered / TICKS if duration else episodes
