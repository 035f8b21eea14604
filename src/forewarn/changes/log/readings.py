"""A numeric variable's readings, summed up by day."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel


class DailyReadings(NamedTuple):
    """Arrays are (days with readings,)."""

    day: np.ndarray
    readings: np.ndarray
    mean: np.ndarray
    constant: np.ndarray  # the value of all the day's readings, or NaN if they differ
    not_counts: np.ndarray  # readings that are no whole number from 0


_READINGS, _MEAN, _CONSTANT, _NOT_COUNTS = range(4)


def daily_readings(
    day: np.ndarray, kind: np.ndarray, numbers: np.ndarray, kinds: list[str]
) -> dict[str, DailyReadings]:
    """By variable, in the order of `kinds`. The arrays are (events,), as in `History`."""
    if not len(numbers):
        return {}
    ends, days = np.zeros((2, len(kinds)), np.int64), np.empty(len(day), np.int64)
    sums = np.empty((4, len(day)))
    _sum_by_day(day, kind, numbers, ends, days, sums)
    readings, mean, constant, not_counts = sums[0], sums[1], sums[2], sums[3]
    found = {}
    for code in (ends[0] < ends[1]).nonzero()[0].tolist():
        at = slice(*ends[:, code].tolist())
        found[kinds[code]] = DailyReadings(
            days[at], readings[at], mean[at], constant[at], not_counts[at]
        )
    return found


@lean_kernel
def _sum_by_day(
    day: np.ndarray, kind: np.ndarray, numbers: np.ndarray, ends: np.ndarray, days: np.ndarray,
    sums: np.ndarray,
) -> None:  # fmt: skip
    """Fill (events,) `days` and (4, events) `sums`, and (2, kinds) zeros with each kind's slice."""
    for row in range(len(day)):
        ends[1, kind[row]] += numbers[row] == numbers[row]
    room = 0
    for each in range(ends.shape[1]):
        ends[0, each], ends[1, each], room = room, room, room + ends[1, each]
    for row in range(len(day)):
        value, at = numbers[row], ends[1, kind[row]] - 1
        if value != value:
            continue
        if at < ends[0, kind[row]] or days[at] != day[row]:
            at += 1
            ends[1, kind[row]], days[at], sums[_CONSTANT, at] = at + 1, day[row], value
            sums[_READINGS, at] = sums[_MEAN, at] = sums[_NOT_COUNTS, at] = 0.0
        sums[_READINGS, at] += 1
        sums[_MEAN, at] += value
        sums[_NOT_COUNTS, at] += value < 0 or value != np.floor(value)
        if value != sums[_CONSTANT, at]:
            sums[_CONSTANT, at] = np.nan
    for each in range(ends.shape[1]):
        for at in range(ends[0, each], ends[1, each]):
            sums[_MEAN, at] /= sums[_READINGS, at]
