import numpy as np
import pytest
from changes.helpers import wrapped

from forewarn.changes.stats import yearly

remove_cohort_season, remove_yearly_cycle = wrapped(
    yearly.remove_cohort_season, yearly.remove_yearly_cycle
)
WEEK, ALL = np.arange(156), np.ones(156)
NOISE, SEASON = np.random.default_rng(0).normal(0, 0.1, 156), np.cos(WEEK / 52.18 * 2 * np.pi)


def test_the_share_of_a_season_is_not_swayed_by_a_step():
    values = (1.6 * SEASON + NOISE + 20 * (WEEK > 70))[:, None]
    remove_cohort_season(values, ALL, 0, SEASON)
    assert values[:, 0] == pytest.approx(NOISE + 20 * (WEEK > 70))


def test_the_cycle_is_the_median_of_what_a_moving_median_loses():
    given = SEASON + NOISE
    lost = np.array([given[at] - np.median(given[np.clip(at - 26, 0, 103) :][:53]) for at in WEEK])
    values = given[:, None].copy()
    remove_yearly_cycle(values, ALL, (0, 1), 7 * np.arange(157))
    assert values[:, 0] == pytest.approx(given - np.tile(np.median(lost.reshape(3, 52), 0), 3))
