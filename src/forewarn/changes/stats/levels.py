"""The mean of a daily series in two periods, allowing for days that remember the last."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from forewarn.changes.log.series import DailySeries
from forewarn.changes.tuning import MOST_DAILY_CORRELATION


class LevelShift(NamedTuple):
    move: float
    size: float  # in standard deviations of a day
    t: float
    p_value: float


def usual(readings: np.ndarray) -> float:
    """The mean, without readings that lie far beyond the middle eight tenths.

    >>> usual(np.array([80.0, 81.0] * 10 + [8000.0])), usual(np.array([0.0] * 19 + [1.0]))
    (80.5, 0.05)
    """
    if not len(readings):
        return np.nan
    ranked, tenth = np.sort(readings), len(readings) // 10
    low, high = ranked[tenth], ranked[-1 - tenth]
    reach = 3 * (high - low) or np.inf
    return float(ranked[(ranked >= low - reach) & (ranked <= high + reach)].mean())


def long_run_variance(residuals: np.ndarray) -> float:
    """The variance of a long mean times its length, if the residuals are an AR(1) process."""
    squares = (residuals**2).sum() + 1e-12
    rho = min(max((residuals[1:] * residuals[:-1]).sum() / squares, 0), MOST_DAILY_CORRELATION)
    return float(squares / len(residuals) * (1 + rho) / (1 - rho))


def shift_of(
    series: DailySeries, before: range, after: range, values: np.ndarray | None = None
) -> LevelShift:
    """Student's test on one of the series' arrays: by default, its level less its season."""
    values = series.level - series.season if values is None else values
    old, new = (values[series.during(days)] for days in (before, after))
    if min(len(old), len(new)) < 2:
        return LevelShift(0.0, 0.0, 0.0, 1.0)
    residuals, move = np.r_[old - old.mean(), new - new.mean()], new.mean() - old.mean()
    freedom = len(residuals) - 2
    variance = long_run_variance(residuals) * len(residuals) / freedom
    t = move / np.sqrt(variance * (1 / len(old) + 1 / len(new)))
    return LevelShift(move, move / (residuals.std() + 1e-9), t, 2 * stdtr(freedom / 2, -abs(t)))
