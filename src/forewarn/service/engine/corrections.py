"""Corrections as they arrive: a reading that is sent again with another value."""

from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, in_units
from forewarn.events.standards.revisions import WITHDRAWN
from forewarn.service import store
from forewarn.service.engine import evidence
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.models import Models


def applied(
    db: store.Connection, rows: pl.DataFrame, lasts: dict[int, int], feed: Feed, models: Models
) -> pl.DataFrame:
    """A batch from `intake.to_rows`, having marked the alarms whose evidence it corrects.

    `lasts` has the time of each entity's latest stored row.

    A feed with timestamps seldom says when a number was corrected. It is given an `available`
    a second after its entity's latest row, so it counts at once and is not taken for fresh data.
    Plain numbers are often whole hours, in which two readings are no correction.
    """
    entities, times, variables = (rows[name].to_numpy() for name in ("entity", "time", "variable"))
    last = np.array([lasts.get(entity, store.NO_TIME) for entity in entities.tolist()])
    is_late = (times <= last) & (times > store.NO_TIME) & np.isin(variables, models.variable_ids)
    keys = np.stack([rows["seq"].to_numpy(), entities, times, variables], 1)[is_late]
    if not len(keys) or not (stored := store.events.at_same_times(db, keys.tolist())):
        return rows
    late = rows.filter(is_late)
    arrived, stamps = late.rows_by_key("seq", named=True, unique=True), {}
    for seq, group in groupby(
        sorted(stored, key=lambda row: row["new_seq"]), lambda row: row["new_seq"]
    ):
        new, earlier = arrived[seq], list(group)
        old = earlier[-1]
        is_new_number = new["value"] not in (None, *(row["value"] for row in earlier))
        # An original may also arrive after its correction, and must not replace that.
        follows_original = new["available"] is None and any(
            row["available"] is None for row in earlier
        )
        if follows_original and is_new_number and feed.no_events.clock.kind == "timestamp":
            new["known"] = stamps[seq] = lasts[new["entity"]] + TICKS
        if new["known"] > old["known"] and _written(new) != _written(old):
            _mark_alarms(db, feed, models, old, _written(new), since=earlier[0]["known"])
            for model in models if new["value"] is None else ():
                model.cache.take(new["entity"])  # readings that were trimmed may count again
    stamp = pl.col("seq").replace_strict(stamps, default=None, return_dtype=pl.Int64)
    return rows.with_columns(
        stamp.fill_null(pl.col(name)).alias(name) for name in ("available", "known")
    )


def _written(row: Any) -> str:
    return row["text"] or "empty" if row["value"] is None else f"{row['value']:.10g}"


def _mark_alarms(
    db: store.Connection, feed: Feed, models: Models, old: store.Row, value: str, since: int
) -> None:
    (variable,) = store.events.variable_names(db, [old["variable"]])
    evidence.keep_for(db, models, feed, old["entity"])
    for item, moment, facts in store.inbox.alarms_since(db, old["entity"], since):
        parts = [*facts.get("rows", []), *facts["patterns"]]
        readings = {(one["variable"], one["age"]) for part in parts for one in part["readings"]}
        age = in_units(moment - old["time"])
        if any((name, age) in readings for name in models.resting_on(variable)):
            when = feed.format(old["time"])
            now = value if value == WITHDRAWN else f"corrected to {value}"
            was = "recorded" if _written(old) == "empty" else _written(old)
            words = f"{variable} at {when} was {was}, and is {now}."
            store.inbox.mark_corrected(db, item, words)
