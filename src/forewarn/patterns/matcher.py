"""Which patterns hold in which instances, and by which intervals."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.base.parallel import parallel_map
from forewarn.patterns.bulk import BulkMatcher
from forewarn.patterns.pattern import Pattern, PatternTable, overlap_count
from forewarn.states.instances import Instances
from forewarn.states.plan import Plan
from forewarn.states.records import Records
from forewarn.states.series import Series
from forewarn.states.timeline import StateTable, Timeline, latest_row, recent_since, run_ending
from forewarn.states.tracks import Channel, State

_MANY = 1_000  # patterns, from which they may be matched in bulk


class Match(NamedTuple):
    """(places,) arrays: the run that fills each place of each pattern."""

    first_row: np.ndarray
    start: np.ndarray
    end: np.ndarray


class Matcher:
    def __init__(self, records: Records, patterns: Sequence[Pattern], lookback: int | None) -> None:
        numbers: dict[State, int] = {}
        placed = [
            numbers.setdefault(s, len(numbers)) for pattern in patterns for s in pattern.states
        ]
        self.plan = Plan(list(numbers), lookback)
        self.records = records
        offsets = np.cumsum([0, *(len(pattern.states) for pattern in patterns)])
        state = np.array(placed, np.int64)
        overlaps = np.array([n for pattern in patterns for n in (*pattern.overlaps, 0)], np.int64)
        gap = np.array([pattern.gap for pattern in patterns], np.int64)
        momentary = np.array([pattern.momentary for pattern in patterns], bool)
        order = np.lexsort((state[offsets[1:] - 1], gap))
        self.table = PatternTable(offsets, state, overlaps, gap, momentary, order)
        many = len(patterns) >= _MANY and BulkMatcher.suits(self.table, numbers)
        self._bulk = BulkMatcher(self.table, self.plan) if many else None

    def on(self, records: Records) -> "Matcher":
        """The same patterns in other records, at no cost."""
        other = copy(self)
        other.records = records
        return other

    def chunks(self, instances: Instances) -> list[Instances]:
        return instances.chunks(len(self.plan.edges) + len(self.table.gap) // 8)

    def holds(self, instances: Instances, stage: str | None = None) -> np.ndarray:
        """Booleans by pattern and instance."""
        return np.hstack(list(parallel_map(self.holds_in_chunk, self.chunks(instances), stage)))

    def holds_in_chunk(self, instances: Instances) -> np.ndarray:
        timeline = self.plan.timeline(self.records, instances)
        holds = self._bulk.holds(timeline) if self._bulk else None
        return self._run(timeline)[0] if holds is None else holds

    def witnesses(
        self, instance: Instances, seen: dict[Channel, Series]
    ) -> dict[int, list[tuple[int, int]]]:
        """For each pattern that holds in one instance, the start and end of each state's run."""
        holds, match = self._run(self.plan.timeline(self.records, instance, seen))
        runs, offsets = (
            list(zip(match.start.tolist(), match.end.tolist(), strict=True)),
            self.table.offsets,
        )
        return {p: runs[offsets[p] : offsets[p + 1]] for p in np.flatnonzero(holds).tolist()}

    def _run(self, timeline: Timeline) -> tuple[np.ndarray, Match]:
        size = len(timeline.now)
        holds = np.zeros((len(self.table.gap), size), bool)
        match = Match(*np.zeros((3, len(self.table.state)), np.int64))
        live = np.empty((2, size), np.int64)
        _match_all(timeline, self.plan.table, self.table, live, match, holds)
        return holds, match


@lean_kernel
def _match_all(
    timeline: Timeline,
    states: StateTable,
    patterns: PatternTable,
    live: np.ndarray,
    match: Match,
    holds: np.ndarray,
) -> None:
    """Fill the (patterns, instances) `holds`.

    The (2, instances) `live` is scratch: those in which the last state is recent, and since when.
    A lone instance always takes the full search, which leaves its runs in `match`.
    """
    last_state, gap, count = -1, -1, 0
    for pattern in patterns.order:
        last = patterns.offsets[pattern + 1] - 1
        if patterns.momentary[pattern] and len(timeline.now) > 1:
            _all_now(
                timeline,
                states,
                patterns.state[patterns.offsets[pattern] : last + 1],
                holds[pattern],
            )
            continue
        if patterns.state[last] != last_state or patterns.gap[pattern] != gap:
            last_state, gap, count = patterns.state[last], patterns.gap[pattern], 0
            for instance in range(len(timeline.now)):
                since = recent_since(timeline, states, last_state, instance, gap)
                above = wide(timeline.cursor[states.signal[last_state], instance])
                live[0, count], live[1, count] = instance, since
                count += latest_row(timeline, states, last_state, instance, above, since) >= 0
        settled = patterns.offsets[pattern] == last and len(timeline.now) > 1
        for i in range(count):
            holds[pattern, live[0, i]] = settled or _search(
                timeline, states, patterns, pattern, live[0, i], live[1, i], match
            )


@lean
def _all_now(
    timeline: Timeline, states: StateTable, required: np.ndarray, holds: np.ndarray
) -> None:
    """A summary has one row for each instance, in order, so a conjunction is a plain sweep."""
    for instance in range(len(holds)):
        holds[instance] = True
    for state in required:
        low, high = states.low[state], states.high[state]
        levels = timeline.level[timeline.begin[states.signal[state], 0] :]
        for instance in range(len(holds)):
            holds[instance] &= (low <= levels[instance]) & (levels[instance] <= high)


@lean
def _search(
    timeline: Timeline,
    states: StateTable,
    patterns: PatternTable,
    pattern: int,
    instance: int,
    since: int,
    match: Match,
) -> bool:
    """Try every choice of runs, from the last state backward and from the latest run backward."""
    first, last = patterns.offsets[pattern], patterns.offsets[pattern + 1] - 1
    place = last
    match.first_row[place] = timeline.cursor[states.signal[patterns.state[place]], instance]
    while place <= last:
        state = patterns.state[place]
        earliest = since
        if place < last:
            earliest = match.start[place + 1] - patterns.gap[pattern]
            if patterns.overlaps[place]:
                earliest = match.start[place + patterns.overlaps[place]]
        row = latest_row(timeline, states, state, instance, match.first_row[place], earliest)
        if row < 0:
            place += 1
            continue
        match.first_row[place], start, end = run_ending(timeline, states, state, instance, row)
        match.start[place], match.end[place] = start, end
        if place < last:
            ahead = start < match.start[place + 1]
            if start == match.start[place + 1]:
                ahead = end < match.end[place + 1] or (
                    end == match.end[place + 1]
                    and states.rank[state] < states.rank[patterns.state[place + 1]]
                )
            overlaps = overlap_count(match.start, place + 1, last - place, end)
            if not ahead or overlaps != patterns.overlaps[place]:
                continue
        if place == first:
            return True
        place -= 1
        match.first_row[place] = timeline.cursor[states.signal[patterns.state[place]], instance]
    return False
