"""A fitted model's arithmetic: the log-odds is the intercept plus the weights that apply."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import Channel


def expit(log_odds: np.ndarray) -> np.ndarray:
    """SciPy's would add a fifth of a second to every prediction's start."""
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


@dataclass(frozen=True)
class Scorecard:
    patterns: list[Pattern]
    weights: np.ndarray
    intercept: float
    lookback: int | None = None

    @cached_property
    def channels(self) -> set[Channel]:
        return {state.track.signal.channel for own in self.patterns for state in own.states}

    def matcher(self, records: Records) -> Matcher:
        return self._matcher.on(records)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(Records({}, []), self.patterns, self.lookback)

    def risks(self, records: Records, instances: Instances) -> np.ndarray:
        matcher = self.matcher(records)
        work = partial(self._shard_risks, matcher)
        return np.concatenate(list(parallel_map(work, matcher.shards(instances), "Predicting")))

    def risks_given(self, holds: np.ndarray) -> np.ndarray:
        log_odds = np.full(holds.shape[1], self.intercept)
        _add_weights(np.ascontiguousarray(holds), self.weights, log_odds)
        return expit(log_odds)

    def _shard_risks(self, matcher: Matcher, shard: Instances) -> np.ndarray:
        return self.risks_given(matcher.holds_in_shard(shard))


class Learned(NamedTuple):
    scorecard: Scorecard
    # Instances, and their risks by a model like this one that saw none of their entities.
    held_out: np.ndarray
    held_out_risks: np.ndarray


@lean_kernel
def _add_weights(holds: np.ndarray, weights: np.ndarray, log_odds: np.ndarray) -> None:
    """In the order of the patterns, so that a risk is the same to the last bit in any batch."""
    for pattern in range(len(weights)):
        weight, own = weights[pattern], holds[pattern]
        for instance in range(len(log_odds)):
            log_odds[instance] += weight * own[instance]
