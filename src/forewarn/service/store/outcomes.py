"""Outcomes, and which of them each model is judged on."""

import time
from sqlite3 import Connection, Row

import polars as pl

from forewarn.service.store.database import ids_of, survivor_of, tuples


def add(db: Connection, outcomes: pl.DataFrame) -> int:
    """Given `entity, outcome, time`. Returns how many are new."""
    ids = ids_of(db, "entities", outcomes["entity"].to_list())
    query = f"INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, {time.time():f})"
    rows = zip(ids, outcomes["outcome"], outcomes["time"], strict=True)
    return db.executemany(query, rows).rowcount


def withdraw(db: Connection, outcomes: pl.DataFrame) -> int:
    """Returns how many were there. Someone who was known only by them is forgotten."""
    query = """DELETE FROM outcomes WHERE entity = (SELECT id FROM entities WHERE name = ?)
               AND name = ? AND time = ? RETURNING entity"""
    withdrawn = [
        entity
        for name, *outcome in outcomes.select("entity", "outcome", "time").rows()
        for entity in tuples(db, query, survivor_of(db, name), *outcome)
    ]
    db.executemany(
        """DELETE FROM entities AS e WHERE id = ? AND NOT events
           AND NOT EXISTS (SELECT 1 FROM stays WHERE entity = e.id)
           AND NOT EXISTS (SELECT 1 FROM outcomes WHERE entity = e.id)
           AND NOT EXISTS (SELECT 1 FROM merged_ids WHERE survivor = e.name)
           AND NOT EXISTS (SELECT 1 FROM resources WHERE entity = e.id)
           AND NOT EXISTS (SELECT 1 FROM backlog)
           AND name NOT IN (SELECT entity FROM rejected WHERE known IS NOT NULL)""",
        set(withdrawn),
    )
    return len(withdrawn)


def totals(db: Connection) -> dict[str, Row]:
    """By name: how many there are, and when the last was `received`."""
    query = """SELECT name, count(*) AS count, max(received) AS received FROM outcomes
               GROUP BY name ORDER BY name"""
    return {row["name"]: row for row in db.execute(query)}


def named(db: Connection, name: str) -> pl.DataFrame:
    rows = tuples(db, "SELECT entity, time FROM outcomes WHERE name = ?", name)
    return pl.DataFrame(rows, {"entity": pl.Int64, "time": pl.Int64}, orient="row")


def set_target(db: Connection, model: str, outcome: str | None, horizon: int | None) -> None:
    db.execute("INSERT OR REPLACE INTO targets VALUES (?, ?, ?)", [model, outcome, horizon])


def targets(db: Connection) -> list[Row]:
    """Each version, with its time in service and any `outcome` and `horizon` that it was given.

    The live come first, then the shadows, and then the retired from the latest back.
    """
    return db.execute(
        """SELECT id, name, role, outcome, horizon, since, after_entity, until, last_entity, beside,
           (SELECT max(id) FROM models WHERE rank = m.rank AND id < m.id) AS replaced
           FROM models m JOIN service ON service.model = id
           LEFT JOIN targets ON targets.model = name WHERE role != 'loading'
           ORDER BY role = 'retired', role, iif(role = 'retired', -id, rank)"""
    ).fetchall()
