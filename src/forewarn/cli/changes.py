"""The commands that say what has changed."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from forewarn.base.errors import ForewarnError
from forewarn.base.files import write_json
from forewarn.cli.intake import reads_tables
from forewarn.cli.options import Scheduler
from forewarn.cli.output import Output, emit, show
from forewarn.cli.shell import app


def _option(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Events = Annotated[str, typer.Argument(metavar="EVENTS", help="A file, folder or glob of events.")]
Attributes = Annotated[
    list[str] | None, _option("COLUMN", "A further column to look at. Repeatable.")
]
Ignored = Annotated[list[str] | None, _option("KIND", "A kind of event to leave out. Repeatable.")]
Away = Annotated[Path | None, _option("FILE", "Periods to leave out: entity, start, end.")]
Until = Annotated[str | None, _option("DATE", "The last day that the log covers in full.")]
Report = Annotated[Path | None, _option("FILE.html", "Also write a report.")]
Criterion = Annotated[
    Literal["gain", "gain-ratio", "gini"], _option(None, "How trees choose a split.")
]


def _names(repeated: list[str] | None) -> tuple[str, ...]:
    return tuple(",".join(repeated).split(",")) if repeated else ()


@app.command()
@reads_tables
def changes(
    events: Events,
    reading: Any,
    output: Output = None,
    report: Report = None,
    live: Annotated[
        bool, typer.Option("--live", help="Use only what was known at each moment.")
    ] = False,
    false_alarms: Annotated[
        float, _option("PER_YEAR", "False changes accepted for one entity.")
    ] = 0.05,
    include_transient: Annotated[
        bool, typer.Option("--include-transient", help="Also list changes that did not last.")
    ] = False,
    attribute: Attributes = None,
    ignore: Ignored = None,
    goal: Annotated[str | None, _option("A,B,C", "Kinds that make up a task, in order.")] = None,
    entity: Annotated[
        list[str] | None, _option("NAME", "Look at this entity only. Repeatable.")
    ] = None,
    away: Away = None,
    notes: Annotated[
        Path | None, _option("FILE", "Notes for the report: entity, time, note.")
    ] = None,
    until: Until = None,
    model: Annotated[
        Path | None, _option("FILE", "Watch this model's patterns across the cohort.")
    ] = None,
    stays: Annotated[Path | None, _option("FILE", "The stays, if --model needs them.")] = None,
    as_events: Annotated[
        bool, typer.Option("--as-events", help="Write live changes as events for fit.")
    ] = False,
    method: Annotated[
        Literal["default", "quality"], _option(None, "quality is the dissertation's detector.")
    ] = "default",
    windows: Annotated[str, _option("A,B", "Window lengths of --method quality.")] = "2w,4w,8w",
    epsilon: Annotated[float, _option("JUMP", "The jump in quality that counts.")] = 0.1,
    quality: Annotated[
        Literal["accuracy", "precision"], _option(None, "How --method quality scores a tree.")
    ] = "accuracy",
    criterion: Criterion = "gain",
    scheduler: Scheduler = None,
) -> None:
    """Find and explain lasting changes of behaviour."""
    from forewarn.api.changes import find_changes

    found = find_changes(
        events, live=live, false_alarms=false_alarms, include_transient=include_transient,
        attribute=_names(attribute), ignore=_names(ignore), goal=goal or (), entity=entity or (),
        away=away, notes=notes, until=until, method=method, windows=windows, epsilon=epsilon,
        quality=quality, criterion=criterion, report=report, model=model, stays=stays,
        as_events=as_events, scheduler=scheduler, **reading,
    )  # fmt: skip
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
    events: Events,
    entity: Annotated[str, _option("NAME", "Whose periods to compare.")],
    before: Annotated[str, _option("A..B", "The first period; both days are included.")],
    after: Annotated[str, _option("C..D", "The second period.")],
    reading: Any,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.json", help="Write everything found."),
    ] = None,
    report: Report = None,
    attribute: Attributes = None,
    ignore: Ignored = None,
    away: Away = None,
    criterion: Criterion = "gain",
    quorum: Annotated[float, _option("SHARE", "The share of sittings that a motif needs.")] = 0.05,
) -> None:
    """Say what differs between two periods of one entity."""
    import polars as pl

    from forewarn.api.diff import diff

    if output is not None and output.suffix.lower() != ".json":
        raise ForewarnError(f"Cannot write {output}: trees do not fit a table. Name a .json file.")
    found = diff(
        events, entity=entity, before=before, after=after, attribute=_names(attribute),
        ignore=_names(ignore), away=away, criterion=criterion, quorum=quorum, report=report,
        **reading,
    )  # fmt: skip
    if output is not None:
        write_json(found, output)
        return
    print(f"{found['overall']}.\n")
    rows = [(each["kind"], each["text"]) for each in found["differences"] + found["motifs"]]
    if rows:
        show(pl.DataFrame(rows, ["kind", "difference"], orient="row"))
    else:
        print("No difference beyond day-to-day noise.")
    before_, after_ = found["importance"].values()
    ranked = [(name, before_[name], score) for name, score in after_.items()]
    print()
    show(pl.DataFrame(ranked, ["attribute", "importance before", "after"], orient="row"))


@app.command()
@reads_tables
def novelty(
    events: Events,
    reading: Any,
    output: Output = None,
    attribute: Attributes = None,
    ignore: Ignored = None,
    away: Away = None,
) -> None:
    """Score how unlike its own past each entity's day is."""
    from forewarn.api.novelty import novelty

    days = novelty(events, attribute=_names(attribute), ignore=_names(ignore), away=away, **reading)
    if output is None:
        days = days.sort("score", descending=True, nulls_last=True, maintain_order=True)
    emit(days, output)
