"""Boosted trees, fitted to several halves of the entities at once.

Each tree sees a random stretch of its half, and each of its layers tries a random few columns. That
makes it fast, and averages over near-equal columns in place of trusting the luckiest. The trees
are not kept: the chart needs only their log-odds.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from forewarn.base.bits import prefetch
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import advance
from forewarn.risk.logistic import log_losses
from forewarn.states.vocabulary import LEVELS

DEPTH = 4
_LEAVES = 2**DEPTH
# Cells for one column's totals in a layer. The spare ones keep columns off the same cache sets.
CELLS = _LEAVES // 2 * LEVELS + 8
_BLOCK, _MOST_BLOCKS = 15, 40  # trees between looks at the held-out loss, and looks
_PATIENCE = 2  # blocks
_SEEN, _MOST_ROWS = 0.7, 3_000  # the share of its half that one tree sees, and at most
_TRIES = 16  # columns for each layer; a multiple of four
_RETRIES = 0.25  # for each random try, how many go to columns that have proved useful
_PAIR = ir.VectorType(ir.DoubleType(), 2)


class Boosting(NamedTuple):
    levels: np.ndarray  # [column, instance], as uint8. 0 is no value
    top: np.ndarray  # [column]: its highest level
    odds: np.ndarray  # [column]: of being tried at first
    labels: np.ndarray  # [instance]
    start: np.ndarray  # [instance]: the log-odds before the first tree
    penalty: float  # ridge, on a leaf's value
    rate: float


class Boosted(NamedTuple):
    log_odds: np.ndarray  # [half, instance], whether or not the half holds it
    out_of_fold: np.ndarray  # [instance]: the mean over the halves that do not hold it
    importance: np.ndarray  # [column]: the loss that its splits removed


class _Work(NamedTuple):
    """One half's trees while they grow."""

    rows: np.ndarray  # its instances, shuffled, with the first ones again at the end
    log_odds: np.ndarray  # [instance]
    gains: np.ndarray  # [column]
    node: np.ndarray  # [instance]: its place in the current layer
    # [row of the stretch]: the loss's first and second derivatives, as one complex number so that
    # they are added in one step.
    slopes: np.ndarray
    cells: np.ndarray  # [row of the stretch]: where its node's totals begin
    totals: np.ndarray  # [column tried, node * LEVELS + level]


