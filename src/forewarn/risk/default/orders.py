"""Patterns of order, such as "heparin on, then platelets < 100", that summaries cannot see.

They are mined on one half of the entities, and must then explain what a first model gets wrong
about the other half, with evidence counted by entity.
"""

from statistics import NormalDist

import numpy as np

from forewarn.patterns.matcher import Matcher
from forewarn.patterns.miner import Search, mine_patterns
from forewarn.patterns.pattern import Pattern
from forewarn.risk.cohort import Cohort
from forewarn.risk.scorecard import expit
from forewarn.states.cuts import cuts_at, ordered_sample, valley_cuts
from forewarn.states.series import series_of
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Channel, Signal, State
from forewarn.states.vocabulary import Scope

_TAILS = np.array([0.03, 0.15, 0.85, 0.97])
_MOST_STATES = 190
_MOST_READINGS = 2_000  # within an instance's lookback, over the channels mined
_MOST_PAIRS = 3_000_000  # of intervals, past which patterns stop at two states
_MOST_CASES = 700  # mined on, in each half
_SUPPORT, _SIZE, _DELTA = 0.05, 3, 0.95
_TRIED = 12  # for each gap and half
_FALSE_ALARMS = 0.02


def ordered_patterns(
    cohort: Cohort, halves: np.ndarray, log_odds: np.ndarray, channels: list[Channel], scope: Scope,
    thresholds: Thresholds, rng: np.random.Generator,
) -> list[Pattern]:  # fmt: skip
    """`log_odds` come from a model of the other half. `channels` are in order of promise."""
    states = _states(cohort, channels, scope, thresholds)
    risks, lookback = expit(log_odds), scope.windows[-1]
    kept: list[Pattern] = []
    for half in (0, 1) if states else ():
        hard = cohort.take(_hard_instances(cohort, halves == half, risks, rng))
        if hard.labels.all() or not hard.labels.any():
            continue
        tried = [own for gap in scope.windows for own in _best_mined(hard, states, gap, lookback)]
        if tried:
            others = halves != half
            check = cohort.take(others)
            holds = Matcher(cohort.records, tried, lookback).holds(check.instances)
            least = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (4 * len(tried)))
            evidence = _evidence(holds, check, risks[others])
            kept += [pattern for pattern, z in zip(tried, evidence, strict=True) if abs(z) > least]
    return list(dict.fromkeys(kept))


def _states(
    cohort: Cohort, channels: list[Channel], scope: Scope, thresholds: Thresholds
) -> list[State]:
    """Unusual readings, and the states of texts, points and intervals."""
    last, lookback = cohort.instances.last_of_each(), scope.windows[-1]
    last = last.take(slice(None, None, 1 + len(last.now) // 1000))
    states: list[State] = []
    room = _MOST_READINGS * len(last.now)
    for channel in channels:
        if channel.fixed or (channel.kind != "number" and channel.only is None):
            continue
        series, signal = series_of(cohort.records, channel, last, lookback), Signal(channel)
        if len(series.time) > room or len(states) >= _MOST_STATES:
            continue
        room -= len(series.time)
        if channel.only is not None:
            states.append(thresholds.text(signal, channel.only))
            continue
        ordered = ordered_sample(series.value)
        cuts = scope.ranges.get(channel.variable) or {
            *cuts_at(ordered, _TAILS),
            *valley_cuts(ordered),
        }
        for cut in sorted(cuts):
            states.append(
                thresholds.beyond(signal, cut, bool(2 * (ordered < cut).sum() >= len(ordered)))
            )
    return states[:_MOST_STATES]


def _hard_instances(
    cohort: Cohort, among: np.ndarray, risks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """At most one instance of each class an entity, drawn by how wrong the first model is.

    Cases then look like their controls to that model, and the miner finds what it lacks.
    """
    turn = rng.exponential(size=len(risks)) / np.abs(cohort.labels - risks).clip(1e-9)
    chosen, most = [], _MOST_CASES
    for label in (True, False):
        rows = np.flatnonzero(among & (cohort.labels == label))
        rows = rows[np.argsort(turn[rows], kind="stable")]
        chosen.append(rows[np.sort(np.unique(cohort.groups[rows], return_index=True)[1])][:most])
        most = 2 * len(chosen[0])
    return np.sort(np.concatenate(chosen))


def _best_mined(hard: Cohort, states: list[State], gap: int, lookback: int) -> list[Pattern]:
    search = Search(gap, _SUPPORT, _SIZE, _DELTA, most_pairs=_MOST_PAIRS)
    mined = mine_patterns(hard.records, states, hard.instances, hard.labels, search, lookback)
    counts, sizes = mined.found.counts, np.bincount(hard.labels)
    share, length = counts.sum(axis=1) / len(hard), (mined.found.keys >= 0).sum(axis=1)
    contrast = np.abs(counts[:, 1] / sizes[1] - counts[:, 0] / sizes[0]) / np.sqrt(
        share * (1 - share) + 1e-9
    )
    best = []
    for size in range(2, _SIZE + 1):
        rows = np.flatnonzero(length == size)
        best += rows[np.argsort(-contrast[rows], kind="stable")[: _TRIED // (_SIZE - 1)]].tolist()
    return [mined.pattern(row) for row in best]


def _evidence(holds: np.ndarray, cohort: Cohort, risks: np.ndarray) -> np.ndarray:
    """A z score for adding each pattern to the model, with each entity as one observation."""
    spread, log_odds = risks * (1 - risks), np.log(risks / (1 - risks))
    # What merely restates the model's own log-odds is no news.
    basis = np.array([np.ones(len(risks)), log_odds - np.average(log_odds, weights=spread)])
    scale = (basis**2 * spread).sum(axis=1) + 1e-9
    scores = []
    for own in holds:
        news = own - (basis * ((basis * spread * own).sum(axis=1) / scale)[:, None]).sum(axis=0)
        by_entity = np.add.reduceat(news * (cohort.labels - risks), cohort.firsts)
        scores.append(by_entity.sum() / np.sqrt((by_entity**2).sum() + 1e-12))
    return np.array(scores)
