"""Admissions and discharges."""

import json
from sqlite3 import Connection

import polars as pl

from forewarn.base.errors import DataError
from forewarn.service.store.database import ids_of, tuples


def discharged(now: int) -> str:
    """A condition on the entity `e`: its latest stay has ended, and it has no events since."""
    return f"""ifnull((
        SELECT s."end" <= {now:d}
               AND NOT EXISTS (SELECT 1 FROM events WHERE entity = e.id AND time > s."end")
        FROM stays s WHERE s.entity = e.id ORDER BY s.start DESC LIMIT 1
    ), 0)"""


def upsert(db: Connection, stays: pl.DataFrame) -> list[int]:
    """Add stays, or set the end of those with the same entity and start. Returns the entities."""
    ids = ids_of(db, "entities", stays["entity"].to_list())
    db.executemany(
        """INSERT INTO stays VALUES (?, ?, ?)
           ON CONFLICT (entity, start) DO UPDATE SET "end" = coalesce(excluded."end", "end")""",
        zip(ids, stays["start"], stays["end"], strict=True),
    )
    overlap = """SELECT 1 FROM stays a JOIN stays b ON a.entity = b.entity AND a.start < b.start
                 WHERE a.entity = ? AND (a."end" IS NULL OR b.start < a."end")"""
    for entity, name in dict(zip(ids, stays["entity"], strict=True)).items():
        if db.execute(overlap, [entity]).fetchone():
            raise DataError(
                f"The batch, row {ids.index(entity) + 1}: stays of {name!r} would overlap. "
                "End the earlier one first, or in the same batch."
            )
    return sorted(set(ids))


def starts(db: Connection, entity: int) -> list[int]:
    return [start for (start,) in tuples(db, "SELECT start FROM stays WHERE entity = ?", entity)]


def never_admitted(db: Connection, entities: list[int]) -> list[str]:
    query = """SELECT name FROM entities e WHERE id IN (SELECT value FROM json_each(?))
               AND NOT EXISTS (SELECT 1 FROM stays WHERE entity = e.id)"""
    return [name for (name,) in tuples(db, query, json.dumps(entities))]
