"""The search for overlaps against a slow, obvious twin."""

from itertools import product

import numpy as np
import pytest

from forewarn.changes.log.overlaps import _in_overlap


def likeliest_path(day, even, days):
    """Of all ways to mark the days, the best. All groups are crowded, so chance gives a half."""
    evidence = np.bincount(day, np.where(even, np.log(0.75 / 0.5), np.log(0.25 / 0.5)))[:days]

    def score(path):
        moves = np.diff([0, *path])
        return evidence @ path - 12 * (moves > 0).sum() - 4 * (moves < 0).sum()

    return max(product([0, 1], repeat=days), key=score)


@pytest.mark.parametrize("seed", range(6))
def test_overlaps_are_the_likeliest_path(seed):
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(9), 40)
    even = rng.random(len(day)) < np.array([0.1, 0.2, 0.9, 1, 0.6, 1, 0.5, 0.3, 0.7])[day]
    yes = np.ones(len(day), bool)
    offline, live = (_in_overlap(day, 0 * day, even, yes, ~yes, 2, each) for each in (False, True))
    assert offline.any() and not offline.all()
    assert tuple(offline[::40]) == likeliest_path(day, even, 9)
    assert live[::40].tolist() == [likeliest_path(day, even, n)[-1] for n in range(1, 10)]
