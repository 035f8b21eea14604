"""Multiway trees that predict the kind of event, with splits that hold across days."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import xlogy

from forewarn.changes.daytests import Tests, rate_tests, share_tests
from forewarn.changes.periods import Attribute, Periods

Criterion = Literal["gain", "gain-ratio", "gini"]
Path = tuple[tuple[int, int], ...]  # from the root: each attribute's index, and its value's code
BEFORE, AFTER = 0, 1

DEEPEST = 3
_SUPPORT = 0.002  # the p-value that a split must reach
_LEAST_EVENTS = 10
_TWO_WEEKS = 14  # days in which every weekday comes twice


def _entropy(counts: np.ndarray) -> np.ndarray:
    """In bits, times the number of events, along the last axis."""
    total = counts.sum(-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(-1)) / np.log(2)


def _gini(counts: np.ndarray) -> np.ndarray:
    total = counts.sum(-1)
    return total - (counts**2).sum(-1) / np.maximum(total, 1)


def improvement(table: np.ndarray, criterion: Criterion) -> float:
    """What a split gains, from its counts by value and kind.

    >>> [improvement(np.array([[4, 0], [0, 4]]), each) for each in ("gain", "gini")]
    [1.0, 0.5]
    """
    impurity: Callable[[np.ndarray], np.ndarray] = _gini if criterion == "gini" else _entropy
    gained = impurity(table.sum(0)) - impurity(table).sum()
    scale = _entropy(table.sum(1)) if criterion == "gain-ratio" else table.sum()
    return round(float(gained / scale), 12) if scale > 1e-9 else 0.0


@dataclass
class Node:
    counts: np.ndarray  # by kind
    days: int  # on which an event could have reached it
    attribute: Attribute | None = None
    improvement: float = 0.0
    branches: dict[int, "Node"] = field(default_factory=dict)  # by code, for values with events

    @property
    def events(self) -> int:
        return int(self.counts.sum())

    @property
    def rate(self) -> float:
        return self.events / max(self.days, 1)

    def walk(self) -> Iterator["Node"]:
        yield self
        for branch in self.branches.values():
            yield from branch.walk()

    def importance(self, attributes: list[Attribute]) -> dict[str, float]:
        """Each attribute's improvement over its nodes, weighted by their share of the events."""
        scores = {attribute.name: 0.0 for attribute in attributes}
        for node in self.walk():
            if node.attribute:
                scores[node.attribute.name] += node.improvement * node.events / max(self.events, 1)
        return dict(sorted(scores.items(), key=lambda score: -score[1]))


class Place:
    """The events of both periods at the end of a path, and what can be said about them."""

    def __init__(
        self,
        periods: Periods,
        criterion: Criterion,
        path: Path = (),
        rows: np.ndarray | None = None,
    ) -> None:
        self.periods, self.criterion, self.path = periods, criterion, path
        self.rows = np.arange(len(periods.day)) if rows is None else rows
        self.open = [each for each in range(len(periods.attributes)) if each not in dict(path)]
        self._tests: dict[int, tuple[np.ndarray, Tests]] = {}
        # Days are compared within their weekday, where there are enough of them.
        weekday, split = dict(path).get(0), periods.split
        self.short = min(split, len(periods.weekdays) - split) < _TWO_WEEKS
        self.strata = periods.weekdays * (not self.short)
        if weekday is not None:
            self.strata = np.where(periods.weekdays == weekday, 0, -1)
        exposed = self.strata >= 0
        self.days = np.count_nonzero(exposed[:split]), np.count_nonzero(exposed[split:])

    def branch(self, attribute: int, code: int) -> "Place":
        rows = self.rows[self.periods.attributes[attribute].codes[self.rows] == code]
        return Place(self.periods, self.criterion, (*self.path, (attribute, code)), rows)

    def _shares(
        self, group: np.ndarray, category: np.ndarray, shape: tuple[int, int]
    ) -> tuple[np.ndarray, Tests]:
        return share_tests(self.rows, self.periods.day, self.periods.split, group, category, shape)

    def by(self, attribute: int) -> tuple[np.ndarray, Tests]:
        """Counts by period, value and kind, and how the mix of kinds depends on those."""
        if attribute not in self._tests:
            by, periods = self.periods.attributes[attribute], self.periods
            shape = len(by.values), len(periods.kinds)
            self._tests[attribute] = self._shares(by.codes, periods.kind, shape)
        return self._tests[attribute]

    @cached_property
    def counts(self) -> np.ndarray:
        """By period and kind."""
        return self.by(0)[0].sum(1)

    @cached_property
    def _one_group(self) -> np.ndarray:
        return np.zeros(len(self.periods.day), np.int64)

    @cached_property
    def _rate_tests(self) -> tuple[float, float]:
        daily = np.bincount(self.periods.day[self.rows], minlength=len(self.strata))
        return rate_tests(daily, self.periods.split, self.strata)

    @property
    def p_volume(self) -> float:
        return self._rate_tests[0]

    @property
    def p_mix(self) -> float:
        if not self.short:
            return self.by(0)[1].shift
        return self._shares(self._one_group, self.periods.kind, (1, len(self.periods.kinds)))[
            1
        ].shift

    def p_spread(self, attribute: int) -> float:
        """That events are spread over the attribute's values as they were."""
        if attribute == 0:
            return self._rate_tests[1]
        by = self.periods.attributes[attribute]
        return self._shares(self._one_group, by.codes, (1, len(by.values)))[1].shift

    def gain(self, attribute: int, side: int) -> float:
        return improvement(self.by(attribute)[0][side], self.criterion)

    def best_split(self, side: int) -> int | None:
        if len(self.path) >= DEEPEST or self.counts[side].sum() < _LEAST_EVENTS:
            return None
        supported = [each for each in self.open if self.by(each)[1][side] < _SUPPORT]
        return max(supported, key=lambda each: self.gain(each, side), default=None)

    def node(self, side: int, attribute: int | None = None) -> Node:
        """One period's node, without its branches yet."""
        node = Node(self.counts[side], int(self.days[side]))
        if attribute is not None:
            node.attribute = self.periods.attributes[attribute]
            node.improvement = self.gain(attribute, side)
        return node

    def grow(self, side: int) -> Node:
        """One period's tree from here down."""
        attribute = self.best_split(side)
        node = self.node(side, attribute)
        if attribute is not None:
            for code in np.flatnonzero(self.by(attribute)[0][side].sum(1)).tolist():
                node.branches[code] = self.branch(attribute, code).grow(side)
        return node
