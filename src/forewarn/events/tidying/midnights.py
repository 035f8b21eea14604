"""Telling a date that was padded to 00:00:00 from a reading that was taken at midnight.

One cell cannot show which it is, but the other times of its variable can. A schedule reaches
midnight no more often than its other hours, whereas padding piles rows up there.
An export in UTC moves them to another hour, which shows only if a variable has hardly any other.
"""

import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.errors import some_of
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, setting
from forewarn.events.parsing.clocks import DAY
from forewarn.events.parsing.columnwise import counts_by_code, on_every_core
from forewarn.events.parsing.names import names_of
from forewarn.events.parsing.units import UNIT

# A working column for each column of times: where that is midnight, the last tick of its day.
DAY_ENDS = {role: f"\0day of {role}" for role in ("time", "end", "available")}
# By column, the variables whose midnights are dates. Under "time@10" those lie at 05:00 UTC.
Dated = dict[str, list[str]]

_STEP = 1800 * TICKS  # half an hour, since some zones lie that far from a whole hour of UTC
_MIDNIGHT, _OFF_THE_HOUR = -1, -2
_PILED = 3  # padding gives midnight this many times as many rows as at any other hour
_CHANCE = 0.01  # the share of irregular times that may fall on one hour
_CONVINCING = 10  # midnights, on several days, that add a variable to a model's
_NEARLY_ALL = 0.9  # of a variable's rows lie at one hour of UTC, if that is a midnight elsewhere


def hides_midnights(clock: Clock, rows: pl.DataFrame, options: ReadOptions) -> bool:
    """Whether times are in UTC, and nothing says where the ward is."""
    return clock.timezone == "UTC" and "offset" not in rows and not setting(options, "timezone")


def dated_in(rows: pl.DataFrame, options: ReadOptions, in_utc: bool) -> Dated:
    """`dated_variables` of one table, whose hours are counted only if they could add one."""
    midnights = max((rows[name].count() for name in DAY_ENDS.values() if name in rows), default=0)
    is_fitted = "timed" in options.get("remembered", {})
    may_add = midnights >= _CONVINCING if is_fitted else midnights or in_utc
    return dated_variables([hour_counts(rows)] if may_add else [], options, in_utc)


def hour_counts(rows: pl.DataFrame) -> pl.DataFrame:
    """The `rows` at each `hour`, by column and variable, with their `first` and `last` time."""
    counts = pl.concat(
        _hours(rows, role).with_columns(column=pl.lit(role)) for role in DAY_ENDS if role in rows
    )
    return counts.with_columns(variable=_keys(counts).gather(counts["variable"].to_physical()))


def summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    by_hour = pl.concat(counts, how="diagonal_relaxed").group_by("column", "variable", "hour")
    return by_hour.agg(pl.sum("rows"), pl.min("first"), pl.max("last"))


def dated_variables(counts: list[pl.DataFrame], options: ReadOptions, in_utc: bool) -> Dated:
    """The variables whose midnights are dates. New data adds to a model's only on strong evidence,
    so that a batch sent at midnight is read as any other."""
    known: Dated = setting(options, "dated", {})
    if not counts:
        return known
    is_midnight, rows = pl.col("hour") == _MIDNIGHT, pl.col("rows")
    others = rows.filter(~is_midnight).sum()
    busiest = rows.filter(pl.col("hour") >= 0).max()
    usual = pl.max_horizontal(busiest, _CHANCE * others, others.clip(upper_bound=1))
    midnights = rows.filter(is_midnight).sum()
    padded = midnights > _PILED * usual
    if "timed" in options.get("remembered", {}):
        several_days = (pl.col("last") > pl.col("first")).filter(is_midnight).any()
        padded &= (midnights >= _CONVINCING) & several_days
    found = summed(counts).group_by("column", "variable").agg(padded=padded).filter("padded")
    dated = known | {
        role: sorted({*known.get(role, []), *found.filter(column=role)["variable"].drop_nulls()})
        for role in DAY_ENDS
    }
    if in_utc and "timed" not in options.get("remembered", {}):
        dated |= _dated_elsewhere(summed(counts))
    return {role: names for role, names in dated.items() if names}


