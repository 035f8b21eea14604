import numpy as np
import pytest
from changes.helpers import (
    DAYS,
    MIX,
    best_cut,
    contrast,
    near,
    noise_of,
    p_value,
    raised,
    squares,
    try_cuts,
    weeks_until,
)
from scipy import stats

from forewarn.changes.stats import step_tests
from forewarn.changes.stats.weeks import Weeks


def test_contrast_and_noise_match_their_definitions():
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(30, 5)), rng.uniform(0.5, 1.5, (30, 2))
    weights[:, 0] = 1
    sums = [
        np.cumsum(np.vstack([0 * x[0], x]), 0)
        for x in (values * weights[:, [0, 1, 1, 1, 1]], weights)
    ]
    weeks = Weeks(
        values, weights, *sums, np.array([0, 1, 5]), *np.zeros((2, 2), bool), np.ones(2, bool)
    )
    squares = [contrast(weeks, facet, (0, 20), (20, 30)) for facet in range(2)]
    noise = noise_of(weeks, np.array([0, 20, 30]), 0.0)
    twin = stats.ttest_ind(values[:20, 0], values[20:, 0]).pvalue
    assert p_value(noise, 0, squares[0], 1) == pytest.approx(twin)
    assert p_value(noise, 0, squares[0], 10) > twin  # drift makes a long mean less sure

    sides = [(values[rows, 1:], weights[rows, 1]) for rows in (slice(20), slice(20, 30))]
    means = [np.average(x, 0, w) for x, w in sides]
    size = 1 / sum(1 / w.sum() for _, w in sides)
    assert squares[1] == pytest.approx(size * ((means[0] - means[1]) ** 2).sum())
    left = np.vstack(
        [(x - mean) * w[:, None] ** 0.5 for (x, w), mean in zip(sides, means, strict=True)]
    )
    assert noise.variance[1] == pytest.approx((left**2).sum() / 28)
    spread = np.linalg.eigvalsh(left.T @ left)
    plain = spread.sum() ** 2 / (spread**2).sum()
    assert noise.dimensions[1] == pytest.approx(min((29 * plain - 2) / (28 - plain), 4))


def test_the_best_cut_is_the_best_of_all():
    weeks = weeks_until(raised(slice(140, None), 1.2), DAYS)
    peaks = step_tests.BestCuts(np.zeros(3), np.zeros(3, np.int64))
    try_cuts(weeks, peaks, (0, 40), (4, 37))
    for facet, (most, cut) in enumerate(zip(*peaks, strict=True)):
        assert cut == best_cut(weeks, facet, range(4, 37))
        assert most == near(squares(weeks, facet, (0, cut), (cut, 40)))


def test_assumed_drift_yields_to_weeks_that_rule_it_out():
    def correlation(days):
        return noise_of(weeks_until(raised(days, 1.2), DAYS), np.array([0, 40]), 0.3).correlation[
            MIX
        ]

    week = np.arange(DAYS) // 7
    assert correlation(week % 2 == 0) == 0.12
    assert correlation(week % 10 < 5) >= 0.3
