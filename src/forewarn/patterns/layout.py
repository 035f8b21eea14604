"""For each laid-out interval, what may be put in front of it: as lists, and as sets of states.

An earlier interval is *near* if it is before this one and within the gap, and *open* if it lasts
until this one starts. Only frequent states get a bit; the last bit stands for all the others.

An entry of a list is an interval's place, shifted, and its state's bit. Places may wrap around, as
they are only compared within an instance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.bits import aligned
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.base.parallel import parallel_map
from forewarn.patterns.sequences import Sequences
from forewarn.patterns.sets import BLOCK, SCANNED, WORDS, bit_of, load, store

NEAR_FROM, NEAR_TO, OPEN_FROM, OPEN_TO = range(4)  # the columns of `spans`
BYTES_A_BLOCK = 2 * 8 * WORDS  # of an interval's sets


class IntervalLayout(NamedTuple):
    spans: np.ndarray  # (intervals, 4) where its lists are in `lists`
    lists: np.ndarray  # (entries,) all intervals by their ends, then each one's open ones in order
    sets: np.ndarray  # (intervals, blocks, 2 * WORDS) its near states as bits, then its open ones
    shift: int  # of the place in an entry


def blocks_for(states: int) -> int:
    return states // BLOCK + 1


def frequent_states(
    pieces: Sequence[Sequences], labels: np.ndarray, floors: np.ndarray, states: int
) -> np.ndarray:
    """The states that occur, recently or not, in enough instances of some class.

    `labels` is (instances,), and `floors` (classes,) has the least counts.
    """
    counts = np.zeros((states, len(floors)), np.int64)
    for piece in pieces:
        _count_presence(piece, labels, np.full(states, -1), counts)
        labels = labels[len(piece.sizes) :]
    return np.flatnonzero((counts >= floors).any(axis=1))


def layout_of(
    pieces: Sequence[Sequences], bits: np.ndarray, room: int, heads: np.ndarray | None = None
) -> IntervalLayout:
    """`bits` has each state's bit, or -1. Raises MemoryError before it takes over `room` bytes.

    Given `heads`, it has only the sets of those intervals, in that order. Pairs need no more.
    """
    blocks = blocks_for(int(bits.max(initial=0)) + 1)
    longest, other = max(int(piece.sizes.max(initial=1)) for piece in pieces), BLOCK * blocks - 1
    bits, shift = np.where(bits < 0, other, bits).astype(np.int32), 31 - longest.bit_length()
    bases = np.cumsum([0, *(len(piece.state) for piece in pieces)]).tolist()
    lengths = [_most_open(piece, bits, other) if heads is None else 0 for piece in pieces]
    opens = np.cumsum([bases[-1], *lengths]).tolist()
    size, entries = bases[-1], opens[-1] + SCANNED
    listed, kept = (size, size) if heads is None else (0, len(heads))
    needed = 16 * listed + BYTES_A_BLOCK * blocks * kept + 4 * (size + entries)
    if needed > room or entries >= 2**31 or other >= 2**shift:
        raise MemoryError
    spans, lists = np.empty((listed, 4), np.int32), np.empty(entries, np.int32)
    layout = IntervalLayout(spans, lists, aligned((kept, blocks, 2 * WORDS), np.int64), shift)
    rows = np.full(size - listed, -1, np.int32)
    if heads is not None:
        rows[heads] = np.arange(kept)

    def index(piece: int) -> None:
        near, current = np.zeros(BLOCK * blocks, np.int32), np.zeros(2 * WORDS * blocks, np.int64)
        _index(pieces[piece], bits, (bases[piece], opens[piece]), rows, near, current, layout)

    list(parallel_map(index, range(len(pieces))))
    return layout


def pair_count(layout: IntervalLayout, pieces: Sequence[Sequences]) -> int:
    """How many matches of two intervals there are, which a third state multiplies the work by."""
    recent = np.concatenate([piece.recent for piece in pieces])
    totals = layout.spans[recent].sum(axis=0, dtype=np.int64)
    return int(totals[NEAR_TO] - totals[NEAR_FROM] + totals[OPEN_TO] - totals[OPEN_FROM])


@lean_kernel
def _count_presence(
    sequences: Sequences, labels: np.ndarray, seen_in: np.ndarray, counts: np.ndarray
) -> None:
    """Add to the (states, classes) `counts`. The (states,) `seen_in` is scratch, -1 at first."""
    base = 0
    for instance in range(len(sequences.sizes)):
        for state in sequences.state[base : base + sequences.sizes[instance]]:
            counts[state, labels[instance]] += seen_in[state] != instance
            seen_in[state] = instance
        base += sequences.sizes[instance]


@lean_kernel
def _most_open(sequences: Sequences, bits: np.ndarray, other: int) -> int:
    """The entries that the open lists would take if they shared none."""
    total = 0
    for i in range(len(sequences.state)):
        total += sequences.reach[i] * (bits[np.uint64(sequences.state[i])] != other)
    return total


@lean
def place_of(layout: IntervalLayout, entry: int, nearby: int) -> int:
    """The interval of an entry, given any other of its instance."""
    return nearby + (wide(np.int32(entry - (nearby << layout.shift))) >> layout.shift)


@lean
def _flip(sets: np.ndarray, kind: int, state: int, when: bool) -> None:
    bit = bit_of(state)
    sets[np.uint64(2 * WORDS * (state // BLOCK) + WORDS * kind + bit // 64)] ^= (
        wide(when) << bit % 64
    )


@lean_kernel
def _index(
    piece: Sequences,
    bits: np.ndarray,
    starts: tuple[int, int],
    rows: np.ndarray,
    near: np.ndarray,
    sets: np.ndarray,
    out: IntervalLayout,
) -> None:
    """One sweep, keeping how many intervals of each state are near and which states are open.

    `starts` has the place of the piece's first interval, and where its open lists begin. The
    (bits,) `near` and the (2 * WORDS * blocks,) `sets` hold the sweep's counts and sets.
    Where `out` has no spans, the (intervals,) `rows` says where each one's sets go, or is -1.
    """
    lists, mask, other, size = out.lists, (1 << out.shift) - 1, len(near) - 1, len(piece.state)
    base, open_from = starts
    for i in range(size):
        ending = np.uint64(i + piece.by_end[i])
        lists[base + i] = (base + wide(ending)) << out.shift | bits[np.uint64(piece.state[ending])]
    near_from, near_to, open_to, current = base, base, open_from, other
    parts = len(sets) // WORDS
    soonest = size  # the least reach among the open ones
    for i in range(size):
        # Every interval joins the near ones as it closes, those of the instance before included.
        while near_to < base + i + piece.near_to[i]:
            bit = lists[np.uint64(near_to)] & mask
            _flip(sets, 0, bit, (near[bit] == 0) & (bit != other))
            _flip(sets, 1, bit, bit != other)
            near[bit] += 1
            near_to += 1
        while near_from < base + i + piece.near_from[i]:
            bit = lists[np.uint64(near_from)] & mask
            near[bit] -= 1
            _flip(sets, 0, bit, (near[bit] == 0) & (bit != other))
            near_from += 1
        row = base + i if len(out.spans) else wide(rows[base + i])
        for part in range(parts if row >= 0 else 0):
            store(out.sets, row * parts + part, load(sets, part))
        previous, current = current, wide(bits[np.uint64(piece.state[i])])
        _flip(sets, 1, current, current != other)
        if not len(out.spans):
            continue
        if soonest < i:  # or else this list only adds to the last, and shares its entries
            old, open_from, soonest = open_from, open_to, size
            for at in range(old, open_from):
                entry = wide(lists[np.uint64(at)])
                place = place_of(out, entry, base + i) - base
                reach = place + piece.reach[np.uint64(place)]
                if reach >= i:
                    lists[np.uint64(open_to)] = entry
                    open_to, soonest = open_to + 1, min(soonest, reach)
        if previous != other and piece.reach[i - 1]:
            lists[np.uint64(open_to)] = (base + i - 1) << out.shift | previous
            open_to, soonest = open_to + 1, min(soonest, i - 1 + piece.reach[i - 1])
        span = out.spans[base + i]
        span[NEAR_FROM], span[NEAR_TO] = near_from, near_to
        span[OPEN_FROM], span[OPEN_TO] = open_from, open_to
