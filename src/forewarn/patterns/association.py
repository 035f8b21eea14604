"""How strongly patterns go with a class, where entities and not instances are independent."""

from collections.abc import Iterator
from functools import partial
from math import factorial
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.minimal import design_effects
from forewarn.states.instances import Instances

# The cells of a pattern's 2 x 2 table: it holds in the class, holds outside it, and then does not.
_SIGNS = np.array([1, -1, -1, 1])


class Association(NamedTuple):
    """(patterns,) arrays. The odds ratio is of a class against the rest."""

    odds_ratio: np.ndarray
    low: np.ndarray  # 95%
    high: np.ndarray
    p: np.ndarray  # two-sided
    strength: np.ndarray  # in standard errors, which still tell patterns apart where p is 0
    entities: np.ndarray  # in which it ever holds


def associations(
    matcher: Matcher, instances: Instances, labels: np.ndarray, classes: np.ndarray
) -> Association:
    """For each pattern and its entry of `classes`, with errors clustered by entity.

    Half an entity is added to each cell. With one instance an entity, that is the Haldane-Anscombe
    correction with Woolf's interval. Student's t allows for a class with few entities.
    """
    from scipy.special import stdtr, stdtrit

    sums = np.zeros((len(classes), 5, 5))
    work = partial(_sums_in, matcher, instances, labels, classes)
    for part in parallel_map(work, list(_whole_entities(matcher, instances)), "Measuring"):
        sums += part
    sizes, entities = np.empty((2, len(classes), 2))  # by pattern, in its class and outside it
    for label in np.unique(classes):
        sides = (labels != label).astype(np.int64)
        sizes[classes == label] = design_effects(instances.entity, sides)
        entities[classes == label] = [len(set(instances.entity[sides == side])) for side in (0, 1)]
    sizes = np.tile(sizes, 2)
    cells = sums[:, 4, :4] + sizes / 2
    slopes = _SIGNS / cells
    variance = np.einsum("pi,pij,pj->p", slopes, sums[:, :4, :4], slopes)
    error = np.sqrt(variance + ((slopes * sizes) ** 2).sum(axis=1) / 2)
    log_ratio, freedom = np.log(cells) @ _SIGNS, (entities.min(axis=1) - 1).clip(1)
    margin, strength = stdtrit(freedom, 0.975) * error, np.abs(log_ratio) / error
    return Association(
        np.exp(log_ratio), np.exp(log_ratio - margin), np.exp(log_ratio + margin),
        2 * stdtr(freedom, -strength), strength, sums[:, 4, 4].astype(np.int64),
    )  # fmt: skip


def _whole_entities(matcher: Matcher, instances: Instances) -> Iterator[slice]:
    """The matcher's chunks, each begun at its entity's first instance."""
    starts = np.unique(
        [instances.entity.searchsorted(s.entity[0]) for s in matcher.chunks(instances)]
    )
    return map(slice, starts, [*starts[1:], None])


def _sums_in(
    matcher: Matcher, instances: Instances, labels: np.ndarray, classes: np.ndarray, rows: slice
) -> np.ndarray:
    chunk, sums = instances.take(rows), np.zeros((len(classes), 5, 5))
    bounds = np.flatnonzero(np.diff(chunk.entity, prepend=-1, append=-1))
    _add_entities(matcher.holds_in_chunk(chunk), bounds, labels[rows], classes, np.zeros(4), sums)
    return sums


@lean_kernel
def _add_entities(
    holds: np.ndarray,
    bounds: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add up each entity's table, from the (patterns, instances) `holds`.

    Entity e has the instances from bounds[e] to bounds[e + 1], and the (4,) `cells` is scratch.
    sums[pattern] gets the products of cells in [:4, :4], the cells in [4, :4], and in [4, 4] the
    number of entities in which the pattern holds.
    """
    for pattern in range(len(classes)):
        held, label = holds[pattern], classes[pattern]
        for entity in range(len(bounds) - 1):
            both = holding = inside = 0
            for i in range(bounds[entity], bounds[entity + 1]):
                holding += held[i]
                inside += labels[i] == label
                both += held[i] & (labels[i] == label)
            cells[0], cells[1], cells[2] = both, holding - both, inside - both
            cells[3] = bounds[entity + 1] - bounds[entity] - holding - inside + both
            sums[pattern, 4, 4] += holding > 0
            for row in range(4):
                sums[pattern, 4, row] += cells[row]
                for column in range(4):
                    sums[pattern, row, column] += cells[row] * cells[column]


def candidates(states: int, size: int) -> float:
    """How many patterns of this size a search could have found: any states, in any relations."""
    return float(states) ** size * factorial(size)


def q_values(p: np.ndarray, tests: np.ndarray | float) -> np.ndarray:
    """Benjamini and Hochberg's, where each p-value has one part in `tests` of the error rate.

    Tests that are not listed count as not rejected.

    >>> q_values(np.array([0.01, 0.04, 0.03]), 4).round(3)
    array([0.04 , 0.053, 0.053])
    """
    order = np.argsort(scaled := p * tests)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate((scaled[order] / np.arange(1, len(p) + 1))[::-1])[::-1]
    return q.clip(max=1)
