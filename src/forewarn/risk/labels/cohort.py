"""Labelled instances, and the ways to split and sample them that keep each entity whole."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forewarn.base.clock import Clock
from forewarn.states.instances import Instances
from forewarn.states.records import Records


@dataclass(frozen=True)
class Cohort:
    records: Records
    instances: Instances
    labels: np.ndarray  # booleans
    clock: Clock
    onset: np.ndarray | None = None  # of the outcome ahead of each instance, where it is known
    weights: np.ndarray | None = (
        None  # how many instances each stands for, where some were censored
    )

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each entity's first instance."""
        return np.flatnonzero(np.diff(self.instances.entity, prepend=-1))

    @cached_property
    def groups(self) -> np.ndarray:
        """Each instance's entity, counted from 0."""
        return np.repeat(np.arange(len(self.firsts)), np.diff(self.firsts, append=len(self)))

    @cached_property
    def cases(self) -> np.ndarray:
        """For each entity, whether any of its instances is positive."""
        return np.logical_or.reduceat(self.labels, self.firsts)

    @property
    def stands_for(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def log_odds(self) -> float:
        no, yes = np.bincount(self.labels, self.weights, 2)
        return float(np.log(yes / no))

    def take(self, chosen: np.ndarray) -> "Cohort":
        onset, weights = (
            None if one is None else one[chosen] for one in (self.onset, self.weights)
        )
        instances, labels = self.instances.take(chosen), self.labels[chosen]
        return replace(self, instances=instances, labels=labels, onset=onset, weights=weights)

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each instance's fold. Folds hold whole entities, and like shares of the cases."""
        order = np.lexsort((rng.random(len(self.cases)), self.cases))
        folds = np.empty(len(order), np.int64)
        folds[order] = np.arange(len(order)) % count
        return folds[self.groups]

    def sample(self, most: int, rng: np.random.Generator) -> tuple["Cohort", np.ndarray]:
        """At most so many instances, sparing the rarer class, and how many each stands for."""
        if len(self) <= most:
            return self, self.stands_for
        classes = sorted((np.flatnonzero(self.labels == label) for label in (False, True)), key=len)
        rare = min(len(classes[0]), most // 3)
        weights = np.zeros(len(self))
        for rows, count in zip(classes, (rare, most - rare), strict=True):
            count = min(count, len(rows))
            # Evenly spaced, so that every entity with many instances keeps some.
            picks = ((np.arange(count) + rng.random(count)) * (len(rows) / max(count, 1))).astype(
                int
            )
            np.add.at(weights, rows[picks], len(rows) / max(count, 1))
        return self.take(weights > 0), (weights * self.stands_for)[weights > 0]
