"""A large batch is accepted in one short write, and then stored a slice at a time."""

from collections.abc import Iterable
from sqlite3 import Connection

import polars as pl


def add(db: Connection, slices: Iterable[pl.DataFrame]) -> None:
    packed = (rows.write_ipc(None, compression="lz4").getvalue() for rows in slices)
    db.executemany("INSERT INTO backlog (rows) VALUES (?)", zip(packed))


def take(db: Connection) -> pl.DataFrame | None:
    """Remove the first slice, and return it."""
    query = "DELETE FROM backlog WHERE id = (SELECT min(id) FROM backlog) RETURNING rows"
    found = db.execute(query).fetchall()
    return pl.read_ipc(found[0][0]) if found else None
