"""A column of times as it is written, before it is set against a clock."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from forewarn.base.clock import LARGEST_TIME, TICKS
from forewarn.events.options import ReadOptions, expects_numbers, setting
from forewarn.events.parsing.columnwise import on_every_core
from forewarn.events.parsing.dates import (
    DAY_FIRST,
    EXCEL,
    MONTH_FIRST,
    OrderUnknown,
    by_format,
    by_serial,
    by_spelling,
    offsets,
)
from forewarn.events.parsing.names import as_text
from forewarn.events.parsing.numbers import (
    as_float,
    may_have_commas,
    plain_numbers,
    written_numbers,
)
from forewarn.events.parsing.values import is_blank
from forewarn.events.raw import AmbiguityError, RawTable

_ELAPSED = r"^(?<sign>-)?(?<h>[0-9]{1,8}):(?<m>[0-5][0-9])(?::(?<s>[0-5][0-9](?:\.[0-9]+)?))?$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d{3}|\.\d{6})?(Z|[+-]\d\d:\d\d)?")
_YEAR_1000, _YEAR_10000 = -30_610_224_000 * TICKS, 253_402_300_800 * TICKS
_LATEST = _YEAR_10000 - 4 * 86_400 * TICKS
_SERIALS = (36526, 51501)  # the years 2000 to 2040, as a spreadsheet counts days
_PACKED = {"%Y%m%d": 1, "%Y%m%d%H%M": 10_000}  # dates as digits alone, and their size over %Y%m%d
_UNIX = {"seconds": 1, "milliseconds": 1000}
_UNIX_1973 = 10**8  # seconds
_UNREADABLE = (
    "is not a time like the others. Write timestamps such as 2024-03-01 14:30, or plain numbers, "
    "or describe the spelling with `time_format=`."
)


@dataclass(frozen=True)
class Times:
    """Ticks of one column. Elapsed times count seconds, and timestamps follow the wall clock."""

    kind: Literal["empty", "number", "elapsed", "timestamp"]
    ticks: pl.Series
    cells: pl.Series  # as written, for messages
    table: RawTable
    zone: str | None = None  # of a typed column, whose ticks count from UTC instead
    offset: pl.Series | None = None  # from UTC, where one is written
    bare: pl.Series | None = None  # where a date has no time of day
    order: str | None = None  # of day and month, if that had to be found out

    def refuse(self, problem: str, bad: pl.Series | None = None) -> None:
        self.table.refuse(self.cells, self.ticks.is_not_null() if bad is None else bad, problem)


def read_time_columns(
    columns: dict[str, str], table: RawTable, options: ReadOptions
) -> dict[str, Times]:
    """The times of each role's column. One that shows the order of day and month settles all."""
    read, undecided = {}, []
    for role, name in columns.items():
        try:
            read[role] = read_time_column(table.frame[name], table, options)
        except OrderUnknown:
            undecided.append(role)
    orders = {times.order for times in read.values() if times.order}
    if len(orders) > 1:
        raise table.error(
            "has the day first in one column and the month first in another. "
            "Write all dates one way, and name it with `time_format=`."
        )
    settled: ReadOptions = {**options, "time_format": orders.pop()} if orders else options
    for role in undecided:
        read[role] = read_time_column(table.frame[columns[role]], table, settled)
    return {role: read[role] for role in columns}


def read_time_column(cells: pl.Series, table: RawTable, options: ReadOptions) -> Times:
    times = _typed(cells, table, options)
    if times.ticks.null_count() == len(cells):
        return Times("empty", times.ticks, cells, table)
    if times.kind == "timestamp":
        if table.midnights_are_dates:
            times = _with_midnights_bare(times, options)
        if times.ticks.min() >= _YEAR_1000 and times.ticks.max() <= _LATEST:  # type: ignore[operator]
            return times
        outside = ~times.ticks.is_between(_YEAR_1000, _YEAR_10000, "left")
        times.refuse("is outside the years 1000 to 9999. Correct it, or leave it empty.", outside)
        # 9999-12-31 stands for "no end", and must still be a date in any time zone.
        return replace(times, ticks=times.ticks.clip(upper_bound=_LATEST))
    return times


