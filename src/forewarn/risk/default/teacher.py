"""The teacher: small boosted trees, one ensemble for each fold of entities.

Each tree sees a random window of the rows and each of its layers a random few columns. That is
what makes it fast, and it averages over near-equal columns in place of trusting the luckiest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import advance
from forewarn.risk.default.table import Table, best_split
from forewarn.risk.default.tally import Amounts, Sparse, sparse_of, spreads_of, tally
from forewarn.risk.logistic import log_losses
from forewarn.states.vocabulary import LEVELS

DEPTH = 4
_LEAVES = 2**DEPTH
_BLOCK = 25  # trees between looks at the held-out loss
_PATIENCE = 3  # blocks
_MOST_ROWS = 6_000  # that one tree sees


class Schooling(NamedTuple):
    rate: float
    most_trees: int
    penalty: float  # on a leaf's value
    odds: np.ndarray  # of each column being tried


class Trees(NamedTuple):
    """Complete trees. Node n leads to 2n + 1 where its condition is met, and otherwise to 2n."""

    splits: np.ndarray  # [tree, node]: column, low, high
    leaves: np.ndarray  # [tree, leaf]
    gains: np.ndarray  # [tree, node]

    def take(self, trees: slice) -> "Trees":
        return Trees(*(column[trees] for column in self))


class Scratch(NamedTuple):
    # A row's group is its node's place in its layer. Its amount has the loss's first and second
    # derivatives as one complex number, so that they are added in one step.
    window: Amounts
    totals: np.ndarray  # as `tally` fills them


@dataclass(frozen=True)
class Teacher:
    bases: list[float]
    trees: list[Trees]
    held_out: np.ndarray  # each row's log-odds by the ensemble that did not see its entity

    def log_odds(self, levels: np.ndarray, fold: int) -> np.ndarray:
        log_odds = np.full(levels.shape[1], self.bases[fold])
        _add_trees(levels, self.trees[fold], np.empty(len(log_odds), np.uint8), log_odds)
        return log_odds

    def importance(self, columns: int) -> np.ndarray:
        splits, gains = (np.concatenate([own[i] for own in self.trees]) for i in (0, 2))
        return np.bincount(splits[..., 0].ravel(), gains.ravel(), columns)


class _Pupil:
    """One fold's ensemble while it grows. Its rows are shuffled, with the held-out ones last."""

    def __init__(
        self,
        table: Table,
        spreads: np.ndarray,
        labels: np.ndarray,
        held: np.ndarray,
        schooling: Schooling,
        seed: int,
    ) -> None:
        self.rng, self.schooling = np.random.default_rng(seed), schooling
        training, self.held = self.rng.permutation(np.flatnonzero(~held)), np.flatnonzero(held)
        self.table, self.labels = table.take(np.append(training, self.held)), labels[training]
        self.base = float(np.log((self.labels.sum() + 0.5) / ((~self.labels).sum() + 0.5)))
        self.log_odds, self.grown = np.full(len(labels), self.base), 0
        shape = schooling.most_trees, _LEAVES
        self.trees = Trees(np.zeros((*shape, 3), np.int64), np.zeros(shape), np.zeros(shape))
        self.sparse, self.tries = sparse_of(self.table, spreads), max(15, len(table.top) // 80)
        rows = np.empty(min(len(training) // 2, _MOST_ROWS), np.uint32)
        self.scratch = Scratch(
            Amounts(rows, np.empty(len(labels), np.uint8), np.zeros(len(labels), complex)),
            np.zeros((self.tries + 1, _LEAVES // 2 * LEVELS), complex),
        )

    def grow(self) -> np.ndarray:
        """Add a block of trees, and return the held-out log-odds."""
        odds = self.schooling.odds
        tried = self.rng.choice(len(odds), (_BLOCK, DEPTH, self.tries), p=odds / odds.sum())
        starts = self.rng.integers(len(self.labels), size=_BLOCK)
        trees = self.trees.take(slice(self.grown, self.grown + _BLOCK))
        steps = self.schooling.rate, self.schooling.penalty
        _boost(
            self.table,
            self.sparse,
            self.labels,
            (starts, tried),
            steps,
            self.scratch,
            trees,
            self.log_odds,
        )
        self.grown += _BLOCK
        return self.log_odds[len(self.labels) :]


def teach(
    table: Table,
    labels: np.ndarray,
    folds: np.ndarray,
    schooling: Schooling,
    rng: np.random.Generator,
    stage: str,
) -> Teacher:
    """Grow every fold's ensemble in step, until their held-out loss stops falling."""
    seeds, spreads = rng.integers(2**32, size=folds.max() + 1), spreads_of(table)
    pupils = list(
        parallel_map(
            lambda fold: _Pupil(table, spreads, labels, folds == fold, schooling, seeds[fold]),
            range(len(seeds)),
        )
    )
    best, least, kept = 0, np.inf, np.empty(0)
    blocks = schooling.most_trees // _BLOCK
    for block in range(blocks):
        advance(stage, block, blocks)
        held_out = np.empty(len(labels))
        for pupil, log_odds in zip(pupils, parallel_map(_Pupil.grow, pupils), strict=True):
            held_out[pupil.held] = log_odds
        if (loss := log_losses(held_out, labels).sum()) < least:
            best, least, kept = block, loss, held_out
        elif block - best >= _PATIENCE:
            break
    advance(stage, blocks, blocks)
    grown = slice((best + 1) * _BLOCK)
    return Teacher([own.base for own in pupils], [own.trees.take(grown) for own in pupils], kept)


@lean_kernel
def _boost(
    table: Table,
    sparse: Sparse,
    labels: np.ndarray,
    draws: tuple[np.ndarray, np.ndarray],
    steps: tuple[float, float],
    scratch: Scratch,
    trees: Trees,
    log_odds: np.ndarray,
) -> None:
    """`draws` has each tree's first row, and the columns that each of its layers tries."""
    (starts, tried), (rate, penalty), (window, totals) = draws, steps, scratch
    rows, node, slopes = window
    for tree in range(len(starts)):
        splits, gains = trees.splits[tree], trees.gains[tree]
        for i in range(len(rows)):
            row = starts[tree] + i
            rows[i] = row = row - len(labels) * (row >= len(labels))
            risk = 1 / (1 + np.exp(-log_odds[row]))
            slopes[row] = complex(labels[row] - risk, risk * (1 - risk))
        for row in range(len(node)):
            node[row] = 0
        for depth in range(DEPTH):
            columns, width = tried[tree, depth], 1 << depth
            tally(table, sparse, columns, window, width, totals)
            for own in range(width, 2 * width):
                splits[own, 1] = 1  # with a high of 0, nothing meets it
                for place, column in enumerate(columns):
                    sums = totals[place, (own - width) * LEVELS :]
                    gain, low, high = best_split(
                        table, column, sums.real, sums.imag, penalty, False, gains[own]
                    )
                    if gain > gains[own]:
                        gains[own], splits[own, 0] = gain, column
                        splits[own, 1], splits[own, 2] = low, high
            _descend(table.levels, splits, depth, node)
        sums = totals[0]
        for leaf in range(_LEAVES):
            sums[leaf] = complex(0, penalty)
        for row in rows:
            sums[node[row]] += slopes[row]
            slopes[row] = 0
        for leaf in range(_LEAVES):
            trees.leaves[tree, leaf] = sums[leaf].real * (rate / sums[leaf].imag)
        _add_leaves(trees.leaves[tree], node, log_odds)


@lean
def _descend(levels: np.ndarray, splits: np.ndarray, depth: int, node: np.ndarray) -> None:
    """Move each row from its place in this layer to its place in the next.

    A pass for each node, which vectorises, beats a lookup for each row. The last place goes first,
    so that no row moves twice.
    """
    for place in range((1 << depth) - 1, -1, -1):
        own, split = np.uint8(place), splits[(1 << depth) + place]
        column, low, high = levels[split[0]], np.uint8(split[1]), np.uint8(split[2])
        for row in range(len(node)):
            meets = np.uint8((low <= column[row]) & (column[row] <= high))
            node[row] = np.uint8(own + own + meets) if node[row] == own else node[row]


@lean
def _add_leaves(leaves: np.ndarray, node: np.ndarray, log_odds: np.ndarray) -> None:
    for row in range(len(node)):
        log_odds[row] += leaves[node[row]]


@lean_kernel
def _add_trees(levels: np.ndarray, trees: Trees, node: np.ndarray, log_odds: np.ndarray) -> None:
    for tree in range(len(trees.leaves)):
        for row in range(len(node)):
            node[row] = 0
        for depth in range(DEPTH):
            _descend(levels, trees.splits[tree], depth, node)
        _add_leaves(trees.leaves[tree], node, log_odds)
