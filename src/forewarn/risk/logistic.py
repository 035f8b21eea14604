"""Small logistic regressions with an offset, which scikit-learn's cannot take."""

from collections.abc import Iterable

import numpy as np

from forewarn.risk.scorecard import expit

_BLOCK_CELLS = 200_000  # of a design, weighted at a time


def log_losses(log_odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(labels, -log_odds, log_odds))


def adjust(
    features: Iterable[np.ndarray],
    labels: np.ndarray,
    offset: np.ndarray,
    penalty: float,
    weights: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, float]:
    """Ridge weights for features[feature, row], and a free intercept, to add to `offset`."""
    design = np.vstack([*features, np.ones(len(labels))])
    ridge = np.append(np.full(len(design) - 1, penalty), 1e-9)
    size = _BLOCK_CELLS // len(design)
    blocks = [slice(start, start + size) for start in range(0, len(labels), size)]

    def loss(fitted: np.ndarray) -> float:
        return float(
            (weights * log_losses(offset + fitted @ design, labels)).sum() + ridge @ fitted**2 / 2
        )

    fitted = np.zeros(len(design))
    current = loss(fitted)
    for _ in range(50):
        risks = expit(offset + fitted @ design)
        slope = design @ (weights * (labels - risks)) - ridge * fitted
        spread = weights * risks * (1 - risks)
        curvature = sum((design[:, rows] * spread[rows]) @ design[:, rows].T for rows in blocks)
        step = np.linalg.solve(curvature + np.diag(ridge), slope)
        if slope @ step < 1e-3:
            return (fitted + step)[:-1], float((fitted + step)[-1])
        while (trial := loss(fitted + step)) > current and np.abs(step).max() > 1e-9:
            step /= 2
        fitted, current = fitted + step, trial
    return fitted[:-1], float(fitted[-1])
