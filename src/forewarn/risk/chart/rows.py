"""From points by level to a chart's rows, and to the patterns that carry those points."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forewarn.patterns.pattern import Pattern
from forewarn.patterns.words import pattern_words
from forewarn.risk.chart.banding import Banded
from forewarn.risk.chart.candidates import Table, variables_of
from forewarn.risk.chart.sizing import WeightedSample
from forewarn.risk.scorecard import Scorecard, expit
from forewarn.risk.stored_chart import Band, Row, Score
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import State
from forewarn.states.vocabulary import Column

_WEAK_PRIOR = 1  # keeps an interval finite where a band has no case


class ChartCell(NamedTuple):
    """A band, "not measured", or a pattern holding."""

    pattern: Pattern
    levels: range
    points: int


def cells_of(table: Table, row: int, points: np.ndarray, thresholds: Thresholds) -> list[ChartCell]:
    """One cell for a row that holds or not. Otherwise its bands, and any "not measured" last."""
    candidate, top = table.candidates[row], table.top[row]

    def cell(state: State, levels: range) -> ChartCell:
        return ChartCell(Pattern((state,), (), 0), levels, int(points[levels[0]]))

    if isinstance(candidate, Pattern):
        return [ChartCell(candidate, range(2, 3), int(points[2]))]
    if candidate.category is not None:
        return [cell(thresholds.category(candidate.signal, candidate.category), range(2, 3))]
    starts = (2 + np.flatnonzero(np.diff(points[1 : top + 1]))).tolist()
    starts = starts or [min(table.usual[row] + 1, top)]  # a required row may be flat
    cuts = [candidate.cuts[start - 2] for start in starts]
    bands = [range(*ends) for ends in pairwise([1, *starts, top + 1])]
    if candidate.signal.counts and cuts == [1] and candidate.signal.transform != "duration":
        present = table.usual[row] == 1
        return [cell(thresholds.beyond(candidate.signal, 1, present), bands[int(present)])]
    cells = list(map(cell, thresholds.bands(candidate.signal, cuts), bands))
    return cells + [cell(thresholds.missing(candidate.signal), range(1))] * bool(
        table.counts[row, 0]
    )


def scoring(cells: list[ChartCell]) -> list[ChartCell]:
    """The cells that need a pattern. Flat bands keep one, so that their track is still stored."""
    flat = not any(cell.points for cell in cells if 0 not in cell.levels)
    return [cell for cell in cells if cell.points or (flat and cell is cells[0])]


class Assembly(NamedTuple):
    """Turns a chart over the table's levels into one that can score and be stored."""

    table: Table
    weighted: WeightedSample
    thresholds: Thresholds  # that the mined patterns use
    longest: int  # the lookback with which order was mined

    def _cells(self, chart: Banded) -> list[list[ChartCell]]:
        thresholds = Thresholds(self.thresholds.clock, self.thresholds.tracks)
        rows = zip(chart.rows, chart.points, strict=True)
        return [cells_of(self.table, row, points, thresholds) for row, points in rows]

    def scorecard(self, chart: Banded) -> Scorecard:
        """Its lookback is the longest window in use."""
        cells = [cell for row in self._cells(chart) for cell in scoring(row)]
        patterns = [cell.pattern for cell in cells]
        windows = [
            state.track.signal.window if pattern.momentary else self.longest
            for pattern in patterns
            for state in pattern.states
        ]
        weights = chart.point * np.array([cell.points for cell in cells], float)
        intercept = self.weighted.intercept(chart.log_odds(self.table.levels))
        lookback = max(windows, default=0) or self.longest
        return Scorecard(patterns, weights, intercept, lookback, chart.point)

    def rows(self, chart: Banded) -> list[Row]:
        table, weights = self.table, self.weighted.stands_for
        by_row = list(zip(chart.rows, self._cells(chart), strict=True))
        every = [(row, cell) for row, cells in by_row for cell in cells]
        holds = np.array([_within(table.levels[row], cell.levels) for row, cell in every])
        # The usual band scores 0 by choice, so it has no interval.
        free = np.array([table.usual[row] not in cell.levels for row, cell in every])
        errors = np.zeros(len(every))
        errors[free] = _standard_errors(holds[free], chart.log_odds(table.levels), self.weighted)
        margins = iter(np.ceil(1.96 * errors / chart.point).astype(int).tolist())
        shares = iter(holds @ weights / weights.sum())

        def score(cell: ChartCell, has_pattern: bool) -> Score:
            margin, text = next(margins), pattern_words(cell.pattern, self.thresholds.clock, 0)
            return Score(
                points=cell.points,
                interval=(cell.points - margin, cell.points + margin) if margin else None,
                share=round(next(shares), 4),
                pattern=text if has_pattern else None,
            )

        return [
            _row(table, row, cells, [score(cell, cell in scoring(cells)) for cell in cells])
            for row, cells in by_row
        ]


def _within(levels: np.ndarray, band: range) -> np.ndarray:
    return (levels >= band.start) & (levels < band.stop)


def _row(table: Table, row: int, cells: list[ChartCell], scores: list[Score]) -> Row:
    candidate = table.candidates[row]
    variables = [variable or "time since entry" for variable in variables_of(candidate)]
    if len(cells) == 1:
        only = scores[0].model_dump()
        return Row(text=only.pop("pattern"), variables=variables, **only)
    assert isinstance(candidate, Column)
    track = cells[0].pattern.states[0].track
    bands = [
        Band(low=low, high=high, **score.model_dump())
        for (low, high), score in zip(pairwise([None, *track.cuts, None]), scores, strict=False)
    ]
    missing = scores[-1] if len(scores) > len(bands) else None
    return Row(
        text=track.name, variables=variables, track=track.name, bands=bands, not_measured=missing
    )


def _standard_errors(
    features: np.ndarray, log_odds: np.ndarray, weighted: WeightedSample
) -> np.ndarray:
    """Of each of features[feature, instance] in a logistic regression, clustered by entity."""
    sample = weighted.sample
    risks = expit(log_odds + weighted.intercept(log_odds))
    design = np.vstack([features, np.ones(len(risks))], dtype=np.float32)
    scaled = design * np.sqrt(weighted.stands_for * risks * (1 - risks)).astype(np.float32)
    inverse = np.linalg.inv(scaled @ scaled.T + _WEAK_PRIOR * np.eye(len(design)))
    design *= (weighted.stands_for * (sample.labels - risks)).astype(np.float32)
    by_entity = np.add.reduceat(design, sample.firsts, axis=1)
    clustered = (inverse @ (by_entity @ by_entity.T) * inverse).sum(axis=1)
    # The clustered estimate is too small for a band with few cases.
    return np.sqrt(np.maximum(clustered, inverse.diagonal()))[:-1]
