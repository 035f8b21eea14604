"""Daily facets as weeks, the detector's unit: a week holds every weekday and whole bursts."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel, lean
from forewarn.changes.log.facets import FIRST_SHARE, VOLUME, WEEKDAY, DailySums
from forewarn.changes.stats.yearly import remove_cohort_season, remove_yearly_cycle
from forewarn.changes.tuning import FIRST_READINGS, SHARE_FLOOR, VALUE_SHARE, VOLUME_FLOOR

_LEAST_DAYS = 4  # a week counts if most of its days were observed
_FIRST_SHARE_COLUMN = 1 + 7  # after those of volume and of the weekdays


class Weeks(NamedTuple):
    values: np.ndarray  # (weeks, columns) in units of each column's week-to-week noise
    weights: np.ndarray  # (weeks, facets) less for weeks with few events, 0 for no information
    value_sums: np.ndarray  # (weeks + 1, columns) running sums of the weighted values
    weight_sums: np.ndarray  # (weeks + 1, facets) so that any mean takes two subtractions
    edges: np.ndarray  # (facets + 1,) offsets of each facet's columns
    signed: np.ndarray  # (facets,) as in `DailySums`
    measured: np.ndarray  # (facets,) likewise
    watched: np.ndarray  # (facets,) False for values that are too few so far, or never varied


@kernel
def week_starts(observed: np.ndarray, since: int, stop: int, most: int) -> np.ndarray:
    """(weeks + 1,) the first days of the last `most` usable weeks in `since:stop`, then `stop`."""
    first = min(most, stop // 7)
    starts = np.zeros(first + 1, np.int64)
    starts[first] = stop
    for start in range(stop - 7, since - 1, -7):
        if not first:
            break
        seen = 0
        for day in range(start, start + 7):
            seen += observed[day]
        if seen >= _LEAST_DAYS:
            first -= 1
            starts[first] = start
    return starts[first:]


@inner
def weekly(days: DailySums, starts: np.ndarray) -> Weeks:
    """For `starts` as `week_starts` gives them."""
    weeks, facets = len(starts) - 1, len(days.signed)
    edges = np.zeros(facets + 1, np.int64)
    edges[WEEKDAY] = 1
    for share in range(len(days.edges)):
        edges[FIRST_SHARE + share] = _FIRST_SHARE_COLUMN + days.edges[share] - share
    values, weights = np.zeros((weeks, edges[-1])), np.zeros((weeks, facets))
    _add_activity(days, starts[:-1], values, weights)
    _add_shares(days, starts[:-1], edges, values, weights)
    scales = np.zeros(edges[-1])
    value_sums, weight_sums = np.zeros((weeks + 1, edges[-1])), np.zeros((weeks + 1, facets))
    watched = np.zeros(facets, np.bool_)
    result = Weeks(
        values, weights, value_sums, weight_sums, edges, days.signed, days.measured, watched
    )
    for facet in range(facets):
        _take_roots(result, facet)
    _remove_seasons(days, starts, result)
    for facet in range(facets):
        varied = _find_scales(result, facet, scales[edges[facet] : edges[facet + 1]])
        watched[facet] = varied or not days.measured[facet]
    _add_up(result, scales)
    return result


@inner
def shared_out(budget: np.ndarray, weeks: Weeks) -> np.ndarray:
    """(facets,) parts of the false alarms that add up to 1. Values yet to come take none."""
    shares, values = np.zeros(len(budget)), 0.0
    for facet in range(len(budget)):
        values += budget[facet] * (weeks.measured[facet] and weeks.watched[facet])
    for facet in range(len(budget)):
        if not weeks.measured[facet]:
            shares[facet] = budget[facet] * (1 - VALUE_SHARE * (values > 0))
        elif weeks.watched[facet]:
            shares[facet] = budget[facet] * VALUE_SHARE / values
    return shares


@inner
def _remove_seasons(days: DailySums, starts: np.ndarray, weeks: Weeks) -> None:
    season = np.zeros(len(weeks.values))
    for curve in range(len(days.seasons)):
        facet, column = days.seasonal[curve, 0], days.seasonal[curve, 1]
        for week in range(len(season)):
            mean = 0.0
            for day in range(starts[week], starts[week] + 7):
                mean += days.seasons[curve, day] / 7
            season[week] = _root_of_volume(mean) - _root_of_volume(1.0) if facet == VOLUME else mean
        column += weeks.edges[facet]
        remove_cohort_season(weeks.values, weeks.weights[:, facet], column, season)
        if facet == VOLUME:  # no two holidays are quite alike, so their weeks say less
            for week in range(len(season)):
                for each in range(len(days.measured)):
                    weeks.weights[week, each] /= 1 + (2 * season[week]) ** 2 * (
                        not days.measured[each]
                    )
    for facet in range(len(days.signed)):
        if days.measured[facet] or not days.signed[facet]:  # order has no seasons
            columns = weeks.edges[facet], weeks.edges[facet + 1]
            remove_yearly_cycle(weeks.values, weeks.weights[:, facet], columns, starts)


@lean
def _root_of_volume(relative: float) -> float:
    return 4 * np.sqrt(np.sqrt(relative + 0.05))


@lean
def _add_shares(
    days: DailySums, starts: np.ndarray, edges: np.ndarray, values: np.ndarray, sizes: np.ndarray
) -> None:
    """Fill (weeks, columns) `values` with counts, and (weeks, facets) `sizes` with totals."""
    for week in range(len(starts)):
        early, late = days.row[starts[week]], days.row[starts[week] + 7]
        for share in range(len(days.edges) - 1 if early < late else 0):
            part, facet = slice(days.edges[share], days.edges[share + 1]), FIRST_SHARE + share
            first, stop = days.running[early, part], days.running[late, part]
            row = values[week, edges[facet] : edges[facet + 1]]
            for column in range(len(row)):
                row[column] = stop[column] - first[column]
            sizes[week, facet] = stop[-1] - first[-1]


@inner
def _add_activity(
    days: DailySums, starts: np.ndarray, values: np.ndarray, sizes: np.ndarray
) -> None:
    """As `_add_shares`, for volume and weekday. An unobserved day gets its usual share."""
    activity, observed = days.activity, days.observed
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

    The square root stabilises the variance of counts, and the logarithm that of noise that
    multiplies. Logs have both, so the fourth root is used. An offset tames its slope at 0.
    """
    values, weights = weeks.values, weeks.weights
    if facet == VOLUME:
        for week in range(len(values)):
            values[week, 0] = _root_of_volume(values[week, 0])
        return
    usual = 0.0
    for week in range(len(values)):
        usual += weights[week, facet]
    usual = usual / len(values) + 1e-9
    for week in range(len(values)):
        size = weights[week, facet]
        if size > 0:
            # The weight levels off, since variation between weeks does not shrink with counts.
            weights[week, facet] = 2 * size / (size + usual)
            row, part = values[week, weeks.edges[facet] : weeks.edges[facet + 1]], 1 / size
            if weeks.signed[facet]:
                for column in range(len(row)):
                    row[column] *= part
            elif len(row) == 1:  # a single share is often near 0, where the noise is Poisson
                row[0] = np.sqrt(row[0] * part + 0.4 / usual)
            else:
                for column in range(len(row)):
                    row[column] = np.sqrt(2 * np.sqrt(row[column] * part + 1.5 / usual))


