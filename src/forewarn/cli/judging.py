"""`evaluate` and `compare`."""

from typing import Annotated, Any

import forewarn
from forewarn.api.options import COMPARE_DEFAULTS, CompareOptions
from forewarn.base.options import given
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables, takes
from forewarn.cli.output import Output, emit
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
    where: o.Where = None,
    censored: o.Censored = None,
    stays: o.Stays = None,
    against: Annotated[
        list[str] | None,
        o.option(
            "OTHER", "A model, a written chart, or a table of entity, time and score. Repeatable."
        ),
    ] = None,
    hold_out: Annotated[str | None, o.flag_for("hold_out")] = None,
    by: Annotated[
        list[str] | None,
        o.option("NAME", "Subgroups: a fixed fact, or a column of the labels. Repeatable."),
    ] = None,
    output: Output = None,
    report: o.Report = None,
    entity: Annotated[str | None, o.option("NAME", "The entity that the report shows.")] = None,
    seed: o.Seed = None,
    *,
    reading: Any,
) -> None:
    """Measure a model on test data, alone or beside other scores."""
    from forewarn.report.evaluation import evaluation_text

    options = given(
        outcomes=outcomes, horizon=horizon, every=every, stays=stays, by=by, report=report,
        against=against, hold_out=hold_out, entity=entity, seed=seed, where=where,
        censored=censored,
    )  # fmt: skip
    evaluation = forewarn.evaluate(model, events, labels, **options, **reading)
    if output:
        emit(
            evaluation.metrics.vstack(evaluation.comparison) if against else evaluation.metrics,
            output,
        )
    else:
        print(evaluation_text(evaluation))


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
