"""Validating a batch of events, and turning it into the store's rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.errors import DataError, LimitError
from forewarn.base.progress import log
from forewarn.changes.log.history import DAY
from forewarn.events import Events, ReadOptions, Source, read_times
from forewarn.events.batch import read_batch
from forewarn.events.options import checked, remembering
from forewarn.events.parsing.columns import find, with_roles
from forewarn.events.parsing.names import as_names
from forewarn.events.raw import RawTable
from forewarn.events.read import open_input
from forewarn.report.page import for_any_reader
from forewarn.risk.compatibility import check_clock
from forewarn.service import store
from forewarn.service.engine.bad_rows import read_good_rows
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.model_checks import Fault
from forewarn.service.engine.models import Models
from forewarn.service.store.columns import NO_TIME, nullable, ticks
from forewarn.service.store.rejected import BadRow

_MAX_CHARACTERS = {"entity": 500, "variable": 500, "text": 10_000}
_ROLES = {"entity", "time", "variable", "value", "text", "end", "available", "offset"}
_CELLS = {"value": pl.Float64, "text": pl.String, "end": pl.Int64, "available": pl.Int64}


def validate(
    db: store.Connection,
    table: RawTable,
    options: ReadOptions,
    feed: Feed,
    models: Models,
    keep_aside: bool,
) -> tuple[Events | None, list[BadRow]]:
    """The good rows, if any, and the bad. Without `keep_aside`, a bad row refuses the batch."""
    # A name is spelled as the models have it, and else as it first came.
    trained = options["remembered"].get("variables")
    spellings = [*(trained or ()), *models.variables]
    spellings += store.events.variable_names(db) if trained is None else []
    options = remembering(options, {"variables": list(dict.fromkeys(spellings))})
    events, bad = read_good_rows(table, options) if keep_aside else (read_batch(table, options), [])
    if events is None:
        return None, bad
    if any(events.rows[name].count() for name in ("time", "available") if name in events.rows):
        if feed.clock:
            _check_same_clock(feed.clock, events.clock, table)
        else:
            for deployment in models:
                check_clock(deployment.file, events)
    while fault := _first_fault(events, replace(feed, clock=events.clock), models):
        rows, error = fault
        if not keep_aside:
            error.args = (f"{_where(rows, events, table)}: {error}",)
            raise error
        faulty = replace(events, rows=events.rows.filter(rows)).to_frame()
        bad += [
            BadRow(cells["entity"], for_any_reader(str(error)), cells)
            for cells in faulty.to_dicts()
        ]
        if (good := events.rows.filter(~rows)).is_empty():
            return None, bad
        names = (
            as_names(good[name].cast(pl.String)).alias(name) for name in ("entity", "variable")
        )
        events = replace(events, rows=good.with_columns(names))
    for name, meant in models.misspellings(events.variables.to_list()).items():
        log.warning(f"The model does not use {name!r}. Is it a misspelling of {meant!r}?")
    return events, bad


def _first_fault(events: Events, feed: Feed, models: Models) -> Fault | None:
    """A shadow refuses nothing, and a live model nothing that another live one needs."""
    needed = set[str]().union(*(each.checks.used for each in models.live))
    faults = chain(_faults(events, feed), *(m.checks.faults(events, needed) for m in models.live))
    return next(((rows.fill_null(False), error) for rows, error in faults if rows.any()), None)


def _faults(events: Events, feed: Feed) -> Iterator[Fault]:
    for name, limit in _MAX_CHARACTERS.items():
        names = {"entity": events.entities, "variable": events.variables}.get(name)
        if name in events.rows and (names is None or max(map(len, names.to_list())) > limit):
            message = f"The {name} is past the limit of {limit:,} characters. Shorten it."
            too_long = events.rows[name].cast(pl.String).str.len_chars() > limit
            yield too_long, LimitError(message, limit=limit)
    # A row from the future would be its entity's latest, and hide the rows that follow it.
    if feed.by_wall and (future := ticks(events.rows, "time") > feed.latest_allowed()).any():
        message = (
            f"The time is in the future; here it is {feed.format(feed.wall_now())}. "
            'Correct it, give its time zone, or start the monitor with `clock="feed"`.'
        )
        yield pl.Series(future), DataError(message)


def read_stays(source: Source, events: Events, options: ReadOptions) -> pl.DataFrame:
    """Stays with any ward and bed. Those that are all open need no column for their ends."""
    table = open_input(source, "stays", checked(options)).tables[0][0]
    if isinstance(source, RawTable) and not with_roles(table, ["end"], options):
        source = source.having(source.frame.with_columns(end=pl.lit(None, pl.String)))
    place = [name for name in store.stays.PLACE if find(table, name)]
    return read_times(source, events, "stays", place, **options)


def to_rows(db: store.Connection, events: Events, feed: Feed) -> pl.DataFrame:
    """The columns of the table `events`, sorted by its key, with `seq` counted from 0.

    There are two more, null for fixed facts: when each row became `known`, and on which `day`.
    """
    rows, times = events.rows, ticks(events.rows, "time")
    entity_ids = np.array(store.ids_of(db, "entities", events.entities.to_list()))
    variable_ids = np.array(store.ids_of(db, "variables", events.variables.to_list()))
    entities = entity_ids[rows["entity"].to_physical().to_numpy()]
    variables = variable_ids[rows["variable"].to_physical().to_numpy()]
    known = nullable(
        "known", np.where(times > NO_TIME, np.maximum(times, ticks(rows, "available")), times)
    )
    # An event counts toward the day on which it became known, as in `changes --live`.
    offsets = [rows["offset"]] if "offset" in rows.columns else []
    as_known = replace(events, rows=pl.DataFrame([known.alias("time"), *offsets]))
    day = feed.calendar.wall(as_known) // DAY if feed.calendar else pl.lit(None, pl.Int64)
    local = as_known.rows.select(wall=as_known.wall_time(), day=day)
    stored = pl.DataFrame(
        [
            pl.Series("entity", entities),
            pl.Series("time", times),
            pl.Series("seq", np.arange(rows.height)),
            pl.Series("variable", variables),
            pl.Series("utc_offset", (ticks(local, "wall") - ticks(as_known.rows, "time")) // TICKS),
            *(_or_nulls(rows, name, dtype) for name, dtype in _CELLS.items()),
            _attributes(rows),
            known,
            local["day"],
        ]
    )
    order = np.lexsort((times, entities))
    return stored if (np.diff(order) == 1).all() else stored[order]


def _or_nulls(rows: pl.DataFrame, name: str, dtype: type[pl.DataType]) -> pl.Series:
    return rows[name] if name in rows.columns else pl.Series(name, [None] * rows.height, dtype)


def _attributes(rows: pl.DataFrame) -> pl.Series:
    """Each row's further cells, as JSON."""
    if not (names := [name for name in rows.columns if name not in _ROLES]):
        return _or_nulls(rows, "attributes", pl.String)
    cells = [pl.nth(rows.get_column_index(name)) for name in names]
    has_any = pl.any_horizontal(cell.is_not_null() for cell in cells)
    return rows.select(attributes=pl.when(has_any).then(pl.struct(cells).struct.json_encode()))[
        :, 0
    ]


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


def _where(bad: pl.Series, events: Events, table: RawTable) -> str:
    """The first bad row, or its entity if skipped rows or a wide table changed the numbering."""
    row = bad.arg_true()[0]
    if events.rows.height == table.frame.height and not events.skipped:
        return table.where(row)
    return f"{table.name}, entity {events.rows['entity'][row][:60]!r}"
