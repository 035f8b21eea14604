"""The student: a short sum of rules that comes as near as it can to the teacher's log-odds.

A rule is one to three conditions that all hold. Each round proposes rules that would fit what is
still unexplained, and then chooses afresh among those and the ones it has.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forewarn.base.bits import packed
from forewarn.base.kernel import lean_kernel
from forewarn.risk.default.selection import Pool, pool_of, select
from forewarn.risk.default.table import Condition, Table, best_split, is_disguise
from forewarn.risk.default.tally import Amounts, Sparse, sparse_of, spreads_of, tally
from forewarn.states.vocabulary import LEVELS

Rule = tuple[Condition, ...]

MOST_CONDITIONS = 3
_COST = 1.1  # how much more a rule must explain for each further condition
_RIDGE = 0.004  # of the rows; it favours broad rules with small weights
_SINGLES, _PARENTS, _CHILDREN = 60, 24, 3
_MOST_SCANNED = 4_000  # rows within one parent
_SCREEN = 4  # one row in so many is enough to tell which columns deserve all the rows
_LEAST_SCREENED, _FINALISTS = 800, 32  # rows; columns, besides two for each that is wanted
_MOST_COMMON = 0.97  # a condition that nearly all meet reads as no condition
_COUNT_BITS = 24
_LANES = 2  # rows are tallied apart in turn, or a run of one level would wait on its own last sum
_TOGETHER = 64  # columns whose tallies stay in the cache


class Rules(NamedTuple):
    rules: list[Rule]
    weights: np.ndarray


def holds(rules: list[Rule], table: Table) -> np.ndarray:
    """Booleans by rule and row."""
    met = np.ones((len(rules), table.levels.shape[1]), bool)
    for own, rule in zip(met, rules, strict=True):
        for column, low, high in rule:
            own &= table.levels[column] - np.uint8(low) <= high - low
    return met


def opposite(condition: Condition, table: Table) -> Condition | None:
    column, low, high = condition
    if not table.both_sides[column]:
        return None
    return (
        Condition(column, 1, low - 1)
        if condition.above
        else Condition(column, high + 1, LEVELS - 1)
    )


class Student:
    def __init__(
        self, table: Table, real: Table, target: np.ndarray, alone: int, rng: np.random.Generator
    ) -> None:
        """`table` has the blends that `target` scores, and `real` the instances they came from.

        Columns from `alone` on are whole patterns, and cannot be joined to other conditions.
        """
        self._real = real
        self._table, self._target, self._alone, self._rng = (
            table,
            target - target.mean(),
            alone,
            rng,
        )
        spreads = spreads_of(real)
        self._sparse = sparse_of(table, spreads)
        self._below = np.pad(spreads.cumsum(axis=1), [(0, 0), (1, 0)])  # real rows under each level
        self._lanes = (np.arange(len(target)) % _LANES).astype(np.uint8)
        self._known: dict[Rule, tuple[np.ndarray, float]] = {}

    def learn(self, most: int, rounds: int) -> Rules:
        fit = Rules([], np.empty(0))
        for step in range(1, rounds + 1):
            plain = filter(self._is_plain, self._proposals(fit))
            pool = list(dict.fromkeys([*fit.rules, *plain]))
            size = min(most, -(-most * step * 2 // rounds))
            chosen, weights = select(self._pool(pool), size, len(fit.rules))
            fit = Rules([pool[i] for i in chosen], weights)
        return fit

    def shortened(self, fit: Rules, sizes: list[int]) -> Iterator[Rules]:
        """The best few of these rules, for each size from the largest down."""
        pool, start = self._pool(fit.rules), len(fit.rules)
        for size in sizes:
            chosen, weights = select(pool, size, start)
            start = 0
            yield Rules([fit.rules[i] for i in chosen], weights)

    def _is_plain(self, rule: Rule) -> bool:
        for column, low, high in rule:
            below = self._below[column].tolist()
            inside, missing = below[high + 1] - below[low], below[1]
            outside = below[-1] - missing - inside
            # Where nearly all have a value, a lone condition names the rarer side. The intercept
            # is then an ordinary entity's, and a missing value counts as an ordinary one.
            common = len(rule) == 1 and inside > outside > 10 * missing
            if self._real.both_sides[column] and (common or is_disguise(inside, outside, missing)):
                return False
            if inside > _MOST_COMMON * below[-1]:
                return False
        return True

    def _pool(self, rules: list[Rule]) -> Pool:
        rows, new = len(self._target), [rule for rule in rules if rule not in self._known]
        met = holds(new, self._table)
        fits = np.einsum("ij,j->i", met, self._target)
        self._known |= dict(zip(new, zip(packed(met), fits, strict=True), strict=True))
        bits = np.array([self._known[rule][0] for rule in rules], np.int64, ndmin=2)[: len(rules)]
        fits = np.array([self._known[rule][1] for rule in rules])
        cost = _COST ** np.array([len(rule) for rule in rules], float)
        return pool_of(bits, fits, rows, cost, _RIDGE * rows)

    def _proposals(self, fit: Rules) -> Iterator[Rule]:
        rng, met = self._rng, holds(fit.rules, self._table)
        unexplained = self._target - np.einsum("i,ij->j", fit.weights, met)
        unexplained -= unexplained.mean()
        columns = np.arange(len(self._table.top))
        singles = self._grown((), unexplained, columns, _SINGLES)
        yield from singles
        yield from (near for rule in fit.rules for near in self._neighbours(rule))
        # A rule may gain a condition, or trade one for another as though it were not yet chosen.
        parents: list[tuple[Rule, int | None]] = [(rule, None) for rule in singles[:4]]
        for place, rule in enumerate(fit.rules):
            parents += [(rule, None)] * (len(rule) < MOST_CONDITIONS)
            parents += [
                (rule[:i] + rule[i + 1 :], place) for i in range(len(rule)) if len(rule) > 1
            ]
        parents = [own for own in parents if own[0][0].column < self._alone]
        for parent, place in (parents[i] for i in rng.permutation(len(parents))[:_PARENTS]):
            target = unexplained if place is None else unexplained + fit.weights[place] * met[place]
            some = np.delete(columns[: self._alone], [own.column for own in parent])
            yield from self._grown(
                parent, target, rng.permutation(some)[: max(len(some) // 2, 100)], _CHILDREN
            )

    def _grown(
        self, parent: Rule, target: np.ndarray, columns: np.ndarray, most: int
    ) -> list[Rule]:
        rows = np.flatnonzero(holds([parent], self._table)[0])
        if parent:
            rows = rows[
                self._rng.integers(1 + len(rows) // _MOST_SCANNED) :: 1 + len(rows) // _MOST_SCANNED
            ]
        columns = self._screened(rows, target, columns, _FINALISTS + 2 * most)
        gains, levels = self._best(rows, target, columns)
        grown = []
        for i in np.argsort(-gains, kind="stable")[: min(most, np.count_nonzero(gains))]:
            condition = Condition(int(columns[i]), *levels[i].tolist())
            sides = condition, opposite(condition, self._table)
            grown += [tuple(sorted((*parent, side))) for side in sides if side]
        return grown

    def _screened(
        self, rows: np.ndarray, target: np.ndarray, columns: np.ndarray, most: int
    ) -> np.ndarray:
        """The columns that do best on a few of the rows, and the sparse, which cost little."""
        sparse = self._sparse.usual[columns] >= 0
        dense = columns[~sparse]
        if len(rows) < _LEAST_SCREENED or len(dense) <= 2 * most:
            return columns
        gains, _ = self._best(rows[self._rng.integers(_SCREEN) :: _SCREEN], target, dense)
        return np.append(dense[np.argsort(-gains, kind="stable")[:most]], columns[sparse])

    def _best(
        self, rows: np.ndarray, target: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gain and the levels of each column's best condition within these rows."""
        # Each row's share of the sum and of the count, as one whole number.
        shares = np.zeros(len(target), np.int64)
        shares[rows] = (np.round(target[rows] * 4096).astype(np.int64) << _COUNT_BITS) + 1
        amounts = Amounts(rows.astype(np.uint32), self._lanes, shares)
        gains, levels = np.zeros(len(columns)), np.empty((len(columns), 2), np.int64)
        scratch = np.empty((_TOGETHER + 1, _LANES * LEVELS), np.int64), np.empty((2, LEVELS))
        _scan(self._table, self._sparse, amounts, columns, scratch, gains, levels)
        return gains, levels

    def _neighbours(self, rule: Rule) -> Iterator[Rule]:
        """The rule with one condition's cut moved a step, and without that condition."""
        place, step = self._rng.integers(len(rule)), 2 * int(self._rng.integers(2)) - 1
        (column, low, high), rest = rule[place], rule[:place] + rule[place + 1 :]
        cut = (low if rule[place].above else high + 1) + step
        if 2 <= cut <= self._table.top[column]:
            moved = (
                Condition(column, cut, high) if rule[place].above else Condition(column, 1, cut - 1)
            )
            yield tuple(sorted((*rest, moved)))
        if rest:
            yield rest


@lean_kernel
def _scan(
    table: Table,
    sparse: Sparse,
    amounts: Amounts,
    columns: np.ndarray,
    scratch: tuple,
    gains: np.ndarray,
    levels: np.ndarray,
) -> None:
    totals, parts = scratch
    for i, column in enumerate(columns):
        if i % _TOGETHER == 0:
            tally(table, sparse, columns[i : i + _TOGETHER], amounts, _LANES, totals)
        for level in range(table.top[column] + 1):
            total = 0
            for lane in range(_LANES):
                total += totals[i % _TOGETHER, lane * LEVELS + level]
            parts[0, level], parts[1, level] = total >> _COUNT_BITS, total & (2**_COUNT_BITS - 1)
        gains[i], levels[i, 0], levels[i, 1] = best_split(
            table, column, parts[0], parts[1], 5.0, True, 0.0
        )
