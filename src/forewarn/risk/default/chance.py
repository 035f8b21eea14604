"""Whether held-out scores beat chance, with each entity counted once."""

import numpy as np

from forewarn.risk.cohort import Cohort

# Folds share their training entities, which widens this z score's spread beyond 1.
_LEAST_Z = 3.6
_DRAWS = 5


def beats_chance(cohort: Cohort, scores: np.ndarray, rng: np.random.Generator) -> bool:
    return sum(_rank_z(cohort, scores, rng) for _ in range(_DRAWS)) / _DRAWS >= _LEAST_Z


def _rank_z(cohort: Cohort, scores: np.ndarray, rng: np.random.Generator) -> float:
    """Mann and Whitney's test, on one random instance of each class from each entity."""
    drawn = []
    for label in (True, False):
        rows = rng.permutation(np.flatnonzero(cohort.labels == label))
        drawn.append(np.sort(scores[rows[np.unique(cohort.groups[rows], return_index=True)[1]]]))
    positive, negative = drawn
    wins = sum(np.searchsorted(negative, positive, side).sum() for side in ("left", "right")) / 2
    pairs = len(positive) * len(negative)
    return float((wins - pairs / 2) / np.sqrt(pairs * (len(positive) + len(negative) + 1) / 12))
