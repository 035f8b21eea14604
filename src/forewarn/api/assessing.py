"""A model's totals at labelled instances, and what is reported beside them, shard by shard."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.api.inputs import with_stays
from forewarn.api.predicting import Inputs, Scorer
from forewarn.base.clock import FOREVER, in_ticks
from forewarn.events import Events
from forewarn.events.shards import Sharded
from forewarn.risk.cautions import flags_at
from forewarn.risk.compatibility import Forms, check_forms, forms_in
from forewarn.risk.evaluation.predictors import PredictorCounts, predictor_counts
from forewarn.risk.plausibility import check_not_moved, entity_counts
from forewarn.states.instances import Instances, instances_at
from forewarn.states.series import series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import ENTRY, Signal


class Assessment(NamedTuple):
    """The arrays are (points,), in the order of the points."""

    totals: np.ndarray
    stale: np.ndarray
    doubtful: np.ndarray
    since_entry: np.ndarray  # ticks since the stay began, or since the first event; 0 before either
    predictors: list[list[PredictorCounts]]  # by shard


class _Part(NamedTuple):
    rows: np.ndarray  # of the points
    assessment: Assessment
    forms: Forms
    entity_counts: np.ndarray


def assess(
    scorer: Scorer, shards: Sharded, points: pl.DataFrame, stays: pl.DataFrame | None,
    *, in_full: bool,
) -> Assessment:  # fmt: skip
    """Only `in_full` does it find `since_entry` and `predictors`."""
    numbered = points.select("entity", "time").with_row_index("row")
    parts = list(shards.map(partial(_part, scorer, in_full), "Scoring", numbered, stays))
    rows, assessments, forms, counts = zip(*parts, strict=True)
    check_forms(scorer.file, shards.outline, set().union(*forms))
    check_not_moved(scorer.file, shards.outline.source, np.sum(counts, axis=0))
    back = np.empty(points.height, np.int64)
    back[np.concatenate(rows)] = np.arange(points.height)
    *columns, predictors = zip(*assessments, strict=True)
    totals, stale, doubtful, since = (np.concatenate(column)[back] for column in columns)
    return Assessment(totals, stale, doubtful, since, [one for some in predictors for one in some])


def _part(
    scorer: Scorer, in_full: bool, events: Events, points: pl.DataFrame, stays: pl.DataFrame | None
) -> _Part:
    inputs, (instances, order) = scorer.inputs(events, stays), instances_at(events, points)
    file, records = scorer.file, inputs.records
    in_full = in_full and len(order) > 0
    assessment = Assessment(
        scorer.scorecard.totals(records, instances),
        *flags_at(file, records, instances),
        _since_entry(inputs, instances) if in_full else np.zeros(len(order)),
        [predictor_counts(file, records, instances)] if in_full else [],
    )
    rows = points["row"].to_numpy()[order]
    return _Part(rows, assessment, forms_in(file, records), entity_counts(file, records))


def _since_entry(inputs: Inputs, instances: Instances) -> np.ndarray:
    series = series_of(with_stays(inputs.records, inputs.stays), ENTRY, instances, None)
    elapsed = summaries_now(series, [Signal(ENTRY, "elapsed", FOREVER)], instances)[0]
    return (np.nan_to_num(elapsed) * in_ticks(1)).round()
