"""Receivers of webhooks, and what is owed to them. Triggers on `items` fill the outbox."""

import json
import time
from datetime import datetime
from sqlite3 import Connection, Row
from typing import Annotated

from pydantic import BaseModel, Field

from forewarn.service.store.database import Conflict, NotFound, tuples
from forewarn.service.store.stays import LATEST_STAY, discharged

_OVERDUE = 60  # seconds after which a notification counts as failing, though no attempt has failed


class Receiver(BaseModel):
    id: int
    origin: Annotated[str, Field(description="The rest of its URL may be secret.")]
    active: Annotated[bool, Field(description="False if the monitor was started without it.")]
    failing: bool
    waiting: Annotated[int, Field(description="Notifications that it has not taken yet.")]
    waiting_since: datetime | None
    error: Annotated[str | None, Field(description="Why the latest of them failed.")]
    delivered: int
    failures: Annotated[int, Field(description="Attempts that have failed, ever.")]
    last_delivered: datetime | None


def set_receivers(db: Connection, origins: dict[str, str]) -> list[int]:
    """Given each URL's digest and origin, make just these active, and return their ids.

    Where one goes and one comes, an address has changed, and the new one gets what was owed.
    """
    known = dict(tuples(db, "SELECT digest, active FROM receivers"))
    gone = [digest for digest, active in known.items() if active and digest not in origins]
    new = [digest for digest in origins if digest not in known]
    if len(gone) == len(new) == 1:
        db.execute("UPDATE receivers SET digest = ? WHERE digest = ?", [*new, *gone])
    db.execute("UPDATE receivers SET active = 0")
    db.executemany(
        """INSERT INTO receivers (digest, origin, active) SELECT ?1, ?2, 1
           WHERE NOT EXISTS (SELECT 1 FROM receivers WHERE digest = ?1)""",
        origins.items(),
    )
    query = "UPDATE receivers SET active = 1, origin = ?2 WHERE digest = ?1 RETURNING id"
    ids = [tuples(db, query, *each)[0][0] for each in origins.items()]
    db.execute("DELETE FROM receivers WHERE NOT active AND id NOT IN (SELECT receiver FROM outbox)")
    db.execute("UPDATE outbox SET due = 0")  # a restart often follows a repair
    return ids


def await_open_items(db: Connection, left_by: int) -> None:
    """Have those escalate that were raised with no receiver, unless their patient is long gone.

    That is discharged by `left_by` or, with no stay, not heard for a week.
    """
    db.execute(
        f"""INSERT OR IGNORE INTO untaken SELECT i.id, raised FROM items i
            LEFT JOIN entities e ON e.id = i.entity {LATEST_STAY}
            WHERE status = 'open' AND escalated IS NULL AND NOT {discharged(left_by)}
            AND (s.start IS NOT NULL OR ifnull(heard > ?, 1))""",
        [time.time() - 7 * 86400],
    )


def receivers(db: Connection) -> list[Receiver]:
    query = """SELECT r.*, count(o.id) AS waiting, min(made) AS waiting_since,
               ifnull(max(NOT active OR attempts OR made < ?), 0) AS failing,
               (SELECT error FROM outbox WHERE receiver = r.id AND attempts
                ORDER BY due DESC LIMIT 1) AS error
               FROM receivers r LEFT JOIN outbox o ON receiver = r.id
               GROUP BY r.id HAVING active OR waiting"""
    return [Receiver(**row) for row in db.execute(query, [time.time() - _OVERDUE])]


def next_due(db: Connection, receiver: int) -> Row | None:
    """Alarms first, and then the least tried, so that one that is refused holds up no other."""
    query = """SELECT * FROM outbox WHERE receiver = ? AND due <= ?
               ORDER BY is_alarm DESC, attempts, id LIMIT 1"""
    return db.execute(query, [receiver, time.time()]).fetchone()


def place(db: Connection, item: int, now: int) -> Row:
    """The `ward` and `bed` of its entity, and whether that is `discharged`."""
    query = f"""SELECT iif(gone, NULL, ward) AS ward, iif(gone, NULL, bed) AS bed,
                gone AS discharged
                FROM (SELECT ward, bed, {discharged(now)} AS gone FROM items i
                      LEFT JOIN entities e ON e.id = i.entity {LATEST_STAY} WHERE i.id = ?)"""
    return db.execute(query, [item]).fetchone()


def mark_delivered(db: Connection, notification: Row) -> None:
    keys = notification["id"], notification["webhook_id"]
    db.execute("DELETE FROM outbox WHERE id = ? AND webhook_id = ?", keys)
    query = "UPDATE receivers SET delivered = delivered + 1, last_delivered = ? WHERE id = ?"
    db.execute(query, [time.time(), notification["receiver"]])


def has_failed(db: Connection, receiver: int) -> bool:
    query = "SELECT 1 FROM outbox WHERE receiver = ? AND attempts LIMIT 1"
    return bool(tuples(db, query, receiver))


def mark_failed(db: Connection, notification: Row, error: str, wait: float) -> None:
    db.execute(
        """UPDATE outbox SET attempts = attempts + 1, error = ?, due = ?
           WHERE id = ? AND webhook_id = ?""",
        [error, time.time() + wait, notification["id"], notification["webhook_id"]],
    )
    query = "UPDATE receivers SET failures = failures + 1 WHERE id = ?"
    db.execute(query, [notification["receiver"]])


def untaken(db: Connection, seconds: float, limit: int) -> list[int]:
    """Items that have been open for so long, and are not escalated yet."""
    query = "SELECT item FROM untaken WHERE since <= ? ORDER BY since LIMIT ?"
    return [item for (item,) in tuples(db, query, time.time() - seconds, limit)]


def escalate(db: Connection, items: list[int]) -> None:
    among, values = "IN (SELECT value FROM json_each(?1))", [json.dumps(items), time.time()]
    db.execute(
        f"""INSERT INTO outbox (receiver, item, event, is_alarm, made)
            SELECT r.id, i.id, 'escalated', kind = 'alarm', ?2 FROM items i, receivers r
            WHERE active AND i.id {among}""",
        values,
    )
    db.execute(f"UPDATE items SET escalated = ?2 WHERE id {among}", values)
    db.execute(f"DELETE FROM untaken WHERE item {among}", values[:1])


def hand_over(db: Connection, receiver: int, heir: int | None) -> int:
    """Give what a removed receiver is owed to an active one, or to nobody. Returns how much."""
    listed = {each.id: each for each in receivers(db)}
    if missing := {receiver, receiver if heir is None else heir} - listed.keys():
        raise NotFound(f"There is no receiver {min(missing)}.")
    if listed[receiver].active:
        raise Conflict(f"Receiver {receiver} is in use. Start the monitor without it first.")
    if heir is not None and not listed[heir].active:
        raise Conflict(f"Receiver {heir} was removed. Choose one that is in use.")
    if heir is None:
        db.execute("DELETE FROM outbox WHERE receiver = ?", [receiver])
    else:
        query = "UPDATE outbox SET receiver = ?, attempts = 0, due = 0 WHERE receiver = ?"
        db.execute(query, [heir, receiver])
    db.execute("DELETE FROM receivers WHERE id = ?", [receiver])
    return listed[receiver].waiting
