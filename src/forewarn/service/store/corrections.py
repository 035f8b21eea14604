"""Readings that a later row may have taken back."""

from sqlite3 import Connection

from forewarn.service.store.database import tuples


def may_be_void(db: Connection, entity: int, time: int) -> bool:
    """Whether some variable has several rows at this time, and one of them has no number."""
    query = """SELECT 1 FROM events WHERE entity = ? AND time = ?
               GROUP BY variable HAVING count(*) > max(count(value), 1)"""
    return bool(tuples(db, query, entity, time))
