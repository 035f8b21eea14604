"""Decorators that give a command many flags at once: those for reading, or those of its call."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from forewarn.api.options import Names, SearchOptions, declared
from forewarn.cli.flags import as_flag
from forewarn.cli.options import flag_for, option, parsed_ranges

_READING = "Reading the files"
_PAPER = "Only with --preset paper"

# Option: its type, the name of its value, and its help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "entity_column": (str, "NAME", "The column of patients, accounts or machines."),
    "time_column": (str, "NAME", "The column of times."),
    "variable_column": (str, "NAME", "The column that says what was measured or what happened."),
    "value_column": (str, "NAME", "The column of values."),
    "unit_column": (str, "NAME", "The column of units."),
    "end_column": (str, "NAME", "The column where intervals or stays end."),
    "available_column": (str, "NAME", "The column that says when each row became known."),
    "start_column": (str, "NAME", "The column where stays start."),
    "label_column": (str, "NAME", "The column of labels."),
    "skip_columns": (list[str], "A,B", "Columns to leave out."),
    "fixed_columns": (list[str], "A,B", "Columns of a wide table that hold fixed facts."),
    "text_variables": (list[str], "A,B", "Variables whose values are codes, not amounts."),
    "wide": (bool, "", "The table has one column for each variable."),
    "entity_from_file": (bool, "", "Each file is one entity, named by the file."),
    "time_unit": (str, "UNIT", "The unit of plain-number time, such as minutes or days."),
    "time_format": (str, "FORMAT", "day-first, month-first, excel, or such as '%d/%m/%Y %H:%M'."),
    "timezone": (str, "ZONE", "The zone of the wall clock, such as Europe/London."),
    "missing": (list[str], "VALUE", "A value that stands for unknown, such as -1. Repeatable."),
    "decimal": (str, "MARK", "The decimal mark, '.' or ','."),
    "separator": (str, "MARK", "The mark between cells, if not a comma, semicolon, tab or bar."),
    "encoding": (str, "NAME", "The encoding of text files, such as cp1250."),
    "sheet": (str, "NAME", "The sheet of an Excel workbook."),
    "recipe": (str, "FILE", "A TOML file that maps the tables in a folder."),
}


# By an option's type in Python, the type that is typed. All others are text.
_TYPED = {
    int: int,
    int | None: int,
    float: float,
    float | None: float,
    bool: bool,
    Names: list[str],
}

Command = Callable[..., None]


def reads_tables(command: Command) -> Command:
    """Give a command the options for reading. Those that are used reach it as `reading`."""
    flags = {
        name: Annotated[
            kind | None, option(metavar, text, as_flag(name, ""), rich_help_panel=_READING)
        ]
        for name, (kind, metavar, text) in _OPTIONS.items()
    }
    return _gathering(command, "reading", flags)


def takes(group: Any, **defaults: Any) -> Callable[[Command], Command]:
    """Give a command a group of api/options.py. Those that are used reach it as `options`."""
    flags, options = {}, declared(group, **defaults)
    headings = dict.fromkeys(declared(SearchOptions), _PAPER) if "preset" in options else {}
    for name, (kind, declaration) in options.items():
        typed: Any = list[str] if name == "ranges" else _TYPED.get(kind, str)
        flags[name] = Annotated[typed | None, flag_for(name, declaration, headings.get(name))]
    return lambda command: _gathering(command, "options", flags)


def _gathering(command: Command, into: str, flags: dict[str, Any]) -> Command:
    """The command with further `flags`, whose values it gets as one dict named `into`."""

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in flags}
        used: dict[str, Any] = {
            name: value for name, value in values.items() if value not in (None, [])
        }
        for name in used.keys() & {"skip_columns", "fixed_columns", "text_variables"}:
            used[name] = ",".join(used[name]).split(",")
        if "ranges" in used:
            used["ranges"] = parsed_ranges(used["ranges"])
        command(**arguments, **{into: used})

    signature = inspect.signature(command)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != into]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in flags.items()
    ]
    gathered.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered
