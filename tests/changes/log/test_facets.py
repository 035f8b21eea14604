from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from changes.helpers import rate_tests
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from forewarn.changes.log import facets
from forewarn.changes.log.history import HOUR, History


def test_daily_counts_weigh_each_hour_by_its_root(history):
    days, sizes = facets.daily_facets(history).days, Counter(history.hours.tolist())
    expected = np.zeros((140, 15))
    for hour, kind in zip(history.hours.tolist(), history.kind.tolist(), strict=True):
        expected[hour // 24, [hour % 24 // 2, 12 + kind]] += sizes[hour] ** -0.5
    assert np.diff(days.running[days.row], axis=0)[:, np.r_[:12, 13:16]] == pytest.approx(expected)
    assert days.activity == pytest.approx(expected[:, 12:].sum(1))


@settings(deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5))
def test_pair_surplus_is_the_count_less_its_mean_over_every_shuffle(events):
    kinds, opens = map(np.array, zip(*events, strict=True))

    def pairs(order):
        joined = [3 * order[at - 1] + order[at] for at in range(1, len(order)) if not opens[at]]
        return np.bincount(np.array(joined, int), minlength=9)

    history = History("p", 3 * HOUR * opens.cumsum() + 1, kinds, list("abc"), 0, np.ones(1, bool))
    table = facets.daily_facets(history).days.running[1:, -10:]
    shuffled = np.mean([pairs(order) for order in permutations(kinds)], 0)
    assert table[0, :9] == pytest.approx(pairs(kinds) - shuffled)
    assert table[0, 9] == pairs(kinds).sum()


def test_rate_tests_compare_roots_of_daily_counts():
    counts = np.random.default_rng(3).negative_binomial(3, 0.2, 42)
    twin = stats.ttest_ind(counts[:21] ** 0.5, counts[21:] ** 0.5).pvalue
    assert rate_tests(counts, 21, np.zeros(42, int))[0] == pytest.approx(twin)
    week = np.tile([90, 10, 10, 10, 10, 10, 10], 4)
    assert rate_tests(np.r_[week, 4 * week], 28, np.arange(56) % 7) == pytest.approx(
        (0, 1), abs=1e-6
    )
    assert rate_tests(np.r_[week, week[::-1]], 28, np.arange(56) % 7)[1] < 1e-6
