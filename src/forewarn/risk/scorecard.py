"""A fitted model's arithmetic: the log-odds is the intercept plus the weights that apply."""

from dataclasses import dataclass
from functools import cached_property, partial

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
    return 1 / (1 + np.exp(-np.minimum(np.maximum(log_odds, -700), 700)))


@dataclass(frozen=True, eq=False)
class Scorecard:
    patterns: list[Pattern]
    weights: np.ndarray
    intercept: float
    lookback: int | None = None
    point: float | None = None  # of which a chart's weights are whole multiples

    @cached_property
    def channels(self) -> set[Channel]:
        return {state.track.signal.channel for pattern in self.patterns for state in pattern.states}

    def matcher(self, records: Records) -> Matcher:
        return self._matcher.on(records)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(Records({}, []), self.patterns, self.lookback)

    @cached_property
    def _terms(self) -> np.ndarray:
        return np.round(self.weights / self.point) if self.point else self.weights

    def risks(self, records: Records, instances: Instances) -> np.ndarray:
        return self.risks_of(self.totals(records, instances))

    def risks_given(self, holds: np.ndarray) -> np.ndarray:
        return self.risks_of(self.totals_given(holds))

    def risks_of(self, totals: np.ndarray) -> np.ndarray:
        return expit(self.intercept + (self.point or 1) * totals)

    def totals(self, records: Records, instances: Instances) -> np.ndarray:
        """Each instance's points or, if the model is no chart, the sum of its weights."""
        matcher = self.matcher(records)
        work = partial(self.totals_in_chunk, matcher)
        return np.concatenate(list(parallel_map(work, matcher.chunks(instances), "Predicting")))

    def totals_in_chunk(self, matcher: Matcher, chunk: Instances) -> np.ndarray:
        return self.totals_given(matcher.holds_in_chunk(chunk))

    def totals_given(self, holds: np.ndarray) -> np.ndarray:
        """From holds[pattern, instance]. Whole points add exactly, so equal totals tie in risk."""
        totals = np.zeros(holds.shape[1])
        _add_weights(np.ascontiguousarray(holds), self._terms, totals)
        return totals


@lean_kernel
def _add_weights(holds: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add `weights @ holds` to `totals`, where `holds` is (patterns, instances).

    It adds in the patterns' order, so that a risk is the same to the last bit in any batch.
    """
    for pattern in range(len(weights)):
        weight, held = weights[pattern], holds[pattern]
        for instance in range(len(totals)):
            totals[instance] += weight * held[instance]
