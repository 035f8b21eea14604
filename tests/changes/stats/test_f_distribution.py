import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from forewarn.changes.stats.f_distribution import f_tail


@given(st.floats(1, 500), st.floats(1, 1e6), st.floats(1e-6, 300))
@settings(deadline=None)
def test_the_f_tail_is_scipys(between, within, ratio):
    twin = stats.f.sf(ratio, between, within)
    assert f_tail(between, within, ratio) == pytest.approx(twin, rel=1e-6, abs=1e-200)
    assert [f_tail(between, within, each) for each in (-1.0, 0.0, np.inf)] == [1, 1, 0]
