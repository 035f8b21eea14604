"""Whether entities were among those that a model was trained on, without storing their names."""

from hashlib import blake2b
from typing import Literal

import numpy as np
import polars as pl

from forewarn.events import Events
from forewarn.risk.stored import ModelFile

_KEPT, _DIGITS = 1024, 10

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
    time, entity = pl.col("time"), pl.col("entity")
    rows = events.rows.lazy().select("entity", "time", "value")
    moments = rows.group_by("entity").agg(time.min() if end == "first" else time.max())
    summary = (
        rows.join(moments, on=["entity", "time"])
        .filter(entity.to_physical().is_in(pl.Series(entities, dtype=pl.UInt32).implode()))
        .group_by("entity")
        .agg(time.first(), low=pl.col("value").min(), high=pl.col("value").max())
    )
    texts = (repr(row).encode() for row in summary.collect().iter_rows())
    return sorted(blake2b(text, digest_size=_DIGITS // 2).hexdigest() for text in texts)


def _share_among(stored: str, hashes: list[str]) -> float:
    kept = {stored[i : i + _DIGITS] for i in range(0, len(stored), _DIGITS)}
    if len(kept) == _KEPT:
        largest = max(kept)
        hashes = [digest for digest in hashes if digest <= largest]
    return sum(digest in kept for digest in hashes) / max(len(hashes), 1)
