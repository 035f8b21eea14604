"""Inverse probability of censoring weights.

An instance whose follow-up ends before its label is known has to be left out. A positive is known
sooner than a negative, so the rest would overstate the risk. Each of them therefore stands for
1 / (the chance of being followed as long as it was), which gives Kaplan and Meier's risk.
"""

import numpy as np

_MOST_WEIGHT = 10
_LEAST_COVERED = 0.95  # the share of a group that such weights must make up for
_MOST_GROUPS, _GROUP_ENTITIES = 10, 50


def censoring_weights(
    elapsed: np.ndarray, followed: np.ndarray, lost: np.ndarray, fair: np.ndarray, entities: int
) -> np.ndarray:
    """Each instance's weight, from (instances,) arrays.

    `followed` is how long it took to learn the label, or to be `lost`, which weighs 0. The chances
    come from the `fair` instances, within groups of like time `elapsed` since entry, as late
    instances are lost more often. A group that is hardly ever followed up weighs 0 throughout.
    """
    count = int(np.clip(entities // _GROUP_ENTITIES, 1, _MOST_GROUPS))
    cuts = np.quantile(elapsed, np.arange(1, count) / count, method="lower")
    groups, weights = np.searchsorted(cuts, elapsed), np.zeros(len(lost))
    for group in np.unique(groups):
        rows = groups == group
        chances = _still_followed(followed[rows], lost[rows], fair[rows])
        tried = ~lost[rows] / chances.clip(1 / _MOST_WEIGHT)
        if tried @ fair[rows] >= _LEAST_COVERED * fair[rows].sum():
            weights[rows] = tried
    return weights


def _still_followed(followed: np.ndarray, lost: np.ndarray, fair: np.ndarray) -> np.ndarray:
    """For each, the chance of not having been lost before its time."""
    place = np.unique(followed, return_inverse=True)[1]
    leaving, losses = np.bincount(place, fair), np.bincount(place, fair & lost)
    # A label that is learned at the very time of a loss came first.
    exposed = fair.sum() - leaving.cumsum() + losses
    return np.append(1, np.cumprod(1 - losses / exposed.clip(1)))[place]
