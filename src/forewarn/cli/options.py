"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from forewarn.api.options import (
    AlarmOptions,
    ChartOptions,
    FitOptions,
    Option,
    OutcomeOptions,
    SearchOptions,
    declared,
)
from forewarn.base.errors import OptionError
from forewarn.cli.flags import as_flag

_TASK = "What to predict, in whom and when"
_HEADINGS = {
    keyword: heading
    for heading, keywords in {
        _TASK: [*declared(OutcomeOptions), "stays", "positive"],
        "What to learn from": ["ignore", "trust", "ranges", "max_events"],
        "The chart": [*declared(ChartOptions), "drop"],
        "The alarm": declared(AlarmOptions),
        "The search for patterns": [*declared(SearchOptions), "keep"],
    }.items()
    for keyword in keywords
}


def option(metavar: str, text: str, *names: str, **further: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **further)


def flag_for(keyword: str, declaration: Option | None = None, heading: str | None = None) -> Any:
    """The flag of an option that api/options.py declares, by default as `fit` has it."""
    placeholder, text, default, unset, least = declaration or declared(FitOptions)[keyword][1]
    if default == () or keyword == "ranges":
        text += " Repeatable."
    elif unset or (default is not None and default is not False):
        text += f" [default: {unset or default}]"
    heading = heading or _HEADINGS.get(keyword)
    return option(placeholder, text, as_flag(keyword, ""), min=least, rich_help_panel=heading)


def file_named(*suffixes: str) -> Any:
    """A callback that refuses a name before the work, not after it."""

    def check(path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in suffixes:
            raise OptionError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
        if path is not None and not path.parent.is_dir():
            raise OptionError(f"Cannot write {path}: there is no folder {path.parent}.")
        return path

    return check


EventsFile = Annotated[
    str, typer.Argument(metavar="EVENTS", help="A file, folder or glob of events.")
]
ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model that fit wrote, or a written .toml chart.")
]
Labels = Annotated[
    str | None, option("FILE", "A table of entity, time and label.", rich_help_panel=_TASK)
]
OutcomesOption = Annotated[str | None, flag_for("outcomes")]
Horizon = Annotated[str | None, flag_for("horizon")]
Every = Annotated[str | None, flag_for("every")]
Where = Annotated[str | None, flag_for("where")]
Censored = Annotated[str | None, flag_for("censored")]
Stays = Annotated[str | None, flag_for("stays")]
Seed = Annotated[int | None, flag_for("seed")]
Scheduler = Annotated[str | None, flag_for("scheduler")]
JsonOutput = Annotated[
    Path | None,
    option("FILE", "Write a .json file.", "--output", "-o", callback=file_named(".json")),
]
Report = Annotated[
    Path | None, option("FILE", "Also write an .html report.", callback=file_named(".html", ".htm"))
]


def parsed_ranges(written: list[str]) -> dict[str, list[float]]:
    ranges = {}
    for text in written:
        name, _, cuts = text.rpartition("=")
        try:
            ranges[name.strip()] = [float(cut) for cut in cuts.split(",")]
        except ValueError:
            raise OptionError(f"--range: write {text!r} as NAME=LOW,HIGH.") from None
    return ranges
