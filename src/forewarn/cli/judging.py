"""`evaluate` and `compare`."""

from typing import Annotated, Any

import forewarn
from forewarn.api.options import COMPARE_DEFAULTS, CompareOptions
from forewarn.base.options import given
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables, takes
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
@takes(CompareOptions, **COMPARE_DEFAULTS)
def compare(
    events: o.EventsFile,
    labels: o.Labels = None,
    output: Output = None,
    *,
    options: Any,
    reading: Any,
) -> None:
    """Cross-validate the default model beside simpler feature sets."""
    emit(forewarn.compare(events, labels, **options, **reading), output)
