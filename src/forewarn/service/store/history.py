"""An entity's rows by the day on which they became known, and the summaries of its closed days."""

import json
from operator import itemgetter
from sqlite3 import Connection
from typing import NamedTuple

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.changes.log.condensed import DaySummaries
from forewarn.service.store.columns import NO_TIME
from forewarn.service.store.database import Database, tuples
from forewarn.service.store.events import KNOWN

_ROWS = {
    "seq": pl.Int64, "time": pl.Int64, "available": pl.Int64, "utc_offset": pl.Int64,
    "variable": pl.Int32, "value": pl.Float64, "text": pl.String, "end": pl.Int64,
    "attributes": pl.String,
}  # fmt: skip


class Span(NamedTuple):
    """As in the table `spans`."""

    first_day: int
    stop_day: int
    stored: int
    stored_before: int | None
    overlaps: list[list[float]]
    summaries: DaySummaries


def rows_known(db: Connection, entity: int, local: range, margin: int) -> pl.DataFrame:
    """Those that became known within these ticks of local time, in the order of their arrival.

    No offset from UTC is as large as `margin`.
    """
    rows = f"""SELECT {", ".join(f'"{name}"' for name in _ROWS)} FROM events {{}} WHERE entity = ?1
        AND {KNOWN} + utc_offset * {TICKS} BETWEEN ?2 AND ?3 AND time > {NO_TIME}"""
    query = f"""{rows.format("")} AND time BETWEEN ?2 - ?4 AND ?3 + ?4 AND {KNOWN} = time
        UNION ALL {rows.format("INDEXED BY events_known_later")}
        AND available BETWEEN ?2 - ?4 AND ?3 + ?4 AND available > time"""
    found = tuples(db, query, entity, local.start, local.stop - 1, margin)
    columns = [list(map(itemgetter(at), found)) for at in range(len(_ROWS))]  # quicker than by row
    return pl.DataFrame(columns, _ROWS, orient="col").sort("seq")


def rows_by_day(db: Connection, entity: int, days: range) -> list[tuple[int, int]]:
    """Each day on which it has rows, in order, with their number."""
    query = """WITH RECURSIVE days (day) AS
               (SELECT ?2 UNION ALL SELECT day + 1 FROM days WHERE day < ?3)
               SELECT day, events FROM days CROSS JOIN activity USING (day)
               WHERE entity = ?1 AND day < ?3 ORDER BY day"""
    return tuples(db, query, entity, days.start, days.stop)


def spans(db: Connection, entity: int) -> dict[int, Span]:
    """By their `stop_day`."""
    query = """SELECT first_day, stop_day, stored, stored_before, overlaps, events, pairs, readings
               FROM spans WHERE entity = ?"""
    return {
        row[1]: Span._make(
            [*row[:4], json.loads(row[4]), DaySummaries._make(map(pl.read_ipc_stream, row[5:]))]
        )
        for row in tuples(db, query, entity)
    }


def rows_of(db: Connection, entity: int, span: Span) -> pl.DataFrame:
    query = "SELECT rows FROM spans WHERE entity = ? AND stop_day = ?"
    return pl.read_ipc_stream(tuples(db, query, entity, span.stop_day)[0][0])


def keep(database: Database, entity: int, span: Span, rows: pl.DataFrame) -> None:
    """In a write of its own, and not if the entity has been deleted meanwhile."""
    packed = rows.write_ipc_stream(None, compression="zstd")
    tables = [each.write_ipc_stream(None) for each in span.summaries]
    blobs = [each.getvalue() for each in (*tables, packed)]
    with database.writing() as db:
        db.execute(
            """INSERT OR REPLACE INTO spans (entity, first_day, stop_day, stored, stored_before,
               overlaps, events, pairs, readings, rows)
               SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM entities WHERE id = ?1""",
            [entity, *span[:4], json.dumps(span.overlaps), *blobs],
        )
