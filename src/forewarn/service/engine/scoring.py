"""A deployed model: its risks, computed by the same code as `predict`, and its alarms."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from forewarn.api.explanation import Explainer, Subject
from forewarn.api.model import Model
from forewarn.base.clock import FOREVER, TICKS, Clock, in_ticks
from forewarn.base.errors import ModelError, some_of
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.report.explanation import MOST_READINGS, Explanation
from forewarn.report.risk import explanation_html
from forewarn.risk.alarms import raise_alarms
from forewarn.risk.cautions import flags_at
from forewarn.risk.compatibility import unit_variants
from forewarn.service import store
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.windows import WindowCache, WindowReader
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY

_CHUNK = 500  # entities in one call of the matcher, which bounds its memory
_COURSE_LOOKBACKS = 4  # a chart of risk over time spans three, and its first point needs one more
_RESCORE_AFTER = 60 * TICKS  # by the wall clock, risks change even while no row arrives


class Deployment:
    """One model's state in the monitor: windows in memory, and the latest scores in the store."""

    def __init__(self, db: store.Connection, model: Model) -> None:
        self.file, self.scorecard = model.file, model.scorecard
        self.reader, self.cache = WindowReader(db, model.scorecard, model.file), WindowCache()
        self.explainer = Explainer(self.file, self.scorecard, MOST_READINGS)
        self.fresh_for = in_ticks(self.file.fresh_for)
        self.threshold = self.file.alarm.threshold if self.file.alarm else np.inf
        self.refractory = in_ticks(self.file.alarm.silence) if self.file.alarm else 0
        self.needs_stays = self.file.stays and ENTRY in self.scorecard.channels
        self._warm_up(db)

    def check_units(self, events: Events) -> None:
        """The model would ignore a variable in another unit, and give a risk without it."""
        lookalikes = unit_variants(set(self.reader.variables), events.variables)
        met = {*self.file.unit_variants, *self.file.reading.get("remembered", {}).get("units", ())}
        if unknown := [name for name in lookalikes if name not in met]:
            needed = unit_variants({unknown[0]}, self.reader.variables)[0]
            raise ModelError(
                f"The model needs {needed!r}, and the batch has {unknown[0]!r} in its place. "
                "Convert or rename it.",
                variables=[needed],
            )

    def score_batch(self, db: store.Connection, rows: pl.DataFrame, feed: Feed, now: int) -> None:
        """Score a stored batch at each time when a row became known, or now if that is to come."""
        known = pl.col("known").fill_null(pl.col("available"))
        moment = pl.when(known > feed.latest_allowed()).then(now).otherwise(known)
        moments = dict(rows.group_by("entity").agg(moment.drop_nulls().unique().sort()).iter_rows())
        self.score(db, moments, feed.no_events.clock, rows)
        if self.needs_stays and (names := store.stays.never_admitted(db, list(moments))):
            log.warning(
                f"The model uses the time since a stay began, and none has for {some_of(names)}. "
                "Send stays to /api/stays."
            )

    def due(self, db: store.Connection, now: int) -> list[int]:
        """The entities to score again because the wall clock has moved on."""
        return store.scores.outdated(db, now, _RESCORE_AFTER, self.fresh_for)

    def score(
        self,
        db: store.Connection,
        moments: Mapping[int, Sequence[int]],
        clock: Clock,
        batch: pl.DataFrame | None = None,
        *,
        alarming: bool = True,
    ) -> None:
        """Score each entity at its moments, given the `batch` that was just stored, if any.

        An entity's time never runs backward: an earlier moment, or none, means the latest scored.
        """
        self.cache.limit_texts()
        arrived = {} if batch is None else self.reader.of_batch(batch, self.cache.texts)
        entities = store.entities.with_ids(db, list(moments))
        for start in range(0, len(entities), _CHUNK):
            chosen, windows, times = [], [], []
            for entity in entities[start : start + _CHUNK]:
                window, wanted = self.cache.take(entity["id"]), moments[entity["id"]]
                if (scored_at := entity["scored_at"]) is not None:
                    wanted = sorted({max(moment, scored_at) for moment in wanted or [scored_at]})
                if not wanted:
                    continue
                if window is None:
                    since = self._oldest_needed(db, entity, wanted[0])
                    window = self.reader.load(db, entity["id"], since, FOREVER, self.cache.texts)
                elif entity["id"] in arrived:
                    window = np.concatenate([window, arrived[entity["id"]]], axis=1)
                # An entity with none of the model's variables gets no risk.
                if window.size or scored_at is not None or not self.reader.variables:
                    trimmed = self.reader.trimmed(window, wanted[-1], self.fresh_for)
                    self.cache.put(entity["id"], trimmed)
                    chosen.append(entity)
                    windows.append(window)
                    times.append(wanted)
            if chosen:
                events = self.reader.events(windows, self.cache.texts, clock)
                self._score_chunk(db, chosen, events, times, alarming)

    def _score_chunk(
        self,
        db: store.Connection,
        entities: list[store.Row],
        events: Events,
        times: list[Sequence[int]],
        alarming: bool,
    ) -> None:
        sizes = list(map(len, times))
        codes = np.repeat(np.arange(len(times), dtype=np.int32), sizes)
        instances = Instances(codes, np.concatenate(times, dtype=np.int64))
        records = self._records(db, entities, events)
        matcher = self.scorecard.matcher(records)
        shards = [instances] if len(codes) < 20_000 else matcher.shards(instances)
        totals = np.concatenate(
            [self.scorecard.totals_given(matcher.holds_in_shard(shard)) for shard in shards]
        )
        risks, stops = self.scorecard.risks_of(totals), np.cumsum(sizes)
        latest = stops - 1
        flags = flags_at(self.file, records, instances.take(latest))
        scores = zip(
            risks[latest].tolist() if self.file.gives_risks else [None] * len(entities),
            totals[latest].tolist() if self.file.point else [None] * len(entities),
            flags.stale.tolist(),
            flags.doubtful.tolist(),
            instances.now[latest].tolist(),
            (alarming & (risks[latest] >= self.threshold)).tolist(),
            [entity["id"] for entity in entities],
            strict=True,
        )
        store.scores.save(db, scores)
        for code in np.unique(codes[risks >= self.threshold]) if alarming else ():
            span = slice(stops[code] - sizes[code], stops[code])
            for moment in self._alarm_times(entities[code], instances.now[span], risks[span]):
                self._add_alarm(db, entities[code], moment, events.clock)

    def _alarm_times(self, entity: store.Row, moments: np.ndarray, risks: np.ndarray) -> list[int]:
        """The moments at which `predict` would alarm, given every moment scored so far."""
        high = risks >= self.threshold
        if not self.refractory:
            # With no refractory period it would alarm at every reading, so only crossings count.
            high &= ~np.append(bool(entity["above"]), high[:-1])
        earlier = [] if entity["alarmed_at"] is None else [entity["alarmed_at"]]
        high &= moments > max(earlier, default=-FOREVER)
        now = np.array([*earlier, *moments[high]], np.int64)
        instances = Instances(np.zeros(len(now), np.int32), now)
        raised = raise_alarms(instances, np.ones(len(now)), 1, self.refractory or self.fresh_for)
        return now[raised][len(earlier) :].tolist()

    def _add_alarm(
        self, db: store.Connection, entity: store.Row, moment: int, clock: Clock
    ) -> None:
        why = self.over_time(db, entity, moment, clock)
        raising = [pattern["text"] for pattern in why["patterns"] if pattern["weight"] > 0]
        summary = "; ".join(raising[:2]) or "Nothing that lowers the risk enough holds"
        threshold = self.threshold if self.file.gives_risks else None
        store.inbox.add(
            db, entity["id"], "alarm", moment, summary, why | {"threshold": threshold},
            explanation_html(why), risk=why["risk"], points=why["points"], doubtful=why["doubtful"],
        )  # fmt: skip
        store.scores.save_alarm(db, entity["id"], moment)

    def risk(
        self, db: store.Connection, entity: store.Row, moment: int, clock: Clock
    ) -> dict[str, Any]:
        """What `explain` gives, and whether the risk reaches the threshold."""
        why = self.explainer.explain(self._subject(db, entity, moment, clock, 1))
        return why | {"alarm": why.chart.is_high(why)}

    def over_time(
        self, db: store.Connection, entity: store.Row, moment: int, clock: Clock
    ) -> Explanation:
        """The explanation with its course, ready to be drawn."""
        subject = self._subject(db, entity, moment, clock, _COURSE_LOOKBACKS)
        return self.explainer.explain(subject, over_time=True)

    def _warm_up(self, db: store.Connection) -> None:
        """Load or compile the kernels now, and not while the first batch waits."""
        placeholder: Any = {"id": 0, "name": "", "first": 0, "alarmed_at": 0, "above": 0}
        explanation_html(self.over_time(db, placeholder, 0, self.file.time))
        self._alarm_times(placeholder, np.zeros(1, np.int64), np.ones(1))

    def _subject(
        self, db: store.Connection, entity: store.Row, moment: int, clock: Clock, lookbacks: int
    ) -> Subject:
        """Read from the store and not the cache, which belongs to the writing thread."""
        texts: dict[str, int] = {}
        newest = self.reader.query.newest(db, entity["id"], moment, moment)
        previous = self.reader.query.newest(db, entity["id"], newest - 1, moment)
        since = min(
            self._oldest_needed(db, entity, moment),
            self.reader.since(moment, lookbacks),
            self.reader.since(previous),
        )
        window = self.reader.load(db, entity["id"], since, moment, texts)
        events = self.reader.events([window], texts, clock)
        instance = Instances(np.zeros(1, np.int32), np.array([moment], np.int64))
        return Subject(entity["name"], events, self._records(db, [entity], events), instance)

    def _oldest_needed(self, db: store.Connection, entity: store.Row, moment: int) -> int:
        """`stale` and `doubtful` depend on the newest reading and on the last one `fresh_for`
        before it, which may both be older than the lookback.
        """
        newest = self.reader.query.newest(db, entity["id"], moment, moment)
        earlier = self.reader.query.newest(db, entity["id"], newest - self.fresh_for, moment)
        return min(self.reader.since(moment), earlier)

    def _records(self, db: store.Connection, entities: list[store.Row], events: Events) -> Records:
        """An entity's entry may lie before its window, so it is read from the store."""
        entries = [
            (code, start)
            for code, entity in enumerate(entities)
            for start in (
                store.stays.starts(db, entity["id"]) if self.needs_stays else [entity["first"]]
            )
            if start is not None
        ]
        codes, starts = np.array(entries, np.int64).reshape(-1, 2).T.copy()
        return read_records(events, self.scorecard.channels - {ENTRY}).entered_at(codes, starts)


def deploy(db: store.Connection, model: Model | None, feed: Feed) -> Deployment | None:
    """If the stored risks are another model's, replace them, and raise no alarms for the past."""
    deployment = Deployment(db, model) if model else None
    model_hash = sha256(model.file.model_dump_json().encode()).hexdigest() if model else None
    if model_hash != store.setting(db, "model"):
        store.set_setting(db, "model", model_hash)
        limit = feed.latest_allowed()
        moments = {entity: [min(last, limit)] for entity, last in store.scores.clear(db)}
        if deployment and feed.clock:
            deployment.score(db, moments, feed.clock, alarming=False)
    return deployment
