"""Instances laid out for mining: each one's intervals in sequence order.

Every position is kept relative to its own interval, so that pieces join without renumbering.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.bits import prefetch
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.states.plan import Plan
from forewarn.states.series import earliest_seen
from forewarn.states.sorting import sort_times
from forewarn.states.timeline import StateTable, Timeline, run_ending

BYTES_AN_INTERVAL = 21
_AHEAD = 8  # rows, whose times fill a cache line


class TrackTable(NamedTuple):
    """Tracks in the order of their names."""

    signal: np.ndarray  # (tracks,)
    offset: np.ndarray  # (tracks,)
    state: np.ndarray  # [offset[track] + level]: the state at that level, or -1


class Runs(NamedTuple):
    """(runs,) scratch arrays for the intervals of one instance."""

    state: np.ndarray
    start: np.ndarray
    end: np.ndarray
    last: np.ndarray  # whether it is recent as the last of its track
    starts: np.ndarray  # sorted
    ends: np.ndarray


class Sequences(NamedTuple):
    sizes: np.ndarray  # (instances,) how many intervals each has
    overlapping: (
        np.ndarray
    )  # (instances,) whether two of one track overlap, as in new data they may
    recent: np.ndarray  # (intervals,) like the rest: whether it may end a pattern
    state: np.ndarray
    reach: np.ndarray  # the last interval to start before this one ends
    by_end: np.ndarray  # each instance's intervals, in the order of their ends
    near_from: np.ndarray  # in `by_end`, those before this interval and within the gap
    near_to: np.ndarray


def track_table(plan: Plan) -> TrackTable:
    table, cuts = plan.table, plan.edges
    signal = np.zeros(table.rank.max(initial=-1) + 1, np.int64)
    signal[table.rank] = table.signal
    ends = np.cumsum([0, *(len(cuts[number]) + 2 for number in signal)])
    offset, state = ends[:-1] + 1, np.full(ends[-1], -1, np.int32)
    for number, at in enumerate(offset[table.rank]):
        state[at + table.low[number] : at + table.high[number] + 1] = number
    return TrackTable(signal, offset, state)


def rows_seen(timeline: Timeline, tracks: TrackTable) -> np.ndarray:
    """By each instance over all tracks, which is the most intervals that it can have."""
    return (timeline.cursor - timeline.begin)[tracks.signal].sum(axis=0, dtype=np.int64)


def lay_out(
    timeline: Timeline, states: StateTable, tracks: TrackTable, gap: int, room: int
) -> Sequences:
    """Raises MemoryError before it takes more than `room` bytes."""
    seen = rows_seen(timeline, tracks)
    most, longest = min(int(seen.sum()), room // BYTES_AN_INTERVAL), int(seen.max(initial=0))
    sizes, overlapping = np.zeros(len(seen), np.int64), np.zeros(len(seen), bool)
    out = Sequences(sizes, overlapping, np.empty(most, bool), *np.empty((5, most), np.int32))
    runs = Runs(*np.empty((6, longest), np.int64))
    size = _lay_out(timeline, states, tracks, gap, runs, np.empty(6 * longest + 1, np.int32), out)
    if size < 0:
        raise MemoryError
    return Sequences(sizes, overlapping, *(column[:size] for column in out[2:]))


@lean_kernel
def _lay_out(
    timeline: Timeline,
    states: StateTable,
    tracks: TrackTable,
    gap: int,
    runs: Runs,
    scratch: np.ndarray,
    out: Sequences,
) -> int:
    """Returns how many intervals there are, or -1 if they do not fit."""
    longest, base = len(runs.state), 0
    order, ending = scratch[:longest], scratch[longest : 2 * longest]
    place, spare = scratch[2 * longest : 3 * longest], scratch[3 * longest :]
    for instance in range(len(timeline.now)):
        now, size, overlapping = timeline.now[instance], 0, False
        for track in range(len(tracks.signal)):
            signal = tracks.signal[track]
            above = cursor = wide(timeline.cursor[signal, instance])
            later = now + 1
            # The walk goes backward, so the processor does not foresee the next entity's rows.
            for column in (timeline.start, timeline.end):
                prefetch(column, cursor + _AHEAD)
                prefetch(column, cursor + 2 * _AHEAD)
            prefetch(timeline.level, cursor + 2 * _AHEAD)
            prefetch(timeline.streak, cursor + 2 * _AHEAD)
            while above > timeline.begin[signal, instance]:
                row = above - 1
                state = wide(tracks.state[tracks.offset[track] + timeline.level[row]])
                if state < 0:
                    above = timeline.streak[row]
                    continue
                above, start, end = run_ending(timeline, states, state, instance, row)
                runs.state[size], runs.start[size], runs.end[size] = state, start, end
                runs.last[size] = states.lasts[state] and row + 1 == cursor
                overlapping, later = overlapping | (end >= later), start
                size += end >= earliest_seen(now, states.memory[state])
        if base + size > len(out.recent):
            return -1

        # Both sorts are stable, so ties fall to the end and then to the track.
        for i in range(size):
            order[i] = i
        sort_times(order[:size], runs.end[:size], ending[:size], spare)
        sort_times(ending[:size], runs.start[:size], order[:size], spare)
        for i in range(size):
            place[np.uint64(order[i])] = i
            runs.starts[i] = runs.start[np.uint64(order[i])]
            runs.ends[i] = runs.end[np.uint64(ending[i])]
        _merge(runs, size, gap, out.near_from[base:], spare)
        _merge(runs, size, wide(0), out.near_to[base:], spare)
        for i in range(size):
            run, at = np.uint64(order[i]), np.uint64(base + i)
            out.state[at] = runs.state[run]
            out.recent[at] = runs.last[run] | (runs.end[run] >= now - gap)
            out.by_end[at] = place[np.uint64(ending[i])] - i
        for i in range(size):
            ended = i + out.by_end[np.uint64(base + i)]
            out.reach[np.uint64(base + ended)] = spare[i] - 1 - ended
        out.sizes[instance], out.overlapping[instance] = size, overlapping
        base += size
    return base


@lean
def _merge(runs: Runs, size: int, gap: int, ended: np.ndarray, started: np.ndarray) -> None:
    """Merge the sorted starts and ends, with no branch that the times decide.

    ended[i] + i is how many ends lie over `gap` before start i. started[j] is how many starts lie
    at most `gap` after end j.
    """
    start = end = 0
    while start < size:
        ended[np.uint64(start)], started[np.uint64(end)] = end - start, start
        over = runs.ends[np.uint64(end)] < runs.starts[np.uint64(start)] - gap
        start, end = start + 1 - over, end + over
    for rest in range(end, size):
        started[np.uint64(rest)] = size
