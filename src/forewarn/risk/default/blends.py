"""Blends: instances that never were, each made of two that are alike, variable by variable.

The teacher has memorised some noise in its own rows, but not in these, and there can be many more
of them. Blending like with like keeps the correlations that let one pattern stand for several.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.risk.default.table import Table, copy_levels

_COMPARED = 64  # columns that say who is alike
_CANDIDATES = 96  # from which each partner is the nearest
_OWN = 0.7  # share of a blend's variables that are the drawn instance's, and not its partner's


class Stock(NamedTuple):
    """What blends are made from."""

    table: Table
    variable: np.ndarray  # of each column
    entity: np.ndarray  # of each row
    importance: np.ndarray  # of each column
    pull: np.ndarray  # how often each row should be drawn


def blend(stock: Stock, rows: np.ndarray, count: int, rng: np.random.Generator) -> Table:
    levels = stock.table.levels
    shares = np.cumsum(stock.pull[rows])
    drawn = rows[np.searchsorted(shares, (np.arange(count) + 0.5) * shares[-1] / count)]
    telling = np.argsort(-stock.importance, kind="stable")[:_COMPARED]
    scale = (
        np.sqrt(stock.importance[telling] / max(stock.importance.max(), 1e-12))
        * 255
        / stock.table.top[telling]
    )
    places = np.zeros((levels.shape[1], _COMPARED), np.uint8)
    places[:, : len(telling)] = (levels[telling] * scale[:, None].astype(np.float32)).T
    partners = np.empty_like(drawn)
    candidates = rng.permutation(rows)
    _nearest(places, stock.entity, drawn, candidates, rng.integers(len(rows), size=count), partners)
    blended = np.empty((len(levels), count), np.uint8)
    own, theirs = drawn.astype(np.uint32), partners.astype(np.uint32)
    order = np.argsort(stock.variable, kind="stable")
    for columns in np.split(order, np.flatnonzero(np.diff(stock.variable[order])) + 1):
        copy_levels(levels, columns, theirs + (own - theirs) * (rng.random(count) < _OWN), blended)
    return stock.table._replace(levels=blended)


@lean_kernel
def _nearest(
    places: np.ndarray,
    entity: np.ndarray,
    drawn: np.ndarray,
    candidates: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
) -> None:
    for i in range(len(drawn)):
        own, least, partners[i] = places[drawn[i]], np.int32(2**31 - 1), drawn[i]
        for step in range(min(_CANDIDATES, len(candidates) // 10)):
            other = candidates[(starts[i] + step) % len(candidates)]
            theirs, distance = places[other], np.int32(0)
            for k in range(len(own)):
                apart = np.int32(np.int32(own[k]) - np.int32(theirs[k]))
                distance = np.int32(distance + apart * apart)
            if distance < least and entity[other] != entity[drawn[i]]:
                least, partners[i] = distance, other
