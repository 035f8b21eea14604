"""One change in a sentence or two: what its facet shows, and then what the trees add."""

import numpy as np

from forewarn.changes import sentences
from forewarn.changes.calendar import Calendar
from forewarn.changes.differences import Comparison
from forewarn.changes.goals import GOAL
from forewarn.changes.history import History
from forewarn.changes.periods import DAY_SEGMENT, MOST_KINDS
from forewarn.changes.steps import Step
from forewarn.changes.trees import AFTER, BEFORE, Place

_SURE = 1e-4  # the p-value at which the trees may add a sentence
_LEAST_EVENTS = 30


def opening(step: Step, first_day: int, calendar: Calendar) -> str:
    if step.lasting:
        return f"Since {calendar.words(first_day + step.start)}"
    days = range(first_day + step.start, first_day + step.after.stop)
    return f"For a while, {calendar.span(days)}"


def what_changed(history: History, step: Step, comparison: Comparison) -> str:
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


def _from_trees(step: Step, comparison: Comparison) -> str | None:
    """The leading difference, if it is of another sort or narrows down where the change lies."""
    if min(comparison.root.events) < _LEAST_EVENTS or not comparison.differences:
        return None
    leading, (before, after) = comparison.differences[0], map(comparison.root.node, (BEFORE, AFTER))
    other = comparison.facet(leading) != step.facet and leading.p_value < _SURE
    if other and leading.kind == "mix" and not leading.path:
        return sentences.mix(comparison.root, with_total=False)
    overall = abs(after.rate - before.rate) * after.days
    whole = overall if other else max(overall, sum(each.events for each in comparison.differences))
    return leading.text if leading.events > whole / 2 else None


def _movers(root: Place, attribute: int) -> list[str]:
    """The values whose share of the events rose most and fell most."""
    counts = root.by(attribute).sum(2)
    if attribute == 0:
        sides = np.split(root.periods.coded.weekdays, [root.periods.coded.split])
        counts = counts / np.maximum([np.bincount(side, minlength=7) for side in sides], 1)
    old, new = np.sqrt(counts / counts.sum(1, keepdims=True))
    moves = (new - old) * np.sqrt(new + old)
    codes = sorted({int(moves.argmax()), int(moves.argmin())}, key=lambda code: -abs(moves[code]))
    said = []
    for code, place in zip(codes, root.branches(attribute, codes), strict=True):
        before, after = sentences.daily_rates(place).sum(1)
        # A share can fall only because another rose.
        if (after - before) * moves[code] > 0 and max(before, after) > 1.25 * min(before, after):
            said.append(sentences.volume(place))
    if said:
        return said
    code = codes[0]
    where = root.periods.attributes[attribute].phrases[code]
    return [f"Of all events {new[code] ** 2:.0%} are {where}, was {old[code] ** 2:.0%}"]


def _next_event(history: History, step: Step) -> str:
    """The pair of neighbours in a sitting whose chance moved most."""
    sides = [history.rows(step.before), history.rows(step.after)]
    counts = sum(np.bincount(history.kind[rows], minlength=len(history.kinds)) for rows in sides)
    common = np.argsort(-counts, kind="stable")[:MOST_KINDS]
    width = len(common) + 1
    code = np.full(len(history.kinds), len(common))
    code[common] = np.arange(len(common))
    pairs = np.zeros((2, width, width))
    for side, rows in enumerate(sides):
        kind, joined = code[history.kind[rows]], ~history.opens_sitting[rows][1:]
        np.add.at(pairs[side], (kind[:-1][joined], kind[1:][joined]), 1)
    firsts = pairs.sum(2, keepdims=True)
    old, new = pairs / np.maximum(firsts, 1)
    moved = (np.abs(new - old) * np.sqrt(firsts.min(0)) + new / 1e6)[:-1, :-1]
    a, b = np.unravel_index(moved.argmax(), moved.shape)
    first, second = history.kinds[common[a]], history.kinds[common[b]]
    follower = f"another {second}" if a == b else second
    return f"After {first} comes {follower} {new[a, b]:.0%} of the time, was {old[a, b]:.0%}"
