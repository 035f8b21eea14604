"""Tests against chance, in which one entity's many instances are not many observations."""

import numpy as np

from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.scorecard import expit

# Held-out scores share their training entities, which widens this z score's spread beyond 1.
_LEAST_Z = 3.6
_DRAWS = 5


def design_effect(cohort: Cohort) -> float:
    """The mean positive instances of a case. Statistics are divided by it, for clustering."""
    return float(cohort.labels.sum() / cohort.cases.sum())


def association(seen: np.ndarray, cohort: Cohort) -> np.ndarray:
    """A z score for the labels depending on the level, from counts seen[..., level, label].

    It is the G-test, made normal.
    """
    by_level = seen.sum(axis=-1, keepdims=True)
    expected = by_level.clip(1) * np.bincount(cohort.labels) / len(cohort)
    g = 2 * (seen * np.log(seen.clip(1) / expected)).sum(axis=(-2, -1)) / design_effect(cohort)
    freedom = np.maximum(np.count_nonzero(by_level, axis=(-2, -1)) - 1, 1)
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's approximation
    return (np.cbrt(g / freedom) - 1 + spread) / np.sqrt(spread)


def auroc(scores: np.ndarray, labels: np.ndarray) -> float:
    """Importing SciPy's rank test would take longer than a small fit does."""
    positive, negative = np.sort(scores[labels]), np.sort(scores[~labels])
    wins = sum(np.searchsorted(negative, positive, side).sum() for side in ("left", "right"))
    return float(wins / 2 / len(positive) / len(negative))


def beats_chance(cohort: Cohort, scores: np.ndarray, rng: np.random.Generator) -> bool:
    """Mann and Whitney's test, on one random instance of each class from each entity."""
    z = 0.0
    for _ in range(_DRAWS):
        order = rng.permutation(len(cohort))
        rows = order[np.unique((2 * cohort.groups + cohort.labels)[order], return_index=True)[1]]
        no, yes = np.bincount(cohort.labels[rows]).astype(float)
        spread = np.sqrt((no + yes + 1) / (12 * no * yes))
        z += (auroc(scores[rows], cohort.labels[rows]) - 0.5) / spread / _DRAWS
    return z >= _LEAST_Z


def added_value(
    feature: np.ndarray, cohort: Cohort, log_odds: np.ndarray, given: np.ndarray | None = None
) -> float:
    """The score test's z for adding a feature to a model, with errors by entity.

    What only restates the model's log-odds, or the features `given[feature, instance]`, is no news.
    """
    risks = expit(log_odds)
    known = np.vstack([np.ones(len(risks)), log_odds, *([] if given is None else given)])
    weighted = known * (risks * (1 - risks))
    news = feature - np.linalg.lstsq(weighted @ known.T, weighted @ feature)[0] @ known
    by_entity = np.add.reduceat(news * (cohort.labels - risks), cohort.firsts)
    return float(by_entity.sum() / np.sqrt((by_entity**2).sum() + 1e-9))
