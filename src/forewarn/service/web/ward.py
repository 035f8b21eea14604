"""What the ward list and an entity's page show."""

from sqlite3 import Connection
from typing import Any

from forewarn.base.clock import FOREVER
from forewarn.changes.steps import LEAST_ACTIVE_DAYS
from forewarn.service.engine import behaviour, inbox, ledger
from forewarn.service.engine.ledger import discharged
from forewarn.service.engine.monitor import Monitor
from forewarn.service.engine.scoring import drawing_of

_MOST_ITEMS = 100


def listed(
    db: Connection, monitor: Monitor, search: str, limit: int, skip: int
) -> list[dict[str, Any]]:
    """By risk, with stale risks after fresh ones. Only a search finds the discharged."""
    now, scorer = monitor.now(), monitor.scorer
    fresh_from = now - scorer.fresh_for if scorer and now is not None else -FOREVER
    rows = db.execute(
        f"""SELECT *, risk IS NOT NULL AND ifnull(last < ?1, 1) AS stale,
            {discharged(now or 0)} AS discharged,
            EXISTS (SELECT 1 FROM stays WHERE entity = e.id) AS has_stay,
            (SELECT count(*) FROM items INDEXED BY items_of_entity
             WHERE entity = e.id AND status = 'open') AS waiting
            FROM entities e WHERE iif(?2 = '', NOT discharged, instr(lower(name), lower(?2)))
            ORDER BY discharged, stale, risk DESC, waiting DESC, name LIMIT ?3 OFFSET ?4""",
        [fresh_from, search, limit, skip],
    ).fetchall()
    lasts = monitor.feed.told([row["last"] for row in rows])
    return [{**row, "last": last} for row, last in zip(rows, lasts, strict=True)]


def profile(db: Connection, monitor: Monitor, name: str) -> dict[str, Any]:
    entity, feed, scorer = ledger.entity_named(db, name), monitor.feed, monitor.scorer
    items = inbox.of_entity(db, feed, entity["id"], _MOST_ITEMS)
    readings = ledger.latest_readings(db, entity["id"])
    times, ends = (feed.told([row[name] for row in readings]) for name in ("time", "end"))
    shown: dict[str, Any] = {
        "entity": entity,
        "last": feed.told([entity["last"]])[0],
        "items": items,
        "readings": list(zip(readings, times, ends, strict=True)),
        **dict.fromkeys(["why", "course", "stale", "activity", "transition", "differences"]),
    }
    if scorer and feed.clock and entity["risk"] is not None:
        moment, now = monitor.present(entity), monitor.now() or 0
        course = scorer.course(db, entity, moment, feed.clock)
        stale = not ledger.heard_between(db, entity, now - scorer.fresh_for, max(now, moment))
        shown |= {"why": course.why, "course": drawing_of(course), "stale": stale}
    if feed.calendar and entity["events"] >= LEAST_ACTIVE_DAYS and not shown["why"]:
        history = behaviour.history_of(db, entity, monitor.days(monitor.now() or 0))
        if len(history.active_days) >= LEAST_ACTIVE_DAYS:
            shown["activity"] = behaviour.activity_drawing(history, feed.calendar)
    if latest := next((item for item in items if item.kind == "transition"), None):
        shown |= {"transition": latest, "differences": inbox.drawing(db, latest.id)}
    return shown
