"""Rows from the future. One would hide its entity's later rows, and make all others seem silent.

They are kept aside. By the wall clock, a result is stored once its `available` has come. By the
feed's clock nothing tells a wrong date from a real gap but the rows that follow, so a row far
ahead is stored once others bear it out.
"""

from typing import Any, cast

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.service import store
from forewarn.service.engine.clock import Feed
from forewarn.service.store.rejected import BadRow

ROW = {
    "entity": pl.Int64, "time": pl.Int64, "variable": pl.Int64, "value": pl.Float64,
    "text": pl.String, "end": pl.Int64, "available": pl.Int64, "known": pl.Int64,
    "utc_offset": pl.Int64, "day": pl.Int64, "attributes": pl.String,
}  # fmt: skip
_BUSY = 3  # entities reporting, among which a gap of the usual limit is already unlikely
_ENTITIES, _TIMES = 2, 3  # either number, close together, bears out a jump of the feed's clock


def by_feed(
    db: store.Connection, rows: pl.DataFrame, latest: int | None, usual: int, longest: int
) -> tuple[int, list[dict[str, Any]]]:
    """The time after which rows are in the future, and the waiting rows that are now borne out.

    A busy feed has no gap longer than `usual`, and no feed one longer than `longest`.
    """
    newest = cast(int | None, rows["known"].max())
    if newest is None or (latest is not None and newest <= latest + usual):
        return FOREVER, []
    busy = latest is not None and store.entities.count_reporting(db, latest - usual) >= _BUSY
    if latest is None:
        latest = cast(int, rows["known"].min())
    leap = usual if busy else longest
    ahead = rows.filter(pl.col("known") > latest).select("known", "entity").unique().rows()
    points = [(latest, -1), *sorted([*ahead, *store.rejected.waiting(db, latest + leap)])]
    times, entities = np.array(points).T
    reached = np.flatnonzero(np.diff(times, append=FOREVER) > leap)[0] + 1
    limit = times[reached - 1]
    gaps = np.flatnonzero(np.diff(times[reached:]) > longest) + 1
    for run in np.split(np.arange(reached, len(times)), gaps):
        if len(set(entities[run])) >= _ENTITIES or len(set(times[run])) >= _TIMES:
            limit = times[run[-1]]
    return int(limit), store.rejected.take(db, latest + leap, int(limit))


def keep_aside(db: store.Connection, rows: pl.DataFrame, feed: Feed, now: int | None) -> None:
    ids = rows["entity"].unique().to_list()
    names = {entity["id"]: entity["name"] for entity in store.entities.with_ids(db, ids)}
    reason = (
        "It is far ahead of the feed's other rows. It is stored if more rows bear out its time."
    )
    if feed.by_wall:
        reason = "It is available only in the future, and is stored then."
    if now is not None:
        reason += f" It came at {feed.format(now)}."
    bad = []
    for event in rows.select(*ROW).to_dicts():
        ticks = [None if event["time"] == store.NO_TIME else event["time"], event["available"]]
        time, available = feed.restore(ticks)
        cells = {
            "entity": names[event["entity"]],
            "time": time,
            "variable": store.events.variable_names(db, [event["variable"]])[0],
            "value": event["text"] if event["value"] is None else event["value"],
            "available": available,
        }
        bad.append(BadRow(cells["entity"], reason, cells, event))
    store.rejected.add(db, bad)


def joined(waited: list[dict[str, Any]], rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """Rows that have waited and those of a batch, as one batch from `intake.to_rows`."""
    parts = [pl.DataFrame(waited, ROW), *([] if rows is None else [rows.sort("seq").select(*ROW)])]
    return (
        pl.concat(parts, how="vertical_relaxed").with_row_index("seq").sort("entity", "time", "seq")
    )
