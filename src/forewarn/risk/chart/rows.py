"""From points by level to a chart's rows, and to the patterns that carry those points."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forewarn.patterns.pattern import Pattern
from forewarn.patterns.words import pattern_words
from forewarn.risk.chart.banding import Banded
from forewarn.risk.chart.candidates import Table, variables_of
from forewarn.risk.chart.sizing import HeldOut
from forewarn.risk.scorecard import Scorecard, expit
from forewarn.risk.stored_chart import Band, Row, Score
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import State
from forewarn.states.vocabulary import Column

_WEAK_PRIOR = 1  # keeps an interval finite where a band has no case


class Case(NamedTuple):
    """A band, "not measured", or a pattern holding."""

    pattern: Pattern
    levels: range
    points: int


def cases_of(table: Table, row: int, points: np.ndarray, thresholds: Thresholds) -> list[Case]:
    """One case for a row that holds or not. Otherwise its bands, and any "not measured" last."""
    candidate, top = table.candidates[row], table.top[row]

    def case(state: State, levels: range) -> Case:
        return Case(Pattern((state,), (), 0), levels, int(points[levels[0]]))

    if isinstance(candidate, Pattern):
        return [Case(candidate, range(2, 3), int(points[2]))]
    if candidate.category is not None:
        return [case(thresholds.category(candidate.signal, candidate.category), range(2, 3))]
    starts = (2 + np.flatnonzero(np.diff(points[1 : top + 1]))).tolist()
    starts = starts or [min(table.usual[row] + 1, top)]  # a required row may be flat
    cuts = [candidate.cuts[start - 2] for start in starts]
    bands = [range(*ends) for ends in pairwise([1, *starts, top + 1])]
    if candidate.signal.counts and cuts == [1] and candidate.signal.transform != "duration":
        present = table.usual[row] == 1
        return [case(thresholds.beyond(candidate.signal, 1, present), bands[int(present)])]
    cases = list(map(case, thresholds.bands(candidate.signal, cuts), bands))
    return cases + [case(thresholds.missing(candidate.signal), range(1))] * bool(
        table.counts[row, 0]
    )


def scoring(cases: list[Case]) -> list[Case]:
    """The cases that need a pattern. Flat bands keep one, so that their track is still stored."""
    flat = not any(case.points for case in cases if 0 not in case.levels)
    return [case for case in cases if case.points or (flat and case is cases[0])]


class Assembly(NamedTuple):
    """Turns a chart over the table's levels into one that can score and be stored."""

    table: Table
    held_out: HeldOut
    thresholds: Thresholds  # that the mined patterns use
    longest: int  # the lookback with which order was mined

    def _cases(self, chart: Banded) -> list[list[Case]]:
        thresholds = Thresholds(self.thresholds.clock, self.thresholds.tracks)
        rows = zip(chart.rows, chart.points, strict=True)
        return [cases_of(self.table, row, points, thresholds) for row, points in rows]

    def scorecard(self, chart: Banded) -> Scorecard:
        """Its lookback is the longest window in use."""
        cases = [case for row in self._cases(chart) for case in scoring(row)]
        patterns = [case.pattern for case in cases]
        windows = [
            state.track.signal.window if pattern.momentary else self.longest
            for pattern in patterns
            for state in pattern.states
        ]
        weights = chart.point * np.array([case.points for case in cases], float)
        intercept = self.held_out.intercept(chart.log_odds(self.table.levels))
        lookback = max(windows, default=0) or self.longest
        return Scorecard(patterns, weights, intercept, lookback, chart.point)

    def rows(self, chart: Banded) -> list[Row]:
        table, weights = self.table, self.held_out.stands_for
        by_row = list(zip(chart.rows, self._cases(chart), strict=True))
        every = [(row, case) for row, cases in by_row for case in cases]
        holds = np.array([np.isin(table.levels[row], case.levels) for row, case in every])
        # The usual band scores 0 by choice, so it has no interval.
        free = np.array([table.usual[row] not in case.levels for row, case in every])
        errors = np.zeros(len(every))
        errors[free] = _standard_errors(holds[free], chart.log_odds(table.levels), self.held_out)
        margins = iter(np.ceil(1.96 * errors / chart.point).astype(int).tolist())
        shares = iter(holds @ weights / weights.sum())

        def score(case: Case, has_pattern: bool) -> Score:
            margin, text = next(margins), pattern_words(case.pattern, self.thresholds.clock, 0)
            return Score(
                points=case.points,
                interval=(case.points - margin, case.points + margin) if margin else None,
                share=round(next(shares), 4),
                pattern=text if has_pattern else None,
            )

        return [
            _row(table, row, cases, [score(case, case in scoring(cases)) for case in cases])
            for row, cases in by_row
        ]


def _row(table: Table, row: int, cases: list[Case], scores: list[Score]) -> Row:
    candidate = table.candidates[row]
    variables = [variable or "time since entry" for variable in variables_of(candidate)]
    if len(cases) == 1:
        only = scores[0].model_dump()
        return Row(text=only.pop("pattern"), variables=variables, **only)
    assert isinstance(candidate, Column)
    track = cases[0].pattern.states[0].track
    bands = [
        Band(low=low, high=high, **score.model_dump())
        for (low, high), score in zip(pairwise([None, *track.cuts, None]), scores, strict=False)
    ]
    missing = scores[-1] if len(scores) > len(bands) else None
    return Row(
        text=track.name, variables=variables, track=track.name, bands=bands, not_measured=missing
    )


def _standard_errors(features: np.ndarray, log_odds: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """Of each of features[feature, instance] in a logistic regression, clustered by entity."""
    sample = held_out.sample
    risks = expit(log_odds + held_out.intercept(log_odds))
    design = np.vstack([features, np.ones(len(risks))], dtype=np.float32)
    scaled = design * np.sqrt(held_out.stands_for * risks * (1 - risks)).astype(np.float32)
    inverse = np.linalg.inv(scaled @ scaled.T + _WEAK_PRIOR * np.eye(len(design)))
    design *= (held_out.stands_for * (sample.labels - risks)).astype(np.float32)
    by_entity = np.add.reduceat(design, sample.firsts, axis=1)
    clustered = (inverse @ (by_entity @ by_entity.T) * inverse).sum(axis=1)
    # The clustered estimate is too small for a band with few cases.
    return np.sqrt(np.maximum(clustered, inverse.diagonal()))[:-1]
