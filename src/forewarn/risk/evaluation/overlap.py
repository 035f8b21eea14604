"""Whether entities were among those that a model was trained on, without storing their names."""

from hashlib import blake2b
from typing import Literal

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.events import Events
from forewarn.risk.stored import ModelFile
from forewarn.states.instances import filled

_KEPT, _DIGITS = 1024, 10
_SLICE = 500_000  # rows at a time, to spare memory

End = Literal["first", "last"]


def stored_fingerprints(events: Events, entities: np.ndarray, end: End) -> str:
    """The smallest hashes are a fair sample, and the same one in any data that has them."""
    return "".join(_fingerprints(events, entities, end)[:_KEPT])


def merged_fingerprints(*stored: str) -> str:
    """What `stored_fingerprints` would give for all of these entities together."""
    hashes = {text[i : i + _DIGITS] for text in stored for i in range(0, len(text), _DIGITS)}
    return "".join(sorted(hashes)[:_KEPT])


def share_trained_on(file: ModelFile, events: Events, entities: np.ndarray) -> float:
    """An export may cut records at either end, so each end is tried."""
    return max(
        _share_among(file.fingerprints, _fingerprints(events, entities, "first")),
        _share_among(file.last_fingerprints, _fingerprints(events, entities, "last")),
    )


def _fingerprints(events: Events, entities: np.ndarray, end: End) -> list[str]:
    """A short hash of each name with its first or last rows, so a name alone reveals nothing."""
    extreme, never = (np.minimum, FOREVER) if end == "first" else (np.maximum, -FOREVER)
    table, moments = events.rows["entity", "time", "value"], np.full(len(events.entities), never)
    near_end = [table.clear()]
    for rows in table.iter_slices(_SLICE):
        entity, time = rows["entity"].to_physical().to_numpy(), filled(rows["time"], never)
        extreme.at(moments, entity, time)
        near_end.append(rows[np.flatnonzero((time == moments.take(entity)) & (time != never))])
    rows, value = pl.concat(near_end), pl.col("value")
    entity = rows["entity"].to_physical().to_numpy()
    summary = (
        rows.filter((rows["time"].to_numpy() == moments[entity]) & np.isin(entity, entities))
        .group_by("entity")
        .agg(pl.col("time").first(), low=value.min(), high=value.max())
    )
    texts = (repr(row).encode() for row in summary.iter_rows())
    return sorted(blake2b(text, digest_size=_DIGITS // 2).hexdigest() for text in texts)


def _share_among(stored: str, hashes: list[str]) -> float:
    kept = {stored[i : i + _DIGITS] for i in range(0, len(stored), _DIGITS)}
    if len(kept) == _KEPT:
        largest = max(kept)
        hashes = [digest for digest in hashes if digest <= largest]
    return sum(digest in kept for digest in hashes) / max(len(hashes), 1)
