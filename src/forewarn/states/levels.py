"""A value's level: its rank among a signal's cuts, the lower edge included."""

import numpy as np

from forewarn.base.kernel import lean

_ROUNDING = 1e-11  # so that a computed 1.4 - 1.1 reaches a cut of 0.3


def edges_of(cuts: np.ndarray) -> np.ndarray:
    """What values are compared with to find their level."""
    return cuts - _ROUNDING * np.abs(cuts)


@lean
def level_of(value: float, edges: np.ndarray) -> int:
    """How many edges are at or below the value, or -1 where there is no value."""
    if value != value:
        return -1
    low, size = 0, len(edges)
    while size > 16:
        half = size >> 1
        low += half * (edges[low + half] <= value)
        size -= half
    level = low
    for i in range(low, low + size):
        level += edges[i] <= value
    return level


@lean
def levels_in(values: np.ndarray, edges: np.ndarray, base: int, levels: np.ndarray) -> None:
    """Write `base` plus each of the (n,) values' level into the first n `levels`.

    With few edges, a pass for each vectorises.
    """
    for i in range(len(values)):
        levels[i] = base - (values[i] != values[i])
    for edge in edges:
        for i in range(len(values)):
            levels[i] += edge <= values[i]
