"""The depth-first search below one last state, growing patterns backward in time.

It keeps all its state in arrays and pauses often, so that Python can stop it or give it more room.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel
from forewarn.patterns.counting import count_keys
from forewarn.patterns.layout import Layout
from forewarn.patterns.matches import (
    Matches,
    choose,
    extend,
    fetch_lists,
    lowest_bit,
    merge_alike,
)
from forewarn.patterns.minimal import Rules, is_kept, may_improve
from forewarn.patterns.sets import BLOCK, WORDS, bits_reaching

DONE, PAUSED, NEEDS_ROWS, NEEDS_OUTPUT = range(4)
# The columns of a waiting pattern. Its count in each class follows.
SIZE, KEY, COUNTS = range(3)
# The slots of `Work.progress`.
WAITING, FOUND = range(2)

_STEP = 2_000_000  # sets of keys between pauses
_BATCH = 120  # matches made at a time, so that they are counted while in the nearest cache
_LEAST_BATCH = 30


class Work(NamedTuple):
    progress: np.ndarray
    waiting: np.ndarray  # a stack of frequent patterns
    path: np.ndarray  # [size]: the counts of the current pattern's suffix of that size
    path_keys: np.ndarray  # [size - 1]: the extension that made that suffix
    rows: np.ndarray  # [size]: where that suffix's matches begin in each class, and their stop
    fertile: np.ndarray  # [size, overlaps]: whether that suffix has such a frequent extension
    planes: np.ndarray  # the blocks of keys in which the current pattern may have one
    tally: np.ndarray  # scratch for counting
    counts: np.ndarray  # [class, key]: of the current pattern's extensions
    scores: np.ndarray  # of the current pattern, for each class


class Found(NamedTuple):
    """A row for each pattern."""

    keys: np.ndarray  # from the last state backward, padded with -1
    counts: np.ndarray
    scores: np.ndarray  # for each class; 0 where the pattern does not predict it


@lean_kernel
def search(layout: Layout, rules: Rules, work: Work, matches: Matches, found: Found) -> int:
    steps = 0
    while work.progress[WAITING]:
        if steps > _STEP:
            return PAUSED
        if work.progress[FOUND] == len(found.keys):
            return NEEDS_OUTPUT
        top = work.progress[WAITING] - 1
        size = work.waiting[top, SIZE]
        work.path_keys[size - 1] = work.waiting[top, KEY]
        for label in range(len(rules.floors)):
            work.path[size, label] = work.waiting[top, COUNTS + label]
        steps += 10
        if size < rules.max_size and may_improve(work.path, size, rules):
            top = _push_extensions(layout, rules, work, matches, size, top)
            if top < 0:
                return NEEDS_ROWS
            steps += layout.sets.shape[1] * (work.rows[size - 1, -1] - work.rows[size - 1, 0])
        work.progress[WAITING] = top
        if is_kept(work.path, size, rules, work.scores):
            row = work.progress[FOUND]
            work.progress[FOUND] += 1
            for i in range(rules.max_size):
                found.keys[row, i] = work.path_keys[i] if i < size else -1
            for label in range(len(rules.floors)):
                found.counts[row, label] = work.path[size, label]
                found.scores[row, label] = work.scores[label]
    return DONE


@lean
def _push_extensions(
    layout: Layout, rules: Rules, work: Work, matches: Matches, size: int, top: int
) -> int:
    """Put the frequent extensions on the stack from row `top`, and return its new height.

    Matches are made only for as long as some extension may yet be frequent. Gives -1 if they
    do not fit.
    """
    classes, blocks = len(rules.floors), layout.sets.shape[1]
    planes = work.planes[: _list_planes(work, size, blocks)]
    key, suffix, rows = work.path_keys[size - 1], work.rows[size - 1], work.rows[size]
    kept, fertile = size + 1 < rules.max_size, False
    last_hope = classes - 1
    while work.path[size, last_hope] < rules.floors[last_hope]:
        last_hope -= 1
    rows[0] = suffix[classes]
    for label in range(classes):
        counts, floor, unseen = work.counts[label], rules.floors[label], work.path[size, label]
        for plane in planes:
            for place in range(BLOCK):
                counts[np.uint64(BLOCK * plane + place)] = 0
        chosen = matches.chosen[: choose(matches, size, key, suffix[label], suffix[label + 1])]
        done, stop = 0, rows[label]
        while done < len(chosen):
            batch = _BATCH
            if label == last_hope and not fertile:
                batch = min(max(2 * (work.path[size, label] - floor) - done, _LEAST_BATCH), _BATCH)
            first, begin, done = stop if kept else rows[0], done, min(done + batch, len(chosen))
            while (
                done < len(chosen)
                and matches.instance[chosen[done]] == matches.instance[chosen[done - 1]]
            ):
                done += 1
            stop = extend(layout, matches, size, key, chosen[begin:done], first)
            if stop < 0:
                return -1
            unseen -= count_keys(matches, planes, first, stop, work.tally, counts)
            if not fertile and unseen < floor and (label == last_hope or not unseen):
                hopeful = 0
                for plane in planes:
                    for word in range(WORDS):
                        hopeful |= bits_reaching(counts, BLOCK * plane + 64 * word, floor - unseen)
                if label == last_hope and not hopeful:
                    return top
                fertile = hopeful != 0 and not unseen
        if kept and size > 1 and 4 * (stop - rows[label]) > 5 * work.path[size, label]:
            stop = merge_alike(matches, (size + 1) * blocks, rows[label], stop)
        rows[label + 1] = stop
    fertile = _mark_fertile(rules, work, planes, blocks, size)
    # Nothing is pushed until nothing can fail: a retry finds this pattern on top of the stack.
    near = work.fertile[size, 0]
    if kept and fertile and not fetch_lists(layout, matches, rows[0], rows[classes], near):
        return -1
    for plane in planes:
        for word in range(WORDS * work.fertile[size, plane // blocks]):
            frequent = _frequent(rules, work, BLOCK * plane + 64 * word)
            while frequent:
                key = BLOCK * plane + 64 * word + lowest_bit(frequent)
                work.waiting[top, SIZE], work.waiting[top, KEY] = size + 1, key
                for label in range(classes):
                    work.waiting[top, COUNTS + label] = work.counts[label, key]
                top, frequent = top + 1, frequent & (frequent - 1)
    return top


@lean
def _list_planes(work: Work, size: int, blocks: int) -> int:
    """An interval that lasts past the head into the suffix extends the suffix too."""
    count = 0
    for overlaps in range(size + 1):
        work.fertile[size, overlaps] = False
        if overlaps < 2 or work.fertile[size - 1, overlaps - 1]:
            for block in range(blocks):
                work.planes[count] = overlaps * blocks + block
                count += 1
    return count


@lean
def _mark_fertile(rules: Rules, work: Work, planes: np.ndarray, blocks: int, size: int) -> bool:
    found = False
    for plane in planes:
        for word in range(WORDS):
            if _frequent(rules, work, BLOCK * plane + 64 * word):
                work.fertile[size, plane // blocks] = found = True
    return found


@lean
def _frequent(rules: Rules, work: Work, first: int) -> int:
    """As bits, which of the 64 keys from `first` on are frequent in some class."""
    frequent = 0
    for label in range(len(rules.floors)):
        frequent |= bits_reaching(work.counts[label], first, rules.floors[label])
    return frequent
