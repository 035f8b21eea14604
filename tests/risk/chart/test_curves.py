import numpy as np

from forewarn.risk.chart.banding import band
from forewarn.risk.chart.candidates import Table
from forewarn.risk.chart.curves import Curves
from forewarn.risk.chart.settings import ChartSettings
from forewarn.states.tracks import Channel, Signal
from forewarn.states.vocabulary import Column


def test_rows_are_chosen_as_plain_least_squares_would_choose_them():
    rng, count = np.random.default_rng(0), 3000
    hidden = rng.normal(size=(8, count)) + 0.7 * rng.normal(size=count)
    levels = (1 + np.digitize(hidden, [-1, -0.5, 0, 0.5, 1])).astype(np.uint8)
    columns = [
        Column(Signal(Channel(name, "number"), "latest", 9), (1, 2, 3, 4, 5)) for name in "abcdefgh"
    ]
    target = np.array([0.2, 1, 0.4, 0, 0.7, 0.1, 0.55, 0]) @ hidden
    weights = rng.dirichlet(np.full(count, 5))
    curves = Curves(
        Table(columns, levels), slice(None), weights, target[None], count, ChartSettings()
    )
    [path] = curves.select(slice(None), 6, [])

    def fitted(rows):
        design = np.hstack([np.eye(7)[levels[row]] for row in rows])
        root = np.sqrt(weights)
        return design @ np.linalg.lstsq(design * root[:, None], target * root)[0]

    chosen = []
    for _ in range(6):
        others = set(range(8)) - set(chosen)
        chosen.append(min(others, key=lambda row: weights @ (target - fitted([*chosen, row])) ** 2))
    assert path.rows == chosen
    smooth = np.take_along_axis(curves.fit(path, [6])[0], levels[chosen].astype(int), 1).sum(axis=0)
    assert np.corrcoef(smooth, fitted(chosen))[0, 1] > 0.995

    # In step with a target whose path ends at once, and with each size rounded alone or together.
    targets = np.array([0 * target, target])
    both = Curves(Table(columns, levels), slice(None), weights, targets, count, ChartSettings())
    empty, again = both.select(slice(None), 6, [])
    assert (empty.rows, again.rows) == ([], chosen)
    assert band(both, empty, [2], 0)[0].rows == []
    for size, chart in zip([2, 5, 8], band(both, again, [2, 5, 8], 1), strict=True):
        assert np.array_equal(chart.points, band(both, again, [size], 1)[0].points)
        plain = chart.point * np.take_along_axis(chart.points, levels[chart.rows], 1).sum(axis=0)
        assert np.array_equal(chart.log_odds(levels), plain)
        assert np.corrcoef(plain, fitted(chart.rows))[0, 1] > 0.98
