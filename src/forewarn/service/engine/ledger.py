"""Writing events and stays, and what is kept up to date about each entity."""

import json
import time
from dataclasses import replace
from hashlib import sha256
from sqlite3 import Connection, Row
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS
from forewarn.base.errors import ForewarnError
from forewarn.changes.history import DAY
from forewarn.events import Events
from forewarn.service.engine.clock import Feed
from forewarn.service.store.database import Conflict, NotFound, tuples

_OPTIONAL = {"text": pl.String, "end": pl.Int64, "available": pl.Int64}


class Delivery(NamedTuple):
    """What tells a retry from a new batch."""

    key: str | None = None
    digest: str | None = None

    @classmethod
    def of(cls, key: str | None, content: bytes) -> "Delivery":
        if not key:
            return cls()
        return cls(sha256(key.encode()).hexdigest(), sha256(content).hexdigest())

    def stored_before(self, db: Connection) -> int | None:
        earlier = db.execute("SELECT * FROM batches WHERE key = ?", [self.key]).fetchone()
        if earlier and earlier["digest"] != self.digest:
            raise Conflict("This Idempotency-Key came with other rows. Give each batch its own.")
        return earlier and earlier["stored"]


def discharged(now: int) -> str:
    """SQL for an entity `e`: its latest stay has ended, and nothing has happened to it since."""
    return f"""ifnull((
        SELECT s."end" <= {now:d}
               AND NOT EXISTS (SELECT 1 FROM events WHERE entity = e.id AND time > s."end")
        FROM stays s WHERE s.entity = e.id ORDER BY s.start DESC LIMIT 1
    ), 0)"""


def entity_named(db: Connection, name: str) -> Row:
    if entity := db.execute("SELECT * FROM entities WHERE name = ?", [name]).fetchone():
        return entity
    raise NotFound(f"There is no entity {name!r}.")


def ids_of(db: Connection, table: Literal["entities", "variables"], names: list[str]) -> list[int]:
    """New names get new ids."""
    query = f"SELECT name, id FROM {table} WHERE name IN (SELECT value FROM json_each(?))"
    ids = dict(tuples(db, query, json.dumps(names)))
    for name in names:
        if name not in ids:
            ids[name] = db.execute(f"INSERT INTO {table} (name) VALUES (?)", [name]).lastrowid
    return [ids[name] for name in names]


def append(db: Connection, events: Events, feed: Feed, delivery: Delivery) -> pl.DataFrame:
    """Store a batch. Returns its rows in order of entity, with ids for names and with `known`."""
    newest = db.execute("SELECT first_seq + stored FROM batches ORDER BY id DESC").fetchone()
    first_seq, rows = newest[0] if newest else 0, events.rows
    db.execute(
        "INSERT INTO batches (key, digest, received, first_seq, stored) VALUES (?, ?, ?, ?, ?)",
        [*delivery, time.time(), first_seq, rows.height],
    )
    entities = pl.Series("entity", ids_of(db, "entities", events.entities.to_list()))
    variables = pl.Series("variable", ids_of(db, "variables", events.variables.to_list()))
    rows = rows.with_columns(
        entities.gather(rows["entity"].to_physical()),
        variables.gather(rows["variable"].to_physical()),
        *(pl.lit(None, dtype).alias(name) for name, dtype in _OPTIONAL.items() if name not in rows),
        seq=np.arange(first_seq, first_seq + rows.height),
    )
    timed = pl.col("time").is_not_null()
    rows = rows.with_columns(known=pl.when(timed).then(pl.max_horizontal("time", "available")))
    # Behaviour is counted when it became known, as in a live search of a file.
    as_known = replace(events, rows=rows.with_columns(time="known"))
    lead = (as_known.wall_time() - pl.col("time")).fill_null(0) // TICKS
    day = feed.calendar.wall(as_known) // DAY if feed.calendar else pl.lit(None, pl.Int64)
    rows = rows.with_columns(as_known.rows.select(utc_offset=lead, day=day).to_dict().values())
    rows = rows.with_columns(pl.col("time").fill_null(-FOREVER)).sort("entity", "time", "seq")
    db.executemany(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        rows.select(
            "entity", "time", "seq", "variable", "value", *_OPTIONAL, "utc_offset"
        ).iter_rows(),
    )
    db.executemany(
        """UPDATE entities SET events = events + ?2,
           first = coalesce(min(first, ?3), first, ?3), last = coalesce(max(last, ?4), last, ?4)
           WHERE id = ?1""",
        rows.group_by("entity").agg(pl.len(), a=pl.min("known"), z=pl.max("known")).iter_rows(),
    )
    db.executemany(
        """INSERT INTO activity VALUES (?, ?, ?)
           ON CONFLICT (day, entity) DO UPDATE SET events = events + excluded.events""",
        rows.drop_nulls("day").group_by("day", "entity").len().iter_rows(),
    )
    return rows


def put_stays(db: Connection, stays: pl.DataFrame) -> list[int]:
    """A stay is known by its entity and start, so a later row can give or correct its end."""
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
            raise ForewarnError(
                f"The batch, row {ids.index(entity) + 1}: stays of {name!r} would overlap. "
                "End the earlier one first, or in the same batch."
            )
    return sorted(set(ids))


def latest_readings(db: Connection, entity: int, most: int = 2000) -> list[Row]:
    """The newest row of each variable among the entity's `most` newest, and its fixed facts."""
    return db.execute(
        f"""SELECT v.name, max(r.time), nullif(r.time, {-FOREVER}) AS time, r.value, r.text, r."end"
            FROM (SELECT * FROM (SELECT * FROM events WHERE entity = ?1 ORDER BY time DESC LIMIT ?2)
                  UNION SELECT * FROM events WHERE entity = ?1 AND time = {-FOREVER}) r
            JOIN variables v ON v.id = r.variable GROUP BY v.name ORDER BY v.name""",
        [entity, most],
    ).fetchall()


def heard_between(db: Connection, entity: Row, since: int, until: int) -> bool:
    """Whether any timed row became known in this span."""
    if entity["last"] is None or entity["last"] <= until:
        return entity["last"] is not None and entity["last"] >= since
    found = db.execute(
        f"""SELECT 1 FROM events WHERE entity = ?1 AND time > {-FOREVER} AND time <= ?3
            AND max(time, ifnull(available, time)) BETWEEN ?2 AND ?3 ORDER BY time DESC LIMIT 1""",
        [entity["id"], since, until],
    )
    return found.fetchone() is not None
