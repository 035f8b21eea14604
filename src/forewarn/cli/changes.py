"""The commands that say what has changed."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import forewarn
from forewarn.base.files import write_json
from forewarn.base.options import given
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables
from forewarn.cli.output import Output, emit, show
from forewarn.cli.shell import app

Attributes = Annotated[
    list[str] | None, o.option("COLUMN", "A further column to look at. Repeatable.")
]
Ignored = Annotated[list[str] | None, o.option("KIND", "A kind of event to leave out. Repeatable.")]
Away = Annotated[Path | None, o.option("FILE", "Periods to leave out: entity, start, end.")]
Until = Annotated[str | None, o.option("DATE", "The last day that the log covers in full.")]
Criterion = Annotated[
    Literal["gain", "gain-ratio", "gini"], typer.Option(help="How trees choose a split.")
]
_QUALITY = "Only with --method quality"


@app.command()
@reads_tables
def changes(
    events: o.EventsFile,
    reading: Any,
    output: Output = None,
    report: o.Report = None,
    live: Annotated[
        bool, typer.Option("--live", help="Use only what was known at each moment.")
    ] = False,
    early: Annotated[
        bool, typer.Option("--early", help="With --live, give notice of a large change in days.")
    ] = False,
    false_alarms: Annotated[
        float | None, o.option("PER_YEAR", "False changes accepted for one entity. [default: 0.05]")
    ] = None,
    include_transient: Annotated[
        bool, typer.Option("--include-transient", help="Also list changes that did not last.")
    ] = False,
    attribute: Attributes = None,
    ignore: Ignored = None,
    goal: Annotated[str | None, o.option("A,B,C", "Kinds that make up a task, in order.")] = None,
    entity: Annotated[
        list[str] | None, o.option("NAME", "Look at this entity only. Repeatable.")
    ] = None,
    away: Away = None,
    notes: Annotated[
        Path | None, o.option("FILE", "Notes for the report: entity, time, note.")
    ] = None,
    until: Until = None,
    model: Annotated[
        Path | None, o.option("FILE", "Watch this model's patterns across the cohort.")
    ] = None,
    stays: Annotated[Path | None, o.option("FILE", "The stays, if --model needs them.")] = None,
    as_events: Annotated[
        bool, typer.Option("--as-events", help="Write live changes as events for fit.")
    ] = False,
    method: Annotated[
        Literal["default", "quality"],
        typer.Option(
            help="quality is an older detector, kept for comparison. It looks for jumps in how "
            "well a decision tree predicts the events."
        ),
    ] = "default",
    windows: Annotated[
        str | None,
        o.option(
            "A,B", "The lengths of its windows. [default: 2w,4w,8w]", rich_help_panel=_QUALITY
        ),
    ] = None,
    epsilon: Annotated[
        float | None,
        o.option("JUMP", "The jump in score that counts. [default: 0.1]", rich_help_panel=_QUALITY),
    ] = None,
    quality: Annotated[
        Literal["accuracy", "precision"],
        typer.Option(help="How a tree is scored.", rich_help_panel=_QUALITY),
    ] = "accuracy",
    criterion: Criterion = "gain",
    scheduler: o.Scheduler = None,
) -> None:
    """Find and explain lasting changes in behaviour and readings."""
    options = given(
        live=live, early=early, false_alarms=false_alarms, include_transient=include_transient,
        attribute=attribute or (), ignore=ignore or (), goal=goal or (), entity=entity or (),
        away=away, notes=notes, until=until, method=method, windows=windows, epsilon=epsilon,
        quality=quality, criterion=criterion, report=report, model=model, stays=stays,
        as_events=as_events, scheduler=scheduler,
    )  # fmt: skip
    found = forewarn.find_changes(events, **options, **reading)
    if output is None and not as_events:
        if found.is_empty():
            print("No change was found.")
            return
        # A summary already holds the date, and whether the change lasted.
        found = found.select("entity", *["detected"] * live, "facet", "summary")
    emit(found, output)


@app.command()
@reads_tables
def diff(
    events: o.EventsFile,
    entity: Annotated[str, o.option("NAME", "Whose periods to compare.")],
    before: Annotated[str, o.option("A..B", "The first period; both days are included.")],
    after: Annotated[str, o.option("C..D", "The second period.")],
    reading: Any,
    output: o.JsonOutput = None,
    report: o.Report = None,
    attribute: Attributes = None,
    ignore: Ignored = None,
    away: Away = None,
    criterion: Criterion = "gain",
    quorum: Annotated[
        float | None, o.option("SHARE", "The share of sittings that a motif needs. [default: 0.05]")
    ] = None,
) -> None:
    """Say what differs between two periods of one entity."""
    from forewarn.changes.diff import differences_table
    from forewarn.changes.explain.sentences import noun

    found = forewarn.diff(
        events, entity=entity, before=before, after=after, attribute=attribute or (),
        ignore=ignore or (), away=away, criterion=criterion, report=report,
        **given(quorum=quorum), **reading,
    )  # fmt: skip
    if output is not None:
        write_json(found, output)
        return
    print(f"{found['overall']}.\n")
    if len(table := differences_table(found)):
        show(table)
    else:
        print("No difference beyond day-to-day noise.")
    ranked = {
        period: ", then ".join(noun(name) for name, score in scores.items() if score > 0)
        for period, scores in found["importance"].items()
    }
    if any(ranked.values()):
        print("\nWhat best predicts the kind of event:")
        for period, names in ranked.items():
            print(f"  {period}: {names or 'nothing'}")


@app.command()
@reads_tables
def novelty(
    events: o.EventsFile,
    reading: Any,
    output: Output = None,
    attribute: Attributes = None,
    ignore: Ignored = None,
    away: Away = None,
) -> None:
    """Score how unlike its past each entity's day is."""
    days = forewarn.novelty(
        events, attribute=attribute or (), ignore=ignore or (), away=away, **reading
    )
    if output is None:
        days = days.sort("score", descending=True, nulls_last=True, maintain_order=True)
    emit(days, output)
