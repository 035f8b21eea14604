"""Lasting changes as they happen: each test uses only the days before it, and is never revised.

`budget` is (facets,) parts of `limit`, the false alarms accepted in a year.
"""

import numpy as np

from forewarn.base.kernel import inner, kernel, lean, wide
from forewarn.changes.detect.steps import (
    Step,
    enough_days_by,
    onset,
    outlasts_blips,
    record,
    step_rows,
    steps_of,
)
from forewarn.changes.log.facets import DailyFacets, DailySums
from forewarn.changes.stats.step_tests import (
    no_cuts,
    noise_of,
    p_value,
    rough_noise,
    rough_p_value,
    try_cuts,
    with_bound,
    with_local_variance,
)
from forewarn.changes.stats.weeks import Weeks, shared_out, week_starts, weekly
from forewarn.changes.tuning import (
    BASELINE,
    DAILY_WITHIN,
    EARLY_COST,
    ENOUGH_ACTIVITY,
    FAINT_EVERY,
    FAINT_LEVEL,
    FORTNIGHTLY_ABOVE,
    LASTING,
    LATE_COST,
    LOOKBACK,
    OLD_COST,
    OLDEST_START,
    ONLINE_CORRELATION,
    ONLINE_TESTS,
    REPEAT_BUDGET,
    SPARSE_ACTIVITY,
    SPARSE_COST,
    YOUNG_COST,
)


def online_steps(daily: DailyFacets, false_alarms: float) -> list[Step]:
    return steps_of(daily, _replay(daily.days, daily.budget, float(false_alarms), FAINT_LEVEL))


