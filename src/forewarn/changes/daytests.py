"""Tests between two periods with days as the unit, since the events of a day come in bursts.

Each is an analysis of variance over the two periods and the groups of an attribute.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from forewarn.base.kernel import inner, kernel

_WEIGHT, _UNITS, _SQUARES, _SUMS = 0, 1, 2, 3  # the layout of a group's moments
_LEAST_FREEDOM = 4


class Tests(NamedTuple):
    """Each is a p-value."""

    groups_before: float  # the groups differ within the first period
    groups_after: float
    shift: float  # the periods differ alike in every group
    interaction: float  # they differ in some groups and not in others

    @classmethod
    def of(cls, ratios: np.ndarray) -> "Tests":
        return cls(*fdtrc(*ratios).tolist())


def share_tests(
    rows: np.ndarray, day: np.ndarray, split: int, group: np.ndarray, category: np.ndarray,
    shape: tuple[int, int],
) -> tuple[np.ndarray, Tests]:  # fmt: skip
    """Counts by period, group and category, and tests of the categories' daily shares."""
    table, ratios = _shares(rows, day, split, group, category, *shape)
    return table, Tests.of(ratios)


def rate_tests(counts: np.ndarray, split: int, group: np.ndarray) -> tuple[float, float]:
    """P-values for a new daily count, and for a new spread over the days' groups (-1 for none)."""
    plain, relative = _rates(counts, split, group)
    return Tests.of(plain).shift, Tests.of(relative).interaction


@kernel
def _shares(
    rows: np.ndarray, day: np.ndarray, split: int, group: np.ndarray, category: np.ndarray,
    groups: int, categories: int,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    table, scale = np.zeros((2, groups, categories)), np.zeros(categories)
    for row in rows:
        table[int(day[row] >= split), group[row], category[row]] += 1
        scale[category[row]] += 1
    dimensions = 0.0
    for each in range(categories):
        share = scale[each] / max(len(rows), 1)
        scale[each] = 1 / np.sqrt(share + 0.02)  # chi-square's scale, tempered for the rare
        dimensions += share * (1 - share) * scale[each] ** 2

    moments = np.zeros((2, groups, _SUMS + categories))
    today, sizes = np.zeros((groups, categories)), np.zeros(groups)
    sampling, units = 0.0, 0
    for position in range(len(rows)):
        row = rows[position]
        today[group[row], category[row]] += 1
        sizes[group[row]] += 1
        if position + 1 == len(rows) or day[rows[position + 1]] != day[row]:
            side = int(day[row] >= split)
            for which in range(groups):
                if sizes[which]:
                    weight = np.sqrt(sizes[which])
                    moments[side, which, _WEIGHT] += weight
                    moments[side, which, _UNITS] += 1
                    for each in range(categories):
                        value = today[which, each] / sizes[which] * scale[each]
                        moments[side, which, _SUMS + each] += weight * value
                        moments[side, which, _SQUARES] += weight * value * value
                        today[which, each] = 0
                    sampling += dimensions / weight
                    units += 1
                    sizes[which] = 0
    return table, _ratios(moments, max(dimensions, 1.0), sampling / max(units, 1))


@kernel
def _rates(counts: np.ndarray, split: int, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    plain, relative = np.zeros((2, 7, _SUMS + 1)), np.zeros((2, 7, _SUMS + 1))
    roots, days, total = np.zeros(2), np.zeros(2), 0.0
    for day in range(len(counts)):
        if group[day] >= 0:
            roots[int(day >= split)] += np.sqrt(counts[day])
            days[int(day >= split)] += 1
            total += counts[day]
    usual = (roots[0] + roots[1]) / max(days[0] + days[1], 1.0)
    for day in range(len(counts)):
        if group[day] >= 0:
            side, root = int(day >= split), np.sqrt(counts[day])
            _add(plain, side, group[day], root)
            if roots[side]:
                _add(relative, side, group[day], root * usual * days[side] / roots[side])
    sampling = min(0.25, total / max(days[0] + days[1], 1.0))  # of the root of a Poisson count
    return _ratios(plain, 1.0, sampling), _ratios(relative, 1.0, sampling)


@inner
def _add(moments: np.ndarray, side: int, group: int, value: float) -> None:
    moments[side, group, _WEIGHT] += 1
    moments[side, group, _UNITS] += 1
    moments[side, group, _SQUARES] += value * value
    moments[side, group, _SUMS] += value


@inner
def _ratios(moments: np.ndarray, dimensions: float, sampling: float) -> np.ndarray:
    """The two degrees of freedom and the F ratio of each of the `Tests`."""
    groups, width = moments.shape[1], moments.shape[2]
    squares, effects = np.zeros(4), np.zeros(4)
    within, freedom = np.zeros(4), np.zeros(4)
    for side in range(2):
        total = 0.0
        for group in range(groups):
            total += moments[side, group, _WEIGHT]
            if moments[side, group, _UNITS]:
                effects[side] += 1
                freedom[side] += moments[side, group, _UNITS] - 1
                within[side] += moments[side, group, _SQUARES]
        for column in range(_SUMS, width):
            whole = 0.0
            for group in range(groups):
                if moments[side, group, _UNITS]:
                    fitted = moments[side, group, column] ** 2 / moments[side, group, _WEIGHT]
                    squares[side] += fitted
                    within[side] -= fitted
                    whole += moments[side, group, column]
            squares[side] -= whole * whole / max(total, 1e-9)
    for column in range(_SUMS, width):
        precision = shift = spread = 0.0
        effects[3] = 0
        for group in range(groups):
            old, new = moments[0, group, _WEIGHT], moments[1, group, _WEIGHT]
            if old and new:
                change = moments[1, group, column] / new - moments[0, group, column] / old
                weight = old * new / (old + new)
                precision += weight
                shift += weight * change
                spread += weight * change * change
                effects[3] += 1
        if precision:
            squares[2] += shift * shift / precision
            squares[3] += spread - shift * shift / precision
    effects[2] = 2
    within[2] = within[3] = within[0] + within[1]
    freedom[2] = freedom[3] = freedom[0] + freedom[1]

    ratios = np.ones((3, 4))
    for test in range(4):
        ratios[2, test] = 0
        if effects[test] > 1 and freedom[test] >= _LEAST_FREEDOM and sampling > 0:
            # A clockwork routine has no noise to measure, so it is given half of chance's.
            noise = max(within[test] / freedom[test], sampling / 2)
            ratios[0, test] = (effects[test] - 1) * dimensions
            ratios[1, test] = freedom[test] * dimensions
            ratios[2, test] = max(squares[test], 0.0) / (effects[test] - 1) / noise
    return ratios
