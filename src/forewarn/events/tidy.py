"""One raw table, long or wide, as event rows."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.errors import ForewarnError
from forewarn.events.columns import (
    find,
    folded,
    is_flat,
    listed,
    need,
    no_column,
    with_dates_joined,
    with_roles,
)
from forewarn.events.formats.files import stem_and_suffix
from forewarn.events.names import as_entities, as_names, as_text
from forewarn.events.options import ReadOptions, setting
from forewarn.events.raw import RawTable
from forewarn.events.times import Times, read_time_column
from forewarn.events.timing import ticks_on
from forewarn.events.values import read_values
from forewarn.events.wide import unpivoted

_TIMES = ("time", "end", "available")
_ROLES = ("entity", "variable", "value", "unit", *_TIMES)
_RESERVED = {*_ROLES, "text", "offset", "void"}
_IDENTIFIER = re.compile(r"\b(id|mrn|patient|subject|person|user|account)\b|id$")


@dataclass(frozen=True)
class Layout:
    """A table whose columns have been given their roles."""

    table: RawTable
    options: ReadOptions
    roles: dict[str, str]
    times: dict[str, Times]


def lay_out(table: RawTable, options: ReadOptions) -> Layout:
    if skipped := listed(table, "skip_columns", options):
        table = table.having(table.frame.drop(skipped))
    roles = with_roles(table, _ROLES, options)
    if "entity" not in roles and not (table.of_many or setting(options, "entity_from_file")):
        need(table, roles, "entity")
    need(table, roles, "time")
    table = with_dates_joined(table, roles["time"], options)
    times = {
        role: read_time_column(table.frame[roles[role]], table, options)
        for role in _TIMES
        if role in roles
    }
    return Layout(table, options, roles, times)


def event_rows(layout: Layout, clock: Clock, learned: dict[str, Any]) -> pl.DataFrame:
    """Rows in the event columns, with `unit` and `void` still beside them."""
    table, options, roles = layout.table, layout.options, layout.roles
    if "entity" in roles:
        entity = as_entities(table.frame[roles["entity"]])
    else:
        entity, learned["entity_from_file"] = entities_by_file(table, options), True
    keys = {"entity": entity, **_time_columns(layout, clock)}
    others = [name for name in table.frame.columns if name not in roles.values()]
    if clock.timezone and (written := find(table, "utc_offset")):
        others.remove(written)
        if not setting(options, "timezone"):
            minutes = read_values(table.frame[written], table, options).number
            keys["offset"] = minutes.clip(-1440, 1440).cast(pl.Int64).fill_null(0) * 60 * TICKS
    if "variable" not in roles:
        if "value" in roles or "unit" in roles:
            raise no_column(table, "variable", "Name the right one with --variable-column.")
        learned["wide"] = True
        return unpivoted(pl.DataFrame(keys), table, others, options)
    keys["variable"] = as_names(table.frame[roles["variable"]])
    if "value" in roles:
        keys["value"], text, void = read_values(table.frame[roles["value"]], table, options)
        if beside := find(table, "text") if "text" not in map(folded, roles.values()) else None:
            others.remove(beside)
            given = as_text(table.frame[beside])
            text = given if text is None else given.fill_null(text)
        keys |= {
            name: cells for name, cells in [("text", text), ("void", void)] if cells is not None
        }
    else:
        keys["value"] = pl.Series(dtype=pl.Float64).clear(len(entity))
    if "unit" in roles:
        keys["unit"] = table.frame[roles["unit"]].cast(pl.String)
    for name in others:
        if is_flat(table.frame[name]):
            keys[f"{name}_" if name in _RESERVED else name] = table.frame[name]
    return pl.DataFrame(keys)


def entities_by_file(table: RawTable, options: ReadOptions) -> pl.Series:
    """Each row's entity, as the name of its file without folder or extension."""
    if not table.origins:
        raise no_column(table, "entity", "Name the right one with --entity-column.")
    names = [stem_and_suffix(Path(origin.name))[0] for origin in table.origins]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise ForewarnError(
            f"{table.name} has no entity column, and several files are named {twice!r}, so file "
            "names cannot tell entities apart. Name the column with --entity-column."
        )
    places = np.arange(table.frame.height) if table.kept is None else table.kept.to_numpy()
    files = np.searchsorted([origin.start for origin in table.origins], places, "right") - 1
    entity = as_names(pl.Series("entity", names)).gather(files)
    if not options.get("entity_from_file"):
        for column in table.frame:
            pairs = pl.DataFrame({"file": files, "id": column})
            if _IDENTIFIER.search(folded(column.name)) and pairs.n_unique() > len(names):
                raise no_column(
                    table, "entity", f"If it is {column.name!r}, say so with --entity-column. "
                    "If each file is one entity, give --entity-from-file.",
                )  # fmt: skip
    return entity


def _time_columns(layout: Layout, clock: Clock) -> dict[str, pl.Series]:
    options, time = layout.options, layout.times["time"]
    ticks = {
        role: ticks_on(clock, times, options, end_of_day=role != "time")
        for role, times in layout.times.items()
    }
    if time.bare is not None:
        known = ticks_on(clock, time, options, end_of_day=True).set(~time.bare, None)
        ticks["available"] = ticks["available"].fill_null(known) if "available" in ticks else known
    if time.offset is not None and not setting(options, "timezone") and (time.offset != 0).any():
        ticks["offset"] = time.offset.fill_null(0)
    return ticks
