"""The audit log: who saw and decided what. Entries are never changed or deleted."""

import time
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field


class Act(NamedTuple):
    made: float
    who: str
    action: str
    entity: int | None = None
    item: int | None = None


class AuditEntry(BaseModel):
    id: int
    made: datetime
    who: str
    action: str
    entity: Annotated[str | None, Field(description="Null too once it has been deleted.")]
    item: int | None


def add(db: Connection, acts: Sequence[Act]) -> None:
    db.executemany("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", acts)


def record(
    db: Connection, who: str, action: str, entity: int | None = None, item: int | None = None
) -> None:
    add(db, [Act(time.time(), who, action, entity, item)])


def after(db: Connection, cursor: int, limit: int) -> list[AuditEntry]:
    return _entries(db, "a.id > ? ORDER BY a.id LIMIT ?", cursor, limit)


def newest(db: Connection, search: str, limit: int, offset: int) -> list[AuditEntry]:
    """All, or those of the person or the entity with this name."""
    where = "?1 = '' OR who = ?1 COLLATE NOCASE OR name = ?1 ORDER BY a.id DESC LIMIT ?2 OFFSET ?3"
    return _entries(db, where, search, limit, offset)


def _entries(db: Connection, where: str, *values: object) -> list[AuditEntry]:
    query = f"""SELECT a.id, made, who, action, name AS entity, item
                FROM audit a LEFT JOIN entities e ON e.id = a.entity WHERE {where}"""
    return [AuditEntry(**row) for row in db.execute(query, values)]
