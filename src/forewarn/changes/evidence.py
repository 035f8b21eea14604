"""How strongly weeks speak for a step: an F test for each facet, against the entity's own noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from forewarn.base.kernel import kernel
from forewarn.changes.facets import WEEKDAY
from forewarn.changes.weeks import Weeks

Index = int | np.ndarray
# How much one week remembers of the last. A history is too short to rule a little out, so that is
# assumed. Its own estimate takes over once it is clear of its error, up to where drift is change.
_LEAST_MEMORY, _MEMORY_ERROR, _MOST_MEMORY = 0.12, 0.08, 0.4
_LEAST_VARIANCE = 0.08  # in the units of `Weeks`, so that a clockwork routine has a finite test


class Sums(NamedTuple):
    """Running totals over weeks, from which any stretch's mean takes one subtraction."""

    values: np.ndarray
    weights: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, weeks: Weeks) -> "Sums":
        return cls(*_running(weeks.values, weeks.weights, weeks.edges), weeks.edges)

    def contrast(self, a: Index, b: Index, c: Index, d: Index) -> np.ndarray:
        """The sum of squares between weeks a:b and c:d, by facet: a row for each set of bounds."""
        spans = np.empty((np.broadcast(b, c, d).size, 4), np.int64)
        spans[:, 0], spans[:, 1], spans[:, 2], spans[:, 3] = a, b, c, d
        return _contrast(*self, spans)


class Noise(NamedTuple):
    """What is left of each facet once every regime has its own mean."""

    variance: np.ndarray  # of a week, summed over the facet's columns
    dimensions: np.ndarray  # how many independent columns that is worth
    freedom: np.ndarray  # how many weeks it was measured on
    memory: np.ndarray  # the correlation of one week with the next

    @classmethod
    def of(cls, weeks: Weeks, bounds: Sequence[int]) -> "Noise":
        variance, dimensions, freedom, memory = _residuals(
            weeks.values, weeks.weights, weeks.edges, np.array(bounds), False
        )
        # One facet's weeks say too little about drift, so the facets share an estimate.
        say = freedom * np.sqrt(dimensions) * (memory != 0) * ~weeks.signed
        say[WEEKDAY] = 0
        memory[:] = min(
            max(memory @ say / (say.sum() + 10) - _MEMORY_ERROR, _LEAST_MEMORY), _MOST_MEMORY
        )
        memory[WEEKDAY] = 0  # slow drift lifts a week's days together
        return cls(variance, dimensions, freedom, memory)

    def near(self, weeks: Weeks, bounds: Sequence[int]) -> "Noise":
        """No less noise than these regimes have: a calm past says little about a wild present."""
        local = _residuals(weeks.values, weeks.weights, weeks.edges, np.array(bounds), True)[0]
        return self._replace(variance=np.maximum(self.variance, local))

    def p_values(self, squares: np.ndarray, length: int = 1) -> np.ndarray:
        """For sums of squares by facet, where the shorter side has `length` weeks."""
        memory = self.memory
        # The variance of a mean of weeks that each remember the last.
        fading = (1 - memory**length) / (length * (1 - memory))
        inflation = (1 + memory - 2 * memory * fading) / (1 - memory)
        ratio = squares / (self.variance * inflation)
        return np.maximum(fdtrc(self.dimensions, self.dimensions * self.freedom, ratio), 1e-300)


def rough_p_values(weeks: Weeks, bounds: Sequence[int], squares: np.ndarray) -> np.ndarray:
    """For one more step. Quick and too hopeful: it takes columns and weeks for independent."""
    variance, dimensions, freedom, _ = _residuals(
        weeks.values, weeks.weights, weeks.edges, np.array(bounds), True
    )
    left = np.maximum(variance - squares / freedom, _LEAST_VARIANCE)
    return fdtrc(dimensions, dimensions * freedom, squares / left)


