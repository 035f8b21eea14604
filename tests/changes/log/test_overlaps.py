"""The search for overlaps against a slow, obvious twin."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn.changes.log.history import DAY, HOUR
from forewarn.changes.log.overlaps import _group, _search, no_evidence, original_rows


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
    rows = np.zeros((5, len(day)), np.int32)
    rows[2], rows[3] = 1 + even, 2  # sizes, at a precision of minutes, and all with one before
    offline, live = rows.copy(), rows.copy()
    for each in (offline, live):
        work = no_evidence()[0], np.empty(len(day)), np.zeros(24, int)
        _search(day * DAY, each, 2, each is live, 0, *work)
    halved = [np.bincount(day, each[2] < rows[2]) > 0 for each in (offline, live)]
    assert halved[0].any() and not halved[0].all()
    assert tuple(halved[0]) == likeliest_path(day, even, 9)
    assert halved[1].tolist() == [likeliest_path(day, even, n)[-1] for n in range(1, 10)]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(-2, 2)), min_size=1))
@settings(deadline=None)
def test_groups_are_equal_rows(events):
    """Each event is an hour, the hours by which it came late, and a content."""
    hour, delay, content = map(
        np.array, zip(*sorted(events, key=lambda e: e[0] + e[1]), strict=True)
    )
    happened, wall, content = (1 + hour) * HOUR, (1 + hour + delay) * HOUR, content << 40
    rows, keys = np.empty((5, len(wall)), np.int32), list(zip(wall, happened, content, strict=True))
    _group(happened.argsort(kind="stable"), wall, happened, content, np.zeros(8, np.int32), rows)
    for at, (first, rank, size, precision, previous) in enumerate(rows.T):
        assert (first, rank) == (keys.index(keys[at]), keys[:at].count(keys[at]))
        if not rank:
            assert (size, precision) == (keys.count(keys[at]), 1)
            before = [key for key in keys if key[2] == content[at] and key[1::-1] < keys[at][1::-1]]
            latest = max(before, key=lambda key: key[1::-1], default=(0, -DAY))
            assert previous == (keys.index(latest) if latest[1] == happened[at] - HOUR else -1)


@pytest.mark.parametrize("unit", [DAY, HOUR, 1])
def test_a_live_search_can_go_on_from_its_evidence(unit):
    rng = np.random.default_rng(0)
    wall = rng.integers(60 * DAY, size=900) // unit * unit
    copies = np.select([wall < 20 * DAY, wall < 35 * DAY, wall < 50 * DAY], [1, 4, 3], 1)
    order = np.argsort(wall.repeat(copies), kind="stable")
    wall, content = (each.repeat(copies)[order] for each in (wall, rng.integers(30, size=900)))
    evidence, parts = no_evidence(), []
    for since in range(0, 60, 6):
        first, start, stop = wall.searchsorted(np.array([since - 1, since, since + 6]) * DAY)
        times = wall[first:stop]
        kept = original_rows(times, times, content[first:stop], True, evidence, since)
        parts.append(np.ones(stop - start, bool) if kept is None else kept[start - first :])
    whole = original_rows(wall, wall, content, True)
    assert not whole.all() and np.concatenate(parts).tolist() == whole.tolist()
