"""The few of many 0/1 features that best fit a target by least squares.

Everything is done on their matrix of cross-products with the sweep operator: sweeping a feature
puts it into the regression, and sweeping it again takes it out.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.bits import popcount
from forewarn.base.kernel import lean, lean_kernel

_LEAST_NEW = 0.2  # share of a feature's variance that those already chosen must leave unexplained
MOST_SHARED = 0.8  # Jaccard index with any one of them


class Pool(NamedTuple):
    products: np.ndarray  # of the centred features and, last, the target
    alike: np.ndarray  # [feature, feature]: whether they are near-duplicates
    least_new: np.ndarray  # the unexplained variance that a feature needs to enter
    cost: np.ndarray  # a feature's gain is divided by this
    chosen: np.ndarray


def pool_of(bits: np.ndarray, fits: np.ndarray, rows: int, cost: np.ndarray, ridge: float) -> Pool:
    """`bits` packs each feature's rows, and `fits` is its product with the centred target."""
    shared = np.empty((len(bits), len(bits)))
    _count_shared(bits, shared)
    sizes = shared.diagonal()
    products = np.zeros((len(bits) + 1, len(bits) + 1))
    products[:-1, :-1] = shared - np.outer(sizes, sizes) / rows
    products[-1, :-1] = products[:-1, -1] = fits
    variance = products.diagonal()[:-1].copy()
    products[np.diag_indices(len(bits))] += ridge
    alike = shared > MOST_SHARED * (sizes[:, None] + sizes - shared)
    return Pool(
        products,
        alike,
        np.where(variance > 0.5, _LEAST_NEW * variance + ridge, np.inf),
        cost,
        np.zeros(len(bits), bool),
    )


def select(pool: Pool, most: int, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Take in the first `start` features, then add, drop and exchange until `most` are chosen.

    Returns them with their weights. Calling again with a smaller `most` goes on from there.
    """
    _select(pool, start, most, np.empty(len(pool.products)))
    chosen = np.flatnonzero(pool.chosen)
    return chosen, pool.products[-1, chosen]


@lean_kernel
def _count_shared(bits: np.ndarray, shared: np.ndarray) -> None:
    for a in range(len(bits)):
        for b in range(a + 1):
            first, second, count = bits[a], bits[b], 0
            for word in range(len(first)):
                count += popcount(first[word] & second[word])
            shared[a, b] = shared[b, a] = count


@lean
def _sweep(pool: Pool, feature: int, own: np.ndarray) -> None:
    products = pool.products
    pivot = products[feature, feature]
    for i in range(len(own)):
        own[i] = products[feature, i]
    for i in range(len(own)):
        row, factor = products[i], own[i] / pivot
        for j in range(len(own)):
            row[j] -= factor * own[j]
    for i in range(len(own)):
        products[feature, i] = products[i, feature] = own[i] / abs(pivot)
    products[feature, feature] = -1 / pivot
    pool.chosen[feature] = not pool.chosen[feature]


@lean
def _worth(pool: Pool, feature: int) -> float:
    """The squared error that it would remove or, once chosen, that its loss would add."""
    return (
        pool.products[-1, feature] ** 2 / abs(pool.products[feature, feature]) / pool.cost[feature]
    )


@lean_kernel
def _select(pool: Pool, start: int, most: int, scratch: np.ndarray) -> None:
    products, chosen = pool.products, pool.chosen
    for feature in range(start):
        _sweep(pool, feature, scratch)
    for _ in range(4 * len(chosen)):
        count = 0
        weakest, least = -1, np.inf
        for feature in range(len(chosen)):
            count += chosen[feature]
            if chosen[feature] and _worth(pool, feature) < least:
                weakest, least = feature, _worth(pool, feature)
        if count > most:
            _sweep(pool, weakest, scratch)
            continue
        for feature in range(len(chosen)):
            scratch[feature] = products[feature, feature]  # in a row, for the cache's sake
        # The best move brings one feature in: alone while there is room, or else in exchange.
        entering, leaving, best = -1, -1, 1e-9
        for out in range(-1, len(chosen)):
            if (out < 0) != (count < most) or (out >= 0 and not chosen[out]):
                continue
            inverse = 1 / products[out, out] if out >= 0 else 0.0
            lost = 1.001 * _worth(pool, out) if out >= 0 else 0.0
            for new in range(len(chosen)):
                share = products[out, new] * inverse
                fit = products[-1, new] - share * products[-1, out]
                variance = scratch[new] - share * products[out, new]
                if (
                    (fit * fit > (best + lost) * variance * pool.cost[new])
                    & (variance >= pool.least_new[new])
                    & ~chosen[new]
                ) and not _has_twin(pool, new, out):
                    entering, leaving, best = new, out, fit * fit / variance / pool.cost[new] - lost
        if entering < 0:
            return
        if leaving >= 0:
            _sweep(pool, leaving, scratch)
        _sweep(pool, entering, scratch)


@lean
def _has_twin(pool: Pool, new: int, leaving: int) -> bool:
    for other in range(len(pool.chosen)):
        if pool.chosen[other] and pool.alike[new, other] and other != leaving:
            return True
    return False
