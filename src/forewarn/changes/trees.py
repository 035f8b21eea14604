"""Multiway trees that predict the kind of event, with splits that hold across days."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from forewarn.changes.branches import DEEPEST, Branches, by_code, measure
from forewarn.changes.periods import Attribute, Periods

Criterion = Literal["gain", "gain-ratio", "gini"]
Path = tuple[tuple[int, int], ...]  # from the root: each attribute's index, and its value's code
BEFORE, AFTER = 0, 1

_SUPPORT = 0.002  # the p-value that a split must reach
_LEAST_EVENTS = 10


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
        self, periods: Periods, criterion: Criterion, path: Path, rows: np.ndarray,
        tables: np.ndarray, tests: list[list[float]], p_values: list[float], days: list[int],
        events: list[int],
    ) -> None:  # fmt: skip
        """The arguments after `rows` are its own of `Branches`."""
        self.periods, self.criterion, self.path, self.rows = periods, criterion, path, rows
        self._tables, self.tests, self.days, self.events = tables, tests, days, events
        self.p_volume, self.p_mix = p_values
        asked = dict(path)
        # The attributes on which it may split.
        self.open = [
            each for each in range(len(tests)) if each not in asked and len(path) < DEEPEST
        ]

    @staticmethod
    def root(periods: Periods, criterion: Criterion) -> "Place":
        rows = np.arange(len(periods.coded.day), dtype=np.uint32)
        return _places(periods, criterion, [()], rows, [(0, len(rows))])[0]

    def branches(self, attribute: int, codes: Sequence[int]) -> list["Place"]:
        coded = self.periods.coded
        rows, offsets = by_code(self.rows, coded.codes[attribute], coded.widths[attribute])
        paths, edges = [(*self.path, (attribute, code)) for code in codes], offsets.tolist()
        spans = [(edges[code], edges[code + 1]) for code in codes]
        return _places(self.periods, self.criterion, paths, rows, spans)

    def by(self, attribute: int) -> np.ndarray:
        """Counts by period, value and kind."""
        return self._tables[attribute, :, : self.periods.coded.widths[attribute]]

    @property
    def counts(self) -> np.ndarray:
        """By period and kind."""
        return self._tables[0].sum(1)

    def gain(self, attribute: int, side: int) -> float:
        return improvement(self.by(attribute)[side], self.criterion)

    def best_split(self, side: int) -> int | None:
        if not self.open or self.events[side] < _LEAST_EVENTS:
            return None
        supported = [each for each in self.open if self.tests[each][side] < _SUPPORT]
        if len(supported) > 1:
            return max(supported, key=lambda each: self.gain(each, side))
        return supported[0] if supported else None

    def node(self, side: int, attribute: int | None = None) -> Node:
        """One period's node, without its branches yet."""
        node = Node(self.counts[side], self.days[side])
        if attribute is not None:
            node.attribute = self.periods.attributes[attribute]
            node.improvement = self.gain(attribute, side)
        return node

    def grow(self, side: int, settled: Mapping[Path, int | None]) -> Node:
        """One period's tree from here down. It takes the best split where none is `settled`."""
        attribute = settled[self.path] if self.path in settled else self.best_split(side)
        node = self.node(side, attribute)
        if attribute is not None:
            codes = np.flatnonzero(self.by(attribute)[side].sum(1)).tolist()
            for code, branch in zip(codes, self.branches(attribute, codes), strict=True):
                node.branches[code] = branch.grow(side, settled)
        return node


def _places(
    periods: Periods, criterion: Criterion, paths: Sequence[Path], rows: np.ndarray,
    spans: list[tuple[int, int]],
) -> list[Place]:  # fmt: skip
    """Each has a path, and a span of `rows`."""
    codes = np.full((len(paths), len(periods.attributes)), -1)
    for index, path in enumerate(paths):
        for attribute, code in path:
            codes[index, attribute] = code
    tables, *figures = Branches(*measure(periods.coded, rows, np.array(spans), codes))
    return [
        Place(periods, criterion, path, rows[first:stop], *own)
        for path, (first, stop), *own in zip(
            paths, spans, tables, *(each.tolist() for each in figures), strict=True
        )
    ]
