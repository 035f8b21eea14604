"""One change in a sentence or two: what its facet shows, and then what the trees add."""

import numpy as np

from forewarn.changes.detect.steps import Step
from forewarn.changes.explain import sentences
from forewarn.changes.explain.differences import TreeComparison
from forewarn.changes.explain.goals import GOAL
from forewarn.changes.explain.periods import DAY_SEGMENT, MOST_KINDS
from forewarn.changes.explain.trees import AFTER, BEFORE, Subset
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import History
from forewarn.changes.tuning import EXTRA_SENTENCE_EVENTS, EXTRA_SENTENCE_LEVEL


def opening(step: Step, first_day: int, calendar: Calendar) -> str:
    if step.lasting:
        return f"Since {calendar.words(first_day + step.start)}"
    days = range(first_day + step.start, first_day + step.after.stop)
    return f"For a while, {calendar.span(days)}"


def what_changed(history: History, step: Step, comparison: TreeComparison) -> str:
    root = comparison.root
    if not all(root.events) or step.facet in ("volume", GOAL):
        said = [sentences.volume(root)]
    elif step.facet == "mix":
        said = [sentences.mix(root)]
    elif step.facet == "order":
        said = [_next_event(history, step)]
    else:
        name = DAY_SEGMENT if step.facet == "time_of_day" else step.facet
        said = _movers(root, [each.name for each in root.periods.attributes].index(name))
    more = _from_trees(step, comparison) if len(said) == 1 else None
    if more and more.partition(": ")[0] != said[0].partition(": ")[0]:
        said.append(more)
    return "; ".join(map(sentences.continuing, said))


def _from_trees(step: Step, comparison: TreeComparison) -> str | None:
    """The leading difference, if it is of another sort or narrows down where the change lies."""
    if min(comparison.root.events) < EXTRA_SENTENCE_EVENTS or not comparison.differences:
        return None
    leading, (before, after) = comparison.differences[0], map(comparison.root.node, (BEFORE, AFTER))
    other = comparison.facet(leading) != step.facet and leading.p_value < EXTRA_SENTENCE_LEVEL
    if other and leading.kind == "mix" and not leading.path:
        return sentences.mix(comparison.root, with_total=False)
    overall = abs(after.rate - before.rate) * after.days
    whole = overall if other else max(overall, sum(each.events for each in comparison.differences))
    return leading.text if leading.events > whole / 2 else None


def _movers(root: Subset, attribute: int) -> list[str]:
    """The values whose share of the events rose most and fell most."""
    counts = root.by(attribute).sum(2)
    if attribute == 0:
        periods = np.split(root.periods.coded.weekdays, [root.periods.coded.split])
        counts = counts / np.maximum([np.bincount(period, minlength=7) for period in periods], 1)
    old, new = np.sqrt(counts / counts.sum(1, keepdims=True))
    moves = (new - old) * np.sqrt(new + old)
    codes = sorted({int(moves.argmax()), int(moves.argmin())}, key=lambda code: -abs(moves[code]))
    said = []
    for code, subset in zip(codes, root.branches(attribute, codes), strict=True):
        before, after = sentences.daily_rates(subset).sum(1)
        # A share can fall only because another rose.
        if (after - before) * moves[code] > 0 and max(before, after) > 1.25 * min(before, after):
            said.append(sentences.volume(subset))
    if said:
        return said
    code = codes[0]
    where = root.periods.attributes[attribute].phrases[code]
    return [f"Of all events {new[code] ** 2:.0%} are {where}, was {old[code] ** 2:.0%}"]


def _next_event(history: History, step: Step) -> str:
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
    return f"After {first} comes {follower} {new[a, b]:.0%} of the time, was {old[a, b]:.0%}"
