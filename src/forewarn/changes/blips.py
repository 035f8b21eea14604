"""Changes that did not last: one to three odd weeks, and then two usual ones."""

import numpy as np

from forewarn.changes.evidence import Noise, Sums
from forewarn.changes.facets import Daily
from forewarn.changes.live import MEMORY
from forewarn.changes.steps import BASELINE, LASTING, LEAST_ACTIVE_DAYS, Step, onset
from forewarn.changes.weeks import week_starts, weekly

_RETURN = 2  # weeks
_CHANCES = 250  # of a false blip in a year: one week has heavier tails than a month


def blips(daily: Daily, steps: list[Step], false_alarms: float, live: bool) -> list[Step]:
    """Look once a week. Live, a look knows only the lasting steps detected by then."""
    found: list[Step] = []
    active = np.cumsum(daily.activity > 0)
    for today in range(7 * (BASELINE + LASTING), len(daily.observed) + 1, 7):
        known = [step.start for step in steps if (step.detected if live else step.start) <= today]
        if active[today - 1] >= LEAST_ACTIVE_DAYS:
            blip = _look(daily, today, max(known, default=0), false_alarms)
            if blip and not (found and blip.start < found[-1].after.stop + 7):
                found.append(blip)
    return found


def _look(daily: Daily, today: int, since: int, limit: float) -> Step | None:
    starts = week_starts(daily.observed, today)[-MEMORY:]
    starts = starts[starts >= since]
    if len(starts) < BASELINE + _RETURN + 1:
        return None
    weeks = weekly(daily, starts)
    sums, stop = Sums.of(weeks), len(starts) - _RETURN
    firsts = np.arange(stop - LASTING + 1, stop)
    squares = sums.contrast(0, firsts[0], firsts, stop)
    noise = Noise.of(weeks, [0, firsts[0]])
    tested = daily.budget > 0
    chance = np.where(tested, noise.p_values(squares.max(0)) * _CHANCES * tested.sum(), np.inf)
    facet = int(chance.argmin())
    if chance[facet] >= limit:
        return None
    first = firsts[squares[:, facet].argmax()]
    # Each week around the blip must be far nearer to the usual than the blip's weeks are.
    around = np.array([firsts[0] - 1, stop, stop + 1])
    apart = sums.contrast(0, firsts[0] - 1, around, around + 1)[:, facet]
    if not weeks.weights[around, facet].all():
        return None
    if apart.max() - noise.variance[facet] > squares[:, facet].max() / (stop - first) / 3:
        return None
    usual, odd = range(starts[0], starts[first]), range(starts[first], starts[stop])
    start = onset(daily, facet, usual, odd, range(starts[first - 1], odd.stop - 2))
    end = onset(daily, facet, odd, usual, range(start + 3, starts[stop + 1]))
    return Step.between(daily, (since, start, end), today, facet, chance[facet], lasting=False)
