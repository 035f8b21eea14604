"""`fit`, `revise`, `recalibrate` and `mine`."""

from pathlib import Path
from typing import Any

import forewarn
from forewarn.api.options import FitOptions, MineOptions, RecalibrateOptions, ReviseOptions
from forewarn.base.progress import log
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables, takes
from forewarn.cli.output import Output, emit
from forewarn.cli.shell import app


@app.command()
@reads_tables
@takes(FitOptions)
def fit(
    events: o.EventsFile,
    labels: o.Labels = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    *,
    options: Any,
    reading: Any,
) -> None:
    """Learn a points chart from labels, or from outcomes."""
    _deliver(forewarn.fit(events, labels, **options, **reading), output, report)


@app.command()
@reads_tables
@takes(ReviseOptions)
def revise(
    model: o.ModelPath,
    events: o.EventsFile,
    labels: o.Labels = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    *,
    options: Any,
    reading: Any,
) -> None:
    """Drop or constrain a chart's rows, and fit the points again."""
    _deliver(forewarn.revise(model, events, labels, **options, **reading), output, report)


@app.command()
@reads_tables
@takes(RecalibrateOptions)
def recalibrate(
    model: o.ModelPath,
    events: o.EventsFile,
    labels: o.Labels = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    *,
    options: Any,
    reading: Any,
) -> None:
    """Keep a chart's points; fit its risks and alarm to a new site."""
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
@takes(MineOptions)
def mine(
    events: o.EventsFile,
    labels: o.Labels = None,
    output: Output = None,
    report: o.Report = None,
    *,
    options: Any,
    reading: Any,
) -> None:
    """List the frequent or the predictive temporal patterns."""
    patterns = forewarn.mine(events, labels, **options, **reading)
    log.info(f"Patterns found: {len(patterns):,}.")
    if report:
        patterns.report(report)
    if output and output.suffix.lower() == ".json":
        patterns.save(output)
        return
    table = patterns.to_frame(True if report else None)
    if "group" in table and not output:
        table = patterns.strongest()
        log.info(f"The strongest of each group of near-duplicates: {len(table):,}.")
        classes = table["odds of"].unique()
        label = classes[0] if len(classes) == 1 else "under 'odds of'"
        log.info(
            f"Each odds ratio is for the label {label}. Low and high are its 95% interval, and q "
            "is the false-discovery rate."
        )
        table = table.drop(["odds of"] * (len(classes) == 1))
    emit(table, output)
