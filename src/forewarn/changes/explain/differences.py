"""Tree differencing: walk both periods' trees from the root, and stop at each first difference.

The trees are grown during the walk, and part only where the periods themselves differ. Grown
apart, a split that just misses its test on one period would pass for a change.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forewarn.changes.explain import sentences
from forewarn.changes.explain.branches import SPREAD
from forewarn.changes.explain.periods import PeriodPair, facet_of
from forewarn.changes.explain.trees import AFTER, BEFORE, Criterion, Node, Subset, TreePath
from forewarn.changes.log.caching import cached_property
from forewarn.changes.stats.anova import INTERACTION
from forewarn.changes.tuning import DIFFERENCE_LEVEL, INTERACTION_LEVEL


@dataclass(frozen=True, eq=False)
class Difference:
    """A summary tells only one or two, so each is worded when it is asked for."""

    kind: str
    subset: Subset
    events: float  # how many of the second period's events it accounts for
    p_value: float
    sentence: str = ""  # in place of the usual one for its kind

    @property
    def path(self) -> TreePath:
        return self.subset.path

    @cached_property
    def before(self) -> Node:
        return self.subset.node(BEFORE)

    @cached_property
    def after(self) -> Node:
        return self.subset.node(AFTER)

    @cached_property
    def text(self) -> str:
        usual = sentences.mix if self.kind == "mix" else sentences.volume
        return self.sentence or usual(self.subset)


def difference(
    kind: str, subset: Subset, p_value: float, events: float | None = None, text: str = ""
) -> Difference:
    if events is None:
        (before, after), (old, new), (old_days, days) = subset.counts, subset.events, subset.days
        moved = np.abs(after - before * days / max(old_days, 1)).sum()
        # An event that turns into another kind is one event, not two.
        events = (moved + abs(new / max(days, 1) - old / max(old_days, 1)) * days) / 2
    return Difference(kind, subset, float(events), p_value, text)


class TreeComparison:
    """It walks the trees when first asked for their differences."""

    def __init__(self, periods: PeriodPair, criterion: Criterion = "gain") -> None:
        self.periods, self.root = periods, Subset.root(periods, criterion)
        self.root_split: int | None = None  # an attribute over which events are known to have moved
        self._differences: list[Difference] = []
        self._least = 0.0
        self._shared: dict[TreePath, int | None] = {}  # the attribute on which both trees split

    @cached_property
    def differences(self) -> list[Difference]:
        return sorted(self.walk(), key=lambda each: -each.events)

    def walk(self, least: float = 0.0) -> list[Difference]:
        """Branches are passed over that are too small for a difference of `least` events."""
        self._differences, self._least = [], least
        self._walk(self.root, DIFFERENCE_LEVEL, DIFFERENCE_LEVEL, mix_reported=False)
        return self._differences

    @cached_property
    def trees(self) -> tuple[Node, Node]:
        self.differences  # noqa: B018 - the walk settles the shared splits
        return self.root.grow(BEFORE, self._shared), self.root.grow(AFTER, self._shared)

    def _walk(self, subset: Subset, level: float, volume_level: float, mix_reported: bool) -> None:
        """The levels are p-values to reach. `volume_level` is 0 once an ancestor reported it."""
        old, new = subset.events
        if not (old and new):
            if subset.p_volume < max(level, volume_level):
                kind = "branch_added" if new else "branch_dropped"
                self._differences.append(
                    difference(kind if subset.path else "volume", subset, subset.p_volume)
                )
            return

        splits = subset.best_split(BEFORE), subset.best_split(AFTER)
        attribute, moved = self.root_split, True
        if subset.path or attribute is None:
            if splits[0] != splits[1] and self._splits_differ(subset, splits, level):
                return
            attribute, moved = _shared_split(subset, splits, level)
        if not moved:
            alike = attribute is None or subset.tests[attribute][INTERACTION] > INTERACTION_LEVEL
            if alike and not mix_reported and subset.p_mix < level:
                self._differences.append(difference("mix", subset, subset.p_mix))
                mix_reported, volume_level = True, 0
            elif subset.p_volume < volume_level:
                self._differences.append(difference("volume", subset, subset.p_volume))
                volume_level = 0
        self._shared[subset.path] = attribute
        if attribute is not None:
            earlier, later = subset.by(attribute).sum(2).tolist()
            stretch = 1.001 * self.periods.most_stretch
            most = [max(stretch * a, b) for a, b in zip(earlier, later, strict=True)]
            count = len(most) - most.count(0)
            codes = [code for code, events in enumerate(most) if events and events >= self._least]
            # Once events are known to have moved, the only question left is where to.
            below = DIFFERENCE_LEVEL if moved else volume_level / count
            for branch in subset.branches(attribute, codes) if codes else ():
                self._walk(branch, level / count, below, mix_reported)

    def _splits_differ(
        self, subset: Subset, splits: tuple[int | None, int | None], level: float
    ) -> bool:
        """Record a difference of structure, if one period's split is absent from the other."""
        for period in (AFTER, BEFORE):
            if (attribute := splits[period]) is None:
                continue
            p_value = subset.tests[attribute][INTERACTION]
            gain, other_gain = subset.gain(attribute, period), subset.gain(attribute, 1 - period)
            if p_value < level and gain > 2 * other_gain:
                old, new = splits
                kind = "added" if old is None else "dropped" if new is None else "replaced"
                changed = remixed(subset.by(attribute))
                (example,) = subset.branches(attribute, [int(changed.argmax())])
                text = sentences.structure(subset, splits, example)
                self._differences.append(
                    difference(f"attribute_{kind}", subset, p_value, changed.sum(), text)
                )
                return True
        return False

    def facet(self, found: Difference) -> str:
        """The detector's name for what a difference is about."""
        if found.kind == "mix" or found.kind.startswith("attribute"):
            return "mix"
        return facet_of(self.periods.attributes[found.path[-1][0]]) if found.path else "volume"

    def describe(self, found: Difference) -> dict[str, Any]:
        attributes = self.periods.attributes
        return {
            "kind": found.kind,
            "path": [[attributes[at].name, attributes[at].values[to]] for at, to in found.path],
            "text": found.text,
            "before": self._counts(found.before), "after": self._counts(found.after),
            "events": round(found.events, 1), "p_value": found.p_value,
        }  # fmt: skip

    def to_dict(self) -> dict[str, Any]:
        (before, after), attributes = self.trees, self.periods.attributes
        return {
            "differences": list(map(self.describe, self.differences)),
            "importance": {
                "before": before.importance(attributes),
                "after": after.importance(attributes),
            },
            "trees": {"before": self._tree(before), "after": self._tree(after)},
        }

    def _counts(self, node: Node) -> dict[str, Any]:
        counts = dict(zip(self.periods.kinds, node.counts.astype(int).tolist(), strict=True))
        figures = {"events": node.events, "days": node.days, "per_day": node.rate, "counts": counts}
        return figures if node.mean is None else figures | {"mean": node.mean}

    def _tree(self, node: Node) -> dict[str, Any]:
        if not node.attribute:
            return self._counts(node)
        values = node.attribute.values
        branches = [{"value": values[to], **self._tree(each)} for to, each in node.branches.items()]
        return {**self._counts(node), "attribute": node.attribute.name, "branches": branches}


def _shared_split(
    subset: Subset, splits: tuple[int | None, int | None], level: float
) -> tuple[int | None, bool]:
    """The attribute on which both trees split, and whether events moved between its values.

    A tree of kinds has no reason to ask for the weekday when only the number of events on
    Wednesdays has changed. So such a move earns a split too.
    """
    if not subset.candidates:
        return None, False
    best = sorted({each for each in splits if each is not None})
    if len(best) > 1:
        best.sort(key=lambda each: -subset.gain(each, BEFORE) - subset.gain(each, AFTER))
    moves = {each: p for each in subset.candidates if (p := subset.tests[each][SPREAD]) < level}
    if moves:
        return best[0] if best and best[0] in moves else min(moves, key=moves.__getitem__), True
    return best[0] if best else None, False


def remixed(table: np.ndarray) -> np.ndarray:
    """From (2 periods, values, kinds) counts, the (values,) later events that changed kind."""
    sizes = table.sum(2, keepdims=True)
    before, after = table / np.maximum(sizes, 1)
    return (np.abs(after - before) * sizes[AFTER] * (sizes[BEFORE] > 0)).sum(1) / 2
