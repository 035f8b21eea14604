"""Changes that did not last: one to three odd weeks, and then two usual ones."""

import numpy as np

from forewarn.base.kernel import kernel, lean, wide
from forewarn.changes.detect.steps import Step, enough_days_by, onset, record, step_rows, steps_of
from forewarn.changes.log.facets import DailyFacets, DailySums
from forewarn.changes.stats.step_tests import Noise, contrast, noise_of, p_value
from forewarn.changes.stats.weeks import Weeks, week_starts, weekly
from forewarn.changes.tuning import BASELINE, BLIP_TESTS, LASTING, LOOKBACK

_RETURN = 2  # usual weeks after a blip


def blips(daily: DailyFacets, steps: list[Step], false_alarms: float, live: bool) -> list[Step]:
    """Test once a week. Live, a test knows only the lasting `steps` detected by then."""
    since = np.zeros(len(daily.days.observed) + 1, np.int64)
    for step in sorted(steps, key=lambda step: step.start):
        since[step.detected if live else step.start :] = step.start
    found: list[Step] = []
    rows = _search(daily.days, daily.budget, since, float(false_alarms))
    for blip in steps_of(daily, rows, lasting=False):
        if not (found and blip.start < found[-1].after.stop + 7):
            found.append(blip)
    return found


@kernel
def _search(days: DailySums, budget: np.ndarray, since: np.ndarray, limit: float) -> np.ndarray:
    """Return `step_rows`. `since` is (days + 1,): the day on which each day's regime began."""
    found, count, ready = step_rows(len(since) // 7), 0, enough_days_by(days.activity)
    bounds = np.zeros(2, np.int64)  # of the usual weeks
    for today in range(7 * (BASELINE + LASTING), len(since), 7):
        starts = week_starts(days.observed, since[today], today, wide(LOOKBACK))
        if today < ready or len(starts) - 1 <= BASELINE + _RETURN:
            continue
        weeks, stop = weekly(days, starts), len(starts) - 1 - _RETURN
        bounds[1] = stop - LASTING + 1
        first, facet, rate = _strongest(weeks, noise_of(weeks, bounds, 0.0), budget, stop)
        if rate < limit:
            usual, odd = (starts[0], starts[first]), (starts[first], starts[stop])
            start = onset(days, facet, usual, odd, (starts[first - 1], odd[1] - 2))
            end = onset(days, facet, odd, usual, (start + 3, starts[stop + 1]))
            record(found[count], since[today], (start, end), today, facet, rate)
            count += 1
    return found[:count]


@lean
def _strongest(weeks: Weeks, noise: Noise, budget: np.ndarray, stop: int) -> tuple[int, int, float]:
    """The first week, facet and yearly rate of the strongest blip that ends before week `stop`."""
    usual, tested = stop - LASTING + 1, 0
    first, best, most, least = 0, wide(0), 0.0, np.inf
    for facet in range(len(budget)):
        if budget[facet] > 0 and weeks.watched[facet]:
            tested += 1
            for week in range(usual, stop):
                squares = contrast(weeks, facet, (wide(0), usual), (week, stop))
                p = p_value(noise, facet, squares, wide(1))
                if p < least or (facet == best and squares > most):
                    first, best, most, least = week, facet, squares, p
    # Each week around the blip must be far nearer to the usual than the blip's weeks are.
    for week in (usual - 1, stop, stop + 1):
        apart = contrast(weeks, best, (wide(0), usual - 1), (week, week + 1)) - noise.variance[best]
        if not weeks.weights[week, best] or apart > most / (stop - first) / 3:
            least = np.inf
    return first, best, least * BLIP_TESTS * tested
