"""A pattern's matches in the laid-out instances: making them from its suffix's.

An extension is keyed by its new state and by how many of the old intervals it co-occurs with. A
match keeps only what decides its growth: its instance, its earliest interval (the head), and the
set of the keys that extend it. So one match is counted for 256 keys at a time, and matches that
are alike merge. Each step is a short loop over many matches with few branches, so that the
processor overlaps their cache misses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.bits import aligned, popcount, prefetch
from forewarn.base.kernel import lean, wide
from forewarn.base.sorting import bucket
from forewarn.patterns.layout import (
    NEAR_FROM,
    NEAR_TO,
    OPEN_FROM,
    OPEN_TO,
    IntervalLayout,
    place_of,
)
from forewarn.patterns.sequences import Sequences
from forewarn.patterns.sets import (
    BLOCK,
    GATHERED,
    SCANNED,
    WORDS,
    bit_of,
    both,
    copy_entries,
    either,
    listed_states,
    load,
    places_of,
    store,
    without,
)

_AHEAD = 16  # matches whose lists are on their way from memory
_ENTRIES_A_ROW = 32
_SIGN = 2**31
_MERGES_WITHIN = 32  # matches of one instance; a longer search would be quadratic


class Matches(NamedTuple):
    """A row for each match: a pattern's come after its suffix's, in order of instance."""

    instance: np.ndarray  # (rows,)
    head: np.ndarray  # (rows,) its earliest interval
    keys: np.ndarray  # (blocks of keys, rows, WORDS) the keys that extend it, as bits
    # Once a pattern has extensions, its heads' lists are copied here, where all of them find
    # them in the cache. Row r has its open list from spans[r, 0] and its near one from spans[r, 1].
    spans: np.ndarray  # (rows + 1, 2)
    lists: np.ndarray  # (entries,)
    # The rest are (rows,) scratch.
    chosen: np.ndarray  # the suffix's rows that have the key in hand
    parent: np.ndarray  # the row that it extends
    listed: np.ndarray  # where that row's open list begins
    ahead: np.ndarray  # how many on that list start ahead of the new head


def usual_rows(recent: int, size: int) -> int:
    """A first guess of the matches below a last state that has so many recent intervals."""
    return (recent + 256) * min(size, 2)


def room_for_matches(
    instances: np.ndarray, heads: np.ndarray, spare: int, layout: IntervalLayout, size: int
) -> Matches:
    """Recent intervals as the first rows, and `spare` more for patterns of up to `size` states."""
    rows = len(heads) + spare
    keys = aligned((size * layout.sets.shape[1], rows, WORDS), np.int64)
    instance, head, *scratch = np.empty((6, rows), np.int32)
    spans = np.empty((rows + 1, 2), np.int32)
    lists = np.empty(min(_ENTRIES_A_ROW * rows, _SIGN - 1), np.int32)
    instance[: len(heads)], head[: len(heads)], spans[len(heads)] = instances, heads, 0
    return Matches(instance, head, keys, spans, lists, *scratch)


def with_more_rows(matches: Matches, layout: IntervalLayout) -> Matches:
    rows, size = len(matches.head), len(matches.keys) // layout.sets.shape[1]
    more = room_for_matches(matches.instance, matches.head, rows, layout, size)
    more.keys[:, :rows], more.spans[: rows + 1] = matches.keys, matches.spans
    more.lists[: len(matches.lists)] = matches.lists
    return more


def recent_by_state(
    pieces: Sequence[Sequences], bits: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The instance and place of each recent interval, and where each bit's begin.

    Instances are renumbered by `numbers`, and are in that order for each bit.
    """
    heads = np.flatnonzero(np.concatenate([piece.recent for piece in pieces])).astype(np.int32)
    owners = np.repeat(numbers.astype(np.int32), np.concatenate([piece.sizes for piece in pieces]))[
        heads
    ]
    states = np.concatenate([piece.state for piece in pieces])[heads]
    order, _ = bucket(owners, len(numbers), np.arange(len(heads), dtype=np.int32))
    order, offsets = bucket(bits[states], bits.max(initial=-1) + 1, order)
    return owners[order], heads[order], offsets


