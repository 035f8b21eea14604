"""Lasting changes as they happen: each look uses only the days before it, and is never revised."""

import numpy as np

from forewarn.changes.evidence import Noise, Sums
from forewarn.changes.facets import Daily
from forewarn.changes.steps import (
    BASELINE,
    LASTING,
    LEAST_ACTIVE_DAYS,
    Step,
    onset,
    outlasts_blips,
)  # fmt: skip
from forewarn.changes.weeks import week_starts, weekly

MEMORY = 104  # weeks that a look goes back
_CHANCES = 290  # of a false step in a year of looks. Measured: see docs/benchmarks/changes.md
_WARM = 100  # within this factor of an alarm, look again tomorrow and not next week

# The budget is spent where an alarm is both timely and sure: on starts five or six weeks back,
# or as far back as a sparse log needs to gather some activity. Other starts need more evidence.
_TIMELY, _OLDEST, _ENOUGH_ACTIVITY = 6, 16, 120
_HASTY, _PATIENT, _BELATED = 10, 30, 1e5


def as_it_happens(daily: Daily, false_alarms: float) -> list[Step]:
    steps: list[Step] = []
    active = np.cumsum(daily.activity > 0)
    today = 7 * (BASELINE + LASTING)
    while today <= len(daily.observed):
        step, warm = None, False
        if active[today - 1] >= LEAST_ACTIVE_DAYS:
            step, warm = _look(daily, today, steps, false_alarms)
        if step:
            steps.append(step)
        today += 1 if warm else 7
    return steps


def _look(daily: Daily, today: int, steps: list[Step], limit: float) -> tuple[Step | None, bool]:
    """The step that is sure by `today`, if any, and whether one nearly is."""
    starts = week_starts(daily.observed, today)[-MEMORY:]
    count = len(starts)
    known = sorted({0, *starts.searchsorted([step.start - 3 for step in steps]).tolist()})
    first = known[-1]
    cuts = np.arange(max(first + LASTING, BASELINE, count - _OLDEST), count - LASTING + 1)
    if not len(cuts):
        return None, False
    weeks = weekly(daily, starts)
    sums = Sums.of(weeks)
    squares = sums.contrast(first, cuts, cuts, count)
    rough = Noise.of(weeks, [*known, count]).p_values(squares.max(0))
    suspects = np.flatnonzero((rough < 0.02) & (daily.budget > 0))
    best_cuts = cuts[squares.argmax(0)]

    warm, sure = False, []
    for cut in np.unique(best_cuts[suspects]):
        old, new = range(first, cut), range(cut, count)
        noise = Noise.of(weeks, [*known, cut, count])
        if first:
            noise = noise.near(weeks, [first, cut, count])
        p = noise.p_values(squares[cut - cuts[0]], min(len(old), len(new)))
        facets = suspects[best_cuts[suspects] == cut]
        pace = daily.activity[starts[first] : today].sum() / (count - first)
        chance = p[facets] * _CHANCES / daily.budget[facets] * _penalty(len(new), pace)
        warm |= chance.min() < _WARM * limit
        if chance.min() < limit:
            holds = (chance < limit) & outlasts_blips(sums, noise, old, new)[facets]
            sure += [
                (each, facet, cut) for each, facet in zip(chance[holds], facets[holds], strict=True)
            ]
    if not sure:
        return None, warm
    least, facet, cut = min(sure)
    since = steps[-1].start if steps else 0
    sides = range(starts[first], starts[cut]), range(starts[cut], today)
    start = onset(daily, facet, *sides, range(starts[cut - 2], starts[cut + 1]))
    if today - start < 7 * LASTING:
        return None, True
    return Step.between(daily, (since, start, today), today, facet, least), False


def _penalty(age: int, pace: float) -> float:
    """How much more evidence a start `age` weeks back needs, at `pace` activity a week."""
    if age == LASTING:
        return _HASTY
    if age <= _TIMELY:
        return 1
    return _PATIENT if age * pace <= _ENOUGH_ACTIVITY else _BELATED
