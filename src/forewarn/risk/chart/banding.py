"""Round curves to a few bands of whole points that rise, fall or turn once."""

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
        return self.point * np.take_along_axis(self.points, levels[self.rows], 1).sum(axis=0)


def band(curves: Curves, path: Path, size: int, target: np.ndarray, slope: float = 1) -> Banded:
    """The first rows of a path, in points that add up to about `slope` times the target.

    Rows are rounded in turn, each against what the others leave, so errors cancel and do not add.
    """
    rows, table, weights = path.rows[:size], curves.table, curves.weights
    target = slope * (target - weights @ target)
    variance = _variance_to_resolve(curves, rows, target)
    point = next((p for p in _POINTS if size * p**2 / 12 <= _ROUNDING_LOSS * variance), _POINTS[-1])
    smooth = slope * curves.fit(path, size) / point
    points, levels = smooth.copy(), curves.levels[rows].astype(np.intp)
    left = target / point - np.take_along_axis(points, levels, 1).sum(axis=0)
    for _ in range(_PASSES):
        patterns = curves.settings.max_patterns or BANDS_A_ROW * size
        for place, row in enumerate(rows):
            mass = curves.mass[row]
            left += (points[place] - smooth[place]).take(levels[place])
            left -= weights @ left
            sums = np.bincount(levels[place], weights * left, LEVELS)
            missed = sums / (mass + _PRIOR_MASS)
            # The trees may have found a step that is sharper than any smooth curve. A small
            # departure from smoothness is only their noise.
            if point**2 * (mass @ missed**2) < _SHARP_GAIN * variance:
                missed = curves.smoothed(row, sums)
            curve = smooth[place] + missed
            allowance = -(-patterns // (len(rows) - place))
            points[place] = _row_points(
                curves,
                row,
                curve,
                _BAND_GAIN / max(size, _FEW_ROWS) * variance / point**2,
                allowance,
            )
            patterns -= _pattern_count(points[place], table.top[row])
            left -= (points[place] - smooth[place]).take(levels[place])
    return Banded(rows, points.astype(int), point)


def _variance_to_resolve(curves: Curves, rows: list[int], target: np.ndarray) -> float:
    """The target's, less most of the clock's, beside which every sign would round to little."""
    whole = variance = curves.weights @ target**2
    for row in rows:
        if extra_of(curves.table.candidates[row]) == "clock":
            sums = np.bincount(curves.levels[row], curves.weights * target, LEVELS)
            variance -= (sums**2 / curves.mass[row].clip(1e-9)).sum()
    return float(max(variance, whole / 4))


def _pattern_count(points: np.ndarray, top: int) -> int:
    starts = np.append(True, np.diff(points[1 : top + 1]) != 0)
    return int(np.count_nonzero(points[1 : top + 1][starts])) + bool(points[0])


def _row_points(
    curves: Curves, row: int, curve: np.ndarray, band_cost: float, patterns: int
) -> np.ndarray:
    """One row's points by level, with at most so many bands that score."""
    table, settings, mass = curves.table, curves.settings, curves.mass[row]
    candidate, top, usual = table.candidates[row], table.top[row], table.usual[row]
    curve = curve - curve[usual]
    scores_missing = bool(mass[0]) and patterns > 1
    cuts = candidate.cuts if isinstance(candidate, Column) else ()
    digits = np.array([len(f"{abs(cut):g}".replace(".", "").strip("05")) for cut in cuts or [0]])
    # Extreme values are rare, but they are what a warning is for.
    weights = mass[1 : top + 1] ** _TAIL_POWER
    points = np.zeros(LEVELS)
    points[1 : top + 1] = best_steps(
        curve[1 : top + 1],
        weights * mass[1:].sum() / weights.sum(),
        band_cost * (0.7 + 0.3 * digits),  # so that 100 is preferred to 97
        band_cost * _SHAPE_COSTS[settings.direction(variables_of(candidate)[0])],
        min(BANDS_A_ROW, patterns + 1 - scores_missing),
    )
    points[1 : top + 1] -= (shift := points[usual])
    if scores_missing:
        points[0] = np.round(curve[0]) - shift
        if is_measurement(candidate) and "habits" not in settings.include:
            # A test that was not taken scores as some result of it could. Skipping one that nearly
            # everyone has is never good news.
            results = points[1 : top + 1]
            least = (
                0 if table.counts[row, 0] < _ROUTINE * table.counts[row].sum() else results.min()
            )
            points[0] = np.clip(points[0], least, results.max())
    return points


def best_steps(
    curve: np.ndarray, mass: np.ndarray, step_costs: np.ndarray, shape_costs: np.ndarray, bands: int
) -> np.ndarray:
    """Whole numbers for each level, with the least weighted squared error plus costs.

    A step after level l costs `step_costs[l]`, and the whole costs `shape_costs[its shape]`.
    """
    values = np.arange(np.floor(curve.min()), np.ceil(curve.max()) + 1)
    errors = mass[:, None] * (curve[:, None] - values) ** 2
    costs = np.full((len(curve), bands, NO_SHAPE, len(values)), np.inf)
    came_from = np.zeros((*costs.shape, 3), np.int16)
    _fill_costs(errors, step_costs, costs, came_from)
    state = np.unravel_index((costs[-1] + shape_costs[:, None]).argmin(), costs.shape[1:])
    steps = np.empty(len(curve))
    for level in range(len(curve) - 1, -1, -1):
        steps[level], state = values[state[2]], tuple(came_from[level][state])
    return steps


@lean_kernel
def _fill_costs(
    errors: np.ndarray, step_costs: np.ndarray, costs: np.ndarray, came_from: np.ndarray
) -> None:
    """Dynamic programming over costs[level, steps so far, shape so far, value]."""
    levels, bands, shapes, values = costs.shape
    for value in range(values):
        costs[0, 0, FLAT, value] = errors[0, value]
    for level in range(1, levels):
        for steps in range(min(bands, level)):
            for shape in range(shapes):
                for last in range(values):
                    so_far = costs[level - 1, steps, shape, last]
                    for value in range(values * (so_far < np.inf)):
                        moves = int(value != last)
                        becomes = NEXT_SHAPE[shape, int(value > last)] if moves else shape
                        if steps + moves == bands or becomes == NO_SHAPE:
                            continue
                        cost = so_far + errors[level, value] + moves * step_costs[level - 1]
                        if cost < costs[level, steps + moves, becomes, value]:
                            costs[level, steps + moves, becomes, value] = cost
                            source = came_from[level, steps + moves, becomes, value]
                            source[0], source[1], source[2] = steps, shape, last
