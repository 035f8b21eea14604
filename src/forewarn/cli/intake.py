"""The options that every command which reads tables shares."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

# Option: its type, the name of its value, and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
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
    "wide": (bool, None, "Each other column is a variable."),
    "entity_from_file": (bool, None, "Each file is one entity, named by the file."),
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


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the intake options. Those that are used reach it as `reading`."""

    @wraps(command)
    def with_reading(**arguments: Any) -> None:
        reading = {name: value for name in _OPTIONS if (value := arguments.pop(name))}
        for name in reading.keys() & {"skip_columns", "fixed_columns", "text_variables"}:
            reading[name] = ",".join(reading[name]).split(",")
        command(**arguments, reading=reading)

    signature = inspect.signature(command, eval_str=False)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    parameters = own + [_parameter(name, *option) for name, option in _OPTIONS.items()]
    with_reading.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_reading.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_reading


def _parameter(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    option = typer.Option("--" + name.replace("_", "-"), metavar=metavar, help=text)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
