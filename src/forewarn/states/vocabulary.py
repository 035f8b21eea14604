"""The summaries that a chart may use, and their values as small whole numbers.

Nothing here reads a label.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import Clock, in_ticks, in_units
from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.events.standards.revisions import WITHDRAWN
from forewarn.states.bands import MOST_CUTS, Ranges
from forewarn.states.cuts import cuts_at, ordered_sample, valley_cuts
from forewarn.states.instances import Instances
from forewarn.states.levels import edges_of, levels_in
from forewarn.states.records import Records, Rows, states_apart
from forewarn.states.scales import sayable
from forewarn.states.series import Series, series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import ENTRY, Channel, Signal, Summary

LEVELS = MOST_CUTS + 2  # level 0 is "no value", and the rest are 1 plus the rank among the cuts
LEAST_ENTITIES = 10
# Summaries that are in the variable's own unit, so that its reference ranges apply to them.
LEVEL_SUMMARIES: tuple[Summary, ...] = ("latest", "mean", "lowest", "highest")
_FEW_VALUES = 6
_LONG_STAYS = np.linspace(0.72, 0.96, 9)  # quantiles of the time since entry


class Column(NamedTuple):
    """A summary with its cuts or, given `category`, whether it has that one value."""

    signal: Signal
    cuts: tuple[float, ...] = ()
    category: float | str | None = None

    @property
    def is_habit(self) -> bool:
        """Whether it tells how often or how lately staff measured something."""
        signal = self.signal
        return signal.channel.kind == "number" and signal.transform in ("count", "elapsed")

    def levels(self, values: np.ndarray, records: Records) -> np.ndarray:
        """The level of each of the summary's values. A category has 2 where it holds, or else 1."""
        if self.category is not None:
            text = isinstance(self.category, str)
            code = records.word_codes.get(str(self.category), -1) if text else self.category
            return 1 + (values == code).view(np.uint8)
        levels = np.empty(len(values), np.uint8)
        _levels(values, edges_of(np.array(self.cuts)), levels)
        return np.maximum(levels, 1) if self.signal.counts else levels


class Scope(NamedTuple):
    windows: list[int]  # rising
    latest: int  # how old a latest value may be
    ranges: Ranges
    scales: frozenset[str]  # variables that have bands however few their values
    clock: Clock


def common_channels(records: Records, instances: Instances) -> list[tuple[Channel, Rows]]:
    """The channels that enough entities have, the commonest first.

    The order depends on the rows that instances can see, and not on the variables' names.
    """
    last = instances.last_of_each()
    until = np.full(max(last.entity.max(), records.rows(ENTRY).entity.max(initial=0)) + 1, -(2**63))
    until[last.entity] = last.now
    channels, ranks = _channels_to_summarise(records), {}
    names = tuple(channels)
    for rows, bounds, places in Records(channels, records.words).stacks(names):
        seen = rows.known <= until.take(rows.entity, mode="clip")
        entity, edges = rows.entity[seen], seen.nonzero()[0].searchsorted(bounds)
        changes = (entity[1:] != entity[:-1]).nonzero()[0] + 1
        reaches = 1 + changes.searchsorted(edges[1:]) - changes.searchsorted(edges[:-1], "right")
        for place in np.flatnonzero(reaches >= LEAST_ENTITIES).tolist():
            channel, its = names[places.start + place], slice(bounds[place], bounds[place + 1])
            total = rows.value[its].sum(where=seen[its]) if channel.kind == "number" else 0
            entities = entity[edges[place] : edges[place + 1]]
            ranks[channel] = -int(reaches[place]), -len(entities), int(entities.sum()), total
    return [(channel, channels[channel]) for channel in sorted(ranks, key=ranks.__getitem__)]


def _channels_to_summarise(records: Records) -> dict[Channel, Rows]:
    """Each state on its own, and as wholes the texts and the intervals of several states."""
    channels: dict[Channel, Rows] = {}
    for channel, rows in records.channels.items():
        if channel.kind in ("number", "entry") or channel.only is not None:
            channels[channel] = rows
            continue
        if len(rows.value) and rows.value.min() == rows.value.max():  # as most codes are
            channels[channel._replace(only=records.words[int(rows.value[0])])] = rows
        else:
            channels |= states_apart(channel, rows, records.words)
        if channel.kind == "text" and not channel.fixed:
            channels[channel] = rows
    # A deleted measurement leaves a word behind, which says nothing about the patient.
    for variable, kind, fixed, _ in records.channels:
        if kind == "number":
            channels.pop(Channel(variable, "text", fixed, WITHDRAWN), None)
    doses = Counter(channel.whole for channel in channels if channel.kind == "interval")
    channels |= {whole: records.rows(whole) for whole, states in doses.items() if states > 1}
    return channels


def summarise(
    records: Records, instances: Instances, scope: Scope
) -> list[tuple[Column, np.ndarray]]:
    """The columns that vary, each with its level at every instance."""
    distinct: dict[bytes, Column] = {}
    work = partial(_channel_columns, records, instances, scope)
    for found in parallel_map(work, list(records.channels), "Summarising"):
        for column, levels in found:
            # Sparse variables give one column under several names; the first is the plainest.
            if levels.min() < levels.max():
                distinct.setdefault(levels.tobytes(), column)
    return [(column, np.frombuffer(levels, np.uint8)) for levels, column in distinct.items()]


