from itertools import product

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from forewarn import ForewarnError, bayesian_score
from forewarn.patterns.minimal import PRUNES_FROM

counts = st.tuples(*[st.integers(0, 150)] * 4)
priors = st.tuples(st.integers(1, 9), st.integers(1, 9))


@given(counts, priors, priors, priors)
def test_equals_exact_fractions_even_in_the_far_tail(table, equal, inside, outside):
    got = bayesian_score(*table, equal=equal, inside=inside, outside=outside)
    assert got == pytest.approx(
        float(naive.score(*table, equal, inside, outside)), rel=1e-11, abs=0
    )


def test_known_values():
    assert bayesian_score(30, 70, 110, 790) == pytest.approx(0.9997210194, abs=1e-10)
    assert bayesian_score(50, 50, 0, 0) < bayesian_score(0, 0, 0, 0) + 1e-12 == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "table",
    [(8, 2, 2, 8), (1_003_000, 2_000_000, 3_000_000, 6_000_000), (40, 5 * 10**6, 90, 3 * 10**7)],
)
def test_equals_numerical_integration(table):
    inside, outside = stats.beta(table[0] + 1, table[1] + 1), stats.beta(table[2] + 1, table[3] + 1)

    def over_inside(function):
        limits = inside.ppf([1e-14, 1 - 1e-14])
        return integrate.quad(lambda p: inside.pdf(p) * function(p), *limits, epsrel=1e-11)[0]

    higher, equal = over_inside(outside.cdf), over_inside(outside.pdf)
    assert bayesian_score(*table) == pytest.approx(2 * higher / (2 + equal), rel=1e-8)


def test_no_extension_beats_the_best_one_where_pruning_is_used():
    for yes, no in product([1, 2, 3, 5, 9, 20], [0, 1, 2, 5, 12, 30]):
        scores = np.array(
            [
                [bayesian_score(a, b, yes - a, no - b) for b in range(no + 1)]
                for a in range(1, yes + 1)
            ]
        )
        best_so_far = np.maximum.accumulate(scores.max(axis=1))
        assert ((best_so_far <= scores[:, 0] + 1e-12) | (best_so_far < PRUNES_FROM)).all()


@pytest.mark.parametrize("table", [(-1, 0, 0, 0), (0.5, 0, 0, 0), (float("nan"), 0, 0, 0)])
def test_refuses_what_is_not_a_count(table):
    with pytest.raises(ForewarnError, match="whole numbers"):
        bayesian_score(*table)
