"""The paper's model: bands and trends, one gap, every minimal predictive pattern, a linear fit."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np
from threadpoolctl import threadpool_limits

from forewarn.base.progress import log
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.miner import Search, mine_patterns
from forewarn.patterns.pattern import Pattern
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.learner import Learned
from forewarn.risk.scorecard import Scorecard
from forewarn.states.bands import Ranges, paper_tracks, states_of
from forewarn.states.scales import paper_gap
from forewarn.states.tracks import Channel

MOST_INSTANCES = 10_000
_PENALTIES = 10 ** np.arange(4.5, -1, -0.5)
_FOLDS = 4


@dataclass(frozen=True)
class PaperLearner:
    search: Search
    ranges: Ranges
    seed: int
    gap_from_data: bool = False  # in place of the search's
    most_patterns: int | None = None  # keeps the commonest, where all would be too slow

    def learn(self, cohort: Cohort) -> Learned:
        if not self.gap_from_data:
            return _fit(cohort, self)
        gap = paper_gap(cohort.records, cohort.instances, cohort.clock)
        return _fit(cohort, replace(self, search=replace(self.search, gap=gap)))

    def patterns(self, cohort: Cohort) -> list[Pattern]:
        common = _common_channels(cohort, self.search.min_support)
        states = states_of(paper_tracks(cohort.records, cohort.instances, self.ranges, common))
        search = replace(self.search, most_patterns=self.most_patterns)
        mined = mine_patterns(cohort.records, states, cohort.instances, cohort.labels, search)
        support = (mined.found.counts / np.bincount(cohort.labels)).max(axis=1)
        commonest = np.argsort(-support, kind="stable")
        return [mined.pattern(row) for row in commonest]


def _common_channels(cohort: Cohort, share: float) -> Iterator[Channel]:
    """Thousands of codes are too rare in either class to be worth a track."""
    entity, channels = cohort.instances.entity, tuple(cohort.records.channels)
    by_class = np.array([np.bincount(entity, rows) for rows in (~cohort.labels, cohort.labels)])
    least = share * by_class.sum(axis=1, keepdims=True) - 1e-3
    return compress(channels, (cohort.records.reach(channels, by_class) >= least).any(axis=0))


def _fit(cohort: Cohort, learner: PaperLearner) -> Learned:
    """Logistic regression on all the patterns found.

    Patterns flatter the instances that they were mined on, so the penalty is chosen on entities
    that took no part in the mining either. Then everything is learned again from all of them.
    """
    if len(cohort) > MOST_INSTANCES:
        log.info(f"The paper preset learns from a seeded {MOST_INSTANCES:,} of the instances.")
    rng = np.random.default_rng(learner.seed)
    held = cohort.folds(_FOLDS, rng) == 0
    with closing(_ridge_path(cohort.take(~held), learner, _PENALTIES, rng)) as path:
        trial = next(path)
        check, weights = cohort.take(held).sample(MOST_INSTANCES, rng)
        holds = trial.matcher(cohort.records).holds(check.instances)
        best, least = 0, np.inf
        for step, fitted in enumerate(chain([trial], path)):
            risks = fitted.risks_given(holds)
            loss = -weights @ np.log(np.where(check.labels, risks, 1 - risks).clip(1e-12))
            if loss >= least:
                break
            best, least, trial = step, loss, fitted
    [final] = _ridge_path(cohort, learner, _PENALTIES[best : best + 1], rng)
    if len(check) == held.sum():
        risks = trial.risks_given(holds)
    else:
        risks = trial.risks(cohort.records, cohort.instances.take(held))
    return Learned(final, np.flatnonzero(held), risks)


def _ridge_path(
    cohort: Cohort, learner: PaperLearner, penalties: np.ndarray, rng: np.random.Generator
) -> Generator[Scorecard, None, None]:
    from forewarn.risk.paper.ridge import ridge_path  # SciPy is slow to import

    sample, weights = cohort.sample(MOST_INSTANCES, rng)
    patterns, search = learner.patterns(sample), learner.search
    if 3 * len(patterns) * len(sample) > search.room:
        what = f"{len(patterns):,} patterns in {len(sample):,} instances"
        raise search.too_large(what, "Raise `min_support=`, lower `max_size=`")
    if not patterns:
        yield Scorecard([], np.empty(0), cohort.log_odds)
        return
    holds = Matcher(cohort.records, patterns, None).holds(sample.instances, "Matching")
    # Sampling by class moves the intercept and nothing else.
    shift = float(np.log(weights[sample.labels].mean() / weights[~sample.labels].mean()))
    # SciPy brings a BLAS of its own, which a limit set before its import does not reach.
    with threadpool_limits(1, "blas"):
        for slopes, intercept in ridge_path(holds, sample.labels, penalties):
            yield Scorecard(patterns, slopes, intercept + shift)
