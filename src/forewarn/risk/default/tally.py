"""Totals of an amount by column, group of rows and level: the inner loop of both learners."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel
from forewarn.risk.default.table import Table
from forewarn.states.vocabulary import LEVELS

_MOST_UNUSUAL = 0.2  # share of a sparse column's rows


class Sparse(NamedTuple):
    """For columns that are mostly of one level, the rows that are not. Others list none."""

    usual: np.ndarray  # each column's commonest level, or -1 if it is not sparse
    offsets: np.ndarray
    rows: np.ndarray
    levels: np.ndarray


class Amounts(NamedTuple):
    rows: np.ndarray  # those that count, as uint32
    group: np.ndarray  # [row]
    amount: np.ndarray  # [row]: 0 for the rows that do not count


def spreads_of(table: Table) -> np.ndarray:
    """How many rows have each level, by column."""
    spreads = np.zeros((len(table.top), 4, LEVELS), np.int64)
    _count_levels(table.levels, spreads)
    return spreads.sum(axis=1)


def sparse_of(table: Table, spreads: np.ndarray) -> Sparse:
    """`spreads` may come from a like table: they decide the speed of a tally, not its result."""
    thin = spreads.max(axis=1) >= (1 - _MOST_UNUSUAL) * spreads.sum(axis=1)
    usual = np.where(thin, spreads.argmax(axis=1), -1)
    counts = np.zeros(len(usual) + 1, np.int64)
    _count_unusual(table.levels, usual, counts[1:])
    room = counts.sum() + 1
    sparse = Sparse(usual, counts.cumsum(), np.empty(room, np.uint32), np.empty(room, np.uint8))
    _list_unusual(table.levels, sparse)
    return sparse


@lean
def tally(
    table: Table,
    sparse: Sparse,
    columns: np.ndarray,
    amounts: Amounts,
    groups: int,
    totals: np.ndarray,
) -> None:
    """Fill totals[place, group * LEVELS + level] for each column's place. One more is scratch."""
    spare = len(columns)
    a = b = c = spare  # places that wait for a fourth
    for place in range(len(columns)):
        for group in range(0, groups * LEVELS, LEVELS):
            for level in range(table.top[columns[place]] + 1):
                totals[place, group + level] = 0
        if place and _is_listed(sparse, columns[place], amounts):
            continue
        if c == spare:
            a, b, c = place, a, b
        else:
            _add_four(table.levels, columns, (a, b, c, place), amounts, totals)
            a = b = c = spare
    if a != spare:
        _add_four(table.levels, columns, (a, b, c, spare), amounts, totals)

    # The first column was added up in full, and so gives each group's whole.
    for group in range(0, groups * LEVELS, LEVELS):
        totals[spare, group] = 0
        for level in range(table.top[columns[0]] + 1):
            totals[spare, group] += totals[0, group + level]
    for place in range(1, len(columns)):
        column, own = columns[place], totals[place]
        if _is_listed(sparse, column, amounts):
            for i in range(sparse.offsets[column], sparse.offsets[column + 1]):
                row = sparse.rows[np.uint64(i)]
                own[_cell(amounts.group[row], sparse.levels[np.uint64(i)])] += amounts.amount[row]
            for group in range(0, groups * LEVELS, LEVELS):
                rest = totals[spare, group]
                for level in range(table.top[column] + 1):
                    rest -= own[group + level]
                own[group + sparse.usual[column]] = rest


@lean
def _cell(group: int, level: int) -> np.uint64:
    """Unsigned, which spares the test for an index from the end."""
    return np.uint64(group) * np.uint64(LEVELS) + np.uint64(level)


@lean
def _is_listed(sparse: Sparse, column: int, amounts: Amounts) -> bool:
    listed = sparse.offsets[column + 1] - sparse.offsets[column]
    return sparse.usual[column] >= 0 and 3 * listed < 2 * len(amounts.rows)


@lean
def _add_four(
    levels: np.ndarray, columns: np.ndarray, places: tuple, amounts: Amounts, totals: np.ndarray
) -> None:
    """Columns share the loads of a row, and each works while another waits on its last sum."""
    last, (a, b, c, d) = len(columns) - 1, places
    first, second = levels[columns[min(a, last)]], levels[columns[min(b, last)]]
    third, fourth = levels[columns[min(c, last)]], levels[columns[min(d, last)]]
    one, two, three, four = totals[a], totals[b], totals[c], totals[d]
    for row in amounts.rows:
        group, amount = amounts.group[row], amounts.amount[row]
        one[_cell(group, first[row])] += amount
        two[_cell(group, second[row])] += amount
        three[_cell(group, third[row])] += amount
        four[_cell(group, fourth[row])] += amount


@lean_kernel
def _count_levels(levels: np.ndarray, spreads: np.ndarray) -> None:
    """Four counts in turn, or a run of one level would wait on its own last sum."""
    for column in range(len(levels)):
        own, spread = levels[column], spreads[column]
        for row in range(len(own)):
            spread[row & 3, own[row]] += 1


@lean_kernel
def _count_unusual(levels: np.ndarray, usual: np.ndarray, counts: np.ndarray) -> None:
    for column in range(len(levels)):
        own, level, count = levels[column], np.uint8(usual[column]), 0
        for row in range(len(own) * (usual[column] >= 0)):
            count += own[row] != level
        counts[column] = count


@lean_kernel
def _list_unusual(levels: np.ndarray, sparse: Sparse) -> None:
    """Each row is written, and only an unusual one kept, so there must be one spare entry."""
    rows, listed, size = sparse.rows, sparse.levels, np.uint64(0)
    for column in range(len(levels)):
        own, usual = levels[column], sparse.usual[column]
        for row in range(len(own) * (usual >= 0)):
            level = own[row]
            rows[size], listed[size] = row, level
            size += np.uint64(level != usual)
