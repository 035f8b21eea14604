"""The entities that a model learns from, where all of them would be too many."""

import numpy as np
import polars as pl

from forewarn.base.errors import ForewarnError, counted
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.events.shards import Sharded

MAX_EVENTS = 10_000_000


def sampled_entities(
    events: Sharded, listed: pl.Series | None, most: int, seed: int
) -> pl.Series | None:
    """A seeded sample with at most so many events, or None if all fit.

    `listed` are the entities that have instances, if not all do. Those among them with no events
    are drawn like the others, as they bear on the base risk.
    """
    if events.outline.row_count <= most:
        return None
    sizes = pl.concat(events.map(Events.sizes, "Sampling"))
    if listed is not None:
        sizes = listed.unique().to_frame("entity").join(sizes, "entity", "left").fill_null(0)
    # In order of name first, so that the draw does not depend on how the rows were stored.
    sizes = sizes.sort("entity")[np.random.default_rng(seed).permutation(sizes.height)]
    kept = sizes.filter(pl.col("rows").cum_sum() <= most)
    if kept.is_empty():
        raise ForewarnError(
            f"Entity {sizes['entity'][0]!r} alone has more than {most:,} events. "
            "Raise --max-events."
        )
    if kept.height < sizes.height:
        log.warning(
            f"Learning from a seeded sample of {kept.height:,} of the "
            f"{counted(sizes.height, 'entity', 'entities')}, with {kept['rows'].sum():,} of their "
            f"{sizes['rows'].sum():,} events. --max-events sets its size."
        )
    return kept["entity"]
