"""Events, and the batches that brought them.

A correction is a new row beside the old one, so a risk at any earlier time stays as it was.
"""

import json
import time
from hashlib import sha256
from sqlite3 import Connection, Row
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS
from forewarn.service.store.columns import NO_TIME, run_starts, ticks
from forewarn.service.store.database import Conflict, set_setting, setting, tuples

# When a timed row became known: `forewarn.events.known_at` in SQL, held equal to it by a test.
KNOWN = "max(time, ifnull(available, time))"


class Idempotency(NamedTuple):
    """Hashes of a request's Idempotency-Key and of its body, which identify a retry."""

    key: str | None = None
    body: str | None = None

    @classmethod
    def of(cls, key: str | None, body: bytes) -> "Idempotency":
        return cls(sha256(key.encode()).hexdigest(), sha256(body).hexdigest()) if key else cls()


def stored_before(db: Connection, request: Idempotency) -> int | None:
    """The number of rows that an earlier request with this key stored, if there was one."""
    earlier = db.execute("SELECT * FROM batches WHERE key = ?", [request.key]).fetchone()
    if earlier and earlier["digest"] != request.body:
        raise Conflict("This Idempotency-Key came with other rows. Give each batch its own.")
    return earlier and earlier["stored"]


def last_received(db: Connection) -> float | None:
    batch = db.execute("SELECT received FROM batches ORDER BY id DESC").fetchone()
    return batch and batch[0]


def add_batch(db: Connection, request: Idempotency, stored: int) -> None:
    db.execute(
        "INSERT INTO batches (key, digest, received, stored) VALUES (?, ?, ?, ?)",
        [*request, time.time(), stored],
    )


def next_seq(db: Connection) -> int:
    return setting(db, "next seq") or 0


def append(db: Connection, rows: pl.DataFrame) -> None:
    """Store a batch from `intake.to_rows`, and update the counts by entity and by day."""
    first_seq = next_seq(db)
    set_setting(db, "next seq", first_seq + cast(int, rows["seq"].max()) + 1)
    columns = ["entity", "time", "seq", "variable", "value", "text", "end", "available"]
    db.executemany(
        f"INSERT INTO events VALUES (?, ?, ? + {first_seq:d}, ?, ?, ?, ?, ?, ?, ?)",
        zip(
            *(rows[name].to_list() for name in [*columns, "utc_offset", "attributes"]), strict=True
        ),
    )
    entities, known, days = rows["entity"].to_numpy(), ticks(rows, "known"), ticks(rows, "day")
    starts = run_starts(entities)
    firsts = np.minimum.reduceat(np.where(known > NO_TIME, known, FOREVER), starts)
    counts = entities[starts], np.diff(starts, append=len(known))
    first, last = f"nullif(?3, {FOREVER})", f"nullif(?4, {NO_TIME})"
    db.executemany(
        f"""UPDATE entities SET events = events + ?2,
           heard = iif({last} >= ifnull(last, ?4), {time.time():f}, heard),
           first = coalesce(min(first, ?3), {first}), last = coalesce(max(last, ?4), {last})
           WHERE id = ?1""",
        np.stack([*counts, firsts, np.maximum.reduceat(known, starts)], 1).tolist(),
    )
    starts = run_starts(entities, days)
    active = np.stack([days[starts], entities[starts], np.diff(starts, append=len(days))], 1)
    db.executemany(
        """INSERT INTO activity VALUES (?, ?, ?)
           ON CONFLICT (day, entity) DO UPDATE SET events = events + excluded.events""",
        active[days[starts] > NO_TIME].tolist(),
    )