@lean
def _find_scales(weeks: Weeks, facet: int, scales: np.ndarray) -> bool:
    """Standardise a facet's columns by successive differences, which a step hardly inflates.

    `scales` is (the facet's columns,) zeros, and gets the factors.
    Returns whether the facet has enough weeks for a test, and they are not all alike.
    """
    values, weights = weeks.values, weeks.weights
    part, width = slice(weeks.edges[facet], weeks.edges[facet + 1]), len(scales)
    moves, previous = 0, -1
    for week in range(len(values)):
        weight = weights[week, facet]
        if weight > 0:
            if previous >= 0:
                moves += 1
                weight *= weights[previous, facet] / (weight + weights[previous, facet])
                now, last = values[week, part], values[previous, part]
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
    least = VOLUME_FLOOR if facet == VOLUME else SHARE_FLOOR
    floor = 2 * squares / total + least * least
    for column in range(width):
        scales[column] = 1 / np.sqrt(scales[column] + floor)
    return moves + 1 >= FIRST_READINGS and total > 1e-18


@lean
def _add_up(weeks: Weeks, scales: np.ndarray) -> None:
    """Multiply the values by the (columns,) `scales`, and fill the running sums."""
    for week in range(len(weeks.values)):
        row, last, now = weeks.values[week], weeks.value_sums[week], weeks.value_sums[week + 1]
        for column in range(len(row)):
            row[column] *= scales[column]
            now[column] = last[column]
        for facet in range(len(weeks.signed)):
            weight = weeks.weights[week, facet]
            weeks.weight_sums[week + 1, facet] = weeks.weight_sums[week, facet] + weight
            for column in range(weeks.edges[facet], weeks.edges[facet + 1] if weight else 0):
                now[np.uint64(column)] += weight * row[np.uint64(column)]
