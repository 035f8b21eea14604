"""Tests between two periods with days as the unit, since the events of a day come in bursts.

Each is an analysis of variance over the two periods and the groups of an attribute.
"""

from typing import Any

import numpy as np

from forewarn.base.kernel import inner, kernel, lean, wide
from forewarn.changes.stats.f_distribution import f_tail

# The first two tests are that the groups differ within the first period, and within the second.
SHIFT = 2  # the periods differ alike in every group
INTERACTION = 3  # they differ in some groups and not in others
TESTS = 4

# Moments are (2 periods, groups, 3 + categories): total weight, days, the weighted sum of squares,
# and then each category's weighted sum.
_WEIGHT, _UNITS, _SQUARES, _SUMS = 0, 1, 2, 3
_LEAST_FREEDOM = 4


def p_same_share(
    day: np.ndarray, split: int, holds: np.ndarray, counts: np.ndarray | None = None
) -> float:
    """The p-value that the daily share of events that `holds` is the same from day `split`."""
    rows, counts = np.arange(len(day), dtype=np.uint32), np.zeros(0) if counts is None else counts
    holds, table, p_values = holds.astype(np.uint8), np.zeros((2, 1, 2)), np.zeros(TESTS)
    _share_tests(rows, day.astype(np.uint32), counts, split, 0 * holds, holds, table, p_values)
    return float(p_values[SHIFT])


@kernel
def _share_tests(*arguments: Any) -> None:
    """For Python to call. Most runs do not, and are spared compiling it twice."""
    share_tests(*arguments)


@inner
def share_tests(
    rows: np.ndarray, day: np.ndarray, counts: np.ndarray, split: int, group: np.ndarray,
    category: np.ndarray, table: np.ndarray, p_values: np.ndarray,
) -> None:  # fmt: skip
    """Test the categories' daily shares among the events `rows`, which are in order of day.

    day, group, category: (events,) codes. The second period begins on day `split`.
    counts: (events,) how many each stands for, or empty if each is one.
    table: (2 periods, groups, categories) zeros that get the counts. p_values: (TESTS,) output.
    """
    groups, categories = table.shape[1], table.shape[2]
    scale, totals, total = np.zeros(categories), np.zeros(categories, np.int64), 0
    for row in rows:
        events = wide(counts[row]) if len(counts) else 1
        totals[category[row]] += events
        total += events
    dimensions = 0.0
    for each in range(categories):
        share = totals[each] / max(total, 1)
        scale[each] = 1 / np.sqrt(share + 0.02)  # chi-square's scale, tempered for the rare
        dimensions += share * (1 - share) * scale[each] * scale[each]

    moments = np.zeros((2, groups, _SUMS + categories))
    today, sizes = np.zeros((groups, categories), np.int64), np.zeros(groups, np.int64)
    sampling, units, position = 0.0, 0, 0
    while position < len(rows):
        now = day[rows[position]]
        while position < len(rows) and day[rows[np.uint64(position)]] == now:
            row = rows[np.uint64(position)]
            events = wide(counts[row]) if len(counts) else 1
            today[group[row], category[row]] += events
            sizes[group[row]] += events
            position += 1
        period = int(now >= split)
        for which in range(groups):
            if sizes[which]:
                weight, part, squares = np.sqrt(sizes[which]), 1 / sizes[which], 0.0
                for each in range(categories):
                    value = today[which, each] * part * scale[each]
                    moments[period, which, _SUMS + each] += weight * value
                    table[period, which, each] += today[which, each]
                    squares += value * value
                    today[which, each] = 0
                moments[period, which, _WEIGHT] += weight
                moments[period, which, _UNITS] += 1
                moments[period, which, _SQUARES] += weight * squares
                sampling += dimensions * weight * part
                units += 1
                sizes[which] = 0
    _analyse(moments, max(dimensions, 1.0), sampling / max(units, 1), wide(0), p_values)


@inner
def rate_tests(counts: np.ndarray, split: int, group: np.ndarray) -> tuple[float, float]:
    """P-values for the same daily count, and for the same spread over the groups of days.

    counts: (days,) events. group: (days,) below 7, or -1 to leave a day out.
    """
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
            period, root = int(day >= split), np.sqrt(counts[day])
            _add(plain, period, group[day], root)
            if roots[period]:
                _add(relative, period, group[day], root * usual * days[period] / roots[period])
    sampling = min(0.25, total / max(days[0] + days[1], 1.0))  # of the root of a Poisson count
    p_values = np.zeros(TESTS)
    _analyse(plain, 1.0, sampling, wide(SHIFT), p_values[:INTERACTION])
    _analyse(relative, 1.0, sampling, wide(INTERACTION), p_values)
    return p_values[SHIFT], p_values[INTERACTION]


@lean
def _add(moments: np.ndarray, period: int, group: int, value: float) -> None:
    moments[period, group, _WEIGHT] += 1
    moments[period, group, _UNITS] += 1
    moments[period, group, _SQUARES] += value * value
    moments[period, group, _SUMS] += value


@inner
def _analyse(
    moments: np.ndarray, dimensions: float, sampling: float, first: int, p_values: np.ndarray
) -> None:
    """Fill `p_values[first:]`. `sampling` is the variance that counting alone would give."""
    groups, width = moments.shape[1], moments.shape[2]
    squares, effects = np.zeros(4), np.zeros(4)
    within, freedom = np.zeros(4), np.zeros(4)
    for period in range(2):
        total = 0.0
        for group in range(groups):
            total += moments[period, group, _WEIGHT]
            if moments[period, group, _UNITS]:
                effects[period] += 1
                freedom[period] += moments[period, group, _UNITS] - 1
                within[period] += moments[period, group, _SQUARES]
        for column in range(_SUMS, width):
            whole = 0.0
            for group in range(groups):
                if moments[period, group, _UNITS]:
                    summed = moments[period, group, column]
                    fitted = summed * summed / moments[period, group, _WEIGHT]
                    squares[period] += fitted
                    within[period] -= fitted
                    whole += summed
            squares[period] -= whole * whole / max(total, 1e-9)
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

    for test in range(first, len(p_values)):
        p_values[test] = 1
        if effects[test] > 1 and freedom[test] >= _LEAST_FREEDOM and sampling > 0:
            # A fixed routine has no variance within groups, so half that of counting is assumed.
            noise = max(within[test] / freedom[test], sampling / 2)
            ratio = squares[test] / (effects[test] - 1) / noise
            between = (effects[test] - 1) * dimensions
            p_values[test] = f_tail(between, freedom[test] * dimensions, ratio)
