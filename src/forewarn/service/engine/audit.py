"""Who saw what. Looks are written down at the next tick, so that no page waits for intake."""

import time
from threading import Lock

from forewarn.service import store
from forewarn.service.store.audit import Act

_SAME_LOOK = 600  # seconds within which a page that refreshes itself is recorded once


class AuditTrail:
    def __init__(self, database: store.Database) -> None:
        self._database, self._lock = database, Lock()
        self._unwritten: list[Act] = []
        self._recent: dict[tuple[object, ...], float] = {}

    def saw(self, who: str, what: str, entity: int | None = None, item: int | None = None) -> None:
        act = Act(time.time(), who, f"saw {what}", entity, item)
        with self._lock:
            if act.made - self._recent.get(act[1:], 0) > _SAME_LOOK:
                self._recent[act[1:]] = act.made
                self._unwritten.append(act)

    def write(self) -> None:
        """If the disk refuses them, they are kept for the next call."""
        with self._database.lock:
            if not (acts := list(self._unwritten)):
                return
            with self._database.writing() as db:
                store.audit.add(db, acts)
                store.inbox.mark_seen(db, (act.item for act in acts if act.item))
            with self._lock:
                del self._unwritten[: len(acts)]
                since = time.time() - _SAME_LOOK
                self._recent = {look: at for look, at in self._recent.items() if at > since}
