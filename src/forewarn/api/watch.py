"""Watching a deployed model: where its patterns meet the change detector."""

import os
from typing import Unpack

import polars as pl

from forewarn.api.changes import tell_outages
from forewarn.api.model import Model, load
from forewarn.base.progress import log
from forewarn.changes.cohort import When, gather
from forewarn.changes.settings import Settings
from forewarn.changes.watch import Watch, daily_points
from forewarn.events import ReadOptions, Source

MOST_WATCHED = 300


def watch_model(
    events: Source,
    model: Model | str | os.PathLike[str],
    *,
    live: bool = False,
    false_alarms: float = Settings.false_alarms,
    include_transient: bool = False,
    stays: Source | None = None,
    until: When | None = None,
    report: str | os.PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame:
    """One row for each shift in how often the model's patterns hold across the cohort."""
    settings = Settings(live, false_alarms=false_alarms, include_transient=include_transient)
    model = model if isinstance(model, Model) else load(model)
    if len(model.patterns) > MOST_WATCHED:
        log.info(f"Watching the {MOST_WATCHED} heaviest of {len(model.patterns):,} patterns.")
        heaviest = sorted(model.patterns, key=lambda each: -abs(each.weight))[:MOST_WATCHED]
        model = Model(model.file.model_copy(update={"patterns": heaviest}))
    table = model.read(events, stays, reading).events
    cohort = gather(table, until=until, hours=False)
    tell_outages(cohort)
    points = daily_points(cohort)
    at = points.with_columns(table.restore(points["time"]))
    holding = model.matches(table, at.select("entity", "time"), stays=stays, **reading)
    holding = holding.join(at, on=["entity", "time"])
    watch = Watch.of(cohort, settings, points, holding)
    if report is not None:
        from forewarn.report.watch import write_watch_report

        write_watch_report(watch, report)
    return watch.to_frame()
