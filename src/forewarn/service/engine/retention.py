"""Erasing the data of those who were discharged long ago.

Nothing brings it back, so the time is never taken from one source alone. See `_trusted_time`.
"""

import time
from typing import TYPE_CHECKING, NamedTuple

from forewarn.base.clock import FOREVER, TICKS, Clock
from forewarn.base.errors import OptionError
from forewarn.service import store
from forewarn.service.store import retention
from forewarn.service.store.retention import Cutoff

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor

_LOOK_EVERY, _WORK_FOR = 10, 0.1  # seconds between looks, and of erasing in one tick
_ROWS_A_WRITE = 3000
_LATELY = 86400  # seconds within which a row's arrival shows that its entity is still sending
_MARKS = 24  # notes of how many rows had arrived, within that time
_CATCHING_UP = 1.1  # times the running time, so that time lost in a stop is slowly made up


class Erased(NamedTuple):
    entities: int = 0
    until: int | None = None  # the latest time that any of them was seen, in ticks


def erased(db: store.Connection) -> Erased:
    return Erased(*store.setting(db, "erased") or ())


class Retention:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor, self.seconds = monitor, 0.0
        if (written := monitor.options.retention) is not None:
            self.seconds = Clock("timestamp").duration(written, "`retention=`") / TICKS
            if not self.seconds:
                raise OptionError("`retention=` is zero. Give a duration such as 365d.")
            clock = monitor.likely_clock
            if monitor.feed.shares_numbers and not clock.seconds:
                raise OptionError("`retention=` needs the unit of time. Give `time_unit=`.")
        self._looked_at: float | None = None
        self._cutoff, self._due = Cutoff(0, 0, 0), list[store.Row]()
        self._in_wal = True  # a stop may have come between erasing and emptying the log

    def tick(self, now: int) -> None:
        if not self.seconds:
            return
        began = time.monotonic()
        if self._looked_at is None or began - self._looked_at >= _LOOK_EVERY:
            self._look(began - (self._looked_at or began))
            self._looked_at = began
        while self._due and time.monotonic() - began < _WORK_FOR:
            self._erase_some()
            self.monitor.database.give_way()
        if self._in_wal and not self._due:
            self._in_wal = not self.monitor.database.truncate_wal(patience=0.02)

    def _look(self, elapsed: float) -> None:
        with self.monitor.database.writing() as db:
            seen, before = time.time(), store.setting(db, "seen time")
            seen = min(seen, (before or seen) + _CATCHING_UP * elapsed)
            store.set_setting(db, "seen time", seen)
            if retention.erase_unclaimed(db, seen - self.seconds, _ROWS_A_WRITE):
                self._in_wal = True
        if cutoff := self._find_cutoff(seen, elapsed):
            with self.monitor.database.reading() as db:
                self._cutoff, self._due = cutoff, retention.due(db, cutoff)

    def _find_cutoff(self, seen: float, elapsed: float) -> Cutoff | None:
        """`seen` is this machine's time, as far as the monitor has seen it pass."""
        feed, database = self.monitor.feed, self.monitor.database
        unit = feed.no_events.clock.seconds
        pace = TICKS / float(unit) if unit else float(FOREVER)
        lately = min(_LATELY, self.seconds)
        if feed.by_entity:
            with database.writing() as db:
                since = _next_seq_before(db, seen, lately)
            return Cutoff(round(seen - self.seconds), since, seen - lately, pace)
        with database.reading() as db:
            if not unit or (now := self._trusted_time(db, elapsed)) is None:
                return None
            now = round(now)
            seq = retention.first_arrival(db, now - round(lately * pace), now)
            since = store.events.next_seq(db) if seq is None else seq
        with database.writing() as db:
            store.set_setting(db, "trusted time", now)
        return Cutoff(now - round(self.seconds * pace), since, time.time() - lately)

    def _trusted_time(self, db: store.Connection, elapsed: float) -> float | None:
        """The present, as far as two sources bear it out.

        This machine's clock is believed up to the feed's latest row, or as far as the monitor has
        itself seen time pass. The feed's clock is believed where two entities have reached it.
        """
        feed, before = self.monitor.feed, store.setting(db, "trusted time")
        latest = retention.latest_times(db, 2)
        if feed.by_wall:
            seen_passing = [before + _CATCHING_UP * elapsed * TICKS] if before else []
            return min(feed.wall_now(), max(latest + seen_passing, default=0))
        if len(latest) < 2:
            return None
        is_dated = feed.no_events.clock.kind == "timestamp"
        return min(latest[1], feed.wall_now() if is_dated else FOREVER)

    def _erase_some(self) -> None:
        with self.monitor.writing() as db:
            room = _ROWS_A_WRITE
            while self._due and room > 0:
                # They may have come back since they were listed.
                for entity in retention.due(db, self._cutoff, self._due[-1]["id"]):
                    if (room := room - retention.trim(db, entity["id"], room)) > 0:
                        self._erase(db, entity)
                if room > 0:
                    self._due.pop()
                room -= _ROWS_A_WRITE // 20  # for its rows in the other tables
            self.monitor.recount(db)
        self._in_wal = True

    def _erase(self, db: store.Connection, entity: store.Row) -> None:
        store.rejected.delete_entity(db, entity["name"])
        store.entities.delete(db, entity["id"])
        store.audit.record(db, "retention", "deleted an entity", entity["id"])
        before, seen = erased(db), round(entity["seen"] * (TICKS if self._cutoff.pace else 1))
        store.set_setting(db, "erased", [before.entities + 1, max(before.until or seen, seen)])


def _next_seq_before(db: store.Connection, now: float, seconds: float) -> int:
    """As it stood at least so long ago, or 0. Rows bear no time of arrival, so it keeps notes."""
    marks = store.setting(db, "arrivals") or []
    old = [mark for mark in marks if mark[0] <= now - seconds][-1:]
    if not marks or now - marks[-1][0] >= seconds / _MARKS:
        recent = [mark for mark in marks if mark[0] > now - seconds]
        store.set_setting(db, "arrivals", [*old, *recent, [now, store.events.next_seq(db)]])
    return old[0][1] if old else 0
