"""The periods in which entities are at risk, and the regular moments within them."""

from typing import Final, NamedTuple, cast

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.errors import LimitError
from forewarn.events import Events, known_at
from forewarn.states.instances import entity_codes, last_times

MOST_POINTS = 200_000_000
VISIT: Final = "visit"  # in place of a step: each moment at which an entity has rows
_LONG = 10  # times a horizon or a step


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
    first = _moments(events).group_by("entity").agg(start=pl.col("time").min()).collect()
    table = first.cast({"entity": pl.String}).join(last_times(events), on="entity")
    return _sorted(table.with_columns(end="time", closed=False, since=pl.lit(-FOREVER)), events)


def stays_of(table: pl.DataFrame, events: Events) -> Periods:
    """A stay with no end lasts until the next, or the last event. Stays that overlap are one."""
    following = pl.col("start").shift(-1).over("entity")
    end = pl.max_horizontal("start", pl.coalesce("end", following, "time"))
    # An end far beyond all the data is a placeholder, and must not swallow the stays that follow.
    until = events.known_until or 0
    far = (pl.col("end") - until > until - pl.col("start")) & (following < pl.col("end"))
    table = (
        table.join(last_times(events), on="entity", how="left")
        .sort("entity", "start", "end")
        .with_columns(end=pl.when(far & (following <= until)).then(None).otherwise("end"))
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


def _moments(events: Events) -> pl.LazyFrame:
    """The `entity` of each timed row, and the `time` at which it became known."""
    timed = events.rows.lazy().filter(pl.col("time").is_not_null())
    return timed.select("entity", time=known_at(events.rows))


def record_lengths(events: Events) -> pl.Series:
    """Each entity's record without its longest gap, which one wrong date would make."""
    gaps = pl.col("time").unique().sort().diff().drop_nulls()
    lengths = _moments(events).group_by("entity").agg(length=gaps.sum() - gaps.max())
    return lengths.collect()["length"]


def longest_silence(lengths: pl.Series, horizon: int, every: int) -> int:
    """How long an entity may have no rows and still be under observation: a few usual records."""
    usual = cast(float | None, lengths.filter(lengths > 0).median())
    return FOREVER if usual is None else max(3 * int(usual), _LONG * max(horizon, every))


def observed(periods: Periods, events: Events, silence: int, *, lone_rows: bool) -> Periods:
    """The periods in pieces, without the stretches of more than `silence` that have no rows.

    So a wrong date, a date of birth or a placeholder for an end adds no years at risk. A piece that
    is one moment of a period with longer pieces stays only if it has rows and `lone_rows` is set.
    """
    silence = min(silence, FOREVER)
    long = periods.end - periods.start > silence
    if not long.any():
        return periods
    time, row = pl.col("time"), pl.col("is_row")
    table = pl.DataFrame(periods._asdict()).with_row_index("period")
    rows = _moments(events).with_columns(pl.col("entity").to_physical().cast(pl.Int32))
    spans = table.lazy().filter(long)
    inside = rows.join(spans, on="entity").filter(time.is_between("start", "end"))
    marks = pl.concat(
        [
            inside.select("period", "time", is_row=True),
            spans.select("period", time="start", is_row=False),
            spans.select("period", time="end", is_row=False),
        ]
    )
    pieces = (
        marks.sort("period", "time")
        .group_by("period", piece=(time.diff() > silence).fill_null(False).cum_sum())
        .agg(row.any(), first=time.min(), last=time.max())
    )
    lasts = pl.col("last") > pl.col("first")
    # Each period keeps its best kind of piece: one that lasts, or has rows, or else its start.
    earliest = pl.col("first") == pl.col("first").min().over("period")
    rank = pl.when(lasts | (row & lone_rows)).then(3).when(row).then(2).otherwise(earliest)
    pieces = pieces.with_columns(rank=rank).filter(
        pl.col("rank") == pl.col("rank").max().over("period")
    )
    table = table.join(pieces.collect(), on="period", how="left").with_columns(
        start=pl.coalesce("first", "start"),
        end=pl.coalesce("last", "end"),
        closed=pl.col("closed") & (pl.coalesce("last", "end") == pl.col("end")),
    )
    names, *columns = table.sort("period", "start").select(Periods._fields)
    return Periods(names, *(column.to_numpy() for column in columns))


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


def visits(periods: Periods, events: Events) -> tuple[np.ndarray, np.ndarray]:
    """As `grid`, at each moment of a period at which rows became known."""
    rows = _moments(events).with_columns(pl.col("entity").to_physical().cast(pl.Int32)).unique()
    spans = pl.LazyFrame(periods._asdict()).with_row_index("period")
    found = rows.sort("entity", "time").join_asof(
        spans, left_on="time", right_on="start", by="entity", check_sortedness=False
    )
    period, time = found.filter(pl.col("time") <= pl.col("end")).select("period", "time").collect()
    return period.cast(pl.Int64).to_numpy(), time.to_numpy()


def check_not_too_many(points: float) -> None:
    if points > MOST_POINTS:
        raise LimitError(
            f"`every=` would make {points:,.0f} points or more, and the limit is {MOST_POINTS:,}. "
            "Give a longer step, or bound the time at risk with `stays=`.",
            limit=MOST_POINTS,
        )
