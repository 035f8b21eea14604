"""The monitor's operations. Each opens the transactions, and calls the parts that do the work."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

from forewarn.api.model import Model
from forewarn.base.clock import FOREVER, Clock, Duration
from forewarn.base.errors import OptionError
from forewarn.base.progress import holding_notes
from forewarn.changes.options import ChangeOptions
from forewarn.events import Events, ReadOptions, parse_time, read_times
from forewarn.events.options import checked
from forewarn.report.page import for_any_reader
from forewarn.risk.compatibility import check_clock
from forewarn.service import store
from forewarn.service.engine import intake, silence
from forewarn.service.engine.behaviour import BehaviourWatcher
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.decoders import Decoder, Payload
from forewarn.service.engine.scoring import Deployment, deploy

NEVER = "never"  # as `silent_after`
_RESCORED_PER_WRITE = 200  # entities, so that intake waits only briefly


@dataclass(frozen=True)
class MonitorOptions:
    replayed: bool = False
    silent_after: Duration | None = None
    changes: bool = True
    false_alarms: float = ChangeOptions.false_alarms
    reading: ReadOptions = field(default_factory=lambda: ReadOptions())


class Monitor:
    def __init__(self, path: Path, model: Model | None, options: MonitorOptions) -> None:
        self.options = options
        settings = ChangeOptions(live=True, early=True, false_alarms=options.false_alarms)
        reading = checked({**(model.file.reading if model else {}), **options.reading})
        self.database = store.Database(path)
        self.behaviour = BehaviourWatcher(self.database, settings)
        self.ticking = True  # False while `tick` fails
        try:
            with self.database.writing() as db:
                clock = store.setting(db, "clock")
                self.feed = Feed(clock and Clock(**clock), reading, options.replayed)
                unit = reading.get("time_unit")
                guess = Clock("number", unit) if unit else Clock("timestamp")
                model = model and model.on(self.feed.clock or guess)
                self._check_options(model)
                self.deployment: Deployment | None = deploy(db, model, self.feed)
                self._event_count, self._latest = store.entities.totals(db)
        except BaseException:
            self.database.close()
            raise

    def ingest(self, payload: Payload, decode: Decoder, key: str | None = None) -> dict[str, Any]:
        """Store a batch of events with its risks and alarms, in one transaction."""
        hashes = (
            [sha256(part).hexdigest() for part in (key.encode(), payload.content)] if key else []
        )
        request, events = store.events.Idempotency(*hashes), None
        # The reader's warnings quote cells, so they go back to the sender and never to the log.
        with self.database.lock, holding_notes() as notes:
            with self.database.reading() as db:
                if (stored := store.events.stored_before(db, request)) is not None:
                    return {"stored": stored, "repeated": True, "warnings": []}
                table, options = decode(payload, self.feed.reading)
                if not table.frame.is_empty():  # a feed may send an empty batch as a heartbeat
                    events = intake.validate(db, table, options, self.feed, self.deployment)
            if events is not None:
                with self._writing() as db:
                    self._append(db, events, request)
        stored = 0 if events is None else events.rows.height
        warnings = list(dict.fromkeys(for_any_reader(message) for _, message in notes))
        return {"stored": stored, "repeated": False, "warnings": warnings}

    def _append(
        self, db: store.Connection, events: Events, request: store.events.Idempotency
    ) -> None:
        if self.feed.clock is None and events.rows["time"].count():
            self._set_clock(db, events.clock)
        before, rows = self.now(), intake.to_rows(db, events, self.feed)
        store.events.append(db, rows, request)
        self._event_count += rows.height
        if (newest := cast(int | None, rows["known"].max())) is not None:
            self._latest = newest if self._latest is None else max(newest, self._latest)
        if (now := self.now()) is None or self.feed.clock is None:
            return
        if self.feed.calendar:
            self.behaviour.note_batch(db, rows, self.feed, before, now)
        limit = self._silent_after() if self.feed.by_wall else None
        silence.note_batch(db, rows, now - limit if limit else -FOREVER)
        if self.deployment:
            self.deployment.score_batch(db, rows, self.feed, now)

    def put_stays(self, payload: Payload, decode: Decoder) -> dict[str, Any]:
        with self.database.lock, holding_notes():
            table, _ = decode(payload, self.feed.reading)
            clock = self.feed.clock or (self.deployment and self.deployment.file.time)
            if not clock:
                raise store.Conflict("The monitor cannot read times yet. Send an event first.")
            no_events = replace(self.feed, clock=clock).no_events
            stays = read_times(table, no_events, "stays", **self.feed.options)
            with self._writing() as db:
                if self.feed.clock is None:
                    self._set_clock(db, clock)
                entities = store.stays.upsert(db, stays)
                if self.deployment and self.deployment.needs_stays:
                    self.deployment.score(db, dict.fromkeys(entities, ()), clock)
        return {"stored": stays.height}

    def tick(self) -> None:
        """Do what the passing of time calls for. Call it about once a second."""
        with self._writing() as db:
            store.inbox.reopen_snoozed(db)
            if (now := self.now()) is None:
                return
            if limit := self._silent_after():
                by_model = self.options.silent_after is None
                silence.raise_overdue(db, self.feed, now, limit, only_scored=by_model)
        if self.deployment and self.feed.clock and self.feed.by_wall:
            with self.database.reading() as db:
                due = self.deployment.due(db, now)
            for start in range(0, len(due), _RESCORED_PER_WRITE):
                moments = dict.fromkeys(due[start : start + _RESCORED_PER_WRITE], (now,))
                with self._writing() as db:
                    self.deployment.score(db, moments, self.feed.clock)
        if self.options.changes and self.feed.calendar:
            self.behaviour.tick(self.feed, now)

    def risk(self, name: str, at: str | None = None) -> dict[str, Any]:
        if self.deployment is None:
            raise store.Conflict("This monitor has no model. Start it with `model=`.")
        with self.database.reading() as db:
            entity, feed = store.entities.named(db, name), self.feed
            if feed.clock is None:
                raise store.Conflict("No row has had a time yet.")
            moment = self.now_for(entity) if at is None else parse_time(at, feed.no_events, "at")
            return self.deployment.risk(db, entity, moment, feed.clock)

    def delete(self, name: str) -> dict[str, Any]:
        with self._writing() as db:
            entity = store.entities.named(db, name)
            store.entities.delete(db, entity["id"])
            self._event_count, self._latest = store.entities.totals(db)
            self.behaviour.past_edits += 1
            if self.deployment:
                self.deployment.cache.clear()
        return {"deleted": entity["events"], "erased": self.database.truncate_wal()}

    def status(self) -> dict[str, Any]:
        with self.database.reading() as db:
            feed, received = self.feed, store.events.last_received(db)
            return {
                "events": self._event_count,
                "entities": store.entities.count(db),
                "open": store.inbox.count_open(db),
                "clock": None if feed.clock is None else "wall" if feed.by_wall else "feed",
                "now": feed.restore([self.now()])[0],
                "seconds_since_batch": received and round(time.time() - received, 3),
                "healthy": self.healthy,
                "model": self.deployment is not None,
                "watches_behaviour": self.options.changes and feed.calendar is not None,
            }

    @property
    def healthy(self) -> bool:
        return self.ticking and not self.database.failing

    def now(self) -> int | None:
        return self.feed.wall_now() if self.feed.by_wall else self._latest

    def now_for(self, entity: store.Row) -> int:
        """The time of an entity's current risk. By the feed's clock, that of its latest row."""
        if self.feed.by_wall:
            return max(self.feed.wall_now(), entity["scored_at"] or 0)
        return (self._latest or 0) if entity["last"] is None else entity["last"]

    def _silent_after(self) -> int | None:
        if self.options.silent_after == NEVER:
            return None
        if self.options.silent_after is not None and self.feed.clock:
            return self.feed.clock.duration(self.options.silent_after, "`silent_after=`")
        return self.deployment.fresh_for if self.deployment else None

    def _set_clock(self, db: store.Connection, clock: Clock) -> None:
        self.feed = replace(self.feed, clock=clock)
        self._check_options(None)
        store.set_setting(db, "clock", asdict(clock))

    def _check_options(self, model: Model | None) -> None:
        """Refuse a model or an option that does not suit the feed's kind of time."""
        clock, unit = self.feed.clock, self.feed.options.get("time_unit")
        if clock and model:
            check_clock(model.file, self.feed.no_events)
        if clock and unit and clock.kind == "number" and unit != clock.unit:
            raise OptionError(
                f"`time_unit=` is {unit}, and the database was begun with {clock.unit or 'none'}. "
                "Leave it out, or name a new `db=`."
            )
        if (written := self.options.silent_after) not in (None, NEVER):
            guess = Clock("number", unit if str(written)[-1:].isdigit() else "seconds")
            clock = clock or (model.file.time if model else guess)
            if not clock.duration(cast(Duration, written), "`silent_after=`"):
                raise OptionError("`silent_after=` is zero. Give a duration such as 12h.")

    @contextmanager
    def _writing(self) -> Iterator[store.Connection]:
        """A transaction that also rolls back what is held in memory."""
        with self.database.lock:
            before = self.feed, self._event_count, self._latest
            try:
                with self.database.writing() as db:
                    yield db
            except BaseException:
                self.feed, self._event_count, self._latest = before
                if self.deployment:
                    self.deployment.cache.clear()
                raise
