"""Transitions of behaviour: the live detector with early notice, run daily on each entity."""

import time
from dataclasses import replace

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, in_ticks
from forewarn.changes.detect.steps import Step
from forewarn.changes.diff import Diff
from forewarn.changes.findings import Change, examine, explained
from forewarn.changes.log.calendar import MOST_YEARS, Calendar
from forewarn.changes.log.condensed import CondensedHistory
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.outages import outage_days
from forewarn.changes.log.seasons import cohort_moves, cohort_seasons
from forewarn.changes.options import ChangeOptions
from forewarn.changes.tuning import LASTING, LEAST_ACTIVE_DAYS, LEAST_COHORT, NOTICE_BASELINE
from forewarn.report.diff import WORDS, DiffView, legend
from forewarn.report.drawings import TimelinePlot, colours_for
from forewarn.service import store
from forewarn.service.engine import silence
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.histories import FeedDays, history_of
from forewarn.service.engine.rendering import render
from forewarn.service.store.columns import ticks
from forewarn.service.store.inbox import Transition

_DEBOUNCE = 5  # seconds without rows for past days, after which a history counts as loaded
_TICK_SECONDS, _TICK_ENTITIES = 0.3, 200  # the most that one tick spends on examining
_SLOW_COUNT = 0.2  # seconds; a slower count of the feed's days may take 5% of the time at most
_MIN_DAYS = NOTICE_BASELINE[0]  # of history, for the detector to find anything
_SAME_CHANGE = 7 * (LASTING - 1)  # days between two dates for one lasting change
_COHORT = 100  # entities from whose values the seasons are learned


def _feed_days(database: store.Database, calendar: Calendar, today: int) -> FeedDays:
    with database.reading() as db:
        found = store.events.daily_activity(db, today - 365 * MOST_YEARS, today)
        first = found[0][0] if found else today
        active, events = np.zeros((2, today - first), np.int64)
        for day, *counts in found:
            active[day - first], events[day - first] = counts
        days = FeedDays(database, calendar, first, ~outage_days(active, events))
        begun_by = int((today - 7 * LASTING - calendar.origin) * DAY / calendar.seconds)
        cohort = store.entities.longest_reporting(db, max(begun_by, -FOREVER), _COHORT)
        histories = (history_of(db, each, days) for each in cohort if len(cohort) >= LEAST_COHORT)
        moves = cohort_moves(histories, range(first, today))
    return replace(days, seasons=cohort_seasons([moves], active, events, days.running, True))


class BehaviourWatcher:
    def __init__(self, database: store.Database, settings: ChangeOptions) -> None:
        self.database, self.settings = database, settings
        self.past_edits = 0  # writes that touched past days, each of which outdates `_days`
        self._days: FeedDays | None = None
        self._counted_edits, self._recount_after = 0, 0.0

    def note_batch(
        self, db: store.Connection, rows: pl.DataFrame, feed: Feed, before: int | None, now: int
    ) -> None:
        """Examine entities again if their past changed. `before` is the time before the batch."""
        day = ticks(rows, "day")
        timed = day > store.NO_TIME
        late = timed & (day < feed.day_of(now if before is None else before))
        if (changed := timed if before is None else late).any():
            entities = np.unique(rows["entity"].to_numpy()[changed]).tolist()
            store.entities.examine_again(db, entities, _DEBOUNCE)
        self.past_edits += bool(late.any())

    def days(self, feed: Feed, now: int) -> FeedDays:
        """Cached, since counting them reads a row for each entity and day."""
        assert feed.calendar
        with self.database.lock:  # waits for a write that is counted but not yet committed
            edits = self.past_edits
        days, today, started = self._days, feed.day_of(now), time.monotonic()
        outdated = edits != self._counted_edits and started >= self._recount_after
        if days is None or days.today != today or outdated:
            days = _feed_days(self.database, feed.calendar, today)
            took = time.monotonic() - started
            self._days, self._counted_edits = days, edits
            self._recount_after = started + 20 * took * (took > _SLOW_COUNT)
        return days

    def tick(self, feed: Feed, now: int) -> None:
        assert feed.calendar
        today, deadline = feed.day_of(now), time.monotonic() + _TICK_SECONDS
        begun_by = max(now - int(_MIN_DAYS * DAY / feed.calendar.seconds), -FOREVER)
        with self.database.reading() as db:
            due = store.entities.to_examine(
                db, now, today, begun_by, LEAST_ACTIVE_DAYS, _TICK_ENTITIES
            )
        if not due:
            return
        days = self.days(feed, now)
        for entity in due:
            self._examine(feed, entity, days, now)
            if time.monotonic() > deadline:
                break

    def _examine(self, feed: Feed, entity: store.Row, days: FeedDays, now: int) -> None:
        """Runs outside the write lock, so the result is dropped if its inputs change meanwhile."""
        with self.database.reading() as db:
            earlier = store.inbox.transitions(db, entity["id"])
            # History starts at the last confirmed transition, and leaves out the dismissed ones
            # up to their dismissal, or the weeks that were already known would raise them again.
            # A decision on a notice waits until it lasts, or its outcome could not be told.
            lasted = [each for each in earlier if _lasted(each)]
            since = max(
                (each.first_day for each in lasted if each.status == "confirmed"), default=None
            )
            away = [
                range(each.first_day, max(each.stop_day, each.decided_day or each.stop_day))
                for each in lasted
                if each.status == "dismissed"
            ]
            history = history_of(db, entity, days, since, away)
        finding, origin = examine(history, self.settings, days.calendar, False), history.first_day
        untold = _untold([change.step for change in finding.changes], history, earlier)
        if untold and isinstance(history, CondensedHistory):
            periods = [
                range(origin + period.start, origin + period.stop)
                for _, step in untold
                for period in (step.before, step.after)
            ]
            with self.database.reading() as db:
                full = history_of(db, entity, days, since, away, periods)
            if full.counts.sum() != history.counts.sum():
                return
            history = full
        news = []
        for item, step in untold:
            change = explained(history, step, None, self.settings, days.calendar)
            if not item or item.summary != change.summary:
                evidence = _evidence(history, days.calendar, change, self.settings)
                news.append((item, change, *evidence))
        with self.database.writing() as db:
            unchanged = store.inbox.transitions(db, entity["id"]) == earlier
            if not (unchanged and store.entities.mark_examined(db, entity, days.today)):
                return
            for item, change, facts, drawing in news:
                step, summary = change.step, change.summary
                first, detected = origin + step.start, origin + step.detected
                if item:
                    status = _status(item, step)
                    store.inbox.update_notice(db, item, status, summary, facts, drawing, detected)
                else:
                    store.inbox.add(
                        db, entity["id"], "transition", _midnight(db, feed, entity, first),
                        summary, facts, drawing, days=(first, detected),
                    )  # fmt: skip
            if finding.status == "silent" and feed.day_of(entity["last"]) < days.today:
                silence.raise_for(db, feed, entity, now, activity_drawing(history, days.calendar))


