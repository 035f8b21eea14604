"""Entities that have stopped reporting. Each silence is raised once, and ends when they resume."""

import json
from sqlite3 import Connection, Row

import polars as pl

from forewarn.service.engine import inbox
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.ledger import discharged

_AT_ONCE = 500  # so that a feed which stops does not hold up the writer


def heard(db: Connection, rows: pl.DataFrame, fresh_from: int) -> None:
    """Await more from those with fresh rows. A history loaded long after is nobody's silence."""
    fresh = rows.filter(pl.col("known") >= fresh_from).group_by("entity").agg(pl.max("known"))
    resumed = db.execute(
        """UPDATE entities SET awaited = 1 FROM json_each(?) AS heard
           WHERE entities.id = json_extract(heard.value, '$[0]') AND NOT awaited
           AND last = json_extract(heard.value, '$[1]') RETURNING entities.id""",
        [json.dumps(fresh.rows())],
    ).fetchall()
    db.executemany(
        """UPDATE items INDEXED BY items_of_entity SET status = 'ended', snoozed_until = NULL
           WHERE entity = ? AND kind = 'silence' AND status IN ('open', 'snoozed')""",
        resumed,
    )


def overdue(db: Connection, now: int, patience: int, only_scored: bool) -> list[Row]:
    return db.execute(
        f"""SELECT * FROM entities e WHERE awaited AND last < ? AND (risk IS NOT NULL OR NOT ?)
            AND NOT {discharged(now)} LIMIT {_AT_ONCE}""",
        [now - patience, only_scored],
    ).fetchall()


def announce(db: Connection, feed: Feed, entity: Row, now: int, drawing: str = "") -> None:
    """Unless the entity has been heard from, or found silent, since `entity` was read."""
    unchanged = db.execute(
        "UPDATE entities SET awaited = 0 WHERE id = ? AND awaited AND last = ?",
        [entity["id"], entity["last"]],
    )
    if unchanged.rowcount:
        last, noticed = feed.told([entity["last"], now])
        facts = {"last": last, "noticed": noticed, "last_risk": entity["risk"]}
        summary = f"Nothing heard since {feed.words(entity['last'])}"
        inbox.add(db, entity["id"], "silence", now, summary, facts, drawing)
