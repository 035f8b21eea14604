"""FHIR's dateTime: a year, a month, a day, or a time with its offset from UTC."""

import calendar
import re
from datetime import UTC, datetime

_PARTIAL = re.compile(r"([0-9]{4})(?:-(0[1-9]|1[0-2]))?")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_OFFSET = re.compile(r"[+-][0-9]{2}:[0-9]{2}")


def days(written: str) -> tuple[str, str]:
    """The first and last day of a year or a month. Any other time stands for itself.

    >>> days("2020-02")
    ('2020-02-01', '2020-02-29')
    """
    if len(written) > 7 or not (partial := _PARTIAL.fullmatch(written)):
        return written, written
    year, month = partial.groups()
    last = calendar.monthrange(int(year) or 1, int(month or 12))[1]
    return f"{year}-{month or '01'}-01", f"{year}-{month or 12}-{last}"


def instant(written: str | None) -> datetime | None:
    """For putting versions in order. The table's times are parsed with all others."""
    try:
        parsed = datetime.fromisoformat(written or "")
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def at_offset(written: str | None, offset: str | None) -> str | None:
    """A bare date gains the offset, as in `2024-03-01 -05:00`. Any other time stays as it is."""
    is_day = offset and written and len(written) == 10 and _DAY.fullmatch(written)
    return f"{written} {offset}" if is_day else written


def offset_of(written: str | None) -> str | None:
    if written and written.endswith("Z"):
        return "+00:00"
    return written[-6:] if written and _OFFSET.fullmatch(written[-6:]) else None
