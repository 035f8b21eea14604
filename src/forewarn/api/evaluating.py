"""`evaluate`: how a model does on labelled data."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from forewarn.api.cohorts import Truth, truth_of
from forewarn.api.frames import in_callers_frames
from forewarn.api.model import Model, load
from forewarn.api.targets import Target, read_labelling
from forewarn.base.clock import Duration
from forewarn.base.errors import LimitError, OptionError, some_of
from forewarn.base.options import listed
from forewarn.base.progress import holding_notes, log, warnings_given
from forewarn.events import Events, ReadOptions, Source
from forewarn.report.evaluation import Evaluation
from forewarn.risk.cautions import flags_at
from forewarn.risk.evaluation.curves import calibration_curve, decision_curve, ranking_curve
from forewarn.risk.evaluation.metrics import Scored
from forewarn.risk.evaluation.overlap import share_trained_on
from forewarn.risk.evaluation.results import metrics_table
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.summary import flag_warnings
from forewarn.states.words import number

_MOST_GROUPS = 20
_MOST_NUMBERS = 8  # with more values, numbers are grouped by quartile


@in_callers_frames
def evaluate(
    model: Model | str | os.PathLike[str],
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    stays: Source | None = None,
    by: Collection[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    entity: str | int | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Metrics with 95% intervals, for a `model` or the path of one.

    `labels` or `outcomes` are as for `fit`; `horizon`, `every` and any rule default to the model's
    own. `by` names one or more fixed facts, or columns of the labels, each of which gives
    subgroups. `report` also shows one `entity`, by default a positive one of middling risk.
    """
    model = model if isinstance(model, Model) else load(model)
    names = listed(by or ())
    with warnings_given() as warnings:
        inputs = model.read(events, stays, reading)
        table = inputs.events
        model = model.on(table.clock)
        file = model.file
        facts = {name: _fixed_facts(table, name, labels is not None) for name in names}
        columns = tuple(name for name in facts if facts[name] is None)
        target = Target(labels, outcomes, horizon, every, file.known_positive)
        labelling = read_labelling(target, table, reading, like=file.task, columns=columns)
        truth = truth_of(labelling, table, inputs.stays)
        for warning in flag_warnings(file, *flags_at(file, inputs.records, truth.instances)):
            log.warning(warning)
    cohort = Cohort(inputs.records, truth.instances, truth.labels, table.clock, truth.onset)
    risks = model.scorecard.risks(inputs.records, truth.instances)
    scored = Scored(cohort, risks, model.scorer.alarms(table, truth.instances, risks))
    groupings = [_groups(truth, name, facts[name]) for name in facts]
    threshold = file.alarm.threshold if file.alarm else None
    evaluation = Evaluation(
        metrics_table(scored, threshold, groupings, seed),
        ranking_curve(risks, cohort.labels),
        calibration_curve(cohort, risks),
        decision_curve(risks, cohort.labels, threshold),
        share_trained_on(file, table, truth.instances.entity[cohort.firsts]),
        threshold,
        warnings,
    )
    if not file.gives_risks:
        of_risks = ["mean risk", "calibration slope", "Brier score", "net benefit"]
        metrics = evaluation.metrics.filter(~pl.col("metric").is_in(of_risks))
        evaluation = replace(
            evaluation,
            metrics=metrics,
            calibration=evaluation.calibration.clear(),
            decision=evaluation.decision.clear(),
            threshold=None,
        )
    if evaluation.caution:
        log.warning(evaluation.caution)
    if report is not None:
        at = None
        if entity is None:
            row = _telling_case(scored, len(table.entities))
            entity, at = truth.table["entity"][row], table.restore(truth.table["time"])[row]
        with holding_notes():  # they were all given above
            model.report(report, table, entity, at, evaluation=evaluation, stays=stays, **reading)
    return evaluation


def _telling_case(scored: Scored, entities: int) -> int:
    """An alarm that was right if there is one, or else a positive instance: of middling risk."""
    known = scored.cohort.instances.entity < entities
    positive = known & scored.cohort.labels
    rows = np.flatnonzero(
        next(chosen for chosen in (positive & scored.alarms, positive, known) if chosen.any())
    )
    return int(rows[np.argsort(scored.risks[rows], kind="stable")[len(rows) // 2]])


def _fixed_facts(events: Events, by: str, may_be_column: bool) -> pl.DataFrame | None:
    """Each entity's value of this fixed fact, if it is one."""
    if by in ("entity", "time", "label"):
        raise OptionError(f"`by=` takes a fixed fact or a further column of the labels, not {by}.")
    fixed = events.rows.filter(pl.col("time").is_null())
    rows = fixed.filter(pl.col("variable").cast(pl.String) == by)
    if rows.is_empty() and may_be_column:
        return None
    if rows.is_empty():
        names = some_of(fixed["variable"].unique().sort()) or "none"
        raise OptionError(f"`by=`: {by!r} is not a fixed fact of the events. Those are: {names}.")
    value = pl.col("value").cast(pl.String)
    fact = pl.coalesce(value, "text") if "text" in rows.columns else value
    return rows.group_by(pl.col("entity").cast(pl.String)).agg(fact.min().alias(by))


def _groups(truth: Truth, by: str, facts: pl.DataFrame | None) -> pl.Series:
    table = (
        truth.table
        if facts is None
        else truth.table.join(facts, on="entity", how="left", maintain_order="left")
    )
    values = table[by].cast(pl.String)
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() == values.null_count() < len(values):
        if numbers.n_unique() > _MOST_NUMBERS:
            cuts = np.unique(
                np.quantile(numbers.drop_nulls().to_numpy(), [0.25, 0.5, 0.75], method="lower")
            )
            words = list(map(number, cuts))
            names = [
                f"< {words[0]}",
                *map("{} to < {}".format, words, words[1:]),
                f">= {words[-1]}",
            ]
            values = (
                pl.Series(names)
                .gather(np.searchsorted(cuts, numbers.fill_null(0), "right"))
                .set(numbers.is_null(), None)
            )
            return (f"{by} " + values.fill_null("unknown")).cast(
                pl.Enum([f"{by} {name}" for name in [*names, "unknown"]])
            )
        values = values.str.strip_suffix(".0")
    if values.n_unique() > _MOST_GROUPS:
        raise LimitError(
            f"`by=`: {by!r} has {values.n_unique():,} values, and the limit is {_MOST_GROUPS}. "
            "Group them in a column of the labels.",
            limit=_MOST_GROUPS,
        )
    return f"{by} " + values.fill_null("unknown")
