"""The usual spellings of dates and times of day."""

import re

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.base.errors import OptionError
from forewarn.events.parsing.columnwise import cached_for_a_handful
from forewarn.events.parsing.names import as_names, names_of
from forewarn.events.raw import AmbiguityError, RawTable

DAY_FIRST, MONTH_FIRST, EXCEL = "day-first", "month-first", "excel"
_SERIAL_OF_1970 = 25569

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, 1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+"
_COMPACT = r"^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})"
_BETWEEN = r"(?:t|[\s,:_]+(?:at\s)?)"
_AFTER_DATE = _BETWEEN + r"[0-9][0-9]?[:.h][0-9][0-9]| [+-][0-9]{2}:[0-9]{2}$"
_DATE = r"""(?x)^
    (?<a>[0-9]{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?<mark>[-/.\s])\s*
    (?<b>[0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]\s*
    (?<c>[0-9]{1,4})$"""
_TIME_OF_DAY = rf"""(?x)^ (?: {_BETWEEN}
    (?<hour>[0-9][0-9]?) [:.h] (?<minute>[0-9][0-9])
    (?: [:.] (?<second>[0-9][0-9]) (?:[.,](?<part>[0-9]{{1,6}})[0-9]*)? )?
    \s* (?:(?<half>[ap])\.?m\.?)? )? \s* (?<zone>.*)$"""
_ZONE = r"^(?i:z|utc|gmt)?(?:(?<sign>[+-])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?)?$"
_DIRECTIVE_OF_HOUR = re.compile("%-?[HIklTRXrcs+]")


class OrderUnknown(AmbiguityError):
    """No date in a column shows whether the day or the month comes first."""


def by_format(text: pl.Series, form: str) -> pl.DataFrame:
    """Text read by a strptime format, as `by_spelling` gives it."""
    # Python's %f is a fraction of a second; in Polars that is %.f, and %f counts nanoseconds.
    form = form.replace(".%f", "%.f")
    try:
        stamps = text.str.to_datetime(form, time_unit="us", strict=False) if "%" in form else None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        stamps = None
    if stamps is None:
        raise OptionError(
            f"`time_format=` {form!r} does not describe a time. "
            f"Give {DAY_FIRST}, {MONTH_FIRST}, {EXCEL} or a format such as '%d/%m/%Y %H:%M'."
        )
    ticks, offset = stamps.to_physical(), pl.lit(None, pl.Int64)
    if form == "%s":
        offset = pl.lit(0, pl.Int64)
    elif stamps.dtype == pl.Datetime("us", "UTC"):
        local = form.replace("%:z", "").replace("%#z", "").replace("%z", "")
        wall = text.str.to_datetime(local.strip(), time_unit="us", strict=False, exact=False)
        offset = pl.lit((wall.to_physical() - ticks).fill_null(0))
    bare = not _DIRECTIVE_OF_HOUR.search(form)
    return ticks.to_frame("wall").with_columns(
        wall=pl.col("wall") + offset.fill_null(0), offset=offset, bare=bare
    )


def by_serial(days: pl.Series) -> pl.DataFrame:
    """A spreadsheet's count of days, as `by_spelling` gives times. It is good to the second."""
    seconds = ((days - _SERIAL_OF_1970) * 86_400).round().clip(-1e12, 1e12)
    wall = (seconds.cast(pl.Int64, strict=False) * TICKS).to_frame("wall")
    return wall.with_columns(offset=pl.lit(None, pl.Int64), bare=(days == days.floor()).all())


def by_spelling(
    text: pl.Series, table: RawTable, order: str | None
) -> tuple[pl.DataFrame, str | None]:
    """`wall` ticks (null if unreadable), `offset` and `bare`, and the order of day and month."""
    lower = (
        text.str.to_lowercase().str.replace(_WEEKDAY, "").str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6")
    )
    lower = lower.str.replace(r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})", "$1-$2-$3")  # 13mar2024
    # Dates and times of day repeat far more than their pairs do, so they are read apart.
    split = lower.str.find(_AFTER_DATE).fill_null(lower.str.len_bytes())
    dates = as_names(lower.str.head(split))
    hours = as_names("@" + lower.str.slice(split))  # the mark keeps it from being trimmed away
    which = dates.to_physical()
    days, order = _days(names_of(dates), which, text, table, order)
    day = days.gather(which)
    distinct = _times_of_day(names_of(hours).str.slice(1))
    clock = pl.DataFrame(column.gather(hours.to_physical()) for column in distinct)
    return clock.with_columns(wall=pl.col("wall") + day), order


