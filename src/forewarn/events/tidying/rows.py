"""One raw table, long or wide, as event rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.events.options import ReadOptions, remembering, setting
from forewarn.events.parsing import columns
from forewarn.events.parsing.clocks import day_ends, ticks_on, with_date_offset
from forewarn.events.parsing.columns import find, folded, is_flat
from forewarn.events.parsing.names import as_names, as_text
from forewarn.events.parsing.times import Times, read_time_columns
from forewarn.events.parsing.values import SECOND, read_values
from forewarn.events.raw import RawTable
from forewarn.events.tidying.entities import entities_of, need_entity
from forewarn.events.tidying.midnights import DAY_ENDS
from forewarn.events.tidying.variables import is_verbatim
from forewarn.events.tidying.wide import unpivoted

_TIMES = ("time", "end", "available")
_ROLES = ("entity", "variable", "value", "unit", *_TIMES)
RESERVED = {*_ROLES, "text", "offset", "void", SECOND, *DAY_ENDS.values()}
_NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,2})?$"


@dataclass(frozen=True)
class MappedTable:
    """A table whose columns have been given their roles."""

    table: RawTable
    options: ReadOptions
    roles: dict[str, str]
    times: dict[str, Times]


class TidyRows(NamedTuple):
    """Event rows that have yet to be screened."""

    rows: pl.DataFrame
    clock: Clock
    has_text: bool  # the source had a `text` column, so it has told words from numbers itself


def map_columns(table: RawTable, options: ReadOptions) -> MappedTable:
    if skipped := columns.listed(table, "skip_columns", options):
        table = table.having(table.frame.drop(skipped))
    roles = columns.with_roles(table, _ROLES, options)
    need_entity(table, roles, options)
    columns.need(table, roles, "time")
    table = columns.with_dates_joined(table, roles["time"], options)
    timed = {role: roles[role] for role in _TIMES if role in roles}
    return MappedTable(table, options, roles, read_time_columns(timed, table, options))


def event_rows(mapped: MappedTable, clock: Clock, learned: dict[str, Any]) -> pl.DataFrame:
    """Rows in the event columns, and the working columns that `screened` uses up."""
    table, roles = mapped.table, mapped.roles
    options = remembering(mapped.options, {"date_offset": learned.get("date_offset")})
    entity = entities_of(table, roles, options)
    if "entity" not in roles:
        learned["entity_from_file"] = True
    keys = {"entity": entity, **_time_columns(mapped, clock, options)}
    others = [name for name in table.frame.columns if name not in roles.values()]
    if clock.timezone and (written := find(table, "utc_offset")):
        others.remove(written)
        if not setting(options, "timezone"):
            minutes = read_values(table.frame[written], table, options).number
            keys["offset"] = minutes.clip(-1440, 1440).cast(pl.Int64).fill_null(0) * 60 * TICKS
    if "variable" not in roles:
        if "value" in roles or "unit" in roles:
            columns.need(table, roles, "variable")
        learned["wide"] = True
        return unpivoted(pl.DataFrame(keys), table, others, options)
    keys["variable"] = as_names(table.frame[roles["variable"]])
    if "value" in roles:
        verbatim = is_verbatim(keys["variable"], options)
        values = read_values(table.frame[roles["value"]], table, options, verbatim, readings=True)
        keys |= values.columns()
        _refuse_unfilled_times(keys, table, roles["time"])
        text_column = "text" not in map(folded, roles.values()) and find(table, "text")
        if text_column:
            others.remove(text_column)
            given = as_text(table.frame[text_column])
            keys["text"] = given if values.text is None else given.fill_null(values.text)
    else:
        keys["value"] = pl.Series([None], dtype=pl.Float64).new_from_index(0, len(entity))
    if "unit" in roles:
        stated = table.frame[roles["unit"]].cast(pl.String)
        keys["unit"] = keys["unit"].fill_null(stated) if "unit" in keys else stated
    for name in others:
        if is_flat(table.frame[name]):
            kept_as, cells = f"{name}_" if name in RESERVED else name, table.frame[name]
            keys[kept_as] = cells if kept_as in table.notes.get("texts", ()) else _attribute(cells)
    return pl.DataFrame(keys)


def _refuse_unfilled_times(keys: dict[str, pl.Series], table: RawTable, column: str) -> None:
    """Merged cells, once saved as CSV, leave a time only in the first row of each group.

    The others would be fixed facts, known from the start. Unlike those, they keep changing.
    """
    if not 0 < keys["time"].null_count() < len(keys["time"]):
        return
    untimed = keys["time"].is_null()
    fixed = untimed & keys["available"].is_null() if "available" in keys else untimed
    cells = {name: keys[name].filter(fixed) for name in ("entity", "variable", "value")}
    entity, variable = (cells[name].to_physical().to_numpy() for name in ("entity", "variable"))
    if np.diff(np.sort(entity * 2.0**24 + variable)).all():  # nobody has a fact twice
        return
    rows, places = pl.DataFrame(cells), fixed.arg_true()
    rows = rows.with_columns(row=places, timed_above=places + 1 - untimed.cum_sum()[places])
    changes = pl.all_horizontal(pl.col("value", "timed_above").n_unique() > 1)
    facts = rows.drop_nulls().group_by("entity", "variable").agg(pl.min("row"), changes=changes)
    found = facts.filter("changes", pl.col("changes").mean().over("variable") > 0.5)
    if found.height:
        _, variable, row, _ = found.sort("row").row(0)
        raise table.error(
            f"has no time, and {variable!r} keeps changing, so it is not a fixed fact. "
            "If the time above applies, as with merged cells, fill it in.", row, column=column,
        )  # fmt: skip


def _attribute(cells: pl.Series) -> pl.Series:
    """Text that holds only numbers becomes numbers, as it would be in Parquet. 007 is a code."""
    is_text = cells.dtype == pl.String and cells.count()
    if not is_text or not all(part.str.contains(_NUMBER).all() for part in (cells[:100], cells)):
        return cells
    return cells.cast(pl.Float64 if cells.str.contains("[.eE]").any() else pl.Int64)


def _time_columns(mapped: MappedTable, clock: Clock, options: ReadOptions) -> dict[str, pl.Series]:
    time = with_date_offset(mapped.times["time"], options)
    ticks = {
        role: ticks_on(clock, times, options, end_of_day=role != "time")
        for role, times in mapped.times.items()
    }
    for role, times in mapped.times.items():
        if (ends := day_ends(clock, times, options)) is not None:
            ticks[DAY_ENDS[role]] = ends
    if time.bare is not None:
        known = ticks_on(clock, time, options, end_of_day=True).set(~time.bare, None)
        ticks["available"] = ticks["available"].fill_null(known) if "available" in ticks else known
    if time.offset is not None and not setting(options, "timezone") and (time.offset != 0).any():
        ticks["offset"] = time.offset.fill_null(0) if time.offset.has_nulls() else time.offset
    return ticks
