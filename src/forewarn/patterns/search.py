"""The depth-first search below some last states, growing patterns backward in time.

It keeps all its state in arrays and pauses often, so that Python can stop it or give it more room.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel
from forewarn.patterns.counting import count_keys
from forewarn.patterns.layout import IntervalLayout
from forewarn.patterns.matches import Matches, choose, extend, fetch_lists, lowest_bit, merge_alike
from forewarn.patterns.minimal import Criteria, is_kept, may_improve
from forewarn.patterns.sets import BLOCK, WORDS, bits_reaching

DONE, PAUSED, NEEDS_ROWS, NEEDS_OUTPUT = range(4)
# The columns of a waiting pattern. Its count in each class follows.
SIZE, KEY, COUNTS = range(3)
# The slots of `SearchState.progress`.
WAITING, FOUND = range(2)

_STEP = 2_000_000  # sets of keys between pauses
_BATCH = 120  # matches made at a time, so that they are counted while in the nearest cache
_LEAST_BATCH = 30


class SearchState(NamedTuple):
    progress: np.ndarray  # (2,) the height of the stack, and the patterns found
    waiting: np.ndarray  # (room, 2 + classes) a stack of frequent patterns
    roots: np.ndarray  # (roots, classes + 1) as `rows`, for those at the bottom of the stack
    path: np.ndarray  # (max_size + 1, classes) the counts of the current pattern's suffixes
    path_keys: np.ndarray  # (max_size,) the extension that made each suffix
    rows: np.ndarray  # (max_size, classes + 1) offsets of each suffix's matches by class
    extensible: np.ndarray  # (max_size, overlaps) whether a suffix has such a frequent extension
    planes: np.ndarray  # the blocks of keys in which the current pattern may have one
    byte_counts: np.ndarray  # (BLOCK,) scratch for counting
    counts: np.ndarray  # (classes, keys) of the current pattern's extensions
    scores: np.ndarray  # (classes,) of the current pattern


class Found(NamedTuple):
    keys: np.ndarray  # (patterns, max_size) from the last state backward, padded with -1
    counts: np.ndarray  # (patterns, classes)
    scores: np.ndarray  # (patterns, classes) 0 where the pattern does not predict it


@lean_kernel
def search(
    layout: IntervalLayout, criteria: Criteria, work: SearchState, matches: Matches, found: Found
) -> int:
    """Carry on from `work`, adding to `found`. Returns why it stopped, such as DONE."""
    steps = 0
    while work.progress[WAITING]:
        if steps > _STEP:
            return PAUSED
        if work.progress[FOUND] == len(found.keys):
            return NEEDS_OUTPUT
        top = work.progress[WAITING] - 1
        size = work.waiting[top, SIZE]
        work.path_keys[size - 1] = work.waiting[top, KEY]
        for label in range(len(criteria.floors)):
            work.path[size, label] = work.waiting[top, COUNTS + label]
        for label in range(work.rows.shape[1] if size == 1 else 0):
            work.rows[0, label] = work.roots[top, label]
        steps += 10
        if size < criteria.max_size and may_improve(work.path, size, criteria):
            top = _push_extensions(layout, criteria, work, matches, size, top)
            if top < 0:
                return NEEDS_ROWS
            steps += layout.sets.shape[1] * (work.rows[size - 1, -1] - work.rows[size - 1, 0])
        work.progress[WAITING] = top
        if is_kept(work.path, size, criteria, work.scores):
            row = work.progress[FOUND]
            work.progress[FOUND] += 1
            for i in range(criteria.max_size):
                found.keys[row, i] = work.path_keys[i] if i < size else -1
            for label in range(len(criteria.floors)):
                found.counts[row, label] = work.path[size, label]
                found.scores[row, label] = work.scores[label]
    return DONE


@lean
def _push_extensions(
    layout: IntervalLayout,
    criteria: Criteria,
    work: SearchState,
    matches: Matches,
    size: int,
    top: int,
) -> int:
    """Put the frequent extensions on the stack from row `top`, and return its new height.

    Matches are made only for as long as some extension may yet be frequent. Gives -1 if they
    do not fit.
    """
    classes, blocks = len(criteria.floors), layout.sets.shape[1]
    planes = work.planes[: _list_planes(work, size, blocks)]
    key, suffix, rows = work.path_keys[size - 1], work.rows[size - 1], work.rows[size]
    kept, extensible = size + 1 < criteria.max_size, False
    last_frequent = classes - 1
    while work.path[size, last_frequent] < criteria.floors[last_frequent]:
        last_frequent -= 1
    rows[0] = work.roots[0, classes] if size == 1 else suffix[classes]
    for label in range(classes):
        counts, floor, unseen = work.counts[label], criteria.floors[label], work.path[size, label]
        for plane in planes:
            for place in range(BLOCK):
                counts[np.uint64(BLOCK * plane + place)] = 0
        chosen = matches.chosen[: choose(matches, size, key, suffix[label], suffix[label + 1])]
        done, stop = 0, rows[label]
        while done < len(chosen):
            batch = _BATCH
            if label == last_frequent and not extensible:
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
            unseen -= count_keys(matches, planes, first, stop, work.byte_counts, counts)
            if not extensible and unseen < floor and (label == last_frequent or not unseen):
                reachable = 0
                for plane in planes:
                    for word in range(WORDS):
                        reachable |= bits_reaching(
                            counts, BLOCK * plane + 64 * word, floor - unseen
                        )
                if label == last_frequent and not reachable:
                    return top
                extensible = reachable != 0 and not unseen
        if kept and size > 1 and 4 * (stop - rows[label]) > 5 * work.path[size, label]:
            stop = merge_alike(matches, (size + 1) * blocks, rows[label], stop)
        rows[label + 1] = stop
    extensible = _mark_extensible(criteria, work, planes, blocks, size)
    # Nothing is pushed until nothing can fail: a retry finds this pattern on top of the stack.
    near = work.extensible[size, 0]
    if kept and extensible and not fetch_lists(layout, matches, rows[0], rows[classes], near):
        return -1
    for plane in planes:
        for word in range(WORDS * work.extensible[size, plane // blocks]):
            frequent = _frequent(criteria, work, BLOCK * plane + 64 * word)
            while frequent:
                key = BLOCK * plane + 64 * word + lowest_bit(frequent)
                work.waiting[top, SIZE], work.waiting[top, KEY] = size + 1, key
                for label in range(classes):
                    work.waiting[top, COUNTS + label] = work.counts[label, key]
                top, frequent = top + 1, frequent & (frequent - 1)
    return top


@lean
def _list_planes(work: SearchState, size: int, blocks: int) -> int:
    """An interval that lasts past the head into the suffix extends the suffix too."""
    count = 0
    for overlaps in range(size + 1):
        work.extensible[size, overlaps] = False
        if overlaps < 2 or work.extensible[size - 1, overlaps - 1]:
            for block in range(blocks):
                work.planes[count] = overlaps * blocks + block
                count += 1
    return count


@lean
def _mark_extensible(
    criteria: Criteria, work: SearchState, planes: np.ndarray, blocks: int, size: int
) -> bool:
    found = False
    for plane in planes:
        for word in range(WORDS):
            if _frequent(criteria, work, BLOCK * plane + 64 * word):
                work.extensible[size, plane // blocks] = found = True
    return found


@lean
def _frequent(criteria: Criteria, work: SearchState, first: int) -> int:
    """As bits, which of the 64 keys from `first` on are frequent in some class."""
    frequent = 0
    for label in range(len(criteria.floors)):
        frequent |= bits_reaching(work.counts[label], first, criteria.floors[label])
    return frequent
