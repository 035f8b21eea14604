"""Rows that no single summary can give: ordered patterns, and pairs of conditions.

They are found in one half of the entities, and must then explain what a first model gets wrong
about the other half.
"""

from collections.abc import Iterable, Iterator
from statistics import NormalDist

import numpy as np

from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.risk.chart.candidates import Table, extra_of, variables_of
from forewarn.risk.chart.curves import terms_of
from forewarn.risk.chart.evidence import added_value, design_effect
from forewarn.risk.chart.orders import mined_families, states_to_mine
from forewarn.risk.chart.teaching import Teaching
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.logistic import adjust
from forewarn.risk.scorecard import expit
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import State
from forewarn.states.vocabulary import Column, Scope

_FALSE_FINDS = 0.004  # the chance that noise passes, in one family of one half
# Weak pairs are common, as any two risks add up imperfectly, and make worse rows than their parts.
_FALSE_PAIRS = 0.00002
_TRIED = 8  # of each family
_PAIRED = 16  # the most important columns, whose conditions are paired
_CONDITION_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)


def interactions(
    table: Table, teaching: Teaching, scope: Scope, thresholds: Thresholds
) -> list[Pattern]:
    cohort, scout, rng = teaching.sample, teaching.scout(table), teaching.rng
    ranked = table.take(np.argsort(-scout.importance, kind="stable"))
    variables = dict.fromkeys(variables_of(candidate)[0] for candidate in ranked.candidates)
    states = states_to_mine(cohort, list(variables), scope, thresholds)
    kept: list[Pattern] = []
    for half in teaching.halves[:2]:
        others, log_odds = cohort.take(~half), scout.out_of_fold[~half]
        families = mined_families(cohort, half, expit(scout.out_of_fold), states, scope, rng)
        tried = [family[:_TRIED] for family in families]
        if patterns := [pattern for family in tried for pattern, _ in family]:
            holds = Matcher(cohort.records, patterns, scope.windows[-1]).holds(others.instances)
            scores = (added_value(each, others, log_odds) for each in holds)
            for family in tried:
                kept += _confirmed(
                    [(one, sign * next(scores)) for one, sign in family], _FALSE_FINDS
                )
        kept += _confirmed(
            _pairs(cohort, ranked, half, scout.out_of_fold, thresholds), _FALSE_PAIRS
        )
    return list(dict.fromkeys(kept))


def _confirmed(scored: Iterable[tuple[Pattern, float]], allowance: float) -> list[Pattern]:
    """Bonferroni's rule, with most of the allowance spent on those that looked best."""
    return [
        pattern
        for rank, (pattern, z) in enumerate(scored, 1)
        if z > NormalDist().inv_cdf(1 - allowance / (rank * (rank + 1)))
    ]


def _pairs(
    cohort: Cohort, ranked: Table, half: np.ndarray, log_odds: np.ndarray, thresholds: Thresholds
) -> Iterator[tuple[Pattern, float]]:
    """The pairs that an additive model of one half lacks most, each with its z in the other."""
    firsts: dict[str, int] = {}
    for place, candidate in enumerate(ranked.candidates):
        if extra_of(candidate) != "habits":
            firsts.setdefault(variables_of(candidate)[0], place)
    table = ranked.take(list(firsts.values())[:_PAIRED])
    if len(table) < 2:
        return
    conditions = [
        each for place in range(len(table)) for each in _conditions(table, place, thresholds)
    ]
    column = np.array([place for place, _, _ in conditions])
    met = np.array([holds for _, _, holds in conditions], np.float32)
    terms = terms_of(table)
    smooth = np.vstack([each[:, levels] for each, levels in zip(terms, table.levels, strict=True)])
    features, base = np.vstack([smooth, met]), np.full(half.sum(), log_odds.mean())
    slopes, shift = adjust(features[:, half], cohort.labels[half], base, 2 * design_effect(cohort))
    additive = base[0] + shift + slopes @ features
    risks = expit(additive[half])

    # A score test of each product of two conditions, both centred.
    spread = (risks * (1 - risks)).astype(np.float32)
    centred = met[:, half] - (met[:, half] @ spread / spread.sum())[:, None]
    scores = (centred * (cohort.labels[half] - risks).astype(np.float32)) @ centred.T
    scores /= np.sqrt((centred**2 * spread) @ centred.T**2 + 1)
    scores *= column[:, None] < column
    # A pair marks where its conditions add up to more risk than they do apart.
    others = cohort.take(~half)
    for flat in np.argsort(-scores, axis=None, kind="stable")[:_TRIED]:
        first, second = np.unravel_index(flat, scores.shape)
        if scores[first, second] > 0:
            parts = met[[first, second]][:, ~half]
            states = sorted((conditions[i][1] for i in (first, second)), key=lambda s: s.track.name)
            z = added_value(parts[0] * parts[1], others, additive[~half], parts)
            yield Pattern(tuple(states), (1,), 0), z


def _conditions(
    table: Table, place: int, thresholds: Thresholds
) -> Iterator[tuple[int, State, np.ndarray]]:
    """A few tests of one column: its place, the state, and where that holds."""
    column, levels = table.candidates[place], table.levels[place]
    assert isinstance(column, Column)
    if column.category is not None:
        yield place, thresholds.category(column.signal, column.category), levels == 2
        return
    shares = table.counts[place, 1:].cumsum() / table.counts[place, 1:].sum()
    nearest = np.abs(shares[: len(column.cuts), None] - _CONDITION_SHARES).argmin(axis=0)
    for cut in np.unique(nearest):
        above = levels > cut + 1
        for upper, holds in [(True, above), (False, ~above & (levels > 0))]:
            yield place, thresholds.beyond(column.signal, column.cuts[cut], upper), holds
