"""Two entities that turn out to be one patient."""

from sqlite3 import Connection, Row

from forewarn.base.clock import TICKS
from forewarn.changes.log.history import DAY
from forewarn.events.standards.revisions import WITHDRAWN
from forewarn.service.store import inbox
from forewarn.service.store.database import tuples
from forewarn.service.store.events import KNOWN, NO_TIME

# Every table that names an entity by its id, so that one which is added later is not forgotten.
_TABLES = """SELECT t.name FROM sqlite_master t JOIN pragma_table_info(t.name) c
             WHERE t.type = 'table' AND c.name = 'entity' AND c.type = 'INTEGER'
             AND t.name != 'audit'"""


def redirect(db: Connection, old: str, survivor: str) -> None:
    """From now on the old name stands for the survivor's, as do those that stood for it."""
    db.execute("UPDATE merged_ids SET survivor = ?2 WHERE survivor = ?1", [old, survivor])
    db.execute("INSERT OR REPLACE INTO merged_ids VALUES (?, ?)", [old, survivor])
    db.execute("DELETE FROM merged_ids WHERE name = ?", [survivor])


def is_entity(db: Connection, name: str) -> bool:
    return bool(tuples(db, "SELECT 1 FROM entities WHERE name = ?", name))


def merge(db: Connection, old: Row, survivor: Row) -> None:
    """Where both have a fact, a reading of one time or a score, the survivor's stands.

    A result that was withdrawn from the survivor gives way, since it may have been filed anew.
    """
    ids = [old["id"], survivor["id"]]
    _drop_shared(db, ids[1], ids[0], only_withdrawn=True)
    _drop_shared(db, ids[0], ids[1], only_withdrawn=False)
    db.execute(
        """DELETE FROM results WHERE entity = ?2 AND json_array_length(result, '$[2]') = 0
           AND (time, key) IN (SELECT time, key FROM results WHERE entity = ?1)""",
        ids,
    )
    db.execute(
        """UPDATE scores SET alarmed_at = other.alarmed_at FROM scores other
           WHERE other.entity = ?1 AND scores.entity = ?2 AND scores.model = other.model
           AND other.alarmed_at >= ifnull(scores.alarmed_at, other.alarmed_at)""",
        ids,
    )
    db.execute(
        """UPDATE activity SET events = activity.events + other.events FROM activity other
           WHERE other.entity = ?1 AND activity.entity = ?2 AND activity.day = other.day""",
        ids,
    )
    timed = [each for each in (old, survivor) if each["last"] is not None]
    latest = max(timed, key=lambda each: (each["last"], each["awaited"]), default=survivor)
    query = "SELECT id FROM entities WHERE id IN (?, ?) AND id != ?"
    inbox.end_silences(db, db.execute(query, [*ids, latest["id"]]).fetchall())
    for (table,) in tuples(db, _TABLES):
        db.execute(f"UPDATE OR IGNORE {table} SET entity = ?2 WHERE entity = ?1", ids)
    db.execute(
        """UPDATE rejected SET entity = ?2, event = json_set(event, '$.entity', ?3)
           WHERE entity = ?1""",
        [old["name"], survivor["name"], survivor["id"]],
    )
    db.execute(
        """UPDATE entities SET events = (SELECT count(*) FROM events WHERE entity = ?1), first = ?2,
           last = ?3, heard = ?4, awaited = ?5, examined_on = NULL WHERE id = ?1""",
        [
            survivor["id"], min((each["first"] for each in timed), default=None),
            *(latest[name] for name in ("last", "heard", "awaited")),
        ],
    )  # fmt: skip
    db.execute("DELETE FROM entities WHERE id = ?", [old["id"]])


def _drop_shared(db: Connection, entity: int, other: int, only_withdrawn: bool) -> None:
    """Delete the entity's readings where the other has one of the same time and variable."""
    same = "(kept.time, kept.variable) = (events.time, events.variable)"
    latest = f"""SELECT text FROM events kept WHERE kept.entity = ?1 AND {same}
                 ORDER BY {KNOWN} DESC, seq DESC"""
    query = f"""DELETE FROM events WHERE entity = ?1 AND (NOT ?3 OR ({latest}) = ?4)
                AND EXISTS (SELECT 1 FROM events kept WHERE kept.entity = ?2 AND {same})
                RETURNING time, {KNOWN} + utc_offset * {TICKS}"""
    dropped = tuples(db, query, entity, other, only_withdrawn, WITHDRAWN)
    db.executemany(
        "UPDATE activity SET events = events - 1 WHERE entity = ? AND day = ?",
        [(entity, local // DAY) for time, local in dropped if time > NO_TIME],
    )
    db.execute("DELETE FROM activity WHERE entity = ? AND events = 0", [entity])
