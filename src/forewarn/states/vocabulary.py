"""The default model's vocabulary: what can be said of an instance at its own moment.

Nothing here reads a label.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import Clock, in_ticks, in_units
from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import log
from forewarn.states.bands import Ranges
from forewarn.states.cuts import cuts_at, ordered_sample, valley_cuts
from forewarn.states.instances import Instances
from forewarn.states.levels import edges_of, levels_in
from forewarn.states.records import Records, Rows, states_apart
from forewarn.states.scales import sayable
from forewarn.states.series import Series, series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import ENTRY, Channel, Signal, State, Summary

LEVELS = 32  # level 0 is "no value", and the rest are 1 plus the value's rank among the cuts
LEAST_ENTITIES = 10
MOST_CHANNELS = 1_000
_FEW_VALUES = 6
_MOVES: tuple[Summary, ...] = ("rise", "fall", "percent rise", "percent fall")


class Column(NamedTuple):
    """A signal with its cuts or, given `category`, whether it has that one value."""

    signal: Signal
    cuts: tuple[float, ...] = ()
    category: float | str | None = None

    @property
    def both_sides(self) -> bool:
        """Few readings, or a small fall, would leave out those with none, against what it says."""
        return self.category is None and self.signal.transform not in ("count", *_MOVES)

    def state(self, level: int, above: bool, thresholds: Thresholds) -> State:
        """The state of having this level or more, or else of having a lower one."""
        if isinstance(self.category, str):
            return thresholds.text(self.signal, self.category)
        if self.category is not None:
            return thresholds.equal(self.signal, self.category)
        return thresholds.beyond(self.signal, self.cuts[level - 2], above)


class Scope(NamedTuple):
    windows: list[int]  # the last is the lookback
    ranges: Ranges
    clock: Clock


def common_channels(records: Records, instances: Instances) -> Records:
    """The channels worth summarising, less those that few entities have."""
    last = instances.last_of_each()
    until = np.full(max(last.entity.max(), records.rows(ENTRY).entity.max(initial=0)) + 1, -(2**63))
    until[last.entity] = last.now
    channels = _channels_to_summarise(records)
    reach = {}
    for channel, rows in channels.items():
        seen = rows.entity[rows.known <= until.take(rows.entity, mode="clip")]
        reach[channel] = np.count_nonzero(np.diff(seen, prepend=-1))
    common = [channel for channel in channels if reach[channel] >= LEAST_ENTITIES]
    if len(common) > MOST_CHANNELS:
        log.warning(
            f"Using the {MOST_CHANNELS:,} commonest of {len(common):,} variables and states."
        )
        common = sorted(common, key=lambda channel: -reach[channel])[:MOST_CHANNELS]
    return Records({channel: channels[channel] for channel in common}, records.words)


def _channels_to_summarise(records: Records) -> dict[Channel, Rows]:
    """Each state on its own, and as wholes the texts and the intervals of several states."""
    channels: dict[Channel, Rows] = {}
    for channel, rows in records.channels.items():
        if channel.kind in ("number", "entry") or channel.only is not None:
            channels[channel] = rows
            continue
        if len(rows.value) and rows.value.min() == rows.value.max():  # as most codes are
            channels[replace(channel, only=records.words[int(rows.value[0])])] = rows
        else:
            channels |= states_apart(channel, rows, records.words)
        if channel.kind == "text" and not channel.fixed:
            channels[channel] = rows
    doses = Counter(Channel(own.variable, "interval") for own in channels if own.kind == "interval")
    channels |= {whole: records.rows(whole) for whole, states in doses.items() if states > 1}
    return channels


def levels_of(
    records: Records, instances: Instances, scope: Scope
) -> tuple[list[Column], np.ndarray]:
    """The columns that vary, and their levels by column and instance."""
    columns, levels, seen = [], [], set()
    work = partial(_channel_levels, records, instances, scope)
    for found in parallel_map(work, list(records.channels), "Summarising"):
        for column, own in found:
            # Sparse variables give one column under several names; the first is the plainest.
            if own.min() < own.max() and (key := own.tobytes()) not in seen:
                seen.add(key)
                columns.append(column)
                levels.append(own)
    return columns, np.array(levels, np.uint8).reshape(len(columns), len(instances.now))


def _channel_levels(
    records: Records, instances: Instances, scope: Scope, channel: Channel
) -> list[tuple[Column, np.ndarray]]:
    series, found = series_of(records, channel, instances, scope.windows[-1]), []
    for signals in _signals(channel, series, scope.windows):
        rows = summaries_now(series, signals, instances)
        for signal, values in _worth_saying(signals, rows):
            for column in _columns(signal, values, records, scope):
                levels = np.empty(len(values), np.uint8)
                if column.category is None:
                    _levels(values, edges_of(np.array(column.cuts)), levels)
                else:
                    code = (
                        records.word_codes[column.category]
                        if isinstance(column.category, str)
                        else column.category
                    )
                    levels[:] = 2 * (values == code)
                found.append((column, levels))
    return found


def _signals(channel: Channel, series: Series, windows: list[int]) -> Iterator[list[Signal]]:
    """Signals that share a window, list by list."""

    def over(window: int, *summaries: Summary) -> list[Signal]:
        return [Signal(channel, summary, window) for summary in summaries]

    if channel == ENTRY:
        yield over(0, "elapsed")
    elif channel.kind == "number" and channel.fixed:
        yield over(0, "latest")
    elif channel.kind == "number":
        yield over(windows[-1], "latest")
        several = _summaries_suiting(series.value)
        yield from (over(window, "count", *several) for window in windows)
        yield over(windows[-1], "elapsed")
    elif channel.fixed:
        yield over(0, "count")
    elif channel.kind == "interval":
        yield from (over(window, "count") for window in [0, *windows])
    elif channel.only is None:
        yield over(windows[-1], "latest")
    else:
        yield from (over(window, "count") for window in windows)
        yield over(windows[-1], "elapsed")


def _summaries_suiting(values: np.ndarray) -> tuple[Summary, ...]:
    ordered = ordered_sample(values)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return ()
    least, low, middle, high = np.quantile(ordered, [0.01, 0.1, 0.5, 0.9])
    if least < 0:
        return "mean", "lowest", "highest", "rise", "fall"
    # Doses and outputs add up: they vary widely, even from one reading to the next. Levels such as
    # a pulse or a platelet count do not, and their totals mean nothing.
    amounts = high > 5 * low and np.median(np.abs(np.diff(values[:10_000]))) > 0.3 * middle
    positive: tuple[Summary, ...] = ("mean", "lowest", "highest", *_MOVES)
    return (*positive, "total") if amounts else positive


def _worth_saying(
    signals: Sequence[Signal], rows: np.ndarray
) -> Iterator[tuple[Signal, np.ndarray]]:
    """Where a window seldom holds two readings, the latest one says it all."""
    if len(signals) > 1 and (rows[0] > 1).sum() < 0.2 * (rows[0] > 0).sum():
        signals, rows = signals[:1], rows[:1]
    for signal, values in zip(signals, rows, strict=True):
        if signal.transform != "total" or (rows[0] > 3).sum() > 0.5 * (rows[0] > 0).sum():
            yield signal, values


def _columns(signal: Signal, values: np.ndarray, records: Records, scope: Scope) -> list[Column]:
    ordered, channel = ordered_sample(values), signal.channel
    if not len(ordered):
        return []
    if signal.transform == "count":
        more = [] if channel.kind == "interval" else np.ceil(cuts_at(ordered)).tolist()
        return [Column(signal, tuple(sorted({1.0, *more})))]
    if channel.kind == "text" and signal.transform == "latest":
        words = [records.words[int(code)] for code in np.unique(ordered)]
        common = [
            word
            for word in words
            if Channel(channel.variable, "text", only=word) in records.channels
        ]
        return [Column(signal, category=word) for word in common]
    categories = []
    if signal.transform == "latest" and len(few := np.unique(ordered)) <= _FEW_VALUES:
        categories = [Column(signal, category=value) for value in few.tolist()]
        if len(few) <= 2 and channel.variable not in scope.ranges:
            return categories
    cuts = {*cuts_at(ordered).tolist(), *valley_cuts(ordered).tolist()}
    if signal.transform == "elapsed":
        cuts = {float(in_units(sayable(in_ticks(cut), scope.clock))) for cut in cuts}
    elif signal.transform in ("latest", "mean", "lowest", "highest"):
        cuts = set(map(float, scope.ranges.get(channel.variable, cuts)))
    return categories + [Column(signal, tuple(sorted(cuts)))] * bool(cuts)


@lean_kernel
def _levels(values: np.ndarray, edges: np.ndarray, levels: np.ndarray) -> None:
    levels_in(values, edges, 1, levels)
