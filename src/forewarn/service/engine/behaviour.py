"""Transitions of behaviour: one look a day at each entity, by the detector of `changes --live`."""

import time
from dataclasses import dataclass
from sqlite3 import Connection, Row

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS, in_ticks
from forewarn.changes.calendar import MOST_YEARS, Calendar
from forewarn.changes.diff import Diff
from forewarn.changes.findings import Change, examine
from forewarn.changes.history import DAY, History
from forewarn.changes.outages import outage_days
from forewarn.changes.settings import Settings
from forewarn.changes.shard import Shard
from forewarn.changes.steps import BASELINE, LASTING, LEAST_ACTIVE_DAYS
from forewarn.report.diff import WORDS, DiffView, legend
from forewarn.report.drawings import Timeline, colours_for
from forewarn.service.engine import inbox, silence
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.ledger import discharged
from forewarn.service.engine.rendering import render
from forewarn.service.store.database import Database, tuples

SETTLING = 5  # seconds without rows for past days, before a history counts as loaded
_SLOW = 0.2  # seconds to count the days
_NEEDED = 7 * (BASELINE + LASTING - 1)  # days, below which the detector has nothing to say


@dataclass(frozen=True)
class Days:
    """The feed's whole days, up to but without today."""

    calendar: Calendar
    first: int
    running: np.ndarray  # False in an outage

    @property
    def today(self) -> int:
        return self.first + len(self.running)

    @classmethod
    def of(cls, db: Connection, calendar: Calendar, today: int) -> "Days":
        found = tuples(
            db,
            """SELECT day, count(*), sum(events) FROM activity WHERE day >= ? AND day < ?
               GROUP BY day""",
            today - 365 * MOST_YEARS, today,
        )  # fmt: skip
        first = found[0][0] if found else today
        active, events = np.zeros((2, today - first), np.int64)
        for day, *counts in found:
            active[day - first], events[day - first] = counts
        return cls(calendar, first, ~outage_days(active, events))


class KeptDays:
    """Counting reads a row for each entity and day, so late rows must not set it off too often."""

    def __init__(self) -> None:
        self._days: Days | None = None
        self._edits, self._good_until = 0, 0.0

    def get(self, database: Database, feed: Feed, now: int, edits: int) -> Days:
        """`edits` counts the writes that touched past days."""
        assert feed.calendar
        days, today, started = self._days, day_of(feed, now), time.monotonic()
        outdated = edits != self._edits and started >= self._good_until
        if days is None or days.today != today or outdated:
            with database.reading() as db:
                days = Days.of(db, feed.calendar, today)
            took = time.monotonic() - started
            self._days, self._edits = days, edits
            self._good_until = started + 20 * took * (took > _SLOW)
        return days


def day_of(feed: Feed, ticks: int) -> int:
    """Where rows carry their own offsets, a day is not over until it is over everywhere."""
    assert feed.calendar
    ticks -= DAY // 2 if feed.blank.clock.timezone == "UTC" else 0
    return feed.calendar.days(pl.Series([ticks]), feed.blank)[0]


def unsettle(db: Connection, rows: pl.DataFrame, today: int) -> None:
    """Rows for past days call for a new look, once they have stopped coming."""
    db.executemany(
        "UPDATE entities SET examined_on = NULL, unsettled_until = ? WHERE id = ?",
        [
            (time.time() + SETTLING, own)
            for own in rows.filter(pl.col("day") < today)["entity"].unique()
        ],
    )


def due(db: Connection, calendar: Calendar, now: int, today: int, most: int) -> list[Row]:
    """Those never or longest ago looked at. Someone known to be silent has nothing new to show."""
    return db.execute(
        f"""SELECT * FROM entities e WHERE first <= ? AND events >= {LEAST_ACTIVE_DAYS}
            AND (examined_on IS NULL OR (examined_on < ? AND awaited)) AND unsettled_until <= ?
            AND NOT {discharged(now)} ORDER BY examined_on LIMIT ?""",
        [max(now - int(_NEEDED * DAY / calendar.seconds), -FOREVER), today, time.time(), most],
    ).fetchall()


