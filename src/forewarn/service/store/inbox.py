"""Inbox items, and their evidence as it stood when they were raised."""

import json
import time
import zlib
from collections.abc import Callable, Iterable
from datetime import datetime
from sqlite3 import Connection, Row
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field
from pydantic_core import to_json

from forewarn.service.store import reviews
from forewarn.service.store.database import NotFound, tuples
from forewarn.service.store.reviews import Review
from forewarn.service.store.scores import ANY_HIGH, OF_LIVE_MODELS
from forewarn.service.store.stays import LATEST_STAY, discharged, in_ward

Kind = Literal["alarm", "transition", "silence", "input"]
Status = Literal["open", "snoozed", "confirmed", "dismissed", "ended"]
Restore = Callable[[list[int | None]], list[Any]]  # from ticks to times of the feed's type

NO_ENTITY = 0  # of an item that tells of the feed

_JOINED = f"items i LEFT JOIN entities e ON e.id = i.entity {LATEST_STAY}"
_END = """ended = 1, snoozed_until = NULL,
          status = iif(status IN ('open', 'snoozed'), 'ended', status)"""


class Item(BaseModel):
    id: int
    entity: Annotated[str | None, Field(description="Null for the kind `input`.")]
    kind: Kind
    time: Annotated[int | float | datetime, Field(description="By the feed's clock.")]
    raised: Annotated[datetime, Field(description="By the monitor's clock.")]
    summary: str
    model: Annotated[str | None, Field(description="The name of the model that raised it.")]
    model_id: Annotated[int | None, Field(description="Its version, as under /api/models.")]
    risk: float | None
    points: Annotated[int | None, Field(description="The total, if the model is a chart.")]
    doubtful: Annotated[bool, Field(description="The risk rests on an odd value, unit or date.")]
    status: Status
    snoozed_until: datetime | None
    repeats: Annotated[int, Field(description="Later alarms that have joined this one.")]
    corrected: Annotated[str | None, Field(description="What has changed in its evidence.")]
    seen: Annotated[bool, Field(description="Someone has opened it.")]
    escalated: Annotated[datetime | None, Field(description="When it was last posted as untaken.")]
    ended: Annotated[bool, Field(description="What it tells of is over.")]


class Repeat(BaseModel):
    time: int | float | datetime
    risk: float | None
    points: int | None


class ItemInFull(Item):
    evidence: dict[str, Any]
    reviews: list[Review]
    repeated: list[Repeat]
    decided_before: Annotated[
        Review | None, Field(description="On the entity's last item of this kind.")
    ]


class Transition(NamedTuple):
    id: int
    first_day: int
    stop_day: int
    status: Status
    summary: str
    decided_day: int | None
    facts: dict[str, Any]


class Evidence(NamedTuple):
    facts: dict[str, Any]
    drawing: str  # HTML


class Unexplained(NamedTuple):
    """An alarm whose evidence is not drawn yet, with what was known when it was raised."""

    item: int
    entity: int
    name: str
    model: int
    time: int
    before_seq: int
    entries: list[int]


def add(
    db: Connection, entity: int, kind: Kind, moment: int, summary: str, facts: dict[str, Any],
    drawing: str, *, days: tuple[int, int] | tuple[None, None] = (None, None),
) -> int:  # fmt: skip
    query = """INSERT INTO items (entity, kind, time, raised, summary, first_day, detected_day)
               VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id"""
    item = tuples(db, query, entity, kind, moment, time.time(), summary, *days)[0][0]
    _keep_evidence(db, item, facts, drawing)
    return item


def add_alarm(
    db: Connection, entity: int, model: int, moment: int, summary: str, risk: float | None,
    points: int | None, doubtful: bool, before_seq: int, entries: list[int],
) -> None:  # fmt: skip
    item = db.execute(
        """INSERT INTO items (kind, entity, model, time, raised, summary, risk, points, doubtful)
           VALUES ('alarm', ?, ?, ?, ?, ?, ?, ?, ?)""",
        [entity, model, moment, time.time(), summary, risk, points, doubtful],
    ).lastrowid
    db.execute("INSERT INTO unexplained VALUES (?, ?, ?)", [item, before_seq, json.dumps(entries)])


def unexplained(
    db: Connection, *, item: int | None = None, entity: int | None = None, limit: int = -1
) -> list[Unexplained]:
    query = """SELECT item, entity, name, model, time, before_seq, entries FROM unexplained
               CROSS JOIN items i ON i.id = item CROSS JOIN entities e ON e.id = entity
               WHERE item = ifnull(?, item) AND entity = ifnull(?, entity) ORDER BY item LIMIT ?"""
    rows = tuples(db, query, item, entity, limit)
    return [Unexplained._make([*row, json.loads(entries)]) for *row, entries in rows]


