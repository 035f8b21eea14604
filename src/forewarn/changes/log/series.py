"""A numeric variable as one figure a day, freed of weekdays and of odd readings.

Only a variable's first week of readings, which no test can come before, is used with hindsight.
"""

from dataclasses import dataclass

import numpy as np

from forewarn.base.kernel import kernel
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


@dataclass(frozen=True)
class DailySeries:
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


def daily_means(history: History, variable: str) -> tuple[np.ndarray, np.ndarray]:
    """The days on which a numeric variable was taken, and its mean on each."""
    rows = history.numeric_rows[variable]
    counts, sums = (np.bincount(history.day[rows], each) for each in (None, history.numbers[rows]))
    day = np.flatnonzero(counts)
    return day, sums[day] / counts[day]


def value_series(history: History) -> list[DailySeries]:
    """One for each numeric variable that has varied, in the order of their first rows."""
    found = []
    for variable, rows in history.numeric_rows.items():
        values, (day, means) = history.numbers[rows], daily_means(history, variable)
        if len(day) < FIRST_READINGS or (values == values[0]).all():
            continue
        early = values[history.day[rows] <= day[FIRST_READINGS - 1]]
        is_count = bool(((early >= 0) & (early % 1 == 0)).all())
        found.append(_series(history, variable, is_count, day, means))
    return found


def volume_series(history: History) -> DailySeries:
    """The number of events on each day that has any. A gap is for the watch on silence."""
    day = history.active_days
    return _series(history, "", True, day, np.bincount(history.day)[day].astype(float))


def _series(
    history: History, variable: str, is_count: bool, day: np.ndarray, means: np.ndarray
) -> DailySeries:
    values = np.log(means.clip(0) + COUNT_OFFSET) if is_count else means
    early = values[:FIRST_READINGS].tolist()
    moves = [abs(new - old) for old, new in zip(early, early[1:], strict=False)]
    centre = sorted(early)[len(early) // 2]
    noise = sorted(moves)[len(moves) // 2] or sum(moves) / len(moves)
    unit = noise or abs(centre) / 100 or 1.0
    *steadied, noises, resolution = _steadied(day, (values - centre) / unit, noise / unit)
    curve = history.season(variable)[day]
    if variable:
        usual_noise = noises.cumsum() / np.arange(1, len(day) + 1)
        least, season = resolution / 2, (curve - curve[0]) * usual_noise
    else:
        least = np.sqrt(means) / (means + COUNT_OFFSET) / unit
        season = (values - np.log(means / np.exp(curve) + COUNT_OFFSET)) / unit
    return DailySeries(variable, is_count, day, *steadied, noises, least, season)  # type: ignore[call-arg]


@kernel
def _steadied(day: np.ndarray, values: np.ndarray, noise: float) -> np.ndarray:
    """From (days,) day numbers and values, and a first guess of their noise, a (6, days) array.

    Its rows are `adjusted`, `level`, `weekday`, `spread` and `noise` as in `DailySeries`, and the
    smallest move so far. The filter for odd readings is Hampel's, over earlier days only.
    """
    result, effects, seen = np.zeros((6, len(values))), np.zeros(7), np.zeros(7)
    adjusted, level, resolution, mean_effect, usual_move = result[0], result[1], 0.0, 0.0, noise
    for now in range(len(values)):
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
        result[4, now], result[5, now] = noise, resolution
    return result
