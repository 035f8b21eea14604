"""The latest report on the models, worked out on a thread of its own and only when asked for."""

import time
from threading import Event, Lock, Thread

from forewarn.base.parallel import on_one_thread
from forewarn.base.progress import holding_notes
from forewarn.service import store
from forewarn.service.engine.failures import log_failure
from forewarn.service.engine.monitor import Monitor
from forewarn.service.engine.performance import Case, Report, Version, report
from forewarn.service.store import outcomes

_REST, _LONGEST_REST = 20, 3600  # times as long as the last one took, and at most in seconds


class Reporter:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._lock, self._idle = monitor, Lock(), Event()
        self._idle.set()
        self._basis: object = None
        self._rests_until = 0.0
        self.latest: Report | None = None
        self.failed = False  # then `latest` is from before

    @property
    def working(self) -> bool:
        return not self._idle.is_set()

    def refresh(self, wait: float, *, force: bool = False) -> None:
        """Begin again after a rest, or if outcomes or models differ, and wait some seconds."""
        deadline = time.monotonic() + wait
        if force:  # one that is under way may have missed what the caller has just sent
            self._idle.wait(wait)
        with self._monitor.database.reading() as db:
            basis = [*map(tuple, outcomes.totals(db).values()), *map(tuple, outcomes.targets(db))]
        with self._lock:
            is_due = force or basis != self._basis or time.monotonic() > self._rests_until
            if is_due and not self.working:
                self._basis = basis
                self._idle.clear()
                Thread(target=self._work, name="performance", daemon=True).start()
        self._idle.wait(max(deadline - time.monotonic(), 0))

    def _work(self) -> None:
        began = time.monotonic()
        try:
            with holding_notes():  # they name entities
                self.latest, self.failed = on_one_thread(report, self._monitor), False
        except Exception as error:
            if not self.failed:
                log_failure("Judging the models", error)
            self.failed = True
        finally:
            ended = time.monotonic()
            self._rests_until = ended + min(_REST * (ended - began), _LONGEST_REST)
            self._idle.set()

    def named(self, cases: list[Case]) -> list[Case]:
        """With their entities' names, and without those that have been deleted since."""
        with self._monitor.database.reading() as db:
            rows = store.entities.with_ids(db, [case.entity_id for case in cases])
        names = {row["id"]: row["name"] for row in rows}
        return [
            case.model_copy(update={"entity": names[case.entity_id]})
            for case in cases
            if case.entity_id in names
        ]

    def with_names(self, made: Report) -> Report:
        def named(model: Version) -> Version:
            lists = {"missed": self.named(model.missed), "left_out": self.named(model.left_out)}
            return model.model_copy(update=lists)

        outcomes = [
            each.model_copy(update={"models": list(map(named, each.models))})
            for each in made.outcomes
        ]
        return made.model_copy(update={"outcomes": outcomes})
