"""What a batch must satisfy, beyond being readable, before it is stored."""

import json
from dataclasses import replace
from sqlite3 import Connection
from typing import cast

import polars as pl

from forewarn.base.clock import Clock
from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions
from forewarn.events.batch import Format, batch_table, read_batch
from forewarn.events.raw import RawTable
from forewarn.risk.compatibility import check_clock, twins_of
from forewarn.service.engine.clock import AHEAD, Feed
from forewarn.service.engine.scoring import Scorer
from forewarn.service.store.database import tuples

MOST_ROWS = 200_000
LONGEST_NAME, LONGEST_TEXT = 500, 10_000  # characters


def table_of(content: bytes, form: Format, feed: Feed) -> RawTable:
    # Counted before parsing, which is what a huge batch would make costly.
    if content.count(b"{" if form == "json" else b"\n") > MOST_ROWS + 1:
        raise ForewarnError(f"The batch is past the limit of {MOST_ROWS:,} rows. Split it.")
    return batch_table(content, form, feed.reading)


def admitted(
    db: Connection, content: bytes, form: Format, feed: Feed, scorer: Scorer | None
) -> Events | None:
    """None for a batch with no rows, which a feed may send when it has nothing to say."""
    table, reading = table_of(content, form, feed), feed.reading
    if table.frame.is_empty():
        return None
    if form == "json":  # whose numbers have one spelling, whatever the site's files use
        reading = cast(ReadOptions, {**reading, "decimal": "."})
    if "variables" not in reading["remembered"]:
        names = [name for (name,) in tuples(db, "SELECT name FROM variables")]
        remembered = {**reading["remembered"], "variables": names}
        reading = cast(ReadOptions, {**reading, "remembered": remembered})
    events = read_batch(table, reading)
    _check_lengths(events, table)
    if scorer:
        _check_units(events, scorer)
    if any(events.rows[name].count() for name in ("time", "available") if name in events.rows):
        if feed.clock:
            _check_same_clock(feed.clock, events.clock, table)
        elif scorer:
            check_clock(scorer.file, events)
        _check_not_ahead(events, replace(feed, clock=events.clock), table)
    return events


def _check_same_clock(ours: Clock, theirs: Clock, table: RawTable) -> None:
    now, earlier = (
        "plain numbers" if own.kind == "number"
        else f"timestamps {'with' if own.timezone else 'without'} a zone"
        for own in (theirs, ours)
    )  # fmt: skip
    if now != earlier:
        raise ForewarnError(
            f"{table.name} has time as {now}, and earlier rows had {earlier}. Send them all alike."
        )


def _check_not_ahead(events: Events, feed: Feed, table: RawTable) -> None:
    """One row from the future would move its entity's present, and hide all that follows."""
    if feed.by_wall and (ahead := events.rows["time"] > feed.wall_now() + AHEAD).any():
        raise ForewarnError(
            f"{_where(ahead, events, table)}: {feed.words(events.rows['time'].filter(ahead)[0])} "
            f"is in the future; here it is {feed.words(feed.wall_now())}. Correct it, give its "
            "time zone, or start the monitor with --clock feed."
        )


def _check_lengths(events: Events, table: RawTable) -> None:
    for name, most in [
        ("entity", LONGEST_NAME),
        ("variable", LONGEST_NAME),
        ("text", LONGEST_TEXT),
    ]:
        if (
            name in events.rows
            and (long := events.rows[name].cast(pl.String).str.len_chars() > most).any()
        ):
            raise ForewarnError(
                f"{_where(long, events, table)}: the {name} is past the limit of {most:,} "
                "characters. Shorten it."
            )


def _check_units(events: Events, scorer: Scorer) -> None:
    """The model would pass over a reading in another unit, and give a risk without it."""
    twins = twins_of(set(scorer.packing.variables), events.variables)
    if strange := [name for name in twins if name not in scorer.file.twins]:
        needed = twins_of({strange[0]}, scorer.packing.variables)[0]
        raise ForewarnError(
            f"The model needs {needed!r}, and the batch has {strange[0]!r} in its place. "
            "Convert or rename it."
        )


def _where(bad: pl.Series, events: Events, table: RawTable) -> str:
    """Rows keep their places unless some were skipped or the table was wide."""
    row = bad.arg_true()[0]
    if events.rows.height == table.frame.height and not events.skipped:
        return table.where(row)
    return f"{table.name}, entity {events.rows['entity'][row][:60]!r}"


def warn_of_lacking_stays(db: Connection, entities: list[int]) -> None:
    names = tuples(
        db,
        """SELECT name FROM entities e WHERE id IN (SELECT value FROM json_each(?))
           AND NOT EXISTS (SELECT 1 FROM stays WHERE entity = e.id)""",
        json.dumps(entities),
    )
    if names:
        log.warning(
            "The model uses the time since a stay began, and none has for "
            f"{some_of(name for (name,) in names)}. Send stays to /api/stays."
        )
