"""The monitor's SQLite file, and every line of SQL.

Validated rows, risks and decisions go in, and query results come out. Each query takes a connection
from `Database.reading` or `Database.writing`, so the caller decides what makes one transaction.
Start reading at `schema`.
"""

from sqlite3 import Connection, Row

from forewarn.service.store import (
    accounts,
    audit,
    backlog,
    board,
    entities,
    events,
    inbox,
    models,
    rejected,
    reviews,
    scores,
    stays,
)
from forewarn.service.store.columns import NO_TIME
from forewarn.service.store.database import Conflict, Database, ids_of, set_setting, setting
from forewarn.service.store.entities import Present

__all__ = [
    "NO_TIME", "Conflict", "Connection", "Database", "Present", "Row", "accounts", "audit",
    "backlog", "board", "entities", "events", "ids_of", "inbox", "models", "rejected", "reviews",
    "scores", "set_setting", "setting", "stays",
]  # fmt: skip
