"""Rows that no single summary can give: ordered patterns, and pairs of conditions.

They are found in one half of the entities, and must then explain what a first model gets wrong
about the other half.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from forewarn.base.parallel import side_by_side
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.risk.chart.candidates import Table, extra_of, variables_of
from forewarn.risk.chart.curves import terms_of
from forewarn.risk.chart.evidence import added_value, design_effect
from forewarn.risk.chart.orders import hard_instances, mined_families, states_to_mine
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
_TRIED = 8  # pairs
_PAIRED = 16  # the most important columns, whose conditions are paired
_CONDITION_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)


def interactions(
    table: Table, teaching: Teaching, scope: Scope, thresholds: Thresholds
) -> list[Pattern]:
    cohort, scout, rng = teaching.sample, teaching.scout(table), teaching.rng
    ranked = np.argsort(-scout.importance, kind="stable").tolist()
    variables = dict.fromkeys(variables_of(table.candidates[place])[0] for place in ranked)
    states = states_to_mine(cohort, list(variables), scope, thresholds)
    halves, log_odds = teaching.halves[:2], scout.out_of_fold
    hard = [hard_instances(cohort, half, expit(log_odds), rng) for half in halves]
    conditions = _Conditions.of(table, ranked, thresholds)

    def found_in(half: int) -> list[Pattern]:
        families, others = mined_families(hard[half], states, scope), ~halves[half]
        orders = _orders(cohort.take(others), families, log_odds[others], scope.windows[-1])
        return orders + _pairs(cohort, conditions, halves[half], log_odds)

    first, second = side_by_side(partial(found_in, 0), partial(found_in, 1), stage="Mining")
    return list(dict.fromkeys(first + second))


def _orders(
    others: Cohort, families: list[list[tuple[Pattern, int]]], log_odds: np.ndarray, lookback: int
) -> list[Pattern]:
    """Those of one half's patterns that add to the log-odds of the `others`."""
    if not (patterns := [pattern for family in families for pattern, _ in family]):
        return []
    holds = Matcher(others.records, patterns, lookback).holds(others.instances)
    scores = (added_value(each, others, log_odds) for each in holds)
    scored = [[(one, sign * next(scores)) for one, sign in family] for family in families]
    return [pattern for family in scored for pattern in _confirmed(family, _FALSE_FINDS)]


def _confirmed(scored: Iterable[tuple[Pattern, float]], allowance: float) -> list[Pattern]:
    """Bonferroni's rule, with most of the allowance spent on those that looked best."""
    return [
        pattern
        for rank, (pattern, z) in enumerate(scored, 1)
        if z > NormalDist().inv_cdf(1 - allowance / (rank * (rank + 1)))
    ]


class _Conditions(NamedTuple):
    """Tests of the most important columns, and an additive model's features."""

    states: list[State]
    column: np.ndarray  # [condition]: which it tests
    met: np.ndarray  # [condition, instance]
    smooth: np.ndarray  # [column and term, instance]

    @classmethod
    def of(cls, table: Table, ranked: list[int], thresholds: Thresholds) -> "_Conditions | None":
        firsts: dict[str, int] = {}
        for place in ranked:
            if extra_of(candidate := table.candidates[place]) != "habits":
                firsts.setdefault(variables_of(candidate)[0], place)
        if len(table := table.take(list(firsts.values())[:_PAIRED])) < 2:
            return None
        found = [each for i in range(len(table)) for each in _conditions(table, i, thresholds)]
        column, states, met = zip(*found, strict=True)
        terms = zip(terms_of(table), table.levels, strict=True)
        smooth = np.vstack([each.take(levels, axis=1) for each, levels in terms])
        return cls(list(states), np.array(column), np.array(met, np.float32), smooth)


def _pairs(
    cohort: Cohort, conditions: _Conditions | None, half: np.ndarray, log_odds: np.ndarray
) -> list[Pattern]:
    """The pairs that an additive model of one half lacks most, if the other half confirms them."""
    if conditions is None:
        return []
    states, column, met, smooth = conditions
    base, rows = np.full(half.sum(), log_odds.mean()), np.flatnonzero(half)
    features = (feature.take(rows) for feature in (*smooth, *met))
    slopes, shift = adjust(features, cohort.labels[half], base, 2 * design_effect(cohort))
    additive = base[0] + shift + slopes[: len(smooth)] @ smooth
    additive += np.einsum("c,ci->i", slopes[len(smooth) :], met)
    risks = expit(additive[half])

    # A score test of each product of two conditions, both centred.
    spread = (risks * (1 - risks)).astype(np.float32)
    centred = met[:, half]
    centred -= (centred @ spread / spread.sum())[:, None]
    scores = (centred * (cohort.labels[half] - risks).astype(np.float32)) @ centred.T
    scores /= np.sqrt((centred**2 * spread) @ centred.T**2 + 1)
    scores *= column[:, None] < column
    # A pair marks where its conditions add up to more risk than they do apart.
    others, scored = cohort.take(~half), []
    for flat in np.argsort(-scores, axis=None, kind="stable")[:_TRIED]:
        first, second = np.unravel_index(flat, scores.shape)
        if scores[first, second] > 0:
            parts = met[[first, second]][:, ~half]
            both = sorted((states[first], states[second]), key=lambda s: s.track.name)
            z = added_value(parts[0] * parts[1], others, additive[~half], parts)
            scored.append((Pattern(tuple(both), (1,), 0), z))
    return _confirmed(scored, _FALSE_PAIRS)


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
