"""Each reading's trend, by sliding-window segmentation."""

import numpy as np

from forewarn.base.clock import TICKS
from forewarn.base.kernel import lean_kernel
from forewarn.states.series import Series


def trend_of(series: Series, tolerance: float) -> Series:
    """Slopes per unit of time in place of values. A first reading has none."""
    slopes = np.full(len(series.value), np.nan)
    _slopes(series, tolerance, slopes)
    return series._replace(value=slopes)


@lean_kernel
def _slopes(series: Series, tolerance: float, slopes: np.ndarray) -> None:
    """Fill the (rows,) `slopes` with the slope of each reading's segment so far.

    A segment grows while its least-squares line has squared errors within `tolerance` squared.
    The reading that breaks a segment starts the next one, together with the reading before it.
    """
    for version in range(len(series.first)):
        anchor = series.offsets[version]
        sx = sy = sxx = sxy = syy = 0.0
        for row in range(anchor + 1, series.offsets[version + 1]):
            while True:
                x = (series.time[row] - series.time[anchor]) / TICKS
                y = series.value[row] - series.value[anchor]
                sx, sy, sxx, sxy, syy = sx + x, sy + y, sxx + x * x, sxy + x * y, syy + y * y
                n = row - anchor + 1
                covariance = sxy - sx * sy / n
                slopes[row] = covariance / (sxx - sx * sx / n)
                if n == 2 or syy - sy * sy / n - slopes[row] * covariance <= tolerance * tolerance:
                    break
                anchor = row - 1
                sx = sy = sxx = sxy = syy = 0.0
