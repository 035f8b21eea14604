"""What the pages show of entities. Each takes its risk and its flags from the board's row."""

from itertools import groupby
from typing import Any

import numpy as np

from forewarn.base.clock import TICKS
from forewarn.changes.tuning import LEAST_ACTIVE_DAYS
from forewarn.report.explanation import readings_behind
from forewarn.service import store
from forewarn.service.engine import behaviour, explaining, trends
from forewarn.service.engine.monitor import Monitor
from forewarn.service.engine.rendering import evidence_html, roughly
from forewarn.service.engine.scoring import Deployment
from forewarn.service.store import inbox, reviews

_MAX_ITEMS = 100
_TIMES = ("last", "risk_at", "left_at")

Shown = dict[str, Any]


def age_words(monitor: Monitor, ticks: int) -> str:
    clock = monitor.feed.no_events.clock
    return roughly(ticks / TICKS * float(clock.seconds)) if clock.seconds else clock.words(ticks)


def _readable(monitor: Monitor, rows: list[store.Row]) -> list[Shown]:
    """Rows of the board, with times as the feed writes them and the data's age in words."""
    times = iter(monitor.feed.restore([row[name] for row in rows for name in _TIMES]))
    can_age = monitor.present().pace != 0
    return [
        {**row}
        | {name: next(times) for name in _TIMES}
        | {"age": age_words(monitor, row["age"]) if can_age and row["age"] is not None else None}
        for row in rows
    ]


def live_model(monitor: Monitor, name: str | None) -> Deployment | None:
    """The one of this name, or else the first. A shadow's scores are kept from the ward."""
    models = monitor.models
    return next((each for each in models.live if each.name == name), models.first)


def board_lines(
    db: store.Connection, monitor: Monitor, deployment: Deployment | None, rows: list[store.Row]
) -> list[Shown]:
    lines = _readable(monitor, rows)
    if deployment and monitor.feed.clock:
        scored = [row for row in rows if row["risk_at"] is not None]
        known = trends.of_entities(deployment, db, scored, monitor.feed.clock)
        for line in lines:
            if trend := known.get(line["id"]):
                line |= {"reason": trend.reason, "trend": _sparkline(deployment, trend.levels)}
    return lines


def _sparkline(deployment: Deployment, levels: np.ndarray) -> Shown:
    """In a square of 100. Rows under twice the alarm's level share one scale."""
    file = deployment.file
    alarm = (file.alarm and file.alarm.threshold) if file.gives_risks else file.alarm_points
    bottom = min(levels.min(), 0)
    top = max(levels.max(), min(2 * (alarm or 0.1), 1 if file.gives_risks else np.inf))
    xs = np.linspace(0, 100, trends.TREND_STEPS)[-len(levels) :]
    *ys, alarm_y = 100 * (top - np.append(levels, alarm or 0)) / (top - bottom)
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True))
    direction = ("Steady", "Rising", "Falling")[int(np.sign(levels[-1] - levels[0]))]
    return {
        "points": points,
        "end": round(ys[-1]),
        "alarm": alarm and round(alarm_y),
        "words": direction,
    }


def item_lines(db: store.Connection, monitor: Monitor, items: list[inbox.Item]) -> list[Shown]:
    """Each item with its entity as it is now, its decision, and the one on the item before it."""
    models = [live_model(monitor, item.model) for item in items]
    rows = [
        monitor.board(model).row(db, store.entities.named(db, item.entity)["id"])
        for item, model in zip(items, models, strict=True)
        if item.entity is not None
    ]
    entities = iter(_readable(monitor, rows))
    return [
        {
            "item": item,
            "entity": None if item.entity is None else next(entities),
            "model": model,
            "verdict": reviews.verdict(reviews.of_item(db, item.id)),
            "before": inbox.decided_before(db, item.id),
        }
        for item, model in zip(items, models, strict=True)
    ]


def case(db: store.Connection, monitor: Monitor, item: int) -> Shown:
    evidence = monitor.evidence(db, item)
    full = inbox.case(db, monitor.feed.restore, item, evidence.facts)
    return item_lines(db, monitor, [full])[0] | {
        "drawing": evidence.drawing,
        "readings": readings_behind(full.evidence),
        "action": reviews.latest(full.reviews, "action"),
        "standing": [review.id for review in reviews.standing(full.reviews)],
    }


def profile(db: store.Connection, monitor: Monitor, name: str) -> Shown:
    feed = monitor.feed
    entity = store.entities.named(db, name)
    row = monitor.board().row(db, entity["id"])
    items = inbox.of_entity(db, feed.restore, entity["id"], _MAX_ITEMS)
    shown: Shown = {
        "entity": _readable(monitor, [row])[0],
        "lines": item_lines(db, monitor, items),
        "readings": _latest_readings(db, monitor, entity["id"]),
        "scores": [],
        "charts": [],
        **dict.fromkeys(["activity", "transition", "differences"]),
    }
    rows = [(model, monitor.board(model).row(db, entity["id"])) for model in monitor.models.live]
    for model, scored in sorted(rows, key=lambda pair: not pair[1]["high_here"]):
        shown["scores"].append((model, _readable(monitor, [scored])[0]))
        if feed.clock and scored["risk_at"] is not None:
            why = explaining.over_time(model, db, entity, scored["risk_at"], feed.clock)
            drawing = evidence_html(why, model.title)
            shown["charts"].append({"model": model, "why": why, "drawing": drawing})
    if feed.calendar and entity["events"] >= LEAST_ACTIVE_DAYS and not shown["charts"]:
        history = behaviour.history_of(db, entity, monitor.behaviour.days(feed, monitor.now() or 0))
        if len(history.active_days) >= LEAST_ACTIVE_DAYS:
            shown["activity"] = behaviour.activity_drawing(history, feed.calendar)
    if latest := next((item for item in items if item.kind == "transition"), None):
        shown |= {"transition": latest, "differences": inbox.evidence(db, latest.id).drawing}
    return shown


def _latest_readings(db: store.Connection, monitor: Monitor, entity: int) -> list[Shown]:
    """For each variable: the values that stand at its newest time, and those they replaced."""

    def written(row: store.Row) -> str:
        return row["text"] or ("" if row["value"] is None else f"{row['value']:.10g}")

    readings = []
    for name, group in groupby(store.events.latest_readings(db, entity), lambda row: row["name"]):
        rows = list(group)
        values = dict.fromkeys(written(row) for row in rows if not row["replaced"])
        earlier = [value for value in dict.fromkeys(map(written, rows)) if value not in values]
        time, end = monitor.feed.restore([rows[0]["time"], rows[0]["end"]])
        readings.append({"name": name, "now": values, "was": earlier, "time": time, "end": end})
    return readings
