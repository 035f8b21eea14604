"""What each model keeps for an entity: its latest risk and alarm, and a log of its scores."""

import json
from collections.abc import Iterable
from sqlite3 import Connection, Row

from forewarn.service.store.database import tuples
from forewarn.service.store.stays import discharged

# The scores that the live models have given the entity `e`, as `live`, each with its model `m`.
OF_LIVE_MODELS = """FROM scores live JOIN models m ON m.id = live.model
                    WHERE live.entity = e.id AND m.role = 'live' AND live.risk_at IS NOT NULL"""
ANY_HIGH = f"EXISTS (SELECT 1 {OF_LIVE_MODELS} AND live.high)"


def with_entities(db: Connection, model: int, ids: list[int]) -> list[Row]:
    """Each entity, with the model's latest score of it, if any."""
    query = """SELECT e.*, risk_at, scored_at, ifnull(above, 0) AS above, logged, alarmed_at
               FROM entities e LEFT JOIN scores ON entity = e.id AND model = ?
               WHERE e.id IN (SELECT value FROM json_each(?))"""
    return db.execute(query, [model, json.dumps(ids)]).fetchall()


def save(db: Connection, model: int, scores: Iterable[tuple[object, ...]]) -> None:
    """Each has the entity, and then these columns in turn."""
    columns = "risk_at, risk, points, high, doubtful, scored_at, read_at, above, logged"
    db.executemany(
        f"""INSERT INTO scores (model, entity, {columns})
            VALUES ({model:d}, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
            ON CONFLICT DO UPDATE SET ({columns}) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)""",
        scores,
    )


def log(db: Connection, model: int, scores: Iterable[tuple[object, ...]]) -> None:
    """Each has the entity, time, time given, score, points and whether it alarmed."""
    db.executemany(
        f"""INSERT INTO score_log VALUES (?1, {model:d}, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET score = ?4, points = ?5, alarm = alarm OR ?6""",
        scores,
    )


def save_alarm(db: Connection, model: int, entity: int, moment: int) -> None:
    query = "UPDATE scores SET alarmed_at = ? WHERE entity = ? AND model = ?"
    db.execute(query, [moment, entity, model])


def inherit_alarms(db: Connection, model: int, replaced: int | None) -> None:
    """Nobody was told of a model's alarms before it went live, so those must silence nothing."""
    db.execute(
        """UPDATE scores SET above = 0, alarmed_at = (
               SELECT alarmed_at FROM scores old WHERE old.entity = scores.entity AND old.model = ?
           ) WHERE model = ?""",
        [replaced, model],
    )


def unscored(db: Connection, model: int, after: int, limit: int) -> list[tuple[int, int]]:
    """The next entities that have timed rows and no score by the model, each with its last time."""
    query = """SELECT id, last FROM entities e WHERE id > ? AND last IS NOT NULL AND NOT EXISTS
               (SELECT 1 FROM scores WHERE entity = e.id AND model = ?) ORDER BY id LIMIT ?"""
    return tuples(db, query, after, model, limit)


def last_risk(db: Connection, entity: int) -> float | None:
    """By the first live model that has scored it."""
    query = f"""SELECT (SELECT risk {OF_LIVE_MODELS} ORDER BY rank) FROM entities e WHERE id = ?"""
    return tuples(db, query, entity)[0][0]


def outdated(db: Connection, model: int, now: int, age: int, fresh_for: int) -> list[int]:
    """Entities with a risk older than `age` that still have fresh data and are not discharged."""
    query = f"""SELECT id FROM entities e JOIN scores ON entity = e.id AND model = ?
                WHERE scored_at < ? AND last >= ? AND NOT {discharged(now)}"""
    return [entity for (entity,) in tuples(db, query, model, now - age, now - fresh_for)]