def explain(db: Connection, item: int, evidence: Evidence) -> None:
    """Nothing is kept if it has been explained or deleted meanwhile."""
    if db.execute("DELETE FROM unexplained WHERE item = ?", [item]).rowcount:
        _keep_evidence(db, item, *evidence)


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
        """UPDATE items SET status = ?1, summary = ?2, detected_day = ?3, ended = ?1 = 'ended',
           seen = seen AND status = ?1,
           snoozed_until = iif(?1 = 'snoozed', snoozed_until, NULL) WHERE id = ?4""",
        [status, summary, stop_day, item.id],
    )
    _keep_evidence(db, item.id, facts, drawing)


def join_alarm(
    db: Connection, entity: int, model: int, moment: int, risk: float | None, points: int | None
) -> bool:
    """Add a repeat to the stay's undecided alarm by this model. A worse one ends a snooze.

    An alarm from a release that recorded no model counts as that of the first to go live since.
    """
    item = db.execute(
        """SELECT * FROM items INDEXED BY items_of_entity
           WHERE entity = ?1 AND kind = 'alarm' AND status IN ('open', 'snoozed') AND NOT EXISTS
               (SELECT 1 FROM stays WHERE entity = ?1 AND start > time AND start <= ?2)
           AND ?3 = ifnull(model, (SELECT id FROM models WHERE went_live ORDER BY went_live))
           ORDER BY id DESC""",
        [entity, moment, model],
    ).fetchone()
    if item:
        db.execute(
            """UPDATE items SET status = 'open', snoozed_until = NULL
               WHERE id = ?1 AND status = 'snoozed' AND ifnull(?2 > risk, ?3 > points)
               AND NOT EXISTS (SELECT 1 FROM repeats r
                               WHERE item = ?1 AND ifnull(r.risk >= ?2, r.points >= ?3))""",
            [item["id"], risk, points],
        )
        db.execute("INSERT INTO repeats VALUES (?, ?, ?, ?)", [item["id"], moment, risk, points])
    return item is not None


def alarms_since(db: Connection, entity: int, moment: int) -> list[tuple[int, int, Any]]:
    """The id, time and evidence of each."""
    query = """SELECT id, time, facts FROM items INDEXED BY items_of_entity
               JOIN evidence ON item = id WHERE entity = ? AND kind = 'alarm' AND time >= ?"""
    found = tuples(db, query, entity, moment)
    return [(item, raised, json.loads(zlib.decompress(facts))) for item, raised, facts in found]


def mark_corrected(db: Connection, item: int, words: str) -> None:
    query = "UPDATE items SET corrected = ifnull(corrected || ' ', '') || ? WHERE id = ?"
    db.execute(query, [words, item])


def mark_seen(db: Connection, items: Iterable[int]) -> None:
    db.executemany("UPDATE items SET seen = 1 WHERE id = ? AND NOT seen", zip(items))


def reopen_snoozed(db: Connection) -> None:
    db.execute(
        """UPDATE items SET status = 'open', snoozed_until = NULL
           WHERE status = 'snoozed' AND snoozed_until <= ?""",
        [time.time()],
    )


def restate(db: Connection, item: int, summary: str, facts: dict[str, Any], ended: bool) -> None:
    db.execute("UPDATE items SET summary = ? WHERE id = ?", [summary, item])
    db.execute(f"UPDATE items SET {_END} WHERE id = ? AND ?", [item, ended])
    _keep_evidence(db, item, facts, "")


def end_silences(db: Connection, entity_ids: list[Row]) -> None:
    db.executemany(
        f"""UPDATE items INDEXED BY items_of_entity SET {_END}
           WHERE entity = ? AND kind = 'silence' AND NOT ended""",
        entity_ids,
    )


def transitions(db: Connection, entity: int) -> list[Transition]:
    query = """SELECT id, first_day, detected_day, status, summary, decided_day, facts
               FROM items INDEXED BY items_of_entity JOIN evidence ON item = id
               WHERE entity = ? AND kind = 'transition'"""
    rows = [(*row[:-1], json.loads(zlib.decompress(row[-1]))) for row in tuples(db, query, entity)]
    return list(map(Transition._make, rows))


