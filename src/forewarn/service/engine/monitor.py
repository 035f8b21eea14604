"""The monitor's operations. Each opens the transactions, and calls the parts that do the work."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import Any, cast

import polars as pl

from forewarn.base.clock import FOREVER, TICKS, Clock, Duration, in_ticks
from forewarn.base.errors import DataError, OptionError, counted
from forewarn.base.progress import holding_notes, log
from forewarn.changes.options import ChangeOptions
from forewarn.events import Events, ReadOptions, parse_time
from forewarn.events.options import setting
from forewarn.report.page import for_any_reader
from forewarn.risk.cautions import longest_gap
from forewarn.risk.compatibility import check_clock
from forewarn.risk.stored import ModelFile
from forewarn.service import store
from forewarn.service.engine import (
    corrections,
    deploying,
    evidence,
    explaining,
    future,
    intake,
    silence,
    slices,
)
from forewarn.service.engine.audit import AuditTrail
from forewarn.service.engine.behaviour import BehaviourWatcher
from forewarn.service.engine.clock import ClockOption, Feed
from forewarn.service.engine.decoders import Decoder, Payload
from forewarn.service.engine.failures import log_failure
from forewarn.service.engine.input_watch import InputWatch
from forewarn.service.engine.model_reading import shared_reading
from forewarn.service.engine.models import Models, NamedModel, guarded
from forewarn.service.engine.outbox import Outbox, PagingOptions
from forewarn.service.engine.retention import Retention
from forewarn.service.engine.scoring import Deployment
from forewarn.service.store.columns import NO_TIME, ticks
from forewarn.service.store.database import NotFound

NEVER = "never"  # as `silent_after`
_RESCORED_PER_WRITE = 200  # entities, so that intake waits only briefly
_DRAWING = 0.4  # seconds of a tick for alarms' evidence, while no batch has come since the last
_BUSY_DRAWING = 5  # seconds from one alarm's evidence to the next, while batches keep coming
_LONGEST_GAP = 14 * 86400  # seconds between a feed's rows, unless its model has known longer


@dataclass(frozen=True)
class MonitorOptions:
    clock: ClockOption = "wall"
    silent_after: Duration | None = None
    outage_after: Duration = "30min"
    changes: bool = True
    false_alarms: float = ChangeOptions.false_alarms
    reading: ReadOptions = field(default_factory=lambda: ReadOptions())
    paging: PagingOptions = field(default_factory=PagingOptions)
    retention: Duration | None = None


class Monitor:
    def __init__(self, path: Path, models: Sequence[NamedModel], options: MonitorOptions) -> None:
        self.options = options
        settings = ChangeOptions(live=True, early=True, false_alarms=options.false_alarms)
        self._outage_after = Clock("timestamp").duration(options.outage_after, "`outage_after=`")
        self.database = store.Database(path)
        # The locks are taken in this order, and the database's last.
        self.deploying = RLock()
        self.intake = RLock()  # held by whatever changes events, scores or the feed
        self.behaviour = BehaviourWatcher(self.database, settings)
        self.audit, self.inputs = AuditTrail(self.database), InputWatch(self)
        self._drew_at = 0.0
        self.ticking = True  # False while `tick` fails
        try:
            with self.database.writing() as db:
                self._start(db, models)
            self.outbox = Outbox(self)
            self.retention = Retention(self)
        except BaseException:
            self.database.close()
            raise

    def _start(self, db: store.Connection, models: Sequence[NamedModel]) -> None:
        options, clock = self.options, store.setting(db, "clock")
        shared = options.silent_after not in (None, NEVER)
        store.models.discard_loading(db)
        self.models = Models(db)
        files = [(each.model.file, each.role) for each in models] or _roles(self.models.running)
        reading = shared_reading(files, options.reading)
        self.feed = Feed(clock and Clock(**clock), reading, options.clock, shared)
        self._event_count, self._latest = store.entities.totals(db)
        self._events_at_tick = self._event_count
        self._has_backlog = True  # the last run may have left one
        deploying.at_start(self, db, models)
        self.reload_models(db)
        for deployment in self.models:
            explaining.warm_up(deployment, db)
        self.store_backlog()

    def reload_models(self, db: store.Connection) -> None:
        """After the table `models` has changed."""
        self.models = Models(db, self.models.running)
        running = [each for each in self.models if each.role != "loading"]
        if running or not self.models.running:
            reading = shared_reading(_roles(running), self.options.reading)
            self.feed = replace(self.feed, options=reading)
        self._check_options()

    @property
    def likely_clock(self) -> Clock:
        """The feed's kind of time or, until a row has had one, what its options suggest.

        It has no zone, so that a written chart is the same version before and after that row.
        """
        options = self.feed.options
        if self.feed.clock is None and (unit := options.get("time_unit")):
            return Clock("number", unit)
        clock = self.feed.clock or Clock(**setting(options, "clock", {"kind": "timestamp"}))
        return Clock(clock.kind, clock.unit)

    def ingest(
        self, payload: Payload, decode: Decoder, key: str | None = None, keep_aside: bool = False
    ) -> dict[str, Any]:
        """Store a batch of events, whole or not at all, with its risks and alarms."""
        request, events, bad = store.events.Idempotency.of(key, payload.content), None, list[Any]()
        stored = ahead = 0
        # The reader's warnings quote cells, so they go back to the sender and never to the log.
        with self.intake, holding_notes() as notes:
            with self.database.reading() as db:
                if (earlier := store.events.stored_before(db, request)) is not None:
                    return receipt(earlier, repeated=True)
                table, options = decode(payload, self.feed.reading)
                if not table.frame.is_empty():  # a feed may send an empty batch as a heartbeat
                    events, bad = intake.validate(
                        db, table, options, self.feed, self.models, keep_aside
                    )
            if events is not None or bad:
                with self.writing() as db:
                    if events is not None:
                        stored = self.take_in(db, events)
                        ahead = events.rows.height - stored
                    store.rejected.add(db, bad)  # last, so that their own batch ends no doubt
                    store.events.add_batch(db, request, stored)
                self.finish_batch()
        warnings = list(dict.fromkeys(for_any_reader(message) for _, message in notes))
        if rejected := len(bad) + ahead:
            warnings.append(f"Kept {counted(rejected, 'row')} aside. See /api/rejected.")
        return receipt(stored, rejected, warnings)

    def take_in(self, db: store.Connection, events: Events) -> int:
        """Accept the validated rows that are not from the future, and return their number."""
        self.store_backlog()  # its rows would be late after these, and raise no alarm
        if self.feed.clock is None and events.rows["time"].count():
            self.set_clock(db, events.clock)
        rows = intake.to_rows(db, events, self.feed)
        limit, waited = self.feed.present_until(), list[dict[str, Any]]()
        if self.feed.clock and not (self.feed.by_wall or self.feed.by_entity):
            limit, waited = future.by_feed(db, rows, self._latest, *self._gaps(self.feed.clock))
        ahead = None
        if ticks(rows, "known").max() > limit:
            is_ahead = (rows["known"] > limit).fill_null(False)
            ahead, rows = rows.filter(is_ahead), rows.filter(~is_ahead)
        self._accept(db, future.joined(waited, rows) if waited else rows)
        if ahead is not None:
            future.keep_aside(db, ahead, self.feed, self.now())
        return rows.height

    def _accept(self, db: store.Connection, rows: pl.DataFrame) -> None:
        """A large batch goes to the backlog, so that a review never waits for all of it."""
        if rows.is_empty():
            return
        lasts = store.entities.lasts(db, list(set(rows["entity"].to_list())))
        if self.models.running:
            rows = corrections.applied(db, rows, lasts, self.feed, self.models)
        if self.feed.by_entity and _moves_an_entity_on(rows, lasts):
            store.set_setting(db, "heard", time.time())
        if len(parts := slices.sliced(rows)) == 1:
            self._append(db, rows)
        else:
            store.backlog.add(db, parts)
            self._has_backlog = True

    def finish_batch(self) -> None:
        """After the write in which `take_in` accepted it, and before its sender is answered."""
        try:
            self.store_backlog()
        except Exception as error:
            # It is on disk, so an error would have its sender store it twice. `tick` goes on.
            log_failure("Scoring a large batch", error)
            log.warning("The batch is safe, but is not all scored yet. The log says why.")

    def store_backlog(self) -> None:
        while self._has_backlog:
            with self.writing() as db:
                if (rows := store.backlog.take(db)) is None:
                    self._has_backlog = False
                    return
                self._append(db, rows, is_accepted=True)
            self.database.give_way()

    def _append(self, db: store.Connection, rows: pl.DataFrame, is_accepted: bool = False) -> None:
        before = self.now()
        self.inputs.note_batch(rows, self._latest)
        store.events.append(db, rows)
        self._event_count += rows.height
        if (newest := cast(int | None, rows["known"].max())) is not None:
            self._latest = newest if self._latest is None else max(newest, self._latest)
            if not (self.feed.by_wall or self.feed.by_entity) and newest == self._latest:
                store.set_setting(db, "heard", time.time())
        if (now := self.now()) is None or self.feed.clock is None:
            return
        if self.feed.calendar:
            self.behaviour.note_batch(db, rows, self.feed, before, now)
        limit = self._silent_after() if self.feed.by_wall else None
        silence.note_batch(db, rows, now - limit if limit else -FOREVER)
        for deployment in self.models:
            with guarded(self.database, deployment, even_if_live=is_accepted):
                deployment.score_batch(db, rows, self.feed, now)

    def put_stays(self, payload: Payload, decode: Decoder) -> dict[str, Any]:
        with self.intake, holding_notes():
            table, _ = decode(payload, self.feed.reading)
            clock = self.feed.clock or next((each.file.time for each in self.models), None)
            if not clock:
                raise store.Conflict("The monitor cannot read times yet. Send an event first.")
            no_events = replace(self.feed, clock=clock).no_events
            stays = intake.read_stays(table, no_events, self.feed.options)
            if (stays["start"] > replace(self.feed, clock=clock).latest_allowed()).any():
                # It would take the patient off the board of the ward where they still are.
                raise DataError(
                    "A stay starts in the future. Send it when it does.", column="start"
                )
            with self.writing() as db:
                if self.feed.clock is None:
                    self.set_clock(db, clock)
                entities = store.stays.upsert(db, stays)
                if any(each.needs_stays for each in self.models):
                    self.score_again(db, entities)
        return {"stored": stays.height}

    def score_again(self, db: store.Connection, entities: list[int]) -> None:
        """Within `writing`, after their stays or stored rows have changed."""
        for deployment in self.models:
            for entity in entities:
                deployment.cache.take(entity)
            with guarded(self.database, deployment):
                deployment.score(db, dict.fromkeys(entities, ()), self.feed)

    def tick(self) -> None:
        """Do what the passing of time calls for. Call it about once a second."""
        self.audit.write()
        with self.writing() as db:
            store.inbox.reopen_snoozed(db)
            if (now := self.now()) is None:
                return
            if self.feed.by_wall and (waited := store.rejected.take(db, -FOREVER, now)):
                self._accept(db, future.joined(waited))
            if limit := self._silent_after():
                by_model = self.options.silent_after is None
                silence.raise_overdue(db, self.feed, self.present(), limit, only_scored=by_model)
        with self.intake:
            self.store_backlog()
        if self.feed.by_wall:
            self._score_outdated(now)
        is_idle, self._events_at_tick = self._events_at_tick == self._event_count, self._event_count
        if is_idle or time.monotonic() > self._drew_at + _BUSY_DRAWING:
            evidence.keep_some(self.database, self.models, self.feed, _DRAWING * is_idle)
            self._drew_at = time.monotonic()
        if self.options.changes and self.feed.calendar:
            self.behaviour.tick(self.feed, now)
        self.inputs.tick(now)
        self.retention.tick(now)

    def _score_outdated(self, now: int) -> None:
        for deployment in self.models:
            with self.database.reading() as db:
                due = deployment.due(db, now)
            for start in range(0, len(due), _RESCORED_PER_WRITE):
                moments = dict.fromkeys(due[start : start + _RESCORED_PER_WRITE], (now,))
                with self.writing() as db, guarded(self.database, deployment):
                    deployment.score(db, moments, self.feed)
                self.database.give_way()

    def risk(
        self, name: str, at: str | None = None, who: str | None = None, model: str | None = None
    ) -> dict[str, Any]:
        """At a time, or else as the ward board has it. By default, by the first live model."""
        deployment = self.models.named(model)
        with self.database.reading() as db:
            entity, feed = store.entities.named(db, name), self.feed
            if feed.clock is None:
                raise store.Conflict("No row has had a time yet.")
            if who:
                self.audit.saw(who, "the risk", entity["id"])
            if at is not None:
                moment = parse_time(at, feed.no_events, "at")
                return explaining.risk(deployment, db, entity, moment, feed.clock)
            row = self.board(deployment).row(db, entity["id"])
            moment = (self.now() or 0) if row["risk_at"] is None else row["risk_at"]
            why = explaining.risk(deployment, db, entity, moment, feed.clock)
        return why | {
            "stale": bool(why["stale"] or row["stale"]),
            "discharged": bool(row["discharged"]),
        }

    def evidence(self, db: store.Connection, item: int) -> store.inbox.Evidence:
        return evidence.of_item(db, self.models, self.feed, item)

    def delete(self, name: str, who: str) -> dict[str, Any]:
        with self.writing() as db:
            self.store_backlog()
            entity, kept_aside = None, store.rejected.delete_entity(db, name)
            try:
                entity = store.entities.named(db, name)
                if entity["name"] != name:
                    raise store.Conflict(
                        f"{name!r} was merged into {entity['name']!r}. "
                        "Delete that one, if you mean the patient."
                    )
                store.entities.delete(db, entity["id"])
            except NotFound:
                if not kept_aside:
                    raise
            store.audit.record(db, who, "deleted an entity", entity["id"] if entity else None)
            self.recount(db)
        return {
            "deleted": entity["events"] if entity else 0,
            "erased": self.database.truncate_wal(),
        }

    def recount(self, db: store.Connection) -> None:
        """Within `writing`, after entities were deleted or merged."""
        self._event_count, self._latest = store.entities.totals(db)
        self.behaviour.past_edits += 1
        self.models.forget_windows()

    def status(self, ward: str = "") -> dict[str, Any]:
        with self.database.reading() as db:
            feed, received, quiet = self.feed, store.events.last_received(db), self._quiet_for(db)
            told_by = "wall" if feed.by_wall else "entity" if feed.by_entity else "feed"
            return {
                "events": self._event_count,
                "entities": store.entities.count(db),
                "open": store.inbox.count_open(db, ward),
                "rejected": store.rejected.count(db),
                "clock": feed.clock and told_by,
                "now": feed.restore([self.now()])[0],
                "seconds_since_batch": received and round(time.time() - received, 3),
                "seconds_without_data": quiet and round(quiet, 3),
                "outage": (quiet or 0) * TICKS > self._outage_after,
                "healthy": self.healthy,
                "model": self.models.first is not None,
                "models": {each.name: each.role for each in self.models if each.role != "loading"},
                "failing_models": [each.name for each in self.models if each.failing],
                **self.outbox.status(db),
                "watches_behaviour": self.options.changes and feed.calendar is not None,
            }

    def _quiet_for(self, db: store.Connection) -> float | None:
        """Seconds since the newest row. Old rows and empty batches are no sign of a live feed."""
        if self.feed.by_wall and self._latest is not None:
            return max(self.feed.wall_now() - self._latest, 0) / TICKS
        heard = store.setting(db, "heard")
        return heard and time.time() - heard

    @property
    def healthy(self) -> bool:
        scoring = not any(each.failing for each in self.models.live)
        return self.ticking and scoring and not self.database.failing

    def now(self) -> int | None:
        return self.feed.wall_now() if self.feed.by_wall else self._latest

    def present(self) -> store.Present:
        """An entity's clock of its own runs on from its latest row, as this machine's does."""
        if self.feed.by_entity:
            seconds = self.feed.no_events.clock.seconds
            return store.Present(FOREVER, TICKS / float(seconds) if seconds else 0)
        return store.Present(self.now() or 0)

    def board(self, model: Deployment | None = None) -> store.board.Board:
        """By default, with the scores of the first live model."""
        if model := model or self.models.first:
            return store.board.Board(self.present(), model.id, model.fresh_for)
        return store.board.Board(self.present(), -1, FOREVER)

    def _gaps(self, clock: Clock) -> tuple[int, int]:
        """The usual limit of a gap between the feed's rows, and the longest to be believed."""
        usual = self._silent_after() or 0
        longest = max(
            in_ticks(_LONGEST_GAP / float(clock.seconds)) if clock.seconds else 10 * usual,
            *(longest_gap(each.file) for each in self.models.live),
            usual,
        )
        return usual or longest, longest

    def _silent_after(self) -> int | None:
        if self.options.silent_after == NEVER:
            return None
        if self.options.silent_after is not None and self.feed.clock:
            return self.feed.clock.duration(self.options.silent_after, "`silent_after=`")
        return self.models.fresh_for

    def set_clock(self, db: store.Connection, clock: Clock) -> None:
        self.feed = replace(self.feed, clock=clock)
        self._check_options()
        store.set_setting(db, "clock", asdict(clock))
        if self.feed.by_wall:  # so that no model answers for history that is loaded
            store.models.begin_service(db, self.feed.wall_now())

    def _check_options(self) -> None:
        """Refuse a model or an option that does not suit the feed's kind of time."""
        clock, unit = self.feed.clock, self.feed.options.get("time_unit")
        for model in self.models if clock else ():
            check_clock(model.file, self.feed.no_events)
        if clock and unit and clock.kind == "number" and unit != clock.unit:
            raise OptionError(
                f"`time_unit=` is {unit}, and the database was begun with {clock.unit or 'none'}. "
                "Leave it out, or name a new `db=`."
            )
        if (written := self.options.silent_after) not in (None, NEVER):
            guess = Clock("number", unit if str(written)[-1:].isdigit() else "seconds")
            clock = clock or next((each.file.time for each in self.models), guess)
            if not clock.duration(cast(Duration, written), "`silent_after=`"):
                raise OptionError("`silent_after=` is zero. Give a duration such as 12h.")

    @contextmanager
    def writing(self) -> Iterator[store.Connection]:
        """A transaction that also rolls back what is held in memory. They may be nested."""
        with self.intake:
            before = self.feed, self._event_count, self._latest, self._has_backlog
            models = self.models
            try:
                with self.database.writing() as db:
                    yield db
            except BaseException:
                self.feed, self._event_count, self._latest, self._has_backlog = before
                if self.models is not models:
                    with self.database.reading() as db:
                        self.models = Models(db, models.running)
                self.models.forget_windows()
                raise


def _roles(models: Sequence[Deployment]) -> list[tuple[ModelFile, str]]:
    return [(each.file, each.role) for each in models]


def receipt(
    stored: int, rejected: int = 0, warnings: Sequence[str] = (), repeated: bool = False
) -> dict[str, Any]:
    return {"stored": stored, "rejected": rejected, "repeated": repeated, "warnings": [*warnings]}


def _moves_an_entity_on(rows: pl.DataFrame, lasts: dict[int, int]) -> bool:
    """Whether some row is later than its entity's latest, as an old one sent again is not."""
    arrived = zip(rows["entity"].to_list(), ticks(rows, "known").tolist(), strict=True)
    return any(known > lasts.get(entity, NO_TIME) for entity, known in arrived)
