"""The paper's experiment: which features predict, with all learning inside each fold."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from forewarn.base.clock import LARGEST_TIME, TICKS
from forewarn.base.progress import advance, log
from forewarn.patterns.miner import Search
from forewarn.risk.chart.candidates import MOST_CHANNELS
from forewarn.risk.chart.learner import MOST_INSTANCES, ChartLearner
from forewarn.risk.chart.settings import ChartSettings
from forewarn.risk.evaluation.metrics import risk_measure, with_intervals
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.learner import Learner
from forewarn.risk.paper.learner import PaperLearner
from forewarn.risk.scorecard import expit
from forewarn.states.bands import Ranges
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.summaries import latest_of_many
from forewarn.states.tracks import ENTRY, Channel
from forewarn.states.vocabulary import common_channels

MOST_PATTERNS = 10_000  # in a feature set; the commonest are kept

# From training instances to the risks of others, and how many features that took.
Method = Callable[[Cohort, Instances], tuple[np.ndarray, int]]


def methods(search: Search, ranges: Ranges, seed: int) -> dict[str, Method]:
    def paper(**changes: int | None) -> Method:
        changed = replace(search, **changes)  # type: ignore[arg-type]
        return partial(_by_patterns, PaperLearner(changed, ranges, seed, False, MOST_PATTERNS))

    return {
        "last values": partial(last_values, seed=seed),
        "temporal patterns, no recency": paper(gap=LARGEST_TIME * TICKS, delta=None),
        "all frequent recent patterns": paper(delta=None),
        "minimal predictive recent patterns": paper(),
        "default": partial(_by_patterns, ChartLearner(ChartSettings(ranges=ranges), seed)),
    }


def cross_validated(
    cohort: Cohort, tried: dict[str, Method], count: int, seed: int
) -> pl.DataFrame:
    folds, rows = cohort.folds(count, np.random.default_rng(seed)), []
    for place, (name, method) in enumerate(tried.items()):
        risks, sizes = np.empty(len(cohort)), []
        for fold in range(count):
            advance("Comparing", place * count + fold, len(tried) * count)
            held = folds == fold
            risks[held], size = method(cohort.take(~held), cohort.instances.take(held))
            sizes.append(size)
        if max(sizes) == MOST_PATTERNS:
            log.warning(f"Of the {name}, the {MOST_PATTERNS:,} commonest were used.")
        table = with_intervals([risk_measure(cohort, risks)], len(cohort.firsts), seed)
        found = {metric: values for metric, *values in table.iter_rows()}
        others = found["AUPRC"][0], found["Brier score"][0]
        rows.append((name, round(np.mean(sizes)), *found["AUROC"], *others))
    advance("Comparing", 1, 1)
    return pl.DataFrame(
        rows, ["features", "count", "AUROC", "low", "high", "AUPRC", "Brier score"], orient="row"
    )


def _by_patterns(learner: Learner, training: Cohort, others: Instances) -> tuple[np.ndarray, int]:
    scorecard = learner.learn(training).scorecard
    return scorecard.risks(training.records, others), len(scorecard.patterns)


def last_values(training: Cohort, others: Instances, seed: int = 0) -> tuple[np.ndarray, int]:
    """Logistic regression on each variable's latest value, and on whether it has one."""
    from sklearn.linear_model import LogisticRegression

    sample, weights = training.sample(MOST_INSTANCES, np.random.default_rng(seed))
    chosen = [
        channel
        for channel, _ in common_channels(sample.records, sample.instances)[:MOST_CHANNELS]
        if channel != ENTRY and (channel.kind == "number" or channel.only)
    ]
    if not chosen:
        return np.full(len(others.now), training.labels.mean()), 0
    records = training.records
    seen = _latest(records, chosen, sample.instances)
    present = [row[~np.isnan(row)] if not np.isnan(row).all() else np.zeros(1) for row in seen]
    low, middle, high = np.array([np.percentile(row, [1, 50, 99]) for row in present]).T[..., None]

    def features(latest: np.ndarray) -> np.ndarray:
        # Clipped, or one mistyped reading would set a variable's scale.
        scaled = 4 * (latest.clip(low, high) - middle) / np.where(high > low, high - low, 1)
        return np.vstack([np.nan_to_num(scaled), np.isnan(latest)]).T

    with threadpool_limits(1):  # after the import, which loads further libraries
        model = LogisticRegression(C=0.1, max_iter=500).fit(features(seen), sample.labels)
    shift = np.log(weights[sample.labels].mean() / weights[~sample.labels].mean())
    log_odds = [
        model.decision_function(features(_latest(records, chosen, shard)))
        for shard in others.chunks(len(chosen))
    ]
    return expit(np.concatenate(log_odds) + shift), len(chosen)


def _latest(records: Records, channels: list[Channel], instances: Instances) -> np.ndarray:
    """(channels, instances) latest values, NaN where there is none."""
    latest = np.full((len(channels), len(instances.now)), np.nan)
    for channel, instance, value in latest_of_many(records, channels, instances, None):
        latest[channel, instance] = value
    return latest
