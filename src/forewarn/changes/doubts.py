"""Faults of a log that would pass for changes of behaviour."""

import numpy as np

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.changes.calendar import Calendar
from forewarn.changes.lens import Tally
from forewarn.changes.outages import runs

_FEW = 0.01  # of the events
_FAR = 365  # days
_NO_CHANCE = 24  # days of an entity. Even with bare dates, only every other one pairs up by chance


def point_out_strays(
    counts: np.ndarray, total: int, first_day: int, calendar: Calendar, source: str
) -> None:
    """Warn of a few events far from all others, such as 1970 for an unknown date.

    `counts` are by day, and may lack a last day that `total` includes.
    """
    counts = np.r_[counts, total - counts.sum()]
    days = np.flatnonzero(counts)
    for gap in np.flatnonzero(np.diff(days) > _FAR):
        before = int(counts[: days[gap] + 1].sum())
        if (strays := min(before, total - before)) <= _FEW * total:
            side, day = ("up to", days[gap]) if strays == before else ("from", days[gap + 1])
            log.warning(
                f"{source}: over a year without events parts {counted(strays, 'event')} {side} "
                f"{calendar.words(first_day + day)} from the rest, and that counts as silence. "
                "If those times are wrong, correct them or remove the rows."
            )
            return


def point_out_bare_dates(bare: int, total: int, source: str) -> None:
    """Warn of bare dates among full times."""
    if _FEW * total < bare < total:
        log.warning(
            f"{source}: {bare:,} of {total:,} events have a date but no hour, and count as "
            "midnight. Where their share moves, a change in time of day may be false."
        )


def point_out_doubles(tally: Tally, first_day: int, calendar: Calendar, source: str) -> None:
    """Warn of days on which every row is there twice. They stay, as repeats can be true."""
    if not tally.unpaired.any():
        return  # all days alike make no change
    for days in runs(tally.unpaired == 0, 0):
        if tally.active[days].sum() >= _NO_CHANCE:
            first, last = first_day + days.start + np.flatnonzero(tally.active[days])[[0, -1]]
            log.warning(
                f"{source}: every event of {calendar.span(range(first, last + 1))} is there twice, "
                "which can pass for a change of volume. If two exports overlap, drop those days "
                "from one."
            )
            return
