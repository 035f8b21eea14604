"""Risks by the batch kernels, as rows arrive and on request, and the alarms that they raise."""

import json
from collections.abc import Mapping, Sequence
from sqlite3 import Connection, Row
from typing import Any

import numpy as np
import polars as pl

from forewarn.api.explanation import Subject, course_of, explanation
from forewarn.api.model import Model
from forewarn.base.clock import FOREVER, Clock, in_ticks
from forewarn.events import Events
from forewarn.report.course import Course
from forewarn.report.page import render
from forewarn.risk.alarms import raise_alarms
from forewarn.risk.summary import share
from forewarn.service.engine import inbox
from forewarn.service.engine.windows import Packing, WindowCache
from forewarn.service.store.database import tuples
from forewarn.states.instances import Instances
from forewarn.states.records import Records, read_records
from forewarn.states.tracks import ENTRY

_TOGETHER = 500  # entities in one call of the kernels, which bounds its memory
_COURSE = 4  # lookbacks of rows behind a drawn course


class Scorer:
    def __init__(self, db: Connection, model: Model) -> None:
        self.file, self.scorecard = model.file, model.scorecard
        self.packing, self.cache = Packing(db, model.scorecard), WindowCache()
        self.fresh_for = in_ticks(self.file.fresh_for)
        self.threshold = self.file.alarm.threshold if self.file.alarm else np.inf
        self.silence = in_ticks(self.file.alarm.silence) if self.file.alarm else 0
        self.needs_stays = self.file.stays and ENTRY in self.scorecard.channels

    def score(
        self,
        db: Connection,
        moments: Mapping[int, Sequence[int]],
        clock: Clock,
        batch: pl.DataFrame | None = None,
        *,
        alarming: bool = True,
    ) -> None:
        """Score each entity at its moments, given the `batch` that was just stored, if any.

        An entity's time never runs backward: a late row counts at the latest moment scored.
        """
        self.cache.clear_if_wordy()
        arrived = {} if batch is None else self.packing.of_batch(batch, self.cache.words)
        entities = db.execute(
            "SELECT * FROM entities WHERE id IN (SELECT value FROM json_each(?))",
            [json.dumps(list(moments))],
        ).fetchall()
        for start in range(0, len(entities), _TOGETHER):
            chosen, windows, times = [], [], []
            for entity in entities[start : start + _TOGETHER]:
                window, own = self.cache.take(entity["id"]), moments[entity["id"]]
                if (scored_at := entity["scored_at"]) is not None:
                    own = sorted({max(moment, scored_at) for moment in own or [scored_at]})
                if not own:
                    continue
                if window is None:
                    since = self.packing.since(own[0])
                    window = self.packing.load(db, entity["id"], since, FOREVER, self.cache.words)
                elif entity["id"] in arrived:
                    window = np.concatenate([window, arrived[entity["id"]]], axis=1)
                # Someone with none of the model's variables is not whom it is about.
                if window.size or scored_at is not None or not self.packing.variables:
                    self.cache.put(
                        entity["id"], self.packing.trimmed(window, self.packing.since(own[-1]))
                    )
                    chosen.append(entity)
                    windows.append(window)
                    times.append(own)
            if chosen:
                events = self.packing.events(windows, self.cache.words, clock)
                self._score_together(db, chosen, events, times, alarming)

    def _score_together(
        self,
        db: Connection,
        entities: list[Row],
        events: Events,
        times: list[Sequence[int]],
        alarming: bool,
    ) -> None:
        sizes = [len(own) for own in times]
        codes = np.repeat(np.arange(len(times), dtype=np.int32), sizes)
        instances = Instances(codes, np.concatenate(times, dtype=np.int64))
        matcher = self.scorecard.matcher(self._records(db, entities, events))
        shards = [instances] if len(codes) < 20_000 else matcher.shards(instances)
        risks = np.concatenate(
            [self.scorecard.risks_given(matcher.holds_in_shard(shard)) for shard in shards]
        )
        stops = np.cumsum(sizes)
        db.executemany(
            "UPDATE entities SET risk = ?, scored_at = ?, above = ? WHERE id = ?",
            [
                (risk, own[-1], alarming and risk >= self.threshold, entity["id"])
                for entity, own, risk in zip(
                    entities, times, risks[stops - 1].tolist(), strict=True
                )
            ],
        )
        for code in np.unique(codes[risks >= self.threshold]) if alarming else ():
            own = slice(stops[code] - sizes[code], stops[code])
            for moment in self._alarms(entities[code], instances.now[own], risks[own]):
                self._raise(db, entities[code], moment, events.clock)

    def _alarms(self, entity: Row, moments: np.ndarray, risks: np.ndarray) -> list[int]:
        """As `predict` would raise them, had it been asked for every moment scored so far."""
        high = risks >= self.threshold
        if not self.silence:
            # Such a model knows one moment of each entity, and would alarm at every reading.
            high &= ~np.append(bool(entity["above"]), high[:-1])
        earlier = [] if entity["alarmed_at"] is None else [entity["alarmed_at"]]
        high &= moments > max(earlier, default=-FOREVER)
        now = np.array([*earlier, *moments[high]], np.int64)
        instances = Instances(np.zeros(len(now), np.int32), now)
        raised = raise_alarms(instances, np.ones(len(now)), 1, self.silence or self.fresh_for)
        return now[raised][len(earlier) :].tolist()

    def _raise(self, db: Connection, entity: Row, moment: int, clock: Clock) -> None:
        course = self.course(db, entity, moment, clock)
        why = course.why
        raising = [pattern["text"] for pattern in why["patterns"] if pattern["weight"] > 0]
        summary = "; ".join(raising[:2]) or "Nothing that lowers the risk enough holds"
        inbox.add(
            db, entity["id"], "alarm", moment, summary, why | {"threshold": self.threshold},
            drawing_of(course), risk=why["risk"],
        )  # fmt: skip
        db.execute("UPDATE entities SET alarmed_at = ? WHERE id = ?", [moment, entity["id"]])

    def explain(self, db: Connection, entity: Row, moment: int, clock: Clock) -> dict[str, Any]:
        return explanation(self.file, self.scorecard, self._subject(db, entity, moment, clock, 1))

    def course(self, db: Connection, entity: Row, moment: int, clock: Clock) -> Course:
        subject = self._subject(db, entity, moment, clock, _COURSE)
        why = explanation(self.file, self.scorecard, subject)
        return course_of(self.file, self.scorecard, subject, why)

    def warm_up(self, db: Connection) -> None:
        """Load or compile the kernels now, and not while the first batch waits."""
        nobody: Any = {"id": 0, "name": "", "first": 0, "alarmed_at": 0, "above": 0}
        drawing_of(self.course(db, nobody, 0, self.file.time))
        self._alarms(nobody, np.zeros(1, np.int64), np.ones(1))

    def _subject(
        self, db: Connection, entity: Row, moment: int, clock: Clock, lookbacks: int
    ) -> Subject:
        """Straight from the store, so that a reader shares nothing with the writer."""
        words: dict[str, int] = {}
        since = self.packing.since(moment, lookbacks)
        window = self.packing.load(db, entity["id"], since, moment, words)
        events = self.packing.events([window], words, clock)
        instance = Instances(np.zeros(1, np.int32), np.array([moment], np.int64))
        return Subject(entity["name"], events, self._records(db, [entity], events), instance)

    def _records(self, db: Connection, entities: list[Row], events: Events) -> Records:
        """A window does not show when its entity entered, so that comes from the store."""
        entries = [
            (code, start)
            for code, entity in enumerate(entities)
            for (start,) in (
                tuples(db, "SELECT start FROM stays WHERE entity = ?", entity["id"])
                if self.needs_stays
                else [(entity["first"],)]
            )
            if start is not None
        ]
        codes, starts = np.array(entries, np.int64).reshape(-1, 2).T.copy()
        return read_records(events, self.scorecard.channels - {ENTRY}).entered_at(codes, starts)


def drawing_of(course: Course) -> str:
    return render("course.html", course=course, share=share)
