"""The one way in for events."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forewarn.base.clock import Clock
from forewarn.base.errors import some_of
from forewarn.base.files import note_input
from forewarn.base.progress import log
from forewarn.events.derived import derive, with_derived_names
from forewarn.events.formats.database import is_url
from forewarn.events.options import ReadOptions, checked, remembering, to_remember
from forewarn.events.parsing.clocks import clock_facts, shared_clock, westernmost
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.names import names_of, on_shared_names
from forewarn.events.parsing.units import UNIT
from forewarn.events.raw import data_error
from forewarn.events.sources import Opened, Source, open_source, without_general_recipe
from forewarn.events.table import Events
from forewarn.events.tidying.midnights import dated_in, hides_midnights
from forewarn.events.tidying.rows import TidyRows, event_rows, map_columns
from forewarn.events.tidying.screening import (
    Check,
    by_reason,
    point_out_near_numbers,
    report_skipped,
    screened,
)

if TYPE_CHECKING:
    from forewarn.events.recipes.mapping import Spool

_FIRST = ("entity", "time", "variable", "value", "text", "end", "available", "offset")


def read_events(source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read events from a file, a folder, a glob, or a Polars or pandas frame."""
    if isinstance(source, Events):
        return source
    return with_derived(open_input(source, "events", without_general_recipe(checked(options))))


def with_derived(opened: Opened) -> Events:
    """`events_of`, and the variables that are derived from them."""
    events, derivations = with_derived_names(events_of(opened))
    events = derive(events, derivations)
    for each in derivations:
        if not (events.rows["variable"] == each.name).any():
            log.warning(f"No {each.name!r} could be derived. Check its expression and its within.")
    return events


def events_of(opened: Opened, check: Check | None = None) -> Events:
    tidy = tidied(opened)
    in_utc = not check and hides_midnights(tidy.clock, tidy.rows, opened.options)
    opened.learned["dated"] = dated_in(tidy.rows, opened.options, in_utc)
    return validated(tidy, opened, check)


def open_input(
    source: Source, kind: str, options: ReadOptions, spool: "Spool | None" = None
) -> Opened:
    """`open_source`, after which no result may be written over the source."""
    opened = open_source(source, kind, options, spool)
    if isinstance(source, str | os.PathLike) and not is_url(source):
        note_source(Path(source), opened.learned.get("recipe"))
    return opened


def note_source(place: Path, recipe: dict[str, Any] | None) -> None:
    """Of a recipe's folder, only the files that it names are inputs."""
    if recipe is None:
        return note_input(place)
    from forewarn.events.recipes.schema import load_recipe

    for name in filter(None, (table.file for table in load_recipe(recipe).tables())):
        note_input((place if place.is_dir() else place.parent) / name)


def tidied(opened: Opened, clock: Clock | None = None) -> TidyRows:
    """Every table's rows in the event columns. It empties `opened.tables` to free memory."""
    tables = [map_columns(table, options) for table, options in opened.tables]
    opened.tables.clear()
    times = [column for mapped in tables for column in mapped.times.values()]
    clock, learned = clock or shared_clock(times, opened.options), opened.learned
    learned |= clock_facts(clock)
    learned |= westernmost((mapped.times["time"].offset for mapped in tables), opened.options)
    if len(orders := {column.order for column in times if column.order}) == 1:
        learned["time_format"] = orders.pop()
    parts = [event_rows(mapped, clock, learned) for mapped in tables]
    return TidyRows(stacked(parts), clock, all("text" in mapped.table.frame for mapped in tables))


def validated(tidy: TidyRows, opened: Opened, check: Check | None = None) -> Events:
    """The rows that can be used, having said which could not."""
    name, given, skipped, learned = opened.name, opened.options, opened.skipped, opened.learned
    rows = screened(tidy, given, skipped, learned, check)
    if "offset" in rows:  # a tidy table gives UTC offsets in a column
        offsets, time = rows["offset"], rows["time"]
        offsets = offsets.filter(time.is_not_null()) if time.has_nulls() else offsets
        learned |= westernmost([offsets], remembering(given, learned))
    if rows.is_empty():
        problem = f"has no usable row. Skipped {by_reason(skipped)}." if skipped else "has no rows."
        raise data_error(name, problem)
    _check_listed(rows, name, given)
    if "text" in rows and not tidy.has_text:
        point_out_near_numbers(rows, learned["measured"])
    report_skipped(name, skipped)
    rows = rows[[name for name in dict.fromkeys([*_FIRST, *rows.columns]) if name in rows]]
    return Events(rows, tidy.clock, name, to_remember(given, learned), dict(skipped))


def _check_listed(rows: pl.DataFrame, source: str, options: ReadOptions) -> None:
    for name in options.get("text_variables", []):
        names = names_of(rows["variable"])
        if folded(name) not in map(folded, (*names, *names.str.replace(UNIT, ""))):
            problem = f"has no variable {name!r}. It has: {some_of(names, 20)}."
            raise data_error(source, f"{problem} Check `text_variables=`.")


def stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    if len(parts) == 1:
        return parts[0]
    rows = pl.concat(
        on_shared_names(on_shared_names(parts, "entity"), "variable"), how="diagonal_relaxed"
    )
    return rows.with_columns(pl.col("offset").fill_null(0)) if "offset" in rows else rows
