"""Choose rows one at a time, by how much of a target's log-odds their smooth curves explain.

A curve has three smooth terms and one for "no value". Smooth curves waste less data than steps do,
so bands come later. Everything is weighted least squares on one matrix of cross-products, which
all the targets share.
"""

from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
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


class Path(NamedTuple):
    """Rows in the order that they were chosen. Any first few of them are a chart."""

    rows: list[int]  # places in the table
    products: np.ndarray  # [row, term], of the terms with the target
    gains: list[float]  # the variance that each explained as it entered


class Curves:
    def __init__(
        self, table: Table, some: slice, weights: np.ndarray, targets: np.ndarray, entities: int,
        settings: ChartSettings,
    ) -> None:  # fmt: skip
        """Fits use `some` of the table's instances, with `weights` that add up to 1.

        `targets` is [target, instance among those].
        """
        self.table, self.weights, self.targets, self.settings = table, weights, targets, settings
        self._ridge = _RIDGE * max(_RIDGE_ENTITIES / entities, 1) ** 2
        self.levels = np.ascontiguousarray(table.levels[:, some])
        self.mass = np.array([np.bincount(levels, weights, LEVELS) for levels in self.levels])
        terms = terms_of(table)
        # [candidate, term, level], centred so that the intercept needs no term.
        self.terms = terms - terms @ self.mass[..., None]
        count, chunks = len(table), range(0, len(weights), _CHUNK)
        # [candidate, term, candidate, term] and [target, term, candidate].
        self._gram = np.zeros((count, TERMS, count, TERMS), np.float32)
        self._products = np.zeros((len(targets), TERMS, count))
        for gram, products in parallel_map(self._cross_products, chunks):
            self._gram += gram.reshape(self._gram.shape)
            self._products += products.reshape(-1, count, TERMS).mT
        names = list(map(variables_of, table.candidates))
        self._variables = np.unique(
            ["\0".join(sorted(each)) for each in names], return_inverse=True
        )[1]
        self._typical = np.array(list(map(_is_typical_level, table.candidates)))
        self._direction = np.array([settings.direction(each[0]) for each in names])
        self._slope = ((self.terms * self.mass[:, None]) @ np.arange(LEVELS)).T
        latest = [one.signal.window for one in table.candidates if is_latest(one)]
        lookback = max(latest, default=0)
        self._plainness = np.array([_plainness(one, lookback) for one in table.candidates])
        # A row may not earn its place by whether its test was ordered.
        self._ordering = np.array(list(map(is_measurement, table.candidates)))
        self._ordering &= "habits" not in settings.include

    def _cross_products(self, start: int) -> tuple[np.ndarray, np.ndarray]:
        """One chunk's part of the terms' products with one another, and with the targets."""
        chunk = slice(start, start + _CHUNK)
        levels, roots = self.levels[:, chunk], np.sqrt(self.weights[chunk])
        design = np.empty((len(levels), TERMS, len(roots)), np.float32)
        _fill_design(
            self.levels, start, self.terms.astype(np.float32), roots.astype(np.float32), design
        )
        flat = design.reshape(-1, len(roots))
        return flat @ flat.T, (self.targets[:, chunk] * roots).astype(np.float32) @ flat.T

    def select(self, targets: slice, size: int, forced: list[np.ndarray]) -> list[Path]:
        """Forward selection for several targets, in step. Arrays are [target, ..., candidate].

        Each path starts with the best row from each group of `forced` places.
        """
        products, count = self._products[targets], len(self.table)
        each = np.arange(len(products))
        # What is left of each candidate's products, given the rows that are in.
        fits = products.copy()
        alone = self._gram.diagonal(axis1=0, axis2=2) + self._ridge * np.eye(TERMS)[..., None]
        squares = np.repeat(alone[None], len(each), axis=0)
        factor = np.empty((len(each), size * TERMS, TERMS * count), np.float32)  # Cholesky's
        rows, explained = np.zeros((len(each), size), int), np.zeros((len(each), size))
        allowed, repeats = np.ones((len(each), count), bool), np.zeros((len(each), count), int)
        plainness, lengths = np.tile(self._plainness, (len(each), 1)), np.zeros(len(each), int)
        for step in range(size):
            slopes = _solved(squares, fits)
            whole = (slopes * fits).sum(axis=1)
            gains = whole - self._ordering * fits[:, -1] ** 2 / squares[:, -1, -1]
            # A row that works against its variable's own trend only corrects another row, and
            # would read as nonsense.
            natural = (slopes * products)[:, :-1].sum(axis=1) > 0
            directed = (slopes * self._slope)[:, :-1].sum(axis=1) * self._direction > 0
            gains *= plainness * np.where(self._direction, directed, natural)
            if step < len(forced):
                row, grows = forced[step][gains[:, forced[step]].argmax(axis=1)], lengths == step
            else:
                row = (gains := gains * allowed).argmax(axis=1)
                grows = (lengths == step) & (gains[each, row] > 0)
            lengths += grows
            rows[:, step], explained[:, step] = row, whole[each, row]
            if not grows.any() or step + 1 == size:
                break
            same = self._variables == self._variables[row, None]
            repeats += same
            plainness[same] *= _REPEATED
            allowed[each, row] = False
            # Two rows on one typical level would be read as a contradiction or a repeat.
            allowed &= (repeats < ROWS_A_VARIABLE) & ~(
                same & self._typical & self._typical[row, None]
            )

            entering = np.where(grows[:, None, None], squares[each, :, :, row], np.eye(TERMS))
            whitening = np.linalg.inv(np.linalg.cholesky(entering)) * grows[:, None, None]
            done, places = factor[:, : step * TERMS], row[:, None] + count * np.arange(TERMS)
            left = self._gram[row].mT.reshape(len(row), TERMS, -1)
            new = whitening @ (left - done[each[:, None], :, places] @ done)
            factor[:, step * TERMS : (step + 1) * TERMS] = new
            fits -= ((whitening @ fits[each, :, row, None]).mT @ new).reshape(fits.shape)
            new = new.reshape(squares.shape)
            squares -= np.einsum("tkic,tkjc->tijc", new, new)
        return [
            Path(chosen[:length].tolist(), its[:, chosen[:length]].T, gain[:length].tolist())
            for chosen, length, its, gain in zip(rows, lengths, products, explained, strict=True)
        ]

    def fit(self, path: Path, sizes: Sequence[int]) -> np.ndarray:
        """[size, row, level]: the curves of a path's first rows, fitted together, then 0."""
        rows = np.array(path.rows[: max(sizes)], int)
        places = (TERMS * rows[:, None] + np.arange(TERMS)).ravel()
        gram = self._gram.reshape(TERMS * len(self.table), -1)[np.ix_(places, places)]
        squares, products = gram + self._ridge * np.eye(len(places)), path.products.ravel()
        slopes = np.zeros((len(sizes), len(places)))
        for fitted, size in zip(slopes, sizes, strict=True):
            used = slice(TERMS * min(size, len(rows)))
            fitted[used] = np.linalg.solve(squares[used, used], products[used])
        by_row = slopes.reshape(len(sizes), len(rows), TERMS)
        return np.einsum("srt,rtl->srl", by_row, self.terms[rows])

    def smoothed(self, row: int, sums: np.ndarray) -> np.ndarray:
        """[target, level]: one row's curves, for targets with these weighted sums by level."""
        terms = self.terms[row]
        squares = (terms * self.mass[row]) @ terms.T + self._ridge * np.eye(TERMS)
        return (np.linalg.solve(squares, terms @ sums[..., None]).mT @ terms)[:, 0]


