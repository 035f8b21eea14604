"""Training data that no honest model can come from."""

from collections.abc import Collection

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.errors import ForewarnError, counted
from forewarn.risk.cohort import Cohort
from forewarn.states.series import series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import ENTRY, Signal

LEAST_ENTITIES = 10
_MOST_CHECKED = 20_000
_MOST_FLAG_VALUES = 3


def check_enough(cohort: Cohort) -> None:
    for name, labels in [("positive", cohort.labels), ("negative", ~cohort.labels)]:
        if (count := len(np.unique(cohort.groups[labels]))) < LEAST_ENTITIES:
            raise ForewarnError(
                f"Too few {name} entities to learn from: {counted(count, 'entity', 'entities')} "
                f"with a {name} instance, and at least {LEAST_ENTITIES} are needed. An entity "
                "counts once, however many instances it has. Add data, or widen the outcome."
            )


def check_not_given_away(cohort: Cohort, trusted: Collection[str]) -> None:
    """Refuse a flag, a code or an event that is the outcome under another name."""
    sample, stands_for = cohort.sample(_MOST_CHECKED, np.random.default_rng(0))
    doomed = cohort.cases[
        np.searchsorted(cohort.instances.entity[cohort.firsts], sample.instances.entity)
    ]
    for channel, rows in cohort.records.channels.items():
        if (
            channel == ENTRY
            or channel.variable in trusted
            or len(rows.value) < 0.9 * cohort.cases.sum()
        ):
            continue
        if (
            channel.kind == "number"
            and len(np.unique(rows.value[:: 1 + len(rows.value) // 1000])) > _MOST_FLAG_VALUES
        ):
            continue
        series = series_of(cohort.records, channel, sample.instances, None)
        latest = summaries_now(series, [Signal(channel, "latest", FOREVER)], sample.instances)[0]
        values, codes = np.unique(latest, return_inverse=True)
        # A fixed fact gives away who will have the outcome, if not when.
        truth = doomed if channel.fixed else sample.labels
        caught, raised = np.bincount(codes, stands_for * truth), np.bincount(codes, stands_for)
        telling = (caught >= 0.9 * caught.sum()) & (caught >= 0.99 * raised) & ~np.isnan(values)
        if telling.any() and caught.sum() < 0.9 * raised.sum():
            value = values[telling][0]
            shown = f"{value:g}" if channel.kind == "number" else cohort.records.words[int(value)]
            raise ForewarnError(
                f"The variable {channel.variable!r} gives the label away: it is {shown!r} for "
                f"{caught[telling][0] / caught.sum():.0%} of the positives and almost nowhere "
                f"else. If it records the outcome, add --ignore {channel.variable!r}. If it "
                f"truly is known in advance, add --trust {channel.variable!r}."
            )