def count_open(db: Connection, ward: str = "") -> dict[str, int]:
    among = f"{_JOINED} WHERE {in_ward('?1')}" if ward else "items WHERE ?1 = ''"
    found = tuples(
        db, f"SELECT kind, count(*) FROM {among} AND status = 'open' GROUP BY kind", ward
    )
    return dict.fromkeys(get_args(Kind), 0) | dict(found)


def after(db: Connection, restore: Restore, cursor: int, limit: int) -> list[Item]:
    return _items(db, restore, "i.id > ? ORDER BY i.id LIMIT ?", cursor, limit)


def with_status(
    db: Connection, restore: Restore, statuses: list[str], now: int, ward: str, limit: int,
    offset: int,
) -> list[Item]:  # fmt: skip
    """The latest decided first, but open items by urgency.

    A faulty input bears on everyone, and leads. Alarms, and silences at a high risk, come next by
    the entity's present risk. Transitions and other silences follow, and the discharged are last.
    """
    order = "ifnull((SELECT max(made) FROM reviews WHERE item = i.id), raised) DESC"
    if statuses == ["open"]:
        order = f"""kind != 'input', {discharged(now)},
            CASE kind WHEN 'alarm' THEN 0 WHEN 'transition' THEN 1 ELSE 2 * NOT {ANY_HIGH} END,
            {_present("high")} DESC, {_present("risk")} DESC, {_present("points")} DESC"""
    where = f"""status IN (SELECT value FROM json_each(?1)) AND {in_ward("?2")}
                ORDER BY {order}, i.id DESC LIMIT ?3 OFFSET ?4"""
    return _items(db, restore, where, json.dumps(statuses), ward, limit, offset)


def _present(column: str) -> str:
    """By the model that raised the item `i` if that is still live, and else by the first."""
    return f"""iif(EXISTS (SELECT 1 {OF_LIVE_MODELS} AND m.id = i.model),
        (SELECT live.{column} {OF_LIVE_MODELS} AND m.id = i.model),
        (SELECT live.{column} {OF_LIVE_MODELS} ORDER BY rank))"""


def of_entity(db: Connection, restore: Restore, entity: int, limit: int) -> list[Item]:
    return _items(db, restore, "i.entity = ? ORDER BY i.id DESC LIMIT ?", entity, limit)


def with_id(db: Connection, restore: Restore, item: int) -> Item:
    return _items(db, restore, "i.id = ?", item)[0]


def case(db: Connection, restore: Restore, item: int, facts: dict[str, Any]) -> ItemInFull:
    repeats = db.execute("SELECT * FROM repeats WHERE item = ? ORDER BY time", [item]).fetchall()
    times = restore([row["time"] for row in repeats])
    return ItemInFull(
        **dict(with_id(db, restore, item)),
        evidence=facts,
        reviews=reviews.of_item(db, item),
        repeated=[Repeat(**{**row, "time": at}) for row, at in zip(repeats, times, strict=True)],
        decided_before=decided_before(db, item),
    )


def decided_before(db: Connection, item: int) -> Review | None:
    query = """SELECT max(other.id) FROM items i JOIN items other INDEXED BY items_of_entity
               USING (entity, kind) WHERE i.id = ? AND other.id < i.id AND i.kind != 'input'
               AND other.status IN ('confirmed', 'dismissed') AND ifnull(
                   (SELECT a.rank = b.rank FROM models a, models b
                    WHERE a.id = i.model AND b.id = other.model), 1)"""
    return reviews.verdict(reviews.of_item(db, tuples(db, query, item)[0][0]))


def evidence(db: Connection, item: int) -> Evidence:
    if not (found := tuples(db, "SELECT facts, drawing FROM evidence WHERE item = ?", item)):
        raise NotFound(f"There is no item {item}.")
    facts, drawing = map(zlib.decompress, found[0])
    return Evidence(json.loads(facts), drawing.decode())


def _items(db: Connection, restore: Restore, where: str, *values: Any) -> list[Item]:
    repeats = "(SELECT count(*) FROM repeats WHERE item = i.id) AS repeats"
    model = "(SELECT name FROM models WHERE id = i.model) AS model_name"
    query = f"SELECT i.*, e.name, {repeats}, {model} FROM {_JOINED} WHERE {where}"
    rows = db.execute(query, values).fetchall()
    return [
        Item(
            **{**row, "entity": row["name"], "time": moment, "model": row["model_name"]},
            model_id=row["model"],
        )
        for row, moment in zip(rows, restore([row["time"] for row in rows]), strict=True)
    ]
