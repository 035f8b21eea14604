"""Round cuts that spread over a signal's values."""

import numpy as np

SHARES = np.array([1, 3, 6, 10, 15, 22, 30, 40, 50, 60, 70, 78, 85, 90, 94, 97, 99]) / 100
_MOST_VALUES = 6_000
_SLACK = 0.35  # of the smaller tail, by which a cut may move to reach a rounder number


def ordered_sample(values: np.ndarray) -> np.ndarray:
    present = values[~np.isnan(values)]
    return np.sort(present[:: 1 + len(present) // _MOST_VALUES])


def cuts_at(ordered: np.ndarray, shares: np.ndarray = SHARES, slack: float = _SLACK) -> np.ndarray:
    """The roundest number near each quantile that has values on both sides."""
    steps = _steps(ordered)
    if not len(steps):
        return np.empty(0)
    nearest = np.searchsorted((steps[1:] + steps[:-1]) / 2, shares * len(ordered))
    ranks = steps[np.unique(nearest)]
    reach = (np.minimum(ranks, len(ordered) - ranks) * slack).clip(max=0.045 * len(ordered))
    below, above = ordered[ranks - 1 - reach.astype(int)], ordered[ranks + reach.astype(int)]
    return np.unique(_roundest(below, above, ordered[ranks]))


def valley_cuts(ordered: np.ndarray) -> np.ndarray:
    """Cuts across near-empty stretches between clusters of values, which quantiles step over."""
    stride = max(len(ordered) // 200, 5)
    marks = ordered[stride // 2 :: stride]
    widths = np.diff(marks)
    if len(widths) < 7 or (widths == 0).mean() > 0.25:
        return np.empty(0)
    # A valley may span two strides, so compare each with those two and three strides away.
    around = np.maximum(np.minimum(widths[:-6], widths[1:-5]), np.minimum(widths[5:-1], widths[6:]))
    inner = widths[3:-3]
    deep = (inner > 3 * around) & (around > 0) & (inner >= widths[2:-4]) & (inner > widths[4:-2])
    places = np.flatnonzero(deep)
    places = places[np.argsort(-inner[places] / around[places], kind="stable")[:2]]
    middle, reach = marks[3:][places] + inner[places] / 2, inner[places] / 6
    return np.sort(_roundest(middle - reach, middle + reach, middle))


def _steps(ordered: np.ndarray) -> np.ndarray:
    """The ranks at which the values rise by more than rounding could explain."""
    return np.flatnonzero(np.diff(ordered) > 1e-9 * np.abs(ordered[1:])) + 1


def _roundest(below: np.ndarray, above: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each range (below, above], its number with the fewest digits, nearest the target."""
    size = np.maximum(np.abs(below), np.abs(above))
    units = 10.0 ** (np.floor(np.log10(size))[:, None] + 1 - np.arange(12))
    units = np.stack([units, units / 2], axis=2).reshape(len(size), 24)
    noise = 1e-10 * size[:, None]
    least = np.floor((below[:, None] + noise) / units) + 1
    most = np.floor((above[:, None] + noise) / units)
    numbers = np.clip(np.round(target[:, None] / units), least, most) * units
    chosen = numbers[np.arange(len(size)), (least <= most).argmax(axis=1)]
    return np.array([float(f"{number:.12g}") for number in chosen])