def history_of(
    db: Connection,
    entity: Row,
    days: Days,
    since: int | None = None,
    away: list[range] | None = None,
) -> History:
    rows = tuples(
        db,
        f"""SELECT max(time, ifnull(available, time)) + utc_offset * {TICKS}, variable FROM events
            WHERE entity = ? AND time > {-FOREVER} ORDER BY seq""",
        entity["id"],
    )
    known, variable = np.array(rows, np.int64).reshape(-1, 2).T
    seconds = days.calendar.seconds
    wall = known * seconds.numerator // seconds.denominator + days.calendar.origin * DAY
    kept = (wall // DAY >= max(days.first, days.first if since is None else since)) & (
        wall // DAY < days.today
    )
    ids, kind = np.unique(variable[kept], return_inverse=True)
    names = [
        tuples(db, "SELECT name FROM variables WHERE id = ?", own)[0][0] for own in ids.tolist()
    ]
    shard = Shard(
        [entity["name"]], np.array([0, len(kind)]), wall[kept], kind.astype(np.int32), {},
        names, {entity["name"]: away or []}, days.first, days.running, days.calendar,
    )  # fmt: skip
    return shard.history(0)


def look(
    database: Database, feed: Feed, entity: Row, days: Days, now: int, settings: Settings
) -> None:
    """The work is done outside any write, and dropped if the entity's past moved meanwhile."""
    with database.reading() as db:
        earlier = _transitions(db, entity)
        # Confirmed: the new behaviour is all that counts. Dismissed: those days never happened.
        since = max((first for first, _, status in earlier if status == "confirmed"), default=None)
        away = [range(first, stop) for first, stop, status in earlier if status == "dismissed"]
        history = history_of(db, entity, days, since, away)
    finding = examine(history, settings, days.calendar)
    origin, raised = history.first_day, []
    # Late rows can move a start by some days, and that is still the same transition.
    new_from = max((first + 7 * (LASTING - 1) for first, *_ in earlier), default=origin)
    for change in finding.changes:
        # Days after the last event may be rows yet to come; if not, they are a silence.
        if origin + change.step.start >= new_from and change.step.detected <= history.day[-1] + 1:
            raised.append((change, *_evidence(history, days.calendar, change, settings)))
    with database.writing() as db:
        same_past = db.execute(
            "SELECT 1 FROM entities WHERE id = ? AND unsettled_until = ?",
            [entity["id"], entity["unsettled_until"]],
        ).fetchone()
        if not same_past or _transitions(db, entity) != earlier:
            return
        db.execute("UPDATE entities SET examined_on = ? WHERE id = ?", [days.today, entity["id"]])
        for change, facts, drawing in raised:
            first, detected = origin + change.step.start, origin + change.step.detected
            start = _midnight(db, feed, entity, first)
            inbox.add(
                db, entity["id"], "transition", start, change.summary, facts, drawing,
                days=(first, detected),
            )  # fmt: skip
        if finding.status == "silent" and day_of(feed, entity["last"]) < days.today:
            silence.announce(db, feed, entity, now, activity_drawing(history, days.calendar))


def _transitions(db: Connection, entity: Row) -> list[tuple[int, int, str]]:
    return tuples(
        db,
        """SELECT first_day, detected_day, status FROM items INDEXED BY items_of_entity
           WHERE entity = ? AND kind = 'transition'""",
        entity["id"],
    )


def _midnight(db: Connection, feed: Feed, entity: Row, day: int) -> int:
    """Where rows carry their own offsets, by that of the entity's latest row before it."""
    assert feed.calendar
    lead = db.execute(
        "SELECT utc_offset FROM events WHERE entity = ? AND time <= ? ORDER BY time DESC LIMIT 1",
        [entity["id"], day * DAY],
    ).fetchone()
    moment = feed.calendar.midnights(pl.Series([day]), feed.blank, lead[0] * TICKS if lead else 0)
    return moment.to_physical()[0] if moment.dtype.is_temporal() else in_ticks(moment[0])


def _evidence(
    history: History, calendar: Calendar, change: Change, settings: Settings
) -> tuple[dict[str, object], str]:
    step = change.step
    diff = Diff.of(history, calendar, step.before, step.after, settings.criterion)
    facts = {
        "facet": step.facet,
        "p_value": min(step.p_value, 1.0),
        "before": diff.words(step.before),
        "after": diff.words(step.after),
        **diff.comparison.to_dict(),
    }
    return facts, activity_drawing(history, calendar, change, diff)


def activity_drawing(
    history: History, calendar: Calendar, change: Change | None = None, diff: Diff | None = None
) -> str:
    colours = colours_for(history.kinds, np.bincount(history.kind))
    return render(
        "behaviour.html",
        timeline=Timeline.of(history, calendar, [change.step] if change else []).events(colours),
        legend=legend(history.kinds, colours),
        view=diff and DiffView.of(diff, colours),
        **WORDS,
    )
