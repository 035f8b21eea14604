"""Instances laid out for mining: each one's intervals in sequence order.

Every position is kept relative to its own interval, so that pieces join without renumbering.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel, wide
from forewarn.states.instances import Instances
from forewarn.states.plan import Plan
from forewarn.states.records import Records
from forewarn.states.series import horizon
from forewarn.states.sorting import sort_by
from forewarn.states.timeline import StateTable, Timeline, run_ending

BYTES_AN_INTERVAL = 21


class TrackTable(NamedTuple):
    """Tracks in the order of their names."""

    signal: np.ndarray
    offset: np.ndarray
    state: np.ndarray  # [offset[track] + level]: the state at that level, or -1


class Runs(NamedTuple):
    state: np.ndarray
    start: np.ndarray
    end: np.ndarray
    last: np.ndarray  # whether it is recent as the last of its track


class Sequences(NamedTuple):
    sizes: np.ndarray  # intervals in each instance
    recent: np.ndarray
    state: np.ndarray
    reach: np.ndarray  # the last interval to start before this one ends
    by_end: np.ndarray  # each instance's intervals, in the order of their ends
    near_from: np.ndarray  # in `by_end`, those before this interval and within the gap
    near_to: np.ndarray


def track_table(plan: Plan) -> TrackTable:
    table, cuts = plan.table, plan.edges
    signal = np.zeros(table.rank.max(initial=-1) + 1, np.int64)
    signal[table.rank] = table.signal
    ends = np.cumsum([0, *(len(cuts[own]) + 2 for own in signal)])
    offset, state = ends[:-1] + 1, np.full(ends[-1], -1, np.int32)
    for number, at in enumerate(offset[table.rank]):
        state[at + table.low[number] : at + table.high[number] + 1] = number
    return TrackTable(signal, offset, state)


def lay_out(
    records: Records, plan: Plan, tracks: TrackTable, gap: int, room: int, shard: Instances
) -> Sequences:
    """Raises MemoryError before it takes more than `room` bytes."""
    timeline = plan.timeline(records, shard)
    seen = (timeline.cursor - timeline.begin)[tracks.signal].sum(axis=0, dtype=np.int64)
    most, longest = min(int(seen.sum()), room // BYTES_AN_INTERVAL), int(seen.max(initial=0))
    sizes = np.zeros(len(shard.now), np.int64)
    out = Sequences(sizes, np.empty(most, bool), *np.empty((5, most), np.int32))
    runs = Runs(*np.empty((4, longest), np.int64))
    size = _lay_out(timeline, plan.table, tracks, gap, runs, np.empty((4, longest), np.int32), out)
    if size < 0:
        raise MemoryError
    return Sequences(sizes, *(column[:size] for column in out[1:]))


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
    order, ending, place, spare = scratch[0], scratch[1], scratch[2], scratch[3]
    base = 0
    for instance in range(len(timeline.now)):
        now, size = timeline.now[instance], 0
        for track in range(len(tracks.signal)):
            signal = tracks.signal[track]
            first = size
            above = cursor = wide(timeline.cursor[signal, instance])
            while above > timeline.begin[signal, instance]:
                row = above - 1
                state = wide(tracks.state[tracks.offset[track] + timeline.level[row]])
                if state < 0:
                    above = timeline.streak[row]
                    continue
                above, start, end = run_ending(timeline, states, state, instance, row)
                runs.state[size], runs.start[size], runs.end[size] = state, start, end
                runs.last[size] = states.lasts[state] and row + 1 == cursor
                size += end >= horizon(now, states.memory[state])
            # They were found backward, and sort faster forward.
            for run in range(first, size):
                order[run] = first + size - 1 - run
        if base + size > len(out.recent):
            return -1

        sort_by(order[:size], runs.start, runs.end, spare)
        for i in range(size):
            ending[i], place[order[i]] = order[i], i
        sort_by(ending[:size], runs.end, runs.end, spare)
        near_from = near_to = reach = 0
        for i in range(size):
            run = order[i]
            while runs.end[ending[near_to]] < runs.start[run]:
                near_to += 1
            while runs.end[ending[near_from]] < runs.start[run] - gap:
                near_from += 1
            out.near_from[base + i], out.near_to[base + i] = near_from - i, near_to - i
            out.state[base + i] = runs.state[run]
            out.recent[base + i] = runs.last[run] or runs.end[run] >= now - gap

            run = ending[i]
            while reach + 1 < size and runs.start[order[reach + 1]] <= runs.end[run]:
                reach += 1
            out.by_end[base + i], out.reach[base + place[run]] = place[run] - i, reach - place[run]
        out.sizes[instance] = size
        base += size
    return base
