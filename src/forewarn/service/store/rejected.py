"""Rows that were kept aside, each with its reason."""

import json
import time
from collections.abc import Iterable
from datetime import datetime
from sqlite3 import Connection
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from forewarn.service.store.database import tuples


class BadRow(NamedTuple):
    entity: str | None
    reason: str
    cells: dict[str, Any]
    event: dict[str, Any] | None = None  # from `intake.to_rows`, if it may yet be stored


class Rejected(BaseModel):
    id: int
    received: datetime
    entity: str | None
    reason: str
    row: dict[str, Any]


def add(db: Connection, rows: Iterable[BadRow]) -> None:
    db.executemany(
        """INSERT INTO rejected (received, entity, reason, cells, known, event)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (
            (
                time.time(), entity, reason, to_json(cells).decode(),
                event and event["known"], event and json.dumps(event),
            )
            for entity, reason, cells, event in rows
        ),
    )  # fmt: skip


def count(db: Connection) -> int:
    return tuples(db, "SELECT count(*) FROM rejected")[0][0]


def after(db: Connection, cursor: int, limit: int) -> list[Rejected]:
    return _listed(db, "WHERE id > ? ORDER BY id LIMIT ?", cursor, limit)


def newest(db: Connection, limit: int, offset: int) -> list[Rejected]:
    return _listed(db, "ORDER BY id DESC LIMIT ? OFFSET ?", limit, offset)


def waiting(db: Connection, since: int) -> list[tuple[int, int]]:
    """The rows that may yet be stored: when each became known, if after `since`, and its entity."""
    query = "SELECT known, json_extract(event, '$.entity') FROM rejected WHERE known > ?"
    return tuples(db, query, since)


def take(db: Connection, since: int, until: int) -> list[dict[str, Any]]:
    """Remove the waiting rows that became known between these times, and return them."""
    query = "DELETE FROM rejected WHERE known > ? AND known <= ? RETURNING id, event"
    return [json.loads(event) for _, event in sorted(tuples(db, query, since, until))]


def clear(db: Connection, until: int) -> None:
    """Up to the id `until`."""
    db.execute("DELETE FROM rejected WHERE id <= ?", [until])


def delete_entity(db: Connection, name: str) -> int:
    return db.execute("DELETE FROM rejected WHERE entity = ?", [name]).rowcount


def _listed(db: Connection, clause: str, *values: int) -> list[Rejected]:
    rows = db.execute(f"SELECT * FROM rejected {clause}", values)
    return [Rejected(**row, row=json.loads(row["cells"])) for row in rows]
