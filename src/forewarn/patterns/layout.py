"""For each laid-out interval, what may be put in front of it: as lists, and as sets of states.

An earlier interval is *near* if it is before this one and within the gap, and *open* if it lasts
until this one starts. Only states that are frequent somewhere in the histories get a bit.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.bits import aligned
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.patterns.sequences import Sequences

NEAR_FROM, NEAR_TO, OPEN_FROM, OPEN_TO = range(4)  # the first columns of `spans`
SETS = 2  # the first column of `sets` past those


class Layout(NamedTuple):
    bit: np.ndarray  # of each interval's state; the last bit stands for every rare state
    # `spans` and `sets` are two views of one row an interval, so that one cache miss loads both.
    spans: np.ndarray  # [interval]: where its lists are in `by_end` and `open`
    by_end: np.ndarray
    open: np.ndarray  # each list is in sequence order
    sets: np.ndarray  # [interval]: the words of its near states, then those of its open states
    class_ends: np.ndarray  # instances are numbered by class; one past each class's last


def states_in_play(
    sequences: Sequences, labels: np.ndarray, floors: np.ndarray, states: int
) -> np.ndarray:
    """The states that occur, recently or not, in enough instances of some class."""
    counts = np.zeros((states, len(floors)), np.int64)
    _count_presence(sequences, labels, np.full(states, -1), counts)
    return np.flatnonzero((counts >= floors).any(axis=1))


def layout_of(
    sequences: Sequences, labels: np.ndarray, in_play: np.ndarray, states: int, room: int
) -> Layout:
    """Raises MemoryError before it takes more than `room` bytes."""
    size, words = len(sequences.state), len(in_play) // 64 + 1
    if 64 * words > 2**15:
        raise MemoryError
    bits = np.full(states, 64 * words - 1, np.int16)
    bits[in_play] = np.arange(len(in_play))
    bit = bits[sequences.state]
    opened = int(sequences.reach.sum(where=bit < len(in_play), dtype=np.int64))
    if size * (24 + 16 * words) + 4 * opened > room or max(size, opened) >= 2**31:
        raise MemoryError
    sets = aligned((size, SETS + 2 * words), np.int64)
    by_end, lists = np.empty(size, np.int32), np.empty(opened + 1, np.int32)
    layout = Layout(bit, sets.view(np.int32), by_end, lists, sets, np.cumsum(np.bincount(labels)))
    _index(sequences, np.zeros(64 * words, np.int32), np.zeros(2 * words, np.int64), layout)
    return layout


def pair_count(layout: Layout, recent: np.ndarray) -> int:
    """How many matches of two intervals there are, which a third state multiplies the work by."""
    totals = layout.spans[recent, : OPEN_TO + 1].sum(axis=0, dtype=np.int64)
    return int(totals[NEAR_TO] - totals[NEAR_FROM] + totals[OPEN_TO] - totals[OPEN_FROM])


@lean_kernel
def _count_presence(
    sequences: Sequences, labels: np.ndarray, seen_in: np.ndarray, counts: np.ndarray
) -> None:
    base = 0
    for instance in range(len(labels)):
        for state in sequences.state[base : base + sequences.sizes[instance]]:
            counts[state, labels[instance]] += seen_in[state] != instance
            seen_in[state] = instance
        base += sequences.sizes[instance]


@lean
def words_of(layout: Layout) -> int:
    """In one set of states."""
    return (layout.sets.shape[1] - SETS) // 2


@lean
def flip(words: np.ndarray, at: int, bit: int, when: bool) -> None:
    words[np.uint64(at + (bit >> 6))] ^= wide(when) << (bit & 63)


@lean_kernel
def _index(sequences: Sequences, near: np.ndarray, sets: np.ndarray, out: Layout) -> None:
    """One sweep, keeping how many intervals of each state are near and which states are open."""
    words, rare = len(sets) // 2, len(near) - 1
    for i in range(len(out.by_end)):
        out.by_end[i] = i + sequences.by_end[i]
    near_from = near_to = open_from = open_to = 0
    for i in range(len(out.bit)):
        # Every interval joins the near ones as it closes, those of the instance before included.
        while near_to < i + sequences.near_to[i]:
            bit = wide(out.bit[np.uint64(out.by_end[near_to])])
            flip(sets, 0, bit, (near[bit] == 0) & (bit != rare))
            flip(sets, words, bit, bit != rare)
            near[bit] += 1
            near_to += 1
        while near_from < i + sequences.near_from[i]:
            bit = wide(out.bit[np.uint64(out.by_end[near_from])])
            near[bit] -= 1
            flip(sets, 0, bit, (near[bit] == 0) & (bit != rare))
            near_from += 1
        filled = open_to
        for at in range(open_from, open_to):
            other = out.open[np.uint64(at)]
            out.open[np.uint64(filled)] = other
            filled += other + sequences.reach[np.uint64(other)] >= i
        if i and out.bit[i - 1] != rare and sequences.reach[i - 1]:
            out.open[filled] = i - 1
            filled += 1
        open_from, open_to = open_to, filled
        span = out.spans[i]
        span[NEAR_FROM], span[NEAR_TO] = near_from, near_to
        span[OPEN_FROM], span[OPEN_TO] = open_from, open_to
        for word in range(2 * words):
            out.sets[i, SETS + word] = sets[word]
        flip(sets, words, wide(out.bit[i]), out.bit[i] != rare)
