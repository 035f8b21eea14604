"""Multiway trees that predict the kind of event, with splits that hold across days."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from forewarn.base.sorting import bucket
from forewarn.changes.explain.branches import DEEPEST, SPREAD, measure
from forewarn.changes.explain.periods import PeriodPair, TreeAttribute
from forewarn.changes.log.caching import cached_property
from forewarn.changes.stats.levels import usual
from forewarn.changes.tuning import LEAST_SPLIT_EVENTS, SPLIT_LEVEL

Criterion = Literal["gain", "gain-ratio", "gini"]
TreePath = tuple[tuple[int, int], ...]  # from the root: each attribute's index, and a code
BEFORE, AFTER = 0, 1


def _entropy(counts: np.ndarray) -> np.ndarray:
    """In bits, times the number of events, along the last axis."""
    total = counts.sum(-1)
    return total * np.log2(np.maximum(total, 1)) - (counts * np.log2(np.maximum(counts, 1))).sum(-1)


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
    counts: np.ndarray  # (kinds,)
    days: int  # on which an event could have reached it
    one_weekday: bool = False  # those days are all the same day of the week
    attribute: TreeAttribute | None = None
    improvement: float = 0.0
    branches: dict[int, "Node"] = field(default_factory=dict)  # by code, for values with events
    mean: float | None = None  # of its readings, in a tree of a numeric variable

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

    def importance(self, attributes: list[TreeAttribute]) -> dict[str, float]:
        """Each attribute's improvement over its nodes, weighted by their share of the events."""
        scores = {attribute.name: 0.0 for attribute in attributes}
        for node in self.walk():
            if node.attribute:
                scores[node.attribute.name] += node.improvement * node.events / max(self.events, 1)
        return dict(sorted(scores.items(), key=lambda score: -score[1]))


@dataclass
class Subset:
    """The events of both periods at the end of a path, with their counts and tests."""

    periods: PeriodPair
    criterion: Criterion
    path: TreePath
    rows: np.ndarray  # its events, as indices into `periods.coded`
    tables: np.ndarray  # (attributes, 2 periods, values, kinds) counts
    tests: list[list[float]]  # (attributes, SPREAD + 1) p-values, indexed as in `anova`
    p_values: list[float]  # for the same volume, and for the same mix
    days: list[int]  # by period: on which an event could have reached it
    events: list[int]  # by period

    def __post_init__(self) -> None:
        self.p_volume, self.p_mix = self.p_values
        used = dict(self.path)
        unused = [each for each in range(len(self.tests)) if each not in used]
        self.candidates = unused if len(used) < DEEPEST else []  # on which it may split

    @staticmethod
    def root(periods: PeriodPair, criterion: Criterion) -> "Subset":
        rows = np.arange(len(periods.coded.day), dtype=np.uint32)
        return _subsets(periods, criterion, [()], rows, [(0, len(rows))])[0]

    def branches(self, attribute: int, codes: Sequence[int]) -> list["Subset"]:
        coded = self.periods.coded
        keys = coded.codes[attribute].astype(np.int32)
        rows, offsets = bucket(keys, coded.widths[attribute], self.rows)
        paths, edges = [(*self.path, (attribute, code)) for code in codes], offsets.tolist()
        spans = [(edges[code], edges[code + 1]) for code in codes]
        return _subsets(self.periods, self.criterion, paths, rows, spans)

    def by(self, attribute: int) -> np.ndarray:
        """Counts by period, value and kind."""
        return self.tables[attribute, :, : self.periods.coded.widths[attribute]]

    @cached_property
    def counts(self) -> np.ndarray:
        """By period and kind."""
        return self.tables[0].sum(1)

    @cached_property
    def numbers(self) -> list[np.ndarray]:
        """By period, its readings of a numeric variable."""
        assert self.periods.numbers is not None
        coded, numbers = self.periods.coded, self.periods.numbers[self.rows]
        later = coded.day[self.rows] >= coded.split
        return [numbers[~later], numbers[later]]

    def gain(self, attribute: int, period: int) -> float:
        return improvement(self.by(attribute)[period], self.criterion)

    def best_split(self, period: int) -> int | None:
        if not self.candidates or self.events[period] < LEAST_SPLIT_EVENTS:
            return None
        supported = [each for each in self.candidates if self.tests[each][period] < SPLIT_LEVEL]
        if len(supported) > 1:
            return max(supported, key=lambda each: self.gain(each, period))
        return supported[0] if supported else None

    def node(self, period: int, attribute: int | None = None) -> Node:
        """One period's node, without its branches yet."""
        node = Node(self.counts[period], self.days[period], 0 in dict(self.path))
        if self.periods.numbers is not None and node.events:
            node.mean = usual(self.numbers[period])
        if attribute is not None:
            node.attribute = self.periods.attributes[attribute]
            node.improvement = self.gain(attribute, period)
        return node

    def grow(self, period: int, settled: Mapping[TreePath, int | None]) -> Node:
        """One period's tree from here down. It takes the best split where `settled` gives none."""
        attribute = settled[self.path] if self.path in settled else self.best_split(period)
        node = self.node(period, attribute)
        if attribute is not None:
            codes = np.flatnonzero(self.by(attribute)[period].sum(1)).tolist()
            for code, branch in zip(codes, self.branches(attribute, codes), strict=True):
                node.branches[code] = branch.grow(period, settled)
        return node


def _subsets(
    periods: PeriodPair, criterion: Criterion, paths: Sequence[TreePath], rows: np.ndarray,
    spans: list[tuple[int, int]],
) -> list[Subset]:  # fmt: skip
    """One subset for each path, whose events are its span of `rows`."""
    codes = np.full((len(paths), len(periods.attributes)), -1)
    for index, path in enumerate(paths):
        for attribute, code in path:
            codes[index, attribute] = code
    tables, *figures = measure(periods.coded, rows, np.array(spans), codes)
    if periods.variable:  # how often readings are taken is no difference in their values
        tests, p_values = figures[:2]
        tests[:, :, SPREAD] = p_values[:, 0] = 1
    fields = zip(paths, spans, tables, *(each.tolist() for each in figures), strict=True)
    return [Subset(periods, criterion, path, rows[a:b], *rest) for path, (a, b), *rest in fields]
