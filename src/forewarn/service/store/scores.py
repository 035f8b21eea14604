"""What a deployed model keeps for each entity: its latest risk and its latest alarm."""

from collections.abc import Iterable
from sqlite3 import Connection

from forewarn.service.store.database import tuples
from forewarn.service.store.stays import discharged


def save(db: Connection, scores: Iterable[tuple[object, ...]]) -> None:
    """Each has these columns in turn, and then the entity."""
    db.executemany(
        """UPDATE entities SET risk_at = ?, risk = ?, points = ?, high = ?, doubtful = ?,
           scored_at = ?, stale = ?, above = ? WHERE id = ?""",
        scores,
    )


def save_alarm(db: Connection, entity: int, moment: int) -> None:
    db.execute("UPDATE entities SET alarmed_at = ? WHERE id = ?", [moment, entity])


def clear(db: Connection) -> list[tuple[int, int]]:
    """Forget every risk. Returns each entity that has timed rows, with its last time."""
    db.execute(
        """UPDATE entities SET risk_at = NULL, risk = NULL, points = NULL, high = 0, doubtful = 0,
           scored_at = NULL, stale = 0, above = 0"""
    )
    return tuples(db, "SELECT id, last FROM entities WHERE last IS NOT NULL")


def outdated(db: Connection, now: int, age: int, fresh_for: int) -> list[int]:
    """Entities with a risk older than `age` that still have fresh data and are not discharged."""
    query = f"SELECT id FROM entities e WHERE scored_at < ? AND last >= ? AND NOT {discharged(now)}"
    return [entity for (entity,) in tuples(db, query, now - age, now - fresh_for)]
