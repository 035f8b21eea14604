"""For each laid-out interval, what may be put in front of it: as lists, and as sets of states.

An earlier interval is *near* if it is before this one and within the gap, and *open* if it lasts
until this one starts. Only the states in play get a bit; the last bit stands for all the others.

An entry of a list is an interval's place, shifted, and its state's bit. Places may wrap around, as
they are only compared within an instance.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.bits import aligned
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.patterns.sequences import Sequences
from forewarn.patterns.sets import BLOCK, SCANNED, WORDS, load, store

NEAR_FROM, NEAR_TO, OPEN_FROM, OPEN_TO = range(4)  # the columns of `spans`


class Layout(NamedTuple):
    spans: np.ndarray  # [interval]: where its lists are in `lists`
    lists: np.ndarray  # all intervals by their ends, then each one's open ones in sequence order
    sets: np.ndarray  # [interval, block]: the words of its near states, then of its open ones
    shift: int  # of the place in an entry


def blocks_for(states: int) -> int:
    return states // BLOCK + 1


def states_in_play(
    sequences: Sequences, labels: np.ndarray, floors: np.ndarray, states: int
) -> np.ndarray:
    """The states that occur, recently or not, in enough instances of some class."""
    counts = np.zeros((states, len(floors)), np.int64)
    _count_presence(sequences, labels, np.full(states, -1), counts)
    return np.flatnonzero((counts >= floors).any(axis=1))


def layout_of(sequences: Sequences, bits: np.ndarray, room: int) -> Layout:
    """`bits` has each state's bit, or -1. Raises MemoryError before it takes over `room` bytes."""
    size, blocks = len(sequences.state), blocks_for(int(bits.max(initial=0)) + 1)
    shift, other = 31 - int(sequences.sizes.max(initial=1)).bit_length(), BLOCK * blocks - 1
    bit = np.where(bits < 0, other, bits).astype(np.int32).take(sequences.state)
    entries = size + int((sequences.reach * (bit != other)).sum(dtype=np.int64)) + SCANNED
    if size * (20 + 64 * blocks) + 4 * entries > room or entries >= 2**31 or other >= 2**shift:
        raise MemoryError
    sets = aligned((size, blocks, 2 * WORDS), np.int64)
    layout = Layout(np.empty((size, 4), np.int32), np.empty(entries, np.int32), sets, shift)
    near, current = np.zeros(BLOCK * blocks, np.int32), np.zeros(2 * WORDS * blocks, np.int64)
    _index(sequences, bit, near, current, layout)
    return layout


def pair_count(layout: Layout, recent: np.ndarray) -> int:
    """How many matches of two intervals there are, which a third state multiplies the work by."""
    totals = layout.spans[recent].sum(axis=0, dtype=np.int64)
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
def place_of(layout: Layout, entry: int, nearby: int) -> int:
    """The interval of an entry, given any other of its instance."""
    return nearby + (wide(np.int32(entry - (nearby << layout.shift))) >> layout.shift)


@lean
def _flip(sets: np.ndarray, kind: int, bit: int, when: bool) -> None:
    word = 2 * WORDS * (bit // BLOCK) + WORDS * kind + bit % BLOCK // 64
    sets[np.uint64(word)] ^= wide(when) << (bit & 63)


@lean_kernel
def _index(
    sequences: Sequences, bits: np.ndarray, near: np.ndarray, sets: np.ndarray, out: Layout
) -> None:
    """One sweep, keeping how many intervals of each state are near and which states are open."""
    lists, mask, other = out.lists, (1 << out.shift) - 1, len(near) - 1
    for i in range(len(bits)):
        place = i + sequences.by_end[i]
        lists[i] = place << out.shift | bits[np.uint64(place)]
    near_from, near_to, open_from, open_to = 0, 0, len(bits), len(bits)
    for i in range(len(bits)):
        # Every interval joins the near ones as it closes, those of the instance before included.
        while near_to < i + sequences.near_to[i]:
            bit = lists[np.uint64(near_to)] & mask
            _flip(sets, 0, bit, (near[bit] == 0) & (bit != other))
            _flip(sets, 1, bit, bit != other)
            near[bit] += 1
            near_to += 1
        while near_from < i + sequences.near_from[i]:
            bit = lists[np.uint64(near_from)] & mask
            near[bit] -= 1
            _flip(sets, 0, bit, (near[bit] == 0) & (bit != other))
            near_from += 1
        filled = open_to
        for at in range(open_from, open_to):
            lists[np.uint64(filled)] = entry = lists[np.uint64(at)]
            place = place_of(out, wide(entry), i)
            filled += place + sequences.reach[np.uint64(place)] >= i
        if i:
            lists[np.uint64(filled)] = (i - 1) << out.shift | bits[i - 1]
            filled += (bits[i - 1] != other) & (sequences.reach[i - 1] > 0)
        open_from, open_to = open_to, filled
        span = out.spans[i]
        span[NEAR_FROM], span[NEAR_TO] = near_from, near_to
        span[OPEN_FROM], span[OPEN_TO] = open_from, open_to
        for part in range(len(sets) // WORDS):
            store(out.sets, i * (len(sets) // WORDS) + part, load(sets, part))
        _flip(sets, 1, wide(bits[i]), bits[i] != other)
