"""What one entity's history shows: its changes, explained, and how it stands now."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from forewarn.changes.bare_dates import corrected, hours_comparable
from forewarn.changes.blips import blips
from forewarn.changes.calendar import Calendar
from forewarn.changes.differences import Comparison
from forewarn.changes.facets import Daily, daily_facets
from forewarn.changes.goals import GOAL, Practice, Verdict
from forewarn.changes.hindsight import in_hindsight
from forewarn.changes.history import History
from forewarn.changes.live import as_it_happens
from forewarn.changes.periods import Periods
from forewarn.changes.quality import LEAST_WINDOWS, by_quality
from forewarn.changes.settings import Settings
from forewarn.changes.shard import Shard
from forewarn.changes.steps import BASELINE, LASTING, LEAST_ACTIVE_DAYS, Step
from forewarn.changes.summary import opening, what_changed
from forewarn.changes.weeks import week_starts

Status = Literal["silent", "changed", "unchanged", "not enough data"]
_LEAST_SILENCE = 14  # observed days


@dataclass(frozen=True)
class Change:
    step: Step
    summary: str
    verdict: Verdict | None = None  # on the goal


@dataclass(frozen=True)
class Finding:
    entity: str
    status: Status
    events: int
    first_day: int  # from which the steps' days count
    changes: tuple[Change, ...] = ()
    remark: str = ""  # why it is silent, or has too little data
    silent_for: int = 0  # days
    copies: int = 0  # rows left out because exports overlap


def examine_shard(shard: Shard, settings: Settings) -> list[Finding]:
    return [
        replace(examine(history, settings, shard.calendar), copies=history.copies)
        for history in shard
    ]


def examine(history: History, settings: Settings, calendar: Calendar) -> Finding:
    entity, events = history.entity, len(history.wall)
    active = history.active_days
    if lack := lack_of_data(history, settings):
        return Finding(entity, "not enough data", events, history.first_day, remark=lack)

    practice = Practice.of(history, settings.goal) if settings.goal else None
    steps = _steps(history, settings, calendar, practice)
    verdicts = practice.verdicts(steps, settings.live) if practice else [None] * len(steps)
    verdicts = [
        verdict if verdict and hours_comparable(history, step.before, step.after) else None
        for step, verdict in zip(steps, verdicts, strict=True)
    ]
    changes = tuple(
        _explained(history, step, verdict, settings, calendar)
        for step, verdict in zip(steps, verdicts, strict=True)
        if step.lasting or settings.include_transient or (verdict and verdict.word == "tried")
    )
    if _is_silent(history, active):
        remark = f"No event since {calendar.words(history.first_day + active[-1])}."
        days = len(history.observed) - int(active[-1]) - 1
        return Finding(entity, "silent", events, history.first_day, changes, remark, days)
    changed = any(step.lasting for step in steps)
    return Finding(
        entity, "changed" if changed else "unchanged", events, history.first_day, changes
    )


def lack_of_data(history: History, settings: Settings) -> str:
    """What is missing before anything can be said, if anything is."""
    needed = BASELINE + LASTING
    if settings.method == "quality":
        needed = LEAST_WINDOWS * min(settings.windows) // 7
    weeks = len(week_starts(history.observed, 0, len(history.observed), needed)) - 1
    if weeks < needed:
        return f"Weeks of history: {weeks} of the {needed} needed."
    if (active_days := len(history.active_days)) < LEAST_ACTIVE_DAYS:
        return f"Days with events: {active_days} of the {LEAST_ACTIVE_DAYS} needed."
    return ""


def _steps(
    history: History, settings: Settings, calendar: Calendar, practice: Practice | None
) -> list[Step]:
    if settings.method == "quality":
        return by_quality(
            history, calendar, settings.windows, settings.epsilon, settings.quality,
            settings.criterion,
        )  # fmt: skip

    def search(by_day: bool = True) -> list[Step]:
        extra = [practice.facet(len(history.observed), by_day)] if practice else []
        return detect(daily_facets(history, extra, by_day), settings)

    return corrected(history, search(by_day=False), search, settings.live)


def detect(daily: Daily, settings: Settings) -> list[Step]:
    """The default detector."""
    steps = (as_it_happens if settings.live else in_hindsight)(daily, settings.false_alarms)
    if settings.include_transient or settings.goal:
        steps += blips(daily, steps, settings.false_alarms, settings.live)
    return sorted(steps, key=lambda step: step.start)


def compare(history: History, step: Step, settings: Settings, calendar: Calendar) -> Comparison:
    return Comparison(Periods.of(history, step.before, step.after, calendar), settings.criterion)


def _explained(
    history: History, step: Step, verdict: Verdict | None, settings: Settings, calendar: Calendar
) -> Change:
    said = []
    if verdict:
        said.append(f"the goal {', '.join(settings.goal)} was {verdict.word}: {verdict.evidence}")
    # A task's own steps move the mix and the order, so those would only say the same again.
    if not verdict or step.facet not in (GOAL, "mix", "order"):
        said.append(what_changed(history, step, compare(history, step, settings, calendar)))
    summary = f"{opening(step, history.first_day, calendar)}, {'; '.join(said)}."
    return Change(step, summary, verdict)


def _is_silent(history: History, active: np.ndarray) -> bool:
    """Whether the latest gap is long, and twice as long as nearly all that came before."""
    latest = np.count_nonzero(history.observed[active[-1] + 1 :])
    if latest < _LEAST_SILENCE:
        return False
    return bool(latest > 2 * np.quantile(np.diff(np.cumsum(history.observed)[active]), 0.98))
