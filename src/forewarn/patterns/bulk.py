"""Matching thousands of patterns as the miner finds them: each from the matches of its suffix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.patterns.layout import Layout, blocks_for, layout_of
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
from forewarn.patterns.pattern import Pattern
from forewarn.patterns.sequences import lay_out, rows_seen, track_table
from forewarn.patterns.sets import BLOCK
from forewarn.states.plan import Plan
from forewarn.states.timeline import Timeline
from forewarn.states.tracks import State

_LEAST_INSTANCES = 100  # fewer would not repay compiling
_PATTERNS_A_ROW = 3  # tried one by one in the time that laying out one row takes
_ROOM = 2**28  # bytes for each stage


class Tree(NamedTuple):
    """Every suffix of the patterns, each followed by those that extend it."""

    size: np.ndarray
    key: np.ndarray
    pattern: np.ndarray  # or -1 if it is only a suffix
    height: np.ndarray  # how many states its longest extension adds


class BulkMatcher:
    def __init__(self, patterns: Sequence[Pattern], bits: dict[State, int], plan: Plan) -> None:
        """The patterns share a gap, and `bits` numbers the states as the plan does."""
        self._gap, self._count = patterns[0].gap, len(patterns)
        self._states, self._tracks = plan.table, track_table(plan)
        self._tree = _tree_of(patterns, bits)

    @staticmethod
    def suits(patterns: Sequence[Pattern], bits: dict[State, int]) -> bool:
        tracks = {state.track for state in bits}
        return (
            len({pattern.gap for pattern in patterns}) == 1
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
            if sequences.tangled.any():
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


def _tree_of(patterns: Sequence[Pattern], bits: dict[State, int]) -> Tree:
    width, heights = BLOCK * blocks_for(len(bits)), dict[tuple[int, ...], int]()
    ends: dict[tuple[int, ...], list[int]] = {}
    for number, pattern in enumerate(patterns):
        steps = zip(pattern.states, (*pattern.overlaps, 0), strict=True)
        path = tuple(width * overlaps + bits[state] for state, overlaps in steps)[::-1]
        ends.setdefault(path, []).append(number)
        for size in range(1, len(path) + 1):
            heights[path[:size]] = max(heights.get(path[:size], 0), len(path) - size)
    nodes = [
        (len(path), path[-1], number, heights[path])
        for path in sorted(heights)
        for number in ends.get(path, [-1])
    ]
    return Tree(*np.array(nodes).T.copy())


@lean_kernel
def _match_tree(
    layout: Layout,
    tree: Tree,
    roots: np.ndarray,
    stops: np.ndarray,
    matches: Matches,
    holds: np.ndarray,
) -> bool:
    """`stops[s]` is the end of the matches of the suffix of size s. False if they do not fit."""
    stops[0] = roots[-1]
    for node in range(len(tree.size)):
        size, key = tree.size[node], tree.key[node]
        first = stops[size - 1]
        low, high = (roots[key], roots[key + 1]) if size == 1 else (stops[size - 2], first)
        chosen = matches.chosen[: choose(matches, size, key, low, high)]
        if tree.pattern[node] >= 0:
            own = holds[tree.pattern[node]]
            for row in chosen:
                own[np.uint64(matches.instance[np.uint64(row)])] = True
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
