"""The periods in which entities are at risk, and the regular moments within them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.errors import ForewarnError
from forewarn.events import Events
from forewarn.states.instances import entity_codes, last_times

MOST_POINTS = 200_000_000


class Periods(NamedTuple):
    """In order of entity and start."""

    names: pl.Series
    entity: np.ndarray
    start: np.ndarray
    end: np.ndarray
    closed: np.ndarray  # the end is a discharge, and not just where the records stop
    since: np.ndarray  # earlier outcomes are no part of it
    recorded: np.ndarray  # whether its entity has events


def periods_of(events: Events) -> Periods:
    """Each entity from its first event to its last."""
    known = [name for name in ("time", "available") if name in events.rows.columns]
    timed = events.rows.filter(pl.col("time").is_not_null())
    first = timed.group_by("entity").agg(start=pl.max_horizontal(known).min())
    table = first.cast({"entity": pl.String}).join(last_times(events), on="entity")
    return _sorted(table.with_columns(end="time", closed=False, since=pl.lit(-FOREVER)), events)


def stays_of(table: pl.DataFrame, events: Events) -> Periods:
    """A stay with no end lasts until the next, or the last event. Stays that overlap are one."""
    following = pl.col("start").shift(-1).over("entity")
    end = pl.max_horizontal("start", pl.coalesce("end", following, "time"))
    table = (
        table.join(last_times(events), on="entity", how="left")
        .sort("entity", "start", "end")
        .with_columns(end=end, closed=pl.coalesce("end", following).is_not_null())
    )
    apart = (pl.col("start") >= pl.col("end").cum_max().shift().over("entity")).fill_null(True)
    merged = table.group_by("entity", stay=apart.cum_sum()).agg(
        pl.col("start").min(), pl.col("end").max(), pl.col("closed").all()
    )
    return _sorted(merged.with_columns(since="start"), events)


def _sorted(table: pl.DataFrame, events: Events) -> Periods:
    codes = entity_codes(events, table["entity"])
    table = table.with_columns(code=codes, recorded=codes < len(events.entities)).sort(
        "code", "start", "end"
    )
    columns = (
        table[name].to_numpy() for name in ("code", "start", "end", "closed", "since", "recorded")
    )
    return Periods(table["entity"], *columns)


def grid(periods: Periods, every: int) -> tuple[np.ndarray, np.ndarray]:
    """Each period's start and every step after it: the period's number, and the time."""
    # Where one stay begins as another ends, the moment belongs to the new one.
    shared = (np.diff(periods.entity) == 0) & (periods.start[1:] == periods.end[:-1])
    counts = (
        periods.end - np.append(shared, False)[: len(periods.end)] - periods.start
    ) // every + 1
    check_not_too_many(counts.sum(dtype=float))
    period = np.repeat(np.arange(len(counts)), counts)
    steps = np.arange(len(period)) - (np.cumsum(counts) - counts)[period]
    return period, periods.start[period] + steps * every


def check_not_too_many(points: float) -> None:
    if points > MOST_POINTS:
        raise ForewarnError(
            f"--every would make {points:,.0f} points or more, and the limit is {MOST_POINTS:,}. "
            "Give a longer step, or bound the time at risk with --stays."
        )
