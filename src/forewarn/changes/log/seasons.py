"""The seasons that a cohort shows: a curve for each numeric variable, and one for its activity.

A season is slow and modest, or has come in other years. What all do at once for the first time is
neither, and stays in each one's history to be reported.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from forewarn.base.kernel import lean_kernel
from forewarn.changes.log.batch import HistoryBatch
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.series import value_series
from forewarn.changes.tuning import (
    LARGEST_SEASON,
    LEAST_COHORT,
    MOVE_NOISE,
    SEVERAL,
    WIDEST_MOVE,
)

Moves = dict[str, np.ndarray]  # by variable, (3, days): entities, those that moved little, and sum
_FORTNIGHT, _YEAR = 14, 365.25
_PARTS = 1024  # moves are summed as whole numbers, so that the order of shards cannot matter


def often_measured(batch: HistoryBatch) -> list[int]:
    """The entities with numbers on four days of some two fortnights. No other can show a move."""
    if not len(batch.numbers.values):
        return []
    measured = np.flatnonzero(~np.isnan(batch.numbers.values)[batch.order])
    entity = np.arange(len(batch.entities)).repeat(np.diff(measured.searchsorted(batch.offsets)))
    day = (batch.wall[batch.order[measured]] // DAY - batch.first_day).clip(0, len(batch.running))
    stride = len(batch.running) + 2 * _FORTNIGHT  # so that two entities' days are never that near
    days = pl.Series(entity * stride + day).unique().sort().to_numpy()
    return np.unique(days[3:][days[3:] - days[:-3] < 2 * _FORTNIGHT] // stride).tolist()


def cohort_moves(histories: Iterable[History], days: range) -> Moves:
    """How far each level lay above that of the fortnight before, in units of its noise."""
    moves: Moves = {}
    for history in histories:
        for series in value_series(history):
            if series.variable not in moves:
                moves[series.variable] = np.zeros((3, len(days)), np.int64)
            first = history.first_day - days.start
            _add_moves(series.day, series.level, series.noise, first, moves[series.variable])
    return moves


@lean_kernel
def _add_moves(
    day: np.ndarray, level: np.ndarray, noise: np.ndarray, first: int, total: np.ndarray
) -> None:
    """Add a `DailySeries` to one variable's `Moves`, in which its day 0 is the day `first`."""
    old = mid = new = 0  # the readings by two fortnights ago, by one, and by today
    old_sum = mid_sum = new_sum = 0.0
    for today in range(day[0] + 2 * _FORTNIGHT - 1, total.shape[1] - first):
        while old < len(day) and day[old] <= today - 2 * _FORTNIGHT:
            old, old_sum = old + 1, old_sum + level[old]
        while mid < len(day) and day[mid] <= today - _FORTNIGHT:
            mid, mid_sum = mid + 1, mid_sum + level[mid]
        while new < len(day) and day[new] <= today:
            new, new_sum = new + 1, new_sum + level[new]
        if new - mid >= 2 and mid - old >= 2 and noise[new - 1] > 0:
            move = (new_sum - mid_sum) / (new - mid) - (mid_sum - old_sum) / (mid - old)
            move /= noise[new - 1]
            total[0, first + today] += 1
            if abs(move) < WIDEST_MOVE:
                total[1, first + today] += 1
                total[2, first + today] += np.int64(np.rint(move * _PARTS))


def cohort_seasons(
    shards: Iterable[Moves], active: np.ndarray, events: np.ndarray, running: np.ndarray, live: bool
) -> dict[str, np.ndarray]:
    """Curves as `History.season` gives them. The arrays are the log's (days,) counts."""
    totals: Moves = {}
    for moves in shards:
        for variable, total in moves.items():
            totals[variable] = totals.get(variable, 0) + total
    seasons = {
        name: _slow_part(each) for name, each in totals.items() if each[0].max() >= LEAST_COHORT
    }
    if len(running) > _YEAR and active.max() >= SEVERAL:
        crowded = np.maximum.accumulate(active) >= SEVERAL
        seasons[""] = _recurring_part(np.where(running & crowded, np.log1p(events), np.nan), live)
    return seasons


def _slow_part(moves: np.ndarray) -> np.ndarray:
    """(days,) the cohort's moves added up, without those that are too fast or go too far."""
    fastest = LARGEST_SEASON * np.pi / _YEAR * _FORTNIGHT  # of a sine wave that spans so much
    sums, curve = np.zeros(moves.shape[1]), np.zeros(moves.shape[1])
    level = lowest = highest = 0.0
    resumes = 0
    for day, (entities, little, total) in enumerate(moves.T.tolist()):
        move = total / _PARTS / max(little, 1)
        if entities < LEAST_COHORT:
            move = 0.0
        elif little < entities / 2 or abs(move) > fastest + 3 * MOVE_NOISE / little**0.5:
            if day >= resumes:  # the jump began to show before it was clear
                level = sums[max(day - _FORTNIGHT, 0)]
            resumes = day + _FORTNIGHT
        move *= day >= resumes
        level = min(
            max(level + move / _FORTNIGHT, highest - LARGEST_SEASON), lowest + LARGEST_SEASON
        )
        lowest, highest = min(lowest, level), max(highest, level)
        sums[day], curve[day] = level, level + move  # the sum lags by a fortnight
    return curve


def _recurring_part(values: np.ndarray, live: bool) -> np.ndarray:
    """(days,) how far each day lies from its year's usual, but no further than in other years.

    values: (days,) with NaN where unknown. If `live`, only earlier days and years count.
    """
    days = pl.DataFrame({"value": values, "weekday": np.arange(len(values)) % 7}, nan_to_null=True)

    def deviation(centred: bool) -> pl.Expr:
        usual = pl.col("value").rolling_median(53, min_samples=1, center=centred)
        return pl.col("value") - usual.over("weekday")

    week = deviation(True).rolling_mean(7, min_samples=4, center=True)
    years = range(1, int(len(values) / _YEAR) + 1)
    lags = [round(sign * year * _YEAR) for year in years for sign in ([1] if live else [1, -1])]
    # Holidays and weather shift by a week or so from year to year.
    low, high = (
        pl.concat_list(bound.shift(lag) for lag in lags).list.median().fill_null(0)
        for bound in (
            week.rolling_min(15, min_samples=1, center=True).clip(upper_bound=0),
            week.rolling_max(15, min_samples=1, center=True).clip(lower_bound=0),
        )
    )
    recurring = days.select(deviation(not live).clip(low, high).fill_null(0))
    return recurring.to_series().to_numpy(writable=True)
