"""Charts that imitate all the trees, those that never saw one fold, or those of one half."""

import numpy as np

from forewarn.base.parallel import parallel_map
from forewarn.risk.chart.banding import Banded, band
from forewarn.risk.chart.boosting import Boosted
from forewarn.risk.chart.candidates import Table, variables_of
from forewarn.risk.chart.curves import Curves
from forewarn.risk.chart.settings import ChartSettings
from forewarn.risk.chart.sizing import SHOWN_SIZES, Trials, WeightedSample, sizes_between
from forewarn.risk.chart.teaching import FOLDS, HALVES
from forewarn.risk.scorecard import expit

_MOST_IMITATED = 18_000  # instances. Fewer are quicker, but let near-equal rows swap places
_ELBOW, _ROWS_AHEAD = 3, 10
_LEAST_AT_ELBOW = 0.005  # of the gain. Among smaller rows, any drop is chance
_ALL_TREES = FOLDS  # a target's place: each fold's come before it, and each half's after


class Imitation:
    def __init__(
        self, table: Table, forced: list[np.ndarray], trees: Boosted, weighted: WeightedSample,
        settings: ChartSettings,
    ) -> None:  # fmt: skip
        """Every chart takes one candidate from each group of `forced` places."""
        some = slice(None, None, -(-len(trees.out_of_fold) // _MOST_IMITATED))
        # Accuracy matters most where a risk is least certain.
        risks = expit(trees.out_of_fold + weighted.intercept(trees.out_of_fold))
        weights = (weighted.stands_for * np.sqrt(risks * (1 - risks)))[some]
        entities = len(weighted.sample.firsts)
        by_half = trees.log_odds[:, some]
        by_fold = [by_half[~HALVES[:, fold]].mean(axis=0) for fold in range(FOLDS)]
        targets = np.array([*by_fold, by_half.mean(axis=0), *by_half])
        self._curves = Curves(table, some, weights / weights.sum(), targets, entities, settings)
        self._forced = forced

    def trials(self, most: int, with_shown: bool, folds: np.ndarray) -> Trials:
        """Charts of up to `most` rows, and perhaps the shown sizes. `folds` is (instances,)."""
        shown = SHOWN_SIZES if with_shown else ()
        longest = max([most + _ROWS_AHEAD, *shown])
        *paths, self._path = self._curves.select(slice(_ALL_TREES + 1), longest, self._forced)
        gains = self._path.gains[: most + _ROWS_AHEAD]
        ends = range(1, min(most, len(gains)))
        least = _LEAST_AT_ELBOW * sum(gains)
        elbows = [size for size in ends if gains[size - 1] > max(_ELBOW * max(gains[size:]), least)]
        allowed = sizes_between(len(self._forced), most, elbows)
        sizes = sorted({*allowed, *shown})

        def charts(fold: int) -> list[Banded]:
            return band(self._curves, paths[fold], sizes, fold)

        by_fold = parallel_map(charts, range(FOLDS), "Choosing rows")
        by_size = dict(zip(sizes, zip(*by_fold, strict=True), strict=True))
        return Trials(allowed, elbows, by_size, self._curves.table.levels, folds)

    def chart(self, size: int, slope: float) -> Banded:
        """After `trials`: the rows that score or are forced, by how much they move the total."""
        [(rows, points, point)] = band(self._curves, self._path, [size], _ALL_TREES, slope)
        mass = self._curves.mass[rows]
        variance = (mass * points**2).sum(axis=1) - (mass * points).sum(axis=1) ** 2
        order = np.argsort(-variance, kind="stable")
        order = order[points[order].any(axis=1) | (order < len(self._forced))]
        return Banded([rows[place] for place in order], points[order], point)

    def frequencies(self, rows: list[int], size: int) -> list[dict[str, float]]:
        """How often the halves choose each row, and some row on its variables."""
        halves = self._curves.select(slice(_ALL_TREES + 1, None), size, self._forced)
        charts = [path.rows for path in halves]
        names = [set(variables_of(candidate)) for candidate in self._curves.table.candidates]
        covered = [set().union(*(names[row] for row in chart)) for chart in charts]
        return [
            {
                "chosen": sum(row in chart for chart in charts) / len(charts),
                "variable_chosen": sum(names[row] <= each for each in covered) / len(charts),
            }
            for row in rows
        ]
