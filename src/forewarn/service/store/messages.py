"""What the monitor remembers of HL7 messages and FHIR resources, beside their events."""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from forewarn.events.standards.revisions import Moment, Reading, Result
from forewarn.service.store.database import tuples
from forewarn.service.store.events import KNOWN, NO_TIME

_ID = "(SELECT id FROM entities WHERE name = ?1)"
_KEPT_ASIDE = "FROM rejected WHERE json_valid(cells) AND json_extract(cells, '$.digest') = ?"
_RESULTS = "SELECT e.name, result FROM json_each(?) wanted CROSS JOIN"


class Remembered(NamedTuple):
    address: str
    entity: str | None
    content: Any


def was_stored(db: Connection, digest: bytes) -> bool:
    return bool(tuples(db, "SELECT 1 FROM messages WHERE digest = ?", digest))


def mark_stored(db: Connection, digest: bytes, entity: str | None) -> None:
    """A message that made no entity has stored nothing."""
    db.execute(f"INSERT OR IGNORE INTO messages VALUES (?2, {_ID})", [entity, digest])


def was_kept_aside(db: Connection, digest: str) -> bool:
    return bool(tuples(db, f"SELECT 1 {_KEPT_ASIDE}", digest))


def clear_kept_aside(db: Connection, digest: str) -> None:
    db.execute(f"DELETE {_KEPT_ASIDE}", [digest])


def results_near(db: Connection, results: Sequence[Result], orders: set[str]) -> list[Result]:
    """Those of these orders, all that share a time with them or the `results`, and the facts."""
    query = f"""{_RESULTS} results ON "order" = wanted.value JOIN entities e ON e.id = entity"""
    of_orders = _results(db, query, orders) if orders else []
    query = f"""{_RESULTS} entities e ON e.name = json_extract(wanted.value, '$[0]')
                CROSS JOIN results ON entity = e.id
                AND time = ifnull(json_extract(wanted.value, '$[1]'), {NO_TIME})"""
    places = {each.place for each in (*results, *of_orders)}
    return _results(db, query, places | {(entity, None) for entity, _ in places})


def save_results(db: Connection, results: Iterable[Result]) -> None:
    db.executemany(
        f"""INSERT OR REPLACE INTO results SELECT id, ifnull(?2, {NO_TIME}), ?3, nullif(?4, ''), ?5
            FROM entities WHERE name = ?1""",
        ((*each.place, each.key, each.order, json.dumps(each[1:])) for each in results),
    )


def rows_at(db: Connection, entity: str, time: int) -> list[tuple[str, int]]:
    """The variables that have rows of this time, each with when its latest became known."""
    query = f"""SELECT v.name, max({KNOWN}) FROM events JOIN variables v ON v.id = variable
                WHERE entity = {_ID} AND time = ?2 GROUP BY variable"""
    return tuples(db, query, entity, time)


def remember(db: Connection, resource: Remembered, names: Iterable[str]) -> None:
    """In place of its earlier version. Its entity, if it has one, must exist."""
    address, entity, content = resource
    db.execute("DELETE FROM resources WHERE address = ?", [address])
    db.executemany(
        f"INSERT INTO resources VALUES (?2, ?3, {_ID}, ?4)",
        [(entity, name, address, json.dumps(content)) for name in names],
    )


def recall(db: Connection, name: str) -> list[Remembered]:
    return _remembered(db, "r.name = ?", name)


def resources_of(db: Connection, entity: str, kind: str) -> list[Remembered]:
    return _remembered(db, f"entity = {_ID} AND address GLOB ?2", entity, f"{kind}/*")


def _remembered(db: Connection, where: str, *values: str) -> list[Remembered]:
    query = f"""SELECT address, e.name, content FROM resources r
                LEFT JOIN entities e ON e.id = entity WHERE {where}"""
    return [Remembered(a, e, json.loads(content)) for a, e, content in tuples(db, query, *values)]


def _results(db: Connection, query: str, wanted: Iterable[Any]) -> list[Result]:
    found = []
    for entity, written in tuples(db, query, json.dumps(list(wanted))):
        time, key, readings, known, sent, order, version, *rest, original = json.loads(written)
        time, known, sent = (each and Moment(*each) for each in (time, known, sent))
        readings, original = (tuple(map(Reading._make, each)) for each in (readings, original))
        fields = entity, time, key, readings, known, sent, order, tuple(version), *rest, original
        found.append(Result._make(fields))
    return found