@lean_kernel
def _fill_design(
    levels: np.ndarray, start: int, terms: np.ndarray, roots: np.ndarray, out: np.ndarray
) -> None:
    """out[candidate, term, i] is the term at the level of instance `start + i`, times roots[i]."""
    for candidate in range(len(levels)):
        column = levels[candidate, start:]
        for term in range(TERMS):
            by_level, line = terms[candidate, term], out[candidate, term]
            for i in range(len(roots)):
                line[i] = by_level[column[i]] * roots[i]


def _solved(squares: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Gauss's elimination along the terms. LAPACK takes ten times as long on such small systems."""
    rows = [[*squares[:, i].swapaxes(0, 1), products[:, i]] for i in range(TERMS)]
    for i, j in combinations(range(TERMS), 2):
        ratio = rows[i][j] / rows[i][i]
        rows[j][j:] = [
            cell - ratio * above for cell, above in zip(rows[j][j:], rows[i][j:], strict=True)
        ]
    slopes = np.empty_like(products)
    for i in reversed(range(TERMS)):
        later = sum(rows[i][j] * slopes[:, j] for j in range(i + 1, TERMS))
        slopes[:, i] = (rows[i][-1] - later) / rows[i][i]
    return slopes


def terms_of(table: Table) -> np.ndarray:
    """[candidate, term, level], each as large as its effect on the log-odds is likely to be."""
    terms, seen = np.zeros((len(table), TERMS, LEVELS)), table.counts > 0
    smooth = np.array(list(map(is_banded, table.candidates))) & (
        seen[:, 0] | (seen.sum(axis=1) > 2)
    )
    terms[~smooth, 0, LEVELS - 1 - seen[~smooth, ::-1].argmax(axis=1)] = 1
    counts = table.counts[smooth, 1:]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ranks, places = np.unique(
        (shares.cumsum(axis=1) - shares / 2).clip(0.004, 0.996), return_inverse=True
    )
    scores = np.array(list(map(NormalDist().inv_cdf, ranks.tolist())))[places]
    ramps = np.clip(scores[..., None] - _KNOTS[:-1], 0, np.diff(_KNOTS)) @ _SLOPES
    ramps -= shares[:, None] @ ramps
    components = np.linalg.svd(ramps * np.sqrt(shares + 0.01)[..., None], False)[2]
    terms[smooth, :-1, 1:] = components[:, : TERMS - 1] @ ramps.mT
    terms[smooth, -1, 0] = 0.3
    return terms


def _is_typical_level(candidate: Candidate) -> bool:
    return is_banded(candidate) and candidate.signal.transform in ("latest", "mean")


def _plainness(candidate: Candidate, lookback: int) -> float:
    if not isinstance(candidate, Column):
        return _FURTHER_STATE ** (len(candidate.states) - 1)
    summary, window = candidate.signal.transform, candidate.signal.window
    plainness = _PLAINNESS.get(summary, _EXTREME if summary in LEVEL_SUMMARIES else _CHANGE)
    return plainness * (_SHORT_WINDOW if 0 < window < lookback else 1)
