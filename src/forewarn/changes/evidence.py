"""How strongly weeks speak for a step: an F test for each facet, against the entity's own noise.

Regimes are given by their `bounds`: the week in which each begins, and then the number of weeks.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, lean
from forewarn.changes.facets import WEEKDAY
from forewarn.changes.fisher import f_tail
from forewarn.changes.weeks import Weeks

Span = tuple[int, int]  # of weeks or days: the first, and the one after the last

# How much one week remembers of the last. A history is too short to rule a little out, so that is
# assumed. Its own estimate takes over once it is clear of its error, up to where drift is change.
_LEAST_MEMORY, _MEMORY_ERROR, _MOST_MEMORY = 0.12, 0.08, 0.4
_UNSEEN_MEMORY = 0.15  # how far the estimate may fall short
NO_DRIFT = 0.0
_LEAST_VARIANCE = 0.08  # in the units of `Weeks`, so that a clockwork routine has a finite test
ROUGH, _EXACT = np.True_, np.False_  # Python's own would each compile `residuals` again


class Noise(NamedTuple):
    """What is left of each facet once every regime has its own mean."""

    variance: np.ndarray  # of a week, summed over the facet's columns
    dimensions: np.ndarray  # how many independent columns that is worth
    freedom: np.ndarray  # how many weeks it was measured on
    memory: np.ndarray  # the correlation of one week with the next


class Peaks(NamedTuple):
    """For each facet, the best of the cuts tried so far."""

    squares: np.ndarray
    cuts: np.ndarray


@lean
def contrast(weeks: Weeks, facet: int, one: Span, other: Span) -> float:
    """The sum of squares between two spans of weeks."""
    (a, b), (c, d) = one, other
    values, weights = weeks.value_sums, weeks.weight_sums
    left, right = weights[b, facet] - weights[a, facet], weights[d, facet] - weights[c, facet]
    if left <= 1e-9 or right <= 1e-9:
        return 0.0
    own = slice(weeks.edges[facet], weeks.edges[facet + 1])
    at_a, at_b, at_c, at_d = values[a, own], values[b, own], values[c, own], values[d, own]
    distance = 0.0
    for column in range(len(at_a)):
        apart = (at_b[column] - at_a[column]) * right - (at_d[column] - at_c[column]) * left
        distance += apart * apart
    return distance / (left * right * (left + right))


@lean
def peaks_of(weeks: Weeks, peaks: Peaks, stretch: Span, cuts: Span) -> None:
    """Try each of `cuts` as the start of a new regime in `stretch`."""
    for facet in range(len(peaks.cuts)):
        for cut in range(cuts[0], cuts[1]):
            squares = contrast(weeks, facet, (stretch[0], cut), (cut, stretch[1]))
            if squares > peaks.squares[facet] or not peaks.cuts[facet]:
                peaks.squares[facet], peaks.cuts[facet] = squares, cut


@inner
def no_peaks(weeks: Weeks) -> Peaks:
    return Peaks(np.zeros(len(weeks.signed)), np.zeros(len(weeks.signed), np.int64))


@inner
def with_bound(bounds: np.ndarray, week: int) -> np.ndarray:
    """The bounds once a regime begins in `week`, if none did."""
    more, count = np.zeros(len(bounds) + 1, np.int64), 0
    for bound in bounds:
        if count and more[count - 1] < week < bound:
            more[count] = week
            count += 1
        more[count] = bound
        count += 1
    return more[:count]


@inner
def noise_of(weeks: Weeks, bounds: np.ndarray, drift: float) -> Noise:
    """`drift` is a memory to assume, as far as the weeks cannot rule it out."""
    noise = residuals(weeks, bounds, _EXACT)
    # One facet's weeks say too little about drift, so the facets share an estimate.
    memory, says = 0.0, 10.0
    for facet in range(len(weeks.signed)):
        if noise.memory[facet] and facet != WEEKDAY and not weeks.signed[facet]:
            say = noise.freedom[facet] * np.sqrt(noise.dimensions[facet])
            memory, says = memory + say * noise.memory[facet], says + say
    seen = memory / says
    least = max(min(drift, seen + _UNSEEN_MEMORY), _LEAST_MEMORY)
    memory = min(max(seen - _MEMORY_ERROR, least), _MOST_MEMORY)
    for facet in range(len(weeks.signed)):
        # Slow drift lifts a week's days together.
        noise.memory[facet] = 0 if facet == WEEKDAY else memory
    return noise


@inner
def no_less(noise: Noise, local: np.ndarray) -> Noise:
    """With at least the `local` variances: a calm past says little about a wild present."""
    variance = np.zeros(len(local))
    for facet in range(len(local)):
        variance[facet] = max(noise.variance[facet], local[facet])
    return Noise(variance, noise.dimensions, noise.freedom, noise.memory)


@lean
def p_value(noise: Noise, facet: int, squares: float, length: int) -> float:
    """For a sum of squares whose shorter side has `length` weeks."""
    memory, dimensions = noise.memory[facet], noise.dimensions[facet]
    # The variance of a mean of weeks that each remember the last.
    fading = (1 - memory ** float(length)) / (length * (1 - memory))
    inflation = (1 + memory - 2 * memory * fading) / (1 - memory)
    ratio = squares / (noise.variance[facet] * inflation)
    return max(f_tail(dimensions, dimensions * noise.freedom[facet], ratio), 1e-300)


@lean
def rough_p_value(rough: Noise, facet: int, squares: float) -> float:
    """For one more step than the `rough` residuals knew of. It takes weeks for independent too."""
    dimensions, freedom = rough.dimensions[facet], rough.freedom[facet]
    left = max(rough.variance[facet] - squares / freedom, _LEAST_VARIANCE)
    return f_tail(dimensions, dimensions * freedom, squares / left)


@inner
def residuals(weeks: Weeks, bounds: np.ndarray, rough: np.bool_) -> Noise:
    """Each facet's own noise. `rough` is quick and too hopeful: columns count as independent."""
    facets = len(weeks.signed)
    noise = Noise(np.zeros(facets), np.zeros(facets), np.zeros(facets), np.zeros(facets))
    for facet in range(facets):
        width = weeks.edges[facet + 1] - weeks.edges[facet]
        _measure(weeks, bounds, facet, np.zeros((5 if rough else 5 + width, width)), noise)
    return noise


@lean
def _measure(weeks: Weeks, bounds: np.ndarray, facet: int, room: np.ndarray, noise: Noise) -> None:
    own, width = slice(weeks.edges[facet], weeks.edges[facet + 1]), room.shape[1]
    mean, now, last, lagged, diagonal = room[0], room[1], room[2], room[3], room[4]
    products = room[5:]
    counted = regimes = 0
    for regime in range(len(bounds) - 1):
        first, stop = bounds[regime], bounds[regime + 1]
        total = weeks.weight_sums[stop, facet] - weeks.weight_sums[first, facet]
        regimes += total > 0
        early, late = weeks.value_sums[first, own], weeks.value_sums[stop, own]
        for i in range(width):
            mean[i], last[i] = (late[i] - early[i]) / total, 0.0
        for week in range(first, stop):
            if weeks.weights[week, facet] > 0:
                counted += 1
                root, row = np.sqrt(weeks.weights[week, facet]), weeks.values[week, own]
                for i in range(width):
                    now[i] = root * (row[i] - mean[i])
                    lagged[i] += now[i] * last[i]
                    diagonal[i] += now[i] * now[i]
                    last[i] = now[i]
                for i in range(len(products)):
                    line, each = products[i], now[i]
                    for j in range(i):
                        line[j] += each * now[j]
    trace, squares, live, seen = 0.0, 0.0, 0.0, 0.0
    for i in range(width):
        trace += diagonal[i]
        live += diagonal[i] > 1e-12
        seen += lagged[i]
        squares += diagonal[i] * diagonal[i]
    for i in range(len(products)):
        for j in range(i):
            squares += 2 * products[i, j] * products[i, j]
    free = max(counted - regimes, 1)
    noise.variance[facet] = max(trace / free, _LEAST_VARIANCE) if free > 4 else np.inf
    noise.freedom[facet], noise.dimensions[facet] = free, 1.0
    if trace > 1e-9:
        # Huynh and Feldt's estimate, and the usual correction for the means taken out.
        plain = trace * trace / squares
        estimate = ((free + 1) * plain - 2) / max(free - plain, 1e-9)
        noise.dimensions[facet] = max(1.0, min(estimate, live))
        seen /= trace
        noise.memory[facet] = seen + (regimes * (1 + 2 * seen) + seen) / free