class WindowQuery:
    """An entity's rows of some variables between two times, with its fixed facts.

    Rows of the `intervals` are also read from before the window, since they may reach into it.
    With `before_seq`, rows that arrived from then on are left out.
    """

    def __init__(self, variables: list[int], intervals: list[int]) -> None:
        def rows(ids: list[int], times: str) -> str:
            among = ", ".join(map(str, ids))
            return (
                f"FROM events WHERE entity = ?1 AND {times} AND variable IN ({among}) AND seq < ?4"
            )

        parts = [rows(variables, "time BETWEEN ?2 AND ?3"), rows(variables, f"time = {NO_TIME}")]
        if intervals:
            parts.append(rows(intervals, f"time > {NO_TIME} AND time < ?2"))
        times = f'time, ifnull(available, {NO_TIME}), ifnull("end", {NO_TIME})'
        self._sql = " UNION ALL ".join(
            f"SELECT {times}, variable, value, text {part}" for part in parts
        )
        known = rows(variables, f"time > {NO_TIME} AND time <= ?2 AND {KNOWN} <= ?3")
        self._newest_sql = f"SELECT time {known} ORDER BY time DESC LIMIT 1"

    def newest(
        self, db: Connection, entity: int, until: int, now: int, before_seq: int = FOREVER
    ) -> int:
        """The latest time up to `until` of a row known by `now`, or else the earliest possible."""
        found = tuples(db, self._newest_sql, entity, until, now, before_seq)
        return found[0][0] if found else NO_TIME + 1

    def columns(
        self, db: Connection, entity: int, since: int, until: int, before_seq: int
    ) -> list[Any]:
        """Time, available, end, variable, value and text."""
        rows = tuples(db, self._sql, entity, since, until, before_seq)
        return list(zip(*rows, strict=True)) or [()] * 6


def at_same_times(db: Connection, keys: list[tuple[int, ...]]) -> list[Row]:
    """Given seq, entity, time and variable: the stored rows that share the last three.

    Each has that `new_seq`, and when it became `known`. The latest known come last.
    """
    return db.execute(
        f"""SELECT json_extract(key.value, '$[0]') AS new_seq, {KNOWN} AS known, events.*
            FROM json_each(?) key CROSS JOIN events
            WHERE entity = json_extract(key.value, '$[1]')
            AND time = json_extract(key.value, '$[2]')
            AND variable = json_extract(key.value, '$[3]') ORDER BY known, seq""",
        [json.dumps(keys)],
    ).fetchall()


def latest_readings(db: Connection, entity: int, limit: int = 2000) -> list[Row]:
    """Each variable's rows at its newest time among the entity's `limit` newest, and fixed facts.

    Those that a correction has `replaced` come after the others.
    """
    newest = "SELECT * FROM events WHERE entity = ?1 ORDER BY time DESC LIMIT ?2"
    return db.execute(
        f"""SELECT v.name, nullif(time, {NO_TIME}) AS time, value, text, "end", replaced FROM (
                SELECT *, rank() OVER (PARTITION BY variable ORDER BY time DESC) AS recency,
                    {KNOWN} < max({KNOWN}) OVER (PARTITION BY variable, time) AS replaced
                FROM (SELECT * FROM ({newest})
                      UNION SELECT * FROM events WHERE entity = ?1 AND time = {NO_TIME})
            ) JOIN variables v ON v.id = variable WHERE recency = 1
            ORDER BY v.name, replaced, "end" IS NULL, seq DESC""",
        [entity, limit],
    ).fetchall()


def utc_offset_at(db: Connection, entity: int, moment: int) -> int:
    """The offset, in ticks, of the entity's latest row up to this moment."""
    query = (
        "SELECT utc_offset FROM events WHERE entity = ? AND time <= ? ORDER BY time DESC LIMIT 1"
    )
    found = tuples(db, query, entity, moment)
    return found[0][0] * TICKS if found else 0


def daily_activity(db: Connection, first: int, stop: int) -> list[tuple[int, int, int]]:
    """Each day that has events, in order, with its numbers of entities and of events."""
    query = (
        "SELECT day, count(*), sum(events) FROM activity WHERE day >= ? AND day < ? GROUP BY day"
    )
    return tuples(db, query, first, stop)


def variable_names(db: Connection, ids: list[int] | None = None) -> list[str]:
    """The names of these variables, or by default of all."""
    if ids is None:
        return [name for (name,) in tuples(db, "SELECT name FROM variables")]
    return [tuples(db, "SELECT name FROM variables WHERE id = ?", each)[0][0] for each in ids]
