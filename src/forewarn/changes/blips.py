"""Changes that did not last: one to three odd weeks, and then two usual ones."""

import numpy as np

from forewarn.base.kernel import kernel, lean, wide
from forewarn.changes.evidence import NO_DRIFT, Noise, contrast, noise_of, p_value
from forewarn.changes.facets import Daily, Days
from forewarn.changes.live import MEMORY
from forewarn.changes.steps import (
    BASELINE,
    LASTING,
    Step,
    enough_days_by,
    note,
    onset,
    room_for_steps,
    steps_of,
)  # fmt: skip
from forewarn.changes.weeks import Weeks, week_starts, weekly

_RETURN = 2  # weeks
_CHANCES = 250  # of a false blip in a year: one week has heavier tails than a month


def blips(daily: Daily, steps: list[Step], false_alarms: float, live: bool) -> list[Step]:
    """Look once a week. Live, a look knows only the lasting steps detected by then."""
    since = np.zeros(len(daily.days.observed) + 1, np.int64)
    for step in sorted(steps):
        since[step.detected if live else step.start :] = step.start
    found: list[Step] = []
    seen = _every_look(daily.days, daily.budget, since, float(false_alarms))
    for blip in steps_of(daily, seen, lasting=False):
        if not (found and blip.start < found[-1].after.stop + 7):
            found.append(blip)
    return found


@kernel
def _every_look(days: Days, budget: np.ndarray, since: np.ndarray, limit: float) -> np.ndarray:
    """`since` is, for each day, the one on which its regime began."""
    found, count, ready = room_for_steps(len(since) // 7), 0, enough_days_by(days.activity)
    bounds = np.zeros(2, np.int64)  # of the usual weeks
    for today in range(7 * (BASELINE + LASTING), len(since), 7):
        starts = week_starts(days.observed, since[today], today, wide(MEMORY))
        if today < ready or len(starts) - 1 <= BASELINE + _RETURN:
            continue
        weeks, stop = weekly(days, starts), len(starts) - 1 - _RETURN
        bounds[1] = stop - LASTING + 1
        first, facet, chance = _look(weeks, noise_of(weeks, bounds, NO_DRIFT), budget, stop)
        if chance < limit:
            usual, odd = (starts[0], starts[first]), (starts[first], starts[stop])
            start = onset(days, facet, usual, odd, (starts[first - 1], odd[1] - 2))
            end = onset(days, facet, odd, usual, (start + 3, starts[stop + 1]))
            note(found[count], since[today], (start, end), today, facet, chance)
            count += 1
    return found[:count]


@lean
def _look(weeks: Weeks, noise: Noise, budget: np.ndarray, stop: int) -> tuple[int, int, float]:
    """The first week, facet and chance of the likeliest blip that ends before the week `stop`."""
    usual, tested = stop - LASTING + 1, 0
    first, best, most, least = 0, wide(0), 0.0, np.inf
    for facet in range(len(budget)):
        if budget[facet] > 0:
            tested += 1
            for week in range(usual, stop):
                squares = contrast(weeks, facet, (wide(0), usual), (week, stop))
                p = p_value(noise, facet, squares, wide(1))
                if p < least or (facet == best and squares > most):
                    first, best, most, least = week, facet, squares, p
    # Each week around the blip must be far nearer to the usual than the blip's weeks are.
    for week in (usual - 1, stop, stop + 1):
        apart = contrast(weeks, best, (wide(0), usual - 1), (week, week + 1))
        if (
            not weeks.weights[week, best]
            or apart - noise.variance[best] > most / (stop - first) / 3
        ):
            least = np.inf
    return first, best, least * _CHANCES * tested
