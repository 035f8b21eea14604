"""Faults of a log's times that would pass for changes of behaviour."""

import numpy as np

from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.changes.calendar import Calendar

_FEW = 0.01  # of the events
_FAR = 365  # days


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
