"""How to read a table: what a user may say, and what a model remembers."""

import codecs
from collections.abc import Mapping
from typing import Any, TypedDict, cast
from zoneinfo import ZoneInfo

from forewarn.base.clock import unit_named
from forewarn.base.errors import OptionError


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
    text_variables: list[str]
    wide: bool
    entity_from_file: bool
    time_unit: str
    time_format: str
    timezone: str
    missing: list[str]
    decimal: str
    separator: str
    encoding: str
    sheet: str
    recipe: str
    # How earlier data was read. Unlike the options above, these yield to a table they do not fit.
    remembered: dict[str, Any]


_RULES = 2  # the version of the reading rules. Models of format 1 have none stored
_LISTS = ("skip_columns", "fixed_columns", "text_variables", "missing")
# These would garble a file that they do not fit, so they are not carried over to the next.
_NOT_KEPT = ("encoding", "separator", "sheet", "recipe", "remembered")


def checked(options: Mapping[str, Any]) -> ReadOptions:
    """The options that were given, in one spelling."""
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - ReadOptions.__annotations__.keys():
        known = ", ".join(name for name in ReadOptions.__annotations__ if name != "remembered")
        raise OptionError(f"{min(unknown)!r} is not an option. Those for reading are: {known}.")
    for name in given.keys() & _LISTS:
        listed = given[name] if isinstance(given[name], list | tuple) else [given[name]]
        given[name] = [str(item) for item in listed]
    if "time_unit" in given:
        given["time_unit"] = unit_named(given["time_unit"])
    if given.get("decimal", ".") not in (".", ","):
        raise OptionError(f"`decimal=` is {given['decimal']!r}. Give '.' or ','.")
    if (mark := given.get("separator")) is not None:
        mark = given["separator"] = "\t" if mark in ("tab", "\\t") else mark
        if len(mark.encode()) != 1 or mark in '"\r\n':
            raise OptionError(f"`separator=` is {mark!r}. Give one character, or the word tab.")
    if "encoding" in given:
        try:
            given["encoding"] = codecs.lookup(given["encoding"]).name
        except (LookupError, ValueError):
            raise OptionError(
                f"`encoding=`: {given['encoding']!r} is unknown. Give a name such as cp1250."
            ) from None
    if "timezone" in given:
        try:
            ZoneInfo(given["timezone"])
        except (KeyError, ValueError, OSError):
            raise OptionError(
                f"`timezone=`: {given['timezone']!r} is not a time zone. "
                "Give a name such as Europe/London or UTC."
            ) from None
    return cast(ReadOptions, given)


def setting(options: ReadOptions, name: str, default: Any = None) -> Any:
    """An option as given, or else as remembered."""
    return options.get(name, options.get("remembered", {}).get(name, default))


def remembering(options: ReadOptions, learned: Mapping[str, Any]) -> ReadOptions:
    return {**options, "remembered": {**options.get("remembered", {}), **learned}}


def to_remember(options: ReadOptions, learned: Mapping[str, Any]) -> dict[str, Any]:
    """The options with which later data is read the same way."""
    given = {name: value for name, value in options.items() if name not in _NOT_KEPT}
    rules = {} if for_format_1(options) else {"rules": _RULES}
    return {"remembered": {**options.get("remembered", {}), **learned, **given, **rules}}


def for_format_1(options: ReadOptions) -> bool:
    """Whether a model of format 1 stored these. It needs its variables named and typed as then."""
    remembered = options.get("remembered", {})
    fitted = remembered.get("timed") or remembered.get("measured")
    return bool(fitted) and "rules" not in remembered


def without_mapping(options: ReadOptions) -> ReadOptions:
    """The options for a table whose columns a standard or a recipe has already named."""

    def general(chosen: Mapping[str, Any]) -> dict[str, Any]:
        shape = ("_column", "_columns", "wide", "entity_from_file")
        return {name: value for name, value in chosen.items() if not name.endswith(shape)}

    remembered = general(options.get("remembered", {}))
    return cast(ReadOptions, general(options) | {"remembered": remembered})


def expects_numbers(options: ReadOptions) -> bool:
    """Whether time is known to be a plain number, whatever it looks like."""
    clock = setting(options, "clock", {})
    return bool(setting(options, "time_unit")) or clock.get("kind") == "number"
