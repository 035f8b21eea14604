"""The dissertation's detector: a window's tree is scored on the next, and jumps are transitions."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from forewarn.changes.detect.steps import Step
from forewarn.changes.explain.differences import TreeComparison
from forewarn.changes.explain.periods import PeriodPair
from forewarn.changes.explain.trees import BEFORE, Criterion, Node, Subset
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import History

Measure = Literal["accuracy", "precision"]
LEAST_WINDOWS = 4  # two to score, one to grow the first tree on, and one to see what lasted


def quality(periods: PeriodPair, measure: Measure, criterion: Criterion) -> float:
    """How well the first period's tree names the kinds of the second's events."""
    coded = periods.coded
    later = np.flatnonzero(coded.day >= coded.split)
    if len(later) in (0, len(coded.day)):
        return np.nan
    guess = np.zeros(len(coded.day), np.int64)
    _predict(Subset.root(periods, criterion).grow(BEFORE, {}), later, guess)
    guess, right = guess[later], guess[later] == coded.kind[later]
    if measure == "accuracy":
        return float(right.mean())
    return float(np.mean([right[guess == kind].mean() for kind in np.unique(guess)]))


def _predict(node: Node, rows: np.ndarray, guess: np.ndarray) -> None:
    guess[rows] = node.counts.argmax()  # stands where the tree has no branch for a value
    if node.attribute:
        for code, branch in node.branches.items():
            _predict(branch, rows[node.attribute.codes[rows] == code], guess)


def by_quality(
    history: History, calendar: Calendar, windows: Sequence[int], epsilon: float,
    measure: Measure, criterion: Criterion,
) -> list[Step]:  # fmt: skip
    """`windows` are lengths in days. Of the candidates for one change, the first known is kept."""
    candidates = [
        step
        for length in windows
        for step in _candidates(history, calendar, length, epsilon, measure, criterion)
    ]
    kept: list[Step] = []
    for step in sorted(candidates, key=lambda step: (step.detected, not step.lasting, step.start)):
        # The tree grown on a transition fails on the next window too, which is no second change.
        if not any(
            step.before.start < other.detected and (other.lasting or not step.lasting)
            for other in kept
        ):
            kept.append(step)
    return sorted(kept, key=lambda step: step.start)


def _candidates(
    history: History, calendar: Calendar, length: int, epsilon: float, measure: Measure,
    criterion: Criterion,
) -> Iterator[Step]:  # fmt: skip
    starts = range(0, len(history.observed) - length + 1, length)
    spans = [range(start, start + length) for start in starts]

    def periods(first: int, second: int) -> PeriodPair:
        return PeriodPair.of(history, spans[first], spans[second], calendar)

    scores = {k: quality(periods(k - 1, k), measure, criterion) for k in range(1, len(spans))}
    for k in range(2, len(spans) - 1):
        if abs(scores[k] - scores[k - 1]) > epsilon:
            # Window k is the transition itself, so its neighbours say what lasted.
            comparison = TreeComparison(periods(k - 1, k + 1), criterion)
            lasting = bool(comparison.differences)
            if not lasting:
                comparison = TreeComparison(periods(k - 1, k), criterion)
            leading = comparison.differences[0] if comparison.differences else None
            yield Step(
                spans[k].start, spans[k - 1], spans[k + lasting], spans[k + 1].stop,
                comparison.facet(leading) if leading else "mix",
                leading.p_value if leading else 1.0, lasting,
            )  # fmt: skip
