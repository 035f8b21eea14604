"""Sorts and searches for kernels. Numba's own take seconds to compile and cannot take two keys."""

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean, wide

_SHORT = 12  # insertion sort is faster up to about here


@lean
def _ahead(a: int, b: int, first: np.ndarray, second: np.ndarray) -> bool:
    i, j = np.uint64(a), np.uint64(b)
    return (first[i] < first[j]) | ((first[i] == first[j]) & (second[i] < second[j]))


@lean
def sort_by(order: np.ndarray, first: np.ndarray, second: np.ndarray, spare: np.ndarray) -> None:
    """Merge sort of the row numbers in `order` by `first[row]` and then `second[row]`.

    It takes linear time if they are in order already. `spare` is scratch, as long as `order`.
    """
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
def sort_times(order: np.ndarray, times: np.ndarray, out: np.ndarray, spare: np.ndarray) -> None:
    """Sort the rows of `times` from `order` into `out`. `spare` is over three times as long.

    A bucket sort into even spans of time leaves little for comparisons, which branch badly.
    """
    size, least, most = len(order), FOREVER, -FOREVER
    for time in times:
        least, most = min(least, time if time > -FOREVER else FOREVER), max(most, time)
    spans, places = spare[:size], spare[size : 3 * size + 1]
    scale = (2 * size - 1) / (max(most, least) - least + 1)
    for i in range(len(places)):
        places[i] = 0
    for row in range(size):
        spans[row] = wide(float(max(times[row], least) - least) * scale)
    for span in spans:
        places[np.uint64(span + 1)] += 1
    total = 0
    for i in range(len(places)):
        places[i] = total = total + places[i]
    for row in order:
        span = np.uint64(spans[np.uint64(row)])
        out[np.uint64(places[span])] = row
        places[span] += 1
    for i in range(1, size):
        if times[np.uint64(out[i])] < times[np.uint64(out[i - 1])]:
            sort_by(out, times, times, spare)
            break


@lean
def first_ahead(ordered: np.ndarray, low: int, high: int, least: int) -> int:
    """The first place from `low` to `high` whose value is `least` or more. Quick if near `low`."""
    if low == high or ordered[np.uint64(low)] >= least:
        return low
    size = 16
    while low + size < high and ordered[np.uint64(low + size)] < least:
        low, size = low + size, 2 * size
    size = min(size, high - low)
    while size:  # without a branch on the values, which would be guessed wrong half the time
        half = size >> 1
        low += (size - half) * (ordered[np.uint64(low + half)] < least)
        size = half
    return low


def places_among(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where `ordered` has one of the distinct, rising `wanted`. It does not read the rest.

    >>> places_among(np.array([1, 1, 4, 6, 6]), np.array([1, 5, 6]))
    array([0, 1, 3, 4])
    """
    return ranges_of(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"))


def ranges_of(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The numbers from each start up to its stop, end to end."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + (stops - sizes.cumsum()).repeat(sizes)
