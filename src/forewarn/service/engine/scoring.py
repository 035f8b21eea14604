"""A deployed model: its risks, computed by the same code as `predict`, and its alarms."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from forewarn.api.explanation import Explainer
from forewarn.base.clock import FOREVER, TICKS, in_ticks
from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.patterns.matcher import Matcher
from forewarn.report.explanation import MOST_READINGS
from forewarn.risk.cautions import flags_at, reading_ages
from forewarn.risk.stored import ModelFile
from forewarn.service import store
from forewarn.service.engine.alarms import AlarmRule
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.model_checks import ModelChecks
from forewarn.service.engine.windows import WindowCache, WindowReader
from forewarn.service.store.columns import NO_TIME, run_starts, ticks
from forewarn.service.store.corrections import may_be_void
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY

_CHUNK = 500  # entities in one call of the matcher, which bounds its memory
_RESCORE_AFTER = 60 * TICKS  # by the wall clock, risks change even while no row arrives


class Deployment:
    """One model's state in the monitor: windows in memory, and the latest scores in the store."""

    def __init__(self, db: store.Connection, version: store.Row) -> None:
        """`version` is its row of the table `models`."""
        self.id: int = version["id"]
        self.name: str = version["name"]
        self.digest: str = version["digest"]
        self.role: store.models.Role = version["role"]
        self.risk_of: str | None = version["risk_of"]
        self.failing = False  # it has left some stored rows unscored
        self.file = ModelFile.model_validate(json.loads(version["file"]))
        self.scorecard = self.file.scorecard()
        self.reader, self.cache = WindowReader(db, self.scorecard, self.file), WindowCache()
        self.explainer = Explainer(self.file, self.scorecard, MOST_READINGS)
        self.fresh_for = in_ticks(self.file.fresh_for)
        self.alarms = AlarmRule(self.id, self.file)
        self.checks = ModelChecks(self.file, self.reader.variables)
        self.needs_stays = self.file.stays and ENTRY in self.scorecard.channels
        self._is_timed = not all(channel.fixed for channel in self.file.channels)
        self.trends: dict[tuple[int, ...], Any] = {}  # kept by `trends.of_entities`

    @property
    def title(self) -> str:
        if self.file.gives_risks and self.risk_of:
            return f"Risk of {self.risk_of}"
        vague = self.file.gives_risks and not self.file.task
        return (
            self.explainer.chart.title + vague * ", within the time that the model's labels covered"
        )

    def score_batch(self, db: store.Connection, rows: pl.DataFrame, feed: Feed, now: int) -> None:
        """Score a stored batch at each time when a row became known."""
        known = ticks(rows, "known")
        known = np.where(known > NO_TIME, known, np.minimum(ticks(rows, "available"), now))
        entities = rows["entity"].to_numpy()
        starts = run_starts(entities).tolist()
        moments = {
            int(entities[start]): sorted(set(known[start:stop].tolist()) - {NO_TIME})
            for start, stop in pairwise([*starts, len(known)])
        }
        self.score(db, moments, feed, rows)
        if self.needs_stays and (count := store.stays.never_admitted(db, list(moments))):
            log.warning(  # with no name, since it goes to the log when no sender is waiting
                "The model uses the time since a stay began, and none has for "
                f"{counted(count, 'patient')} in this batch. Send stays to /api/stays."
            )

    def due(self, db: store.Connection, now: int) -> list[int]:
        """The entities to score again because the wall clock has moved on."""
        return store.scores.outdated(db, self.id, now, _RESCORE_AFTER, self.fresh_for)

    def catch_up(self, db: store.Connection, feed: Feed, after: int, limit: int) -> int | None:
        """Score the next entities that have no score, and raise no alarm for their past.

        Returns the last of them, or None if there were none.
        """
        moments, latest = {}, feed.latest_allowed()
        for entity, last in store.scores.unscored(db, self.id, after, limit):
            # The risk at the model's own last reading is held, though other rows have come since.
            read_at = self.reader.query.newest(db, entity, last := min(last, latest), last)
            moments[entity] = [read_at, last] if NO_TIME + 1 < read_at < last else [last]
        self.score(db, moments, feed, alarming=False)
        return max(moments, default=None)

    def score(
        self,
        db: store.Connection,
        moments: Mapping[int, Sequence[int]],
        feed: Feed,
        batch: pl.DataFrame | None = None,
        *,
        alarming: bool = True,
    ) -> None:
        """Score each entity at its moments, given the `batch` that was just stored, if any.

        An entity's time never runs backward: an earlier moment, or none, means the latest scored.
        """
        self.cache.limit_texts()
        arrived = {} if batch is None else self.reader.of_batch(batch, self.cache.texts)
        entities = store.scores.with_entities(db, self.id, list(moments))
        for start in range(0, len(entities), _CHUNK):
            chosen, windows, times = [], [], []
            for entity in entities[start : start + _CHUNK]:
                window, wanted = self.cache.take(entity["id"]), moments[entity["id"]]
                if (scored_at := entity["scored_at"]) is not None:
                    # A late row may change the risk that is held, so its moments are scored again.
                    since = entity["risk_at"]
                    held = {since, entity["last"], *(at for at in wanted if at > since)} - {None}
                    wanted = sorted({max(at, scored_at) for at in wanted or [scored_at]} | held)
                elif batch is not None and entity["last"] is not None:
                    wanted = sorted({*wanted, entity["last"]})  # the batch may hold only late rows
                if not wanted:
                    continue
                if window is None:
                    since = self.oldest_needed(db, entity["id"], wanted[0])
                    window = self.reader.load(db, entity["id"], since, FOREVER, self.cache.texts)
                elif entity["id"] in arrived:
                    window = np.concatenate([window, arrived[entity["id"]]], axis=1)
                # An entity with none of the model's variables gets no risk.
                if window.size or scored_at is not None or not self.reader.variables:
                    chosen.append(entity)
                    windows.append(window)
                    times.append(wanted)
                else:  # or each batch would search its whole history again
                    self.cache.put(entity["id"], window)
            if chosen:
                events = self.reader.events(windows, self.cache.texts, feed.no_events.clock)
                now = feed.wall_now() if feed.by_wall else -FOREVER
                needed_from = self._score_chunk(db, chosen, events, times, now, alarming)
                trimmed = self.reader.trimmed(windows, needed_from, self.fresh_for)
                for entity, window in zip(chosen, trimmed, strict=True):
                    self.cache.put(entity["id"], window)

    def _score_chunk(
        self,
        db: store.Connection,
        entities: list[store.Row],
        events: Events,
        times: list[Sequence[int]],
        now: int,
        alarming: bool,
    ) -> np.ndarray:
        """Returns the moment from which each entity's window must serve: that of the newest
        reading behind its risk, since any later one was taken back.

        A score counts as given at its moment, or `now` if that is later.
        """
        entries = [self.entries(db, entity) for entity in entities]
        instances, records = instances_at(times), self.records(events, entries)
        codes, moments = instances.entity, instances.now
        matcher = self.scorecard.matcher(records)
        shards = [instances] if len(codes) < 20_000 else matcher.chunks(instances)
        totals = np.concatenate(
            [self.scorecard.totals_given(matcher.holds_in_chunk(shard)) for shard in shards]
        )
        risks = self.scorecard.risks_of(totals)
        points = totals.astype(int).tolist() if self.file.point else [None] * len(totals)
        shares = risks.tolist() if self.file.gives_risks else [None] * len(risks)
        high = risks >= self.alarms.threshold
        ages = reading_ages(records, self.file.channels, instances)
        ids, lasts, scored, logged = (
            np.array([otherwise if each[name] is None else each[name] for each in entities])
            for name, otherwise in [
                ("id", 0), ("last", FOREVER), ("scored_at", -FOREVER), ("logged", np.nan)
            ]
        )  # fmt: skip
        known_at, fresh = _last_known(events, len(entities)), ages <= self.fresh_for
        informed = ((moments <= lasts[codes]) & fresh) | (moments <= known_at[codes])
        shown = _highest_since(codes, totals, informed)
        latest = np.cumsum(list(map(len, times))) - 1
        new = np.flatnonzero(alarming & (moments >= scored[codes]))
        alarms = new
        if alarming:
            alarms = new[self.alarms.raised(db, entities, codes[new], moments[new], risks[new])]
        flagged, doubtful = np.union1d(shown, alarms), np.zeros(len(codes), bool)  # in order
        doubtful[flagged] = flags_at(self.file, records, instances.take(flagged)).doubtful
        scores = zip(
            ids.tolist(),
            moments[shown].tolist(),
            [shares[place] for place in shown],
            [points[place] for place in shown],
            high[shown].tolist(),
            doubtful[shown].tolist(),
            moments[latest].tolist(),
            (moments - ages)[latest].tolist() if self._is_timed else [None] * len(latest),
            (alarming & high[latest]).tolist(),
            risks[latest].tolist() if alarming else [None] * len(latest),
            strict=True,
        )
        store.scores.save(db, self.id, scores)
        alarmed = np.zeros(len(codes), bool)
        alarmed[alarms] = True
        kept = new[_differs(codes[new], risks[new], logged) | alarmed[new]]
        log_rows = zip(
            ids[codes[kept]].tolist(),
            moments[kept].tolist(),
            np.maximum(moments[kept], now).tolist(),
            risks[kept].tolist(),
            [points[place] for place in kept.tolist()],
            alarmed[kept].tolist(),
            strict=True,
        )
        store.scores.log(db, self.id, log_rows)
        summaries = self._summaries(matcher, instances.take(alarms))
        for place, summary, doubt in zip(alarms, summaries, doubtful[alarms].tolist(), strict=True):
            entity, moment = int(ids[codes[place]]), int(moments[place])
            score = shares[place], points[place]
            store.scores.save_alarm(db, self.id, entity, moment)
            if self.role == "live" and not store.inbox.join_alarm(
                db, entity, self.id, moment, *score
            ):
                known = store.events.next_seq(db), entries[codes[place]]
                store.inbox.add_alarm(db, entity, self.id, moment, summary, *score, doubt, *known)
        return np.minimum((moments - ages)[shown], lasts)

    def _summaries(self, matcher: Matcher, alarms: Instances) -> list[str]:
        """The two patterns that add most to each."""
        if not len(alarms.now):
            return []
        weights = self.scorecard.weights
        raising = np.argsort(-weights, kind="stable")[: (weights > 0).sum()]
        return [
            "; ".join(self.file.patterns[number].text for number in raising[holds][:2])
            or "Nothing that lowers the risk enough holds"
            for holds in matcher.holds_in_chunk(alarms)[raising].astype(bool).T
        ]

    def oldest_needed(
        self, db: store.Connection, entity: int, moment: int, before_seq: int = FOREVER
    ) -> int:
        """`stale` and `doubtful` depend on the newest reading and on the last one `fresh_for`
        before it, which may both be older than the lookback. One that was taken back is neither.
        """

        def newest(until: int) -> int:
            time = self.reader.query.newest(db, entity, until, moment, before_seq)
            while may_be_void(db, entity, time):
                time = self.reader.query.newest(db, entity, time - 1, moment, before_seq)
            return time

        return min(self.reader.since(moment), newest(newest(moment) - self.fresh_for))

    def entries(self, db: store.Connection, entity: store.Row) -> list[int]:
        """An entity's entry may lie before its window, so it is read from the store."""
        if self.needs_stays:
            return store.stays.starts(db, entity["id"])
        return [] if entity["first"] is None else [entity["first"]]

    def records(self, events: Events, entries: list[list[int]]) -> Records:
        pairs = [(code, start) for code, starts in enumerate(entries) for start in starts]
        codes, starts = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        return read_records(events, self.scorecard.channels - {ENTRY}).entered_at(codes, starts)


