"""A counting sort, for grouping rows by a small whole number in linear time."""

import numpy as np

from forewarn.base.kernel import lean_kernel


def bucket(keys: np.ndarray, count: int, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group the row numbers in `order` by `keys[row]`, stably, leaving out negative keys.

    Keys are below `count`. Returns the rows, and (count + 1,) offsets of each key's group.

    >>> bucket(np.array([1, -1, 0, 1]), 2, np.arange(4))
    (array([2, 0, 3]), array([0, 1, 3]))
    """
    offsets, grouped = np.zeros(count + 2, np.int64), np.empty_like(order)
    _bucket(keys, order, offsets, grouped)
    return grouped[: offsets[count]], offsets[:-1]


@lean_kernel
def _bucket(keys: np.ndarray, order: np.ndarray, offsets: np.ndarray, grouped: np.ndarray) -> None:
    # Unsigned indices spare Numba its check for negative ones.
    for row in order:
        key = keys[np.uint64(row)]
        if key >= 0:
            offsets[np.uint64(key + 2)] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for row in order:
        key = keys[np.uint64(row)]
        if key >= 0:
            grouped[np.uint64(offsets[np.uint64(key + 1)])] = row
            offsets[np.uint64(key + 1)] += 1
