"""What one entity's history shows: its changes, explained, and how it stands now."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from forewarn.changes.detect.bare_dates import corrected, hours_comparable
from forewarn.changes.detect.blips import blips
from forewarn.changes.detect.notices import with_notices
from forewarn.changes.detect.offline import offline_steps
from forewarn.changes.detect.online import online_steps
from forewarn.changes.detect.ramps import shaped
from forewarn.changes.detect.steps import Step
from forewarn.changes.explain.goals import GOAL, GoalAttempts, Verdict
from forewarn.changes.explain.summary import closing, comparison_of, opening, what_changed
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.facets import DailyFacets, daily_facets
from forewarn.changes.log.history import History
from forewarn.changes.log.series import value_series, volume_series
from forewarn.changes.log.value_facets import value_facets
from forewarn.changes.options import ChangeOptions
from forewarn.changes.quality import LEAST_WINDOWS, by_quality
from forewarn.changes.stats.weeks import week_starts
from forewarn.changes.tuning import (
    BASELINE,
    LASTING,
    LEAST_ACTIVE_DAYS,
    LEAST_SILENCE,
    SHORT_HISTORY,
)

Status = Literal["silent", "changed", "unchanged", "not enough data"]


@dataclass(frozen=True)
class Change:
    step: Step
    summary: str
    verdict: Verdict | None = None  # on the goal
    size: float = 1.0  # the share of events or readings that it moved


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


def examine(
    history: History, options: ChangeOptions, calendar: Calendar, in_words: bool = True
) -> Finding:
    """Find the history's steps, and put each into words unless that is left to `explained`."""
    finding = partial(
        Finding, history.entity, events=len(history.wall), first_day=history.first_day,
        copies=history.copies,
    )  # fmt: skip
    lack = lack_of_data(history, options)
    if lack and (options.method == "quality" or len(history.active_days) < LEAST_ACTIVE_DAYS):
        return finding("not enough data", remark=lack)

    attempts = GoalAttempts.of(history, options.goal) if options.goal else None
    steps = _steps(history, options, calendar, attempts)
    verdicts = attempts.verdicts(steps, options.live) if attempts else [None] * len(steps)
    verdicts = [
        verdict if verdict and hours_comparable(history, step.before, step.after) else None
        for step, verdict in zip(steps, verdicts, strict=True)
    ]
    changes = tuple(
        explained(history, step, verdict, options, calendar) if in_words else Change(step, "")
        for step, verdict in zip(steps, verdicts, strict=True)
        if step.lasting
        or step.noticed
        or options.include_transient
        or (verdict and verdict.word == "tried")
    )
    if lack and not changes:  # a short history can show a clear change, but not that there is none
        return finding("not enough data", remark=lack)
    if _is_silent(history, active := history.active_days):
        remark = f"No event since {calendar.words(history.first_day + active[-1])}."
        days = len(history.observed) - int(active[-1]) - 1
        return finding("silent", changes=changes, remark=remark, silent_for=days)
    if any(step.lasting is not False for step in steps):
        return finding("changed", changes=changes)
    return finding("not enough data" if lack else "unchanged", changes=changes, remark=lack)


def lack_of_data(history: History, options: ChangeOptions) -> str:
    """What is missing before anything can be said, if anything is."""
    needed = BASELINE + LASTING
    if options.method == "quality":
        needed = LEAST_WINDOWS * min(options.windows) // 7
    weeks = len(week_starts(history.observed, 0, len(history.observed), needed)) - 1
    if weeks < needed:
        return f"Weeks of history: {weeks} of the {needed} needed."
    if (active_days := len(history.active_days)) < LEAST_ACTIVE_DAYS:
        return f"Days with events: {active_days} of the {LEAST_ACTIVE_DAYS} needed."
    return ""


def _steps(
    history: History, options: ChangeOptions, calendar: Calendar, attempts: GoalAttempts | None
) -> list[Step]:
    if options.method == "quality":
        return by_quality(
            history, calendar, options.windows, options.epsilon, options.quality,
            options.criterion,
        )  # fmt: skip

    series = value_series(history)
    values = value_facets(history, series)

    def search(by_day: bool = True) -> list[Step]:
        goal = [attempts.facet(len(history.observed), by_day)] if attempts else []
        return detect(daily_facets(history, [*goal, *values], by_day), options)

    steps = corrected(history, search(by_day=False), search, options.live)
    steps = shaped(steps, series, options.false_alarms, options.live, len(history.observed))
    if options.early:
        steps = with_notices(steps, [volume_series(history), *series], options.false_alarms)
    return steps


def detect(daily: DailyFacets, options: ChangeOptions) -> list[Step]:
    """The default detector."""
    days = len(daily.days.observed)
    weeks = len(week_starts(daily.days.observed, 0, days, SHORT_HISTORY)) - 1
    if weeks < 2 * LASTING:
        return []
    # Offline, a large step falls within some week, which then outweighs the noise of a few others.
    if options.live or (weeks < SHORT_HISTORY and daily.days.measured.any()):
        steps = online_steps(daily, options.false_alarms)
    else:
        steps = offline_steps(daily, options.false_alarms)
    if not options.live:
        steps = [step._replace(detected=days) for step in steps]
    if options.include_transient or options.goal:
        steps += blips(daily, steps, options.false_alarms, options.live)
    return sorted(steps, key=lambda step: step.start)


def explained(
    history: History,
    step: Step,
    verdict: Verdict | None,
    options: ChangeOptions,
    calendar: Calendar,
) -> Change:
    said, size = [], 1.0
    if verdict:
        said.append(f"the goal {', '.join(options.goal)} was {verdict.word}: {verdict.evidence}")
    # Doing the goal moves the mix and the order too, so those would only repeat the verdict.
    if not verdict or step.facet not in (GOAL, "mix", "order"):
        comparison = comparison_of(history, step, calendar, options.criterion)
        said.append(what_changed(history, step, comparison))
        size = comparison.size
    summary = (
        f"{opening(step, history.first_day, calendar)}, {'; '.join(said)}{closing(history, step)}."
    )
    return Change(step, summary, verdict, size)


def _is_silent(history: History, active: np.ndarray) -> bool:
    """Whether the latest gap is long, and twice as long as nearly all that came before."""
    latest = np.count_nonzero(history.observed[active[-1] + 1 :])
    if latest < LEAST_SILENCE:
        return False
    gaps = np.sort(np.add.reduceat(history.observed, active, dtype=np.int64)[:-1]).tolist()
    rank, part = divmod(0.98 * (len(gaps) - 1), 1)
    low, high = gaps[int(rank) : int(rank) + 2]
    return bool(latest > 2 * (low + (high - low) * part))
