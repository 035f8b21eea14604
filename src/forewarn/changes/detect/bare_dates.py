"""Keeping times that become dates, or dates that become times, from passing for a change."""

from collections.abc import Callable

import numpy as np

from forewarn.changes.detect.steps import Step
from forewarn.changes.log.history import History
from forewarn.changes.stats.anova import p_same_share
from forewarn.changes.tuning import BASELINE, DATE_ONLY_MOVE, LASTING, SIDE_EFFECT_LEVEL

NEED_HOURS = ("time_of_day", "order", "goal")  # facets


def _move_in_share(history: History, before: range, after: range) -> float:
    """How far the share of date-only events moved between two periods; 0 if within noise."""
    if not history.has_bare_dates:
        return 0.0
    periods = [history.rows(before), history.rows(after)]
    old, new = (history.date_only[rows] for rows in periods)
    if not (len(old) and len(new) and (old.any() or new.any())):
        return 0.0
    day = np.r_[history.day[periods[0]] - before.start, history.day[periods[1]] + len(before)]
    counts, holds = np.concatenate([history.counts[rows] for rows in periods]), np.r_[old, new]
    earlier, later = np.split(counts, [len(old)])
    move = abs(float(later[new].sum() / later.sum() - earlier[old].sum() / earlier.sum()))
    sure = move > 0.5 or p_same_share(day, len(before), holds, counts) < SIDE_EFFECT_LEVEL
    return move if sure else 0.0


def hours_comparable(history: History, before: range, after: range) -> bool:
    """Whether times of day, and so sittings and order, are about as complete in both periods."""
    return _move_in_share(history, before, after) <= DATE_ONLY_MOVE


def corrected(
    history: History, steps: list[Step], search_by_day: Callable[[], list[Step]], live: bool
) -> list[Step]:
    """`steps`, unless the share of date-only events moved at one. Then those of a second search,
    which must not depend on that share. Live, the steps already reported by then stand.
    """
    suspects = [step.detected for step in steps if _move_in_share(history, step.before, step.after)]
    if not suspects:
        return steps
    noticed = min(suspects) if live else 0
    kept = [step for step in steps if step.detected < noticed]
    told_until = max((step.start + 7 * (LASTING - 1) for step in kept), default=0)
    timed_days = history.day[~history.date_only]
    for step in search_by_day():
        if step.facet in NEED_HOURS:
            before, after = (_trimmed(days, timed_days) for days in (step.before, step.after))
            if not (before and after and hours_comparable(history, before, after)):
                continue
            if step.start - timed_days[0] < 7 * (BASELINE if live else LASTING):
                continue  # hours have only just begun, and need a baseline like any new history
            step = step._replace(before=before, after=after)
        if step.start >= told_until:
            kept.append(step._replace(detected=max(step.detected, noticed)))
    return kept


def _trimmed(period: range, days: np.ndarray) -> range:
    """From the first to the last of the ascending `days` that lie in the period."""
    inside = days[slice(*days.searchsorted([period.start, period.stop]))]
    return range(int(inside[0]), int(inside[-1]) + 1) if len(inside) else range(0)
