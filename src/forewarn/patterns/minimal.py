"""Minimal predictive selection, and the pruning that loses none of it.

Row s of `path` holds the count in each class of the pattern's suffix of size s.

One entity's instances are not independent evidence. Before a count is scored, it is divided by its
class's design effect (Kish), as though each entity's instances of the class were all alike.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, wide
from forewarn.patterns.score import score_from

PRUNES_FROM = 0.7  # below this delta, a smaller extension may outscore the "best" one


class Criteria(NamedTuple):
    floors: np.ndarray  # (classes,) the least count that is frequent
    max_size: int
    delta: float  # 0 keeps every frequent pattern
    design_effects: np.ndarray  # (classes,) 1 where no entity repeats


def design_effects(entity: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each class, the mean over its instances of how many their entity has in the class."""
    classes = int(labels.max()) + 1
    pairs, sizes = np.unique(entity.astype(np.int64) * classes + labels, return_counts=True)
    return np.bincount(pairs % classes, sizes**2.0).clip(1) / np.bincount(labels).clip(1)


@lean
def is_kept(path: np.ndarray, size: int, criteria: Criteria, scores: np.ndarray) -> bool:
    """Also writes the pattern's score for each class, or 0 where it does not predict it."""
    kept = criteria.delta == 0
    for label in range(len(scores)):
        scores[label] = 0.0
        if criteria.delta and path[size, label] >= criteria.floors[label]:
            n11, n12 = _evidence(path, size, label, criteria)
            scores[label] = _least_score(path, size, label, n11, n12, criteria)
            kept |= scores[label] > 0
    return kept


@lean
def may_improve(path: np.ndarray, size: int, criteria: Criteria) -> bool:
    """Whether the best extension, which keeps one class's instances and no others, would pass."""
    if criteria.delta < PRUNES_FROM:
        return True
    for label in range(len(criteria.floors)):
        n11, n12 = _evidence(path, size, label, criteria)[0], wide(0)
        if path[size, label] >= criteria.floors[label] and _least_score(
            path, size + 1, label, n11, n12, criteria
        ):
            return True
    return False


@lean
def _evidence(path: np.ndarray, size: int, label: int, criteria: Criteria) -> tuple[int, int]:
    """How many independent instances a row is worth: in one class, and in all the others."""
    inside = total = wide(0)
    for each in range(path.shape[1]):
        count = wide(path[size, each] / criteria.design_effects[each] + 0.5)
        inside, total = count if each == label else inside, total + count
    return inside, total - inside


@lean
def _least_score(
    path: np.ndarray, suffixes: int, label: int, n11: int, n12: int, criteria: Criteria
) -> float:
    least = 1.0
    for size in range(suffixes - 1, -1, -1):
        with_label, without = _evidence(path, size, label, criteria)
        least = min(least, score_from(n11, n12, with_label - n11, without - n12, criteria.delta))
        if least < criteria.delta:
            return 0.0
    return least
