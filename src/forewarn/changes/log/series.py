"""A numeric variable as one figure a day, freed of weekdays and of odd readings.

Only a variable's first week of readings, which no test can come before, is used with hindsight.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.changes.log.history import History
from forewarn.changes.tuning import (
    COUNT_OFFSET,
    FIRST_READINGS,
    NOISE_MEMORY,
    ODD_READING,
    WEEKDAY_MEMORY,
)

# A reading is odd against the median of the last five, so a third in a row is believed. Where five
# take over three weeks, a second is.
_NEIGHBOURS, _SPARSE_NEIGHBOURS, _SPARSE_DAYS = 5, 3, 21


class DailySeries(NamedTuple):
    """Arrays are (days with readings,), in units of the noise of the first of those days."""

    variable: str  # empty for the number of events
    is_count: bool  # of whole numbers from 0. It is then in logarithms, as its noise multiplies
    day: np.ndarray
    adjusted: np.ndarray  # the day's mean, less the weekday's effect
    level: np.ndarray  # the same, with odd readings drawn in
    weekday: np.ndarray  # how far the day lies above the latest days, with the weekday's effect
    spread: np.ndarray  # the root of the move since the last reading
    noise: np.ndarray  # a running standard deviation, from those moves
    least_noise: np.ndarray  # what rounding or counting alone would give
    season: np.ndarray  # what the cohort's season adds to the level

    def tested_from(self, readings: int) -> float:
        """The day by which it has so many readings and has varied. Until then it is not counted."""
        at = max(readings - 1, int(np.count_nonzero(self.least_noise == 0)))
        return self.day[at] if at < len(self.day) else np.inf

    def during(self, days: range) -> slice:
        return slice(*self.day.searchsorted([days.start, days.stop]))


def value_series(history: History) -> list[DailySeries]:
    """One for each numeric variable that has varied, in the order of their first rows."""
    found = []
    for variable, (day, _, mean, constant, not_counts) in history.readings.items():
        if len(day) >= FIRST_READINGS and np.count_nonzero(constant != constant[0]):
            is_count = not np.count_nonzero(not_counts[:FIRST_READINGS])
            found.append(_series(history, variable, is_count, day, mean))
    return found


def volume_series(history: History) -> DailySeries:
    """The number of events on each day that has any. A gap is for the watch on silence."""
    day = history.active_days
    return _series(history, "", True, day, np.bincount(history.day, history.counts)[day])


def _series(
    history: History, variable: str, is_count: bool, day: np.ndarray, means: np.ndarray
) -> DailySeries:
    values = np.log(np.maximum(means, 0) + COUNT_OFFSET) if is_count else means
    early = values[:FIRST_READINGS].tolist()
    moves = [abs(new - old) for old, new in pairwise(early)]
    centre = sorted(early)[len(early) // 2]
    noise = sorted(moves)[len(moves) // 2] or sum(moves) / len(moves)
    unit = noise or abs(centre) / 100 or 1.0
    curve, rows = history.season(variable), np.empty((8, len(day)))
    _steady(day, values, centre, unit, noise / unit, curve, np.zeros(14), rows)
    least, season = rows[5], rows[6]
    if not variable:
        least = np.sqrt(means) / (means + COUNT_OFFSET) / unit
        season = (values - np.log(means / np.exp(curve[day]) + COUNT_OFFSET)) / unit
    return DailySeries(
        variable, is_count, day, rows[0], rows[1], rows[2], rows[3], rows[4], least, season
    )


@lean_kernel
def _steady(
    day: np.ndarray, given: np.ndarray, centre: float, unit: float, noise: float, curve: np.ndarray,
    weekdays: np.ndarray, result: np.ndarray,
) -> None:  # fmt: skip
    """From (days,) day numbers and values, and a first guess of their noise in `unit`s.

    `result` is (8, days): the last seven arrays of a variable's `DailySeries`, and one to work in,
    as `weekdays` is 14 zeros. `curve` is the cohort's season on every day of the history.
    The filter for odd readings is Hampel's, over earlier days only.
    """
    adjusted, level, values, effects, seen = result[0], result[1], result[7], weekdays, weekdays[7:]
    resolution, mean_effect, usual_move, noises = 0.0, 0.0, noise, 0.0
    for now in range(len(values)):
        values[now] = (given[now] - centre) / unit
        move = abs(values[now] - values[max(now - 1, 0)])
        if move > 1e-9 and (move < resolution or not resolution):
            resolution = move
        # A scale of whole points may rest for weeks, and one point is then not odd.
        bound, weekday = max(ODD_READING * noise, resolution), day[now] % 7
        effect = effects[weekday] - mean_effect
        adjusted[now] = values[now] - effect
        middle, least, first = 0.0, np.inf, max(now + 1 - _NEIGHBOURS, 0)
        if day[now] - day[first] > _SPARSE_DAYS:
            first = max(now + 1 - _SPARSE_NEIGHBOURS, 0)
        for one in range(first, now + 1):  # a median is the value nearest to all the others
            distance = 0.0
            for other in range(first, now + 1):
                distance += abs(adjusted[one] - adjusted[other])
            if distance < least:
                middle, least = adjusted[one], distance
        middle = middle if now >= _NEIGHBOURS - 1 else 0.0
        level[now] = min(max(adjusted[now], middle - bound), middle + bound)
        recent = 0.0
        for earlier in range(max(now - 7, 0), now):
            recent += level[earlier] / min(now, 7)
        surplus = min(max(level[now] - recent, -bound), bound)
        seen[weekday] += 1
        gain = surplus / min(seen[weekday] + 2, WEEKDAY_MEMORY)
        effects[weekday] += gain
        mean_effect += gain / 7
        # The spread keeps the weekday's effect, or learning that would pass for a change.
        memory = min(now + FIRST_READINGS, NOISE_MEMORY)
        move = min(move, max(2 * ODD_READING * usual_move, resolution))
        usual_move += (move - usual_move) / memory
        result[2, now], result[3, now] = surplus + effect, np.sqrt(move)
        move = min(abs(adjusted[now] - adjusted[max(now - 1, 0)]), 1.5 * bound)
        # The mean move between independent normal readings is 1.13 standard deviations.
        noise += (move / 1.13 - noise) / memory
        noises += noise
        result[4, now], result[5, now] = noise, resolution / 2
        result[6, now] = (curve[day[now]] - curve[day[0]]) * (noises / (now + 1))
