"""Tree differencing: walk both periods' trees from the root, and stop at each first difference.

The trees are grown during the walk, and part only where the periods themselves differ. Grown
apart, a split that just misses its test on one side would pass for a change.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from forewarn.changes import sentences
from forewarn.changes.branches import SPREAD
from forewarn.changes.daytests import INTERACTION
from forewarn.changes.periods import DAY_SEGMENT, Periods
from forewarn.changes.trees import AFTER, BEFORE, Criterion, Node, Path, Place

_LEVEL = 0.005  # of each test at the root. Branches share their parent's
_ALIKE = 0.01  # above this p-value for an interaction, branches changed alike


@dataclass(frozen=True)
class Difference:
    kind: str
    path: Path
    before: Node
    after: Node
    events: float  # how many of the second period's events it accounts for
    p_value: float
    text: str


class Comparison:
    """It walks the trees when first asked for their differences."""

    def __init__(self, periods: Periods, criterion: Criterion = "gain") -> None:
        self.periods, self.root = periods, Place.root(periods, criterion)
        self._differences: list[Difference] = []
        self._shared: dict[Path, int | None] = {}  # the attribute on which both trees split
        self._walked = False

    @property
    def differences(self) -> list[Difference]:
        if not self._walked:
            self._walk(self.root, _LEVEL, _LEVEL, mix_told=False)
            self._differences.sort(key=lambda difference: -difference.events)
            self._walked = True
        return self._differences

    @cached_property
    def trees(self) -> tuple[Node, Node]:
        self.differences  # noqa: B018 - the walk settles the shared splits
        return self.root.grow(BEFORE, self._shared), self.root.grow(AFTER, self._shared)

    def _walk(self, place: Place, level: float, volume_level: float, mix_told: bool) -> None:
        """A `volume_level` of 0 means that an ancestor told of it."""
        old, new = place.events
        if not (old and new):
            if place.p_volume < max(level, volume_level):
                kind = "branch_added" if new else "branch_dropped"
                self._add(kind if place.path else "volume", place, place.p_volume)
            return

        splits = place.best_split(BEFORE), place.best_split(AFTER)
        if splits[0] != splits[1] and self._parted(place, splits, level):
            return

        attribute, moved = _shared_split(place, splits, level)
        if not moved:
            alike = attribute is None or place.tests[attribute][INTERACTION] > _ALIKE
            if alike and not mix_told and place.p_mix < level:
                self._add("mix", place, place.p_mix)
                mix_told, volume_level = True, 0
            elif place.p_volume < volume_level:
                self._add("volume", place, place.p_volume)
                volume_level = 0
        self._shared[place.path] = attribute
        if attribute is not None:
            codes = place.by(attribute).sum((0, 2)).nonzero()[0].tolist()
            # Once events are known to have moved, the only question left is where to.
            below = _LEVEL if moved else volume_level / len(codes)
            for branch in place.branches(attribute, codes):
                self._walk(branch, level / len(codes), below, mix_told)

    def _parted(self, place: Place, splits: tuple[int | None, int | None], level: float) -> bool:
        """Record a difference of structure, if one side's split is truly absent from the other."""
        for side in (AFTER, BEFORE):
            if (attribute := splits[side]) is None:
                continue
            p_value = place.tests[attribute][INTERACTION]
            if p_value < level and place.gain(attribute, side) > 2 * place.gain(
                attribute, 1 - side
            ):
                kind = (
                    "added" if splits[0] is None else "dropped" if splits[1] is None else "replaced"
                )
                remixed = _remixed(place.by(attribute))
                (example,) = place.branches(attribute, [int(remixed.argmax())])
                text = sentences.structure(place, splits, example)
                self._add(f"attribute_{kind}", place, p_value, remixed.sum(), text)
                return True
        return False

    def _add(
        self, kind: str, place: Place, p_value: float, events: float | None = None, text: str = ""
    ) -> None:
        before, after = place.node(BEFORE), place.node(AFTER)
        if events is None:
            moved = np.abs(after.counts - before.counts * after.days / max(before.days, 1)).sum()
            # An event that turns into another kind is one event, not two.
            events = (moved + abs(after.rate - before.rate) * after.days) / 2
        text = text or (sentences.mix(place) if kind == "mix" else sentences.volume(place))
        self._differences.append(
            Difference(kind, place.path, before, after, float(events), p_value, text)
        )

    def facet(self, difference: Difference) -> str:
        """The detector's name for what a difference is about."""
        if difference.kind == "mix" or difference.kind.startswith("attribute"):
            return "mix"
        if not difference.path:
            return "volume"
        name = self.periods.attributes[difference.path[-1][0]].name
        return "time_of_day" if name == DAY_SEGMENT else name

    def to_dict(self) -> dict[str, Any]:
        before, after = self.trees
        attributes = self.periods.attributes
        return {
            "differences": [
                {
                    "kind": each.kind,
                    "path": [
                        [attributes[at].name, attributes[at].values[code]] for at, code in each.path
                    ],
                    "text": each.text,
                    "before": self._counts(each.before),
                    "after": self._counts(each.after),
                    "events": round(each.events, 1),
                    "p_value": each.p_value,
                }
                for each in self.differences
            ],
            "importance": {
                "before": before.importance(attributes),
                "after": after.importance(attributes),
            },
            "trees": {"before": self._tree(before), "after": self._tree(after)},
        }

    def _counts(self, node: Node) -> dict[str, Any]:
        counts = dict(zip(self.periods.kinds, node.counts.astype(int).tolist(), strict=True))
        return {"events": node.events, "days": node.days, "per_day": node.rate, "counts": counts}

    def _tree(self, node: Node) -> dict[str, Any]:
        if not node.attribute:
            return self._counts(node)
        values = node.attribute.values
        branches = [
            {"value": values[code], **self._tree(each)} for code, each in node.branches.items()
        ]
        return {**self._counts(node), "attribute": node.attribute.name, "branches": branches}


def _shared_split(
    place: Place, splits: tuple[int | None, int | None], level: float
) -> tuple[int | None, bool]:
    """The attribute on which both trees split, and whether events moved between its values.

    A tree of kinds has no reason to ask for the weekday when only the number of events on
    Wednesdays has changed. So such a move earns a split too.
    """
    if not place.open:
        return None, False
    own = sorted({each for each in splits if each is not None})
    if len(own) > 1:
        own.sort(key=lambda each: -place.gain(each, BEFORE) - place.gain(each, AFTER))
    moves = {each: p for each in place.open if (p := place.tests[each][SPREAD]) < level}
    if moves:
        return own[0] if own and own[0] in moves else min(moves, key=moves.__getitem__), True
    return own[0] if own else None, False


def _remixed(table: np.ndarray) -> np.ndarray:
    """For each value: how many of the second period's events are of another kind than they were."""
    sizes = table.sum(2, keepdims=True)
    before, after = table / np.maximum(sizes, 1)
    return (np.abs(after - before) * sizes[AFTER] * (sizes[BEFORE] > 0)).sum(1) / 2
