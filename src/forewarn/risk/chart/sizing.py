"""How many rows to keep, and how far to trust their points, by held-out entities."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from forewarn.base.parallel import parallel_map
from forewarn.risk.chart.banding import Banded
from forewarn.risk.chart.evidence import added_value, auroc
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.logistic import adjust, log_losses

_SIZES = (1, 2, 3, 4, 6, 8, 10, 14, 18, 25, 40, 60)
SHOWN_SIZES = (10, 25)  # whose held-out AUROC is always reported
_SIZE_LOSS, _END_LOSS = 0.005, 0.03  # shares of the best held-out gain that fewer rows may give up
_SHORT = 4  # rows
_SOME_NEWS, _BEYOND_DOUBT = 0.5, 3  # z scores


class WeightedSample(NamedTuple):
    """The instances that are learned from, on which out-of-fold scores are then judged."""

    sample: Cohort
    stands_for: np.ndarray  # [instance]: how many instances of the whole cohort

    def intercept(self, log_odds: np.ndarray) -> float:
        """What, added to these, makes the mean risk the prevalence."""
        labels = self.sample.labels
        no, yes = np.bincount(labels, self.stands_for)
        start = np.log(yes / no) - np.average(log_odds, weights=self.stands_for)
        none = np.empty((0, len(labels)))
        return float(start + adjust(none, labels, start + log_odds, 0, self.stands_for)[1])

    def slope(self, scores: np.ndarray, offset: np.ndarray | float = 0) -> float:
        """What calibrates these log-odds, beside an offset."""
        start = offset + scores + self.intercept(offset + scores)
        (change,), _ = adjust(scores[None], self.sample.labels, start, 1.0, self.stands_for)
        return max(1 + float(change), 0.1)

    def auroc(self, scores: np.ndarray) -> float:
        return round(auroc(scores, self.sample.labels), 4)

    def losses(self, log_odds: np.ndarray) -> np.ndarray:
        """By entity."""
        each = log_losses(log_odds + self.intercept(log_odds), self.sample.labels)
        return np.add.reduceat(self.stands_for * each, self.sample.firsts)


@dataclass(frozen=True)
class Trials:
    """By size: for each fold, a chart that was made without that fold's labels."""

    allowed: list[int]  # the sizes to choose from
    elbows: list[int]  # sizes past which every row adds far less than the last one did
    charts: dict[int, tuple[Banded, ...]]
    levels: np.ndarray  # [candidate, instance]
    folds: np.ndarray  # [instance]

    @cached_property
    def scores(self) -> dict[int, np.ndarray]:
        """By size, [instance]: centred log-odds by its own fold's chart."""
        found = parallel_map(partial(self.scores_from, 0), list(self.charts))
        return dict(zip(self.charts, found, strict=True))

    def scores_from(self, first_row: int, size: int) -> np.ndarray:
        """One size's scores from some row onwards."""
        scores = np.empty(len(self.folds))
        for fold, (rows, points, point) in enumerate(self.charts[size]):
            log_odds = Banded(rows[first_row:], points[first_row:], point).log_odds(self.levels)
            np.subtract(log_odds, log_odds.mean(), out=scores, where=self.folds == fold)
        return scores


def sizes_between(least: int, most: int, elbows: list[int]) -> list[int]:
    return sorted(
        {least, most, *(size for size in (*_SIZES, *elbows) if least < size < most)} - {0}
    )


def fewest_rows(trials: Trials, weighted: WeightedSample, offset: np.ndarray) -> int:
    """The smallest size whose held-out log-odds do as well as any."""
    scores, base = trials.scores, weighted.losses(offset)

    def fit(size: int) -> tuple[np.ndarray, np.ndarray]:
        log_odds = offset + weighted.slope(scores[size], offset) * scores[size]
        return log_odds, base - weighted.losses(log_odds)

    fitted, gains = {}, {}
    for size, both in zip(trials.allowed, parallel_map(fit, trials.allowed), strict=True):
        fitted[size], gains[size] = both
    best = max(gains.values(), key=np.sum)

    def will_do(size: int) -> bool:
        shortfall = best - gains[size]
        loss = shortfall.sum() / best.sum() if best.sum() > 0 else 0
        if size > _SHORT and size not in trials.elbows:
            return bool(loss <= _SIZE_LOSS and news(size) < _SOME_NEWS)
        # Past a few rows or an elbow there may be only noise, so more must be better beyond doubt.
        error = np.linalg.norm(shortfall - shortfall.mean())
        return bool(
            loss <= _END_LOSS
            or (shortfall.sum() / error < _BEYOND_DOUBT and news(size) < _BEYOND_DOUBT)
        )

    def news(size: int) -> float:
        """Whether the longest chart's further rows add anything, as a z score."""
        unweighted = WeightedSample(weighted.sample, np.ones(len(offset)))
        log_odds = fitted[size] + unweighted.intercept(fitted[size])
        further = trials.scores_from(size, max(gains))
        return added_value(further, weighted.sample, log_odds, scores[size][None])

    return next(filter(will_do, gains), max(gains))
