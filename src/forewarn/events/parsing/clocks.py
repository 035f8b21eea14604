"""One clock for all the time columns of a run, and each column's ticks on it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from forewarn.base.clock import SECONDS, TICKS, Clock
from forewarn.events.options import ReadOptions, setting
from forewarn.events.parsing.times import Times

DAY = 86_400 * TICKS


def shared_clock(columns: Sequence[Times], options: ReadOptions) -> Clock:
    """The clock of the first column that holds a time. `ticks_on` refuses those that differ."""
    filled = [times for times in columns if times.kind != "empty"]
    if not filled and (known := setting(options, "clock")):
        return Clock(**known)
    if not filled or filled[0].kind != "timestamp":
        elapsed = any(times.kind == "elapsed" for times in filled)
        return Clock("number", setting(options, "time_unit", "minutes" if elapsed else None))
    zones = [times.zone for times in filled if times.zone]
    zones += filter(None, [setting(options, "clock", {}).get("timezone")])
    zones += ["UTC" for times in filled if times.offset is not None]
    return Clock("timestamp", timezone=setting(options, "timezone", zones[0] if zones else None))


def clock_facts(clock: Clock) -> dict[str, Any]:
    """What to remember, so that later rows are set on the same clock."""
    return {"clock": dict(vars(clock))} | ({"time_unit": clock.unit} if clock.unit else {})


def westernmost(offsets: Iterable[pl.Series | None], options: ReadOptions) -> dict[str, Any]:
    """`date_offset`: of the offsets seen now or by a model, the one in which a day ends last."""
    seen = [offset.min() for offset in offsets if offset is not None]
    seen = [offset for offset in (*seen, setting(options, "date_offset")) if offset is not None]
    return {"date_offset": min(cast(list[int], seen))} if seen else {}


def with_date_offset(times: Times, options: ReadOptions) -> Times:
    """Among times with offsets, a bare date must not end in UTC, hours before it ends locally."""
    west = setting(options, "date_offset")
    if not west or times.bare is None or setting(options, "timezone"):
        return times
    assumed = pl.select(pl.when(times.bare).then(pl.lit(west, pl.Int64))).to_series()
    offset = assumed if times.offset is None else times.offset.fill_null(assumed)
    return replace(times, offset=offset)


def ticks_on(clock: Clock, times: Times, options: ReadOptions, *, end_of_day: bool) -> pl.Series:
    """A column's ticks. A bare date is its day's first tick, or with `end_of_day` its last."""
    if times.kind == "empty":
        return times.ticks
    if clock.kind == "number":
        return _plain(clock, times)
    if times.kind != "timestamp":
        times.refuse("is a plain number, but the events have timestamps. Use one kind for both.")
    if not clock.timezone and (times.zone or times.offset is not None):
        times.refuse(
            "has a time zone, but the events' times have none. Name theirs with `timezone=`.",
            None if times.offset is None else times.offset.is_not_null(),
        )
    if times.zone:
        return times.ticks
    times = with_date_offset(times, options)
    whole_day = times.bare.cast(pl.Int64) if end_of_day and times.bare is not None else None
    # A day ends one tick before the next begins, however long daylight saving makes it.
    ticks = times.ticks if whole_day is None else times.ticks + whole_day * DAY
    if clock.timezone:
        ticks = _from_wall(ticks, times, clock.timezone, bool(setting(options, "timezone")))
    return ticks if whole_day is None else ticks - whole_day


def day_ends(clock: Clock, times: Times, options: ReadOptions) -> pl.Series | None:
    """Where a time is midnight, as written or in the zone that was named: its day's last tick."""
    if times.kind != "timestamp":
        return None
    # Zones are slow to apply, and every one is a whole number of quarter hours from UTC.
    step = DAY if times.zone is None and times.offset is None else DAY // 96
    if not (is_round := times.ticks % step == 0).any():
        return None
    places = is_round.arg_true()
    offset = None if times.offset is None else times.offset.gather(places)
    few = replace(times, ticks=times.ticks.gather(places), offset=offset, bare=None)
    ends = _day_ends(clock, few, setting(options, "timezone"))
    return None if ends is None else ends.clear(len(times.ticks)).scatter(places, ends)


def _day_ends(clock: Clock, times: Times, named: str | None) -> pl.Series | None:
    wall = _wall(times.ticks, times.zone) if times.zone else times.ticks
    is_midnight = wall % DAY == 0
    if named and named != times.zone and (times.zone or times.offset is not None):
        local = _wall(times.ticks if times.zone else _from_wall(wall, times, named, True), named)
        wall = wall.zip_with(is_midnight.fill_null(False), local)
        is_midnight = wall % DAY == 0
    if not is_midnight.any():
        return None
    following = (wall + DAY).set(~is_midnight.fill_null(False), None)
    if times.offset is not None and not named:
        return following - times.offset.fill_null(0) - 1
    zone = named or times.zone or clock.timezone
    return (_located(following, zone) if zone else following) - 1


def _wall(ticks: pl.Series, zone: str) -> pl.Series:
    return ticks.cast(pl.Datetime("us", zone)).dt.replace_time_zone(None).to_physical()


def _plain(clock: Clock, times: Times) -> pl.Series:
    if times.kind == "timestamp":
        times.refuse(
            "is a timestamp, but the events' times are plain numbers. Use one kind for both."
        )
    if times.kind == "number":
        return times.ticks
    if clock.unit is None:
        times.refuse("is an elapsed time, but the events' unit is unknown. Give `time_unit=`.")
    over, under = SECONDS[clock.unit or ""].as_integer_ratio()
    return (times.ticks * under + over // 2) // over


def _from_wall(wall: pl.Series, times: Times, zone: str, zone_was_named: bool) -> pl.Series:
    if times.offset is not None and times.offset.count() == wall.count():
        return wall - times.offset
    if not zone_was_named:
        local = wall.is_not_null()
        local = local if times.offset is None else local & times.offset.is_null()
        times.refuse(
            "has no time zone, but other times have one. Name its zone with `timezone=`.",
            local if times.bare is None else local & ~times.bare,
        )
    ticks = _located(wall, zone)
    return ticks if times.offset is None else (wall - times.offset).fill_null(ticks)


def _located(wall: pl.Series, zone: str) -> pl.Series:
    def in_zone(ticks: pl.Series) -> pl.Series:
        localize = ticks.cast(pl.Datetime("us")).dt.replace_time_zone
        return localize(zone, ambiguous="earliest", non_existent="null").to_physical()

    ticks = in_zone(wall)
    if ticks.null_count() > wall.null_count():
        # A time that the clocks skipped keeps the offset of the day before.
        ticks = ticks.fill_null(in_zone(wall - DAY) + DAY)
    return ticks
