"""Kernels made callable from Python, and slow, obvious twins that several tests share."""

import numba
import numpy as np
import pytest
from scipy import stats

from forewarn.changes.detect import online, steps
from forewarn.changes.log.facets import FIRST_SHARE, DailyFacets, ShareFacet
from forewarn.changes.stats import anova, step_tests
from forewarn.changes.stats import weeks as weeks_module


def wrapped(*kernels):
    """Python cannot call what only kernels do, so these are compiled again with a wrapper."""
    return [numba.njit(each.py_func, error_model="numpy") for each in kernels]


weekly, rate_tests = wrapped(weeks_module.weekly, anova.rate_tests)
noise_of, contrast, p_value = wrapped(step_tests.noise_of, step_tests.contrast, step_tests.p_value)
try_cuts, with_bound, as_bounds = wrapped(
    step_tests.try_cuts, step_tests.with_bound, online._as_bounds
)
onset, outlasts_blips, enough_days_by = wrapped(
    steps.onset, steps.outlasts_blips, steps.enough_days_by
)
DAYS, MIX = 280, FIRST_SHARE


def share_tests(day, split, group, category, shape):
    table, p_values = np.zeros((2, *shape)), np.zeros(anova.TESTS)
    group, category, rows = group.astype(np.uint8), category.astype(np.uint8), np.arange(len(day))
    anova._share_tests(
        rows.astype(np.uint32),
        day.astype(np.uint32),
        np.zeros(0),
        split,
        group,
        category,
        table,
        p_values,
    )
    return table, p_values


def raised(days, by, seed=0):
    """A busy log of three kinds, with the first raised on these days."""
    counts = np.random.default_rng(seed).gamma(16, 2, (DAYS, 3))
    counts[days, 0] *= by
    return DailyFacets.of(
        counts.sum(1), np.ones(DAYS, bool), [ShareFacet("mix", counts, counts.sum(1))]
    )


def weeks_until(daily, day):
    return weekly(daily.days, np.arange(day % 7, day + 1, 7))


def squares(weeks, facet, one, other):
    values, weights = weeks.values[:, slice(*weeks.edges[facet:][:2])], weeks.weights[:, facet]
    means = [np.average(values[a:b], 0, weights[a:b]) for a, b in (one, other)]
    sizes = [weights[a:b].sum() for a, b in (one, other)]
    return ((means[0] - means[1]) ** 2).sum() / (1 / sizes[0] + 1 / sizes[1])


def best_cut(weeks, facet, cuts):
    return max(cuts, key=lambda cut: squares(weeks, facet, (0, cut), (cut, len(weeks.values))))


def naive_p_value(weeks, facet, one, other, bounds, length, drift=0.0):
    noise, lags = noise_of(weeks, np.array(bounds), drift), np.arange(length)
    correlations = noise.correlation[facet] ** abs(lags[:, None] - lags)
    ratio = squares(weeks, facet, one, other) / noise.variance[facet] / correlations.sum() * length
    return stats.f.sf(ratio, *noise.dimensions[facet] * np.array([1, noise.freedom[facet]]))


def near(expected):
    return pytest.approx(expected, rel=1e-4, abs=0)
