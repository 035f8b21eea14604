"""An F test for a step in the weekly mean of a facet, against the entity's week-to-week noise.

A regime is a run of weeks with one mean. `bounds` is (regimes + 1,): the week in which each regime
begins, and then the number of weeks. A cut is the first week of a new regime.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, lean
from forewarn.changes.log.facets import WEEKDAY
from forewarn.changes.stats.f_distribution import f_tail
from forewarn.changes.stats.weeks import Weeks
from forewarn.changes.tuning import (
    BURSTY_DIMENSIONS,
    ESTIMATE_ERROR,
    ESTIMATE_SHORTFALL,
    LEAST_CORRELATION,
    LEAST_VARIANCE,
    MANY_VALUES,
    MOST_CORRELATION,
    MOST_VALUE_CORRELATION,
    UNEVEN_WEEKS,
    VALUE_CORRELATION,
    VALUE_WANDER,
)

Interval = tuple[int, int]  # of weeks or days: the first, and the one after the last
_DIAGONAL, _FULL = np.True_, np.False_  # Python's booleans would each compile `_residuals` again


class Noise(NamedTuple):
    """The residuals of each facet around its regimes' means. All are (facets,)."""

    variance: np.ndarray  # of a week, summed over the facet's columns
    dimensions: np.ndarray  # the effective number of independent columns
    freedom: np.ndarray  # degrees of freedom of one column
    correlation: np.ndarray  # of one week with the next
    wander: np.ndarray  # the part of a week's variance that no number of weeks averages out


class BestCuts(NamedTuple):
    """The best of the cuts tried so far. Both are (facets,)."""

    squares: np.ndarray  # its `contrast`
    cuts: np.ndarray  # 0 until one is tried


@lean
def contrast(weeks: Weeks, facet: int, one: Interval, other: Interval) -> float:
    """The weighted sum of squares between two intervals of weeks."""
    (a, b), (c, d) = one, other
    values, weights = weeks.value_sums, weeks.weight_sums
    left, right = weights[b, facet] - weights[a, facet], weights[d, facet] - weights[c, facet]
    if left <= 1e-9 or right <= 1e-9:
        return 0.0
    part = slice(weeks.edges[facet], weeks.edges[facet + 1])
    at_a, at_b, at_c, at_d = values[a, part], values[b, part], values[c, part], values[d, part]
    distance = 0.0
    for column in range(len(at_a)):
        apart = (at_b[column] - at_a[column]) * right - (at_d[column] - at_c[column]) * left
        distance += apart * apart
    return distance / (left * right * (left + right))


@lean
def try_cuts(weeks: Weeks, best: BestCuts, stretch: Interval, cuts: Interval) -> None:
    """Update `best` with each of `cuts` as the start of a new regime in `stretch`."""
    for facet in range(len(best.cuts)):
        for cut in range(cuts[0], cuts[1]):
            if cut > cuts[0] and not weeks.weights[cut - 1, facet]:
                continue  # it parts the same data as the last cut
            squares = contrast(weeks, facet, (stretch[0], cut), (cut, stretch[1]))
            if squares > best.squares[facet] or not best.cuts[facet]:
                best.squares[facet], best.cuts[facet] = squares, cut


@inner
def no_cuts(weeks: Weeks) -> BestCuts:
    return BestCuts(np.zeros(len(weeks.signed)), np.zeros(len(weeks.signed), np.int64))


@inner
def with_bound(bounds: np.ndarray, week: int) -> np.ndarray:
    """The bounds with `week` inserted in order, unless it is there."""
    more, count = np.zeros(len(bounds) + 1, np.int64), 0
    for bound in bounds:
        if count and more[count - 1] < week < bound:
            more[count] = week
            count += 1
        more[count] = bound
        count += 1
    return more[:count]


@inner
def noise_of(weeks: Weeks, bounds: np.ndarray, assumed: float) -> Noise:
    """`assumed` is a correlation to allow for, as far as the weeks cannot rule it out."""
    noise = _residuals(weeks, bounds, _FULL)
    # One facet says too little about the correlation, so all are pooled, and shrunk towards 0.
    total, weights = 0.0, 10.0
    for facet in range(len(weeks.signed)):
        apart = facet == WEEKDAY or weeks.signed[facet] or weeks.measured[facet]
        if noise.correlation[facet] and not apart:
            weight = noise.freedom[facet] * np.sqrt(noise.dimensions[facet])
            total, weights = total + weight * noise.correlation[facet], weights + weight
    least = max(min(assumed, total / weights + ESTIMATE_SHORTFALL), LEAST_CORRELATION)
    pooled = min(max(total / weights - ESTIMATE_ERROR, least), MOST_CORRELATION)
    for facet in range(len(weeks.signed)):
        if weeks.measured[facet]:  # weight remembers for weeks, and sleep hardly for a night
            rho = noise.correlation[facet] * noise.freedom[facet] / (noise.freedom[facet] + 10)
            noise.correlation[facet] = min(max(rho, VALUE_CORRELATION), MOST_VALUE_CORRELATION)
            noise.wander[facet] = VALUE_WANDER
        else:  # slow drift lifts a week's days together, and so leaves their shares alone
            noise.correlation[facet] = 0 if facet == WEEKDAY else pooled
    return noise


