import numpy as np
import pytest
from changes.helpers import (
    DAYS,
    MIX,
    as_bounds,
    enough_days_by,
    noise_of,
    onset,
    outlasts_blips,
    raised,
    squares,
    weeks_until,
    with_bound,
)

from forewarn.changes.log.facets import VOLUME


def test_bounds_and_readiness():
    bounds, starts = np.array([0, 4, 9]), np.arange(30, 101, 7)
    for week in range(10):
        assert with_bound(bounds, week).tolist() == sorted({0, 4, 9, week})
    for day in range(90):
        nearest = abs(starts - day).argmin()
        assert as_bounds(starts, np.array([0, day])).tolist() == sorted({0, nearest, 10})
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