def _dated_elsewhere(counts: pl.DataFrame) -> Dated:
    """Variables that keep to one hour, or to the next with daylight saving, day after day."""
    hour, rows = pl.col("hour").replace(_MIDNIGHT, 0), pl.col("rows")
    usual = hour.sort_by(rows, hour).last()
    near = [rows.filter(hour >= 0, hour == (usual + step) % 48).sum() for step in (-2, 0, 2)]
    kept_to = near[1] + pl.max_horizontal(near[0], near[2])
    found = counts.drop_nulls("variable").group_by("column", "variable").agg(
        usual=usual,
        padded=(usual >= 0) & (kept_to >= _CONVINCING) & (kept_to >= _NEARLY_ALL * rows.sum())
        & (kept_to > rows.filter(hour == 0).sum()) & (pl.max("last") - pl.min("first") >= 2 * DAY),
    )  # fmt: skip
    dated: Dated = {}
    for role, name, step, _ in sorted(found.filter("padded").rows()):
        dated.setdefault(f"{role}@{step}", []).append(name)
    for key, names in dated.items():
        role, step = key.split("@")
        log.warning(
            f"The {role} of {some_of(names)} keeps to {int(step) // 2:02}:{int(step) % 2 * 30:02} "
            "UTC, so it is read as a local date, which lasts 24 hours. Name the ward's zone in "
            "`timezone=` to settle that."
        )
    return dated


def with_dates(rows: pl.DataFrame, dated: Dated) -> pl.DataFrame:
    """The rows as if their padded dates had been bare ones."""
    beside = [name for name in DAY_ENDS.values() if name in rows]
    for key, names in dated.items():
        role, _, step = key.partition("@")
        if (role if step else DAY_ENDS[role]) not in rows:
            continue
        if not (is_dated := _keys(rows).is_in(names)).any():
            continue
        is_dated = is_dated.gather(rows["variable"].to_physical())
        day_end = pl.col(DAY_ENDS[role])
        if step:
            hours = [(int(step) + saving) % 48 * _STEP for saving in (-2, 0, 2)]
            day_end = pl.when((pl.col(role) % DAY).is_in(hours)).then(pl.col(role) + DAY - 1)
        day_end = pl.when(is_dated).then(day_end)
        if role != "time":
            rows = rows.with_columns(day_end.fill_null(pl.col(role)).alias(role))
        else:
            stated = ["available"] if "available" in rows else []
            rows = rows.with_columns(available=pl.coalesce(*stated, day_end))
    return rows.drop(beside) if beside else rows


def as_dates(kind: str, ticks: pl.Series, day_ends: pl.Series | None, in_utc: bool) -> pl.Series:
    """One column of a table without variables, with each padded date at the end of its day."""
    if day_ends is None and not in_utc:
        return ticks
    rows = ticks.to_frame("end").with_columns(
        pl.lit(day_ends, pl.Int64).alias(DAY_ENDS["end"]), variable=pl.lit(kind, pl.Enum([kind]))
    )
    return with_dates(rows, dated_variables([hour_counts(rows)], {}, in_utc))["end"]


def _hours(rows: pl.DataFrame, role: str) -> pl.DataFrame:
    time, is_round = pl.col(role), on_every_core(rows[role], pl.first() % _STEP == 0)
    hour = time // _STEP % 48
    if DAY_ENDS[role] in rows:
        is_round |= rows[DAY_ENDS[role]].is_not_null()
        hour = pl.when(pl.col(DAY_ENDS[role]).is_null()).then(hour).otherwise(_MIDNIGHT)
    by_hour = rows.lazy().filter(is_round).group_by("variable", hour=hour.cast(pl.Int8))
    counts = by_hour.agg(rows=pl.len().cast(pl.Int64), first=time.min(), last=time.max()).collect()
    variable = rows["variable"]
    names = names_of(variable).cast(variable.dtype)
    sizes = counts_by_code(variable.to_physical().filter(~is_round), len(names))
    others = pl.DataFrame({"variable": names, "rows": sizes}).filter(sizes > 0)
    others = others.with_columns(hour=pl.lit(_OFF_THE_HOUR, pl.Int8))
    return pl.concat([counts, others], how="diagonal")


def _keys(rows: pl.DataFrame) -> pl.Series:
    """The variables by code, whatever their unit and letter case."""
    return names_of(rows["variable"]).str.replace(UNIT, "").str.to_lowercase()
