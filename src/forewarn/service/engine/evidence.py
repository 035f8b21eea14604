"""An alarm's evidence is drawn after it is raised, so that intake does not wait for a picture.

It rests on the rows that had arrived by then, and so is the same whenever it is drawn.
"""

import time

from forewarn.service import store
from forewarn.service.engine import explaining
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.models import Models
from forewarn.service.store.inbox import Evidence, Unexplained


def of_item(db: store.Connection, models: Models, feed: Feed, item: int) -> Evidence:
    if waiting := store.inbox.unexplained(db, item=item):
        return _drawn(db, models, feed, waiting[0])
    return store.inbox.evidence(db, item)


def keep_for(db: store.Connection, models: Models, feed: Feed, entity: int) -> None:
    """Within a write, before the entity's stored rows are changed or its evidence is read."""
    for alarm in store.inbox.unexplained(db, entity=entity):
        store.inbox.explain(db, alarm.item, _drawn(db, models, feed, alarm))


def keep_some(database: store.Database, models: Models, feed: Feed, seconds: float) -> None:
    deadline, drawn = time.monotonic() + seconds, {}
    with database.reading() as db:
        for alarm in store.inbox.unexplained(db, limit=100):
            drawn[alarm.item] = _drawn(db, models, feed, alarm)
            if time.monotonic() > deadline:
                break
    if drawn:
        with database.writing() as db:
            for item, evidence in drawn.items():
                store.inbox.explain(db, item, evidence)


def _drawn(db: store.Connection, models: Models, feed: Feed, alarm: Unexplained) -> Evidence:
    return explaining.evidence(models.version(db, alarm.model), db, alarm, feed.no_events.clock)
