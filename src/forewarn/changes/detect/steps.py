"""What the detectors share: what a step is, whether it lasts, and the day on which it began."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, lean
from forewarn.changes.log.facets import FIRST_SHARE, DailyFacets, DailySums, Measured
from forewarn.changes.stats.step_tests import Interval, Noise, contrast
from forewarn.changes.stats.weeks import Weeks
from forewarn.changes.tuning import COMPARED_DAYS, LASTING, LEAST_ACTIVE_DAYS


class Step(NamedTuple):
    """A change in one entity, in the days of its history."""

    start: int
    before: range  # the periods that explain it
    after: range
    detected: int  # no event from this day on was used
    facet: str
    p_value: float  # how often a year of unchanged behaviour gives as strong a step
    lasting: bool | None = True  # None for a notice that is still open
    subject: Measured = Measured()
    ramp: int = 0  # the days over which a level moved, unless it did so at once
    noticed: int | None = None  # as `detected`, for the early notice that began it


def steps_of(daily: DailyFacets, found: np.ndarray, lasting: bool = True) -> list[Step]:
    """From the rows that a detector's kernel has filled with `record`."""
    steps, observed = [], daily.days.observed
    for *whole, p_value in found.tolist():
        old, start, stop, detected, facet = map(int, whole)
        earlier = old + observed[old:start].nonzero()[0][-COMPARED_DAYS:]
        later = start + observed[start:stop].nonzero()[0][:COMPARED_DAYS]
        before = range(int(earlier.min(initial=start)), int(earlier.max(initial=old)) + 1)
        after = range(start, int(later.max(initial=start)) + 1)
        name, subject = daily.names[facet], daily.subjects[facet]
        steps.append(Step(start, before, after, detected, name, p_value, lasting, subject))
    return steps


@inner
def step_rows(most: int) -> np.ndarray:
    """(most, 6) zeros, in which a kernel can `record` its steps."""
    return np.zeros((most, 6))


@lean
def record(row: np.ndarray, old: int, new: Interval, detected: int, facet: int, p: float) -> None:
    """A regime that spans the days `new`, after one that began on the day `old`."""
    row[0], row[1], row[2], row[3], row[4], row[5] = old, new[0], new[1], detected, facet, p


@lean
def enough_days_by(activity: np.ndarray) -> int:
    """The first day that has enough active days before it."""
    day = active = 0
    while day < len(activity) and active < LEAST_ACTIVE_DAYS:
        active += activity[day] > 0
        day += 1
    return day + (active < LEAST_ACTIVE_DAYS)


@inner
def outlasts_blips(weeks: Weeks, noise: Noise, facet: int, usual: Interval, new: Interval) -> bool:
    """Do all the `new` weeks explain more than any two or three of them would alone?"""
    if new[1] - new[0] > 2 * (usual[1] - usual[0]):
        return True  # the usual weeks are too few to measure single weeks against
    whole = contrast(weeks, facet, usual, new)
    # A single share, such as a goal's, is often near 0, where the root magnifies a few days.
    single = facet >= FIRST_SHARE and weeks.edges[facet + 1] - weeks.edges[facet] == 1
    for length in range(2, LASTING + 2):
        margin = 2 * noise.variance[facet] / noise.dimensions[facet] if length == 2 else 0.0
        margin += whole / 10 if single and length == 3 else 0.0
        for first in range(new[0], new[1] - length + 1):
            # Empty weeks carry no shares, so a longer run with few others is still a blip.
            informative = 0
            for week in range(first, first + length):
                informative += weeks.weights[week, facet] > 0
            if informative < LASTING:
                blip = contrast(weeks, facet, usual, (first, first + length))
                if whole < blip + margin or (whole == blip and length >= LASTING):
                    return False
    return True


@inner
def onset(days: DailySums, facet: int, before: Interval, after: Interval, within: Interval) -> int:
    """The day in `within` that best parts days like those `before` from days like those `after`."""
    old, new = _typical(days, facet, before), _typical(days, facet, after)
    best, cost, least = within[0], 0.0, 0.0
    for day in range(within[0], within[1]):
        # On a tie the later day wins, as it is the first that shows the change.
        if cost <= least:
            best, least = day, cost
        if not days.observed[day]:
            continue
        if facet < FIRST_SHARE:
            was, now = old[day % 7], new[day % 7]
            cost += (now - was) * (np.sqrt(days.activity[day]) - (was + now) / 2)
            continue
        first = days.edges[facet - FIRST_SHARE]
        early, late = days.running[days.row[day]], days.running[days.row[day + 1]]
        total = late[first + len(old)] - early[first + len(old)]
        for column in range(len(old)):
            count = late[first + column] - early[first + column]
            middle = (old[column] + new[column]) / 2
            direction = (new[column] - old[column]) / (1 if days.signed[facet] else middle + 0.01)
            cost += (count - total * middle) * direction
    return best


@inner
def _typical(days: DailySums, facet: int, span: Interval) -> np.ndarray:
    """(7,) mean roots of activity by weekday, or for a share facet its (columns,) shares."""
    if facet < FIRST_SHARE:
        levels, seen = np.zeros(7), np.zeros(7)
        for day in range(span[0], span[1]):
            if days.observed[day]:
                levels[day % 7] += np.sqrt(days.activity[day])
                seen[day % 7] += 1
        for weekday in range(7):
            levels[weekday] /= max(seen[weekday], 1.0)
        return levels
    first, last = days.edges[facet - FIRST_SHARE], days.edges[facet - FIRST_SHARE + 1] - 1
    early, late = days.running[days.row[span[0]]], days.running[days.row[span[1]]]
    shares, total = np.zeros(last - first), max(late[last] - early[last], 1e-9)
    for column in range(first, last):
        shares[column - first] = (late[column] - early[column]) / total
    return shares
