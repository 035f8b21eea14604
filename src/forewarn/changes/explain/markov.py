"""Hidden Markov models of sittings, one a window, and how far each is from the one before."""

import logging
from typing import NamedTuple

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from forewarn.changes.log.history import History

_ENOUGH_EVENTS = 1500  # in four weeks; with fewer, a window is eight
_MOST_KINDS, _MOST_STATES, _ROUNDS = 16, 6, 4
_LEAST_SITTINGS, _MOST_EVENTS = 9, 20_000

# It warns of small samples and of unfinished fits. The priors and few rounds below intend both.
logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class _Window(NamedTuple):
    model: CategoricalHMM
    held_out: np.ndarray
    likelihood: float  # the logarithm, of its held-out sittings


class Symbols:
    """Sittings as one stream with a mark before each, which is far faster than many short ones."""

    def __init__(self, history: History) -> None:
        self.history = history
        rank = np.argsort(np.argsort(-np.bincount(history.kind), kind="stable"))
        self.mark = min(len(history.kinds), _MOST_KINDS)
        self.symbol = np.minimum(rank, self.mark - 1)[history.kind]
        # Without the cut at midnight, a log that never pauses would be one sitting.
        self.sitting = np.cumsum(history.opens_sitting | history.opens_day)

    def window(self, days: range) -> _Window | None:
        rows = self.history.rows(days)
        symbol, sitting = self.symbol[rows], self.sitting[rows]
        if not len(sitting) or sitting[-1] - sitting[0] + 1 < _LEAST_SITTINGS:
            return None
        train, held_out = (
            self._stream(symbol[part], sitting[part])
            for part in (sitting % 3 > 0, sitting % 3 == 0)
        )
        model = self._fitted(train)
        return _Window(model, held_out, model.score(held_out))

    def _stream(self, symbol: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        opens = np.flatnonzero(np.diff(sitting, prepend=-1))
        return np.insert(symbol, opens, self.mark)[:_MOST_EVENTS, None]

    def _fitted(self, stream: np.ndarray) -> CategoricalHMM:
        """Start from a state for each common kind and one for the mark, so a few rounds do."""
        width, states = self.mark + 1, min(self.mark, _MOST_STATES) + 1
        state = np.r_[np.minimum(np.arange(self.mark), states - 2), states - 1]
        path = state[stream[:, 0]]
        pairs = np.bincount(path[:-1] * states + path[1:], minlength=states**2)
        moves = 0.5 + pairs.reshape(states, -1)
        counts = np.bincount(stream[:, 0], minlength=width) + 0.5
        emits = counts * (state == np.arange(states)[:, None])
        emits = 0.95 * emits / emits.sum(1, keepdims=True) + 0.05 / width
        model = CategoricalHMM(
            states, n_features=width, n_iter=_ROUNDS, params="te", init_params="",
            transmat_prior=1.5, emissionprob_prior=1.1, implementation="scaling",
        )  # fmt: skip
        model.startprob_ = np.eye(states)[-1]
        model.transmat_, model.emissionprob_ = moves / moves.sum(1, keepdims=True), emits
        return model.fit(stream)


def _distance(one: _Window | None, other: _Window | None) -> float:
    """In bits an event: what each window's held-out sittings lose under the other's model."""
    if one is None or other is None:
        return np.nan
    pairs = (one, other), (other, one)
    losses = [(a.likelihood - b.model.score(a.held_out)) / len(a.held_out) for a, b in pairs]
    return max(float(np.mean(losses) / np.log(2)), 0.0)


def divergence(history: History, before: range, after: range) -> float:
    """NaN if either period has too few sittings."""
    symbols = Symbols(history)
    return _distance(symbols.window(before), symbols.window(after))


def window_days(history: History) -> int:
    return 28 if 28 * len(history.day) >= _ENOUGH_EVENTS * history.observed.sum() else 56


def divergence_over_time(history: History) -> dict[int, float]:
    """By the first day of each window but the first: its distance from the one before."""
    symbols, length = Symbols(history), window_days(history)
    starts = range(0, len(history.observed) - length + 1, length)
    windows = [symbols.window(range(start, start + length)) for start in starts]
    return dict(zip(starts[1:], map(_distance, windows, windows[1:]), strict=False))
