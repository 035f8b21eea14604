"""What the detectors share: what a step is, whether it lasts, and the day on which it began."""

from typing import NamedTuple

import numpy as np

from forewarn.changes.evidence import Noise, Sums
from forewarn.changes.facets import FIRST_SHARE, Daily

LASTING = 4  # weeks. Anything shorter is a blip
BASELINE = 8  # weeks of history before anything can be new
LEAST_ACTIVE_DAYS = 12
COMPARED = 26 * 7  # the most observed days on either side that explain a change


class Step(NamedTuple):
    """A change in one entity, in the days of its history."""

    start: int
    before: range  # the periods that explain it
    after: range
    detected: int  # no event from this day on was used
    facet: str
    p_value: float
    lasting: bool = True

    @classmethod
    def between(
        cls, daily: Daily, days: tuple[int, int, int], detected: int, facet: int, p_value: float,
        lasting: bool = True,
    ) -> "Step":  # fmt: skip
        """`days` holds where the old regime began, where the new one began, and where it stops."""
        old, start, stop = map(int, days)
        earlier = old + np.flatnonzero(daily.observed[old:start])[-COMPARED:]
        later = start + np.flatnonzero(daily.observed[start:stop])[:COMPARED]
        before = range(int(earlier.min(initial=start)), int(earlier.max(initial=old)) + 1)
        after = range(start, int(later.max(initial=start)) + 1)
        return cls(start, before, after, int(detected), daily.names[facet], float(p_value), lasting)


def outlasts_blips(sums: Sums, noise: Noise, usual: range, new: range) -> np.ndarray:
    """By facet: do all the `new` weeks explain more than any two or three of them would alone?"""
    whole = sums.contrast(usual.start, usual.stop, new.start, new.stop)[0]
    holds = np.ones(len(whole), bool)
    if len(new) > 2 * len(usual):
        return holds  # the mean of the few is too unsure to measure single weeks against
    # A lone share, such as a goal's, is often near 0, where the root makes much of a few days.
    lone = np.diff(sums.edges) == 1
    lone[:FIRST_SHARE] = False
    for length, margin in ((2, 2 * noise.variance / noise.dimensions), (3, lone * whole / 10)):
        firsts = np.arange(new.start, new.stop - length + 1)
        blip = sums.contrast(usual.start, usual.stop, firsts, firsts + length).max(0)
        holds &= whole >= blip + margin
    # The weeks on either side of a pause are lopsided alike, and the pause itself says nothing.
    heard = np.cumsum(np.diff(sums.weights, axis=0, prepend=0) > 0, 0)
    for length in range(LASTING, min(LASTING + 2, len(new) + 1)):
        firsts = np.arange(new.start, new.stop - length + 1)
        brief = heard[firsts + length] - heard[firsts] < LASTING
        if np.any(brief):
            blips = sums.contrast(usual.start, usual.stop, firsts, firsts + length)
            holds &= whole > (blips * brief).max(0)
    return holds


def onset(daily: Daily, facet: int, before: range, after: range, within: range) -> int:
    """The day in `within` that best parts days like those `before` from days like those `after`."""
    days = np.arange(within.start, within.stop)
    sides = [
        side.start + np.flatnonzero(daily.observed[side.start : side.stop])
        for side in (before, after)
    ]
    if facet < FIRST_SHARE:
        level = np.sqrt(daily.activity)
        old, new = (
            np.bincount(side % 7, level[side], 7) / np.bincount(side % 7, minlength=7).clip(1)
            for side in sides
        )
        lean = (new - old)[days % 7] * (level[days] - (old + new)[days % 7] / 2)
    else:
        share = facet - FIRST_SHARE
        counts = daily.counts[:, daily.edges[share] : daily.edges[share + 1]]
        totals = daily.totals[:, share]
        old, new = (counts[side].sum(0) / max(totals[side].sum(), 1e-9) for side in sides)
        middle = (old + new) / 2
        direction = (new - old) / (1 if daily.signed[facet] else middle + 0.01)
        lean = (counts[days] - totals[days, None] * middle) @ direction
    # Where days say nothing, the latest of the equal choices is the first to show the change.
    cost = np.r_[0, np.cumsum(lean * daily.observed[days])[:-1]]
    return int(days[len(cost) - 1 - cost[::-1].argmin()])
