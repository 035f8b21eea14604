"""Validating a batch of events, and turning it into the store's rows."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.errors import DataError, LimitError
from forewarn.changes.log.history import DAY
from forewarn.events import Events, ReadOptions, known_at
from forewarn.events.batch import read_batch
from forewarn.events.raw import RawTable
from forewarn.risk.compatibility import check_clock
from forewarn.service import store
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.scoring import Deployment

_MAX_CHARACTERS = {"entity": 500, "variable": 500, "text": 10_000}
_OPTIONAL = {"text": pl.String, "end": pl.Int64, "available": pl.Int64}


def validate(
    db: store.Connection,
    table: RawTable,
    options: ReadOptions,
    feed: Feed,
    deployment: Deployment | None,
) -> Events:
    """Read a batch, or refuse all of it and name the row at fault."""
    if "variables" not in options["remembered"]:  # so that names keep their first spelling
        remembered = {**options["remembered"], "variables": store.events.variable_names(db)}
        options = cast(ReadOptions, {**options, "remembered": remembered})
    events = read_batch(table, options)
    _check_lengths(events, table)
    if deployment:
        deployment.check_units(events)
    if any(events.rows[name].count() for name in ("time", "available") if name in events.rows):
        if feed.clock:
            _check_same_clock(feed.clock, events.clock, table)
        elif deployment:
            check_clock(deployment.file, events)
        _check_not_future(events, replace(feed, clock=events.clock), table)
    return events


def to_rows(db: store.Connection, events: Events, feed: Feed) -> pl.DataFrame:
    """The columns of the table `events`, sorted by its key, with `seq` counted from 0.

    There are two more, null for fixed facts: when each row became `known`, and on which `day`.
    """
    entities = pl.Series("entity", store.ids_of(db, "entities", events.entities.to_list()))
    variables = pl.Series("variable", store.ids_of(db, "variables", events.variables.to_list()))
    rows = events.rows
    rows = rows.with_columns(
        entities.gather(rows["entity"].to_physical()),
        variables.gather(rows["variable"].to_physical()),
        *(pl.lit(None, dtype).alias(name) for name, dtype in _OPTIONAL.items() if name not in rows),
        seq=np.arange(rows.height),
    )
    timed = pl.col("time").is_not_null()
    rows = rows.with_columns(known=pl.when(timed).then(known_at(rows)))
    # An event counts toward the day on which it became known, as in `changes `live=``.
    as_known = replace(events, rows=rows.with_columns(time="known"))
    offset = (as_known.wall_time() - pl.col("time")).fill_null(0) // TICKS
    day = feed.calendar.wall(as_known) // DAY if feed.calendar else pl.lit(None, pl.Int64)
    rows = rows.with_columns(as_known.rows.select(utc_offset=offset, day=day).to_dict().values())
    return rows.with_columns(pl.col("time").fill_null(store.NO_TIME)).sort("entity", "time", "seq")


def _check_same_clock(established: Clock, given: Clock, table: RawTable) -> None:
    now, earlier = (
        "plain numbers" if clock.kind == "number"
        else f"timestamps {'with' if clock.timezone else 'without'} a zone"
        for clock in (given, established)
    )  # fmt: skip
    if now != earlier:
        raise DataError(
            f"{table.name} has time as {now}, and earlier rows had {earlier}. Send them all alike."
        )


def _check_not_future(events: Events, feed: Feed, table: RawTable) -> None:
    """A row from the future would be its entity's latest, and hide the rows that follow it."""
    if feed.by_wall and (future := events.rows["time"] > feed.latest_allowed()).any():
        given, now = map(feed.format, [events.rows["time"].filter(future)[0], feed.wall_now()])
        raise DataError(
            f"{_where(future, events, table)}: {given} is in the future; here it is {now}. "
            'Correct it, give its time zone, or start the monitor with `clock="feed"`.'
        )


def _check_lengths(events: Events, table: RawTable) -> None:
    for name, limit in _MAX_CHARACTERS.items():
        if (texts := events.rows.get_column(name, default=None)) is None:
            continue
        if (too_long := texts.cast(pl.String).str.len_chars() > limit).any():
            raise LimitError(
                f"{_where(too_long, events, table)}: the {name} is past the limit of {limit:,} "
                "characters. Shorten it.",
                limit=limit,
            )


def _where(bad: pl.Series, events: Events, table: RawTable) -> str:
    """The first bad row, or its entity if skipped rows or a wide table changed the numbering."""
    row = bad.arg_true()[0]
    if events.rows.height == table.frame.height and not events.skipped:
        return table.where(row)
    return f"{table.name}, entity {events.rows['entity'][row][:60]!r}"
