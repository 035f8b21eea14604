"""Lasting changes as they happen: each look uses only the days before it, and is never revised."""

import numpy as np

from forewarn.base.kernel import inner, kernel, lean, wide
from forewarn.changes.evidence import (
    NO_DRIFT,
    ROUGH,
    no_less,
    no_peaks,
    noise_of,
    p_value,
    peaks_of,
    residuals,
    rough_p_value,
    with_bound,
)  # fmt: skip
from forewarn.changes.facets import Daily, Days
from forewarn.changes.steps import (
    BASELINE,
    LASTING,
    Step,
    enough_days_by,
    note,
    onset,
    outlasts_blips,
    room_for_steps,
    steps_of,
)  # fmt: skip
from forewarn.changes.weeks import Weeks, week_starts, weekly

MEMORY = 104  # weeks that a look goes back
_CHANCES = 150  # of a false step in a year of looks. Measured: see docs/benchmarks/changes.md
_WARM = 100  # within this factor of an alarm, look again tomorrow and not next week
_COLD = 0.02  # with every p-value above this, nothing can be sure within two weeks

# The budget is spent where an alarm is both timely and sure: on starts five weeks back, then
# four or six, or as far back as a sparse log needs to gather some activity.
_TIMELY, _OLDEST, _ENOUGH_ACTIVITY = 5, 16, 120
_HASTY, _SLOW, _PATIENT, _BELATED = 10, 3, 30, 1e8

# Drift that a few months cannot reveal causes most false alarms, so some is assumed. Counting
# noise has no memory, so less is assumed of a sparse log: half at this activity a week.
_DRIFT, _SPARSE = 0.27, 20

# What has changed once is the likeliest to change again, or to change back.
_AGAIN = 0.5  # the part of the budget that moves to the facet of the last change

# A change too faint to report in time would blur the baseline and hide the next one. So every
# few weeks the past is searched for one, and the baseline then begins there.
_REVIEW, _FAINT = 8, 1e-3  # weeks between searches, and the p-value that the facets share


def as_it_happens(daily: Daily, false_alarms: float) -> list[Step]:
    return steps_of(daily, _replay(daily.days, daily.budget, float(false_alarms), _FAINT))


@kernel
def _replay(days: Days, budget: np.ndarray, limit: float, faintest: float) -> np.ndarray:
    end, ready = len(days.observed), enough_days_by(days.activity)
    found, steps = room_for_steps(end // 7), 0
    # The days on which regimes began: `settled` up to the last step, then at most one faint one.
    regimes, settled, known = np.zeros(end // 7 + 2, np.int64), 1, 1
    leaders = np.zeros(len(regimes), np.int64)  # the facet in which each began
    stakes = np.zeros(len(budget))  # the budget as it stands today
    today, review = wide(7 * (BASELINE + LASTING)), 7 * (BASELINE + _OLDEST)
    while today < ready:
        today += 7
    while today <= end:
        starts = week_starts(days.observed, wide(0), today, wide(MEMORY))
        weeks = weekly(days, starts)
        if today >= review:
            faint, facet = _faint_step(weeks, _recall(starts, regimes[:settled]), budget, faintest)
            regimes[settled], leaders[settled], known = starts[faint], facet, settled + (faint > 0)
            review = today + 7 * _REVIEW
        bounds = _recall(starts, regimes[:known])
        moved = _AGAIN if known > 1 else 0.0
        for facet in range(len(budget)):
            stakes[facet] = (1 - moved) * budget[facet] + moved * (facet == leaders[known - 1])
        wait, cut, facet, chance = _look(days, weeks, starts, bounds, stakes, limit)
        if cut:
            before, after = (starts[bounds[-2]], starts[cut]), (starts[cut], today)
            start = onset(days, facet, before, after, (starts[cut - 2], starts[cut + 1]))
            if today - start >= 7 * LASTING:
                note(found[steps], regimes[known - 1], (start, today), today, facet, chance)
                regimes[known], leaders[known], steps, wait = start, facet, steps + 1, 7
                settled = known = known + 1
        today += wait
    return found[:steps]


@inner
def _recall(starts: np.ndarray, regimes: np.ndarray) -> np.ndarray:
    """The bounds, among the weeks in memory, of the regimes that began on these days."""
    bounds, count, week = np.zeros(len(regimes) + 2, np.int64), 1, 0
    for day in regimes:
        while week < len(starts) - 1 and starts[week] < day - 3:
            week += 1
        if week > bounds[count - 1]:
            bounds[count] = week
            count += 1
    bounds[count] = len(starts) - 1
    return bounds[: count + 1]


@inner
def _faint_step(
    weeks: Weeks, bounds: np.ndarray, budget: np.ndarray, faintest: float
) -> tuple[int, int]:
    """The week and facet of a step in the last regime that is too old to report, or week 0."""
    first, count, peaks = bounds[-2], bounds[-1], no_peaks(weeks)
    if first + BASELINE > count - _OLDEST:
        return 0, 0
    peaks_of(weeks, peaks, (first, count), (first + BASELINE, count - _OLDEST + 1))
    rough, best, surest = residuals(weeks, bounds, ROUGH), wide(0), 0.0
    for facet in range(len(budget)):
        p = max(rough_p_value(rough, facet, peaks.squares[facet]), 1e-300)
        if faintest * budget[facet] / p > surest:
            best, surest = facet, faintest * budget[facet] / p
    if surest <= 0.1:
        return 0, 0
    cut = peaks.cuts[best]
    noise = noise_of(weeks, with_bound(bounds, cut), NO_DRIFT)
    p = p_value(noise, best, peaks.squares[best], min(cut - first, count - cut))
    return (cut if p < faintest * budget[best] else 0), best


@inner
def _look(
    days: Days, weeks: Weeks, starts: np.ndarray, bounds: np.ndarray, budget: np.ndarray,
    limit: float,
) -> tuple[int, int, int, float]:  # fmt: skip
    """The days until the next look; and the week, facet and chance of a sure step, or week 0."""
    first, count, peaks = bounds[-2], bounds[-1], no_peaks(weeks)
    cuts = max(first + LASTING, max(wide(BASELINE), count - _OLDEST)), count - LASTING + 1
    if cuts[0] >= cuts[1]:
        return 7, 0, 0, 1.0
    peaks_of(weeks, peaks, (first, count), cuts)
    pace = 0.0
    for day in range(starts[first], starts[count]):
        pace += days.activity[day]
    pace /= count - first
    # One measure of the noise turns most days away; the rest get one for each suspected start.
    rough, wait = residuals(weeks, bounds, ROUGH), 14
    allowed = np.zeros(len(budget))  # the p-value that each facet must reach
    suspected = np.zeros(count, np.int64)
    for facet in range(len(budget)):
        looks = _CHANCES * _penalty(count - peaks.cuts[facet], pace)
        allowed[facet] = limit * budget[facet] / looks
        p = rough_p_value(rough, facet, peaks.squares[facet])
        suspected[peaks.cuts[facet]] += p < _WARM * allowed[facet]
        wait = wait if p > _COLD else 7

    best_cut, best, least = 0, 0, np.inf
    for cut in range(cuts[0], cuts[1]):
        if not suspected[cut]:
            continue
        parted = with_bound(bounds, cut)
        noise = noise_of(weeks, parted, _DRIFT * pace / (pace + _SPARSE))
        if first:
            noise = no_less(noise, residuals(weeks, parted[-3:], ROUGH).variance)
        for facet in range(len(budget)):
            if peaks.cuts[facet] == cut:
                p = p_value(noise, facet, peaks.squares[facet], min(cut - first, count - cut))
                wait = 1 if p < _WARM * allowed[facet] else wait
                chance = limit * p / allowed[facet]
                if chance < min(limit, least) and outlasts_blips(
                    weeks, noise, facet, (first, cut), (cut, count)
                ):
                    best_cut, best, least = cut, facet, chance
    return wait, best_cut, best, least


@lean
def _penalty(age: int, pace: float) -> float:
    """How much more evidence a start `age` weeks back needs, at `pace` activity a week."""
    if age == LASTING:
        return _HASTY
    if age == _TIMELY:
        return 1
    if age == _TIMELY + 1:
        return _SLOW
    return _PATIENT if age * pace <= _ENOUGH_ACTIVITY else _BELATED
