"""Lasting changes in a whole history, by binary segmentation and then backward elimination.

A step's `rate` is how often a year of unchanged behaviour gives one as strong: its p-value times
`tests`, the (facets,) effective number of tests a year. `limit` is the rate that is accepted.
"""

import numpy as np

from forewarn.base.kernel import inner, kernel, lean, wide
from forewarn.changes.detect.steps import Step, onset, outlasts_blips, record, step_rows, steps_of
from forewarn.changes.log.facets import DailyFacets, DailySums
from forewarn.changes.stats.step_tests import (
    BestCuts,
    Interval,
    Noise,
    contrast,
    no_cuts,
    noise_of,
    p_value,
    try_cuts,
    with_bound,
    with_local_variance,
)
from forewarn.changes.stats.weeks import Weeks, shared_out, week_starts, weekly
from forewarn.changes.tuning import LASTING, OFFLINE_TESTS, PROPOSAL_FACTOR, SHORT_COST

_LEAST_DAYS = 7 * LASTING - 2  # each end of a regime may be dated a day off
_WINDOWS = (52, 26, 13)  # weeks. A change that is later undone shows only in a shorter window


def offline_steps(daily: DailyFacets, false_alarms: float) -> list[Step]:
    # Two kernels of about one size, so that a first run can compile them side by side.
    starts, weeks, tests = _all_weeks(daily.days, daily.budget)
    return steps_of(daily, _search(daily.days, starts, weeks, tests, float(false_alarms)))


@kernel
def _all_weeks(days: DailySums, budget: np.ndarray) -> tuple[np.ndarray, Weeks, np.ndarray]:
    """Their `starts`, the weeks, and the `tests`."""
    starts = week_starts(days.observed, wide(0), len(days.observed), len(days.observed))
    weeks = weekly(days, starts)
    tests = shared_out(budget, weeks)
    for facet in range(len(tests)):
        tests[facet] = OFFLINE_TESTS / tests[facet]
    return starts, weeks, tests


