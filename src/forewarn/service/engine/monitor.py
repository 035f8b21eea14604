"""The monitor without its HTTP: rows go in, and risks and items come out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from sqlite3 import Connection
from typing import Any, cast

import polars as pl

from forewarn.api.model import Model
from forewarn.base.clock import FOREVER, TICKS, Clock, Duration
from forewarn.base.errors import ForewarnError
from forewarn.base.progress import holding_notes
from forewarn.changes.settings import Settings
from forewarn.events import Events, ReadOptions, parse_time, read_times
from forewarn.events.batch import Format
from forewarn.events.options import checked
from forewarn.risk.compatibility import check_clock
from forewarn.service.engine import behaviour, inbox, intake, ledger, silence
from forewarn.service.engine.clock import AHEAD, Feed
from forewarn.service.engine.ledger import Delivery, discharged
from forewarn.service.engine.scoring import Scorer
from forewarn.service.store.database import Conflict, Database, set_setting, setting, tuples

NEVER = "never"  # as --silent-after
_RESCORE_AFTER = 60 * TICKS  # by the wall clock, risks move even while no row arrives
_SLICE = 200  # entities rescored in one write
_LOOKING = 0.3  # seconds of each tick that looks at behaviour may take


@dataclass(frozen=True)
class Options:
    replayed: bool = False
    silent_after: Duration | None = None
    changes: bool = True
    false_alarms: float = Settings.false_alarms
    reading: ReadOptions = field(default_factory=lambda: ReadOptions())


class Monitor:
    def __init__(
        self, path: Path, model: Model | None = None, options: Options | None = None
    ) -> None:
        self.options = options = options or Options()
        self.settings = Settings(live=True, false_alarms=options.false_alarms)
        reading = checked({**(model.file.reading if model else {}), **options.reading})
        self.database = Database(path)
        self._days = behaviour.KeptDays()
        self._past_edits = 0
        self.watching = True  # the last tick did not fail
        try:
            with self.database.writing() as db:
                self.scorer = Scorer(db, model) if model else None
                clock = setting(db, "clock")
                self.feed = Feed(clock and Clock(**clock), reading, options.replayed)
                self._check_clock(model)
                self._adopt_model(db)
                self._recount(db)
        except BaseException:
            self.database.close()
            raise

    def _check_clock(self, model: Model | None) -> None:
        """Refuse now what would fail at the first batch."""
        clock, unit = self.feed.clock, self.feed.options.get("time_unit")
        if clock and model:
            check_clock(model.file, self.feed.blank)
        if clock and unit and clock.kind == "number" and unit != clock.unit:
            raise ForewarnError(
                f"--time-unit is {unit}, and the database was begun with {clock.unit or 'none'}. "
                "Leave it out, or name a new --db."
            )
        if (written := self.options.silent_after) is not None and written != NEVER:
            guess = Clock("number", unit if str(written)[-1:].isdigit() else "seconds")
            if not (clock or (model.file.time if model else guess)).duration(
                written, "--silent-after"
            ):
                raise ForewarnError("--silent-after is zero. Give a duration such as 12h.")

    def _adopt_model(self, db: Connection) -> None:
        """Another model's risks must not stand in the ward list under this one's name."""
        scorer, clock = self.scorer, self.feed.clock
        digest = scorer and sha256(scorer.file.model_dump_json().encode()).hexdigest()
        if scorer:
            scorer.warm_up(db)
        if digest == setting(db, "model"):
            return
        set_setting(db, "model", digest)
        db.execute("UPDATE entities SET risk = NULL, scored_at = NULL, above = 0")
        if scorer and clock:
            lasts = tuples(db, "SELECT id, last FROM entities WHERE last IS NOT NULL")
            moments = {entity: [min(last, self._horizon())] for entity, last in lasts}
            scorer.score(db, moments, clock, alarming=False)

    def _recount(self, db: Connection) -> None:
        totals = "SELECT ifnull(sum(events), 0), max(last) FROM entities"
        self.events, self._latest = db.execute(totals).fetchone()

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        """What is held in memory must not run ahead of a write that fails."""
        with self.database.lock:
            before = self.feed, self.events, self._latest
            try:
                with self.database.writing() as db:
                    yield db
            except BaseException:
                self.feed, self.events, self._latest = before
                if self.scorer:
                    self.scorer.cache.clear()
                raise

    @property
    def healthy(self) -> bool:
        return self.watching and not self.database.failing

    def now(self) -> int | None:
        return self.feed.wall_now() if self.feed.by_wall else self._latest

    def _horizon(self) -> int:
        """Rows that become known after this must wait for their time."""
        return self.feed.wall_now() + AHEAD if self.feed.by_wall else FOREVER

    @property
    def silent_after(self) -> int | None:
        if self.options.silent_after == NEVER:
            return None
        if self.options.silent_after is not None and self.feed.clock:
            return self.feed.clock.duration(self.options.silent_after, "--silent-after")
        return self.scorer.fresh_for if self.scorer else None

    def ingest(self, content: bytes, form: Format, key: str | None = None) -> dict[str, Any]:
        """Rows, risks and alarms reach the disk in one transaction, so none outlives another."""
        delivery = Delivery.of(key, content)
        # The reader's warnings quote cells, so they go back to the sender and never to the log.
        with self.database.lock, holding_notes() as notes:
            with self.database.reading() as db:
                if (stored := delivery.stored_before(db)) is not None:
                    return {"stored": stored, "repeated": True, "warnings": []}
                events = intake.admitted(db, content, form, self.feed, self.scorer)
            if events is not None:
                with self._writing() as db:
                    self._store(db, events, delivery)
        stored = 0 if events is None else events.rows.height
        warnings = list(dict.fromkeys(message for _, message in notes))
        return {"stored": stored, "repeated": False, "warnings": warnings}

    def _store(self, db: Connection, events: Events, delivery: Delivery) -> None:
        if self.feed.clock is None and events.rows["time"].count():
            self._settle_clock(db, events.clock)
        before = self.now()
        rows = ledger.append(db, events, self.feed, delivery)
        self.events += rows.height
        if (newest := cast(int | None, rows["known"].max())) is not None:
            self._latest = newest if self._latest is None else max(newest, self._latest)
        if (now := self.now()) is None or self.feed.clock is None:
            return
        if self.feed.calendar:
            today = behaviour.day_of(self.feed, now if before is None else before)
            behaviour.unsettle(db, rows, FOREVER if before is None else today)
            self._past_edits += (rows["day"] < today).any()
        patience = self.silent_after if self.feed.by_wall else None
        silence.heard(db, rows, now - patience if patience else -FOREVER)
        if self.scorer:
            known = pl.col("known").fill_null(pl.col("available"))
            moment = pl.when(known > self._horizon()).then(now).otherwise(known)
            found = rows.group_by("entity").agg(moment.drop_nulls().unique().sort())
            self.scorer.score(db, dict(found.iter_rows()), self.feed.clock, rows)
            if self.scorer.needs_stays:
                intake.warn_of_lacking_stays(db, found["entity"].to_list())

    def _settle_clock(self, db: Connection, clock: Clock) -> None:
        self.feed = replace(self.feed, clock=clock)
        self._check_clock(None)
        set_setting(db, "clock", asdict(clock))

    def put_stays(self, content: bytes, form: Format) -> dict[str, Any]:
        with self.database.lock, holding_notes():
            table = intake.table_of(content, form, self.feed)
            clock = self.feed.clock or (self.scorer and self.scorer.file.time)
            if not clock:
                raise Conflict("The monitor cannot read times yet. Send an event first.")
            blank = replace(self.feed, clock=clock).blank
            stays = read_times(table, blank, "stays", **self.feed.options)
            with self._writing() as db:
                if self.feed.clock is None:
                    self._settle_clock(db, clock)
                entities = ledger.put_stays(db, stays)
                if self.scorer and self.scorer.needs_stays:
                    self.scorer.score(db, dict.fromkeys(entities, ()), clock)
        return {"stored": stays.height}

    def risk(self, name: str, at: str | None = None) -> dict[str, Any]:
        if (scorer := self.scorer) is None:
            raise Conflict("This monitor has no model. Start it with --model.")
        with self.database.reading() as db:
            entity, feed = ledger.entity_named(db, name), self.feed
            if feed.clock is None:
                raise Conflict("No row has had a time yet.")
            moment = self.present(entity) if at is None else parse_time(at, feed.blank, "at")
            why = scorer.explain(db, entity, moment, feed.clock)
            stale = not ledger.heard_between(db, entity, moment - scorer.fresh_for, moment)
        return why | {"alarm": why["risk"] >= scorer.threshold, "stale": stale}

    def present(self, entity: Any) -> int:
        """The moment that a risk is for, unless another is asked for."""
        if self.feed.by_wall:
            return max(self.feed.wall_now(), entity["scored_at"] or 0)
        return next(own for own in (entity["last"], self._latest, 0) if own is not None)

    def delete(self, name: str) -> dict[str, Any]:
        with self._writing() as db:
            entity = ledger.entity_named(db, name)
            db.execute("DELETE FROM entities WHERE id = ?", [entity["id"]])
            self._recount(db)
            self._past_edits += 1
            if self.scorer:
                self.scorer.cache.clear()
        return {"deleted": entity["events"], "erased": self.database.empty_log()}

    def status(self) -> dict[str, Any]:
        with self.database.reading() as db:
            entities = db.execute("SELECT count(*) FROM entities").fetchone()[0]
            batch = db.execute("SELECT received FROM batches ORDER BY id DESC").fetchone()
            waiting = inbox.counts(db)
        feed = self.feed
        return {
            "events": self.events,
            "entities": entities,
            "open": waiting,
            "clock": None if feed.clock is None else "wall" if feed.by_wall else "feed",
            "now": feed.told([self.now()])[0],
            "seconds_since_batch": batch and round(time.time() - batch[0], 3),
            "healthy": self.healthy,
            "model": self.scorer is not None,
            "watches_behaviour": self.options.changes and feed.calendar is not None,
        }

    def tick(self) -> None:
        """All that time alone brings about. Call it about once a second."""
        with self._writing() as db:
            inbox.wake_snoozed(db)
            if (now := self.now()) is None:
                return
            if patience := self.silent_after:
                only_scored = self.options.silent_after is None
                for entity in silence.overdue(db, now, patience, only_scored):
                    silence.announce(db, self.feed, entity, now)
        if self.scorer and self.feed.by_wall:
            self._rescore(self.scorer, now)
        if self.options.changes and self.feed.calendar:
            self._look_at_behaviour(now)

    def _rescore(self, scorer: Scorer, now: int) -> None:
        with self.database.reading() as db:
            due = tuples(
                db, f"""SELECT id FROM entities e WHERE scored_at < ? AND last >= ?
                        AND NOT {discharged(now)}""",
                now - _RESCORE_AFTER, now - scorer.fresh_for,
            )  # fmt: skip
        for start in range(0, len(due), _SLICE):
            with self._writing() as db:
                moments = {entity: [now] for (entity,) in due[start : start + _SLICE]}
                scorer.score(db, moments, self.feed.blank.clock)

    def days(self, now: int) -> behaviour.Days:
        with self.database.lock:  # so that no write is half counted
            edits = self._past_edits
        return self._days.get(self.database, self.feed, now, edits)

    def _look_at_behaviour(self, now: int) -> None:
        assert self.feed.calendar
        today, stop = behaviour.day_of(self.feed, now), time.monotonic() + _LOOKING
        with self.database.reading() as db:
            entities = behaviour.due(db, self.feed.calendar, now, today, _SLICE)
        days = self.days(now) if entities else None
        for entity in entities:
            assert days
            behaviour.look(self.database, self.feed, entity, days, now, self.settings)
            if time.monotonic() > stop:
                break

    def close(self) -> None:
        self.database.close()
