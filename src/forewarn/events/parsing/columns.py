"""Which of a table's columns plays which role."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import polars as pl

from forewarn.base.errors import DataError, some_of
from forewarn.events.options import ReadOptions, expects_numbers, setting
from forewarn.events.parsing.columnwise import matching
from forewarn.events.raw import RawTable

ROLES = ("entity", "time", "variable", "value", "unit", "end", "available", "start", "label")
_TIME_OF_DAY = r"(?i)^\s*(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-9.]+)?\s*(?:[ap]m)?\s*$"
_TIME_AS_NUMBER = r"^\s*(?:[01]?[0-9]|2[0-3])(?:[0-5][0-9]|[.,][0-5][0-9]?)\s*$"  # 0930, 9.30
_DATE = r"^\s*[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,4}(?:[ T]00:00:00.*)?\s*$"


@lru_cache(2**16)
def folded(name: str) -> str:
    """A header without its letter case and padding.

    >>> folded(" Patient  ID "), folded("patient_id")
    ('patient id', 'patient id')
    """
    return re.sub(r"[\s_]+", " ", name.casefold().replace("\ufeff", "")).strip()


def header_names(options: ReadOptions) -> set[str]:
    """The folded names by which a header can be told from a title above it."""
    named = (setting(options, f"{role}_column", role) for role in ROLES)
    return {folded(name) for name in (*named, *ROLES)}


def find(table: RawTable, name: str) -> str | None:
    """The table's spelling of a column's name."""
    if name in (columns := table.frame.columns):
        return name
    wanted = folded(name)
    found = [column for column in columns if folded(column) == wanted]
    if len(found) > 1:
        raise table.error(f"has {len(found)} columns named {name!r}. Rename one.", column=name)
    return found[0] if found else None


def require(table: RawTable, name: str, remedy: str) -> str:
    if found := find(table, name):
        return found
    raise no_column(table, name, remedy)


def no_column(table: RawTable, name: str, remedy: str, **facts: Any) -> DataError:
    columns = some_of((column[:40] for column in table.frame.columns), 40)
    problem = f"has no column {name!r}. Its columns are: {columns}. {remedy}"
    return table.error(problem if columns else "has no rows.", column=name, **facts)


def with_roles(table: RawTable, roles: Iterable[str], options: ReadOptions) -> dict[str, str]:
    """The column for each role that has one: as given, as remembered, or named as the role."""
    remembered = options.get("remembered", {})
    found: dict[str, str] = {}
    for role in roles:
        option = f"{role}_column"
        if option in options:
            name = str(options.get(option))
            found[role] = require(table, name, f"Check `{option}=`.")
        elif option in remembered and (column := find(table, remembered[option])):
            found[role] = column
    for role in roles:
        if role not in found and (column := find(table, role)) and column not in found.values():
            found[role] = column
    for column in found.values():
        if not is_flat(table.frame[column]):
            raise table.error(
                f": column {column!r} holds {table.frame[column].dtype}. "
                "Give it one number, text or time a row.",
                column=column,
            )
    return found


def need(table: RawTable, found: dict[str, str], *roles: str) -> None:
    for role in roles:
        if role not in found:
            raise no_column(table, role, f"Name the right one with `{role}_column=`.")


def with_dates_joined(table: RawTable, time: str, options: ReadOptions) -> RawTable:
    """A time of day such as 08:30 is no elapsed time if its date is in the next column."""

    def looks_like(name: str, form: str) -> bool:
        cells = table.frame[name].head(200)
        if cells.dtype == pl.Duration or not is_flat(cells):
            return False
        found = matching(cells.cast(pl.String), form)
        return found.sum() > 0.5 * cells.count()

    dtype = table.frame[time].dtype
    if dtype.is_numeric() or dtype == pl.Datetime or not looks_like(time, _TIME_OF_DAY):
        dates = [name for name in table.frame.columns if folded(name) == "date" and name != time]
        if dates and not expects_numbers(options) and looks_like(time, _TIME_AS_NUMBER):
            raise table.error(
                f": {time!r} could be the time of day on {dates[0]!r}, or a plain "
                "number. Write times of day as 09:30, or give `time_unit=` for numbers.",
                column=time,
            )
        return table
    if (date := find(table, "date")) and date != time:
        text = pl.col(date).cast(pl.String).str.strip_chars().str.replace(r"[ T]00:00:00.*", "")
        whole = (text + " " + pl.col(time).cast(pl.String)).fill_null(
            pl.coalesce(text, pl.col(time).cast(pl.String))
        )
        return table.having(table.frame.with_columns(whole.alias(time)).drop(date))
    days = [
        name for name in table.frame.columns if folded(name) == "day" or looks_like(name, _DATE)
    ]
    if days and not setting(options, "time_unit"):
        raise table.error(
            f": {time!r} could be the time of day on {days[0]!r}, or an elapsed time. "
            'Name the column of dates "date" to join them, or give `time_unit="minutes"`.',
            column=time,
        )
    return table


def listed(table: RawTable, option: str, options: ReadOptions) -> list[str]:
    """The columns that an option lists."""
    if option in options:
        names: list[str] = options.get(option)  # type: ignore[assignment]
        return [require(table, name, f"Check `{option}=`.") for name in names]
    found = (find(table, name) for name in options.get("remembered", {}).get(option, []))
    return [column for column in found if column]


def is_flat(column: pl.Series) -> bool:
    dtype = column.dtype
    return not (dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary))