def _untold(
    steps: list[Step], history: History, earlier: list[Transition]
) -> list[tuple[Transition | None, Step]]:
    """The steps that call for a new item, or may call for new words in the item of their notice."""
    origin, lasted, untold = history.first_day, [each for each in earlier if _lasted(each)], []
    for step in steps:
        item = next((each for each in reversed(earlier) if _tells(each, step, origin)), None)
        if item and (_lasted(item) or _has_passed(item, step, origin)):
            continue
        # Empty days after the last event are a late feed or a silence, not a transition.
        if step.detected <= history.day[-1] + 1 and (item or _is_news(step, origin, lasted)):
            untold.append((item, step))
    return untold


def _has_passed(item: Transition, step: Step, origin: int) -> bool:
    """Whether the item already says that this notice came to nothing."""
    return _lasted(item) is step.lasting is False and item.stop_day == origin + step.detected


def _lasted(item: Transition) -> bool | None:
    """As `Step.lasting`. An item without that fact is from a release that had no notices."""
    return item.facts.get("lasting", True)


def _tells(item: Transition, step: Step, origin: int) -> bool:
    """Whether an item is about this step. Late rows, and later days, can move a start."""
    later, variable = origin + step.start - item.first_day, item.facts.get("variable") or ""
    if step.noticed and origin + step.noticed == item.facts.get("noticed"):
        return bool(variable) == bool(step.subject.variable)
    if step.lasting and (_lasted(item) or variable == step.subject.variable):
        return -max(_SAME_CHANGE, step.ramp) <= later < _SAME_CHANGE
    came_back = _lasted(item) is False and origin + step.start >= item.stop_day
    return variable == step.subject.variable and abs(later) <= 7 and not came_back


def _is_news(step: Step, origin: int, lasted: list[Transition]) -> bool:
    """Not if it passed before anyone could be told, or began before a change already raised."""
    if step.lasting:
        return all(origin + step.start > each.first_day for each in lasted)
    return step.lasting is None


def _status(notice: Transition, step: Step) -> store.inbox.Status:
    """A notice that passes leaves the inbox. One that lasts comes back, unless it was confirmed."""
    if step.lasting is False:
        return "ended" if notice.status in ("open", "snoozed") else notice.status
    returns = notice.status == "ended" or (step.lasting and notice.status == "dismissed")
    return "open" if returns else notice.status


def _midnight(db: store.Connection, feed: Feed, entity: store.Row, day: int) -> int:
    """The start of a day in ticks, in the entity's local time."""
    assert feed.calendar
    offset = store.events.utc_offset_at(db, entity["id"], day * DAY)
    moment = feed.calendar.midnights(pl.Series([day]), feed.no_events, offset)
    return moment.to_physical()[0] if moment.dtype.is_temporal() else in_ticks(moment[0])


def _evidence(
    history: History, calendar: Calendar, change: Change, settings: ChangeOptions
) -> tuple[dict[str, object], str]:
    step = change.step
    diff = Diff.of_step(history, calendar, step, settings.criterion)
    facts = {
        "facet": step.facet,
        "variable": step.subject.variable or None,
        "lasting": step.lasting,
        "noticed": step.noticed and history.first_day + step.noticed,
        "p_value": min(step.p_value, 1.0),
        "before": diff.words(step.before),
        "after": diff.words(step.after),
        **diff.comparison.to_dict(),
    }
    return facts, activity_drawing(history, calendar, change, diff)


def activity_drawing(
    history: History, calendar: Calendar, change: Change | None = None, diff: Diff | None = None
) -> str:
    colours = colours_for(history.kinds, np.bincount(history.kind, history.counts))
    return render(
        "behaviour.html",
        timeline=TimelinePlot.of(history, calendar, [change.step] if change else []).events(
            colours
        ),
        legend=legend(history.kinds, colours),
        view=diff and DiffView.of(diff, colours),
        **WORDS,
    )
