"""A model laid out as a chart: rows of cells, and the scale from total to risk.

The terminal (`text.py`) and every page (`templates/chart.html`) draw this one layout. A model that
has weights and no points gets a row for each pattern.
"""

from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from math import ceil, floor, log
from typing import Any

import numpy as np

from forewarn.base.clock import Clock
from forewarn.base.errors import counted
from forewarn.patterns.pattern import Pattern
from forewarn.patterns.words import pattern_words
from forewarn.risk import stored_chart, summary
from forewarn.risk.scorecard import expit
from forewarn.risk.stored import ModelFile, WeightedPattern
from forewarn.states.tracks import NOT_MEASURED, Signal, State, Track
from forewarn.states.words import value_words

_MOST_STEPS = 12  # on the scale
_DEEPER_SHADES = (log(1.4), log(2), log(4))  # the weights at which they begin


@dataclass(frozen=True)
class Cell:
    """One case of a row. Exactly one applies at any time."""

    label: str
    points: float  # whole points or, if the model has none, a weight
    pattern: Pattern | None  # None for the case that applies when no other does
    interval: tuple[int, int] | None = None

    @property
    def margin(self) -> str:
        if self.interval is None:
            return ""
        low, high = self.interval
        return f"±{high - self.points:g}" if low + high == 2 * self.points else f"{low} to {high}"


@dataclass(frozen=True)
class ShownRow:
    text: str
    variables: list[str]
    cells: list[Cell]  # bands and any "not measured", or else "no" and "yes"
    pattern: Pattern | None  # of a row that holds or does not
    figures: tuple[str, ...]  # under `Chart.columns`
    rank: int  # its place in the model's file, where the strongest come first


@dataclass(frozen=True)
class ScaleMark:
    """One place on the scale."""

    total: float
    risk: float | None  # None for a written chart
    alarms: bool


@dataclass(frozen=True)
class Chart:
    file: ModelFile

    @property
    def has_points(self) -> bool:
        return self.file.point is not None

    @property
    def title(self) -> str:
        return summary.headline(self.file)

    @cached_property
    def facts(self) -> list[tuple[str, str]]:
        return summary.facts(self.file)

    @cached_property
    def cautions(self) -> list[str]:
        return list(summary.cautions(self.file))

    @property
    def instructions(self) -> str:
        if not self.rows:
            risk = summary.share(self.step(0).risk or 0)
            return f"No pattern beat chance, so the model is empty: everyone's risk is {risk}."
        if self.has_points:
            rows = counted(len(self.rows), "row")
            if not self.file.gives_risks:
                return f"{rows}. Take one cell in each, and add the points."
            return (
                f"{rows}. Take one cell in each, add the points, and read the risk off the scale."
            )
        patterns = counted(len(self.rows), "pattern")
        return f"{patterns}. Add the weights of those that hold, and read the risk off the scale."

    @property
    def key(self) -> str:
        if self.file.written:
            return ""
        if not self.has_points:
            return (
                "Holds: the share of training instances with the pattern. "
                "Positive: the share of those with the outcome."
            )
        return "± gives a 95% interval for the points." + _chosen_key(self.file.rows)

    @property
    def columns(self) -> tuple[str, ...]:
        if not self.has_points:
            return "holds", "positive"
        return ("chosen",) * any(row.chosen is not None for row in self.file.rows)

    @cached_property
    def groups(self) -> dict[str, list[ShownRow]]:
        """Rows by variable, the strongest first. A row on several goes with the strongest."""
        groups: dict[str, list[ShownRow]] = {}
        places: dict[str, int] = {}
        for row in self._rows_in_file():
            first = min(row.variables, key=lambda name: places.get(name, len(places)))
            places.setdefault(first, len(places))
            groups.setdefault(first, []).append(row)
        return groups

    @cached_property
    def rows(self) -> list[ShownRow]:
        return [row for rows in self.groups.values() for row in rows]

    def strongest(self, most: int) -> dict[str, list[ShownRow]]:
        """`groups` for showing. A chart is whole, but other models may have thousands of rows."""
        kept = {
            variable: [row for row in rows if self.has_points or row.rank < most]
            for variable, rows in self.groups.items()
        }
        return {variable: rows for variable, rows in kept.items() if rows}

    @property
    def is_crowded(self) -> bool:
        """Whether so much text wraps that one sheet needs smaller type."""
        wrapped = sum(
            len(row.text) > 50 or len(row.cells) * max(len(cell.label) for cell in row.cells) > 80
            for row in self.rows
        )
        return 3 * len(self.rows) + wrapped + len(self.facts) + 4 * len(self.cautions) > 83

    def signed(self, points: float) -> str:
        if not points:
            return "0"
        return f"{points:+.{0 if self.has_points else 2 if abs(points) >= 0.095 else 3}f}"

    def shade(self, points: float) -> str:
        """The stylesheet's class for these points, which means the same odds in every chart."""
        depth = 1 + bisect(_DEEPER_SHADES, abs(points) * (self.file.point or 1))
        return f"{'up' if points > 0 else 'down'}{depth}" if points else "level"

    def step(self, total: float) -> ScaleMark:
        file = self.file
        risk = float(expit(np.array(file.intercept + (file.point or 1) * total)))
        alarms = file.alarm is not None and risk >= file.alarm.threshold
        return ScaleMark(total, risk if file.gives_risks else None, alarms)

    def is_high(self, score: Mapping[str, Any]) -> bool:
        """Whether a `risk`, or failing that its `points`, reaches the alarm's level."""
        if score["risk"] is None:
            return self.step(score["points"]).alarms
        return self.file.alarm is not None and score["risk"] >= self.file.alarm.threshold

    def scale(self, *also: float) -> list[ScaleMark]:
        """Round totals over the risks that matter, with the alarm's total and those in `also`."""
        low, high = self._totals_that_matter
        sizes = (10**power * lead for power in count(-2) for lead in (1, 2, 5))
        least = max((high - low) / _MOST_STEPS, 1 if self.has_points else 0.1)
        size = next(size for size in sizes if size >= least)
        totals = {round(size * n, 2) for n in range(ceil(low / size), floor(high / size) + 1)}
        alarm = self.file.alarm_points
        return [self.step(total) for total in sorted({*totals, *also, alarm or 0})]

    @cached_property
    def _totals_that_matter(self) -> tuple[float, float]:
        """Those that can occur, from a twentieth of the usual risk up to 95%."""
        file, points = self.file, [[cell.points for cell in row.cells] for row in self.rows]
        if file.written:
            return file.written.totals
        low, high = (
            (log(risk / (1 - risk)) - file.intercept) / (file.point or 1)
            for risk in (file.prevalence / 20, 0.95)
        )
        return max(low, sum(map(min, points))), min(high, sum(map(max, points)))

    def _rows_in_file(self) -> Iterator[ShownRow]:
        file = self.file
        patterns = dict(zip((one.text for one in file.patterns), file.definitions, strict=True))
        if not self.has_points:
            for rank, weighted in enumerate(file.patterns):
                yield _weighted_row(weighted, patterns[weighted.text], file, rank)
        tracks = {track.name: track for track in file.tracks}
        for rank, row in enumerate(file.rows):
            text = row.text
            if row.track is None:
                pattern = patterns[text]
                lacking = _lacking(pattern, file.time)
                text, (otherwise, holds) = (
                    lacking or text,
                    ("yes", "no") if lacking else ("no", "yes"),
                )
                cells = [
                    Cell(otherwise, 0, None),
                    Cell(holds, row.points or 0, pattern, row.interval),
                ]
            else:
                pattern, cells = None, _bands(row, tracks[row.track].track(), file.time)
            figures = tuple(_chosen_words(row) for _ in self.columns)
            yield ShownRow(text, row.variables, cells, pattern, figures, rank)


