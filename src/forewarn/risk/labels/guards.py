"""Training data that no honest model can come from."""

from collections.abc import Collection
from functools import partial

import numpy as np

from forewarn.base.errors import DataError, counted
from forewarn.base.parallel import parallel_map
from forewarn.risk.labels.cohort import Cohort
from forewarn.states.summaries import latest_values
from forewarn.states.tracks import ENTRY, Channel

LEAST_ENTITIES = 10
_MOST_CHECKED = 20_000
_MOST_FLAG_VALUES = 3
_LEAST_SHARED = 3  # entities with a value


def check_enough(cohort: Cohort, sampled: bool) -> None:
    remedy = "Raise `max_events=`." if sampled else "Add data, or widen the outcome."
    for name, labels in [("positive", cohort.labels), ("negative", ~cohort.labels)]:
        if (count := int(np.logical_or.reduceat(labels, cohort.firsts).sum())) < LEAST_ENTITIES:
            raise DataError(
                f"Too few {name} entities to learn from: {counted(count, 'entity', 'entities')} "
                f"with a {name} instance, and at least {LEAST_ENTITIES} are needed. An entity "
                f"counts once, however many instances it has. {remedy}"
            )


def check_not_given_away(cohort: Cohort, trusted: Collection[str]) -> None:
    """Refuse a variable whose values, or mere presence, are the outcome under another name."""
    sample, stands_for = cohort.sample(_MOST_CHECKED, np.random.default_rng(0))
    is_case = cohort.cases[
        np.searchsorted(cohort.instances.entity[cohort.firsts], sample.instances.entity)
    ]
    least = 0.9 * sample.cases.sum()
    channels = [
        channel
        for channel in dict.fromkeys(channel.whole for channel in cohort.records.channels)
        if channel != ENTRY
        and channel.variable not in trusted
        and len(cohort.records.rows(channel).value) >= least
    ]
    for channel, flags in zip(
        channels, parallel_map(partial(_flags, sample), channels), strict=True
    ):
        # A fixed fact gives away who will have the outcome, if not when.
        truth = is_case if channel.fixed else sample.labels
        if stands_for @ truth > 0.9 * stands_for.sum():
            continue
        values = np.unique(flags)
        codes = values.searchsorted(flags)
        right = np.bincount(codes, stands_for * truth) >= 0.99 * np.bincount(codes, stands_for)
        if np.count_nonzero((right & ~np.isnan(values))[codes] & truth) < least:
            continue
        # An identifier's values are each always right, for one entity.
        pairs = np.unique(codes * len(sample.firsts) + sample.groups)
        shared = np.bincount(pairs // len(sample.firsts)) >= _LEAST_SHARED
        marked = (right & shared & ~np.isnan(values))[codes] & truth
        if (share := len(np.unique(sample.groups[marked])) / sample.cases.sum()) >= 0.9:
            raise DataError(
                f"The variable {channel.variable!r} gives the label away: it marks {share:.0%} of "
                "the positive entities and is almost never wrong. If it records the outcome, add "
                f"`ignore={channel.variable!r}`. If it truly is known in advance, add "
                f"`trust={channel.variable!r}`."
            )


def _flags(sample: Cohort, channel: Channel) -> np.ndarray:
    """Each instance's latest value or, for a measurement, whether it has one."""
    rows = sample.records.rows(channel)
    measured = (
        channel.kind == "number"
        and len(np.unique(rows.value[:: 1 + len(rows.value) // 1000])) > _MOST_FLAG_VALUES
    )
    latest = latest_values(sample.records, channel, sample.instances)
    return 0 * latest if measured else latest
