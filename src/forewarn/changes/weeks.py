"""Daily facets as weeks, the detector's unit: a week holds every weekday and whole bursts."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel, lean
from forewarn.changes.facets import FIRST_SHARE, VOLUME, WEEKDAY, Days

LEAST_DAYS = 4  # a week with fewer observed days is passed over
FIRST_SHARE_COLUMN = 8  # after one column of volume and seven of weekdays

# However steady an entity is, this much movement from week to week is never news.
_VOLUME_SLACK, _SHARE_SLACK = 0.03, 0.01
_NEAR_SILENCE = 0.05  # of a usual week. It is added, as a root is too steep at 0


class Weeks(NamedTuple):
    values: np.ndarray  # week by column, in units of the column's week-to-week noise
    weights: np.ndarray  # week by facet: less for thin weeks, 0 for no information
    # Running totals of both, from which any stretch's mean takes one subtraction.
    value_sums: np.ndarray
    weight_sums: np.ndarray
    edges: np.ndarray  # where the columns of each facet begin, and the last ones end
    signed: np.ndarray  # by facet


@kernel
def week_starts(observed: np.ndarray, since: int, stop: int, most: int) -> np.ndarray:
    """The first days of the last `most` usable weeks between two days, and then the day `stop`."""
    first = min(most, stop // 7)
    starts = np.zeros(first + 1, np.int64)
    starts[first] = stop
    for start in range(stop - 7, since - 1, -7):
        if not first:
            break
        seen = 0
        for day in range(start, start + 7):
            seen += observed[day]
        if seen >= LEAST_DAYS:
            first -= 1
            starts[first] = start
    return starts[first:]


@inner
def weekly(days: Days, starts: np.ndarray) -> Weeks:
    """For `starts` as `week_starts` gives them."""
    weeks, facets = len(starts) - 1, len(days.signed)
    edges = np.zeros(facets + 1, np.int64)
    edges[WEEKDAY] = 1
    for share in range(len(days.edges)):
        edges[FIRST_SHARE + share] = FIRST_SHARE_COLUMN + days.edges[share] - share
    values, weights = np.zeros((weeks, edges[-1])), np.zeros((weeks, facets))
    _add_activity(days.activity, days.observed, starts[:-1], values, weights)
    _add_shares(days, starts[:-1], edges, values, weights)
    scales = np.zeros(edges[-1])
    value_sums, weight_sums = np.zeros((weeks + 1, edges[-1])), np.zeros((weeks + 1, facets))
    result = Weeks(values, weights, value_sums, weight_sums, edges, days.signed)
    for facet in range(facets):
        _take_roots(result, facet)
        _standardise(result, facet, scales[edges[facet] : edges[facet + 1]])
    return result


@lean
def _add_shares(
    days: Days, starts: np.ndarray, edges: np.ndarray, values: np.ndarray, sizes: np.ndarray
) -> None:
    for week in range(len(starts)):
        for share in range(len(days.edges) - 1):
            own, facet = slice(days.edges[share], days.edges[share + 1]), FIRST_SHARE + share
            first, stop = days.running[starts[week], own], days.running[starts[week] + 7, own]
            row = values[week, edges[facet] : edges[facet + 1]]
            for column in range(len(row)):
                row[column] = stop[column] - first[column]
            sizes[week, facet] = stop[-1] - first[-1]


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


@lean
def _take_roots(weeks: Weeks, facet: int) -> None:
    """Turn a facet's counts into roots of shares, and its weeks' sizes into weights.

    Counting noise is even under the square root, and moods, which multiply, under the logarithm.
    The fourth root lies between, so that a fall shows about as well as a rise.
    """
    values, weights = weeks.values, weeks.weights
    if facet == VOLUME:
        for week in range(len(values)):
            values[week, 0] = 4 * np.sqrt(np.sqrt(values[week, 0] + _NEAR_SILENCE))
        return
    usual = 0.0
    for week in range(len(values)):
        usual += weights[week, facet]
    usual = usual / len(values) + 1e-9
    for week in range(len(values)):
        size = weights[week, facet]
        if size > 0:
            # Thin weeks are noisy, but a crowded week is no surer than its mood.
            weights[week, facet] = 2 * size / (size + usual)
            row, part = values[week, weeks.edges[facet] : weeks.edges[facet + 1]], 1 / size
            if weeks.signed[facet]:
                for column in range(len(row)):
                    row[column] *= part
            elif len(row) == 1:  # a lone share is often near 0, where counting is all the noise
                row[0] = np.sqrt(row[0] * part + 0.4 / usual)
            else:
                for column in range(len(row)):
                    row[column] = np.sqrt(2 * np.sqrt(row[column] * part + 1.5 / usual))


@lean
def _standardise(weeks: Weeks, facet: int, scales: np.ndarray) -> None:
    """Scale a facet's columns by their moves from week to week, which a lasting change spares."""
    values, weights = weeks.values, weeks.weights
    own, width = slice(weeks.edges[facet], weeks.edges[facet + 1]), len(scales)
    moves, previous = 0, -1
    for week in range(len(values)):
        weight = weights[week, facet]
        if weight > 0:
            if previous >= 0:
                moves += 1
                weight *= weights[previous, facet] / (weight + weights[previous, facet])
                now, last = values[week, own], values[previous, own]
                for column in range(width):
                    move = now[column] - last[column]
                    scales[column] += weight * move * move
            previous = week
    total = squares = 1e-300
    for column in range(width):
        scales[column] /= max(moves, 1)
        total += scales[column]
        squares += scales[column] * scales[column]
    # Rare columns borrow noise from the common ones, or one odd event would look huge.
    slack = _VOLUME_SLACK if facet == VOLUME else _SHARE_SLACK
    floor = 2 * squares / total + slack * slack
    for column in range(width):
        scales[column] = 1 / np.sqrt(scales[column] + floor)
    for week in range(len(values)):
        weight, row = weights[week, facet], values[week, own]
        last, now = weeks.value_sums[week, own], weeks.value_sums[week + 1, own]
        weeks.weight_sums[week + 1, facet] = weeks.weight_sums[week, facet] + weight
        for column in range(width):
            row[column] *= scales[column]
        for column in range(width):
            now[column] = last[column] + weight * row[column]
