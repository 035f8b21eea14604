"""How many rules to keep and how far to trust their weights, by held-out entities."""

from typing import NamedTuple

import numpy as np

from forewarn.risk.default.student import Rules, holds
from forewarn.risk.default.table import Table
from forewarn.risk.logistic import adjust, log_losses

_SIZES = (1, 2, 3, 4, 6, 8, 12, 18, 28, 45, 100, 200)
_NEARLY = 0.99  # of the best held-out gain, which fewer rules may settle for
_SHORT = 8
_MOST_REFITTED = 32  # with more rules, none has enough evidence of its own to beat the teacher


class Evidence(NamedTuple):
    table: Table
    labels: np.ndarray
    stands_for: np.ndarray  # how many instances each row does
    firsts: np.ndarray  # each entity's first row

    def losses(self, log_odds: np.ndarray) -> np.ndarray:
        """By entity."""
        return np.add.reduceat(self.stands_for * log_losses(log_odds, self.labels), self.firsts)

    @property
    def log_odds(self) -> float:
        negative, positive = np.bincount(self.labels, self.stands_for)
        return float(np.log(positive / negative))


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


def choose(trials: list[Trial], evidence: Evidence, penalty: float) -> tuple[int, Finish]:
    sizes = sorted(trials[0].fits)
    scores = np.empty((len(sizes), len(evidence.labels)))
    for held, fits in trials:
        rules = list(dict.fromkeys(rule for fit in fits.values() for rule in fit.rules))
        met, weights = holds(rules, evidence.table), np.zeros((len(sizes), len(rules)))
        for own, size in zip(weights, sizes, strict=True):
            own[[rules.index(rule) for rule in fits[size].rules]] = fits[size].weights
        scores[:, held] = weights @ (met[:, held] - met.mean(axis=1)[:, None])
    slopes, gains = zip(*(_calibrated(own, evidence) for own in scores), strict=True)
    best = max(gains, key=np.sum)
    place = next(i for i, size in enumerate(sizes) if _will_do(size, gains[i], best))
    size, plain = sizes[place], Finish(slopes[place], None)
    if size > _MOST_REFITTED:
        return size, plain
    options = [plain, *(plain._replace(penalty=penalty * times) for times in (3, 0.2))]
    return size, min(options, key=lambda own: _held_out_loss(trials, size, own, evidence))


def _will_do(size: int, gains: np.ndarray, best: np.ndarray) -> bool:
    """Each rule of a short model is read as a finding, so more must be better beyond doubt."""
    shortfall = best - gains
    doubt = 2 * shortfall.std() * np.sqrt(len(shortfall)) if size <= _SHORT else 0
    return bool(shortfall.sum() <= max((1 - _NEARLY) * best.sum(), doubt))


def finished(
    fit: Rules, finish: Finish, evidence: Evidence, rows: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weights, and the intercept that makes the mean risk of these rows their prevalence."""
    met, weights = holds(fit.rules, evidence.table)[:, rows], fit.weights * finish.slope
    refitted = met if finish.penalty else met[:0]
    offset = np.einsum("i,ij->j", weights, met)
    start = evidence.log_odds - offset.mean()
    changes, shift = adjust(
        refitted,
        evidence.labels[rows],
        offset + start,
        finish.penalty or 0,
        evidence.stands_for[rows],
    )
    return weights + changes if finish.penalty else weights, float(start + shift)


def _calibrated(scores: np.ndarray, evidence: Evidence) -> tuple[float, np.ndarray]:
    """The slope that fits these scores to the labels, and the loss that they then remove."""
    base = np.full(len(scores), evidence.log_odds)
    (change,), shift = adjust(
        scores[None], evidence.labels, base + scores, 1.0, evidence.stands_for
    )
    slope = max(1 + change, 0.0)
    return float(slope), evidence.losses(base) - evidence.losses(base + shift + slope * scores)


def _held_out_loss(trials: list[Trial], size: int, finish: Finish, evidence: Evidence) -> float:
    log_odds = np.empty(len(evidence.labels))
    for held, fits in trials:
        weights, intercept = finished(fits[size], finish, evidence, ~held)
        log_odds[held] = intercept + weights @ holds(fits[size].rules, evidence.table)[:, held]
    return float(evidence.losses(log_odds).sum())
