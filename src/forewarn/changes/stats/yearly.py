"""Taking the seasons out of weekly figures: the cohort's, and then the entity's other years'.

`values` is (weeks, columns) and is changed in place. `weights` is (weeks,), with 0 for no data.
"""

import numpy as np

from forewarn.base.kernel import inner, lean, wide
from forewarn.changes.tuning import (
    SEASON_SHARE_ERROR,
    TWO_YEARS,
    YEARS_AGREE,
    YEARS_DIFFER,
    YEARS_EVIDENCE,
)

_QUARTER, _HALF_YEAR, _YEAR = 13, 26, 365.25 / 7  # weeks


@lean
def _weekly_noise(values: np.ndarray, weights: np.ndarray, column: int) -> float:
    """A standard deviation, from the mean move between neighbouring weeks."""
    total, moves = 1e-9, 0
    for week in range(1, len(values)):
        if weights[week] > 0 and weights[week - 1] > 0:
            total += abs(values[week, column] - values[week - 1, column])
            moves += 1
    return total / max(moves, 1) / 1.13


@inner
def remove_cohort_season(
    values: np.ndarray, weights: np.ndarray, column: int, season: np.ndarray
) -> None:
    """Subtract the entity's share of the (weeks,) `season`, which is near 1 unless it shows not.

    The share is fitted to moves over a quarter. The loss is bounded, so a step hardly sways it.
    """
    scale, best, least = 2.5 * _weekly_noise(values, weights, column), 1.0, np.inf
    faint = True  # then the share hardly matters, and cannot be told
    for each in season:
        faint &= abs(each) < scale / 5
    for tenths in range(0 if faint else 26):
        share = tenths / 10
        loss = ((share - 1) / SEASON_SHARE_ERROR) ** 2
        for now in range(_QUARTER, len(values)):
            then = now - _QUARTER
            if weights[now] > 0 and weights[then] > 0:
                move = values[now, column] - values[then, column]
                square = ((move - share * (season[now] - season[then])) / scale) ** 2
                loss += 3 * square / (3 + square)
        if loss < least:
            best, least = share, loss
    for week in range(len(values)):
        values[week, column] -= best * season[week]


@inner
def remove_yearly_cycle(
    values: np.ndarray, weights: np.ndarray, columns: tuple[int, int], starts: np.ndarray
) -> None:
    """Subtract what the years have in common, if they span two and agree. `starts` are the weeks'.

    A moving median over a year keeps steps and loses the cycle. The cycle is the median, over the
    years, of what it loses.
    """
    slots = (starts[-1] - starts[0]) // 7
    if slots < TWO_YEARS:
        return
    week_at = np.zeros(slots, np.int64)  # the week in each slot of the calendar, plus 1, or 0
    for week in range(len(values)):
        week_at[(starts[week] - starts[0]) // 7] = (week + 1) * (weights[week] > 0)
    if not _years_agree(values, week_at, columns):
        return
    lost, ranked = np.zeros(slots), np.zeros(slots)
    for column in range(columns[0], columns[1]):
        apart = YEARS_DIFFER * _weekly_noise(values, weights, column)
        for slot in range(slots):
            first, count = min(max(slot - _HALF_YEAR, 0), slots - 2 * _HALF_YEAR - 1), wide(0)
            for other in range(first, first + 2 * _HALF_YEAR + 1):
                if week_at[other]:
                    count = _insert(ranked, count, values[week_at[other] - 1, column])
            lost[slot] = values[week_at[slot] - 1, column] - ranked[count // 2]
        cycle = 0.0
        for slot in range(slots):
            count = wide(0)
            for year in range(-int(slots / _YEAR) - 1, int(slots / _YEAR) + 2):
                other = slot + int(np.floor(year * _YEAR + 0.5))
                if 0 <= other < slots and week_at[other]:
                    count = _insert(ranked, count, lost[other])
            if count > 1:
                low, high = ranked[(count - 1) // 2], ranked[count // 2]
                # Of two years that differ, only what both show: one's change must not echo.
                cycle = (low + high) / 2 if high - low < apart else min(max(low, 0.0), high)
            if week_at[slot]:
                values[week_at[slot] - 1, column] -= cycle


@lean
def _years_agree(values: np.ndarray, week_at: np.ndarray, columns: tuple[int, int]) -> bool:
    """Whether moves over a quarter go as they did a year before. A pair weighs as its smaller."""
    same = total = squares = 0.0
    for slot in range(2 * _HALF_YEAR + _QUARTER, len(week_at)):
        earlier = slot - 2 * _HALF_YEAR
        a, b, c, d = (
            week_at[slot],
            week_at[slot - _QUARTER],
            week_at[earlier],
            week_at[earlier - _QUARTER],
        )
        if a and b and c and d:
            for column in range(columns[0], columns[1]):
                now = values[a - 1, column] - values[b - 1, column]
                then = values[c - 1, column] - values[d - 1, column]
                weight = min(now * now, then * then)
                same, total = same + weight * (now * then > 0), total + weight
                squares += weight * weight
    # The second test keeps a few large moves that agree by chance from deciding.
    return same > YEARS_AGREE * total and 2 * same - total > YEARS_EVIDENCE * np.sqrt(squares)


@lean
def _insert(ranked: np.ndarray, count: int, value: float) -> int:
    """Add a value to the first `count` of `ranked`, which ascend, and return the new count."""
    at = count
    while at and ranked[at - 1] > value:
        ranked[at] = ranked[at - 1]
        at -= 1
    ranked[at] = value
    return count + 1
