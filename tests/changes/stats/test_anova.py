import numpy as np
import pytest
from changes.helpers import share_tests
from scipy import stats

from forewarn.changes.stats.anova import INTERACTION, SHIFT


def _left_over(values, weights, *factors):
    """The weighted sum of squares that a least-squares fit on these factors leaves."""
    design = (
        np.hstack([factor[:, None] == np.unique(factor) for factor in factors])
        * weights[:, None] ** 0.5
    )
    target = values * weights[:, None] ** 0.5
    return ((target - design @ np.linalg.lstsq(design, target)[0]) ** 2).sum()


def test_share_tests_are_an_analysis_of_variance_of_days():
    rng = np.random.default_rng(2)
    day = np.sort(rng.integers(40, size=900))
    group, category = rng.integers(3, size=900), rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    table, tests = share_tests(day, 25, group, category, (3, 3))
    cells = np.zeros((40, 3, 3))
    np.add.at(cells, (day, group, category), 1)
    assert (table == [cells[:25].sum(0), cells[25:].sum(0)]).all()

    days, groups = np.nonzero(cells.sum(2))
    sizes, overall, side = cells.sum(2)[days, groups], cells.sum((0, 1)) / 900, days >= 25
    values = cells[days, groups] / sizes[:, None] / np.sqrt(overall + 0.02)
    dimensions = (overall * (1 - overall) / (overall + 0.02)).sum()

    def p(squares, effects, within, freedom):
        return stats.f.sf(
            squares / effects / (within / freedom), effects * dimensions, freedom * dimensions
        )

    full, additive, plain = (
        _left_over(values, sizes**0.5, *each)
        for each in ([2 * groups + side], [groups, side], [groups])
    )
    assert tests[SHIFT] == pytest.approx(p(plain - additive, 1, full, len(days) - 6))
    assert tests[INTERACTION] == pytest.approx(p(additive - full, 2, full, len(days) - 6))
    apart, together = (
        _left_over(values[side], sizes[side] ** 0.5, each[side]) for each in (groups, 0 * groups)
    )
    assert tests[1] == pytest.approx(p(together - apart, 2, apart, side.sum() - 3))
