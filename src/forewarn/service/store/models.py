"""The models that run here, and those that once did."""

import time
from datetime import datetime
from sqlite3 import Connection, Row
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from forewarn.service.store.database import tuples

Role = Literal["loading", "shadow", "live", "retired"]
EARLIER_RELEASE = 0  # stands for the model of a database that did not record it


class ModelVersion(BaseModel):
    id: int
    name: str
    role: Role
    digest: Annotated[str, Field(description="SHA-256 of its content.")]
    risk_of: str | None
    deployed: datetime
    went_live: datetime | None
    retired: datetime | None


def add(db: Connection, name: str, digest: str, file: str, risk_of: str | None) -> int:
    query = """INSERT INTO models (name, role, rank, digest, file, risk_of, deployed)
               SELECT ?, 'loading', ifnull(max(rank), 0) + 1, ?, ?, ?, ? FROM models RETURNING id"""
    return tuples(db, query, name, digest, file, risk_of, time.time())[0][0]


def set_role(db: Connection, model: int, role: Role) -> None:
    db.execute(
        """UPDATE models SET role = ?1, retired = iif(?1 = 'retired', ?2, NULL),
           went_live = ifnull(went_live, iif(?1 = 'live', ?2, NULL)) WHERE id = ?3""",
        [role, time.time(), model],
    )


def set_risk_of(db: Connection, model: int, risk_of: str | None) -> None:
    db.execute("UPDATE models SET risk_of = ? WHERE id = ?", [risk_of, model])


def inherit_rank(db: Connection, model: int, replaced: int) -> None:
    query = "UPDATE models SET rank = (SELECT rank FROM models WHERE id = ?) WHERE id = ?"
    db.execute(query, [replaced, model])


def discard_loading(db: Connection) -> None:
    """Those whose deployment was cut short."""
    for table in ("scores", "score_log"):
        for (model,) in tuples(db, "SELECT id FROM models WHERE role = 'loading'"):
            db.execute(f"DELETE FROM {table} WHERE model = ?", [model])
    db.execute("DELETE FROM models WHERE role = 'loading'")


def running(db: Connection) -> list[Row]:
    """The live first."""
    query = "SELECT * FROM models WHERE role != 'retired' ORDER BY role != 'live', rank"
    return db.execute(query).fetchall()


def with_id(db: Connection, model: int) -> Row:
    return db.execute("SELECT * FROM models WHERE id = ?", [model]).fetchone()


def versions(db: Connection) -> list[ModelVersion]:
    columns = ", ".join(ModelVersion.model_fields)
    rows = db.execute(f"SELECT {columns} FROM models WHERE role != 'loading' ORDER BY id")
    return [ModelVersion(**row) for row in rows]


def alarms_spent(db: Connection, model: int) -> float:
    return tuples(db, "SELECT alarms_spent FROM models WHERE id = ?", model)[0][0]


def set_alarms_spent(db: Connection, model: int, spent: float) -> None:
    db.execute("UPDATE models SET alarms_spent = ? WHERE id = ?", [spent, model])


def begin_service(db: Connection, moment: int) -> None:
    """Of the models that were deployed before the feed began."""
    db.execute("UPDATE service SET since = ? WHERE since IS NULL", [moment])
