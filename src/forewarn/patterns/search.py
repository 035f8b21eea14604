"""The depth-first search below one last state, growing patterns backward in time.

It keeps all its state in arrays and pauses often, so that Python can stop it or give it more room.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.bits import bits_reaching, popcount
from forewarn.base.kernel import lean, lean_kernel
from forewarn.patterns.layout import Layout
from forewarn.patterns.matches import append_if_new, count_extensions, note_extensions, width_of
from forewarn.patterns.minimal import Rules, is_kept, may_improve

DONE, PAUSED, NEEDS_ARENA, NEEDS_OUTPUT = range(4)
# The columns of a waiting pattern. Its count in each class follows.
SIZE, KEY, MATCHES_FROM, MATCHES_TO, COUNTS = range(5)
# The slots of `Work.progress`.
WAITING, FOUND = range(2)

_STEP = 4_000_000  # words of matches between pauses


class Work(NamedTuple):
    progress: np.ndarray
    waiting: np.ndarray  # a stack of frequent patterns
    arena: np.ndarray  # their matches, stacked likewise
    notes: np.ndarray  # new matches, before they are grouped by pattern
    path: np.ndarray  # [size]: the counts of the current pattern's suffix of that size
    path_keys: np.ndarray  # [size - 1]: the extension that made that suffix
    counts: np.ndarray  # [class, key]: of the current pattern's extensions
    counted: np.ndarray  # [class]: whether those counts are whole
    child: np.ndarray  # [key]: where that extension waits, or -1
    keys: np.ndarray  # scratch, all zero between uses
    wanted: np.ndarray  # the keys that have a child, as bits
    ahead: np.ndarray  # scratch
    scores: np.ndarray  # of the current pattern, for each class


class Found(NamedTuple):
    """A row for each pattern."""

    keys: np.ndarray  # from the last state backward, padded with -1
    counts: np.ndarray
    scores: np.ndarray  # for each class; 0 where the pattern does not predict it


@lean_kernel
def search(layout: Layout, rules: Rules, work: Work, found: Found) -> int:
    steps = 0
    while work.progress[WAITING]:
        if steps > _STEP:
            return PAUSED
        if work.progress[FOUND] == len(found.keys):
            return NEEDS_OUTPUT
        # A pattern's row stays on the stack below its extensions, marked as spent by size 0.
        top = work.progress[WAITING]
        node = work.waiting[top - 1]
        size = node[SIZE]
        if size == 0:
            work.progress[WAITING] -= 1
            continue
        work.path_keys[size - 1] = node[KEY]
        for label in range(len(rules.floors)):
            work.path[size, label] = node[COUNTS + label]
        matches = work.arena[node[MATCHES_FROM] : node[MATCHES_TO]]
        steps += 100 + len(matches)
        if size < rules.max_size and may_improve(work.path, size, rules):
            stop = _push_extensions(layout, rules, work, matches, size, top)
            if (
                stop > top
                and size + 1 < rules.max_size
                and not _extend(layout, work, matches, size, top, stop)
            ):
                return NEEDS_ARENA
            work.progress[WAITING] = stop
        node[SIZE] = 0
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
    layout: Layout, rules: Rules, work: Work, matches: np.ndarray, size: int, top: int
) -> int:
    """Put the frequent extensions on the stack from row `top`, and return its new height."""
    keys, stop = 64 * len(work.ahead) * (size + 1), top
    for key in range(keys):
        work.child[key] = -1
    for word in range(keys // 64):
        work.wanted[word] = 0
    # A class that cannot make an extension frequent is counted in full only if another does.
    for again in (False, True):
        for label in range(len(rules.floors)):
            floor, counts = rules.floors[label], work.counts[label]
            instances = work.path[size, label]
            if not again and instances < floor:
                work.counted[label] = False
                continue
            if again and (work.counted[label] or stop == top):
                continue
            spare = instances if again else instances - floor
            work.counted[label] = count_extensions(
                layout, matches, size, label, spare, work.keys, counts
            )
            for word in range(keys // 64):
                new = bits_reaching(counts, 64 * word, floor) & ~work.wanted[word]
                work.wanted[word] |= new
                while new:
                    key, new = 64 * word + popcount(~new & (new - 1)), new & (new - 1)
                    work.child[key] = stop
                    work.waiting[stop, SIZE], work.waiting[stop, KEY] = size + 1, key
                    work.waiting[stop, MATCHES_FROM] = work.waiting[stop, MATCHES_TO] = 0
                    stop += 1
    for row in range(top, stop):
        for label in range(len(rules.floors)):
            work.waiting[row, COUNTS + label] = work.counts[label, work.waiting[row, KEY]]
    return stop


@lean
def _extend(
    layout: Layout, work: Work, matches: np.ndarray, size: int, top: int, stop: int
) -> bool:
    """Stack the matches of the extensions in rows `top` to `stop`, if there is room."""
    waiting, notes, width = work.waiting, work.notes, width_of(layout, size + 1)
    noted = note_extensions(layout, matches, size, work.child, work.ahead, notes)
    free = waiting[top - 1, MATCHES_TO]
    if noted < 0 or free + noted > len(work.arena):
        return False
    for at in range(0, noted, 1 + width):
        waiting[notes[at], MATCHES_TO] += width
    for row in range(top, stop):
        room = waiting[row, MATCHES_TO]
        waiting[row, MATCHES_FROM] = waiting[row, MATCHES_TO] = free
        free += room
    for at in range(0, noted, 1 + width):
        child, match = waiting[notes[at]], notes[at + 1 : at + 1 + width]
        child[MATCHES_TO] = append_if_new(match, work.arena, child[MATCHES_FROM], child[MATCHES_TO])
    return True
