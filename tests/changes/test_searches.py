"""The kernels that search for steps, each against a slow, obvious twin."""

import numba
import numpy as np
import pytest
from scipy import stats

from forewarn.changes import blips, evidence, hindsight, live, steps
from forewarn.changes import weeks as weeks_module
from forewarn.changes.facets import FIRST_SHARE, VOLUME, Daily, Shares

# Python cannot call what only kernels do, so these are compiled again with a wrapper.
weekly, noise_of, peaks_of, with_bound, recall, onset, outlasts_blips, enough_days_by = (
    numba.njit(each.py_func, error_model="numpy")
    for each in (
        weeks_module.weekly, evidence.noise_of, evidence.peaks_of, evidence.with_bound,
        live._recall, steps.onset, steps.outlasts_blips, steps.enough_days_by,
    )
)  # fmt: skip
DAYS, MIX = 280, FIRST_SHARE


def raised(days, by, seed=0):
    """A busy log of three kinds, with the first raised on these days."""
    counts = np.random.default_rng(seed).gamma(16, 2, (DAYS, 3))
    counts[days, 0] *= by
    return Daily.of(counts.sum(1), np.ones(DAYS, bool), [Shares("mix", counts, counts.sum(1))])


def weeks_until(daily, day):
    return weekly(daily.days, np.arange(day % 7, day + 1, 7))


def squares(weeks, facet, one, other):
    values, weights = weeks.values[:, slice(*weeks.edges[facet:][:2])], weeks.weights[:, facet]
    means = [np.average(values[a:b], 0, weights[a:b]) for a, b in (one, other)]
    sizes = [weights[a:b].sum() for a, b in (one, other)]
    return ((means[0] - means[1]) ** 2).sum() / (1 / sizes[0] + 1 / sizes[1])


def best_cut(weeks, facet, cuts):
    return max(cuts, key=lambda cut: squares(weeks, facet, (0, cut), (cut, len(weeks.values))))


def p_value(weeks, facet, one, other, bounds, length, drift=0.0):
    noise, lags = noise_of(weeks, np.array(bounds), drift), np.arange(length)
    correlations = noise.memory[facet] ** abs(lags[:, None] - lags)
    ratio = squares(weeks, facet, one, other) / noise.variance[facet] / correlations.sum() * length
    return stats.f.sf(ratio, *noise.dimensions[facet] * np.array([1, noise.freedom[facet]]))


def near(expected):
    return pytest.approx(expected, rel=1e-4, abs=0)


def test_peaks_are_the_best_of_all_cuts():
    weeks = weeks_until(raised(slice(140, None), 1.2), DAYS)
    peaks = evidence.Peaks(np.zeros(3), np.zeros(3, np.int64))
    peaks_of(weeks, peaks, (0, 40), (4, 37))
    for facet, (most, cut) in enumerate(zip(*peaks, strict=True)):
        assert cut == best_cut(weeks, facet, range(4, 37))
        assert most == near(squares(weeks, facet, (0, cut), (cut, 40)))


def test_assumed_drift_yields_to_weeks_that_rule_it_out():
    def memory(days):
        return noise_of(weeks_until(raised(days, 1.2), DAYS), np.array([0, 40]), 0.3).memory[MIX]

    week = np.arange(DAYS) // 7
    assert memory(week % 2 == 0) == evidence._LEAST_MEMORY
    assert memory(week % 10 < 5) >= 0.3


def test_bounds_and_readiness():
    bounds, starts = np.array([0, 4, 9]), np.arange(30, 101, 7)
    for week in range(10):
        assert with_bound(bounds, week).tolist() == sorted({0, 4, 9, week})
    for day in range(90):
        nearest = abs(starts - day).argmin()
        assert recall(starts, np.array([0, day])).tolist() == sorted({0, nearest, 10})
    activity = np.arange(30.0) % 2
    assert enough_days_by(activity) == np.flatnonzero(activity)[11] + 1
    assert enough_days_by(activity[:20]) > 20


def test_a_step_outlasts_every_two_or_three_of_its_weeks():
    verdicts = set()
    for seed in range(30):
        weeks = weeks_until(raised(slice(245, 259 + seed), 1.5, seed), DAYS)
        noise = noise_of(weeks, np.array([0, 35, 40]), 0.0)
        margins = {2: 2 * noise.variance[MIX] / noise.dimensions[MIX], 3: 0}
        twin = squares(weeks, MIX, (0, 35), (35, 40)) >= max(
            squares(weeks, MIX, (0, 35), (first, first + length)) + margin
            for length, margin in margins.items()
            for first in range(35, 41 - length)
        )
        assert outlasts_blips(weeks, noise, MIX, (0, 35), (35, 40)) == twin
        verdicts.add(bool(twin))
    assert verdicts == {False, True}


@pytest.mark.parametrize("seed", range(5))
def test_the_onset_leaves_the_least_squares(seed):
    days = raised(slice(143, None), 1.2, seed).days
    roots, sides = np.sqrt(days.activity), (slice(140), slice(140, None))
    counts = np.diff(days.running, axis=0)
    shares, totals = counts[:, :3] / counts[:, 3:], counts[:, 3]
    levels = [np.tile(roots[side].reshape(-1, 7).mean(0), 40) for side in sides]
    mixes = [np.average(shares[side], 0, totals[side]) for side in sides]
    errors = {
        VOLUME: [(roots - level) ** 2 for level in levels],
        MIX: [totals * ((shares - mix) ** 2 / (sum(mixes) / 2 + 0.01)).sum(1) for mix in mixes],
    }
    for facet, (old, new) in errors.items():
        twin = min(range(126, 154), key=lambda day: old[:day].sum() + new[day:].sum())
        assert onset(days, facet, (0, 140), (140, DAYS), (126, 154)) == twin


def test_hindsight_finds_the_best_cut():
    daily = raised(slice(140, None), 2)
    (step,), weeks = hindsight.in_hindsight(daily, 0.05), weeks_until(daily, DAYS)
    cut = best_cut(weeks, MIX, range(4, 37))
    p = p_value(weeks, MIX, (0, cut), (cut, 40), [0, cut, 40], min(cut, 40 - cut))
    assert (step.start, step.facet) == (7 * cut, "mix")
    assert step.p_value == near(p * hindsight._CHANCES / daily.budget[MIX])


def test_a_live_alarm_is_a_test_of_the_weeks_known_that_day():
    daily = raised(slice(140, None), 2)
    (step,) = live.as_it_happens(daily, 0.05)
    weeks, count = weeks_until(daily, step.detected), step.detected // 7
    cut = best_cut(weeks, MIX, range(count - 16, count - 3))
    pace = daily.days.activity[step.detected % 7 : step.detected].sum() / count
    drift = live._DRIFT * pace / (pace + live._SPARSE)
    p = p_value(weeks, MIX, (0, cut), (cut, count), [0, cut, count], count - cut, drift)
    assert (step.start, step.detected, step.facet) == (140, 168, "mix")
    assert step.p_value == near(p * live._CHANCES * live._HASTY / daily.budget[MIX])


def test_a_blip_is_a_test_of_its_weeks_against_the_usual_ones():
    daily = raised(slice(140, 154), 3)
    (blip,), weeks = blips.blips(daily, [], 0.05, live=True), weeks_until(daily, 168)
    p = p_value(weeks, MIX, (0, 19), (20, 22), [0, 19], 1)
    assert (blip.after, blip.detected) == (range(140, 154), 168)
    assert blip.p_value == near(p * blips._CHANCES * 3)