def _lacking(pattern: Pattern, clock: Clock) -> str | None:
    """The X of a pattern "no X", whose row would otherwise read as a double negative."""
    state, *others = pattern.states
    if others or state.track.signal.transform != "count" or state.bounds[1] != 1:
        return None
    return pattern_words(pattern, clock, None).removeprefix("no ")


def _weighted_row(
    weighted: WeightedPattern, pattern: Pattern, file: ModelFile, rank: int
) -> ShownRow:
    holds = sum(weighted.counts.values())
    figures = (
        summary.share(holds / sum(file.classes.values())),
        summary.share(weighted.counts.get(file.positive, 0) / max(holds, 1)),
    )
    names = [state.track.signal.channel.variable or "time since entry" for state in pattern.states]
    cells = [Cell("no", 0, None), Cell("yes", weighted.weight, pattern)]
    return ShownRow(weighted.text, list(dict.fromkeys(names)), cells, pattern, figures, rank)


def _bands(row: stored_chart.Row, track: Track, clock: Clock) -> list[Cell]:
    cells = [
        Cell(
            _band_words(band, track.signal, clock),
            band.points,
            Pattern((State(track, place),), (), 0),
            band.interval,
        )
        for place, band in enumerate(row.bands or [])
    ]
    if track.signal.counts:  # nothing counted is in the lowest band
        return cells
    missing = row.not_measured or stored_chart.Score(points=0)
    label = "none" if track.signal.transform == "elapsed" else NOT_MEASURED
    return [*cells, Cell(label, missing.points, None, missing.interval)]


def _band_words(band: stored_chart.Band, signal: Signal, clock: Clock) -> str:
    """No value may seem to belong to two bands."""
    if clock.seconds is None and signal.transform in ("elapsed", "duration"):
        signal = replace(signal, transform="value")  # "time units" in every cell would say nothing
    if band.high is None:
        return f">= {value_words(band.low or 0, signal, clock)}"
    if signal.transform in ("count", "episodes"):
        least, most = ceil(band.low or 0), ceil(band.high) - 1
        return f"{least} to {most}" if least != most else str(least)
    high = value_words(band.high, signal, clock)
    return f"< {high}" if band.low is None else f"{value_words(band.low, signal, clock)} to <{high}"


def _chosen_key(rows: list[stored_chart.Row]) -> str:
    """The row that looks the least stable for its variables serves as the example."""
    if all(row.chosen is None for row in rows):
        return ""
    key = " Chosen: how often resamples of the training data pick exactly that row."
    row = max(rows, key=lambda row: (row.variable_chosen or 0) - (row.chosen or 0))
    if row.variable_chosen in (None, row.chosen):
        return key
    return (
        f"{key} {_chosen_words(row)} means that {row.chosen:.0%} do, and that "
        f"{row.variable_chosen:.0%} use its variables, perhaps with another threshold, window or "
        "summary."
    )


def _chosen_words(row: stored_chart.Row) -> str:
    if row.chosen is None:
        return ""
    differs = row.variable_chosen not in (None, row.chosen)
    return f"{row.chosen:.0%}" + (f" ({row.variable_chosen:.0%})" if differs else "")
