"""Ridge logistic regression on many 0/1 features, held as bits to spare time and memory."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from forewarn.base.bits import add_where, aligned, packed
from forewarn.base.kernel import lean_kernel
from forewarn.risk.logistic import log_losses
from forewarn.risk.scorecard import expit


def ridge_path(
    holds: np.ndarray, labels: np.ndarray, penalties: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """The weights and the intercept for holds[feature, row] at each penalty, each from the last."""
    by_feature, by_row, means = packed(holds), packed(holds.T), holds.mean(axis=1)

    def objective(fitted: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        # Centred features converge in far fewer steps.
        weights = fitted[:-1]
        log_odds = (
            _weighted_sum(by_feature, weights)[: len(labels)] + fitted[-1] - (weights * means).sum()
        )
        errors = expit(log_odds) - labels
        slopes = (
            _weighted_sum(by_row, errors)[: len(weights)] - means * errors.sum() + penalty * weights
        )
        loss = log_losses(log_odds, labels).sum() + penalty * (weights**2).sum() / 2
        return loss, np.append(slopes, errors.sum())

    fitted = np.append(np.zeros(len(holds)), np.log(labels.sum() / (~labels).sum()))
    for penalty in penalties:
        fitted = minimize(
            objective, fitted, (penalty,), "L-BFGS-B", jac=True, options={"ftol": 1e-7}
        ).x
        yield fitted[:-1], float(fitted[-1] - (fitted[:-1] * means).sum())


def _weighted_sum(bits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = aligned((64 * bits.shape[1],), float)
    _add_rows(bits, np.ascontiguousarray(weights), total)
    return total


@lean_kernel
def _add_rows(bits: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    for row in range(len(bits)):
        for word in range(bits.shape[1]):
            add_where(total, 64 * word, bits[row, word], weights[row])
