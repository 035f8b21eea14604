"""A recent temporal pattern, and the one step by which a match grows."""

from dataclasses import dataclass

import numpy as np

from forewarn.base.kernel import lean
from forewarn.states.tracks import State

MAX_SIZE = 12


@dataclass(frozen=True)
class Pattern:
    states: tuple[State, ...]  # in sequence order: the last is the recent one
    overlaps: tuple[int, ...]  # for each state but the last, how many later ones it co-occurs with
    gap: int  # ticks

    @property
    def relations(self) -> list[str]:
        """For each state but the last, its relation to each later one: b(efore) or c(o-occurs)."""
        later = len(self.overlaps)
        return ["c" * n + "b" * (later - i - n) for i, n in enumerate(self.overlaps)]

    def without(self, place: int) -> "Pattern":
        """The pattern with one state left out."""
        overlaps = [n - (i < place <= i + n) for i, n in enumerate(self.overlaps) if i != place]
        states = self.states[:place] + self.states[place + 1 :]
        return Pattern(states, tuple(overlaps[: len(states) - 1]), self.gap)


@lean
def overlap_count(starts: np.ndarray, first: int, size: int, end: int) -> int:
    """How many intervals of a match co-occur with a new one in front that lasts until `end`.

    The match's starts are starts[first : first + size]. The new interval is before the rest.
    """
    count = 0
    for i in range(first, first + size):
        count += starts[i] <= end
    return count
