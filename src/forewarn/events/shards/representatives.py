"""A few real rows that stand for many, so that checks made for a whole table run on a large one."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.events.table import Events
from forewarn.events.tidying.rows import RESERVED
from forewarn.events.tidying.screening import screening_keys
from forewarn.events.tidying.variables import WEIGHT

_ANYONE = pl.Enum(["anyone"])


@dataclass(frozen=True)
class Outline(Events):
    """Representative rows as events. They have the whole table's columns, variables and extremes
    of time. `entities` and `row_count` are the whole's too, but the rows name no real entity."""

    names: pl.Series = field(default_factory=pl.Series)
    count: int = 0

    @classmethod
    def from_sample(cls, events: Events, names: pl.Series) -> "Outline":
        return cls(
            events.rows.drop(WEIGHT), events.clock, events.source, events.reading, events.skipped,
            names=names, count=int(events.rows[WEIGHT].sum()),
        )  # fmt: skip

    def without_rows(self) -> Events:
        shared = self.clock, self.source, self.reading, self.skipped, self.known_until
        return Events(self.rows.clear(), *shared)

    @property
    def entities(self) -> pl.Series:
        return self.names

    @property
    def row_count(self) -> int:
        return self.count


def representatives(rows: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """Of each set of rows that screening cannot tell apart, those at its extremes.

    The first one's weight is the size of the set, so results can be stacked and reduced again.
    """
    attributes = [name for name in rows.columns if name not in (*RESERVED, WEIGHT)]
    keys = [pl.col(name) for name in ("variable", "unit") if name in rows]
    if flags := screening_keys(rows):
        bits = (flag.fill_null(False).cast(pl.UInt32) * 2**i for i, flag in enumerate(flags))
        keys.append(pl.sum_horizontal(bits))
    times = [pl.col("time")]
    if clock.timezone:
        times.append(Events(rows, clock, "").wall_time())
    greatest = [*times, *(-time for time in times)]
    greatest += [pl.col("available")] if "available" in rows else []
    greatest += [-pl.col("offset")] if "offset" in rows else []
    if clock.kind == "number":
        plain = [pl.col(name) for name in ("time", "end", "available") if name in rows]
        greatest += [(ticks % TICKS != 0).cast(pl.UInt8) for ticks in plain]
    greatest += [pl.col(name).is_not_null().cast(pl.UInt8) for name in attributes]
    by, ranks = _numbered("key", keys), _numbered("rank", greatest)
    sets = (
        rows.select(**by, **ranks, weight=pl.col(WEIGHT) if WEIGHT in rows else pl.lit(1, pl.Int64))
        .with_row_index()
        .group_by(list(by))
        .agg(
            pl.min("index"),
            pl.sum("weight"),
            **{rank: pl.col("index").max_by(rank) for rank in ranks},
        )
    )
    kept = sets.select(pl.concat_list("index", *ranks).explode().drop_nulls().unique().sort())
    weights = np.zeros(kept.height, np.int64)
    weights[kept.to_series().search_sorted(sets["index"]).to_numpy()] = sets["weight"]
    few = rows[kept.to_series()]
    return few.with_columns(
        pl.Series(WEIGHT, weights),
        pl.when(pl.col("entity").is_not_null()).then(pl.lit("anyone", _ANYONE)).alias("entity"),
        # An empty column says nothing about the type of the whole.
        *(pl.lit(None).alias(name) for name in attributes if not few[name].count()),
    )


def _numbered(stem: str, columns: list[pl.Expr]) -> dict[str, pl.Expr]:
    return {f"{stem} {number}": column for number, column in enumerate(columns)}
