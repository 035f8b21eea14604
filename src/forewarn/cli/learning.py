"""`fit`, `revise`, `recalibrate` and `mine`."""

from pathlib import Path
from typing import Annotated, Any

import forewarn
from forewarn.base.options import given
from forewarn.base.progress import log
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables
from forewarn.cli.output import Output, emit
from forewarn.cli.shell import app


@app.command()
@reads_tables
def fit(
    events: o.EventsFile,
    labels: o.Labels = None,
    outcomes: o.OutcomesOption = None,
    horizon: o.Horizon = None,
    every: o.Every = None,
    stays: o.Stays = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    positive: Annotated[
        str | None,
        o.option("CLASS", "The class whose risk to give. [default: 1, or else the rarer]"),
    ] = None,
    name: o.Name = None,
    ignore: o.Ignore = None,
    trust: o.Trust = None,
    preset: Annotated[
        str | None, o.option("default|paper", "A points chart, or the paper's model.")
    ] = None,
    max_rows: Annotated[
        int | None, o.option("N", "The most rows; 10 makes a bedside card. [default: 25]")
    ] = None,
    max_patterns: Annotated[
        int | None, o.option("N", "The most bands and patterns that score. [default: no limit]")
    ] = None,
    rising: o.Rising = None,
    falling: o.Falling = None,
    require: o.Require = None,
    include: Annotated[
        list[str] | None,
        o.option("clock,habits", "Allow the time since entry, or how often tests were ordered."),
    ] = None,
    unmeasured_as_normal: o.UnmeasuredAsNormal = None,
    lookback: Annotated[
        str | None, o.option("DURATION", "Older rows are not seen. [default: from the data]")
    ] = None,
    ranges: o.RangeList = None,
    alarm_rate: o.AlarmRate = None,
    sensitivity: o.Sensitivity = None,
    silence: o.Silence = None,
    max_gap: o.MaxGap = None,
    min_support: o.MinSupport = None,
    max_size: o.MaxSize = None,
    delta: o.Delta = None,
    max_memory: o.MaxMemory = None,
    max_events: Annotated[
        int | None, o.option("N", "Past this, learn from a sample of entities. [default: 10000000]")
    ] = None,
    seed: o.Seed = None,
    scheduler: o.Scheduler = None,
    *,
    reading: Any,
) -> None:
    """Learn a points chart from labels, or from outcomes."""
    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, ignore=ignore, trust=trust,
        positive=positive, name=name, preset=preset, max_rows=max_rows, rising=rising,
        falling=falling, require=require, include=include,
        unmeasured_as_normal=unmeasured_as_normal,
        max_patterns=max_patterns, lookback=lookback, ranges=o.parsed_ranges(ranges),
        alarm_rate=alarm_rate, sensitivity=sensitivity, silence=silence, max_gap=max_gap,
        min_support=min_support, max_size=max_size, delta=delta, max_memory=max_memory, seed=seed,
        max_events=max_events, scheduler=scheduler,
    )  # fmt: skip
    _deliver(forewarn.fit(events, labels, **options, **reading), output, report)


@app.command()
@reads_tables
def revise(
    model: o.ModelPath,
    events: o.EventsFile,
    labels: o.Labels = None,
    outcomes: o.OutcomesOption = None,
    horizon: o.Horizon = None,
    every: o.Every = None,
    stays: o.Stays = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    drop: Annotated[
        list[str] | None, o.option("ROW", "The text of a row to remove. Repeatable.")
    ] = None,
    name: o.Name = None,
    trust: o.Trust = None,
    rising: o.Rising = None,
    falling: o.Falling = None,
    require: o.Require = None,
    unmeasured_as_normal: o.UnmeasuredAsNormal = None,
    ranges: o.RangeList = None,
    alarm_rate: o.AlarmRate = None,
    sensitivity: o.Sensitivity = None,
    silence: o.Silence = None,
    seed: o.Seed = None,
    *,
    reading: Any,
) -> None:
    """Drop or constrain a chart's rows, and fit the points of the rest again."""
    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, drop=drop, name=name,
        trust=trust, rising=rising, falling=falling, require=require, seed=seed,
        unmeasured_as_normal=unmeasured_as_normal, ranges=o.parsed_ranges(ranges),
        alarm_rate=alarm_rate, sensitivity=sensitivity, silence=silence,
    )  # fmt: skip
    _deliver(forewarn.revise(model, events, labels, **options, **reading), output, report)


@app.command()
@reads_tables
def recalibrate(
    model: o.ModelPath,
    events: o.EventsFile,
    labels: o.Labels = None,
    outcomes: o.OutcomesOption = None,
    horizon: o.Horizon = None,
    every: o.Every = None,
    stays: o.Stays = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    trust: o.Trust = None,
    alarm_rate: o.AlarmRate = None,
    sensitivity: o.Sensitivity = None,
    silence: o.Silence = None,
    seed: o.Seed = None,
    *,
    reading: Any,
) -> None:
    """Keep every row's points, and fit the risks and the alarm to a new site."""
    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, trust=trust,
        alarm_rate=alarm_rate, sensitivity=sensitivity, silence=silence, seed=seed,
    )  # fmt: skip
    _deliver(forewarn.recalibrate(model, events, labels, **options, **reading), output, report)


def _deliver(model: "forewarn.Model", output: Path | None, report: Path | None) -> None:
    if output:
        model.save(output)
    if report:
        model.report(report)
    print(model)
    if not output:
        log.info("The model was not saved. Add -o model.json to keep it.")


@app.command()
@reads_tables
def mine(
    events: o.EventsFile,
    labels: o.Labels = None,
    keep: Annotated[
        str | None, o.option("frequent|predictive", "[default: predictive, given labels]")
    ] = None,
    max_gap: o.MaxGap = None,
    min_support: o.MinSupport = None,
    max_size: o.MaxSize = None,
    delta: o.Delta = None,
    ranges: o.RangeList = None,
    max_memory: o.MaxMemory = None,
    output: Output = None,
    *,
    reading: Any,
) -> None:
    """List the frequent or the predictive temporal patterns."""
    options = given(
        keep=keep, max_gap=max_gap, min_support=min_support, max_size=max_size, delta=delta,
        ranges=o.parsed_ranges(ranges), max_memory=max_memory,
    )  # fmt: skip
    patterns = forewarn.mine(events, labels, **options, **reading)
    log.info(f"Patterns found: {len(patterns):,}.")
    if output and output.suffix.lower() == ".json":
        patterns.save(output)
    else:
        emit(patterns.to_frame(), output)