@kernel
def _running(
    values: np.ndarray, weights: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    value_sums = np.zeros((len(values) + 1, values.shape[1]))
    weight_sums = np.zeros((len(values) + 1, weights.shape[1]))
    for week in range(len(values)):
        for facet in range(weights.shape[1]):
            weight = weights[week, facet]
            weight_sums[week + 1, facet] = weight_sums[week, facet] + weight
            own = slice(edges[facet], edges[facet + 1])
            row, last, now = values[week, own], value_sums[week, own], value_sums[week + 1, own]
            for column in range(len(row)):
                now[column] = last[column] + weight * row[column]
    return value_sums, weight_sums


@kernel
def _contrast(
    values: np.ndarray, weights: np.ndarray, edges: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    squares = np.zeros((len(spans), weights.shape[1]))
    for row in range(len(spans)):
        a, b, c, d = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
        for facet in range(weights.shape[1]):
            one, other = (
                weights[b, facet] - weights[a, facet],
                weights[d, facet] - weights[c, facet],
            )
            if min(one, other) > 1e-9:
                distance = 0.0
                for column in range(edges[facet], edges[facet + 1]):
                    distance += (
                        (values[b, column] - values[a, column]) / one
                        - (values[d, column] - values[c, column]) / other
                    ) ** 2
                squares[row, facet] = distance * one * other / (one + other)
    return squares


@kernel
def _residuals(
    values: np.ndarray, weights: np.ndarray, edges: np.ndarray, bounds: np.ndarray, rough: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    facets = weights.shape[1]
    variance, dimensions = np.zeros(facets), np.zeros(facets)
    freedom, memory = np.zeros(facets), np.zeros(facets)
    for facet in range(facets):
        first, width = edges[facet], edges[facet + 1] - edges[facet]
        products, diagonal = np.zeros((0 if rough else width, width)), np.zeros(width)
        mean, now, last = np.zeros(width), np.zeros(width), np.zeros(width)
        lagged, weeks, regimes = np.zeros(width), 0, 0
        for regime in range(len(bounds) - 1):
            mean[:], last[:], total = 0.0, 0.0, 0.0
            for week in range(bounds[regime], bounds[regime + 1]):
                weight, row = weights[week, facet], values[week, first : first + width]
                total += weight
                for i in range(width):
                    mean[i] += weight * row[i]
            for i in range(width):
                mean[i] /= total
            regimes += total > 0
            for week in range(bounds[regime], bounds[regime + 1]):
                if weights[week, facet] > 0:
                    weeks += 1
                    root = np.sqrt(weights[week, facet])
                    row = values[week, first : first + width]
                    for i in range(width):
                        now[i] = root * (row[i] - mean[i])
                        lagged[i] += now[i] * last[i]
                        diagonal[i] += now[i] * now[i]
                        last[i] = now[i]
                    for i in range(len(products)):
                        line, own = products[i], now[i]
                        for j in range(width):
                            line[j] += own * now[j]
        trace, squares, live, seen = 0.0, 0.0, 0, 0.0
        for i in range(width):
            trace += diagonal[i]
            live += diagonal[i] > 1e-12
            seen += lagged[i]
            squares += diagonal[i] ** 2 * rough
            for j in range(len(products)):
                squares += products[i, j] ** 2
        free = max(weeks - regimes, 1)
        variance[facet] = max(trace / free, _LEAST_VARIANCE) if free > 4 else np.inf
        freedom[facet], dimensions[facet] = free, 1.0
        if trace > 1e-9:
            # Huynh and Feldt's estimate, and the usual correction for the means taken out.
            plain = trace * trace / squares
            estimate = ((free + 1) * plain - 2) / max(free - plain, 1e-9)
            dimensions[facet] = max(1.0, min(estimate, live))
            seen /= trace
            memory[facet] = seen + (regimes * (1 + 2 * seen) + seen) / free
    return variance, dimensions, freedom, memory
