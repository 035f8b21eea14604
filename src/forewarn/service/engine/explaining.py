"""Why a deployed model gives an entity its risk, now or when it alarmed."""

import json
from typing import Any, NamedTuple

import numpy as np

from forewarn.api.explanation import Subject
from forewarn.base.clock import FOREVER, Clock
from forewarn.report.explanation import Explanation
from forewarn.service import store
from forewarn.service.engine.rendering import as_json, evidence_html
from forewarn.service.engine.scoring import Deployment
from forewarn.states.instances import Instances

_COURSE_LOOKBACKS = 4  # a chart of risk over time spans three, and its first point needs one more


class _Known(NamedTuple):
    """An entity, and how much of its record counts."""

    id: int
    name: str
    entries: list[int]
    before_seq: int = FOREVER


def risk(
    model: Deployment, db: store.Connection, entity: store.Row, moment: int, clock: Clock
) -> dict[str, Any]:
    """What `explain` gives, and whether the risk reaches the threshold."""
    known = _Known(entity["id"], entity["name"], model.entries(db, entity))
    why = model.explainer.explain(_subject(model, db, known, moment, clock, 1))
    return why | {"alarm": why.chart.is_high(why), "model": model.name, "model_id": model.id}


def over_time(
    model: Deployment, db: store.Connection, entity: store.Row, moment: int, clock: Clock
) -> Explanation:
    """The explanation with its course, ready to be drawn."""
    known = _Known(entity["id"], entity["name"], model.entries(db, entity))
    subject = _subject(model, db, known, moment, clock, _COURSE_LOOKBACKS)
    return model.explainer.explain(subject, over_time=True)


def warm_up(model: Deployment, db: store.Connection) -> None:
    """Load or compile the kernels now, and not while the first batch waits."""
    evidence(model, db, store.inbox.Unexplained(0, 0, "", model.id, 0, 0, [0]), model.file.time)


def evidence(
    model: Deployment, db: store.Connection, alarm: store.inbox.Unexplained, clock: Clock
) -> store.inbox.Evidence:
    """From the rows that had arrived when the alarm was raised."""
    known = _Known(alarm.entity, alarm.name, alarm.entries, alarm.before_seq)
    subject = _subject(model, db, known, alarm.time, clock, _COURSE_LOOKBACKS)
    why = model.explainer.explain(subject, over_time=True)
    facts = why | {"threshold": model.alarms.threshold if model.file.gives_risks else None}
    return store.inbox.Evidence(json.loads(as_json(facts)), evidence_html(why, model.title))


def _subject(
    model: Deployment,
    db: store.Connection,
    known: _Known,
    moment: int,
    clock: Clock,
    lookbacks: int,
) -> Subject:
    """Read from the store and not the cache, which belongs to the writing thread."""
    texts: dict[str, int] = {}
    newest = model.reader.query.newest(db, known.id, moment, moment, known.before_seq)
    previous = model.reader.query.newest(db, known.id, newest - 1, moment, known.before_seq)
    since = min(
        model.oldest_needed(db, known.id, moment, known.before_seq),
        model.reader.since(moment, lookbacks),
        model.reader.since(previous),
    )
    window = model.reader.load(db, known.id, since, moment, texts, known.before_seq)
    events = model.reader.events([window], texts, clock)
    instance = Instances(np.zeros(1, np.int32), np.array([moment], np.int64))
    return Subject(known.name, events, model.records(events, [known.entries]), instance)
