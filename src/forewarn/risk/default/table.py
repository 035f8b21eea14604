"""The table that the default model learns from: levels by column and sampled instance."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel
from forewarn.states.vocabulary import LEVELS


class Table(NamedTuple):
    levels: np.ndarray  # [column, row]
    top: np.ndarray  # each column's highest level
    both_sides: np.ndarray  # whether a column may also be tested for being below a cut

    def take(self, rows: np.ndarray) -> "Table":
        levels = np.empty((len(self.levels), len(rows)), np.uint8)
        copy_levels(self.levels, np.arange(len(levels)), rows.astype(np.uint32), levels)
        return self._replace(levels=levels)


@lean_kernel
def copy_levels(levels: np.ndarray, columns: np.ndarray, rows: np.ndarray, to: np.ndarray) -> None:
    """These rows of some columns, to the same columns of another table."""
    for column in columns:
        own, out = levels[column], to[column]
        for i in range(len(rows)):
            out[i] = own[rows[i]]


class Condition(NamedTuple):
    """A column's level is from `low` to `high`. No value is level 0, and meets no condition."""

    column: int
    low: int
    high: int

    @property
    def above(self) -> bool:
        return self.high == LEVELS - 1


def is_disguise(inside: float, outside: float, missing: float) -> bool:
    """Whether a condition says little but that there is a value, as "lactate >= 0.6" would."""
    return 8 * outside < inside and 2 * outside < missing


_is_disguise = lean(is_disguise)


@lean
def best_split(
    table: Table,
    column: int,
    sums: np.ndarray,
    sizes: np.ndarray,
    penalty: float,
    plain: bool,
    best: float,
) -> tuple[float, int, int]:
    """From totals by level: the most squared error that a condition removes, and its levels.

    If none removes more than `best`, that comes back.
    """
    top, total, size = table.top[column], 0.0, 0.0
    for level in range(top + 1):
        total, size = total + sums[level], size + sizes[level]
    low, high = 1, 0
    whole = total * total / (size + penalty)
    plain &= table.both_sides[column]
    below, below_size = 0.0, 0.0
    for level in range(2, top + 1):
        below, below_size = below + sums[level - 1], below_size + sizes[level - 1]
        above, above_size = total - sums[0] - below, size - sizes[0] - below_size
        for side in range(1 + table.both_sides[column]):
            inside, count = (below, below_size) if side else (above, above_size)
            rest = (total - inside) ** 2 / (size - count + penalty)
            gain = inside**2 / (count + penalty) + rest - whole
            if gain <= best:
                continue
            # With no missing values the two sides tie, and the rarer one reads better.
            gain *= 1 - 1e-6 * count / (size + 1)
            if gain > best and not (
                plain and _is_disguise(count, size - sizes[0] - count, sizes[0])
            ):
                best, low, high = gain, 1 if side else level, level - 1 if side else LEVELS - 1
    return best, low, high
