"""Choose rows one at a time, by how much of a target's log-odds their smooth curves explain.

A curve has three smooth terms and one for "no value". Smooth curves waste less data than steps do,
so bands come later. Everything is weighted least squares on one matrix of cross-products, which
all the targets share.
"""

from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from forewarn.base.parallel import parallel_map
from forewarn.risk.chart.candidates import (
    Candidate,
    Table,
    is_banded,
    is_latest,
    is_measurement,
    variables_of,
)
from forewarn.risk.chart.settings import ROWS_A_VARIABLE, ChartSettings
from forewarn.states.vocabulary import LEVEL_SUMMARIES, LEVELS, Column

TERMS = 4
# A curve is a random function of the value's normal score: ramps between these knots, whose slopes
# are alike where they are near. Its three main components are the smooth terms.
_KNOTS = np.array([-2.4, -1.4, -0.7, 0, 0.7, 1.4, 2.4])
_SLOPES = np.linalg.cholesky(0.04 + 0.06 * np.exp(-np.abs(_KNOTS[1:, None] - _KNOTS[1:])))
# Against weights that add up to 1. It grows with fewer entities, whose noise the trees share.
_RIDGE, _RIDGE_ENTITIES = 2e-4, 2_000
_CHUNK = 2_000  # instances in one matrix product
# Between rows that do about as well, the plainer is chosen. That also keeps the choice steady.
# These multiply a row's gain. Twice as strong, they cost 0.002 of AUROC on intensive care data.
_PLAINNESS = {"latest": 1.0, "count": 1.0, "mean": 0.9, "total": 0.9, "duration": 0.9}
_EXTREME, _CHANGE, _SHORT_WINDOW, _FURTHER_STATE, _REPEATED = 0.75, 0.6, 0.78, 0.88, 0.7
_normal_scores = np.vectorize(NormalDist().inv_cdf)


class Path(NamedTuple):
    """Rows in the order that they were chosen. Any first few of them are a chart."""

    rows: list[int]  # places in the table
    products: np.ndarray  # [row, term], of the terms with the target
    gains: list[float]  # the variance that each explained as it entered


