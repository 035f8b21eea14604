"""`fit` and `mine`."""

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
    ignore: o.Ignore = None,
    trust: o.Trust = None,
    preset: Annotated[
        str | None, o.option("default|paper", "One page of patterns, or the paper's model.")
    ] = None,
    max_patterns: Annotated[
        int | None, o.option("N", "The most patterns to keep. [default: 100]")
    ] = None,
    lookback: Annotated[
        str | None, o.option("DURATION", "Older rows are not seen. [default: from the data]")
    ] = None,
    ranges: o.RangeList = None,
    alarm_rate: Annotated[
        float | None,
        o.option(
            "RATE",
            "Alarms per entity-day, or per instance where days are unknown. "
            "[default: about one for each outcome]",
        ),
    ] = None,
    sensitivity: Annotated[
        float | None, o.option("SHARE", "In place of a rate: the share of outcomes to catch.")
    ] = None,
    silence: Annotated[
        str | None, o.option("DURATION", "No repeat alarm for this long. [default: the horizon]")
    ] = None,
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
    """Learn an early warning from labels, or from outcomes."""
    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, ignore=ignore, trust=trust,
        positive=positive, preset=preset,
        max_patterns=max_patterns, lookback=lookback, ranges=o.parsed_ranges(ranges),
        alarm_rate=alarm_rate, sensitivity=sensitivity, silence=silence, max_gap=max_gap,
        min_support=min_support, max_size=max_size, delta=delta, max_memory=max_memory, seed=seed,
        max_events=max_events, scheduler=scheduler,
    )  # fmt: skip
    model = forewarn.fit(events, labels, **options, **reading)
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
