"""Lasting changes in a whole history: propose generously, then drop the weakest until all hold.

A step's "chance" is how often a year of unchanged behaviour gives one as strong.
"""

import numpy as np

from forewarn.base.kernel import inner, kernel, wide
from forewarn.changes.evidence import (
    NO_DRIFT,
    ROUGH,
    Noise,
    Span,
    contrast,
    no_less,
    no_peaks,
    noise_of,
    p_value,
    peaks_of,
    residuals,
    with_bound,
)  # fmt: skip
from forewarn.changes.facets import Daily, Days
from forewarn.changes.steps import (
    LASTING,
    Step,
    note,
    onset,
    outlasts_blips,
    room_for_steps,
    steps_of,
)  # fmt: skip
from forewarn.changes.weeks import Weeks, week_starts, weekly

# A year of unchanged weeks offers about this many chances of a false step. Measured: see
# docs/benchmarks/changes.md.
_CHANCES = 600
_GENEROSITY = 100
_LEAST_DAYS = 7 * LASTING - 2  # the dates of both ends are a little unsure
_WIDTHS = (52, 26, 13)  # a change that is later undone only shows in a stretch that stops in time


def in_hindsight(daily: Daily, false_alarms: float) -> list[Step]:
    multiplicity = _CHANCES / np.maximum(daily.budget, 1e-300)
    return steps_of(daily, _search(daily.days, multiplicity, float(false_alarms)))


@kernel
def _search(days: Days, multiplicity: np.ndarray, limit: float) -> np.ndarray:
    end = len(days.observed)
    starts = week_starts(days.observed, wide(0), end, end)
    weeks = weekly(days, starts)
    # Quarters stand in for the regimes until those are known.
    quarters = np.zeros((len(starts) + 5) // 13 + 1, np.int64)
    for quarter in range(len(quarters)):
        quarters[quarter] = 13 * quarter
    quarters[-1] = len(starts) - 1
    noise = noise_of(weeks, quarters, NO_DRIFT)
    bounds = _propose(weeks, noise, multiplicity, _GENEROSITY * limit)

    for steps in range(len(bounds) - 2, 0, -1):
        for step in range(steps):
            stretch = bounds[step], bounds[step + 2]
            bounds[step + 1] = _best_cut(weeks, noise, multiplicity, stretch, wide(0))[0]
        noise = noise_of(weeks, bounds, NO_DRIFT)
        facets, chances, weakest = np.zeros(steps, np.int64), np.zeros(steps), 0
        for step in range(steps):
            facets[step], chances[step] = _chance(
                weeks, noise, multiplicity, bounds[step : step + 3]
            )
            weakest = step if chances[step] > chances[weakest] else weakest
        if chances[weakest] < limit:
            onsets, found = _onsets(days, starts, bounds, facets), room_for_steps(steps)
            # Three odd weeks can touch four of the calendar's, which only the days reveal.
            shortest = end
            for step in range(steps):
                old, start, stop = onsets[step], onsets[step + 1], onsets[step + 2]
                note(found[step], old, (start, stop), end, facets[step], chances[step])
                if stop - start < shortest:
                    weakest, shortest = step, stop - start
            if shortest >= _LEAST_DAYS:
                return found
        for step in range(weakest + 1, steps + 1):
            bounds[step] = bounds[step + 1]
        bounds = bounds[:-1]
    return room_for_steps(wide(0))


@inner
def _onsets(days: Days, starts: np.ndarray, bounds: np.ndarray, facets: np.ndarray) -> np.ndarray:
    """The bounds as days."""
    onsets = np.zeros(len(bounds), np.int64)
    for step in range(len(facets)):
        old, cut, stop = bounds[step], bounds[step + 1], bounds[step + 2]
        within = max(starts[cut - 2], onsets[step] + 1), starts[cut + 2]
        before, after = (starts[old], starts[cut]), (starts[cut], starts[stop])
        onsets[step + 1] = onset(days, facets[step], before, after, within)
    onsets[-1] = starts[-1]
    return onsets


@inner
def _propose(weeks: Weeks, noise: Noise, multiplicity: np.ndarray, limit: float) -> np.ndarray:
    bounds, regime = np.zeros(2, np.int64), 0
    bounds[1] = len(weeks.values)
    while regime + 1 < len(bounds):
        first, stop = bounds[regime], bounds[regime + 1]
        if stop - first >= 2 * LASTING:
            cut, chance = _best_cut(weeks, noise, multiplicity, (first, stop), len(_WIDTHS))
            if chance < limit:
                bounds = with_bound(bounds, cut)
                continue
        regime += 1
    return bounds


@inner
def _best_cut(
    weeks: Weeks, noise: Noise, multiplicity: np.ndarray, stretch: Span, widths: int
) -> tuple[int, float]:
    """The cut and its chance, in the whole stretch or in parts of the first `widths` widths."""
    (first, stop), peaks = stretch, no_peaks(weeks)
    for index in range(-1, widths):
        width = stop - first if index < 0 else _WIDTHS[index]
        if index < 0 or width < stop - first:
            for start in range(first, stop - width + width // 2, width // 2):
                end = min(start + width, stop)
                peaks_of(
                    weeks, peaks, (end - width, end), (end - width + LASTING, end - LASTING + 1)
                )
    best, least = 0, np.inf
    for facet in range(len(multiplicity)):
        chance = p_value(noise, facet, peaks.squares[facet], wide(1)) * multiplicity[facet]
        if chance < least:
            best, least = facet, chance
    return peaks.cuts[best], least


@inner
def _chance(
    weeks: Weeks, noise: Noise, multiplicity: np.ndarray, bounds: np.ndarray
) -> tuple[int, float]:
    """The leading facet and the chance of the step between two regimes."""
    old, new = (bounds[0], bounds[1]), (bounds[1], bounds[2])
    noise = no_less(noise, residuals(weeks, bounds, ROUGH).variance)
    length, best, least = min(old[1] - old[0], new[1] - new[0]), 0, np.inf
    for facet in range(len(multiplicity)):
        chance = (
            p_value(noise, facet, contrast(weeks, facet, old, new), length) * multiplicity[facet]
        )
        if chance < least and not (
            outlasts_blips(weeks, noise, facet, old, new)
            and outlasts_blips(weeks, noise, facet, new, old)
        ):
            chance += multiplicity[facet]
        if chance < least:
            best, least = facet, chance
    return best, least