def _with_midnights_bare(times: Times, options: ReadOptions) -> Times:
    """Exports pad a date as UTC wherever it was, so an offset of zero says nothing."""
    bare, offset = (times.ticks % (86_400 * TICKS) == 0).fill_null(False), times.offset
    if offset is not None:
        offset = offset.set(bare & ((offset == 0) | bool(setting(options, "timezone"))), None)
        offset = offset if offset.count() else None
    return replace(times, bare=bare, offset=offset) if bare.any() else times


def _typed(cells: pl.Series, table: RawTable, options: ReadOptions) -> Times:
    dtype = cells.dtype
    if cells.null_count() == len(cells):
        return Times("empty", pl.Series(dtype=pl.Int64).clear(len(cells)), cells, table)
    if isinstance(dtype, pl.Datetime):
        return Times("timestamp", cells.dt.epoch("us"), cells, table, zone=dtype.time_zone)
    if dtype == pl.Date:
        return Times("timestamp", cells.dt.epoch("us"), cells, table, bare=cells.is_not_null())
    if dtype == pl.Duration:
        return Times("elapsed", cells.dt.total_microseconds(), cells, table)
    has_format = setting(options, "time_format") not in (None, DAY_FIRST, MONTH_FIRST)
    if dtype.is_numeric() and not has_format:
        return _numbers(cells, cells, table, options)
    text = as_text(cells) if dtype.is_numeric() else cells.cast(pl.String)
    if not has_format and (clean := _clean(text, table, options)):
        return clean
    return _spelled(text, table, options)


