"""A batch's times as NumPy arrays. For a few rows, each call to Polars costs more than the work."""

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.states.instances import filled

NO_TIME = -FOREVER  # stands for null in the primary key and in integer arrays


def ticks(rows: pl.DataFrame, name: str) -> np.ndarray:
    """With NO_TIME where it is null, or where there is no such column."""
    if name not in rows.columns or (column := rows[name]).null_count() == rows.height:
        return np.full(rows.height, NO_TIME)
    return filled(column, NO_TIME)


def nullable(name: str, numbers: np.ndarray, null: int = NO_TIME) -> pl.Series:
    nulls = np.flatnonzero(numbers == null)
    return pl.Series(name, numbers).scatter(nulls, None) if len(nulls) else pl.Series(name, numbers)


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """Where each run of rows begins that are equal in all the keys.

    >>> run_starts(np.array([1, 1, 1, 2]), np.array([5, 5, 6, 6])).tolist()
    [0, 2, 3]
    """
    begins = np.zeros(len(keys[0]), bool)
    begins[:1] = True
    for key in keys:
        begins[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(begins)
