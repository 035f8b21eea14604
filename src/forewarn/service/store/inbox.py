"""Inbox items, their evidence as it stood when they were raised, and reviewers' decisions."""

import json
import time
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from sqlite3 import Connection, Row
from typing import Annotated, Any, Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from forewarn.service.store.database import NotFound, tuples

Kind = Literal["alarm", "transition", "silence"]
Status = Literal["open", "snoozed", "confirmed", "dismissed", "ended"]
Restore = Callable[[list[int | None]], list[Any]]  # from ticks to times of the feed's type

MAX_REVIEWER_NAME = 100  # characters
_STATUS = {"confirm": "confirmed", "dismiss": "dismissed", "snooze": "snoozed"}
_ITEMS = "SELECT i.*, e.name FROM items i JOIN entities e ON e.id = i.entity"


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    reviewer: Annotated[str, Field(min_length=1, max_length=MAX_REVIEWER_NAME)]
    decision: Literal["confirm", "dismiss", "snooze"]
    action: Literal["adaptation", "training", "other"] | None = None
    note: Annotated[str, Field(max_length=10_000)] = ""
    snooze_hours: Annotated[float | None, Field(gt=0, le=24 * 90)] = 4


class Review(Decision):
    id: int
    item: int
    made: datetime


class Item(BaseModel):
    id: int
    entity: str
    kind: Kind
    time: Annotated[int | float | datetime, Field(description="By the feed's clock.")]
    raised: Annotated[datetime, Field(description="By the monitor's clock.")]
    summary: str
    risk: float | None
    points: Annotated[int | None, Field(description="The total, if the model is a chart.")]
    doubtful: Annotated[bool, Field(description="The risk rests on an odd value, unit or date.")]
    status: Status
    snoozed_until: datetime | None


class ItemInFull(Item):
    evidence: dict[str, Any]
    reviews: list[Review]


class Transition(NamedTuple):
    id: int
    first_day: int
    stop_day: int
    status: Status
    summary: str
    facts: dict[str, Any]