def _channel_columns(
    records: Records, instances: Instances, scope: Scope, channel: Channel
) -> list[tuple[Column, np.ndarray]]:
    series = series_of(records, channel, instances, scope.windows[-1])
    return [
        (column, column.levels(values, records))
        for signals in _signals(channel, series, scope)
        for signal, values in _worth_saying(signals, summaries_now(series, signals, instances))
        for column in _columns(signal, values, records, scope)
    ]


def _signals(channel: Channel, series: Series, scope: Scope) -> Iterator[list[Signal]]:
    """Signals that share a window, list by list."""

    def over(window: int, *summaries: Summary) -> list[Signal]:
        return [Signal(channel, summary, window) for summary in summaries]

    if channel == ENTRY:
        yield over(0, "elapsed")
    elif channel.kind == "number" and channel.fixed:
        yield over(0, "latest")
    elif channel.kind == "number":
        yield over(scope.latest, "latest")
        several = _summaries_suiting(series.value)
        yield from (over(window, "count", *several) for window in scope.windows)
        yield over(scope.latest, "elapsed")
    elif channel.fixed:
        yield over(0, "count")
    elif channel.kind == "interval":
        yield from (over(window, "count") for window in [0, *scope.windows])
        for window in scope.windows:
            yield from (over(window, "duration"), over(window, "episodes"))
    elif channel.only is None:
        yield over(scope.latest, "latest")
    else:
        yield from (over(window, "count") for window in scope.windows)
        yield over(scope.windows[-1], "elapsed")


def _summaries_suiting(values: np.ndarray) -> tuple[Summary, ...]:
    ordered = ordered_sample(values)
    distinct = np.count_nonzero(np.diff(ordered)) + 1
    if distinct <= 2:
        return ("highest", "lowest") if distinct == 2 else ()
    least, low, middle, high = np.quantile(ordered, [0.01, 0.1, 0.5, 0.9])
    # Where patients differ twofold, as in platelets, a move is read against where it started.
    relative = least > 0 and high > 2 * low
    moves: tuple[Summary, ...] = ("percent rise", "percent fall") if relative else ("rise", "fall")
    # Doses and outputs add up: they vary widely, even from one reading to the next. Levels such as
    # a pulse or a platelet count do not, and their totals mean nothing.
    if least >= 0 and high > 5 * low and np.median(np.abs(np.diff(values[:10_000]))) > 0.3 * middle:
        return "total", "mean", "lowest", "highest", *moves
    return "mean", "lowest", "highest", *moves


def _worth_saying(
    signals: Sequence[Signal], rows: np.ndarray
) -> Iterator[tuple[Signal, np.ndarray]]:
    """Where a window seldom holds two readings, the latest one says it all. `rows[0]` counts."""
    if len(signals) > 1 and (rows[0] > 1).sum() < 0.2 * (rows[0] > 0).sum():
        signals, rows = signals[:1], rows[:1]
    for signal, values in zip(signals, rows, strict=True):
        if signal.transform != "total" or (rows[0] > 3).sum() > 0.5 * (rows[0] > 0).sum():
            yield signal, values


def _columns(signal: Signal, values: np.ndarray, records: Records, scope: Scope) -> list[Column]:
    ordered, channel = ordered_sample(values), signal.channel
    if not len(ordered):
        return []
    if signal.transform in ("count", "episodes"):
        presence = channel.kind == "interval" and signal.transform == "count"
        more = [] if presence else np.ceil(cuts_at(ordered)).tolist()
        return [Column(signal, tuple(sorted({1.0, *more})))]
    if channel.kind == "text" and signal.transform == "latest":
        codes = np.unique(ordered).astype(int)
        states = (channel._replace(only=records.words[code]) for code in codes)
        return [Column(signal, category=one.only) for one in states if one in records.channels]
    if signal.transform in LEVEL_SUMMARIES and channel.variable in scope.ranges:
        return [Column(signal, tuple(map(float, scope.ranges[channel.variable])))]
    categories = []
    if signal.transform in LEVEL_SUMMARIES and channel.variable not in scope.scales:
        distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
        if distinct <= (_FEW_VALUES if signal.transform == "latest" else 2):
            few, counts = np.unique(ordered, return_counts=True)
            # The usual value gets no column, since it is the one that scores 0.
            usual = counts.argmax() if 2 * counts.max() > len(values) else -1
            categories = [
                Column(signal, category=v) for i, v in enumerate(few.tolist()) if i != usual
            ]
            # A number that is measured again and again may also be a scale, such as of pain.
            if channel.fixed or len(few) <= 2:
                return categories
    cuts = {*cuts_at(ordered).tolist(), *valley_cuts(ordered).tolist()}
    if channel == ENTRY:  # risk may jump as the short stays end, and no other column can tell
        cuts |= {*cuts_at(ordered, _LONG_STAYS, slack=0.1).tolist()}
    if signal.transform in ("elapsed", "duration"):
        cuts = {float(in_units(sayable(in_ticks(cut), scope.clock))) for cut in cuts}
    return categories + [Column(signal, tuple(sorted(cuts)))] * bool(cuts)


@lean_kernel
def _levels(values: np.ndarray, edges: np.ndarray, levels: np.ndarray) -> None:
    levels_in(values, edges, 1, levels)
