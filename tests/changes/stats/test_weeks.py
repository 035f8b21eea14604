import numpy as np
import pytest
from changes.helpers import weekly

from forewarn.changes.log import facets
from forewarn.changes.stats.weeks import week_starts


@pytest.mark.parametrize(
    ("since", "stop", "most"), [(0, 138, 99), (30, 140, 99), (0, 101, 5), (0, 6, 9)]
)
def test_weeks_count_back_from_the_last_day(since, stop, most):
    observed = np.random.default_rng(5).random(140) > 0.4
    usable = [day for day in range(stop % 7, stop, 7) if observed[day : day + 7].sum() >= 4]
    twin = [day for day in usable if day >= since][-most:]
    assert week_starts(observed, since, stop, most).tolist() == [*twin, stop]


def test_weeks_are_scaled_roots_of_shares(history):
    daily, starts = facets.daily_facets(history).days, week_starts(history.observed, 0, 138, 99)
    weeks, days = weekly(daily, starts), starts[:-1, None] + np.arange(7)
    seen = history.observed[days]
    counts = np.diff(daily.running[daily.row], axis=0)[days].sum(1)[:, 13:16]
    sizes = counts.sum(1)
    roots = 2**0.5 * (counts / sizes[:, None] + 1.5 / sizes.mean()) ** 0.25
    weights = 2 * sizes / (sizes + sizes.mean())
    noise = (np.diff(roots, axis=0).T ** 2 / (1 / weights[1:] + 1 / weights[:-1])).mean(1)
    scaled = roots / np.sqrt(noise + 2 * (noise**2).sum() / noise.sum() + 0.01**2)
    assert weeks.values[:, weeks.edges[3] : weeks.edges[4]] == pytest.approx(scaled)
    assert weeks.weights[:, 3] == pytest.approx(weights)

    usual = daily.activity[days].sum(0) / seen.sum(0)
    covered = seen @ usual / usual.sum()
    level = daily.activity[days].sum(1) / covered / usual.sum()
    volume = weeks.values[:, 0] / (level + 0.05) ** 0.25
    assert not seen.all() and volume == pytest.approx(volume[0])
    assert weeks.weights[:, 0] == pytest.approx(covered)