@cached_for_a_handful
def offsets(zones: pl.Series) -> pl.Series:
    """Ticks east of UTC for `Z`, `+05:30` and the like, and null for anything else."""
    coded = as_names(zones)
    names = names_of(coded)
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    ticks = east * (_count("hours") * 60 + _count("minutes")) * 60 * TICKS
    parts = names.str.extract_groups(_ZONE).struct.unnest()
    known = parts.select(pl.when(names.str.contains(_ZONE)).then(ticks)).to_series()
    return known.gather(coded.to_physical())


def _days(
    dates: pl.Series, which: pl.Series, text: pl.Series, table: RawTable, order: str | None
) -> tuple[pl.Series, str | None]:
    """The first tick of each of `dates`. `which` gives the date of each cell in `text`."""
    parts = dates.str.extract_groups(_DATE).struct.unnest()
    a, b, c = (pl.col(name).cast(pl.Int32, strict=False) for name in "abc")
    year_first = pl.col("a").str.contains("^[0-9]{4}$")
    unordered = a.is_not_null() & b.is_not_null() & ~year_first
    # 24-03-01 may also have its year first. So may 24/03/01, if the last part varies most.
    last_varies = (c.n_unique() > a.n_unique()) & (a > 12).all() & c.is_between(1, 31).all()
    unsure = unordered & ((pl.col("mark") == "-") | last_varies) & (pl.col("c").str.len_bytes() < 4)
    facts = parts.select(
        day=unordered & (a > 12), month=unordered & (b > 12), open=unordered & (a != b),
        unsure=unsure,
    )  # fmt: skip
    if order is None:
        facts = pl.DataFrame(column.gather(which) for column in facts)
        mark = str(parts["mark"].drop_nulls().first())
        table.refuse(
            text, facts["unsure"], "does not show which part is the year. "
            f"Give `time_format=`, such as '%y{mark}%m{mark}%d %H:%M' or day-first.",
        )  # fmt: skip
        order = _order(text, facts, table)

    def month(name: str) -> pl.Expr:
        named = pl.col(name).replace_strict(_MONTHS, default=None, return_dtype=pl.Int32)
        return named.fill_null(pl.col(name).cast(pl.Int32, strict=False))

    month_first = a.is_null() | (unordered & (order == MONTH_FIRST))
    century = pl.when(pl.col("c").str.len_bytes() == 2).then(
        pl.when(c < 69).then(2000).otherwise(1900)
    )
    last_year = pl.when(pl.col("c").str.len_bytes() == 4).then(c).otherwise(c + century)
    date = pl.format(
        "{}-{}-{}",
        pl.when(year_first).then(a).otherwise(last_year),
        pl.when(month_first).then(month("a")).otherwise(month("b")),
        pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
    ).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    return parts.select(date.to_physical()).to_series(), order


def _order(text: pl.Series, facts: pl.DataFrame, table: RawTable) -> str | None:
    day, month = facts["day"].any(), facts["month"].any()
    if day != month:
        return DAY_FIRST if day else MONTH_FIRST
    if day:
        other = text.filter(facts["day"])[0]
        table.refuse(
            text, facts["month"], f"cannot have the day first, as {other!r} does. "
            "Write all dates one way, and name it with `time_format=`.",
        )  # fmt: skip
    table.refuse(
        text, facts["open"], "can be read with the day or the month first. "
        f'Give `time_format="{DAY_FIRST}"` or `time_format="{MONTH_FIRST}"`.', OrderUnknown,
    )  # fmt: skip
    return None


def _count(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64).fill_null(0)


def _times_of_day(written: pl.Series) -> pl.DataFrame:
    """`wall`, `offset` and `bare` for what follows a date, which may be an offset alone."""
    parts = written.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    parts = parts.with_columns(offset=offsets(parts["zone"]), bare=parts["hour"].is_null())
    hour, minute, second, half = _count("hour"), _count("minute"), _count("second"), pl.col("half")
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = (hours * 60 + minute) * 60 + second
    valid = (seconds <= 86400) & (minute < 60) & (second <= 60) & (half.is_null() | (hour <= 12))
    part = pl.col("part").str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    valid &= (pl.col("zone") == "") | pl.col("offset").is_not_null()
    return parts.select(pl.when(valid).then(seconds * TICKS + part).alias("wall"), "offset", "bare")
