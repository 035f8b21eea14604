"""Tallies of the models' inputs by hour and by day, and the faults found in them."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

from forewarn.service.store.database import tuples
from forewarn.service.store.inbox import Status

ANY_VARIABLE = 0
FaultKind = Literal["stop", "range", "shift"]


class Fault(NamedTuple):
    id: int
    item: int
    variable: int
    kind: FaultKind
    words: str
    since: int  # these three are hours
    noticed: int
    until: int | None
    name: str  # of the variable
    status: Status  # these two are of the item
    summary: str


def save_tallies(
    db: Connection, hours: Iterable[tuple[Any, ...]], days: Iterable[tuple[Any, ...]]
) -> None:
    """A tally of fewer entities is of only a part of its period, as after a restart."""
    db.executemany(
        """INSERT INTO input_hours VALUES (?1, ?2, ?3)
           ON CONFLICT DO UPDATE SET entities = ?3 WHERE ?3 > entities""",
        hours,
    )
    db.executemany(
        """INSERT INTO input_days VALUES (?1, ?2, ?3, ?4, ?5)
           ON CONFLICT DO UPDATE SET entities = ?3, level = ?4, spread = ?5 WHERE ?3 >= entities""",
        days,
    )


def forget_before(db: Connection, hour: int, day: int) -> None:
    db.execute("DELETE FROM input_hours WHERE hour < ?", [hour])
    db.execute("DELETE FROM input_days WHERE day < ?", [day])


def hours(db: Connection, first: int, last: int) -> list[tuple[int, int, int]]:
    return tuples(db, "SELECT * FROM input_hours WHERE hour BETWEEN ? AND ?", first, last)


def days(db: Connection, variable: int, first: int, stop: int) -> list[tuple[Any, ...]]:
    query = """SELECT day, entities, level, spread FROM input_days
               WHERE variable = ? AND day >= ? AND day < ? ORDER BY day"""
    return tuples(db, query, variable, first, stop)


def add_fault(
    db: Connection, item: int, variable: int, kind: FaultKind, words: str, since: int, noticed: int
) -> None:
    query = "INSERT INTO input_faults VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)"
    db.execute(query, [item, variable, kind, words, since, noticed])


def close_fault(db: Connection, fault: Fault, hour: int) -> None:
    db.execute("UPDATE input_faults SET until = ? WHERE id = ?", [hour, fault.id])


def faults_since(db: Connection, hour: int) -> list[Fault]:
    """Those that go on, or that did so until this hour or later."""
    return _faults(db, "until IS NULL OR until >= ?", hour)


def standing(db: Connection) -> list[Fault]:
    """Those that go on, and that nobody has dismissed."""
    return _faults(db, "until IS NULL AND status != 'dismissed'")


def of_item(db: Connection, item: int) -> list[Fault]:
    return _faults(db, "item = ?", item)


def _faults(db: Connection, where: str, *values: int) -> list[Fault]:
    query = f"""SELECT f.*, name, status, summary FROM input_faults f
                CROSS JOIN items i ON i.id = item CROSS JOIN variables v ON v.id = variable
                WHERE {where}"""
    return sorted(map(Fault._make, tuples(db, query, *values)))
