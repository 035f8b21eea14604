"""Lasting changes as they happen: each look uses only the days before it, and is never revised."""

import numpy as np

from forewarn.changes.evidence import Noise, Sums, rough_p_values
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
_CHANCES = 170  # of a false step in a year of looks. Measured: see docs/benchmarks/changes.md
_WARM = 100  # within this factor of an alarm, look again tomorrow and not next week
_COLD = 0.02  # with every p-value above this, nothing can be sure within two weeks

# The budget is spent where an alarm is both timely and sure: on starts five or six weeks back,
# or as far back as a sparse log needs to gather some activity. Other starts need more evidence.
_TIMELY, _OLDEST, _ENOUGH_ACTIVITY = 6, 16, 120
_HASTY, _PATIENT, _BELATED = 10, 30, 1e8

# A change too faint to report in time would blur the baseline and hide the next one. So every
# few weeks the past is searched for one, and the baseline then begins there.
_REVIEW, _FAINT = 8, 1e-4  # weeks between searches, and the p-value that the facets share


def as_it_happens(daily: Daily, false_alarms: float) -> list[Step]:
    steps: list[Step] = []
    settled: list[int] = []  # the days on which regimes began, up to the last step
    faint: list[int] = []  # and since then, as the last review saw it
    active = np.cumsum(daily.activity > 0)
    today = 7 * (BASELINE + LASTING)
    review = 7 * (BASELINE + _OLDEST)
    while today <= len(daily.observed):
        step, wait = None, 7
        if active[today - 1] >= LEAST_ACTIVE_DAYS:
            if today >= review:
                faint, review = _faint_start(daily, today, settled), today + 7 * _REVIEW
            step, wait = _look(daily, today, settled + faint, false_alarms)
        if step:
            steps.append(step)
            settled, faint = [*settled, *faint, step.start], []
        today += wait
    return steps


def _recall(daily: Daily, today: int, regimes: list[int]) -> tuple[np.ndarray, list[int]]:
    """The first days of the weeks in memory, and which of those weeks begin a regime."""
    starts = week_starts(daily.observed, today)[-MEMORY:]
    return starts, sorted({0, *starts.searchsorted([day - 3 for day in regimes]).tolist()})


def _faint_start(daily: Daily, today: int, regimes: list[int]) -> list[int]:
    """The day, if any, on which the last regime took a step that is now too old to report."""
    starts, known = _recall(daily, today, regimes)
    first, count = known[-1], len(starts)
    cuts = np.arange(first + BASELINE, count - _OLDEST + 1)
    if not len(cuts):
        return []
    weeks = weekly(daily, starts)
    squares = Sums.of(weeks).contrast(first, cuts, cuts, count)
    most, allowed = squares.max(0), _FAINT * daily.budget
    rough = rough_p_values(weeks, [*known, count], most)
    facet = (allowed / np.maximum(rough, 1e-300)).argmax()
    if rough[facet] >= 10 * allowed[facet]:
        return []
    cut = cuts[squares[:, facet].argmax()]
    p = Noise.of(weeks, [*known, cut, count]).p_values(most, min(cut - first, count - cut))
    return [int(starts[cut])] if p[facet] < allowed[facet] else []


def _look(daily: Daily, today: int, regimes: list[int], limit: float) -> tuple[Step | None, int]:
    """The step that is sure by `today`, if any, and the days until the next look."""
    starts, known = _recall(daily, today, regimes)
    count = len(starts)
    first = known[-1]
    cuts = np.arange(max(first + LASTING, BASELINE, count - _OLDEST), count - LASTING + 1)
    if not len(cuts):
        return None, 7
    weeks = weekly(daily, starts)
    sums = Sums.of(weeks)
    squares = sums.contrast(first, cuts, cuts, count)
    best_cuts = cuts[squares.argmax(0)]
    pace = daily.activity[starts[first] : today].sum() / (count - first)
    looks = [_CHANCES * _penalty(count - cut, pace) for cut in best_cuts.tolist()]
    allowed = limit * daily.budget / looks  # the p-value that each facet must reach
    # One measure of the noise turns most days away; the rest get one for each suspected start.
    most = squares.max(0)
    rough = rough_p_values(weeks, [*known, count], most)
    suspects = rough < _WARM * allowed

    warm, sure = False, []
    for cut in sorted(set(best_cuts[suspects].tolist())):
        old, new = range(first, cut), range(cut, count)
        noise = Noise.of(weeks, [*known, cut, count])
        if first:
            noise = noise.near(weeks, [first, cut, count])
        p = np.where(best_cuts == cut, noise.p_values(most, min(len(old), len(new))), 1)
        warm |= (p < _WARM * allowed).any()
        if (p < allowed).any():
            facets = np.flatnonzero((p < allowed) & outlasts_blips(sums, noise, old, new))
            sure += [(limit * p[facet] / allowed[facet], facet, cut) for facet in facets.tolist()]
    if not sure:
        return None, 1 if warm else 14 if rough.min() > _COLD else 7
    least, facet, cut = min(sure)
    since = max(regimes, default=0)
    sides = range(starts[first], starts[cut]), range(starts[cut], today)
    start = onset(daily, facet, *sides, range(starts[cut - 2], starts[cut + 1]))
    if today - start < 7 * LASTING:
        return None, 1
    return Step.between(daily, (since, start, today), today, facet, least), 7


def _penalty(age: int, pace: float) -> float:
    """How much more evidence a start `age` weeks back needs, at `pace` activity a week."""
    if age == LASTING:
        return _HASTY
    if age <= _TIMELY:
        return 1
    return _PATIENT if age * pace <= _ENOUGH_ACTIVITY else _BELATED
