"""The monitor's operations. Each opens the transactions, and calls the parts that do the work."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import polars as pl

from forewarn.api.model import Model
from forewarn.base.clock import FOREVER, TICKS, Clock, Duration, in_ticks
from forewarn.base.errors import DataError, OptionError, counted
from forewarn.base.progress import holding_notes
from forewarn.changes.options import ChangeOptions
from forewarn.events import Events, ReadOptions, parse_time
from forewarn.events.options import checked
from forewarn.report.page import for_any_reader
from forewarn.risk.cautions import longest_gap
from forewarn.risk.compatibility import check_clock
from forewarn.service import store
from forewarn.service.engine import corrections, future, intake, silence
from forewarn.service.engine.audit import AuditTrail
from forewarn.service.engine.behaviour import BehaviourWatcher
from forewarn.service.engine.clock import ClockOption, Feed
from forewarn.service.engine.decoders import Decoder, Payload
from forewarn.service.engine.scoring import Deployment, deploy
from forewarn.service.store.database import NotFound

NEVER = "never"  # as `silent_after`
_RESCORED_PER_WRITE = 200  # entities, so that intake waits only briefly
_LONGEST_GAP = 14 * 86400  # seconds between a feed's rows, unless its model has known longer


@dataclass(frozen=True)
class MonitorOptions:
    clock: ClockOption = "wall"
    silent_after: Duration | None = None
    outage_after: Duration = "30min"
    risk_of: str | None = None
    changes: bool = True
    false_alarms: float = ChangeOptions.false_alarms
    reading: ReadOptions = field(default_factory=lambda: ReadOptions())


class Monitor:
    def __init__(self, path: Path, model: Model | None, options: MonitorOptions) -> None:
        self.options = options
        settings = ChangeOptions(live=True, early=True, false_alarms=options.false_alarms)
        reading = checked({**(model.file.reading if model else {}), **options.reading})
        self._outage_after = Clock("timestamp").duration(options.outage_after, "`outage_after=`")
        self.database = store.Database(path)
        self.behaviour = BehaviourWatcher(self.database, settings)
        self.audit = AuditTrail(self.database)
        self.ticking = True  # False while `tick` fails
        try:
            with self.database.writing() as db:
                clock, shared = (
                    store.setting(db, "clock"),
                    options.silent_after not in (None, NEVER),
                )
                self.feed = Feed(clock and Clock(**clock), reading, options.clock, shared)
                unit = reading.get("time_unit")
                guess = Clock("number", unit) if unit else Clock("timestamp")
                model = model and model.on(self.feed.clock or guess)
                self._check_options(model)
                self.deployment: Deployment | None = deploy(db, model, self.feed, options.risk_of)
                self._event_count, self._latest = store.entities.totals(db)
        except BaseException:
            self.database.close()
            raise

    def ingest(
        self, payload: Payload, decode: Decoder, key: str | None = None, keep_aside: bool = False
    ) -> dict[str, Any]:
        """Store a batch of events with its risks and alarms, in one transaction."""
        hashes = (
            [sha256(part).hexdigest() for part in (key.encode(), payload.content)] if key else []
        )
        request, events, bad = store.events.Idempotency(*hashes), None, list[Any]()
        stored = ahead = 0
        # The reader's warnings quote cells, so they go back to the sender and never to the log.
        with self.database.lock, holding_notes() as notes:
            with self.database.reading() as db:
                if (earlier := store.events.stored_before(db, request)) is not None:
                    return {"stored": earlier, "rejected": 0, "repeated": True, "warnings": []}
                table, options = decode(payload, self.feed.reading)
                if not table.frame.is_empty():  # a feed may send an empty batch as a heartbeat
                    events, bad = intake.validate(
                        db, table, options, self.feed, self.deployment, keep_aside
                    )
            if events is not None or bad:
                with self._writing() as db:
                    store.rejected.add(db, bad)
                    if events is not None:
                        stored = self._take_in(db, events)
                        ahead = events.rows.height - stored
                    store.events.add_batch(db, request, stored)
        warnings = list(dict.fromkeys(for_any_reader(message) for _, message in notes))
        if rejected := len(bad) + ahead:
            warnings.append(f"Kept {counted(rejected, 'row')} aside. See /api/rejected.")
        return {"stored": stored, "rejected": rejected, "repeated": False, "warnings": warnings}

    def _take_in(self, db: store.Connection, events: Events) -> int:
        """Store the rows that are not from the future, and return their number."""
        if self.feed.clock is None and events.rows["time"].count():
            self._set_clock(db, events.clock)
        rows = intake.to_rows(db, events, self.feed)
        limit, waited = self.feed.present_until(), list[dict[str, Any]]()
        if self.feed.clock and not (self.feed.by_wall or self.feed.by_entity):
            limit, waited = future.by_feed(db, rows, self._latest, *self._gaps(self.feed.clock))
        if (ahead := (rows["known"] > limit).fill_null(False)).any():
            future.keep_aside(db, rows.filter(ahead), self.feed, self.now())
            rows = rows.filter(~ahead)
        self._append(db, future.joined(waited, rows) if waited else rows)
        return rows.height

    def _append(self, db: store.Connection, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        if self.deployment:
            rows = corrections.applied(db, rows, self.feed, self.deployment.reader)
        before = self.now()
        is_fresh = self.feed.by_entity and _moves_an_entity_on(db, rows)
        store.events.append(db, rows)
        self._event_count += rows.height
        if (newest := cast(int | None, rows["known"].max())) is not None:
            self._latest = newest if self._latest is None else max(newest, self._latest)
            by_feed = not (self.feed.by_wall or self.feed.by_entity)
            if is_fresh or (by_feed and newest == self._latest):
                store.set_setting(db, "heard", time.time())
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
            stays = intake.read_stays(table, no_events, self.feed.options)
            if (stays["start"] > replace(self.feed, clock=clock).latest_allowed()).any():
                # It would take the patient off the board of the ward where they still are.
                raise DataError(
                    "A stay starts in the future. Send it when it does.", column="start"
                )
            with self._writing() as db:
                if self.feed.clock is None:
                    self._set_clock(db, clock)
                entities = store.stays.upsert(db, stays)
                if self.deployment and self.deployment.needs_stays:
                    self.deployment.score(db, dict.fromkeys(entities, ()), clock)
        return {"stored": stays.height}

    def tick(self) -> None:
        """Do what the passing of time calls for. Call it about once a second."""
        self.audit.write()
        with self._writing() as db:
            store.inbox.reopen_snoozed(db)
            if (now := self.now()) is None:
                return
            if self.feed.by_wall and (waited := store.rejected.take(db, -FOREVER, now)):
                self._append(db, future.joined(waited))
            if limit := self._silent_after():
                by_model = self.options.silent_after is None
                silence.raise_overdue(db, self.feed, self.present(), limit, only_scored=by_model)
        if self.deployment and self.feed.clock and self.feed.by_wall:
            with self.database.reading() as db:
                due = self.deployment.due(db, now)
            for start in range(0, len(due), _RESCORED_PER_WRITE):
                moments = dict.fromkeys(due[start : start + _RESCORED_PER_WRITE], (now,))
                with self._writing() as db:
                    self.deployment.score(db, moments, self.feed.clock)
        if self.options.changes and self.feed.calendar:
            self.behaviour.tick(self.feed, now)

    def risk(self, name: str, at: str | None = None, who: str | None = None) -> dict[str, Any]:
        """At a time, or else as the ward board has it."""
        if self.deployment is None:
            raise store.Conflict("This monitor has no model. Start it with `model=`.")
        with self.database.reading() as db:
            entity, feed = store.entities.named(db, name), self.feed
            if feed.clock is None:
                raise store.Conflict("No row has had a time yet.")
            if who:
                self.audit.saw(who, "the risk", entity["id"])
            if at is not None:
                moment = parse_time(at, feed.no_events, "at")
                return self.deployment.risk(db, entity, moment, feed.clock)
            row = self.board().row(db, entity["id"])
            moment = (self.now() or 0) if row["risk_at"] is None else row["risk_at"]
            why = self.deployment.risk(db, entity, moment, feed.clock)
        return why | {
            "stale": bool(why["stale"] or row["stale"]),
            "discharged": bool(row["discharged"]),
        }

    def delete(self, name: str, who: str) -> dict[str, Any]:
        with self._writing() as db:
            entity, kept_aside = None, store.rejected.delete_entity(db, name)
            try:
                entity = store.entities.named(db, name)
                store.entities.delete(db, entity["id"])
            except NotFound:
                if not kept_aside:
                    raise
            store.audit.record(db, who, "deleted an entity", entity["id"] if entity else None)
            self._event_count, self._latest = store.entities.totals(db)
            self.behaviour.past_edits += 1
            if self.deployment:
                self.deployment.cache.clear()
        return {
            "deleted": entity["events"] if entity else 0,
            "erased": self.database.truncate_wal(),
        }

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
                "model": self.deployment is not None,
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
        return self.ticking and not self.database.failing

    def now(self) -> int | None:
        return self.feed.wall_now() if self.feed.by_wall else self._latest

    def present(self) -> store.Present:
        """An entity's clock of its own runs on from its latest row, as this machine's does."""
        if self.feed.by_entity:
            seconds = self.feed.no_events.clock.seconds
            return store.Present(FOREVER, TICKS / float(seconds) if seconds else 0)
        return store.Present(self.now() or 0)

    def board(self) -> store.board.Board:
        fresh_for = self.deployment.fresh_for if self.deployment else FOREVER
        return store.board.Board(self.present(), fresh_for)

    def _gaps(self, clock: Clock) -> tuple[int, int]:
        """The usual limit of a gap between the feed's rows, and the longest to be believed."""
        usual = self._silent_after() or 0
        longest = max(
            in_ticks(_LONGEST_GAP / float(clock.seconds)) if clock.seconds else 10 * usual,
            longest_gap(self.deployment.file) if self.deployment else 0,
            usual,
        )
        return usual or longest, longest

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


def _moves_an_entity_on(db: store.Connection, rows: pl.DataFrame) -> bool:
    """Whether some row is later than its entity's latest, as an old one sent again is not."""
    lasts = store.entities.lasts(db, rows["entity"].unique().to_list())
    last = rows["entity"].replace_strict(lasts, default=-FOREVER, return_dtype=pl.Int64)
    return (rows["known"] > last).any()