def boost(task: Boosting, halves: np.ndarray, rng: np.random.Generator, stage: str) -> Boosted:
    """Grow trees on each of halves[half, instance], until their held-out loss stops falling."""
    columns, instances = task.levels.shape
    tries = _TRIES + 4 * (columns // 400)
    streams = rng.spawn(len(halves))
    log_odds, gains = np.tile(task.start, (len(halves), 1)), np.zeros((len(halves), columns))

    def prepare(half: int) -> _Work:
        rows = streams[half].permutation(np.flatnonzero(halves[half])).astype(np.uint32)
        size = min(int(len(rows) * _SEEN), _MOST_ROWS)
        return _Work(
            np.append(rows, rows[:size]), log_odds[half], gains[half],
            np.empty(instances, np.uint8), np.empty(size, complex), np.empty(size, np.uint32),
            np.empty((tries, CELLS), complex),
        )  # fmt: skip

    def grow(half: int) -> None:
        work, odds = works[half], task.odds / task.odds.sum()
        # A column that has proved useful is tried more often, or one rare code among thousands
        # would seldom be seen twice.
        odds = odds + _RETRIES * work.gains**2 / ((work.gains**2).sum() or 1)
        below = (odds / odds.sum()).cumsum()
        draws = streams[half].random((_BLOCK * DEPTH, tries))
        tried = (below / below[-1]).searchsorted(draws, "right")
        starts = streams[half].integers(len(work.rows) - len(work.slopes), size=_BLOCK)
        _grow_trees(task, starts, tried, work)

    works, outside = list(map(prepare, range(len(halves)))), ~halves / (~halves).sum(axis=0)
    best, least, waited = Boosted(log_odds, task.start, gains[0]), np.inf, 0
    for block in range(_MOST_BLOCKS):
        advance(stage, block, _MOST_BLOCKS)
        list(parallel_map(grow, range(len(halves))))
        out_of_fold = np.einsum("hi,hi->i", log_odds, outside)
        loss, waited = log_losses(out_of_fold, task.labels).sum(), waited + 1
        if loss < least:
            best, least, waited = Boosted(log_odds.copy(), out_of_fold, gains.sum(axis=0)), loss, 0
        elif waited == _PATIENCE:
            break
    advance(stage, 1, 1)
    return best


@lean_kernel
def _grow_trees(task: Boosting, starts: np.ndarray, tried: np.ndarray, work: _Work) -> None:
    """Tree t sees the stretch of rows from starts[t], and layer d tries tried[t * DEPTH + d]."""
    slopes, node, log_odds, leaves = work.slopes, work.node, work.log_odds, work.totals[0]
    for tree in range(len(starts)):
        rows = work.rows[starts[tree] :]
        for i in range(len(slopes)):
            risk = 1 / (1 + np.exp(-log_odds[rows[i]]))
            slopes[i] = complex(task.labels[rows[i]] - risk, risk * (1 - risk))
        for instance in range(len(node)):
            node[instance] = 0
        for depth in range(DEPTH):
            layer = tree * DEPTH + depth
            columns, following = tried[layer], tried[min(layer + 1, len(tried) - 1)]
            _add_up(task.levels, columns, following, rows, 1 << depth, work)
            # Place p leads to 2p and 2p + 1, so the last goes first and no instance moves twice.
            for place in range((1 << depth) - 1, -1, -1):
                _split(task, columns, place, work)
        for leaf in range(_LEAVES):
            leaves[leaf] = complex(0, task.penalty)
        for i in range(len(slopes)):
            leaves[node[rows[i]]] += slopes[i]
        for leaf in range(_LEAVES):
            leaves[leaf] = task.rate * leaves[leaf].real / leaves[leaf].imag
        for instance in range(len(node)):
            log_odds[instance] += leaves[node[instance]].real


@lean
def _add_up(
    levels: np.ndarray,
    columns: np.ndarray,
    following: np.ndarray,
    rows: np.ndarray,
    nodes: int,
    work: _Work,
) -> None:
    """Total the slopes by node and level, four columns at a time to share the loads of a row.

    Rows are read at random, so each quarter of them fetches one of the next four columns in order.
    """
    slopes, cells, width = work.slopes, work.cells, levels.shape[1]
    for i in range(len(slopes)):
        cells[i] = work.node[rows[i]] * LEVELS
    quarter = len(slopes) // 4 + 1
    for slot in range(0, len(columns), 4):
        a, b = levels[columns[slot]], levels[columns[slot + 1]]
        c, d = levels[columns[slot + 2]], levels[columns[slot + 3]]
        totals, step = work.totals[slot], width // quarter + 1
        for k in range(4):
            for cell in range(nodes * LEVELS):
                work.totals[slot + k, cell] = 0
        for k in range(4):
            ahead = width * (columns[slot + 4 + k] if slot + 4 < len(columns) else following[k])
            for i in range(k * quarter, min((k + 1) * quarter, len(slopes))):
                prefetch(levels, ahead := ahead + step)
                row, slope = rows[np.uint64(i)], slopes[np.uint64(i)]
                cell = wide(cells[np.uint64(i)])
                in_a, in_b, in_c, in_d = cell + a[row], cell + b[row], cell + c[row], cell + d[row]
                _add_at(totals, in_a, slope)
                _add_at(totals, in_b + CELLS, slope)
                _add_at(totals, in_c + 2 * CELLS, slope)
                _add_at(totals, in_d + 3 * CELLS, slope)


@intrinsic
def _add_at(_: Any, array: Any, index: Any, term: Any) -> Any:
    """`array.flat[index] += term` for complex numbers, in one instruction where Numba takes two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, pair = context.make_array(array)(context, builder, arguments[0]).data, _PAIR(None)
        for part in range(2):
            number = builder.extract_value(arguments[2], part)
            pair = builder.insert_element(pair, number, ir.IntType(32)(part))
        cell = builder.gep(builder.bitcast(data, _PAIR.as_pointer()), [arguments[1]])
        builder.store(builder.fadd(builder.load(cell, align=8), pair), cell, align=8)

    return types.void(array, types.int64, term), generate


@lean
def _split(task: Boosting, columns: np.ndarray, place: int, work: _Work) -> None:
    """Find a node's best condition and move its instances down. No value meets no condition."""
    best, chosen, low, high, penalty = 0.0, 0, 1, 0, task.penalty
    for slot in range(len(columns)):
        column, sums, total, below = columns[slot], work.totals[slot, place * LEVELS :], 0j, 0j
        for level in range(task.top[column] + 1):
            total += sums[level]
        whole = _worth(total, penalty)
        for level in range(1, task.top[column]):
            below += sums[np.uint64(level)]
            gain = _gain(below, total - below, whole, penalty, best)
            if gain > best:
                best, chosen, low, high = gain, column, 1, level
            rest = below + sums[0]
            gain = _gain(rest, total - rest, whole, penalty, best)
            if gain > best:
                best, chosen, low, high = gain, column, level + 1, LEVELS
    work.gains[chosen] += best
    levels, node = task.levels[chosen], work.node
    here, least, most = np.uint8(place), np.uint8(low), np.uint8(high)
    # A pass over everything, which vectorises, beats a list of the node's instances.
    for i in range(len(node)):
        meets = np.uint8((least <= levels[i]) & (levels[i] <= most))
        node[i] = np.uint8(here + here + meets) if node[i] == here else node[i]


@lean
def _gain(left: complex, right: complex, whole: float, penalty: float, best: float) -> float:
    """A split's gain, or 0 if it is clearly below `best`, which takes no division to tell."""
    a, b = left.imag + penalty, right.imag + penalty
    if left.real**2 * b + right.real**2 * a < (best + whole) * (1 - 1e-9) * a * b:
        return 0.0
    return _worth(left, penalty) + _worth(right, penalty) - whole


@lean
def _worth(slopes: complex, penalty: float) -> float:
    return slopes.real**2 / (slopes.imag + penalty)
