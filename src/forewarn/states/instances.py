"""Instances: entities at moments, in the order that kernels sweep them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.events import Events

_MOST_CELLS = 1_000_000  # instances times columns in one chunk
_LEAST, _CHUNKS = 500, 8  # a small job is cut finer, so that every core has work


class Instances(NamedTuple):
    """Two (instances,) arrays, sorted by entity and then time."""

    entity: np.ndarray  # a code of the events; larger ones have no events
    now: np.ndarray  # ticks

    def take(self, chosen: np.ndarray | slice) -> "Instances":
        """Contiguous, or kernels would be compiled again for a slice with a step."""
        return Instances(*(np.ascontiguousarray(column[chosen]) for column in self))

    def last_of_each(self) -> "Instances":
        return self.take(np.diff(self.entity, append=-1) != 0)

    def chunks(self, columns: int) -> list["Instances"]:
        """Consecutive pieces that each hold `columns` numbers an instance in little memory."""
        size = max(_LEAST, min(_MOST_CELLS // max(columns, 1), -(-len(self.now) // _CHUNKS)))
        return [self.take(slice(i, i + size)) for i in range(0, max(len(self.now), 1), size)]


def entity_codes(events: Events, names: pl.Series) -> np.ndarray:
    """The events' code for each name. Names with no events get further codes of their own."""
    codes = names.cast(events.rows["entity"].dtype, strict=False).to_physical().cast(pl.Int32)
    if codes.has_nulls():
        codes = codes.fill_null(names.rank("dense").cast(pl.Int32) + len(events.entities))
    return codes.to_numpy().copy()


def instances_at(events: Events, points: pl.DataFrame) -> tuple[Instances, np.ndarray]:
    """The instances of an `entity, time` table, and the table's row for each of them."""
    entity, now = entity_codes(events, points["entity"]), points["time"].to_numpy()
    order = entity.argsort(kind="stable")  # which will do if each entity's times rise already
    if ((np.diff(now[order]) < 0) & (np.diff(entity[order]) == 0)).any():
        order = np.lexsort((now, entity))
    return Instances(entity[order], now[order]), order


def last_times(events: Events, *, planned_ends: bool = False) -> pl.DataFrame:
    """Each entity at the last moment that its rows mention.

    An end past everything else in the table is a plan or a placeholder, and counts only that far.
    """
    rows = events.rows
    moments = filled(rows["time"], -FOREVER)
    if "available" in rows.columns:
        moments = np.maximum(moments, filled(rows["available"], -FOREVER))
    if "end" in rows.columns:
        ends = filled(rows["end"], -FOREVER)
        if not planned_ends and (latest := events.known_until) is not None:
            ends = np.minimum(ends, latest)
        moments = np.maximum(moments, ends)
    last = np.full(len(events.entities), -FOREVER - 1)
    np.maximum.at(last, rows["entity"].to_physical().to_numpy(), moments)
    # An entity with fixed facts alone looks the same at any time.
    if (timeless := last == -FOREVER).any():
        last[timeless] = events.known_until or 0
    table = pl.DataFrame([events.entities, pl.Series("time", last)])
    return table if (has_rows := last >= -FOREVER).all() else table.filter(has_rows)


def filled(ticks: pl.Series, null: int) -> np.ndarray:
    return (ticks.fill_null(null) if ticks.has_nulls() else ticks).to_numpy()
