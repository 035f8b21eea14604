"""How many rules to keep and how far to trust their weights, by held-out entities."""

from typing import NamedTuple

import numpy as np

from forewarn.risk.default.student import Rules, holds
from forewarn.risk.default.table import Table
from forewarn.risk.logistic import adjust, log_losses

_SIZES = (1, 2, 3, 4, 6, 8, 12, 18, 28, 45, 100, 200)
_NEARLY = 0.99  # of the best held-out gain, which fewer rules may settle for
_MOST_REFITTED = 32  # with more rules, none has enough evidence of its own to beat the teacher


class Finish(NamedTuple):
    """What turns a student's rules into calibrated log-odds."""

    slope: float  # on the student's weights
    penalty: float | None  # for refitting them to the labels


class Trial(NamedTuple):
    """One fold's student at each size."""

    held: np.ndarray  # booleans by row
    fits: dict[int, Rules]


def sizes_up_to(most: int) -> list[int]:
    """Large sizes that are close differ by less than held-out data can tell."""
    return [most, *(size for size in _SIZES[::-1] if size < min(most, 10) or 2 * size <= most)]


def choose(
    trials: list[Trial], table: Table, labels: np.ndarray, penalty: float
) -> tuple[int, Finish]:
    sizes = sorted(trials[0].fits)
    scores = np.empty((len(sizes), len(labels)))
    for trial in trials:
        rows = np.flatnonzero(trial.held)
        rules = list(dict.fromkeys(rule for fit in trial.fits.values() for rule in fit.rules))
        met = holds(rules, table)
        weights = np.zeros((len(sizes), len(rules)))
        for own, size in zip(weights, sizes, strict=True):
            own[[rules.index(rule) for rule in trial.fits[size].rules]] = trial.fits[size].weights
        scores[:, rows] = weights @ (met[:, rows] - met.mean(axis=1)[:, None])
    base = np.full(len(labels), np.log(labels.sum() / (~labels).sum()))
    slopes, losses = zip(*(_calibrated(own, labels, base) for own in scores), strict=True)
    gains = log_losses(base, labels).sum() - np.array(losses)
    place = int(np.argmax(gains >= _NEARLY * gains.max()))
    size, options = sizes[place], [Finish(slopes[place], None)]
    if size <= _MOST_REFITTED:
        options += [Finish(slopes[place], penalty * times) for times in (3, 0.2)]
    return size, min(
        options, key=lambda own: _held_out_loss(trials, size, own, table, labels)
    ) if len(options) > 1 else options[0]


def finished(
    fit: Rules,
    finish: Finish,
    table: Table,
    labels: np.ndarray,
    rows: np.ndarray,
    stands_for: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, float]:
    """The weights, and the intercept that makes the mean risk of these rows their prevalence."""
    met, weights = holds(fit.rules, table)[:, rows], fit.weights * finish.slope
    if finish.penalty is not None:
        weights = weights + adjust(met, labels[rows], _centred(weights, met), finish.penalty)[0]
    offset = np.einsum("i,ij->j", weights, met)
    start = (
        np.log(np.average(labels[rows], weights=stands_for * np.ones(len(offset)))) - offset.mean()
    )
    return weights, float(start + adjust(met[:0], labels[rows], offset + start, 0, stands_for)[1])


def _centred(weights: np.ndarray, met: np.ndarray) -> np.ndarray:
    offset = np.einsum("i,ij->j", weights, met)
    return offset - offset.mean()


def _calibrated(scores: np.ndarray, labels: np.ndarray, base: np.ndarray) -> tuple[float, float]:
    """The slope that fits these scores to the labels, and the loss that is left."""
    (change,), shift = adjust(scores[None], labels, base + scores, 1.0)
    slope = max(1 + change, 0.0)
    return float(slope), float(log_losses(base + shift + slope * scores, labels).sum())


def _held_out_loss(
    trials: list[Trial], size: int, finish: Finish, table: Table, labels: np.ndarray
) -> float:
    loss = 0.0
    for held, fits in trials:
        weights, intercept = finished(fits[size], finish, table, labels, ~held)
        log_odds = intercept + weights @ holds(fits[size].rules, table)[:, held]
        loss += log_losses(log_odds, labels[held]).sum()
    return loss