@inner
def rough_noise(weeks: Weeks, bounds: np.ndarray) -> Noise:
    """For screening. It takes columns for independent, so it is quick, and p-values too small."""
    return _residuals(weeks, bounds, _DIAGONAL)


@inner
def with_local_variance(noise: Noise, weeks: Weeks, bounds: np.ndarray) -> Noise:
    """With at least the variance of these two regimes, which may be noisier than all history.

    The shorter one counts by itself too: two gaps with good weeks between are no new level.
    """
    variance = rough_noise(weeks, bounds).variance
    shorter = int(bounds[2] - bounds[1] <= bounds[1] - bounds[0])
    uneven = rough_noise(weeks, bounds[shorter : shorter + 2]).variance
    for facet in range(len(variance)):
        variance[facet] = max(noise.variance[facet], variance[facet], uneven[facet] / UNEVEN_WEEKS)
    return Noise(variance, noise.dimensions, noise.freedom, noise.correlation, noise.wander)


@lean
def inflation(rho: float, length: int) -> float:
    """The factor by which an AR(1) process inflates the variance of a mean of this length."""
    fading = (1 - rho ** float(length)) / (length * (1 - rho))
    return (1 + rho - 2 * rho * fading) / (1 - rho)


@lean
def p_value(noise: Noise, facet: int, squares: float, length: int) -> float:
    """For a `contrast` whose shorter interval has `length` weeks."""
    dimensions = noise.dimensions[facet]
    factor = inflation(noise.correlation[facet], length) + noise.wander[facet] * length
    ratio = squares / (noise.variance[facet] * factor)
    return max(f_tail(dimensions, dimensions * noise.freedom[facet], ratio), 1e-300)


@lean
def rough_p_value(rough: Noise, facet: int, squares: float) -> float:
    """For a cut that was not among the bounds of `rough_noise`. It takes weeks for independent."""
    dimensions, freedom = rough.dimensions[facet], rough.freedom[facet]
    left = max(rough.variance[facet] - squares / freedom, LEAST_VARIANCE)
    return f_tail(dimensions, dimensions * freedom, squares / left)


@inner
def _residuals(weeks: Weeks, bounds: np.ndarray, diagonal: np.bool_) -> Noise:
    facets = len(weeks.signed)
    parts = np.zeros((5, facets))
    noise = Noise(parts[0], parts[1], parts[2], parts[3], parts[4])
    for facet in range(facets):
        width = weeks.edges[facet + 1] - weeks.edges[facet]
        _measure(weeks, bounds, facet, np.zeros((5 if diagonal else 5 + width, width)), noise)
    return noise


@lean
def _measure(weeks: Weeks, bounds: np.ndarray, facet: int, work: np.ndarray, noise: Noise) -> None:
    """Fill in one facet's noise. `work` is zeros: (5, columns), and any covariances below them."""
    part, width = slice(weeks.edges[facet], weeks.edges[facet + 1]), work.shape[1]
    mean, now, last, lagged, diagonal = work[0], work[1], work[2], work[3], work[4]
    products = work[5:]
    counted = regimes = 0
    for regime in range(len(bounds) - 1):
        first, stop = bounds[regime], bounds[regime + 1]
        total = weeks.weight_sums[stop, facet] - weeks.weight_sums[first, facet]
        regimes += total > 0
        early, late = weeks.value_sums[first, part], weeks.value_sums[stop, part]
        for i in range(width):
            mean[i], last[i] = (late[i] - early[i]) / total, 0.0
        for week in range(first, stop):
            if weeks.weights[week, facet] > 0:
                counted += 1
                root, row = np.sqrt(weeks.weights[week, facet]), weeks.values[week, part]
                for i in range(width):
                    now[i] = root * (row[i] - mean[i])
                    lagged[i] += now[i] * last[i]
                    diagonal[i] += now[i] * now[i]
                    last[i] = now[i]
                for i in range(len(products)):
                    line, each = products[i], now[i]
                    for j in range(i if each else 0):
                        line[j] += each * now[j]
    trace, squares, varying, rho = 0.0, 0.0, 0.0, 0.0
    for i in range(width):
        trace += diagonal[i]
        varying += diagonal[i] > 1e-12
        rho += lagged[i]
        squares += diagonal[i] * diagonal[i]
    for i in range(len(products)):
        for j in range(i):
            squares += 2 * products[i, j] * products[i, j]
    free = max(counted - regimes, 1)
    enough = free > 4 or len(products) == 0  # a rough estimate may rest on fewer weeks
    noise.variance[facet] = max(trace / free, LEAST_VARIANCE) if enough else np.inf
    noise.freedom[facet], noise.dimensions[facet] = free, 1.0
    if trace > 1e-9:
        # Huynh and Feldt's correction for columns that move together.
        plain = trace * trace / squares
        estimate = ((free + 1) * plain - 2) / max(free - plain, 1e-9)
        noise.dimensions[facet] = max(1.0, min(estimate, varying))
        if varying > MANY_VALUES and not weeks.signed[facet]:
            # Rare values come and go together for weeks, more than their covariances show.
            noise.dimensions[facet] = min(noise.dimensions[facet], BURSTY_DIMENSIONS)
        rho /= trace  # taking out each regime's mean biases this downwards
        noise.correlation[facet] = rho + (regimes * (1 + 2 * rho) + rho) / free
