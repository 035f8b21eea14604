"""Faults of a log's times that would pass for changes of behaviour."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

import numpy as np

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.changes.log.builder import LogCounts
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.tuning import GAP_AFTER, GAP_BEFORE, LEAST_ACTIVE_DAYS, STRAY_SHARE
from forewarn.events import Events

_ZONES = ("America/New_York", "Europe/Paris", "Australia/Sydney")  # one for each rule of dates
_LEAST_EVENTS = 100  # in summer, and in winter


def without_strays(counts: np.ndarray, days: range, calendar: Calendar, source: str) -> range:
    """The `days` without a few events far from all others, such as 1970 for an unknown date.

    counts: (days,) events. A late event must lie further off, as it may end a true silence.
    """
    active, total = np.flatnonzero(counts), counts.sum()
    first, stop = 0, len(counts)
    for gap in np.flatnonzero(np.diff(active) > GAP_BEFORE):
        before = counts[: active[gap] + 1].sum()
        early = before < total / 2
        events, dates = (before, gap + 1) if early else (total - before, len(active) - gap - 1)
        if events <= STRAY_SHARE * total or dates < LEAST_ACTIVE_DAYS:
            if early:
                first = active[gap + 1]
            elif active[gap + 1] - active[gap] > GAP_AFTER:
                stop = min(stop, active[gap] + 1)
    if strays := total - counts[first:stop].sum():
        log.warning(
            f"{source}: left out {counted(strays, 'event')} dated far from the rest, which run "
            f"from {calendar.span(days[first:stop])}."
        )
    return days[first:stop]


def warn_of_clock(counts: LogCounts, days: range, calendar: Calendar, events: Events) -> None:
    """Tell of bare dates among times, and of local habits in a log that is kept in UTC."""
    if STRAY_SHARE * (total := counts.events.sum()) < counts.date_only_rows < total:
        log.info(
            f"{events.source}: {counts.date_only_rows:,} of {total:,} events have a date but no "
            "hour. Where their share moves, times of day and the order of events are not compared."
        )
    if events.clock.timezone not in (None, "UTC") or "offset" in events.rows.columns:
        return
    active = np.flatnonzero(counts.hours.any(1))
    noons = [datetime.combine(calendar.date(days[day]), time(12)) for day in active]
    distances = {}  # between the hours of winter, and those of summer put an hour later
    for zone in _ZONES:
        saving = np.array([bool(ZoneInfo(zone).dst(noon)) for noon in noons], bool)
        summer, winter = counts.hours[active[saving]].sum(0), counts.hours[active[~saving]].sum(0)
        if min(summer.sum(), winter.sum()) >= _LEAST_EVENTS:
            summer, winter = summer / summer.sum(), winter / winter.sum()
            shifted, unshifted = (np.abs(np.roll(summer, by) - winter).sum() for by in (1, 0))
            if shifted < unshifted / 2:
                distances[zone] = shifted
    if distances:
        log.warning(
            f"{events.source}: events come an hour earlier during daylight saving time, which can "
            "pass for a change in time of day. If the times are in UTC, end them with Z and give "
            f'the local zone, such as `timezone="{min(distances, key=distances.__getitem__)}"`.'
        )
