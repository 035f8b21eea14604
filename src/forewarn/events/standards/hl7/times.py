"""HL7's DTM: YYYY[MM[DD[HH[MM[SS[.S]]]]]][+ZZZZ]."""

import calendar
import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from forewarn.events.standards.hl7.messages import Code, Message, Segment, Unreadable
from forewarn.events.standards.revisions import Moment, Span

_DTM = re.compile(
    r"((?:18|19|2[0-9])[0-9]{2})((?:[0-9]{2}){0,5})(?:(?<=[0-9]{14})(\.[0-9]+))?"
    r"(?:([+-])([01][0-9]):?([0-5][0-9]))?"
)
_TIMED = {"MSH": 7, "EVN": 2, "PV1": 44, "OBR": 7, "OBX": 14}


def zone_of(message: Message, named: str | None) -> tzinfo | None:
    """For times without an offset: that of MSH-7, or the zone named, or another time's offset."""
    for segment in message.segments:
        written = _DTM.fullmatch(segment.text(_TIMED.get(segment.name, 0)))
        if written and written[4]:
            return _offset(written)
        if named:
            return ZoneInfo(named)
    return None


def time_in(segment: Segment | None, field: int, zone: tzinfo | None) -> Span | None:
    if segment is None or not (written := segment.text(field)).strip("0"):
        return None
    try:
        return _span(written, zone)
    except ValueError:
        reason = f"{segment.name}-{field} is not a time such as 202403011430"
        raise Unreadable(reason, Code.DATA_TYPE_ERROR, segment, field) from None


@lru_cache(256)  # the results of a message share their times
def _span(written: str, zone: tzinfo | None) -> Span:
    if not (parts := _DTM.fullmatch(written)):
        raise ValueError
    given = [int(parts[2][at : at + 2]) for at in range(0, len(parts[2]), 2)]
    year, (month, day, hour, minute, second) = int(parts[1]), given + [1, 1, 0, 0, 0][len(given) :]
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):
        raise ValueError
    start = datetime(year, month, day, tzinfo=_offset(parts) if parts[4] else zone)
    start += timedelta(hours=hour, minutes=minute, seconds=second + float(parts[3] or 0))
    if len(given) < 3:
        days = [365 + calendar.isleap(year), calendar.monthrange(year, month)[1], 1]
        return Span.of_days(start, days[len(given)])
    last = start + timedelta(seconds=3599 * (len(given) == 3))
    return Span(Moment.of(start), Moment.of(last))


def _offset(parts: re.Match[str]) -> tzinfo:
    return timezone(timedelta(hours=int(parts[5]), minutes=int(parts[6])) * int(parts[4] + "1"))
