"""`evaluate`: how a model does on labelled data, alone or beside others."""

import os
from collections.abc import Collection
from contextlib import ExitStack
from datetime import date
from typing import Unpack, cast

import numpy as np
import polars as pl

from forewarn.api.assessing import assess
from forewarn.api.cohorts import truth_of
from forewarn.api.digests import digested, thinned
from forewarn.api.frames import in_callers_frames
from forewarn.api.holding_out import OPTION, HoldOut
from forewarn.api.model import Model, load
from forewarn.api.rivals import Judge, Rivals, scores_of
from forewarn.api.subgroups import is_column, subgroups
from forewarn.api.targets import Target, read_labelling, tables_for
from forewarn.base.clock import Duration, in_ticks
from forewarn.base.errors import DataError
from forewarn.base.options import listed
from forewarn.base.progress import holding_notes, log, warnings_given
from forewarn.events import ReadOptions, Source
from forewarn.report.evaluation import Evaluation, TestSet
from forewarn.risk.evaluation.comparison import Contender, comparison_table, tradeoff_table
from forewarn.risk.evaluation.curves import calibration_curve, decision_curve, ranking_curve
from forewarn.risk.evaluation.metrics import Exposure, Scored
from forewarn.risk.evaluation.overlap import share_trained_on
from forewarn.risk.evaluation.predictors import predictor_table
from forewarn.risk.evaluation.results import metrics_table
from forewarn.risk.evaluation.timing import timing_table
from forewarn.risk.labels.flow import flow_table
from forewarn.risk.labels.schedule import stays_of
from forewarn.risk.provenance import dates_of
from forewarn.risk.summary import flag_warnings, short_name
from forewarn.states.records import Records


@in_callers_frames
def evaluate(
    model: Model | str | os.PathLike[str],
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    where: str | None = None,
    censored: Source | None = None,
    stays: Source | None = None,
    against: Rivals | None = None,
    hold_out: str | float | date | None = None,
    by: Collection[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    entity: str | int | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Metrics with 95% intervals, for a `model` or the path of one.

    `labels`, `outcomes` and `censored` are as for `fit`; `horizon`, `every`, `where` and any rule
    default to the model's own. `against` is a model, a written chart or a table of
    `entity, time, score`, or a list of those, or a dictionary of them by name. `hold_out` keeps
    only the entities that `fit` would hold out; on the data that a model was fitted to, it defaults
    to the model's. `by` names one or more fixed facts, or columns of the labels, each of which
    gives subgroups. `report` is a model card, which also shows one `entity`, by default a positive
    one of middling risk.
    See docs/evaluating.md.
    """
    model = model if isinstance(model, Model) else load(model)
    with warnings_given() as given, ExitStack() as opened:
        labels, outcomes, stays, censored = tables_for(
        model.file, events, reading, labels=labels, outcomes=outcomes, stays=stays,
        censored=censored,
        ).values()  # fmt: skip
        shards = opened.enter_context(model.opened(events, reading))
        outline, model = shards.outline, model.on(shards.outline.clock)
        stay_table = model.scorer.read_stays(stays, outline, reading)
        file, names = model.file, listed(by or ())
        everyone = np.arange(len(outline.entities))
        if hold_out is None and file.hold_out and share_trained_on(file, thinned(shards), everyone):
            hold_out = file.hold_out
            log.info(f"Testing only on the entities that were held out of training: {hold_out}.")
        held = HoldOut.read(hold_out, outline)
        facts = dict.fromkeys(names, "`by=`") | ({held.fact: OPTION} if held and held.fact else {})
        columns = [
            name for name in facts if is_column(outline, name, labels is not None, facts[name])
        ]
        target = Target(labels, outcomes, horizon, every, file.known_positive, where, censored)
        labelling = read_labelling(target, outline, reading, like=file, columns=tuple(columns))
        table, findings = digested(shards, labelling)
        periods = None if stay_table is None else stays_of(stay_table, table)
        truth = truth_of(labelling, table, periods, findings=findings)
        if held:
            kept = held.testing(table, truth.table)
            truth = truth.narrowed(kept, f"Held out ({held.text})", "not in the test set")
            if truth.labels.all() or not truth.labels.any():
                raise DataError(f"{OPTION}: {held.text} leaves one class only. Hold out more.")
        cohort, points = truth.cohort(Records({}, []), table.clock), truth.table
        found = assess(model.scorer, shards, points, stay_table, in_full=True)
        for warning in flag_warnings(file, found.stale, found.doubtful):
            log.warning(warning)
        ours = scores_of(short_name(file), model, found.totals)
        rivals = Judge(events, shards, stays, reading, points).scores(against, ours.name)
        warnings = list(given)
        risks, exposure = model.scorecard.risks_of(found.totals), Exposure(cohort)
        scored = Scored(cohort, risks, model.scorer.alarms(table, cohort.instances, risks))
        silence = in_ticks(file.alarm.silence) if file.alarm else 0
        contenders = [Contender(*scores, exposure, silence) for scores in (ours, *rivals)]
        threshold, nothing = file.alarm.threshold if file.alarm else None, pl.DataFrame()
        groupings = [subgroups(table, points, name) for name in names]
        evaluation = Evaluation(
            metrics=metrics_table(scored, threshold, groupings, seed, file.gives_risks),
            ranking=ranking_curve(cohort, risks),
            calibration=calibration_curve(cohort, risks) if file.gives_risks else nothing,
            decision=decision_curve(cohort, risks, threshold) if file.gives_risks else nothing,
            trained_on=share_trained_on(file, table, cohort.instances.entity[cohort.firsts]),
            threshold=threshold if file.gives_risks else None,
            warnings=warnings,
            comparison=comparison_table(contenders[0], contenders[1:], seed) if rivals else nothing,
            tradeoff=tradeoff_table(contenders),
            by_time=timing_table(contenders, found.since_entry, seed),
            predictors=predictor_table(file, found.predictors, cohort.instances),
            flow=flow_table(truth.flow),
            test_set=TestSet(
                labelling.task, held and held.text, dates_of(table, cohort.instances.now), seed
            ),
        )
        if evaluation.caution:
            log.warning(evaluation.caution)
        if report is not None:
            at = None
            if entity is None:
                row = _telling_case(scored, len(table.entities))
                entity, at = points["entity"][row], outline.restore(points["time"])[row]
            with holding_notes():  # they were all given above
                source = cast(Source, shards)
                model.report(
                    report, source, entity, at, evaluation=evaluation, stays=stays, **reading
                )
    return evaluation


def _telling_case(scored: Scored, entities: int) -> int:
    """An alarm that was right if there is one, or else a positive instance: of middling risk."""
    known = scored.cohort.instances.entity < entities
    positive = known & scored.cohort.labels
    rows = np.flatnonzero(
        next(chosen for chosen in (positive & scored.alarms, positive, known) if chosen.any())
    )
    return int(rows[np.argsort(scored.risks[rows], kind="stable")[len(rows) // 2]])