def _numbers(numbers: pl.Series, cells: pl.Series, table: RawTable, options: ReadOptions) -> Times:
    if not numbers.dtype.is_integer():
        numbers = as_float(numbers).fill_nan(None)
    least, most = (float(end or 0) for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type]
    if max(-least, most) > LARGEST_TIME:
        table.refuse(
            cells, numbers.cast(pl.Float64).abs() > LARGEST_TIME,
            f"is past {LARGEST_TIME:.0e}, the largest plain time. Use a larger unit, "
            "or give `time_format=` if these are dates, such as %Y%m%d%H%M%S.",
        )  # fmt: skip
    if not expects_numbers(options):
        _refuse_disguised_dates(numbers, cells, table, least, most)
    if numbers.dtype.is_integer():
        ticks = numbers.rechunk().cast(pl.Int64) * TICKS  # NumPy would join the wider chunks
    else:
        # The whole part is scaled as an integer, since a float would round large times.
        whole = numbers.floor()
        ticks = whole.cast(pl.Int64) * TICKS + ((numbers - whole) * TICKS).round().cast(pl.Int64)
    # Only Unix time is a number that has a zone. Without a unit, its size shows which it has.
    zone, unit = setting(options, "timezone"), setting(options, "time_unit")
    if not unit and least >= _UNIX_1973:
        unit = "seconds" if most < 1000 * _UNIX_1973 else "milliseconds"
    per_second = _UNIX.get(unit)
    if zone and per_second and setting(options, "clock", {}).get("kind") != "number":
        return Times("timestamp", ticks // per_second, cells, table, zone=zone)
    return Times("number", ticks, cells, table)


def _refuse_disguised_dates(
    numbers: pl.Series, cells: pl.Series, table: RawTable, least: float, most: float
) -> None:
    form = None
    if _SERIALS[0] <= least and most <= _SERIALS[1]:
        form = EXCEL
    for packed, scale in _PACKED.items():
        if least >= 19000101 * scale and most < 22010000 * scale:
            digits = as_text(numbers.drop_nulls().unique())
            form = None if digits.str.to_datetime(packed, strict=False).has_nulls() else packed
    if form:
        table.refuse(
            cells, numbers.is_not_null(), "could be a date or a plain number. "
            f'Give `time_format="{form}"` for dates, or `time_unit=` for numbers.', AmbiguityError,
        )  # fmt: skip


def _clean(text: pl.Series, table: RawTable, options: ReadOptions) -> Times | None:
    """The quick way, for a column that a program wrote: all numbers, or all in one ISO form."""
    first = text[0] or text[text.is_not_null().arg_max() or 0]
    if iso := _ISO.fullmatch(first):
        between, seconds, part, zone = (group or "" for group in iso.groups())
        form = f"%Y-%m-%d{between}%H:%M{seconds and ':%S'}{part and f'%.{len(part) - 1}f'}"
        wall = pl.first().str.head(-len(zone)) if zone else pl.first()
        stamps = wall.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        ticks = on_every_core(text, stamps.to_physical())
        offset = offsets(text.str.tail(len(zone))) if zone else None
        if ticks.count() == text.count() == (text if offset is None else offset).count():
            return Times("timestamp", ticks, text, table, offset=offset)
    elif not may_have_commas(table, options):
        for dtype in (pl.Int64, pl.Float64) if first.isdecimal() else (pl.Float64,):
            numbers = plain_numbers(text, dtype)
            if numbers.null_count() == text.null_count():
                return _numbers(numbers, text, table, options)
    return None


def _spelled(cells: pl.Series, table: RawTable, options: ReadOptions) -> Times:
    """The general way, which reads each distinct spelling once."""
    first = cells.is_first_distinct() & cells.is_not_null()
    spellings = cells.filter(first)
    text = as_text(spellings)
    # -1 may stand for an unknown value, but it is a time like any other.
    words = [word for word in setting(options, "missing", []) if word.strip("-.0123456789")]
    blank = is_blank(text) | text.is_in(words)
    times = _distinct(text.set(blank.fill_null(True), None), table.sampled(first), options)
    times.refuse(_UNREADABLE, times.ticks.is_null() & ~blank)
    which = cells.cast(pl.Enum(spellings)).to_physical()
    return replace(
        times,
        ticks=times.ticks.gather(which),
        cells=cells,
        table=table,
        offset=None if times.offset is None else times.offset.gather(which),
        bare=None if times.bare is None else times.bare.gather(which).fill_null(False),
    )


def _distinct(text: pl.Series, table: RawTable, options: ReadOptions) -> Times:
    form = setting(options, "time_format")
    order = form if form in (DAY_FIRST, MONTH_FIRST) else None
    if form and not order:
        formatted = (
            by_serial(written_numbers(text, table, options))
            if form == EXCEL
            else by_format(text, form)
        )
        done = formatted["wall"].is_not_null()
        # What the format does not fit may still be spelled in a way that needs none.
        if "%d" in form and "%m" in form and not form.startswith(("%Y", "%y")):
            order = DAY_FIRST if form.index("%d") < form.index("%m") else MONTH_FIRST
        rest, _ = by_spelling(text.set(done, None), table, order)
        read = pl.DataFrame(formatted[name].zip_with(done, rest[name]) for name in rest.columns)
        order = None
    else:
        read, order = by_spelling(text, table, order)
    stamps = read["wall"].count()
    # The most common kind wins, so that the message points at the odd cell.
    if 2 * stamps < text.count() and (plain := _undated(text, stamps, table, options)):
        return plain
    bare = read["bare"] & read["wall"].is_not_null()
    return Times(
        "timestamp", read["wall"], text, table, order=order,
        offset=read["offset"] if read["offset"].count() else None,
        bare=bare if bare.any() else None,
    )  # fmt: skip


def _undated(text: pl.Series, stamps: int, table: RawTable, options: ReadOptions) -> Times | None:
    """Elapsed times or plain numbers, if there are more of them than `stamps`."""
    elapsed = text.str.extract_groups(_ELAPSED).struct.unnest()
    numbers = written_numbers(text, table, options)
    if elapsed["h"].count() > max(stamps, numbers.count()):
        minutes = pl.col("h").cast(pl.Int64) * 60 + pl.col("m").cast(pl.Int64)
        seconds = (pl.col("s").cast(pl.Float64).fill_null(0) * TICKS).round().cast(pl.Int64)
        sign = pl.when(pl.col("sign").is_null()).then(1).otherwise(-1)
        ticks = elapsed.select(sign * (minutes * 60 * TICKS + seconds)).to_series()
        return Times("elapsed", ticks, text, table)
    if numbers.count() > stamps and "time_format" not in options:
        return _numbers(numbers, text, table, options)
    return None
