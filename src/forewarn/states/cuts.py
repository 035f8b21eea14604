"""Round cuts that spread over a signal's values."""

import math

import numpy as np

from forewarn.base.kernel import lean_kernel

SHARES = np.array([1, 3, 6, 10, 15, 22, 30, 40, 50, 60, 70, 78, 85, 90, 94, 97, 99]) / 100
_MOST_VALUES = 6_000
_SLACK = 0.35  # of the smaller tail, by which a cut may move to reach a rounder number
_LEAST_POWER = -340
_POWERS = 10.0 ** np.arange(_LEAST_POWER, 309.0)


def ordered_sample(values: np.ndarray) -> np.ndarray:
    present = values[~np.isnan(values)]
    return np.sort(present[:: 1 + len(present) // _MOST_VALUES])


def cuts_at(ordered: np.ndarray, shares: np.ndarray = SHARES, slack: float = _SLACK) -> np.ndarray:
    """The roundest number near each quantile that has values on both sides."""
    found = np.empty(len(shares))
    count = _round_quantiles(ordered, shares, slack, np.empty(len(ordered), np.int64), found)
    return np.array(sorted(set(map(_tidied, found[:count].tolist()))), float)


def valley_cuts(ordered: np.ndarray) -> np.ndarray:
    """Cuts across near-empty stretches between clusters of values, which quantiles step over."""
    stride = max(len(ordered) // 200, 5)
    marks = ordered[stride // 2 :: stride]
    widths = marks[1:] - marks[:-1]
    if len(widths) < 7 or np.count_nonzero(widths) < 0.75 * len(widths):
        return np.empty(0)
    # A valley may span two strides, so compare each with those two and three strides away.
    around = np.maximum(np.minimum(widths[:-6], widths[1:-5]), np.minimum(widths[5:-1], widths[6:]))
    inner = widths[3:-3]
    deep = (inner > 3 * around) & (around > 0) & (inner >= widths[2:-4]) & (inner > widths[4:-2])
    if not len(places := deep.nonzero()[0]):
        return np.empty(0)
    places = places[np.argsort(-inner[places] / around[places], kind="stable")[:2]]
    middle, reach = marks[3:][places] + inner[places] / 2, inner[places] / 6
    return np.sort(list(map(_tidied, map(_roundest, middle - reach, middle + reach, middle))))


def _tidied(number: float) -> float:
    return float(f"{number:.12g}")


@lean_kernel
def _round_quantiles(
    ordered: np.ndarray, shares: np.ndarray, slack: float, steps: np.ndarray, out: np.ndarray
) -> int:
    """Write a cut in `out` for each of the rising `shares`, and return how many there are.

    `steps` is scratch as long as `ordered`, for the ranks at which the values rise by more than
    rounding could explain.
    """
    size, count, nearest = len(ordered), 0, 0
    for rank in range(1, size):
        value = ordered[np.uint64(rank)]
        steps[np.uint64(count)] = rank
        count += value - ordered[np.uint64(rank - 1)] > 1e-9 * abs(value)
    if not count:
        return 0
    for i in range(len(shares)):
        while nearest + 1 < count and (steps[nearest + 1] + steps[nearest]) / 2 < shares[i] * size:
            nearest += 1
        rank = steps[nearest]
        reach = int(min(min(rank, size - rank) * slack, 0.045 * size))
        out[i] = _roundest(ordered[rank - 1 - reach], ordered[rank + reach], ordered[rank])
    return len(shares)


@lean_kernel
def _roundest(below: float, above: float, target: float) -> float:
    """The number in (below, above] with the fewest digits, nearest the target."""
    size = max(abs(below), abs(above))
    top, noise = (
        min(math.floor(math.log10(size)) + 1 - _LEAST_POWER, len(_POWERS) - 1),
        1e-10 * size,
    )
    for i in range(25):  # if no unit fits, the first is taken after all
        unit = _POWERS[top - i % 24 // 2] / (1 + i % 24 % 2)
        least, most = np.floor((below + noise) / unit) + 1, np.floor((above + noise) / unit)
        if least <= most:
            break
    return min(max(np.rint(target / unit), least), most) * unit
