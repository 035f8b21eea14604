"""Admissions and discharges."""

import json
from sqlite3 import Connection

import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.errors import DataError
from forewarn.events.standards.stays import Stay
from forewarn.service.store.database import ids_of, tuples

# Joins the entity `e` to its latest stay, `s`.
LATEST_STAY = """LEFT JOIN stays s ON s.entity = e.id
                 AND s.start = (SELECT max(start) FROM stays WHERE entity = e.id)"""
PLACE = ("ward", "bed")
_COLUMNS = 'start, "end", ward, bed, visit, told'
_READMITTING = 3  # times with rows after a discharge, which show that an admission was not sent


def rows_go_on(until: str = str(FOREVER)) -> str:
    """A condition on `stay`: the rows between its end and `until` show another admission."""
    later = f"""SELECT DISTINCT time FROM events WHERE entity = stay.entity
                AND time > stay."end" AND time < {until} LIMIT {_READMITTING}"""
    return f"(SELECT count(*) FROM ({later})) = {_READMITTING}"


def discharged(now: int) -> str:
    """A condition on the entity `e`: its latest stay has ended, and its rows have not gone on."""
    return f"""ifnull((
        SELECT stay."end" <= {now:d} AND NOT {rows_go_on()}
        FROM stays stay WHERE stay.entity = e.id ORDER BY stay.start DESC LIMIT 1
    ), 0)"""


def in_ward(parameter: str) -> str:
    """A condition on `ward`. An entity with none shows in every ward, so that none is hidden."""
    return f"({parameter} = '' OR ifnull(ward = {parameter}, 1))"


def wards(db: Connection) -> list[str]:
    query = "SELECT DISTINCT ward FROM stays WHERE ward IS NOT NULL ORDER BY ward"
    return [ward for (ward,) in tuples(db, query)]


def upsert(db: Connection, stays: pl.DataFrame) -> list[int]:
    """Add stays, or end or move those with the same entity and start. Returns the entities."""
    ids = ids_of(db, "entities", stays["entity"].to_list())
    places = (stays[name] if name in stays else [None] * len(ids) for name in PLACE)
    db.executemany(
        """INSERT INTO stays (entity, start, "end", ward, bed) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (entity, start) DO UPDATE
           SET "end" = coalesce(excluded."end", "end"), ward = coalesce(excluded.ward, ward),
           bed = coalesce(excluded.bed, iif(excluded.ward != ward, NULL, bed))""",
        zip(ids, stays["start"], stays["end"], *places, strict=True),
    )
    overlap = """SELECT 1 FROM stays a JOIN stays b ON a.entity = b.entity AND a.start < b.start
                 WHERE a.entity = ? AND (a."end" IS NULL OR b.start < a."end")"""
    for entity, name in dict(zip(ids, stays["entity"], strict=True)).items():
        if db.execute(overlap, [entity]).fetchone():
            raise DataError(
                f"The batch, row {ids.index(entity) + 1}: stays of {name!r} would overlap. "
                "End the earlier one first, or in the same batch."
            )
    return sorted(set(ids))


def of_entity(db: Connection, name: str) -> list[Stay]:
    query = f"""SELECT {_COLUMNS} FROM stays
                WHERE entity = (SELECT id FROM entities WHERE name = ?) ORDER BY start"""
    return list(map(Stay._make, tuples(db, query, name)))


def replace(db: Connection, entity: int, stays: list[Stay]) -> None:
    db.execute("DELETE FROM stays WHERE entity = ?", [entity])
    db.executemany(
        f"INSERT INTO stays (entity, {_COLUMNS}) VALUES ({entity:d}, ?, ?, ?, ?, ?, ?)", stays
    )


def starts(db: Connection, entity: int) -> list[int]:
    return [start for (start,) in tuples(db, "SELECT start FROM stays WHERE entity = ?", entity)]


def never_admitted(db: Connection, entities: list[int]) -> int:
    query = """SELECT count(*) FROM entities e WHERE id IN (SELECT value FROM json_each(?))
               AND NOT EXISTS (SELECT 1 FROM stays WHERE entity = e.id)"""
    return tuples(db, query, json.dumps(entities))[0][0]
