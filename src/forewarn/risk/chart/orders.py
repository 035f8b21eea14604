"""Mine patterns of order, such as "heparin on, then platelets < 100", where a model errs."""

from collections import defaultdict

import numpy as np

from forewarn.patterns.layout import blocks_for
from forewarn.patterns.miner import Search, mine_at_gaps
from forewarn.patterns.pattern import Pattern
from forewarn.patterns.sets import BLOCK
from forewarn.risk.labels.cohort import Cohort
from forewarn.states.cuts import cuts_at, ordered_sample, valley_cuts
from forewarn.states.series import series_of
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Signal, State
from forewarn.states.vocabulary import Scope

_TAILS = np.array([0.03, 0.15, 0.85, 0.97])
_MOST_STATES = 190
_MOST_READINGS = 2_000  # within an instance's lookback, over the channels mined
_MOST_PAIRS = 3_000_000  # of intervals, past which patterns stop at two states
_MOST_CASES = 700  # mined on
_SUPPORT, _SIZE, _DELTA = 0.05, 3, 0.95
_BEST = 8  # of each family


def mined_families(
    hard: Cohort, states: list[State], scope: Scope
) -> list[list[tuple[Pattern, int]]]:
    """Patterns from the best down, each with 1 if it raises the risk and -1 if it lowers it.

    A family has one length, and either events alone or readings too. Readings have thousands of
    patterns, whose luckiest would otherwise crowd out a true order of two drugs.
    """
    if not states or hard.labels.all() or not hard.labels.any():
        return []
    families: dict[int, list[tuple[float, Pattern]]] = defaultdict(list)
    search, gaps = Search(0, _SUPPORT, _SIZE, _DELTA, most_pairs=_MOST_PAIRS), scope.windows
    by_gap = mine_at_gaps(hard.records, states, hard.instances, hard.labels, search, gaps, gaps[-1])
    for mined in by_gap:
        counts, share = mined.found.counts, mined.found.counts.sum(axis=1) / len(hard)
        contrast = np.diff(counts / np.bincount(hard.labels))[:, 0]
        contrast /= np.sqrt(share * (1 - share) + 1e-9)
        keys = mined.found.keys
        places = np.where(keys < 0, -1, keys % (BLOCK * blocks_for(len(mined.states))))
        reads = np.array([*(s.track.signal.channel.kind == "number" for s in mined.states), False])
        length = (places >= 0).sum(axis=1)
        family = 2 * length + reads[places].any(axis=1)
        for key in np.unique(family[length > 1]):
            rows = np.flatnonzero(family == key)
            for row in rows[np.argsort(-np.abs(contrast[rows]), kind="stable")[:_BEST]]:
                families[key].append((contrast[row], mined.pattern(row)))
    return [
        [(one, np.sign(z)) for z, one in sorted(found, key=lambda each: -abs(each[0]))[:_BEST]]
        for _, found in sorted(families.items())
    ]


def states_to_mine(
    cohort: Cohort, variables: list[str], scope: Scope, thresholds: Thresholds
) -> list[State]:
    """Unusual readings, and the states of texts, points and intervals, for `variables` in turn."""
    turn = {variable: place for place, variable in enumerate(variables)}
    channels = [channel for channel in cohort.records.channels if channel.variable in turn]
    # An event may tell nothing by itself and much by its order, and it costs only one state.
    channels.sort(key=lambda channel: turn[channel.variable])
    events = [channel for channel in channels if channel.only is not None][: _MOST_STATES // 3]
    last, lookback = cohort.instances.last_of_each(), scope.windows[-1]
    last = last.take(slice(None, None, 1 + len(last.now) // 1000))
    states: list[State] = []
    room = _MOST_READINGS * len(last.now)
    for channel in dict.fromkeys(events + channels):
        if channel.fixed or (channel.kind != "number" and channel.only is None):
            continue
        series, signal = series_of(cohort.records, channel, last, lookback), Signal(channel)
        if len(series.time) > room or len(states) >= _MOST_STATES:
            continue
        room -= len(series.time)
        if channel.only is not None:
            states.append(thresholds.category(signal, channel.only))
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


def hard_instances(
    cohort: Cohort, among: np.ndarray, risks: np.ndarray, rng: np.random.Generator
) -> Cohort:
    """At most one instance of each class an entity, drawn by how wrong the first model is.

    `among` and `risks` are (instances,). Cases then look like their controls to that model, and the
    miner finds what it lacks.
    """
    turn = rng.exponential(size=len(risks)) / np.abs(cohort.labels - risks).clip(1e-9)
    chosen, most = [], _MOST_CASES
    for label in (True, False):
        rows = np.flatnonzero(among & (cohort.labels == label))
        rows = rows[np.argsort(turn[rows], kind="stable")]
        chosen.append(rows[np.sort(np.unique(cohort.groups[rows], return_index=True)[1])][:most])
        most = 2 * len(chosen[0])
    return cohort.take(np.sort(np.concatenate(chosen)))
