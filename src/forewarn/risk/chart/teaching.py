"""Fit the boosted trees that a chart imitates, with the clock set aside where it is left out."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from forewarn.risk.chart.boosting import Boosted, Boosting, boost
from forewarn.risk.chart.candidates import Table, is_latest, variables_of
from forewarn.risk.chart.evidence import association, auroc, design_effect
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.scorecard import expit
from forewarn.states.vocabulary import LEVELS

FOLDS = 6
# [half, fold]: every way to take three folds of the six. The first two have none in common.
HALVES = np.array([np.isin(range(FOLDS), some) for some in combinations(range(FOLDS), FOLDS // 2)])
HALVES = np.roll(HALVES, 1, axis=0)
_RATE, _QUICK_RATE = 0.06, 0.12
_LEAF_PENALTY = 5
_CLOCK_Z = 3
_ERRORS = 0.4


class Teaching(NamedTuple):
    sample: Cohort
    halves: np.ndarray  # [half, instance]
    # [instance]: the log-odds from the time since entry alone, where the chart may not use it. The
    # trees start from it, so that no row gains by standing in for the clock.
    offset: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(
        cls, sample: Cohort, folds: np.ndarray, since_entry: Table, rng: np.random.Generator
    ) -> "Teaching":
        offset = np.zeros(len(sample))
        levels = since_entry.levels[0] if len(since_entry) else np.zeros(len(sample), np.uint8)
        seen = np.bincount(2 * levels + sample.labels, minlength=2 * LEVELS).reshape(-1, 2)
        if association(seen, sample) > _CLOCK_Z:
            prior = 20 * design_effect(sample)  # instances at the prevalence, added to each level
            positive = seen[:, 1] + prior * sample.labels.mean()
            risks = positive / (seen.sum(axis=1) + prior)
            offset = np.log(risks / (1 - risks))[levels] - sample.log_odds
        return cls(sample, HALVES[:, folds], offset, rng)

    def scout(self, table: Table) -> Boosted:
        """Quick trees on just the first two halves."""
        return self._boost(table, self.offset + self.sample.log_odds, 2, "Scouting")

    def teach(self, table: Table) -> Boosted:
        """Trees on every half, with the clock's part taken out of their log-odds."""
        trees = self._boost(table, self.offset + self.sample.log_odds, len(HALVES), "Boosting")
        # Trees understate rare extremes, so a little of each half's own errors is added back.
        risks = expit(trees.out_of_fold).clip(1e-4, 1 - 1e-4)
        errors = (self.sample.labels - risks) / np.sqrt(risks * (1 - risks))
        log_odds = trees.log_odds + self.halves * (_ERRORS / design_effect(self.sample) * errors)
        return Boosted(log_odds - self.offset, trees.out_of_fold - self.offset, trees.importance)

    def would_add(self, trees: Boosted, left_out: dict[str, Table]) -> dict[str, float]:
        """How much of the trees' held-out AUROC each kind of row that was left out would add."""
        labels, with_clock, gains = self.sample.labels, trees.out_of_fold + self.offset, {}
        if len(left_out["clock"]):
            gains["clock"] = auroc(with_clock, labels) - auroc(trees.out_of_fold, labels)
        if len(left_out["habits"]):
            further = self._boost(left_out["habits"], with_clock, 2, "Trying habits")
            gains["habits"] = auroc(further.out_of_fold, labels) - auroc(with_clock, labels)
        return {extra: round(max(gain, 0), 4) for extra, gain in gains.items()}

    def _boost(self, table: Table, start: np.ndarray, halves: int, stage: str) -> Boosted:
        names = ["\0".join(variables_of(candidate)) for candidate in table.candidates]
        variable = np.unique(names, return_inverse=True)[1]
        # A variable with one column, such as age, would otherwise drown among those with dozens.
        odds = np.bincount(variable)[variable] ** -0.67
        odds *= [3 if is_latest(candidate) else 1 for candidate in table.candidates]
        rate = _RATE if halves == len(HALVES) else _QUICK_RATE
        penalty = _LEAF_PENALTY * design_effect(self.sample)
        task = Boosting(table.levels, table.top, odds, self.sample.labels, start, penalty, rate)
        return boost(task, self.halves[:halves], self.rng, stage)
