"""Lasting changes in a whole history: propose generously, then drop the weakest until all hold."""

from bisect import insort

import numpy as np

from forewarn.changes.evidence import Noise, Sums
from forewarn.changes.facets import Daily
from forewarn.changes.steps import LASTING, Step, onset, outlasts_blips
from forewarn.changes.weeks import Weeks, week_starts, weekly

# A year of unchanged weeks offers about this many chances of a false step. Measured: see
# docs/benchmarks/changes.md.
_CHANCES = 600
_GENEROSITY = 100
_LEAST_DAYS = 7 * LASTING - 2  # the dates of both ends are a little unsure
_WIDTHS = (52, 26, 13)  # a change that is later undone only shows in a stretch that stops in time


def in_hindsight(daily: Daily, false_alarms: float) -> list[Step]:
    days = len(daily.observed)
    weeks = weekly(daily, week_starts(daily.observed, days))
    search = _Search(weeks, _CHANCES / np.maximum(daily.budget, 1e-300))
    bounds = search.propose(_GENEROSITY * false_alarms)
    while True:
        chances = search.prune(bounds, false_alarms)
        facets = [int(chance.argmin()) for chance in chances]
        onsets = _onsets(daily, np.r_[weeks.starts, days], bounds, facets)
        # Three odd weeks can touch four of the calendar's, which only the days reveal.
        lengths = np.diff(onsets)[1:]
        if not chances or lengths.min() >= _LEAST_DAYS:
            break
        del bounds[1 + lengths.argmin()]
    return [
        Step.between(daily, (old, start, stop), days, facet, chance[facet])
        for old, start, stop, facet, chance in zip(
            onsets, onsets[1:], onsets[2:], facets, chances, strict=False
        )
    ]


def _onsets(daily: Daily, starts: np.ndarray, bounds: list[int], facets: list[int]) -> list[int]:
    """The bounds as days."""
    onsets = [0]
    for index, facet in enumerate(facets):
        old, cut, stop = bounds[index : index + 3]
        within = range(max(starts[cut - 2], onsets[-1] + 1), starts[cut + 2])
        sides = range(starts[old], starts[cut]), range(starts[cut], starts[stop])
        onsets.append(onset(daily, facet, *sides, within))
    return [*onsets, len(daily.observed)]


class _Search:
    """A step's "chance" is how often a year of unchanged behaviour gives one as strong."""

    def __init__(self, weeks: Weeks, multiplicity: np.ndarray) -> None:
        self.weeks, self.multiplicity = weeks, multiplicity
        self.sums, self.count = Sums.of(weeks), len(weeks.starts)
        # Quarters stand in for the regimes until those are known.
        self.noise = Noise.of(weeks, [*range(0, self.count - 6, 13), self.count])

    def best_cut(self, stretches: list[tuple[int, int]]) -> tuple[int, float]:
        cuts = [np.arange(first + LASTING, stop - LASTING + 1) for first, stop in stretches]
        first, stop = np.repeat(stretches, [len(each) for each in cuts], 0).T
        cut = np.concatenate(cuts)
        squares = self.sums.contrast(first, cut, cut, stop)
        chance = self.noise.p_values(squares.max(0)) * self.multiplicity
        return int(cut[squares[:, chance.argmin()].argmax()]), chance.min()

    def propose(self, limit: float) -> list[int]:
        bounds, waiting = [0, self.count], [(0, self.count)]
        while waiting:
            first, stop = waiting.pop()
            if stop - first >= 2 * LASTING:
                stretches = [
                    (start, start + width)
                    for width in _WIDTHS
                    if width < stop - first
                    for start in (*range(first, stop - width, width // 2), stop - width)
                ]
                cut, chance = self.best_cut([(first, stop), *stretches])
                if chance < limit:
                    insort(bounds, cut)
                    waiting += [(first, cut), (cut, stop)]
        return bounds

    def prune(self, bounds: list[int], limit: float) -> list[np.ndarray]:
        """Shorten `bounds` in place, and return each remaining step's chance by facet."""
        while len(bounds) > 2:
            for index in range(1, len(bounds) - 1):
                bounds[index] = self.best_cut([(bounds[index - 1], bounds[index + 1])])[0]
            self.noise = Noise.of(self.weeks, bounds)
            chances = [self.chance(*bounds[index : index + 3]) for index in range(len(bounds) - 2)]
            weakest = int(np.argmax([chance.min() for chance in chances]))
            if chances[weakest].min() < limit:
                return chances
            del bounds[weakest + 1]
        return []

    def chance(self, first: int, cut: int, stop: int) -> np.ndarray:
        old, new = range(first, cut), range(cut, stop)
        noise = self.noise.near(self.weeks, [first, cut, stop])
        p = noise.p_values(self.sums.contrast(first, cut, cut, stop)[0], min(len(old), len(new)))
        lasts = outlasts_blips(self.sums, noise, old, new)
        lasts &= outlasts_blips(self.sums, noise, new, old)
        return np.where(lasts, p, 1 + p) * self.multiplicity
