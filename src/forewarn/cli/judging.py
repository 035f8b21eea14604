"""`evaluate` and `compare`."""

from typing import Annotated, Any

import forewarn
from forewarn.base.options import given
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables
from forewarn.cli.output import Output, emit, show
from forewarn.cli.shell import app


@app.command()
@reads_tables
def evaluate(
    model: o.ModelPath,
    events: o.EventsFile,
    labels: o.Labels = None,
    outcomes: o.OutcomesOption = None,
    horizon: o.Horizon = None,
    every: o.Every = None,
    stays: o.Stays = None,
    by: Annotated[
        str | None, o.option("NAME", "Subgroups: a fixed fact, or a column of the labels.")
    ] = None,
    output: Output = None,
    report: o.Report = None,
    entity: Annotated[str | None, o.option("NAME", "The entity that the report shows.")] = None,
    seed: o.Seed = None,
    *,
    reading: Any,
) -> None:
    """Measure a model on labelled data, with intervals."""
    import polars as pl

    from forewarn.risk.summary import metric_words

    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, by=by, report=report,
        entity=entity, seed=seed,
    )  # fmt: skip
    metrics = forewarn.evaluate(model, events, labels, **options, **reading).metrics
    if output:
        return emit(metrics, output)
    rows = [
        (group, metric, *words)
        for group, own in metric_words(metrics).items()
        for metric, words in own.items()
    ]
    table = pl.DataFrame(rows, ["group", "metric", "value", "95% interval"], orient="row")
    show(table if by else table.drop("group"))


@app.command()
@reads_tables
def compare(
    events: o.EventsFile,
    labels: o.Labels = None,
    outcomes: o.OutcomesOption = None,
    horizon: o.Horizon = None,
    every: o.Every = None,
    stays: o.Stays = None,
    output: Output = None,
    ignore: o.Ignore = None,
    trust: o.Trust = None,
    folds: Annotated[int | None, o.option("N", "Folds of whole entities. [default: 5]")] = None,
    ranges: o.RangeList = None,
    max_gap: o.MaxGap = None,
    min_support: Annotated[float | None, o.option("SHARE", "As for mine. [default: 0.1]")] = None,
    max_size: o.MaxSize = None,
    delta: o.Delta = None,
    max_memory: o.MaxMemory = None,
    seed: o.Seed = None,
    *,
    reading: Any,
) -> None:
    """Cross-validate the default model beside simpler feature sets."""
    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, ignore=ignore, trust=trust,
        folds=folds, ranges=o.parsed_ranges(ranges), max_gap=max_gap, min_support=min_support,
        max_size=max_size, delta=delta, max_memory=max_memory, seed=seed,
    )  # fmt: skip
    emit(forewarn.compare(events, labels, **options, **reading), output)
