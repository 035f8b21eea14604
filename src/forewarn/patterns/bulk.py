"""Matching thousands of patterns as the miner finds them: each from the matches of its suffix."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.patterns.layout import IntervalLayout, blocks_for, layout_of
from forewarn.patterns.matches import (
    Matches,
    choose,
    extend,
    fetch_lists,
    merge_alike,
    recent_by_state,
    room_for_matches,
    usual_rows,
)
from forewarn.patterns.pattern import PatternTable
from forewarn.patterns.sequences import lay_out, rows_seen, track_table
from forewarn.patterns.sets import BLOCK
from forewarn.states.plan import Plan
from forewarn.states.timeline import Timeline
from forewarn.states.tracks import State

_LEAST_INSTANCES = 100  # fewer would not repay compiling
_PATTERNS_A_ROW = 3  # tried one by one in the time that laying out one row takes
_ROOM = 2**28  # bytes for each stage


class SuffixTree(NamedTuple):
    """Every suffix of the patterns, as (nodes,) arrays in depth-first order."""

    size: np.ndarray  # its states
    key: np.ndarray  # of the extension that makes it, as in matches.py
    pattern: np.ndarray  # or -1 if it is only a suffix
    height: np.ndarray  # how many states its longest extension adds


class BulkMatcher:
    def __init__(self, patterns: PatternTable, plan: Plan) -> None:
        """The patterns share a gap, and number their states as the plan does."""
        self._gap, self._count = int(patterns.gap[0]), len(patterns.gap)
        self._states, self._tracks = plan.table, track_table(plan)
        self._tree = _tree_of(patterns, BLOCK * blocks_for(len(plan.table.signal)))

    @staticmethod
    def suits(patterns: PatternTable, states: Iterable[State]) -> bool:
        tracks = {state.track for state in states}
        return (
            len(np.unique(patterns.gap)) == 1
            and len({track.name for track in tracks}) == len(tracks)
            and not any(track.signal.summarises for track in tracks)
        )

    def holds(self, timeline: Timeline) -> np.ndarray | None:
        """Booleans by pattern and instance, or None where they are better tried one by one."""
        size, rows = len(timeline.now), rows_seen(timeline, self._tracks).sum()
        if size < _LEAST_INSTANCES or _PATTERNS_A_ROW * rows > self._count * size:
            return None
        bits = np.arange(len(self._states.signal), dtype=np.int32)
        try:
            sequences = lay_out(timeline, self._states, self._tracks, self._gap, _ROOM)
            if sequences.overlapping.any():
                return None
            layout = layout_of([sequences], bits, _ROOM)
        except MemoryError:
            return None
        instances, heads, roots = recent_by_state([sequences], bits, np.arange(size))
        holds, longest = np.zeros((self._count, size), bool), int(self._tree.size.max())
        spare = usual_rows(int(np.diff(roots).max()), longest)
        while True:
            matches = room_for_matches(instances, heads, spare, layout, longest)
            if _match_tree(layout, self._tree, roots, np.empty(longest + 1, int), matches, holds):
                return holds
            if 4 * sum(column.nbytes for column in matches) > _ROOM:
                return None
            spare = 4 * len(matches.head)


def _tree_of(patterns: PatternTable, width: int) -> SuffixTree:
    """Each place of a pattern is where one of its suffixes begins."""
    sizes = np.diff(patterns.offsets)
    pattern = np.repeat(np.arange(len(sizes)), sizes)
    stop, keys = patterns.offsets[1:][pattern], width * patterns.overlaps + patterns.state
    size = stop - np.arange(len(stop))
    paths = np.array(
        [np.where(size > i, keys.take(stop - 1 - i, mode="clip"), -1) for i in range(sizes.max())]
    )
    height = sizes[pattern] - size
    order = np.lexsort((height, *paths[::-1]))
    paths, height = paths[:, order], height[order]
    # Of equal suffixes, those that are patterns stay, and the last, which has the most height.
    last = np.append((paths[:, 1:] != paths[:, :-1]).any(axis=0), True)
    columns = size[order], keys[order], np.where(height, -1, pattern[order]), height
    return SuffixTree(*(column[last | (height == 0)] for column in columns))


@lean_kernel
def _match_tree(
    layout: IntervalLayout,
    tree: SuffixTree,
    roots: np.ndarray,
    stops: np.ndarray,
    matches: Matches,
    holds: np.ndarray,
) -> bool:
    """Fill the (patterns, instances) `holds`. Returns False if the matches do not fit.

    State s alone has the matches from roots[s] to roots[s + 1]. `stops` is scratch: for each size,
    the end of the matches of the current suffix of that size.
    """
    stops[0] = roots[-1]
    for node in range(len(tree.size)):
        size, key = tree.size[node], tree.key[node]
        first = stops[size - 1]
        low, high = (roots[key], roots[key + 1]) if size == 1 else (stops[size - 2], first)
        chosen = matches.chosen[: choose(matches, size, key, low, high)]
        if tree.pattern[node] >= 0:
            matched = holds[tree.pattern[node]]
            for row in chosen:
                matched[np.uint64(matches.instance[np.uint64(row)])] = True
        if tree.height[node]:
            stop = extend(layout, matches, size, key, chosen, first)
            if stop < 0:
                return False
            if tree.height[node] > 1:
                stop = merge_alike(matches, (size + 1) * layout.sets.shape[1], first, stop)
                if not fetch_lists(layout, matches, first, stop, np.bool_(True)):
                    return False
            stops[size] = stop
    return True