class Curves:
    def __init__(
        self, table: Table, some: slice, weights: np.ndarray, entities: int, settings: ChartSettings
    ) -> None:
        """Fits use `some` of the table's instances, with `weights` that add up to 1."""
        self.table, self.weights, self.settings = table, weights, settings
        self._ridge = _RIDGE * max(_RIDGE_ENTITIES / entities, 1) ** 2
        self.levels = np.ascontiguousarray(table.levels[:, some])
        self.mass = np.array([np.bincount(levels, weights, LEVELS) for levels in self.levels])
        terms = np.array(list(map(terms_of, table.candidates, table.counts)))
        # [candidate, term, level], centred so that the intercept needs no term.
        self.terms = terms - terms @ self.mass[..., None]
        chunks = parallel_map(self._cross_products, range(0, len(weights), _CHUNK))
        self._gram: np.ndarray = reduce(np.add, chunks)
        names = list(map(variables_of, table.candidates))
        self._variables = np.array(["\0".join(sorted(each)) for each in names], object)
        self._typical = np.array(list(map(_is_typical_level, table.candidates)))
        self._direction = np.array([settings.direction(each[0]) for each in names])
        self._slope = (self.terms * self.mass[:, None]) @ np.arange(LEVELS)
        latest = [one.signal.window for one in table.candidates if is_latest(one)]
        lookback = max(latest, default=0)
        self._plainness = np.array([_plainness(one, lookback) for one in table.candidates])
        # A row may not earn its place by whether its test was ordered.
        self._ordering = np.array(list(map(is_measurement, table.candidates)))
        self._ordering &= "habits" not in settings.include

    def _design(self, start: int) -> np.ndarray:
        """[candidate and term, instance of the chunk], times the root of the weight."""
        levels = self.levels[:, start : start + _CHUNK]
        design = np.empty((len(levels), TERMS, levels.shape[1]), np.float32)
        for terms, column, out in zip(self.terms.astype(np.float32), levels, design, strict=True):
            terms.take(column, axis=1, out=out, mode="clip")
        design *= np.sqrt(self.weights[start : start + _CHUNK]).astype(np.float32)
        return design.reshape(-1, levels.shape[1])

    def _cross_products(self, start: int) -> np.ndarray:
        design = self._design(start)
        return design @ design.T

    def products(self, targets: np.ndarray) -> np.ndarray:
        """[target, candidate, term] for targets[target, instance]."""
        scaled = (targets * np.sqrt(self.weights)).astype(np.float32)
        chunks = parallel_map(
            lambda start: scaled[:, start : start + _CHUNK] @ self._design(start).T,
            range(0, len(self.weights), _CHUNK),
        )
        return np.sum(list(chunks), axis=0, dtype=float).reshape(len(targets), -1, TERMS)

    def select(self, products: np.ndarray, size: int, forced: list[np.ndarray]) -> Path:
        """Forward selection. It starts with the best row from each group of `forced` places."""
        count = len(self.table)
        places = np.arange(count)
        # What is left of each candidate's products, given the rows that are in.
        fits = products.copy()
        squares = self._gram.reshape(count, TERMS, count, TERMS)[places, :, places].astype(float)
        squares += self._ridge * np.eye(TERMS)
        factor = np.zeros((size * TERMS, count * TERMS), np.float32)  # Cholesky's, as it grows
        rows: list[int] = []
        explained: list[float] = []
        allowed, plainness = np.ones(count, bool), self._plainness.copy()
        for step in range(size):
            slopes = np.linalg.solve(squares, fits[..., None])[..., 0]
            gains = (slopes * fits).sum(axis=1)
            gains -= self._ordering * fits[:, -1] ** 2 / squares[:, -1, -1]
            # A row that works against its variable's own trend only corrects another row, and
            # would read as nonsense.
            natural = (slopes * products)[:, :-1].sum(axis=1) > 0
            directed = (slopes * self._slope)[:, :-1].sum(axis=1) * self._direction > 0
            gains *= plainness * np.where(self._direction, directed, natural)
            among = forced[step] if step < len(forced) else np.flatnonzero(allowed & (gains > 0))
            if not len(among):
                break
            rows.append(row := int(among[gains[among].argmax()]))
            explained.append(slopes[row] @ fits[row])
            same = self._variables == self._variables[row]
            allowed[same if same[rows].sum() >= ROWS_A_VARIABLE else row] = False
            plainness[same] *= _REPEATED
            # Two rows on one typical level would be read as a contradiction or a repeat.
            allowed[same & self._typical & self._typical[row]] = False

            block, done = slice(row * TERMS, (row + 1) * TERMS), factor[: step * TERMS]
            whitening = np.linalg.inv(np.linalg.cholesky(squares[row]))
            new = whitening @ (self._gram[block] - done[:, block].T @ done)
            factor[step * TERMS : (step + 1) * TERMS] = new
            fits -= (whitening @ fits[row] @ new).reshape(count, TERMS)
            by_candidate = new.T.reshape(count, TERMS, TERMS)
            squares -= by_candidate @ by_candidate.transpose(0, 2, 1)
        return Path(rows, products[rows], explained)

    def fit(self, path: Path, size: int) -> np.ndarray:
        """[row, level]: the curves of a path's first rows, fitted together."""
        rows = np.array(path.rows[:size], int)
        places = (TERMS * rows[:, None] + np.arange(TERMS)).ravel()
        squares = self._gram[np.ix_(places, places)] + self._ridge * np.eye(len(places))
        slopes = np.linalg.solve(squares, path.products[:size].ravel())
        return np.einsum("rt,rtl->rl", slopes.reshape(-1, TERMS), self.terms[rows])

    def smoothed(self, row: int, sums: np.ndarray) -> np.ndarray:
        """[level]: one row's curve, for a target with these weighted `sums[level]`."""
        terms = self.terms[row]
        squares = (terms * self.mass[row]) @ terms.T + self._ridge * np.eye(TERMS)
        return np.linalg.solve(squares, terms @ sums) @ terms


def terms_of(candidate: Candidate, counts: np.ndarray) -> np.ndarray:
    """[term, level], each as large as its effect on the log-odds is likely to be."""
    terms = np.zeros((TERMS, LEVELS))
    if not is_banded(candidate) or np.count_nonzero(counts) <= 2 and not counts[0]:
        terms[0, np.flatnonzero(counts)[-1]] = 1
        return terms
    shares = counts[1:] / max(counts[1:].sum(), 1)
    scores = _normal_scores((shares.cumsum() - shares / 2).clip(0.004, 0.996))
    ramps = np.clip(scores[:, None] - _KNOTS[:-1], 0, np.diff(_KNOTS)) @ _SLOPES
    ramps -= shares @ ramps
    components = np.linalg.svd(ramps * np.sqrt(shares + 0.01)[:, None], False)[2]
    terms[:-1, 1:] = components[: TERMS - 1] @ ramps.T
    terms[-1, 0] = 0.3
    return terms


def _is_typical_level(candidate: Candidate) -> bool:
    return is_banded(candidate) and candidate.signal.transform in ("latest", "mean")


def _plainness(candidate: Candidate, lookback: int) -> float:
    if not isinstance(candidate, Column):
        return _FURTHER_STATE ** (len(candidate.states) - 1)
    summary, window = candidate.signal.transform, candidate.signal.window
    plainness = _PLAINNESS.get(summary, _EXTREME if summary in LEVEL_SUMMARIES else _CHANGE)
    return plainness * (_SHORT_WINDOW if 0 < window < lookback else 1)
