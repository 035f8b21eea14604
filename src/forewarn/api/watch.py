"""Watching a deployed model: where its patterns meet the change detector."""

import os
from functools import partial
from typing import Unpack

import numpy as np
import polars as pl

from forewarn.api.model import Model, load
from forewarn.api.predicting import Scorer
from forewarn.base.progress import log
from forewarn.base.workers import Scheduler
from forewarn.changes.log.builder import HistoryBuilder
from forewarn.changes.log.event_log import When, read_log
from forewarn.changes.options import ChangeOptions
from forewarn.changes.watch import Watch, daily_points
from forewarn.events import Events, ReadOptions, Source
from forewarn.risk.compatibility import Forms, check_forms, forms_in

MOST_WATCHED = 300


def watch_model(
    events: Source,
    model: Model | str | os.PathLike[str],
    *,
    live: bool = False,
    false_alarms: float = ChangeOptions.false_alarms,
    include_transient: bool = False,
    stays: Source | None = None,
    until: When | None = None,
    report: str | os.PathLike[str] | None = None,
    scheduler: Scheduler = None,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame:
    """One row for each shift in how often the model's patterns hold across the cohort."""
    options = ChangeOptions(live, false_alarms=false_alarms, include_transient=include_transient)
    model = model if isinstance(model, Model) else load(model)
    if len(model.patterns) > MOST_WATCHED:
        log.info(f"Watching the {MOST_WATCHED} heaviest of {len(model.patterns):,} patterns.")
        heaviest = sorted(model.patterns, key=lambda each: -abs(each.weight))[:MOST_WATCHED]
        model = Model(model.file.model_copy(update={"patterns": heaviest}))
    with model.opened(events, reading, scheduler) as shards:
        periods = model.scorer.read_stays(stays, shards.outline, reading)
        event_log = read_log(shards, until=until, live=live, hours=False)
        held, forms = np.zeros((len(event_log.days), len(model.patterns))), set()
        for counts, seen in shards.map(
            partial(_held, model.scorer, event_log.builder), "Matching", periods
        ):
            held += counts
            forms |= seen
    check_forms(model.file, event_log.events, forms)
    watch = Watch.of(event_log, options, [pattern.text for pattern in model.patterns], held)
    if report is not None:
        from forewarn.report.watch import write_watch_report

        write_watch_report(watch, report)
    return watch.to_frame()


def _held(
    scorer: Scorer, builder: HistoryBuilder, events: Events, stays: pl.DataFrame | None
) -> tuple[np.ndarray, Forms]:
    """(days, patterns) for how many of these entities each holds, and the variables' forms."""
    inputs, points = scorer.inputs(events, stays), daily_points(builder, events)
    day, shape = points["day"].to_numpy(), (len(builder.running), len(scorer.file.patterns))
    held = np.zeros(shape[0] * shape[1], np.int64)
    for rows, numbers in scorer.holding(inputs, points):
        held += np.bincount(day[rows] * shape[1] + numbers, minlength=len(held))
    return held.reshape(shape), forms_in(scorer.file, inputs.records)
