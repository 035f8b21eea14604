"""The one way in for events."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import polars as pl

from forewarn.base.clock import Clock
from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.files import note_input
from forewarn.events.options import ReadOptions, checked, to_remember
from forewarn.events.parsing.clocks import clock_facts, shared_clock
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.names import names_of, on_shared_names
from forewarn.events.parsing.units import UNIT
from forewarn.events.sources import Opened, Source, open_source
from forewarn.events.table import Events
from forewarn.events.tidying.midnights import DAY_ENDS, dated_variables, hour_counts
from forewarn.events.tidying.rows import event_rows, lay_out
from forewarn.events.tidying.screening import (
    by_reason,
    point_out_near_numbers,
    report_skipped,
    screened,
)

_FIRST = ("entity", "time", "variable", "value", "text", "end", "available", "offset")


class Tidy(NamedTuple):
    rows: pl.DataFrame  # not yet screened
    clock: Clock
    converted: bool  # forewarn wrote them, so their doubts have been raised before


def read_events(source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read events from a file, a folder, a glob, or a Polars or pandas frame."""
    if isinstance(source, Events):
        return source
    opened = open_input(source, "events", checked(options))
    tidy = tidied(opened)
    has_midnights = any(name in tidy.rows for name in DAY_ENDS.values())
    counts = [hour_counts(tidy.rows)] if has_midnights else []
    opened.learned["dated"] = dated_variables(counts, opened.options)
    return validated(tidy, opened)


def open_input(source: Source, kind: str, options: ReadOptions) -> Opened:
    """`open_source`, after which no result may be written over the source."""
    opened = open_source(source, kind, options)
    if isinstance(source, str | os.PathLike):
        note_source(Path(source), opened.learned.get("recipe"))
    return opened


def note_source(place: Path, recipe: dict[str, Any] | None) -> None:
    """Of a recipe's folder, only the files that it names are inputs."""
    if recipe is None:
        return note_input(place)
    from forewarn.events.recipes.schema import load_recipe

    for name in load_recipe(recipe).files():
        note_input((place if place.is_dir() else place.parent) / name)


def tidied(opened: Opened, clock: Clock | None = None) -> Tidy:
    """Every table's rows in the event columns. The raw tables are let go."""
    layouts = [lay_out(table, own) for table, own in opened.tables]
    opened.tables.clear()
    times = [column for layout in layouts for column in layout.times.values()]
    clock, learned = clock or shared_clock(times, opened.options), opened.learned
    learned |= clock_facts(clock)
    if len(orders := {column.order for column in times if column.order}) == 1:
        learned["time_format"] = orders.pop()
    parts = [event_rows(layout, clock, learned) for layout in layouts]
    return Tidy(stacked(parts), clock, all("text" in layout.table.frame for layout in layouts))


def validated(tidy: Tidy, opened: Opened) -> Events:
    """The rows that can be used, having said which could not."""
    name, given, skipped, learned = opened.name, opened.options, opened.skipped, opened.learned
    rows = screened(tidy.rows, given, skipped, learned)
    if rows.is_empty():
        raise ForewarnError(
            f"{name} has no usable row. Skipped {by_reason(skipped)}."
            if skipped
            else f"{name} has no rows."
        )
    _check_listed(rows, name, given)
    if "text" in rows and not tidy.converted:
        point_out_near_numbers(rows, learned["measured"])
    report_skipped(name, skipped)
    order = [name for name in _FIRST if name in rows]
    rows = rows[order + [name for name in rows.columns if name not in _FIRST]]
    return Events(rows, tidy.clock, name, to_remember(given, learned), dict(skipped))


def _check_listed(rows: pl.DataFrame, source: str, options: ReadOptions) -> None:
    if wanted := options.get("text_variables"):
        names = names_of(rows["variable"])
        found = {folded(name) for name in (*names, *names.str.replace(UNIT, ""))}
        if lacking := [name for name in wanted if folded(name) not in found]:
            raise ForewarnError(
                f"{source} has no variable {lacking[0]!r}. It has: {some_of(names, 20)}. "
                "Check --text-variables."
            )


def stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    if len(parts) == 1:
        return parts[0]
    rows = pl.concat(
        on_shared_names(on_shared_names(parts, "entity"), "variable"), how="diagonal_relaxed"
    )
    return rows.with_columns(pl.col("offset").fill_null(0)) if "offset" in rows else rows
