"""What the ward list and an entity's page show."""

from typing import Any

from forewarn.base.clock import FOREVER
from forewarn.changes.tuning import LEAST_ACTIVE_DAYS
from forewarn.report.risk import explanation_html
from forewarn.service import store
from forewarn.service.engine import behaviour
from forewarn.service.engine.monitor import Monitor

_MAX_ITEMS = 100


def by_risk(
    db: store.Connection, monitor: Monitor, search: str, limit: int, offset: int
) -> list[dict[str, Any]]:
    now, deployment = monitor.now(), monitor.deployment
    fresh_from = now - deployment.fresh_for if deployment and now is not None else -FOREVER
    rows = store.entities.by_risk(db, now or 0, fresh_from, search, limit, offset)
    lasts = monitor.feed.restore([row["last"] for row in rows])
    return [{**row, "last": last} for row, last in zip(rows, lasts, strict=True)]


def profile(db: store.Connection, monitor: Monitor, name: str) -> dict[str, Any]:
    entity, feed, deployment = store.entities.named(db, name), monitor.feed, monitor.deployment
    items = store.inbox.of_entity(db, feed.restore, entity["id"], _MAX_ITEMS)
    readings = store.events.latest_readings(db, entity["id"])
    times, ends = (feed.restore([row[name] for row in readings]) for name in ("time", "end"))
    shown: dict[str, Any] = {
        "entity": entity,
        "last": feed.restore([entity["last"]])[0],
        "items": items,
        "readings": list(zip(readings, times, ends, strict=True)),
        **dict.fromkeys(["why", "marked_chart", "activity", "transition", "differences"]),
    }
    if deployment and feed.clock and entity["scored_at"] is not None:
        why = deployment.over_time(db, entity, monitor.now_for(entity), feed.clock)
        # By the feed's clock a risk is as of the entity's last row, which may be long ago.
        age = (monitor.now() or 0) - monitor.now_for(entity)
        if age > deployment.fresh_for:
            why["stale"] = True
            why["warnings"].append(f"Nothing has been heard for {feed.clock.words(age)}.")
        shown |= {"why": why, "marked_chart": explanation_html(why)}
    if feed.calendar and entity["events"] >= LEAST_ACTIVE_DAYS and not shown["why"]:
        history = behaviour.history_of(db, entity, monitor.behaviour.days(feed, monitor.now() or 0))
        if len(history.active_days) >= LEAST_ACTIVE_DAYS:
            shown["activity"] = behaviour.activity_drawing(history, feed.calendar)
    if latest := next((item for item in items if item.kind == "transition"), None):
        shown |= {"transition": latest, "differences": store.inbox.drawing(db, latest.id)}
    return shown
