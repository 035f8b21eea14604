"""The event table as flat arrays: for each channel, its rows in order of entity and time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forewarn.states.tracks import ENTRY, Channel, Kind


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
        known, end, replaced = (
            time if column is self.time else column[order]
            for column in (self.known, self.end, self.replaced)
        )
        return Rows(self.entity[order], time, known, end, self.value[order], replaced)

    def final(self) -> "Rows":
        """Without the rows that a correction replaced."""
        if self.replaced is self.time:
            return self
        return self.take(np.flatnonzero(self.replaced == self.time))


@dataclass(frozen=True)
class Records:
    channels: dict[Channel, Rows]
    words: list[str]  # sorted
    _derived: dict[Channel, dict[Channel, Rows]] = field(default_factory=dict, init=False)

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


_NO_ROWS = Rows(
    *(np.empty(0, kind) for kind in (np.int32, np.int64, np.int64, np.int64, float, np.int64))
)


def states_apart(channel: Channel, rows: Rows, words: list[str]) -> dict[Channel, Rows]:
    """A channel of its own for each state."""
    order = np.argsort(rows.value, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(rows.value[order])) + 1)[: len(order)]
    return {
        replace(channel, only=words[int(rows.value[group[0]])]): rows.take(group)
        for group in groups
    }


def _together(parts: list[Rows]) -> Rows:
    if not parts:
        return _NO_ROWS
    rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
    return rows.take(np.lexsort((rows.value, rows.time, rows.entity)))