@lean
def choose(matches: Matches, size: int, key: int, low: int, high: int) -> int:
    """List the rows that `key` extends to a pattern of `size` states, and return how many."""
    count, bit = 0, bit_of(key)
    words = matches.keys[0 if size == 1 else key // BLOCK, :, bit // 64]
    for begin in range(low, high, 64):
        # Bits first: a store whose place waits on a load would hold up the loads after it.
        having = 0
        for row in range(min(begin + 64, high) - 1, begin - 1, -1):
            having = 2 * having + (words[np.uint64(row)] >> bit % 64 & 1 | (size == 1))
        while having:
            matches.chosen[np.uint64(count)] = begin + lowest_bit(having)
            count, having = count + 1, having & (having - 1)
    return count


@lean
def extend(
    layout: IntervalLayout, matches: Matches, size: int, key: int, chosen: np.ndarray, first: int
) -> int:
    """Write the longer matches from row `first` on. Returns their stop, or -1 if out of room."""
    blocks, rows, mask = layout.sets.shape[1], len(matches.head), (1 << layout.shift) - 1
    stop = _find_heads(layout, matches, size, key, chosen, first)
    for block in range(blocks):
        # All of `ahead` first, which is work enough to hide the wait for the heads' sets.
        for row in range(first, stop):
            at = np.uint64(row)
            prefetch(layout.sets, 2 * WORDS * (blocks * matches.head[at] + block))
            listed, count = wide(matches.listed[at]), wide(matches.ahead[at])
            # What was open at the old head and starts ahead of the new one lasts through both.
            ahead = listed_states(matches.lists, listed, count, mask, block)
            for more in range(GATHERED, count, GATHERED):
                further = listed_states(matches.lists, listed + more, count - more, mask, block)
                ahead = either(ahead, further)
            place = (blocks + block) * rows
            store(matches.keys, place + row, ahead)
            for _ in range(1, size):
                lasting = both(ahead, load(matches.keys, place + matches.parent[at]))
                place += blocks * rows
                store(matches.keys, place + row, lasting)
        for row in range(first, stop):
            head_sets, place = (
                2 * (blocks * matches.head[np.uint64(row)] + block),
                block * rows + row,
            )
            store(matches.keys, place, load(layout.sets, head_sets))
            place += blocks * rows
            ahead = load(matches.keys, place)
            store(matches.keys, place, without(load(layout.sets, head_sets + 1), ahead))
    return stop


@lean
def _find_heads(
    layout: IntervalLayout, matches: Matches, size: int, key: int, chosen: np.ndarray, stop: int
) -> int:
    overlaps, bit = divmod(key, BLOCK * layout.sets.shape[1])
    lists, mask = matches.lists, (1 << layout.shift) - 1
    if stop + len(chosen) > len(matches.head):
        return -1
    for parent in chosen:
        row = np.uint64(parent)
        head = wide(matches.head[row])
        if size == 1:
            stop = _add(matches, stop, parent, head, wide(0), wide(0))
            continue
        listed, near = wide(matches.spans[row, 0]), wide(matches.spans[row, 1])
        if overlaps:
            at = listed
            for begin in range(listed, near, SCANNED):
                found = places_of(lists, begin, near, 0, mask, bit)
                if found:
                    at = begin + lowest_bit(found)
                    break
            new = place_of(layout, wide(lists[np.uint64(at)]), head)
            stop = _add(matches, stop, parent, new, listed, at - listed)
            continue
        last = wide(matches.spans[np.uint64(parent + 1), 0])
        if stop + last - near > len(matches.head):
            return -1
        for begin in range(near, last, 4 * SCANNED):
            found = 0
            for at in range(begin, min(begin + 4 * SCANNED, last), SCANNED):
                found |= places_of(lists, at, last, 0, mask, bit) << at - begin
            while found:
                entry, ahead = wide(lists[np.uint64(begin + lowest_bit(found))]), 0
                for at in range(listed, near, SCANNED):
                    ahead += popcount(places_of(lists, at, near, entry, _SIGN, _SIGN))
                new = place_of(layout, entry, head)
                stop = _add(matches, stop, parent, new, listed, ahead)
                found &= found - 1
    return stop


@lean
def fetch_lists(
    layout: IntervalLayout, matches: Matches, low: int, high: int, near: bool | np.bool_
) -> bool:
    """Copy these rows' open lists, and their near ones if `near`. False if they do not fit."""
    if low == high:
        return True
    filled = wide(matches.spans[low, 0])
    for row in range(low - 2 * _AHEAD, high):
        prefetch(layout.spans, 4 * matches.head[np.uint64(min(row + 2 * _AHEAD, high - 1))])
        if row + _AHEAD < low:
            continue
        span = layout.spans[np.uint64(matches.head[np.uint64(min(row + _AHEAD, high - 1))])]
        for column in range(NEAR_FROM if near else OPEN_FROM, OPEN_TO, 2):
            prefetch(layout.lists, span[column])
            prefetch(layout.lists, span[column] + SCANNED - 1)
            prefetch(layout.lists, span[column + 1])
        if row < low:
            continue
        span = layout.spans[np.uint64(matches.head[np.uint64(row)])]
        opened, before = span[OPEN_TO] - span[OPEN_FROM], near * (span[NEAR_TO] - span[NEAR_FROM])
        if filled + opened + before + SCANNED > len(matches.lists):
            return False
        for at in range(0, opened, SCANNED):
            copy_entries(layout.lists, span[OPEN_FROM] + at, matches.lists, filled + at)
        matches.spans[np.uint64(row), 1] = filled = filled + opened
        for at in range(0, before, SCANNED):
            copy_entries(layout.lists, span[NEAR_FROM] + at, matches.lists, filled + at)
        matches.spans[np.uint64(row + 1), 0] = filled = filled + before
    return True


@lean
def lowest_bit(word: int) -> int:
    return popcount(~word & (word - 1))


@lean
def _add(matches: Matches, row: int, parent: int, head: int, listed: int, ahead: int) -> int:
    at = np.uint64(row)
    matches.instance[at], matches.head[at] = matches.instance[np.uint64(parent)], head
    matches.parent[at], matches.listed[at], matches.ahead[at] = parent, listed, ahead
    return row + 1


@lean
def merge_alike(matches: Matches, planes: int, low: int, high: int) -> int:
    """Drop the rows that can grow just as an earlier one can, and return the new stop."""
    stop = low
    for row in range(low, high):
        other, alike = stop - 1, False
        oldest = max(low, stop - _MERGES_WITHIN)
        while not alike and other >= oldest and matches.instance[other] == matches.instance[row]:
            if matches.head[other] == matches.head[row]:
                alike = True
                for plane in range(planes):
                    for word in range(WORDS):
                        alike &= matches.keys[plane, other, word] == matches.keys[plane, row, word]
            other -= 1
        if not alike:
            matches.instance[stop], matches.head[stop] = matches.instance[row], matches.head[row]
            for at in range(0, planes * len(matches.head), len(matches.head)):
                store(matches.keys, at + stop, load(matches.keys, at + row))
            stop += 1
    return stop
