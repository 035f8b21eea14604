"""Daily facets as weeks, the detector's unit: a week holds every weekday and whole bursts."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel
from forewarn.changes.facets import FIRST_SHARE, VOLUME, WEEKDAY, Daily

LEAST_DAYS = 4  # a week with fewer observed days is passed over
FIRST_SHARE_COLUMN = 8  # after one column of volume and seven of weekdays

# However steady an entity is, this much movement from week to week is never news.
_VOLUME_SLACK, _SHARE_SLACK = 0.03, 0.01


class Weeks(NamedTuple):
    values: np.ndarray  # week by column, in units of the column's week-to-week noise
    weights: np.ndarray  # week by facet: less for thin weeks, 0 for no information
    edges: np.ndarray  # where the columns of each facet begin, and the last ones end
    starts: np.ndarray  # the first day of each week
    signed: np.ndarray  # by facet


def week_starts(observed: np.ndarray, stop: int) -> np.ndarray:
    """The first days of the usable weeks, counted back from the day `stop`."""
    seen = observed[stop % 7 : stop].reshape(-1, 7).sum(1)
    return np.arange(stop % 7, stop, 7)[seen >= LEAST_DAYS]


def weekly(daily: Daily, starts: np.ndarray) -> Weeks:
    arrays = daily.activity, daily.observed, daily.running, daily.edges, daily.signed
    return Weeks(*_weekly(*arrays, starts), starts, daily.signed)


@kernel
def _weekly(
    activity: np.ndarray,
    observed: np.ndarray,
    running: np.ndarray,
    share_edges: np.ndarray,
    signed: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    weeks, facets, columns = len(starts), len(signed), share_edges[-1]
    edges = np.zeros(facets + 1, np.int64)
    edges[WEEKDAY] = 1
    for share in range(len(share_edges)):
        edges[FIRST_SHARE + share] = FIRST_SHARE_COLUMN + share_edges[share]
    values, sizes = np.zeros((weeks, edges[-1])), np.zeros((weeks, facets))
    for week in range(weeks):
        first, stop = running[starts[week]], running[starts[week] + 7]
        for column in range(columns):
            values[week, FIRST_SHARE_COLUMN + column] = stop[column] - first[column]
        for share in range(facets - FIRST_SHARE):
            sizes[week, FIRST_SHARE + share] = stop[columns + share] - first[columns + share]
    _add_activity(activity, observed, starts, values, sizes)

    weights = np.zeros((weeks, facets))
    for facet in range(facets):
        usual = 1e-9
        for week in range(weeks):
            usual += sizes[week, facet] / weeks
        for week in range(weeks):
            size = sizes[week, facet]
            if facet == VOLUME:
                weights[week, facet] = size
                # The root steadies the noise of counts, and still has room for silence.
                values[week, 0] = 2 * np.sqrt(values[week, 0])
            elif size > 0:
                # Thin weeks are noisy, but a crowded week is no surer than its mood.
                weights[week, facet] = 2 * size / (size + usual)
                row = values[week, edges[facet] : edges[facet + 1]]
                for column in range(len(row)):
                    row[column] /= size
                if not signed[facet]:  # under the root, rare and common are equally noisy
                    for column in range(len(row)):
                        row[column] = np.sqrt(row[column] + 0.4 / usual)
        _standardise(values, weights, facet, edges[facet], edges[facet + 1])
    return values, weights, edges


@inner
def _add_activity(
    activity: np.ndarray,
    observed: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Fill the volume and weekday columns. An unobserved day takes its usual share of its week."""
    usual, seen = np.zeros(7), np.zeros(7)
    for start in starts:
        for offset in range(7):
            if observed[start + offset]:
                usual[offset] += activity[start + offset]
                seen[offset] += 1
    usual_week = 1e-9
    for offset in range(7):
        usual[offset] /= max(seen[offset], 1.0)
        usual_week += usual[offset]
    for week in range(len(starts)):
        total = covered = 0.0
        for offset in range(7):
            if observed[starts[week] + offset]:
                total += activity[starts[week] + offset]
                covered += usual[offset] / usual_week
        if covered > 0.25:
            whole = total / covered
            for offset in range(7):
                day = starts[week] + offset
                guess = whole * usual[offset] / usual_week
                values[week, 1 + day % 7] = activity[day] if observed[day] else guess
            values[week, 0] = whole / usual_week
            sizes[week, VOLUME], sizes[week, WEEKDAY] = covered, whole


@inner
def _standardise(
    values: np.ndarray, weights: np.ndarray, facet: int, first: int, stop: int
) -> None:
    """Scale a facet's columns by their moves from week to week, which a lasting change spares."""
    width = stop - first
    scales = np.zeros(width)
    moves, previous = 0, -1
    for week in range(len(values)):
        weight = weights[week, facet]
        if weight > 0:
            if previous >= 0:
                moves += 1
                weight = 1 / (1 / weight + 1 / weights[previous, facet])
                now, last = values[week, first:stop], values[previous, first:stop]
                for column in range(width):
                    scales[column] += weight * (now[column] - last[column]) ** 2
            previous = week
    total = squares = 1e-300
    for column in range(width):
        scales[column] /= max(moves, 1)
        total += scales[column]
        squares += scales[column] ** 2
    # Rare columns borrow noise from the common ones, or one odd event would look huge.
    floor = 2 * squares / total + (_VOLUME_SLACK if facet == VOLUME else _SHARE_SLACK) ** 2
    for column in range(width):
        scales[column] = 1 / np.sqrt(scales[column] + floor)
    for week in range(len(values)):
        now = values[week, first:stop]
        for column in range(width):
            now[column] *= scales[column]
