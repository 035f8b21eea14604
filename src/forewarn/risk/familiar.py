"""Whether data is like a model's training data: the same entities, and as fresh."""

from hashlib import blake2b

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean_kernel
from forewarn.events import Events
from forewarn.states.instances import Instances
from forewarn.states.sorting import first_from

_KEPT, _DIGITS = 1024, 10


def fingerprints(events: Events, entities: np.ndarray) -> list[str]:
    """A short hash of each entity's name with its first rows, so a name alone reveals nothing."""
    time, entity = pl.col("time"), pl.col("entity")
    rows = events.rows.lazy().select("entity", "time", "value")
    first = rows.join(rows.group_by("entity").agg(time.min()), on=["entity", "time"])
    summary = (
        first.filter(entity.to_physical().is_in(pl.Series(entities, dtype=pl.UInt32).implode()))
        .group_by("entity")
        .agg(time.first(), low=pl.col("value").min(), high=pl.col("value").max())
    )
    texts = (repr(row).encode() for row in summary.collect().iter_rows())
    return sorted(blake2b(text, digest_size=_DIGITS // 2).hexdigest() for text in texts)


def sample_of(prints: list[str]) -> str:
    """The smallest hashes are a fair sample, and the same one in any data that has them."""
    return "".join(prints[:_KEPT])


def share_trained_on(sample: str, prints: list[str]) -> float:
    kept = {sample[i : i + _DIGITS] for i in range(0, len(sample), _DIGITS)}
    if len(kept) == _KEPT:
        largest = max(kept)
        prints = [own for own in prints if own <= largest]
    return sum(own in kept for own in prints) / max(len(prints), 1)


def newest_row_ages(events: Events, instances: Instances) -> np.ndarray:
    """How long ago each instance last heard from its entity; FOREVER if it never has."""
    known = pl.col("time")
    if "available" in events.rows.columns:
        known = pl.when(known.is_not_null()).then(pl.max_horizontal("time", "available"))
    columns = events.rows.select(
        pl.col("entity").to_physical().cast(pl.Int32), known.fill_null(FOREVER)
    )
    entities = max(len(events.entities), instances.entity.max(initial=0) + 1)
    firsts = np.searchsorted(instances.entity, np.arange(entities + 1))
    ages = np.full(len(instances.now), -FOREVER)
    entity, times = (column.to_numpy(writable=True) for column in columns)
    _ages(entity, times, firsts, instances, ages)
    return ages


@lean_kernel
def _ages(
    entity: np.ndarray,
    known: np.ndarray,
    firsts: np.ndarray,
    instances: Instances,
    ages: np.ndarray,
) -> None:
    """`ages` first holds the newest row that each instance is the first to see."""
    now = instances.now
    for row in range(len(known)):
        if row and known[row] == known[row - 1] and entity[row] == entity[row - 1]:
            continue
        stop = firsts[entity[row] + 1]
        first = first_from(now, firsts[entity[row]], stop, known[row])
        if first < stop:
            ages[first] = max(ages[first], known[row])
    newest = -FOREVER
    for i in range(len(now)):
        newest = (
            max(newest, ages[i])
            if i and instances.entity[i] == instances.entity[i - 1]
            else ages[i]
        )
        ages[i] = FOREVER if newest == -FOREVER else now[i] - newest
