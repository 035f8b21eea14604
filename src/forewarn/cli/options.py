"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from forewarn.base.errors import ForewarnError


def option(metavar: str, text: str, *names: str, **further: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **further)


def file_named(*suffixes: str) -> Any:
    """A callback that refuses a name before the work, not after it."""

    def check(path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in suffixes:
            raise ForewarnError(
                f"Cannot write {path}: its name must end in {' or '.join(suffixes)}."
            )
        if path is not None and not path.parent.is_dir():
            raise ForewarnError(f"Cannot write {path}: there is no folder {path.parent}.")
        return path

    return check


EventsFile = Annotated[
    str, typer.Argument(metavar="EVENTS", help="A file, folder or glob of events.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that fit wrote.")]
Labels = Annotated[str | None, option("FILE", "A table of entity, time and label.")]
OutcomesOption = Annotated[
    str | None,
    option(
        "FILE|RULE",
        "In place of labels: a table of entity and time, or a rule such as 'lactate >= 4' or "
        "'creatinine rises 0.3 within 48h'.",
    ),
]
Horizon = Annotated[str | None, option("DURATION", "How far ahead to warn of an outcome.")]
Every = Annotated[str | None, option("DURATION", "The step between an entity's instances.")]
Stays = Annotated[str | None, option("FILE", "A table of entity, start and end: the time at risk.")]
Ignore = Annotated[
    list[str] | None, option("VARIABLE", "A variable not to learn from. Repeatable.")
]
Trust = Annotated[
    list[str] | None, option("VARIABLE", "A variable that only seems to give the label away.")
]
RangeList = Annotated[
    list[str] | None,
    option("NAME=A,B", "A variable's own cuts, as many as it needs. Repeatable.", "--range"),
]
Name = Annotated[
    str | None, option("TEXT", "What is predicted, for the title: 'sepsis within 6 hours'.")
]
Rising = Annotated[
    list[str] | None, option("VARIABLE", "Its points may only rise with its value. Repeatable.")
]
Falling = Annotated[
    list[str] | None, option("VARIABLE", "Its points may only fall with its value. Repeatable.")
]
Require = Annotated[list[str] | None, option("VARIABLE", "It must have a row. Repeatable.")]
UnmeasuredAsNormal = Annotated[
    bool | None, typer.Option("--unmeasured-as-normal", help="Give a missing value 0 points.")
]
AlarmRate = Annotated[
    float | None,
    option(
        "RATE",
        "Alarms per entity-day, or per instance where days are unknown. "
        "[default: at most four for each outcome]",
    ),
]
Sensitivity = Annotated[
    float | None, option("SHARE", "In place of a rate: the share of outcomes to catch.")
]
Silence = Annotated[
    str | None, option("DURATION", "No repeat alarm for this long. [default: the horizon]")
]
MaxGap = Annotated[
    str | None, option("DURATION", "The longest gap within a pattern. [default: from the data]")
]
MinSupport = Annotated[
    float | None,
    option("SHARE", "The least share of a class that a pattern holds in. [default: 0.05]"),
]
MaxSize = Annotated[int | None, option("N", "The most states in a pattern. [default: 2]")]
Delta = Annotated[
    float | None,
    option("SCORE", "The least Bayesian score of a predictive pattern. [default: 0.95]"),
]
MaxMemory = Annotated[
    float | None, option("GB", "Stop a search that would need more. [default: 4]")
]
Seed = Annotated[int | None, option("N", "The seed of every random choice. [default: 0]", min=0)]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Run on the Dask cluster with this scheduler: tcp://host:8786.")
]
JsonOutput = Annotated[
    Path | None,
    option("FILE", "Write a .json file.", "--output", "-o", callback=file_named(".json")),
]
Report = Annotated[
    Path | None, option("FILE", "Also write an .html report.", callback=file_named(".html", ".htm"))
]


def parsed_ranges(written: list[str] | None) -> dict[str, list[float]] | None:
    ranges = {}
    for text in written or []:
        name, _, cuts = text.rpartition("=")
        try:
            ranges[name.strip()] = [float(cut) for cut in cuts.split(",")]
        except ValueError:
            raise ForewarnError(f"--range: write {text!r} as NAME=LOW,HIGH.") from None
    return ranges or None
