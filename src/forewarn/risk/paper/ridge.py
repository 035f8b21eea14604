"""Ridge logistic regression on many 0/1 features, held as bits to spare time and memory.

For the paper preset on PhysioNet 2012 (4,900 patterns, 4,000 instances) the fits take 0.33 s of CPU
time. scikit-learn's `LogisticRegression` takes 0.77 s on a sparse matrix and 1.3 s on a dense one,
beside its import.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from forewarn.base.kernel import lean_kernel
from forewarn.risk.logistic import log_losses
from forewarn.risk.scorecard import expit


def ridge_path(
    holds: np.ndarray, labels: np.ndarray, penalties: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """The weights and the intercept for holds[feature, row] at each penalty, each from the last."""
    by_feature, by_row, means = _octets(holds), _octets(holds.T), holds.mean(axis=1)

    def objective(fitted: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        # Centred features converge in far fewer steps.
        weights = fitted[:-1]
        log_odds = _weighted_sum(by_feature, weights) + fitted[-1] - (weights * means).sum()
        errors = expit(log_odds) - labels
        slopes = _weighted_sum(by_row, errors) - means * errors.sum() + penalty * weights
        loss = log_losses(log_odds, labels).sum() + penalty * (weights**2).sum() / 2
        return loss, np.append(slopes, errors.sum())

    fitted = np.append(np.zeros(len(holds)), np.log(labels.sum() / (~labels).sum()))
    for penalty in penalties:
        fitted = minimize(
            objective, fitted, (penalty,), "L-BFGS-B", jac=True, options={"ftol": 1e-7}
        ).x
        yield fitted[:-1], float(fitted[-1] - (fitted[:-1] * means).sum())


def _octets(rows: np.ndarray) -> np.ndarray:
    """Eight rows of booleans to each row of bytes, the first in the lowest bit."""
    return np.ascontiguousarray(np.packbits(rows, axis=0, bitorder="little"))


def _weighted_sum(octets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(octets.shape[1])
    padded = np.append(weights, np.zeros(-len(weights) % 8))
    _add_rows(octets, padded, np.zeros(256), total)
    return total


@lean_kernel
def _add_rows(octets: np.ndarray, weights: np.ndarray, sums: np.ndarray, total: np.ndarray) -> None:
    """Add `weights @ bits` to the (columns,) `total`, where `octets` is (rows / 8, columns).

    It takes eight rows at a time, from the (256,) `sums` of every subset of their weights.
    """
    for group in range(len(octets)):
        for bit in range(8):
            weight = weights[8 * group + bit]
            for subset in range(1 << bit):
                sums[np.uint64((1 << bit) + subset)] = sums[subset] + weight
        subsets = octets[group]
        for column in range(len(total)):
            total[column] += sums[subsets[column]]
