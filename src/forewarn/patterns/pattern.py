"""A recent temporal pattern, and the one step by which a match grows."""

from dataclasses import dataclass
from typing import NamedTuple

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

    @property
    def momentary(self) -> bool:
        """Whether it is summaries that all hold now: points at one moment, in name order."""
        if not all(state.track.signal.summarises for state in self.states):
            return False
        names = [state.track.name for state in self.states]
        return "b" not in "".join(self.relations) and names == sorted(set(names))


class PatternTable(NamedTuple):
    """Patterns as kernels take them."""

    offsets: np.ndarray  # (patterns + 1,) pattern p has places offsets[p] to offsets[p + 1]
    state: np.ndarray  # (places,) the state's number in the plan
    overlaps: np.ndarray  # (places,) as in `Pattern`, and 0 at each last place
    gap: np.ndarray  # (patterns,)
    momentary: np.ndarray  # (patterns,)
    order: np.ndarray  # (patterns,) sorted so that those with one gap and last state are together


@lean
def overlap_count(starts: np.ndarray, first: int, size: int, end: int) -> int:
    """How many intervals of a match co-occur with a new one in front that lasts until `end`.

    The match's starts are starts[first : first + size]. The new interval is before the rest.
    """
    count = 0
    for i in range(first, first + size):
        count += starts[i] <= end
    return count
