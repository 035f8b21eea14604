"""How to read a table: what a user may say, and what a model remembers."""

from collections.abc import Mapping
from typing import Any, TypedDict, cast
from zoneinfo import ZoneInfo

from forewarn.base.clock import unit_named
from forewarn.base.errors import ForewarnError


class ReadOptions(TypedDict, total=False):
    """Every option is optional, and all of them fit in JSON. See docs/reading.md."""

    entity_column: str
    time_column: str
    variable_column: str
    value_column: str
    unit_column: str
    end_column: str
    available_column: str
    start_column: str
    label_column: str
    skip_columns: list[str]
    fixed_columns: list[str]
    wide: bool
    entity_from_file: bool
    time_unit: str
    time_format: str
    timezone: str
    missing: list[str]
    decimal: str
    encoding: str
    sheet: str
    # How earlier data was read. Unlike the options above, these yield to a table they do not fit.
    remembered: dict[str, Any]


_LISTS = ("skip_columns", "fixed_columns", "missing")
# A wrong encoding would garble the next file in silence, so it is not carried over.
_OF_ONE_FILE = ("encoding", "remembered")


def checked(options: Mapping[str, Any]) -> ReadOptions:
    """The options that were given, in one spelling."""
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - ReadOptions.__annotations__.keys():
        known = ", ".join(name for name in ReadOptions.__annotations__ if name != "remembered")
        raise ForewarnError(f"{min(unknown)!r} is not an option. Those for reading are: {known}.")
    for name in given.keys() & _LISTS:
        listed = given[name] if isinstance(given[name], list | tuple) else [given[name]]
        given[name] = [str(item) for item in listed]
    if "time_unit" in given:
        given["time_unit"] = unit_named(given["time_unit"])
    if given.get("decimal", ".") not in (".", ","):
        raise ForewarnError(f"--decimal is {given['decimal']!r}. Give '.' or ','.")
    if "timezone" in given:
        try:
            ZoneInfo(given["timezone"])
        except (KeyError, ValueError, OSError):
            raise ForewarnError(
                f"--timezone: {given['timezone']!r} is not a time zone. "
                "Give a name such as Europe/London or UTC."
            ) from None
    return cast(ReadOptions, given)


def setting(options: ReadOptions, name: str, default: Any = None) -> Any:
    """An option as given, or else as remembered."""
    return options.get(name, options.get("remembered", {}).get(name, default))


def to_remember(options: ReadOptions, learned: Mapping[str, Any]) -> dict[str, Any]:
    """The options with which later data is read the same way."""
    given = {name: value for name, value in options.items() if name not in _OF_ONE_FILE}
    return {"remembered": {**options.get("remembered", {}), **learned, **given}}


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")