@kernel
def _replay(days: DailySums, budget: np.ndarray, limit: float, faint_level: float) -> np.ndarray:
    """Walk through the days, testing every 1 to 14 of them, and return `step_rows`."""
    end, ready = len(days.observed), enough_days_by(days.activity)
    found, steps = step_rows(end // 7), 0
    # The days on which regimes began: `settled` up to the last step, then at most one faint one.
    regimes, settled, known = np.zeros(end // 7 + 2, np.int64), 1, 1
    leaders = np.zeros(len(regimes), np.int64)  # the facet in which each began
    today, review = wide(7 * 2 * LASTING), 7 * (BASELINE + OLDEST_START)
    while today < ready:
        today += 7
    while today <= end:
        starts = week_starts(days.observed, wide(0), today, wide(LOOKBACK))
        weeks = weekly(days, starts)
        current = shared_out(budget, weeks)
        if today >= review:
            bounds = _as_bounds(starts, regimes[:settled])
            faint, facet = _faint_step(weeks, bounds, current, faint_level)
            regimes[settled], leaders[settled], known = starts[faint], facet, settled + (faint > 0)
            review = today + 7 * FAINT_EVERY
        bounds = _as_bounds(starts, regimes[:known])
        moved = REPEAT_BUDGET if known > 1 else 0.0
        for facet in range(len(budget)):
            current[facet] = (1 - moved) * current[facet] + moved * (facet == leaders[known - 1])
        wait, cut, facet, rate = _test_recent(days, weeks, starts, bounds, current, limit)
        if cut:
            before, after = (starts[bounds[-2]], starts[cut]), (starts[cut], today)
            start = onset(days, facet, before, after, (starts[cut - 2], starts[cut + 1]))
            if today - start >= 7 * LASTING:
                record(found[steps], regimes[known - 1], (start, today), today, facet, rate)
                regimes[known], leaders[known], steps, wait = start, facet, steps + 1, 7
                settled = known = known + 1
        today += wait
    return found[:steps]


@inner
def _as_bounds(starts: np.ndarray, regimes: np.ndarray) -> np.ndarray:
    """The bounds, among the weeks with these `starts`, of the regimes that began on these days."""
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
    weeks: Weeks, bounds: np.ndarray, budget: np.ndarray, level: float
) -> tuple[int, int]:
    """The week and facet of a step in the last regime that is too old to report, or week 0.

    Left in the baseline, such a step would inflate the noise and hide the next one.
    """
    first, count, best = bounds[-2], bounds[-1], no_cuts(weeks)
    if first + BASELINE > count - OLDEST_START:
        return 0, 0
    try_cuts(weeks, best, (first, count), (first + BASELINE, count - OLDEST_START + 1))
    rough, leader, strongest = rough_noise(weeks, bounds), wide(0), 0.0
    for facet in range(len(budget)):
        p = max(rough_p_value(rough, facet, best.squares[facet]), 1e-300)
        if level * budget[facet] / p > strongest:
            leader, strongest = facet, level * budget[facet] / p
    if strongest <= 0.1:  # too weak to be worth the full test
        return 0, 0
    cut = best.cuts[leader]
    noise = noise_of(weeks, with_bound(bounds, cut), 0.0)
    p = p_value(noise, leader, best.squares[leader], min(cut - first, count - cut))
    return (cut if p < level * budget[leader] else 0), leader


@inner
def _test_recent(
    days: DailySums, weeks: Weeks, starts: np.ndarray, bounds: np.ndarray, budget: np.ndarray,
    limit: float,
) -> tuple[int, int, int, float]:  # fmt: skip
    """The days until the next test; and the week, facet and yearly rate of a step, or week 0."""
    first, count, best = bounds[-2], bounds[-1], no_cuts(weeks)
    cuts = max(first + LASTING, count - OLDEST_START), count - LASTING + 1
    if cuts[0] >= cuts[1]:
        return 7, 0, 0, 1.0
    try_cuts(weeks, best, (first, count), cuts)
    pace = 0.0  # activity a week
    for day in range(starts[first], starts[count]):
        pace += days.activity[day]
    pace /= count - first
    # A rough test ends most days' work. Each cut that passes it gets a full estimate of the noise.
    rough, wait = rough_noise(weeks, bounds), 14
    allowed = np.zeros(len(budget))  # the p-value that each facet must reach
    suspected = np.zeros(count, np.int64)
    for facet in range(len(budget)):
        tests = ONLINE_TESTS * _cost_of_age(count - best.cuts[facet], pace)
        if best.cuts[facet] < BASELINE and not weeks.measured[facet]:
            tests *= YOUNG_COST
        allowed[facet] = limit * budget[facet] / tests
        p = rough_p_value(rough, facet, best.squares[facet])
        suspected[best.cuts[facet]] += p < DAILY_WITHIN * allowed[facet]
        wait = wait if p > FORTNIGHTLY_ABOVE or not budget[facet] else 7

    best_cut, leader, least = 0, 0, np.inf
    for cut in range(cuts[0], cuts[1]):
        if not suspected[cut]:
            continue
        parted = with_bound(bounds, cut)
        noise = noise_of(weeks, parted, ONLINE_CORRELATION * pace / (pace + SPARSE_ACTIVITY))
        noise = with_local_variance(noise, weeks, parted[-3:])
        for facet in range(len(budget)):
            if best.cuts[facet] == cut:
                p = p_value(noise, facet, best.squares[facet], min(cut - first, count - cut))
                wait = 1 if p < DAILY_WITHIN * allowed[facet] else wait
                rate, old, new = limit * p / allowed[facet], (first, cut), (cut, count)
                if rate < min(limit, least) and outlasts_blips(weeks, noise, facet, old, new):
                    best_cut, leader, least = cut, facet, rate
    return wait, best_cut, leader, least


@lean
def _cost_of_age(age: int, pace: float) -> float:
    """How much more evidence a start `age` weeks back needs, at `pace` activity a week."""
    if age <= LASTING + 2:
        return (EARLY_COST, 1, LATE_COST)[age - LASTING]
    return SPARSE_COST if age * pace <= ENOUGH_ACTIVITY else OLD_COST
