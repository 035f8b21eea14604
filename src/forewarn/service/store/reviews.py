"""Reviewers' decisions. Each is appended, an undo too, and an item's status follows from them."""

import time
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from sqlite3 import Connection, Row
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from forewarn.service.store import audit
from forewarn.service.store.database import Conflict, NotFound, tuples

MAX_REVIEWER_NAME = 100  # characters
DONE = {
    "confirm": "confirmed", "dismiss": "dismissed", "snooze": "snoozed", "note": "noted",
    "undo": "undone",
}  # fmt: skip


class _Judgement(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    reviewer: Annotated[str, Field(min_length=1, max_length=MAX_REVIEWER_NAME)]
    decision: Literal["confirm", "dismiss", "snooze", "note", "undo"]
    action: Literal["adaptation", "training", "other"] | None = None
    note: Annotated[str, Field(max_length=10_000)] = ""
    snooze_hours: Annotated[float | None, Field(gt=0, le=24 * 90)] = 4


class Decision(_Judgement):
    reviews_seen: Annotated[
        int | None, Field(ge=0, description="It is refused if the item has more reviews than this.")
    ] = None


class Review(_Judgement):
    id: int
    item: int
    made: datetime

    @property
    def words(self) -> str:
        return f"{DONE[self.decision].capitalize()} by {self.reviewer}"


class Overtaken(Conflict):
    """The item was given this `review` after its next reviewer had last seen it."""

    def __init__(self, review: Review) -> None:
        super().__init__(f"{review.words} meanwhile, so yours was not saved. Read theirs first.")
        self.review = review


def decide(db: Connection, item: int, decision: Decision, who: str) -> Review:
    """`who` is known by their login or token, for the audit log. A repeat is stored only once."""
    if not (row := db.execute("SELECT * FROM items WHERE id = ?", [item]).fetchone()):
        raise NotFound(f"There is no item {item}.")
    earlier, kind = of_item(db, item), decision.decision
    hours = (decision.snooze_hours or 4) if kind == "snooze" else None
    given = decision.model_dump(exclude={"reviews_seen"}) | {"snooze_hours": hours}
    if decision.reviews_seen is not None and (unseen := earlier[decision.reviews_seen :]):
        if unseen[0].model_dump(include=set(given)) == given:
            return unseen[0]
        raise Overtaken(unseen[-1])
    ended = row["ended"] or row["status"] == "ended"
    if kind == "snooze" and ended:
        raise Conflict(f"This {row['kind']} has ended, so there is nothing to snooze.")
    if kind == "undo" and not standing(earlier):
        raise Conflict("There is nothing to undo.")
    if kind == "note" and not (decision.note or decision.action):
        raise Conflict("The note is empty. Write one, or choose an action.")
    db.execute(
        """INSERT INTO reviews (item, made, reviewer, decision, action, note, snooze_hours)
           VALUES (:item, :made, :reviewer, :decision, :action, :note, :snooze_hours)""",
        given | {"item": item, "made": time.time()},
    )
    audit.record(db, who, DONE[kind], row["entity"] or None, item)
    reviews = of_item(db, item)
    if verdict(reviews) != verdict(earlier):
        decided = verdict(reviews)
        # An undo never brings back a snooze: the item may have woken since, by getting worse.
        woken = kind == "undo" and decided and decided.snooze_hours
        _set_status(db, row, None if woken else decided, ended)
    return reviews[-1]


def _set_status(db: Connection, item: Row, decided: Review | None, ended: bool) -> None:
    status, until = DONE[decided.decision] if decided else "open", None
    if ended and status in ("open", "snoozed"):
        status = "ended"
    elif decided and decided.snooze_hours:
        until = decided.made.timestamp() + 3600 * decided.snooze_hours
    query = """UPDATE items SET status = ?, snoozed_until = ?, ended = ?, seen = 1,
               decided_day = (SELECT max(day) FROM activity) WHERE id = ?"""
    db.execute(query, [status, until, ended, item["id"]])


def standing(reviews: Iterable[Review]) -> list[Review]:
    """Those of one item that have not been undone."""
    kept: list[Review] = []
    for review in reviews:
        kept = kept[:-1] if review.decision == "undo" else [*kept, review]
    return kept


def verdict(reviews: Iterable[Review]) -> Review | None:
    """The decision that stands on one item. A note is none."""
    return next((one for one in reversed(standing(reviews)) if one.decision != "note"), None)


def latest(reviews: Iterable[Review], field: Literal["action", "note"]) -> Any:
    """A review that leaves one of these empty does not erase it."""
    return next(filter(None, (getattr(one, field) for one in reversed(standing(reviews)))), None)


def of_item(db: Connection, item: int) -> list[Review]:
    return _reviews(db, "item = ? ORDER BY id", item)


def after(db: Connection, cursor: int, limit: int) -> list[Review]:
    return _reviews(db, "id > ? ORDER BY id LIMIT ?", cursor, limit)


def labels(db: Connection, kind: str) -> pl.DataFrame:
    """The decision on each item: 1 if confirmed, and 0 if dismissed. Times are ticks."""
    settled = """FROM items i JOIN entities e ON e.id = i.entity
                 WHERE kind = ? AND status IN ('confirmed', 'dismissed')"""
    items = {
        item: label
        for item, *label in tuples(
            db, f"SELECT i.id, name, time, status = 'confirmed' {settled}", kind
        )
    }
    rows, made = [], _reviews(db, f"item IN (SELECT i.id {settled}) ORDER BY item, id", kind)
    for item, group in groupby(made, lambda review: review.item):
        reviews = list(group)
        reviewer = (verdict(reviews) or reviews[-1]).reviewer
        action, note = latest(reviews, "action"), latest(reviews, "note") or ""
        rows.append((*items[item], reviewer, action, note))
    schema = {"entity": pl.String, "time": pl.Int64, "label": pl.Int64}
    schema |= dict.fromkeys(["reviewer", "action", "note"], pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    return table.unique(["entity", "time"], keep="last", maintain_order=True)


def _reviews(db: Connection, where: str, *values: Any) -> list[Review]:
    return [Review(**row) for row in db.execute(f"SELECT * FROM reviews WHERE {where}", values)]
