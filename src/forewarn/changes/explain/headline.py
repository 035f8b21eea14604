"""Tree differencing for a change that the detector has established, and what to say of it first."""

from typing import NamedTuple

import numpy as np

from forewarn.changes.explain import sentences
from forewarn.changes.explain.differences import Difference, TreeComparison, difference, remixed
from forewarn.changes.explain.periods import PeriodPair, facet_of
from forewarn.changes.explain.trees import AFTER, BEFORE, Criterion, Subset
from forewarn.changes.log.caching import cached_property
from forewarn.changes.stats.levels import usual
from forewarn.changes.tuning import EXTRA_SENTENCE_EVENTS, EXTRA_SENTENCE_LEVEL, TOGETHER_LEVEL


class Lead(NamedTuple):
    """What is known to differ."""

    facet: str
    text: str = ""  # for a difference that the trees cannot word
    events: float = np.inf  # that it accounts for; all, unless fewer are given


class LedComparison(TreeComparison):
    """The trees show the lead without testing it again, since their tests by day are weaker."""

    def __init__(self, periods: PeriodPair, criterion: Criterion, lead: Lead) -> None:
        super().__init__(periods, criterion)
        self.lead, facets = lead, [facet_of(each) for each in periods.attributes]
        if lead.facet in facets and all(self.root.events):
            self.root_split = facets.index(lead.facet)

    @cached_property
    def differences(self) -> list[Difference]:
        return self._with_lead(self.walk())

    def _with_lead(self, found: list[Difference]) -> list[Difference]:
        root = self.root
        if not self.periods.variable and all(root.events):
            # A new mix and a new volume are told apart, so that the larger of them can lead.
            found = [
                _mix(root) if (each.kind, each.path) == ("mix", ()) else each for each in found
            ]
            found += self._overall
        unique = {(each.path, _sort_of(each)): each for each in [*found, *self._led]}
        if self.periods.numbers is not None:  # quartiles hide how far the largest readings moved
            return sorted(
                unique.values(),
                key=lambda each: (bool(each.path), -_move(each) * each.after.events),
            )
        return sorted(unique.values(), key=lambda each: -each.events)

    @cached_property
    def headline(self) -> list[Difference]:
        """The lead's differences, and one more if it is larger or says where the change lies."""
        led, root = self._led, self.root
        if self.periods.variable:
            far = max(self.differences, key=_move) if len(led) == 1 else led[0]
            return [*led, far] if _move(far) > 2 * _move(led[0]) else led
        size = max(each.events for each in led)
        more = [
            each for each in self._overall if each.events > size and each.text not in led[0].text
        ]
        if not more and len(led) == 1 and min(root.events) >= EXTRA_SENTENCE_EVENTS:
            large = self._with_lead(self.walk(size / 2))
            sure = (each for each in large if each.p_value < EXTRA_SENTENCE_LEVEL)
            more = [each for each in sure if each.events > size / 2 and each is not led[0]]
        return sorted([*led, *more[:1]], key=lambda each: -each.events)

    @property
    def size(self) -> float:
        """The share of the events, at the busier period's rate, that the headline accounts for."""
        most = sentences.daily_rates(self.root).sum(1).max() * self.root.days[AFTER]
        return min(sum(each.events for each in self.headline) / max(most, 1), 1.0)

    @cached_property
    def _overall(self) -> list[Difference]:
        """The number of all events, if it moved."""
        return [_volume(self.root)] if self.root.p_volume < TOGETHER_LEVEL else []

    @cached_property
    def _led(self) -> list[Difference]:
        root, (facet, text, events) = self.root, self.lead
        if not self.periods.variable and (facet == "volume" or not all(root.events)):
            return [_volume(root)]
        if text:
            return [difference(facet, root, root.p_mix, min(events, root.events[AFTER]), text)]
        if not self.periods.variable:
            return [_mix(root)] if self.root_split is None else _moved_events(root, self.root_split)
        level = difference("mix", root, root.p_mix)
        branches = [] if self.root_split is None else _moved_values(root, self.root_split)
        with_level = not branches or _move(level) > _move(branches[0]) / 4
        return [level] * with_level + branches


def _sort_of(found: Difference) -> str:
    return "volume" if found.kind.startswith("branch") else found.kind


def _move(found: Difference) -> float:
    return abs((found.after.mean or 0) - (found.before.mean or 0))


def _volume(root: Subset) -> Difference:
    old, new = sentences.daily_rates(root).sum(1)
    return difference("volume", root, root.p_volume, abs(new - old) * root.days[AFTER])


def _mix(root: Subset) -> Difference:
    events = remixed(root.counts[:, None]).sum()
    return difference("mix", root, root.p_mix, events, sentences.mix(root, with_total=False))


def _moved_events(root: Subset, attribute: int) -> list[Difference]:
    """The branches whose share of the events rose most and fell most."""
    counts = root.by(attribute).sum(2)
    if attribute == 0:
        periods = np.split(root.periods.coded.weekdays, [root.periods.coded.split])
        counts = counts / np.maximum([np.bincount(period, minlength=7) for period in periods], 1)
    old, new = counts / counts.sum(1, keepdims=True)
    moves = new - old
    codes = sorted({int(moves.argmax()), int(moves.argmin())}, key=lambda code: -abs(moves[code]))
    branches, found = root.branches(attribute, codes), []
    for code, branch in zip(codes, branches, strict=True):
        before, after = sentences.daily_rates(branch).sum(1)
        # A share can fall only because another rose.
        if (after - before) * moves[code] > 0 and max(before, after) > 1.25 * min(before, after):
            found.append(difference("volume", branch, branch.p_volume))
    if found:
        return found
    code, where = codes[0], root.periods.attributes[attribute].phrases[codes[0]]
    text = f"Of all events {new[code]:.0%} are {where}, was {old[code]:.0%}"
    events = abs(moves[code]) * root.events[AFTER]
    return [difference("volume", branches[0], branches[0].p_volume, events, text)]


def _moved_values(root: Subset, attribute: int) -> list[Difference]:
    """The branch whose mean moved most, and the one that moved most the other way, if one did."""
    if not (codes := np.flatnonzero(root.by(attribute).sum(2).all(0)).tolist()):
        return []
    branches = root.branches(attribute, codes)
    moves = np.array(
        [usual(each.numbers[AFTER]) - usual(each.numbers[BEFORE]) for each in branches]
    )
    most = np.abs(moves).argmax()
    opposed = moves * moves[most] / (moves[most] ** 2 or 1)
    told = [most, opposed.argmin()] if opposed.min() < -0.25 else [most]
    return [difference("mix", branches[at], branches[at].p_mix) for at in told]