def instances_at(times: Sequence[Sequence[int]]) -> Instances:
    codes = np.repeat(np.arange(len(times), dtype=np.int32), list(map(len, times)))
    return Instances(codes, np.concatenate(times, dtype=np.int64))


def _last_known(events: Events, entities: int) -> np.ndarray:
    """When the latest row of each entity became known."""
    last, entity = np.full(entities, -FOREVER), events.rows["entity"].to_physical()
    known = np.maximum(ticks(events.rows, "time"), ticks(events.rows, "available"))
    np.maximum.at(last, entity.to_numpy(), known)
    return last


def _highest_since(codes: np.ndarray, totals: np.ndarray, informed: np.ndarray) -> np.ndarray:
    """The place of each entity's first highest total from its last `informed` score on.

    So a risk falls only when fresh data arrives, and never because readings grow old.

    >>> codes, totals = np.array([0, 0, 0, 1, 1]), np.array([9, 5, 2, 1, 3])
    >>> _highest_since(codes, totals, np.array([1, 1, 0, 0, 0], bool)).tolist()
    [1, 4]
    """
    places, starts = np.arange(len(codes)), run_starts(codes)
    since = np.maximum.reduceat(np.where(informed, places, 0), starts)
    eligible = np.where(places >= since[codes], totals, -np.inf)
    is_highest = eligible == np.maximum.reduceat(eligible, starts)[codes]
    return np.minimum.reduceat(np.where(is_highest, places, len(places)), starts)


def _differs(codes: np.ndarray, scores: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Which scores differ from their entity's previous one. `before` has one for each entity.

    >>> _differs(np.array([0, 0, 1, 1]), np.array([1, 1, 1, 2]), np.array([3, 1])).tolist()
    [True, False, False, True]
    """
    previous = before[codes]
    follows = np.flatnonzero(codes[1:] == codes[:-1])
    previous[follows + 1] = scores[follows]
    return scores != previous
