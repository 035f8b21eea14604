"""What it takes to judge a model, as tables. The large ones are read for a range of entities."""

import json
from sqlite3 import Connection
from typing import Any

import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.service.store.database import tuples
from forewarn.service.store.events import KNOWN, NO_TIME
from forewarn.service.store.stays import rows_go_on

_SCORE = {"time": pl.Int64, "moment": pl.Int64, "score": pl.Float64, "alarm": pl.Int64}
_READING = {
    "time": pl.Int64, "variable": pl.Int64, "value": pl.Float64, "text": pl.String,
    "end": pl.Int64, "available": pl.Int64,
}  # fmt: skip


def _table(db: Connection, query: str, schema: dict[str, Any], *values: object) -> pl.DataFrame:
    return pl.DataFrame(tuples(db, query, *values), {"entity": pl.Int64, **schema}, orient="row")


def entities(db: Connection) -> pl.DataFrame:
    schema = {"first": pl.Int64, "last": pl.Int64, "heard": pl.Float64}
    return _table(db, "SELECT id, first, last, heard FROM entities ORDER BY id", schema)


def stays(db: Connection) -> pl.DataFrame:
    """With those whose admission was not sent, which begin at their first row."""
    query = f"""SELECT entity, start, "end" FROM stays UNION ALL
        SELECT entity,
            (SELECT min(time) FROM events WHERE entity = stay.entity AND time > stay."end"), NULL
        FROM (SELECT *, lead(start, 1, {FOREVER}) OVER (PARTITION BY entity ORDER BY start) AS next
              FROM stays) stay
        WHERE {rows_go_on("stay.next")}"""
    return _table(db, query, {"start": pl.Int64, "end": pl.Int64})


def landmarks(db: Connection, span: int, low: int, high: int) -> pl.DataFrame:
    """Enough of the times of each entity's rows to show every gap that is longer than `span`."""
    query = f"""WITH RECURSIVE marks (entity, time) AS (
            SELECT id, (SELECT min(time) FROM events WHERE entity = id AND time > {NO_TIME})
            FROM entities WHERE id BETWEEN ?2 AND ?3
            UNION ALL SELECT entity, ifnull(
                (SELECT max(time) FROM events
                 WHERE entity = m.entity AND time > m.time AND time <= m.time + ?1),
                (SELECT min(time) FROM events WHERE entity = m.entity AND time > m.time)
            ) FROM marks m WHERE time IS NOT NULL
        ) SELECT * FROM marks WHERE time IS NOT NULL"""
    return _table(db, query, {"time": pl.Int64}, span, low, high)


def visits(db: Connection, low: int, high: int) -> pl.DataFrame:
    query = f"""SELECT DISTINCT entity, {KNOWN} FROM events
                WHERE entity BETWEEN ? AND ? AND time > {NO_TIME}"""
    return _table(db, query, {"time": pl.Int64}, low, high)


def readings(db: Connection, variables: list[int], low: int, high: int) -> pl.DataFrame:
    query = f"""SELECT entity, nullif(time, {NO_TIME}), variable, value, text, "end", available
                FROM events WHERE entity BETWEEN ? AND ?
                AND variable IN ({", ".join(map(str, variables))})"""
    return _table(db, query, _READING, low, high)


def variable_ids(db: Connection, names: list[str]) -> dict[int, str]:
    query = "SELECT id, name FROM variables WHERE name IN (SELECT value FROM json_each(?))"
    return dict(tuples(db, query, json.dumps(names)))


def score_log(db: Connection, model: int, low: int, high: int) -> pl.DataFrame:
    """Each score, with the `time` when it was given and the `moment` that it was for.

    It fetches one row for each entity, since each fetch may wait for intake's thread.
    """
    query = """SELECT id, json_group_array(given), json_group_array(time),
               json_group_array(score), json_group_array(alarm)
               FROM entities CROSS JOIN score_log ON entity = id AND model = ?
               WHERE id BETWEEN ? AND ? GROUP BY id"""
    packed = _table(db, query, dict.fromkeys(_SCORE, pl.String), model, low, high)
    lists = (pl.col(name).str.json_decode(pl.List(kind)) for name, kind in _SCORE.items())
    log = packed.with_columns(lists).explode(*_SCORE).cast({"alarm": pl.Boolean})
    return log.sort("entity", "time", "moment")


def scored_until(db: Connection, model: int) -> pl.DataFrame:
    query = "SELECT entity, scored_at FROM scores WHERE model = ?"
    return _table(db, query, {"scored_at": pl.Int64}, model)


def waits(db: Connection, model: int) -> pl.DataFrame:
    """Each of the model's items, with the seconds from raising it to its first review, if any."""
    query = """SELECT entity, time,
               (SELECT max(min(made) - raised, 0) FROM reviews WHERE item = i.id)
               FROM items i WHERE model = ? AND kind = 'alarm'"""
    return _table(db, query, {"time": pl.Int64, "wait": pl.Float64}, model)
