"""Entities that have stopped reporting. Each silence is raised once, and ends when they resume."""

import numpy as np
import polars as pl

from forewarn.service import store
from forewarn.service.engine.clock import Feed
from forewarn.service.store.columns import NO_TIME, run_starts, ticks

_PER_TICK = 500  # silences, so that a feed which stops altogether does not block intake


def note_batch(db: store.Connection, rows: pl.DataFrame, fresh_from: int) -> None:
    """Only fresh rows show that an entity is reporting, so loading old data raises no silence."""
    entities = rows["entity"].to_numpy()
    starts = run_starts(entities)
    lasts = np.maximum.reduceat(ticks(rows, "known"), starts)
    fresh = np.stack([entities[starts], lasts], 1)[lasts >= max(fresh_from, NO_TIME + 1)]
    store.inbox.end_silences(db, store.entities.mark_reporting(db, fresh.tolist()))


def raise_overdue(
    db: store.Connection, feed: Feed, present: store.Present, after: int, *, only_scored: bool
) -> None:
    for entity in store.entities.overdue(db, present, after, only_scored, _PER_TICK):
        raise_for(db, feed, entity, entity["last"] + entity["age"])


def raise_for(
    db: store.Connection, feed: Feed, entity: store.Row, now: int, drawing: str = ""
) -> None:
    if store.entities.mark_silent(db, entity):
        last, noticed = feed.restore([entity["last"], now])
        last_risk = store.scores.last_risk(db, entity["id"])
        facts = {"last": last, "noticed": noticed, "last_risk": last_risk}
        summary = f"Nothing heard since {feed.format(entity['last'])}"
        store.inbox.add(db, entity["id"], "silence", now, summary, facts, drawing)
