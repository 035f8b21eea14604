"""Faults of a log's times that would pass for changes of behaviour."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

import numpy as np

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.changes.calendar import Calendar
from forewarn.changes.steps import LEAST_ACTIVE_DAYS

_FEW = 0.01  # of the events
_GAP_BEFORE, _GAP_AFTER = 12 * 7, 365  # days. A late event may also end a true silence
_DAYLIGHT_SAVING = {
    "North America": "America/New_York", "Europe": "Europe/Paris", "Australia": "Australia/Sydney",
}  # fmt: skip
_LEAST_EVENTS = 100  # in each season


def without_strays(counts: np.ndarray, first_day: int, calendar: Calendar, source: str) -> range:
    """The days of the log without a few events far from all others, such as 1970 for no date.

    counts: (days,) events on each day from `first_day`. The result indexes it.
    """
    days, total = np.flatnonzero(counts), counts.sum()
    first, stop = 0, len(counts)
    for gap in np.flatnonzero(np.diff(days) > _GAP_BEFORE):
        before = counts[: days[gap] + 1].sum()
        early = before < total / 2
        events, active = (before, gap + 1) if early else (total - before, len(days) - gap - 1)
        if events <= _FEW * total or active < LEAST_ACTIVE_DAYS:
            if early:
                first = int(days[gap + 1])
            elif days[gap + 1] - days[gap] > _GAP_AFTER:
                stop = min(stop, int(days[gap]) + 1)
    if strays := int(total - counts[first:stop].sum()):
        log.warning(
            f"{source}: left out {counted(strays, 'event')} dated far from the rest, which run "
            f"from {calendar.span(range(first_day + first, first_day + stop))}."
        )
    return range(first, stop)


def point_out_bare_dates(date_only: int, total: int, source: str) -> None:
    if _FEW * total < date_only < total:
        log.info(
            f"{source}: {date_only:,} of {total:,} events have a date but no hour. Where their "
            "share moves, times of day and the order of events are not compared."
        )


def point_out_daylight_saving(
    hours: np.ndarray, first_day: int, calendar: Calendar, source: str
) -> None:
    """Warn if events come an hour earlier in summer, as local habits do in a log kept in UTC.

    hours: (days, 24) events that have a time of day, from `first_day`.
    """
    days = np.flatnonzero(hours.any(1))
    noons = [datetime.combine(calendar.date(first_day + day), time(12)) for day in days.tolist()]
    misfits = {}
    for region, zone in _DAYLIGHT_SAVING.items():
        saving = np.array([bool(ZoneInfo(zone).dst(noon)) for noon in noons], bool)
        summer, winter = hours[days[saving]].sum(0), hours[days[~saving]].sum(0)
        if min(summer.sum(), winter.sum()) >= _LEAST_EVENTS:
            summer, winter = summer / summer.sum(), winter / winter.sum()
            shifted, unshifted = (np.abs(np.roll(summer, by) - winter).sum() for by in (1, 0))
            if shifted < unshifted / 2:
                misfits[region] = shifted
    if misfits:
        region = min(misfits, key=misfits.__getitem__)
        log.warning(
            f"{source}: events come an hour earlier during daylight saving time in {region}, "
            "which can pass for a change in time of day. If the times are in UTC, give the local "
            f"zone, as in --timezone {_DAYLIGHT_SAVING[region]}, and end written times with Z."
        )