def add(
    db: Connection,
    entity: int,
    kind: Kind,
    moment: int,
    summary: str,
    facts: dict[str, Any],
    drawing: str,
    *,
    risk: float | None = None,
    points: int | None = None,
    doubtful: bool = False,
    days: tuple[int, int] | tuple[None, None] = (None, None),
) -> None:
    item = db.execute(
        """INSERT INTO items
           (entity, kind, time, raised, summary, risk, points, doubtful, first_day, detected_day)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [entity, kind, moment, time.time(), summary, risk, points, doubtful, *days],
    ).lastrowid
    _keep_evidence(db, item, facts, drawing)


def _keep_evidence(db: Connection, item: int | None, facts: dict[str, Any], drawing: str) -> None:
    evidence = to_json(facts, inf_nan_mode="null"), drawing.encode()
    compressed = [zlib.compress(part, 1) for part in evidence]
    db.execute("INSERT OR REPLACE INTO evidence VALUES (?, ?, ?)", [item, *compressed])


def update_notice(
    db: Connection, item: Transition, status: Status, summary: str, facts: dict[str, Any],
    drawing: str, stop_day: int,
) -> None:  # fmt: skip
    """Say how an early notice stands now. It covers the days before `stop_day`."""
    db.execute(
        """UPDATE items SET status = ?1, summary = ?2, detected_day = ?3,
           snoozed_until = iif(?1 = 'snoozed', snoozed_until, NULL) WHERE id = ?4""",
        [status, summary, stop_day, item.id],
    )
    _keep_evidence(db, item.id, facts, drawing)


def decide(db: Connection, item: int, decision: Decision) -> Review:
    """A later decision replaces the item's status, and the history keeps both."""
    entity, now = _find(db, item)["entity"], time.time()
    hours = (decision.snooze_hours or 4) if decision.decision == "snooze" else None
    db.execute(
        """INSERT INTO reviews (item, made, reviewer, decision, action, note, snooze_hours)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        [item, now, decision.reviewer, decision.decision, decision.action, decision.note, hours],
    )
    db.execute(
        "UPDATE items SET status = ?, snoozed_until = ? WHERE id = ?",
        [_STATUS[decision.decision], hours and now + 3600 * hours, item],
    )
    # A decision on a transition changes the baseline, so the entity is examined again.
    db.execute("UPDATE entities SET examined_on = NULL WHERE id = ?", [entity])
    return _reviews(db, "item = ? ORDER BY id DESC LIMIT 1", item)[0]


def reopen_snoozed(db: Connection) -> None:
    db.execute(
        """UPDATE items SET status = 'open', snoozed_until = NULL
           WHERE status = 'snoozed' AND snoozed_until <= ?""",
        [time.time()],
    )


def end_silences(db: Connection, entity_ids: list[Row]) -> None:
    db.executemany(
        """UPDATE items INDEXED BY items_of_entity SET status = 'ended', snoozed_until = NULL
           WHERE entity = ? AND kind = 'silence' AND status IN ('open', 'snoozed')""",
        entity_ids,
    )


def transitions(db: Connection, entity: int) -> list[Transition]:
    query = """SELECT id, first_day, detected_day, status, summary, facts
               FROM items INDEXED BY items_of_entity JOIN evidence ON item = id
               WHERE entity = ? AND kind = 'transition'"""
    rows = [(*row[:-1], json.loads(zlib.decompress(row[-1]))) for row in tuples(db, query, entity)]
    return list(map(Transition._make, rows))


def count_open(db: Connection) -> dict[str, int]:
    found = tuples(db, "SELECT kind, count(*) FROM items WHERE status = 'open' GROUP BY kind")
    return {"alarm": 0, "transition": 0, "silence": 0, **dict(found)}


def after(db: Connection, restore: Restore, cursor: int, limit: int) -> list[Item]:
    return _items(db, restore, "i.id > ? ORDER BY i.id LIMIT ?", cursor, limit)


def with_status(
    db: Connection, restore: Restore, statuses: list[str], limit: int, offset: int
) -> list[Item]:
    """The newest first; but among open items, alarms come before all else and silences last."""
    urgency = "kind != 'alarm', kind = 'silence'," if statuses == ["open"] else ""
    return _items(
        db,
        restore,
        f"status IN (SELECT value FROM json_each(?)) ORDER BY {urgency} i.id DESC LIMIT ? OFFSET ?",
        json.dumps(statuses),
        limit,
        offset,
    )  # fmt: offset


def of_entity(db: Connection, restore: Restore, entity: int, limit: int) -> list[Item]:
    return _items(db, restore, "i.entity = ? ORDER BY i.id DESC LIMIT ?", entity, limit)


def case(db: Connection, restore: Restore, item: int) -> ItemInFull:
    _find(db, item)
    facts = db.execute("SELECT facts FROM evidence WHERE item = ?", [item]).fetchone()[0]
    return ItemInFull(
        **dict(_items(db, restore, "i.id = ?", item)[0]),
        evidence=json.loads(zlib.decompress(facts)),
        reviews=_reviews(db, "item = ? ORDER BY id", item),
    )


def drawing(db: Connection, item: int) -> str:
    """The item's evidence as HTML."""
    packed = db.execute("SELECT drawing FROM evidence WHERE item = ?", [item]).fetchone()[0]
    return zlib.decompress(packed).decode()


def reviews_after(db: Connection, cursor: int, limit: int) -> list[Review]:
    return _reviews(db, "id > ? ORDER BY id LIMIT ?", cursor, limit)


def labels(db: Connection, kind: Kind) -> pl.DataFrame:
    """The latest decision on each item: 1 if confirmed, and 0 if dismissed. Times are ticks."""
    rows = tuples(
        db,
        """SELECT e.name, i.time, i.status = 'confirmed', r.reviewer, r.action, r.note
           FROM items i JOIN entities e ON e.id = i.entity
           JOIN reviews r ON r.id = (SELECT max(id) FROM reviews WHERE item = i.id)
           WHERE i.kind = ? AND i.status IN ('confirmed', 'dismissed') ORDER BY i.id""",
        kind,
    )
    schema = {"entity": pl.String, "time": pl.Int64, "label": pl.Int64}
    schema |= dict.fromkeys(["reviewer", "action", "note"], pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    return table.unique(["entity", "time"], keep="last", maintain_order=True)


def _find(db: Connection, item: int) -> Row:
    if row := db.execute("SELECT * FROM items WHERE id = ?", [item]).fetchone():
        return row
    raise NotFound(f"There is no item {item}.")


def _items(db: Connection, restore: Restore, where: str, *values: Any) -> list[Item]:
    rows = db.execute(f"{_ITEMS} WHERE {where}", values).fetchall()
    return [
        Item(
            id=row["id"],
            entity=row["name"],
            kind=row["kind"],
            time=moment,
            raised=datetime.fromtimestamp(row["raised"], UTC),
            summary=row["summary"],
            risk=row["risk"],
            points=row["points"],
            doubtful=row["doubtful"],
            status=row["status"],
            snoozed_until=row["snoozed_until"],
        )
        for row, moment in zip(rows, restore([row["time"] for row in rows]), strict=True)
    ]  # fmt: offset


def _reviews(db: Connection, where: str, *values: Any) -> list[Review]:
    return [Review(**row) for row in db.execute(f"SELECT * FROM reviews WHERE {where}", values)]
