"""The timeline: each signal's rows as levels, and each instance as a cursor into them.

A level is a value's rank among its signal's cuts, and a state is a range of levels, so further
thresholds on a signal cost no storage.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, wide
from forewarn.states.series import earliest_seen


class StateTable(NamedTuple):
    """(states,) arrays: what kernels need to find each state's runs."""

    signal: np.ndarray  # its signal's number in the timeline
    low: np.ndarray  # its lowest level
    high: np.ndarray  # its highest
    memory: np.ndarray  # how far back an instance sees it
    joins: np.ndarray  # whether successive rows are one run
    lasts: np.ndarray  # whether it stays recent as the last of its track
    rank: np.ndarray  # of its track's name, which settles ties in a sequence


class Timeline(NamedTuple):
    """The rows of all signals, end to end. A streak is an unbroken stretch of rows of one level."""

    now: np.ndarray  # (instances,)
    summary_rows: int  # the first rows are summaries at their instance's moment, and keep no times
    begin: np.ndarray  # (signals, instances) the first row that the instance sees
    cursor: np.ndarray  # (signals, instances) one past the last
    start: np.ndarray  # (rows,) like the rest: the row's time
    end: np.ndarray  # of the row's streak so far
    until: np.ndarray  # the latest end so far, at any level
    level: np.ndarray  # -1 for no value
    streak: np.ndarray  # the first row of the row's streak


@lean
def latest_row(
    timeline: Timeline, states: StateTable, state: int, instance: int, above: int, earliest: int
) -> int:
    """The last row of the state's last run below `above` to end at `earliest` or later, or -1."""
    begin = timeline.begin[states.signal[state], instance]
    earliest = max(earliest, earliest_seen(timeline.now[instance], states.memory[state]))
    row = above - 1
    if begin <= row < timeline.summary_rows:
        inside = states.low[state] <= timeline.level[row] <= states.high[state]
        return row if inside and timeline.now[instance] >= earliest else -1
    while row >= begin and timeline.until[row] >= earliest:
        inside = states.low[state] <= timeline.level[row] <= states.high[state]
        if inside and timeline.end[row] >= earliest:
            return row
        row = timeline.streak[row] - 1
    return -1


@lean
def run_ending(
    timeline: Timeline, states: StateTable, state: int, instance: int, row: int
) -> tuple[int, int, int]:
    """The first row, the start and the end of the state's run that ends with `row`."""
    begin, now = timeline.begin[states.signal[state], instance], timeline.now[instance]
    if row < timeline.summary_rows:
        return row, now, now
    first = wide(timeline.streak[row])
    while (
        states.joins[state]
        and first > begin
        and states.low[state] <= timeline.level[first - 1] <= states.high[state]
    ):
        first = timeline.streak[first - 1]
    first = max(first, begin)
    start = max(timeline.start[first], earliest_seen(now, states.memory[state]))
    return first, start, min(timeline.end[row], now)


@lean
def recent_since(
    timeline: Timeline, states: StateTable, state: int, instance: int, gap: int
) -> int:
    """The earliest end at which a run of this state counts as recent."""
    signal, since = states.signal[state], timeline.now[instance] - gap
    last = timeline.cursor[signal, instance] - 1
    if (
        states.lasts[state]
        and last >= max(timeline.begin[signal, instance], timeline.summary_rows)
        and states.low[state] <= timeline.level[last] <= states.high[state]
    ):
        return min(since, timeline.end[last])
    return since
