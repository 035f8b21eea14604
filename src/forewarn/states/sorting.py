"""Stable sorts for kernels. Numba's own take seconds to compile and cannot take two keys."""

import numpy as np

from forewarn.base.kernel import lean, lean_kernel

_SHORT = 12  # insertion sort is faster up to about here


def bucket(keys: np.ndarray, count: int, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`order` regrouped by key, without negative keys, and where each key's group begins."""
    offsets = np.zeros(count + 2, np.int64)
    grouped = np.empty_like(order)
    _bucket(keys.astype(np.int32, copy=False), order, offsets, grouped)
    return grouped[: offsets[count]], offsets[:-1]


@lean_kernel
def _bucket(keys: np.ndarray, order: np.ndarray, offsets: np.ndarray, grouped: np.ndarray) -> None:
    for row in order:
        if keys[row] >= 0:
            offsets[keys[row] + 2] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for row in order:
        if keys[row] >= 0:
            grouped[offsets[keys[row] + 1]] = row
            offsets[keys[row] + 1] += 1


@lean
def _ahead(a: int, b: int, first: np.ndarray, second: np.ndarray) -> bool:
    return (first[a] < first[b]) | ((first[a] == first[b]) & (second[a] < second[b]))


@lean
def sort_by(order: np.ndarray, first: np.ndarray, second: np.ndarray, spare: np.ndarray) -> None:
    """Sort row numbers by two keys, in linear time if they are in order already."""
    size = len(order)
    for begin in range(0, size, _SHORT):
        for i in range(begin + 1, min(begin + _SHORT, size)):
            row, place = order[i], i
            while place > begin and _ahead(row, order[place - 1], first, second):
                order[place] = order[place - 1]
                place -= 1
            order[place] = row
    width = _SHORT
    while width < size:
        for middle in range(width, size, 2 * width):
            if not _ahead(order[middle], order[middle - 1], first, second):
                continue
            for i in range(width):
                spare[i] = order[middle - width + i]
            left, right, stop = 0, middle, min(middle + width, size)
            while left < width:
                a, b = spare[left], order[min(right, stop - 1)]
                from_right = (right < stop) & _ahead(b, a, first, second)
                order[left + right - width] = b if from_right else a
                right += from_right
                left += not from_right
        width *= 2


@lean
def first_from(ordered: np.ndarray, low: int, high: int, least: int) -> int:
    """The first place from `low` to `high` whose value is `least` or more."""
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < least:
            low = middle + 1
        else:
            high = middle
    return low
