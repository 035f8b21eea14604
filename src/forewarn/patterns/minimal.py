"""Minimal predictive selection, and the pruning that loses none of it.

Row s of `path` holds the count in each class of the pattern's suffix of size s.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, wide
from forewarn.patterns.score import score_from

PRUNES_FROM = 0.7  # below this delta, a smaller extension may outscore the "best" one


class Rules(NamedTuple):
    floors: np.ndarray  # the least count that is frequent in each class
    max_size: int
    delta: float  # 0 keeps every frequent pattern


@lean
def is_kept(path: np.ndarray, size: int, rules: Rules, scores: np.ndarray) -> bool:
    """Also writes the pattern's score for each class, or 0 where it does not predict it."""
    kept = rules.delta == 0
    for label in range(len(scores)):
        scores[label] = 0.0
        if rules.delta and path[size, label] >= rules.floors[label]:
            n11, n12 = path[size, label], _others(path, size, label)
            scores[label] = _least_score(path, size, label, n11, n12, rules.delta)
            kept |= scores[label] > 0
    return kept


@lean
def may_improve(path: np.ndarray, size: int, rules: Rules) -> bool:
    """Whether the best extension, which keeps one class's instances and no others, would pass."""
    if rules.delta < PRUNES_FROM:
        return True
    for label in range(len(rules.floors)):
        n11, n12 = path[size, label], wide(0)
        if n11 >= rules.floors[label] and _least_score(
            path, size + 1, label, n11, n12, rules.delta
        ):
            return True
    return False


@lean
def _others(path: np.ndarray, size: int, label: int) -> int:
    total = -path[size, label]
    for other in range(path.shape[1]):
        total += path[size, other]
    return total


@lean
def _least_score(
    path: np.ndarray, suffixes: int, label: int, n11: int, n12: int, delta: float
) -> float:
    least = 1.0
    for size in range(suffixes - 1, -1, -1):
        n21, n22 = path[size, label] - n11, _others(path, size, label) - n12
        least = min(least, score_from(n11, n12, n21, n22, delta))
        if least < delta:
            return 0.0
    return least
