"""One change in a sentence. Its claims are differences that its trees mark, the largest first."""

import numpy as np

from forewarn.changes.detect.steps import Step
from forewarn.changes.explain import sentences, values
from forewarn.changes.explain.goals import GOAL
from forewarn.changes.explain.headline import Lead, LedComparison
from forewarn.changes.explain.periods import MOST_KINDS, PeriodPair
from forewarn.changes.explain.trees import Criterion
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import History
from forewarn.changes.tuning import COMPARED_DAYS


def opening(step: Step, first_day: int, calendar: Calendar) -> str:
    if step.lasting is False:
        days = range(first_day + step.start, first_day + step.after.stop)
        return f"For a while, {calendar.span(days)}"
    since = "Since" if step.lasting else "Early notice: since"
    return f"{since} {calendar.words(first_day + step.start)}"


def closing(history: History, step: Step) -> str:
    """A remark that the figures are not of the present, if later days were left out of them."""
    later = step.detected - step.after.stop
    cut_short = len(history.seen(step.after)) >= COMPARED_DAYS and later > 14
    return f" (figures for the first {COMPARED_DAYS // 7} weeks)" * cut_short


def comparison_of(
    history: History, step: Step, calendar: Calendar, criterion: Criterion
) -> LedComparison:
    """The one comparison from which a step's summary and its evidence both come."""
    if step.subject.aspect:
        periods = step.before, step.after
        ramp = range(step.start, step.start + step.ramp)
        return values.comparison(history, step.subject, *periods, calendar, criterion, ramp)
    lead = Lead("volume" if step.facet == GOAL else step.facet)
    if step.facet == "order":
        lead = _next_event(history, step)
    return LedComparison(PeriodPair.of(history, step.before, step.after, calendar), criterion, lead)


def what_changed(history: History, step: Step, comparison: LedComparison) -> str:
    said = [each.text for each in comparison.headline]
    if not step.subject.aspect:
        said = list(map(sentences.continuing, said))
    return "; ".join(said + values.others_moved(history, step))


def _next_event(history: History, step: Step) -> Lead:
    """The pair of neighbours in a sitting whose conditional probability moved most."""
    common, ranks = history.commonest(step.before, step.after, most=MOST_KINDS)
    pairs = np.zeros((2, len(common) + 1, len(common) + 1))  # the last is for all rarer kinds
    for period, rows in enumerate(map(history.rows, (step.before, step.after))):
        kind, joined = ranks[history.kind[rows]], ~history.opens_sitting[rows][1:]
        np.add.at(pairs[period], (kind[:-1][joined], kind[1:][joined]), 1)
    firsts = pairs.sum(2, keepdims=True)
    old, new = pairs / np.maximum(firsts, 1)
    moved = (np.abs(new - old) * np.sqrt(firsts.min(0)) + new / 1e6)[:-1, :-1]
    a, b = np.unravel_index(moved.argmax(), moved.shape)
    first, second = history.kinds[common[a]], history.kinds[common[b]]
    follower = f"another {second}" if a == b else second
    text = f"After {first} comes {follower} {new[a, b]:.0%} of the time, was {old[a, b]:.0%}"
    return Lead("order", text, float((np.abs(new - old) * firsts[1]).sum() / 2))
