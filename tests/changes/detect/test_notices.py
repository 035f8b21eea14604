import numpy as np
import pytest
from scipy import stats

from forewarn.changes.detect.notices import _scan


def test_a_notice_is_a_t_test_of_the_latest_readings_against_those_before():
    level = np.convolve(np.random.default_rng(0).normal(size=41), [1, 0.5], "valid")
    level[37:] += 9
    zeros = np.zeros(40)
    [found] = _scan(np.arange(40), zeros.astype(int), level, level.copy(), zeros, zeros + 1e-5)
    old, new = level[:37], np.sort(level[37:])[[0, 1, 1]]
    measured = 1 - (np.diff(old) ** 2).sum() / 37 / old.var(ddof=1) / 2
    rho = (37 * measured + 10 * 0.4) / 47
    error = sum((rho ** np.abs(np.arange(n)[:, None] - np.arange(n))).mean() for n in (3, 37))
    t = (new.mean() - old.mean()) / old.std(ddof=1) / error**0.5
    assert found[1:3].tolist() == [37, 39]
    assert found[-1] == pytest.approx(
        2 * stats.t.sf(t, 36 * (1 - rho**2) / (1 + rho**2)), abs=0, rel=1e-6
    )
