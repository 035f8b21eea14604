"""Mining: lay the instances out, then search below each last state in parallel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import ceil, inf

import numpy as np

from forewarn.base.bits import aligned
from forewarn.base.errors import LimitError, OptionError
from forewarn.base.options import DELTA, MAX_MEMORY, MIN_SUPPORT, SIZE
from forewarn.base.parallel import parallel_map, stop_if_abandoned
from forewarn.patterns import search as dfs
from forewarn.patterns.layout import (
    BYTES_A_BLOCK,
    IntervalLayout,
    blocks_for,
    frequent_states,
    layout_of,
    pair_count,
)
from forewarn.patterns.matches import room_for_matches, usual_rows, with_more_rows
from forewarn.patterns.minimal import Criteria, design_effects
from forewarn.patterns.pattern import MAX_SIZE, Pattern
from forewarn.patterns.roots import Roots, roots_of
from forewarn.patterns.search import Found, SearchState
from forewarn.patterns.sequences import Sequences, lay_out, track_table
from forewarn.patterns.sets import BLOCK
from forewarn.states.instances import Instances
from forewarn.states.plan import Plan
from forewarn.states.records import Records
from forewarn.states.tracks import State

_BYTES_A_PATTERN = 1000  # once it is a Python object with a text
_SHARDS, _SHARD_ROWS = 8, 20_000  # so that a few long histories are laid out on every core
_TASKS, _TASK_INTERVALS = 12, 4096  # the fewest tasks, and the most recent intervals in one


@dataclass(frozen=True)
class Search:
    gap: int
    min_support: float = MIN_SUPPORT
    max_size: int = SIZE
    delta: float | None = DELTA  # None keeps every frequent pattern
    max_memory: float = MAX_MEMORY
    most_pairs: float = inf  # a caller that may settle for two states says when
    most_patterns: int | None = None  # keeps the commonest, and of equals the first

    def __post_init__(self) -> None:
        if not 0 < self.min_support <= 1:
            raise OptionError(
                f"`min_support=` is a share, above 0 and at most 1, not {self.min_support}."
            )
        if self.max_size not in range(1, MAX_SIZE + 1):
            raise OptionError(f"`max_size=` must be from 1 to {MAX_SIZE}, not {self.max_size}.")
        if self.delta is not None and not 0 < self.delta < 1:
            raise OptionError(f"`delta=` is a probability between 0 and 1, not {self.delta}.")
        if not 0 < self.max_memory < inf:
            raise OptionError(f"`max_memory=` is a number of GB above 0, not {self.max_memory}.")

    @property
    def room(self) -> int:
        return int(self.max_memory * 2**30)

    def too_large(self, what: str, remedy: str) -> LimitError:
        return LimitError(
            f"The search stopped: {what} would not fit in {self.max_memory:g} GB. "
            f"{remedy}, or raise `max_memory=`.",
            limit=self.max_memory,
        )


@dataclass(frozen=True)
class Mined:
    """Patterns as arrays, since there may be millions."""

    states: Sequence[State]  # by bit
    gap: int
    found: Found

    def __len__(self) -> int:
        return len(self.found.keys)

    def pattern(self, row: int) -> Pattern:
        bits = BLOCK * blocks_for(len(self.states))
        keys = [key for key in self.found.keys[row, ::-1].tolist() if key >= 0]
        states = tuple(self.states[key % bits] for key in keys)
        return Pattern(states, tuple(key // bits for key in keys[:-1]), self.gap)

    def patterns(self) -> list[Pattern]:
        return [self.pattern(row) for row in range(len(self))]


def mine_patterns(
    records: Records,
    vocabulary: Sequence[State],
    instances: Instances,
    labels: np.ndarray,
    search: Search,
    lookback: int | None = None,
) -> Mined:
    """Every frequent, or every minimal predictive, pattern. Labels count from 0."""
    return mine_at_gaps(records, vocabulary, instances, labels, search, [search.gap], lookback)[0]


def mine_at_gaps(
    records: Records, vocabulary: Sequence[State], instances: Instances, labels: np.ndarray,
    search: Search, gaps: Sequence[int], lookback: int | None,
) -> list[Mined]:  # fmt: skip
    """As `mine_patterns` with each gap in place of the search's, sharing the work that they can."""
    # The search can give up soonest in the class that it counts last, so the largest goes there.
    ranks = np.argsort(np.argsort(np.bincount(labels.astype(np.int64)), kind="stable"))
    labels = ranks[labels.astype(np.int64)]
    # The decimal as written: 10% of 30 is 3, which floats round up to 4.
    share = Fraction(search.min_support).limit_denominator(10**9)
    floors = np.array([max(ceil(share * int(size)), 1) for size in np.bincount(labels)])
    effects = design_effects(instances.entity, labels)
    criteria = Criteria(floors, int(search.max_size), float(search.delta or 0), effects)
    vocabulary = _within_reach(vocabulary, records, instances, labels, floors)
    try:
        by_gap = _sequences(records, Plan(vocabulary, lookback), instances, gaps, search.room // 6)
        frequent = frequent_states(by_gap[0], labels, floors, len(vocabulary))
        bits = np.full(len(vocabulary), -1, np.int32)
        bits[frequent] = np.arange(len(frequent))
        found = [_found(sequences, bits, labels, criteria, search) for sequences in by_gap]
    except MemoryError:
        what = f"the histories of {len(labels):,} instances"
        remedy = "Give fewer instances, raise `min_support=`, lower `max_size=`"
        raise search.too_large(what, remedy) from None
    states = [vocabulary[state] for state in frequent]
    return [
        Mined(states, gap, Found(keys, counts[:, ranks], scores[:, ranks]))
        for gap, (keys, counts, scores) in zip(gaps, found, strict=True)
    ]


def _found(
    sequences: list[Sequences],
    bits: np.ndarray,
    labels: np.ndarray,
    criteria: Criteria,
    search: Search,
) -> Found:
    sizes = np.bincount(labels)

    # Both read `criteria` as it is when they come to it, since its floors may rise.
    def searched() -> Iterator[Found]:
        nonlocal criteria
        roots = roots_of(sequences, bits, labels).frequent(criteria.floors)
        if criteria.max_size > 2:
            layout = layout_of(sequences, bits, search.room // 2)
            if search.most_pairs < inf and pair_count(layout, sequences) > search.most_pairs:
                criteria = criteria._replace(max_size=2)
            yield from below(layout, roots)
            return
        # A pair needs only its last interval's sets, so wide data takes a few roots at a time.
        each = BYTES_A_BLOCK * blocks_for(int(bits.max(initial=0)) + 1)
        for some in roots.split(search.room // 16 // each):
            if len((some := some.frequent(criteria.floors)).bits):
                renumbered = some._replace(heads=np.arange(len(some.heads)))
                yield from below(
                    layout_of(sequences, bits, search.room // 2, some.heads), renumbered
                )

    def below(layout: IntervalLayout, roots: Roots) -> Iterator[Found]:
        tasks = roots.split(min(len(roots.heads) // _TASKS, _TASK_INTERVALS))
        return parallel_map(
            lambda task: _search_below(layout, criteria, search, sizes, task), tasks, "Mining"
        )

    pieces, total = [], 0
    for piece in searched():
        pieces.append(piece)
        total += len(piece.keys)
        if search.most_patterns and total > search.most_patterns:
            found = _joined(pieces)
            support = (found.counts / sizes).max(axis=1)
            kept = np.sort(np.argsort(-support, kind="stable")[: search.most_patterns])
            pieces, total = [Found(*(column[kept] for column in found))], len(kept)
            if search.delta is None:  # nothing rarer can be kept now
                floors = (support[kept].min() * sizes).astype(np.int64)
                criteria = criteria._replace(floors=np.maximum(criteria.floors, floors))
        _check_count(total, search)
    return _joined([_room_for(0, criteria), *pieces])


def _joined(pieces: list[Found]) -> Found:
    return Found(*map(np.concatenate, zip(*pieces, strict=True)))


def _within_reach(
    vocabulary: Sequence[State],
    records: Records,
    instances: Instances,
    labels: np.ndarray,
    floors: np.ndarray,
) -> list[State]:
    """Without the channels that too few entities have for any pattern with them to be frequent."""
    weights = np.zeros((len(floors), instances.entity.max() + 2), np.int64)
    np.add.at(weights, (labels, instances.entity), 1)
    common = set()
    for channel in {state.track.signal.channel for state in vocabulary}:
        entity = records.rows(channel).entity
        having = np.append(entity[:1], entity[1:].compress(entity[1:] != entity[:-1]))
        if (weights.take(having, axis=1, mode="clip").sum(axis=1) >= floors).any():
            common.add(channel)
    return [state for state in vocabulary if state.track.signal.channel in common]


def _sequences(
    records: Records, plan: Plan, instances: Instances, gaps: Sequence[int], room: int
) -> list[list[Sequences]]:
    """For each gap, the instances in pieces that take at most `room` bytes together."""
    tracks, shards = track_table(plan), instances.chunks(len(plan.edges))
    share = len(instances.last_of_each().now) / (instances.entity.max() + 1)  # of the entities
    rows = int(share * sum(len(records.rows(channel).time) for channel in plan.channels))
    if (count := min(rows // _SHARD_ROWS, _SHARDS, len(instances.now))) > len(shards):
        bounds = np.arange(count + 1) * len(instances.now) // count
        shards = [instances.take(slice(*shard)) for shard in pairwise(bounds)]

    def work(shard: Instances) -> list[Sequences]:
        timeline = plan.timeline(records, shard)
        return [lay_out(timeline, plan.table, tracks, gap, room) for gap in gaps]

    pieces, taken = [], 0
    for piece in parallel_map(work, shards, "Laying out"):
        pieces.append(piece)
        if (taken := taken + sum(column.nbytes for column in piece[0])) > room:
            raise MemoryError
    return [list(each) for each in zip(*pieces, strict=True)]


def _search_below(
    layout: IntervalLayout, criteria: Criteria, search: Search, sizes: np.ndarray, roots: Roots
) -> Found:
    """`sizes` is (classes,), and has how many instances each has."""
    roots, classes = roots.frequent(criteria.floors), len(sizes)
    count, keys = len(roots.bits), BLOCK * layout.sets.shape[1] * criteria.max_size
    work = SearchState(
        progress=np.array([count, 0]),
        waiting=np.empty((count + keys * criteria.max_size, dfs.COUNTS + classes), np.int64),
        roots=roots.rows[::-1].copy(),
        path=np.zeros((criteria.max_size + 1, classes), np.int64),
        path_keys=np.zeros(criteria.max_size, np.int64),
        rows=np.zeros((criteria.max_size, classes + 1), np.int64),
        extensible=np.zeros((criteria.max_size, criteria.max_size), bool),
        planes=np.empty(keys // BLOCK, np.int64),
        byte_counts=aligned((BLOCK,), np.uint8),
        counts=aligned((classes, keys), np.int32),
        scores=np.empty(classes),
    )
    stack, work.path[0] = work.waiting[:count][::-1], sizes
    stack[:, dfs.SIZE], stack[:, dfs.KEY], stack[:, dfs.COUNTS :] = 1, roots.bits, roots.counts
    spare = usual_rows(len(roots.heads), criteria.max_size)
    matches = room_for_matches(roots.instances, roots.heads, spare, layout, criteria.max_size)
    found = _room_for(1024, criteria)
    while (status := dfs.search(layout, criteria, work, matches, found)) != dfs.DONE:
        stop_if_abandoned()
        if status == dfs.NEEDS_OUTPUT:
            _check_count(len(found.keys), search)
            found = Found(*(_grown(column, 2 * len(column)) for column in found))
        elif status == dfs.NEEDS_ROWS:
            if 2 * sum(column.nbytes for column in matches) > search.room // 4:
                raise search.too_large("one pattern's matches", "Lower `max_gap=` or `max_size=`")
            matches = with_more_rows(matches, layout)
    return Found(*(column[: work.progress[dfs.FOUND]] for column in found))


def _check_count(patterns: int, search: Search) -> None:
    if patterns * _BYTES_A_PATTERN > search.room:
        raise search.too_large(
            f"over {search.room // _BYTES_A_PATTERN:,} patterns",
            "Raise `min_support=`, lower `max_size=` or `max_gap=`",
        )


def _room_for(patterns: int, criteria: Criteria) -> Found:
    by_class = patterns, len(criteria.floors)
    keys = np.empty((patterns, criteria.max_size), np.int32)
    return Found(keys, np.empty(by_class, np.int64), np.empty(by_class))


def _grown(array: np.ndarray, rows: int) -> np.ndarray:
    grown = np.empty((rows, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
