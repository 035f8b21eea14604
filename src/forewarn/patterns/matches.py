"""A pattern's matches in the laid-out instances: counting their extensions, and extending them.

An extension is keyed by its new state and by how many of the old intervals it co-occurs with. A
match keeps only what decides its future: a word with its instance and its earliest interval (the
head), and then, for each later interval, the set of states open at the head that last into that
one too. So one match is counted for 64 states at a time, and matches that are alike merge.
"""

import numpy as np

from forewarn.base.bits import add_bits, bits_reaching, prefetch
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.patterns.layout import (
    NEAR_FROM,
    NEAR_TO,
    OPEN_FROM,
    OPEN_TO,
    SETS,
    Layout,
    flip,
    words_of,
)

_HEAD = 0xFFFFFFFF
_AHEAD = 16  # matches; each one's data is a cache miss, which is the main cost
_MERGES_WITHIN = 32  # matches of one instance; a longer search would be quadratic


@lean
def width_of(layout: Layout, size: int) -> int:
    """Words in one match."""
    return 1 + (size - 1) * words_of(layout)


@lean_kernel
def count_extensions(
    layout: Layout,
    matches: np.ndarray,
    size: int,
    label: int,
    spare: int,
    keys: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Count, for each key, the instances of one class that have such an extension.

    Gives up, and returns False, once every key has been absent from more than `spare` of them.
    """
    words, width = words_of(layout), width_of(layout, size)
    for key in range(64 * words * (size + 1)):
        counts[key] = 0
    least = (layout.class_ends[label - 1] if label else 0) << 32
    at, seen, stop = 0, 0, layout.class_ends[label] << 32
    while at < len(matches) and matches[at] < least:
        at += width
    for first in range(at, min(at + _AHEAD * width, len(matches)), width):
        _prefetch_sets(layout, matches[first])
    while at < len(matches) and matches[at] < stop:
        _prefetch_sets(layout, matches[np.uint64(min(at + _AHEAD * width, len(matches) - width))])
        head, following = np.uint64(matches[np.uint64(at)] & _HEAD), at + width
        last = (
            following == len(matches)
            or (matches[np.uint64(following)] ^ matches[np.uint64(at)]) > _HEAD
        )
        for word in range(words):
            _gather(keys, word, layout.sets[head, np.uint64(SETS + word)], last, counts)
            lasting, place = layout.sets[head, np.uint64(SETS + words + word)], word + words
            while place < size * words:
                further = matches[np.uint64(at + 1 + place - words)]
                _gather(keys, place, lasting & ~further, last, counts)
                lasting, place = further, place + words
            _gather(keys, place, lasting, last, counts)
        at, seen = following, seen + last
        if last and seen > spare and seen % 4 == 0:
            hopeful = 0
            for word in range(words * (size + 1)):
                hopeful |= bits_reaching(counts, 64 * word, seen - spare)
            if not hopeful:
                return False
    return True


@lean
def _prefetch_sets(layout: Layout, match: int) -> None:
    at = (match & _HEAD) * layout.sets.shape[1]
    prefetch(layout.sets, at)
    prefetch(layout.sets, at + layout.sets.shape[1] - 1)


@lean
def _gather(keys: np.ndarray, word: int, bits: int, last: bool, counts: np.ndarray) -> None:
    """Keys pile up over an instance's matches, and are counted at its last."""
    bits |= keys[np.uint64(word)]
    keys[np.uint64(word)] = 0 if last else bits
    if last:
        add_bits(counts, 64 * word, bits)


@lean_kernel
def note_extensions(
    layout: Layout,
    matches: np.ndarray,
    size: int,
    child: np.ndarray,
    ahead: np.ndarray,
    notes: np.ndarray,
) -> int:
    """Write `child[key]` and the longer match for each extension whose key has a child.

    Returns the words written, or -1 if they do not fit.
    """
    words, width = words_of(layout), width_of(layout, size)
    noted, wants_near = 0, False
    for key in range(64 * words):
        wants_near |= child[key] >= 0
    for at in range(-_AHEAD * width, len(matches), width):
        _prefetch_lists(layout, matches, at, width, wants_near)
        if at < 0:
            continue
        head = np.uint64(matches[np.uint64(at)] & _HEAD)
        span = layout.spans[head]
        most = span[NEAR_TO] - span[NEAR_FROM] + span[OPEN_TO] - span[OPEN_FROM]
        if noted + most * (1 + width + words) > len(notes):
            return -1
        # `ahead` is the states open at the head that start ahead of the new interval.
        for word in range(words):
            ahead[word] = 0
        for i in range(span[OPEN_FROM], span[OPEN_TO]):
            new = wide(layout.open[np.uint64(i)])
            bit = wide(layout.bit[np.uint64(new)])
            key, place = 64 * words + bit, at + 1 + (bit >> 6)
            while place < at + width:
                key += 64 * words * (matches[np.uint64(place)] >> (bit & 63) & 1)
                place += words
            if child[np.uint64(key)] >= 0:
                noted = _note(matches, at, width, child[np.uint64(key)], new, ahead, notes, noted)
            flip(ahead, 0, bit, True)
        for i in range(span[NEAR_FROM], span[NEAR_TO] if wants_near else 0):
            new = wide(layout.by_end[np.uint64(i)])
            row = child[np.uint64(layout.bit[np.uint64(new)])]
            if row >= 0:
                for word in range(words):
                    ahead[word] = 0
                for j in range(span[OPEN_FROM], span[OPEN_TO]):
                    other = np.uint64(layout.open[np.uint64(j)])
                    flip(ahead, 0, wide(layout.bit[other]), wide(other) < new)
                noted = _note(matches, at, width, row, new, ahead, notes, noted)
    return noted


@lean
def _prefetch_lists(layout: Layout, matches: np.ndarray, at: int, width: int, near: bool) -> None:
    last = len(matches) - width
    _prefetch_sets(layout, matches[np.uint64(min(at + _AHEAD * width, last))])
    sooner = at + _AHEAD // 2 * width
    if sooner < 0:
        return
    head = matches[np.uint64(min(sooner, last))] & _HEAD
    span = layout.spans[np.uint64(head)]
    prefetch(layout.open, span[OPEN_FROM])
    prefetch(layout.open, span[OPEN_TO] - 1)
    if near:
        prefetch(layout.by_end, span[NEAR_FROM])
        prefetch(layout.by_end, span[NEAR_TO] - 1)
    for line in range(4):
        prefetch(layout.bit, head - 32 * line)


@lean
def _note(
    matches: np.ndarray,
    at: int,
    width: int,
    row: int,
    new: int,
    ahead: np.ndarray,
    notes: np.ndarray,
    noted: int,
) -> int:
    words = len(ahead)
    notes[np.uint64(noted)], notes[np.uint64(noted + 1)] = (
        row,
        matches[np.uint64(at)] & ~_HEAD | new,
    )
    for word in range(words):
        notes[np.uint64(noted + 2 + word)] = ahead[word]
        place = 1 + word
        while place < width:
            notes[np.uint64(noted + 1 + words + place)] = (
                ahead[word] & matches[np.uint64(at + place)]
            )
            place += words
    return noted + 1 + width + words


@lean
def append_if_new(match: np.ndarray, arena: np.ndarray, first: int, stop: int) -> int:
    """Add a match to arena[first:stop] unless one there has its future. Returns the new stop."""
    width = len(match)
    at, oldest = stop - width, max(first, stop - _MERGES_WITHIN * width)
    while at >= oldest and (arena[np.uint64(at)] ^ match[0]) <= _HEAD:
        same = 0
        while same < width and arena[np.uint64(at + same)] == match[np.uint64(same)]:
            same += 1
        if same == width:
            return stop
        at -= width
    for word in range(width):
        arena[np.uint64(stop + word)] = match[np.uint64(word)]
    return stop + width
