"""Entities: finding them, and their state in the watch for silence and transitions."""

import json
import time
from sqlite3 import Connection, Row
from typing import NamedTuple

from forewarn.service.store.database import NotFound, survivor_of, tuples
from forewarn.service.store.scores import OF_LIVE_MODELS
from forewarn.service.store.stays import discharged


class Present(NamedTuple):
    """The time now, by which data grows old and stays end."""

    now: int  # FOREVER where each entity has a clock of its own
    pace: float | None = None  # of such clocks, in ticks a second

    @property
    def age(self) -> str:
        """The ticks since the entity `e` was last heard."""
        if self.pace is None:
            return f"max({self.now:d} - e.last, 0)"
        return f"CAST(({time.time():f} - e.heard) * {self.pace:f} AS INTEGER)"


def named(db: Connection, name: str) -> Row:
    """Or the one into which it was merged."""
    query = "SELECT * FROM entities WHERE name = ?"
    if entity := db.execute(query, [survivor_of(db, name)]).fetchone():
        return entity
    raise NotFound(f"There is no entity {name!r}.")


def with_ids(db: Connection, ids: list[int]) -> list[Row]:
    query = "SELECT * FROM entities WHERE id IN (SELECT value FROM json_each(?))"
    return db.execute(query, [json.dumps(ids)]).fetchall()


def lasts(db: Connection, ids: list[int]) -> dict[int, int]:
    """When the latest row of each became known, if it has a timed one."""
    query = """SELECT id, last FROM entities
               WHERE id IN (SELECT value FROM json_each(?)) AND last IS NOT NULL"""
    return dict(tuples(db, query, json.dumps(ids)))


def count(db: Connection) -> int:
    return db.execute("SELECT count(*) FROM entities").fetchone()[0]


def have_rows(db: Connection, count: int) -> bool:
    """Whether at least so many have a timed row."""
    query = "SELECT 1 FROM entities WHERE last IS NOT NULL LIMIT 1 OFFSET ?"
    return bool(tuples(db, query, count - 1))


def totals(db: Connection) -> tuple[int, int | None]:
    """The number of events, and when the latest became known."""
    return tuples(db, "SELECT ifnull(sum(events), 0), max(last) FROM entities")[0]


def delete(db: Connection, entity: int) -> None:
    """Triggers delete its rows in the other tables."""
    db.execute("DELETE FROM entities WHERE id = ?", [entity])


def mark_reporting(db: Connection, heard: list[tuple[int, ...]]) -> list[Row]:
    """Given pairs of entity and time, expect more from the entities whose latest time that is.

    Returns the ids of those that were new or silent.
    """
    return db.execute(
        """UPDATE entities SET awaited = 1 FROM json_each(?) AS heard
           WHERE entities.id = json_extract(heard.value, '$[0]') AND NOT awaited
           AND last = json_extract(heard.value, '$[1]') RETURNING entities.id""",
        [json.dumps(heard)],
    ).fetchall()


def count_reporting(db: Connection, since: int) -> int:
    return tuples(db, "SELECT count(*) FROM entities WHERE last >= ?", since)[0][0]


def overdue(
    db: Connection, present: Present, after: int, only_scored: bool, limit: int
) -> list[Row]:
    """Reporting entities with no row for longer than `after`, each with that `age`."""
    query = f"""SELECT *, {present.age} AS age FROM entities e
                WHERE awaited AND age > ? AND (NOT ? OR EXISTS (SELECT 1 {OF_LIVE_MODELS}))
                AND NOT {discharged(present.now)} LIMIT ?"""
    return db.execute(query, [after, only_scored, limit]).fetchall()


def mark_silent(db: Connection, entity: Row) -> bool:
    """False if it has sent rows, or been marked silent, since `entity` was read."""
    query = "UPDATE entities SET awaited = 0 WHERE id = ? AND awaited AND last = ?"
    return db.execute(query, [entity["id"], entity["last"]]).rowcount > 0


def examine_again(db: Connection, ids: list[int], delay: float) -> None:
    """Have these entities examined for transitions again, `delay` seconds from now."""
    query = "UPDATE entities SET examined_on = NULL, unsettled_until = ? WHERE id = ?"
    db.executemany(query, [(time.time() + delay, entity) for entity in ids])


def to_examine(
    db: Connection, now: int, today: int, begun_by: int, min_events: int, limit: int
) -> list[Row]:
    """Those with enough history that are not yet examined today, the longest waiting first.

    A silent entity has nothing new, so it is not examined again.
    """
    return db.execute(
        f"""SELECT * FROM entities e WHERE first <= ? AND events >= ?
            AND (examined_on IS NULL OR (examined_on < ? AND awaited)) AND unsettled_until <= ?
            AND NOT {discharged(now)} ORDER BY examined_on LIMIT ?""",
        [begun_by, min_events, today, time.time(), limit],
    ).fetchall()


def longest_reporting(db: Connection, begun_by: int, limit: int) -> list[Row]:
    query = "SELECT * FROM entities WHERE awaited AND first <= ? ORDER BY first, id LIMIT ?"
    return db.execute(query, [begun_by, limit]).fetchall()


def mark_examined(db: Connection, entity: Row, today: int) -> bool:
    """False if it has been deleted, or got rows for past days, since `entity` was read."""
    query = "UPDATE entities SET examined_on = ? WHERE id = ? AND unsettled_until = ?"
    return db.execute(query, [today, entity["id"], entity["unsettled_until"]]).rowcount > 0