@kernel
def _search(
    days: DailySums, starts: np.ndarray, weeks: Weeks, tests: np.ndarray, limit: float
) -> np.ndarray:
    """The `step_rows` that remain once the weakest proposals are dropped, one by one."""
    end = len(days.observed)
    # Quarters stand in for the regimes until those are known.
    quarters = np.zeros((len(starts) + 5) // 13 + 1, np.int64)
    for quarter in range(len(quarters)):
        quarters[quarter] = 13 * quarter
    quarters[-1] = len(starts) - 1
    noise = noise_of(weeks, quarters, 0.0)
    whole = _best_cuts(weeks, (wide(0), quarters[-1]), len(_WINDOWS))
    bounds = _propose(weeks, noise, tests, whole, PROPOSAL_FACTOR * limit)
    if days.measured[-1]:
        # A value can move by so much that, taken for noise, it hides every step and even itself.
        cut = _leading(_best_cuts(weeks, (wide(0), bounds[-1]), wide(0)), noise, tests)[0]
        for bound in with_bound(bounds, cut):
            quarters = with_bound(quarters, bound)
        noise = noise_of(weeks, quarters, 0.0)
        bounds = _propose(weeks, noise, tests, whole, PROPOSAL_FACTOR * limit)

    for steps in range(len(bounds) - 2, 0, -1):
        for step in range(steps):
            stretch = bounds[step], bounds[step + 2]
            bounds[step + 1] = _leading(_best_cuts(weeks, stretch, wide(0)), noise, tests)[0]
        noise = noise_of(weeks, bounds, 0.0)
        facets, rates, weakest = np.zeros(steps, np.int64), np.zeros(steps), 0
        for step in range(steps):
            facets[step], rates[step] = _test_step(weeks, noise, tests, bounds[step : step + 3])
            weakest = step if rates[step] > rates[weakest] else weakest
        if rates[weakest] < limit:
            onsets, found = _onsets(days, starts, bounds, facets), step_rows(steps)
            # A blip of three weeks can touch four calendar weeks, so lengths are checked in days.
            shortest = end
            for step in range(steps):
                old, start, stop = onsets[step], onsets[step + 1], onsets[step + 2]
                record(found[step], old, (start, stop), end, facets[step], rates[step])
                if stop - start < shortest:
                    weakest, shortest = step, stop - start
            if shortest >= _LEAST_DAYS:
                return found
        for step in range(weakest + 1, steps + 1):
            bounds[step] = bounds[step + 1]
        bounds = bounds[:-1]
    return step_rows(wide(0))


@inner
def _onsets(
    days: DailySums, starts: np.ndarray, bounds: np.ndarray, facets: np.ndarray
) -> np.ndarray:
    """The bounds as days, given the weeks' `starts` and the (steps,) facets that lead."""
    onsets = np.zeros(len(bounds), np.int64)
    for step in range(len(facets)):
        old, cut, stop = bounds[step], bounds[step + 1], bounds[step + 2]
        within = max(starts[cut - 2], onsets[step] + 1), starts[cut + 2]
        before, after = (starts[old], starts[cut]), (starts[cut], starts[stop])
        onsets[step + 1] = onset(days, facets[step], before, after, within)
    onsets[-1] = starts[-1]
    return onsets


@inner
def _propose(
    weeks: Weeks, noise: Noise, tests: np.ndarray, whole: BestCuts, limit: float
) -> np.ndarray:
    """The bounds that come of splitting each regime for as long as its best cut holds.

    `whole` has the best cuts of all the weeks, which do not depend on the noise.
    """
    bounds, regime = np.zeros(2, np.int64), 0
    bounds[1] = len(weeks.values)
    while regime + 1 < len(bounds):
        first, stop = bounds[regime], bounds[regime + 1]
        if stop - first >= 2 * LASTING:
            best = _best_cuts(weeks, (first, stop), len(_WINDOWS)) if len(bounds) > 2 else whole
            cut, rate = _leading(best, noise, tests)
            if rate < limit:
                bounds = with_bound(bounds, cut)
                continue
        regime += 1
    return bounds


@inner
def _best_cuts(weeks: Weeks, stretch: Interval, windows: int) -> BestCuts:
    """Over the whole stretch, and the first `windows` of `_WINDOWS`."""
    (first, stop), best = stretch, no_cuts(weeks)
    for index in range(-1, windows):
        width = stop - first if index < 0 else _WINDOWS[index]
        if index < 0 or width < stop - first:
            for start in range(first, stop - width + width // 2, width // 2):
                end = min(start + width, stop)
                cuts = end - width + LASTING, end - LASTING + 1
                try_cuts(weeks, best, (end - width, end), cuts)
    return best


@lean
def _leading(best: BestCuts, noise: Noise, tests: np.ndarray) -> tuple[int, float]:
    """The cut of the facet that has the least rate, and that rate."""
    leader, least = 0, np.inf
    for facet in range(len(tests)):
        rate = p_value(noise, facet, best.squares[facet], wide(1)) * tests[facet]
        if rate < least:
            leader, least = facet, rate
    return best.cuts[leader], least


@inner
def _test_step(
    weeks: Weeks, noise: Noise, tests: np.ndarray, bounds: np.ndarray
) -> tuple[int, float]:
    """The leading facet and the rate of the step between the two regimes of `bounds`."""
    old, new = (bounds[0], bounds[1]), (bounds[1], bounds[2])
    noise = with_local_variance(noise, weeks, bounds)
    length, leader, least = min(old[1] - old[0], new[1] - new[0]), 0, np.inf
    for facet in range(len(tests)):
        rate = p_value(noise, facet, contrast(weeks, facet, old, new), length) * tests[facet]
        rate *= SHORT_COST if length < 2 * LASTING else 1
        if rate < least and not (
            outlasts_blips(weeks, noise, facet, old, new)
            and outlasts_blips(weeks, noise, facet, new, old)
        ):
            rate += tests[facet]
        if rate < least:
            leader, least = facet, rate
    return leader, least
