"""The event table as flat arrays: for each channel, its rows in order of entity and time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from operator import is_
from typing import NamedTuple

import numpy as np

from forewarn.states.tracks import ENTRY, Channel, Kind

_STACK_ROWS = 20_000  # beyond which a call for each channel costs less than copying its rows


class Rows(NamedTuple):
    """One channel as (rows,) arrays, sorted by entity, time and value. Times are ticks."""

    entity: np.ndarray  # its code in the events
    time: np.ndarray  # -FOREVER for a fixed fact
    known: np.ndarray  # when an instance may first see the row
    end: np.ndarray  # FOREVER while ongoing
    value: np.ndarray  # the number, or the place of the text in `Records.words`
    replaced: np.ndarray  # when a correction of it became known; its `time` if none did

    def take(self, order: np.ndarray | slice) -> "Rows":
        if isinstance(order, np.ndarray):
            order = order.astype(np.intp, copy=False)  # or NumPy would, for each column
        time = self.time[order]
        return Rows(
            self.entity[order],
            time,
            time if self.known is self.time else self.known[order],
            time if self.end is self.time else self.end[order],
            self.value[order],
            time if self.replaced is self.time else self.replaced[order],
        )

    def final(self) -> "Rows":
        """Without the rows that a correction replaced."""
        if self.replaced is self.time:
            return self
        return self.take(np.flatnonzero(self.replaced == self.time))


class Stack(NamedTuple):
    """Channels end to end, for a kernel to take in one call."""

    rows: Rows
    bounds: np.ndarray  # (channels + 1,) channel c has rows bounds[c] to bounds[c + 1]
    channels: slice  # their places among those that were asked for


def stack_of(parts: Sequence[Rows], first: int = 0) -> Stack:
    bounds = np.array([0, *accumulate([len(rows.time) for rows in parts])])
    return Stack(_end_to_end(parts), bounds, slice(first, first + len(parts)))


def _end_to_end(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    columns = list(zip(*parts, strict=True))
    times, time = columns[1], np.concatenate(columns[1])
    return Rows(
        *(time if all(map(is_, column, times)) else np.concatenate(column) for column in columns)
    )


@dataclass(frozen=True)
class Records:
    channels: dict[Channel, Rows]
    words: list[str]  # sorted
    _derived: dict[Channel, dict[Channel, Rows]] = field(default_factory=dict, init=False)
    _stacks: dict[tuple[Channel, ...], list[Stack]] = field(default_factory=dict, init=False)

    @cached_property
    def word_codes(self) -> dict[str, int]:
        return {word: code for code, word in enumerate(self.words)}

    @cached_property
    def kinds(self) -> dict[str, list[tuple[Kind, bool]]]:
        """For each variable, the kind and fixedness of its channels."""
        kinds: dict[str, list[tuple[Kind, bool]]] = {}
        for channel in self.channels:
            kinds.setdefault(channel.variable, []).append((channel.kind, channel.fixed))
        return kinds

    def rows(self, channel: Channel) -> Rows:
        """One state may be asked for where its variable is held whole, and the reverse."""
        if channel in self.channels:
            return self.channels[channel]
        whole = channel.whole
        if whole not in self._derived:
            if whole in self.channels:
                self._derived[whole] = states_apart(whole, self.channels[whole], self.words)
            else:
                self._derived[whole] = {whole: _together(self._parts.get(whole, []))}
        return self._derived[whole].get(channel, _NO_ROWS)

    def stacks(self, channels: tuple[Channel, ...]) -> list[Stack]:
        """These channels in order: each large one alone, and small neighbours together."""
        if (stacks := self._stacks.get(channels)) is None:
            parts, starts, size = list(map(self.rows, channels)), [], _STACK_ROWS + 1
            for place, rows in enumerate(parts):
                if (size := size + len(rows.time)) > _STACK_ROWS:
                    starts.append(place)
                    size = len(rows.time)
            stacks = [stack_of(parts[a:b], a) for a, b in pairwise([*starts, len(parts)])]
            self._stacks[channels] = stacks
        return stacks

    def reach(self, channels: tuple[Channel, ...], weights: np.ndarray) -> np.ndarray:
        """[kind, channel]: the sum of weights[kind, entity] over the entities that have a row."""
        sums = [np.zeros((len(weights), 0))]
        for rows, bounds, _ in self.stacks(channels):
            first = np.append(rows.entity[:1] >= 0, rows.entity[1:] != rows.entity[:-1])
            first[bounds[bounds < len(first)]] = True
            firsts = np.flatnonzero(first & (rows.entity < weights.shape[1]))
            running = np.pad(weights[:, rows.entity[firsts]].cumsum(axis=1), ((0, 0), (1, 0)))
            sums.append(np.diff(running[:, firsts.searchsorted(bounds)]))
        return np.hstack(sums)

    @cached_property
    def _parts(self) -> dict[Channel, list[Rows]]:
        parts: dict[Channel, list[Rows]] = {}
        for channel, rows in self.channels.items():
            parts.setdefault(channel.whole, []).append(rows)
        return parts

    def entered_at(self, entity: np.ndarray, time: np.ndarray) -> "Records":
        """These records with the given moments as the ENTRY channel."""
        order = np.lexsort((time, entity))
        entries = Rows(entity.astype(np.int32), time, time, time, np.zeros(len(time)), time)
        return Records({**self.channels, ENTRY: entries.take(order)}, self.words)


_NO_TIMES = np.empty(0, np.int64)
_NO_ROWS = Rows(np.empty(0, np.int32), _NO_TIMES, _NO_TIMES, _NO_TIMES, np.empty(0), _NO_TIMES)


def states_apart(channel: Channel, rows: Rows, words: list[str]) -> dict[Channel, Rows]:
    """A channel of its own for each state."""
    order = np.argsort(rows.value, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(rows.value[order])) + 1)[: len(order)]
    return {
        channel._replace(only=words[int(rows.value[group[0]])]): rows.take(group)
        for group in groups
    }


def _together(parts: list[Rows]) -> Rows:
    if not parts:
        return _NO_ROWS
    rows = _end_to_end(parts)
    return rows.take(np.lexsort((rows.value, rows.time, rows.entity)))
