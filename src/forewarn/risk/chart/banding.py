"""Round curves to a few bands of whole points that rise, fall or turn once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.risk.chart.candidates import extra_of, is_measurement, variables_of
from forewarn.risk.chart.curves import Curves, Path
from forewarn.risk.chart.settings import BANDS_A_ROW
from forewarn.states.vocabulary import LEVELS, Column

_POINTS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01)  # the log-odds that one point may stand for
# Shares of the target's variance:
_ROUNDING_LOSS = 0.015  # that whole points may cost
_BAND_GAIN = 0.0025  # that a band must bring, times the number of rows or `_FEW_ROWS`
_SHARP_GAIN = 0.01  # that departing from a smooth curve must bring
_FEW_ROWS, _PASSES = 15, 2
_PRIOR_MASS = 0.01  # of instances, at which a level departs halfway from its smooth curve
_TAIL_POWER = 0.4  # a level weighs in a row's bands as its share of instances, to this power
_ROUTINE = 0.2  # a measurement that fewer instances lack is part of routine care

FLAT, RISING, FALLING, PEAK, VALLEY, NO_SHAPE = range(6)
# The shape that each shape becomes with a further step down, or up.
NEXT_SHAPE = np.array(
    [[FALLING, RISING], [PEAK, RISING], [FALLING, VALLEY], [PEAK, NO_SHAPE], [NO_SHAPE, VALLEY]]
)
# In bands, for each direction that a user may impose. Risk is often high at both ends of a scale,
# but seldom highest in the middle.
_SHAPE_COSTS = {
    0: np.array([0, 0, 0, 30, 2], float),
    1: np.array([0, 0, np.inf, np.inf, np.inf]),
    -1: np.array([0, np.inf, 0, np.inf, np.inf]),
}


class Banded(NamedTuple):
    rows: list[int]  # places in the table
    points: np.ndarray  # [row, level]
    point: float

    def log_odds(self, levels: np.ndarray) -> np.ndarray:
        """Of each instance, without an intercept, from levels[candidate, instance]."""
        totals = np.zeros((1, levels.shape[1]))
        for row, points in zip(self.rows, self.points.astype(float), strict=True):
            _add_by_level(points[None], levels[row], totals)
        return self.point * totals[0]


def band(
    curves: Curves, path: Path, sizes: Sequence[int], target: int, slope: float = 1
) -> list[Banded]:
    """For each of the rising `sizes`, a path's first rows in points that add up to about `slope`
    times the target. Arrays are [size, ...].

    Rows are rounded in turn, each against what the others leave, so errors cancel and do not add.
    """
    rows, weights, size = path.rows[: sizes[-1]], curves.weights, np.array(sizes)
    levels, lengths = curves.levels[rows], np.minimum(size, len(rows))
    centred = slope * (curves.targets[target] - weights @ curves.targets[target])
    variance = _variances_to_resolve(curves, rows, centred)[lengths]
    fine = np.outer(size, np.square(_POINTS)) / 12 <= _ROUNDING_LOSS * variance[:, None]
    point = np.array(_POINTS)[np.minimum((~fine).sum(axis=1), len(_POINTS) - 1)]
    band_cost = _BAND_GAIN / np.maximum(size, _FEW_ROWS) * variance / point**2
    smooth = slope * curves.fit(path, sizes) / point[:, None, None]
    points, left = smooth.copy(), np.zeros((len(sizes), len(weights)))
    having = [slice(first, None) for first in lengths.searchsorted(range(len(rows)), "right")]
    for place, some in enumerate(having):  # the sizes that have this row
        _add_by_level(smooth[some, place].copy(), levels[place], left[some])
    left = centred / point[:, None] - left
    roundings = [_Rounding(curves, row) for row in rows]
    for _ in range(_PASSES):
        patterns = np.zeros_like(size) + (curves.settings.max_patterns or BANDS_A_ROW * size)
        for place, (row, some, rounding) in enumerate(zip(rows, having, roundings, strict=True)):
            mass, sums = curves.mass[row], np.zeros_like(points[some, place])
            _add_by_level(points[some, place] - smooth[some, place], levels[place], left[some])
            _centre_and_total(
                left[some], np.vecdot(weights, left[some]), weights, levels[place], sums
            )
            missed = sums / (mass + _PRIOR_MASS)
            # The trees may have found a step that is sharper than any smooth curve. A small
            # departure from smoothness is only their noise.
            noise = point[some] ** 2 * (missed**2 @ mass) < _SHARP_GAIN * variance[some]
            curve = smooth[some, place] + np.where(
                noise[:, None], curves.smoothed(row, sums), missed
            )
            allowance = -(-patterns[some] // (lengths[some] - place))
            points[some, place] = rounded = rounding.points(curve, band_cost[some], allowance)
            patterns[some] -= rounding.pattern_counts(rounded)
            _add_by_level(smooth[some, place] - rounded, levels[place], left[some])
    return [
        Banded(rows[:length], each[:length].astype(int), unit)
        for length, each, unit in zip(lengths, points, point.tolist(), strict=True)
    ]


@lean_kernel
def _add_by_level(values: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """Add values[chart, an instance's level] to out[chart, instance]."""
    for chart in range(len(out)):
        for i in range(len(levels)):
            out[chart, i] += values[chart, levels[i]]


@lean_kernel
def _centre_and_total(
    left: np.ndarray, means: np.ndarray, weights: np.ndarray, levels: np.ndarray, sums: np.ndarray
) -> None:
    """Take its mean from left[chart, instance], and add it with weights to sums[chart, level]."""
    for i in range(len(levels)):
        for chart in range(len(left)):
            left[chart, i] -= means[chart]
            sums[chart, levels[i]] += weights[i] * left[chart, i]


def _variances_to_resolve(curves: Curves, rows: list[int], target: np.ndarray) -> np.ndarray:
    """The target's, less most of the clock's, beside which every sign would round to little.

    There is one for each count of first rows.
    """
    variances = np.full(len(rows) + 1, whole := curves.weights @ target**2)
    for count, row in enumerate(rows, 1):
        if extra_of(curves.table.candidates[row]) == "clock":
            sums = np.bincount(curves.levels[row], curves.weights * target, LEVELS)
            variances[count:] -= (sums**2 / curves.mass[row].clip(1e-9)).sum()
    return np.maximum(variances, whole / 4)


class _Rounding:
    """Rounds one row's curves. Arrays are [chart] or [chart, level]."""

    def __init__(self, curves: Curves, row: int) -> None:
        table, settings, mass = curves.table, curves.settings, curves.mass[row]
        candidate, counts = table.candidates[row], table.counts[row]
        self._valued, self._usual = slice(1, table.top[row] + 1), table.usual[row]
        self._has_missing = bool(mass[0])
        self._is_test = is_measurement(candidate) and "habits" not in settings.include
        self._is_routine = counts[0] < _ROUTINE * counts.sum()
        cuts = candidate.cuts if isinstance(candidate, Column) else ()
        digits = [len(f"{abs(cut):g}".replace(".", "").strip("05")) for cut in cuts or [0]]
        self._step_costs = 0.7 + 0.3 * np.array(digits)  # so that 100 is preferred to 97
        self._shape_costs = _SHAPE_COSTS[settings.direction(variables_of(candidate)[0])]
        # Extreme values are rare, but they are what a warning is for.
        weights = mass[self._valued] ** _TAIL_POWER
        self._weights = weights * mass[1:].sum() / weights.sum()

    def points(self, curves: np.ndarray, band_cost: np.ndarray, patterns: np.ndarray) -> np.ndarray:
        """Points by level, with at most so many bands that score."""
        curves, cost = curves - curves[:, self._usual, None], band_cost[:, None]
        scores_missing = self._has_missing & (patterns > 1)
        results = best_steps(
            curves[:, self._valued].copy(),
            self._weights,
            cost * self._step_costs,
            cost * self._shape_costs,
            np.minimum(BANDS_A_ROW, patterns + 1 - scores_missing),
        )
        points, shift = np.zeros_like(curves), results[:, self._usual - 1, None]
        points[:, self._valued] = results = results - shift
        if self._has_missing:
            missing = np.rint(curves[:, 0]) - shift[:, 0]
            if self._is_test:
                # A test that was not taken scores as some result of it could. Skipping one that
                # nearly everyone has is never good news.
                least = 0 if self._is_routine else results.min(axis=1)
                missing = np.minimum(np.maximum(missing, least), results.max(axis=1))
            points[:, 0] = missing * scores_missing
        return points

    def pattern_counts(self, points: np.ndarray) -> np.ndarray:
        scoring = points != 0
        scoring[:, 2:] &= points[:, 2:] != points[:, 1:-1]
        return scoring.sum(axis=1)


def best_steps(
    curves: np.ndarray, mass: np.ndarray, step_costs: np.ndarray, shape_costs: np.ndarray,
    bands: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """For curves[c, level], whole numbers with the least weighted squared error plus costs.

    A step after level l costs `step_costs[c, l]`, and the whole costs `shape_costs[c, its shape]`.
    """
    least = np.floor(curves.min(axis=1))
    values = (np.ceil(curves.max(axis=1)) - least).astype(np.int64) + 1
    shape = len(mass), BANDS_A_ROW * NO_SHAPE * int(values.max())
    steps, scratch = np.empty_like(curves), (np.empty(shape), np.empty(shape, np.int64))
    _search_steps(curves, mass, step_costs, shape_costs, bands, least, values, *scratch, steps)
    return steps


@lean_kernel
def _search_steps(
    curves: np.ndarray, mass: np.ndarray, step_costs: np.ndarray, shape_costs: np.ndarray,
    bands: np.ndarray, least: np.ndarray, counts: np.ndarray, costs: np.ndarray,
    came_from: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Dynamic programming over costs[level, state], for the counts[c] values from least[c].

    A state is the steps so far, the shape so far and the value, as one number in that order.
    """
    for c in range(len(curves)):
        values, levels = counts[c], len(mass)
        states = bands[c] * NO_SHAPE * values
        for level in range(levels):
            here, before, sources = costs[level], costs[level - 1], came_from[level]
            for state in range(states):
                here[state] = np.inf
            for group in range(min(bands[c], level) * NO_SHAPE if level else 1):
                steps, shape = group // NO_SHAPE, group % NO_SHAPE
                for move in range(3):  # down, up, none
                    becomes = shape if move == 2 else NEXT_SHAPE[shape, move]
                    if move < 2 and (not level or steps + 1 == bands[c] or becomes == NO_SHAPE):
                        continue
                    first = ((steps + (move < 2)) * NO_SHAPE + becomes) * values
                    extra = step_costs[c, level - 1] if move < 2 else 0.0
                    so_far, source = np.inf, 0
                    for i in range(values):
                        value = i if move else values - 1 - i
                        last = group * values + value
                        if move == 2:
                            so_far, source = before[last] if level else 0.0, last
                        error = mass[level] * (curves[c, level] - (least[c] + value)) ** 2
                        cost = so_far + error + extra
                        if cost < here[first + value]:
                            here[first + value], sources[first + value] = cost, source
                        # The cheapest value passed so far, and of equals the lowest.
                        if before[last] < so_far or (before[last] == so_far and not move):
                            so_far, source = before[last], last
        best, chosen = np.inf, 0
        for state in range(states):
            cost = costs[levels - 1, state] + shape_costs[c, state // values % NO_SHAPE]
            if cost < best:
                best, chosen = cost, state
        for level in range(levels - 1, -1, -1):
            out[c, level], chosen = least[c] + chosen % values, came_from[level, chosen]
