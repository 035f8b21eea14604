"""Every stored row, with names in place of ids."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection, Error
from typing import Any

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.base.errors import DataError
from forewarn.service.store.database import connect, schema_version, tuples
from forewarn.service.store.events import NO_TIME
from forewarn.service.store.schema import MIGRATIONS

_PIECE = 5000  # rows, which take a few milliseconds to turn into a table


@contextmanager
def snapshot(path: Path) -> Iterator[Connection]:
    """Of a database that a monitor may be writing."""
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the path.", source=str(path))
    try:
        with closing(connect(path)) as db:
            db.execute("BEGIN")
            if schema_version(db) < len(MIGRATIONS):
                raise DataError(
                    "it is empty, or of an earlier release. Start the monitor on it once"
                )
            yield db
    except (Error, DataError) as error:
        raise DataError(f"Cannot read {path}: {error}.", source=str(path)) from None


def attribute_names(db: Connection) -> list[str]:
    query = """SELECT DISTINCT key FROM events, json_each(attributes)
               WHERE attributes IS NOT NULL ORDER BY key"""
    return [name for (name,) in tuples(db, query)]


def events(db: Connection) -> Iterator[pl.DataFrame]:
    """Rows at one time stay in their order of arrival."""
    query = f"""SELECT e.name, nullif(time, {NO_TIME}), v.name, value, text, "end", available,
                utc_offset * {TICKS}, attributes FROM events CROSS JOIN entities e ON e.id = entity
                CROSS JOIN variables v ON v.id = variable ORDER BY entity, time, seq"""
    schema = {
        "time": pl.Int64, "variable": pl.String, "value": pl.Float64, "text": pl.String,
        "end": pl.Int64, "available": pl.Int64, "offset": pl.Int64, "attributes": pl.String,
    }  # fmt: skip
    return _pieces(db, query, schema)


def stays(db: Connection) -> Iterator[pl.DataFrame]:
    query = 'SELECT name, start, "end", ward, bed FROM stays JOIN entities ON id = entity'
    schema = {"start": pl.Int64, "end": pl.Int64, "ward": pl.String, "bed": pl.String}
    return _pieces(db, query, schema)


def outcomes(db: Connection, name: str) -> Iterator[pl.DataFrame]:
    query = "SELECT e.name, time FROM outcomes o JOIN entities e ON id = entity WHERE o.name = ?"
    return _pieces(db, query, {"time": pl.Int64}, name)


def _pieces(
    db: Connection, query: str, schema: dict[str, Any], *values: object
) -> Iterator[pl.DataFrame]:
    with closing(db.cursor()) as cursor:
        cursor.row_factory = None
        cursor.execute(query, values)
        while rows := cursor.fetchmany(_PIECE):
            yield pl.DataFrame(rows, {"entity": pl.String, **schema}, orient="row")
