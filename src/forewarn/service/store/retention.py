"""Who is past the retention period, and erasing them a part at a time."""

from sqlite3 import Connection, Row
from typing import NamedTuple

from forewarn.service.store.database import tuples
from forewarn.service.store.stays import LATEST_STAY


class Cutoff(NamedTuple):
    """Whoever has shown no sign since these is due."""

    time: int  # by the feed's clock or, with a `pace`, in seconds by this machine's
    seq: int  # of the first row that arrived lately, whatever its date
    received: float  # the same for rows kept aside
    pace: float | None = None  # in ticks a second, where each entity has a clock of its own


def due(db: Connection, cutoff: Cutoff, entity: int | None = None) -> list[Row]:
    """Each with when it was last `seen`. Someone known only by an outcome needs no discharge."""
    outcome = "(SELECT max(time) FROM outcomes WHERE entity = e.id)"
    left = f'max(s."end", ifnull(last, s."end"), ifnull({outcome}, s."end"))'
    quiet = "last <= ?1"  # rules out most, before their stays are looked up
    if cutoff.pace is not None:
        outcome = "(SELECT max(received) FROM outcomes WHERE entity = e.id)"
        quiet = "heard <= ?1"
        left = f'heard + max(s."end" - last, 0) / {cutoff.pace:f}'
    sending = "EXISTS (SELECT 1 FROM events WHERE entity = e.id AND seq >= ?2)"
    return db.execute(
        f"""SELECT id, name, iif(events OR s.start IS NOT NULL, {left}, {outcome}) AS seen
            FROM entities e {LATEST_STAY} WHERE {"id = ?4" if entity else "?4 IS NULL"}
            AND ifnull({quiet}, 1)
            AND iif(seen <= ?1, NOT {sending}, 0) AND NOT EXISTS (SELECT 1 FROM backlog)
            AND name NOT IN (SELECT entity FROM rejected WHERE received > ?3 AND entity NOT NULL)
            LIMIT 500""",
        [cutoff.time, cutoff.seq, cutoff.received, entity],
    ).fetchall()


def erase_unclaimed(db: Connection, received: float, most: int) -> int:
    """Rows kept aside before then that name no entity, and so would never go with one."""
    return db.execute(
        """DELETE FROM rejected WHERE id IN (
               SELECT id FROM rejected r WHERE received <= ? AND NOT EXISTS (
                   SELECT 1 FROM entities WHERE name =
                   ifnull((SELECT survivor FROM merged_ids WHERE name = r.entity), r.entity)
               ) LIMIT ?
           )""",
        [received, most],
    ).rowcount


def latest_times(db: Connection, count: int) -> list[int]:
    """Of the entities heard last. `last` itself may be an `available` that this machine gave."""
    query = """SELECT (SELECT max(time) FROM events WHERE entity = id) AS latest FROM (
                   SELECT id FROM entities WHERE last NOT NULL AND events
                   ORDER BY last DESC LIMIT ?
               ) ORDER BY latest DESC"""
    return [last for (last,) in tuples(db, query, count)]


def first_arrival(db: Connection, since: int, until: int) -> int | None:
    """The `seq` of the first row to arrive among those dated between these times."""
    query = """SELECT min(seq) FROM entities CROSS JOIN events ON entity = id
               WHERE last > ?1 AND time > ?1 AND time <= ?2"""
    return tuples(db, query, since, until)[0][0]


def trim(db: Connection, entity: int, most: int) -> int:
    """Delete at most so many of its oldest events and scores, and return their number."""
    events = db.execute(
        """DELETE FROM events WHERE entity = ?1 AND (time, seq) IN
           (SELECT time, seq FROM events WHERE entity = ?1 LIMIT ?2)""",
        [entity, most],
    ).rowcount
    db.execute("UPDATE entities SET events = events - ? WHERE id = ?", [events, entity])
    scores = db.execute(
        """DELETE FROM score_log WHERE entity = ?1 AND (model, time) IN
           (SELECT model, time FROM score_log WHERE entity = ?1 LIMIT ?2)""",
        [entity, most - events],
    ).rowcount
    return events + scores
