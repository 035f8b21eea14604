"""Durations taken from the data, rounded to ones that a reader knows."""

import numpy as np

from forewarn.base.clock import FOREVER, TICKS, Clock
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_ROUND_SECONDS = [
    0.001, 0.01, 0.1, 1, 2, 5, 10, 30,
    *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12, 24, 48)),
    *(n * _DAY for n in (3, 5, 7, 10, 14, 30, 60, 90, 180, 365, 730, 1825, 3650, 7300)),
]  # fmt: skip
# With no unit to go by: numbers that are round whether they count minutes, hours or days.
_ROUND_NUMBERS = [
    *(n * 10.0**power for power in range(-5, 0) for n in (1, 2, 5)),
    1, 2, 3, 6, 12, 24, 48, 72, 120, 180, 360, 720, 1440, 2880,
    *(n * 10**power for power in range(3, 12) for n in (5, 10, 20)),
]  # fmt: skip


def rounded(ticks: float, clock: Clock, *, upward: bool = False) -> int:
    """The nearest round duration, or the first that is no shorter."""
    units = (
        _ROUND_NUMBERS if clock.seconds is None else np.divide(_ROUND_SECONDS, float(clock.seconds))
    )
    ladder = np.maximum(np.round(np.multiply(units, TICKS)), 1)
    ladder = ladder[ladder < FOREVER / 2]
    if upward:
        return int(ladder[min(np.searchsorted(ladder, ticks), len(ladder) - 1)])
    return int(ladder[np.abs(np.log(ladder / max(ticks, 1))).argmin()])


def usual_history(records: Records, instances: Instances) -> float:
    """The median time from an entity's first event to its last instance."""
    entries, last = records.rows(ENTRY), instances.last_of_each()
    seen = np.isin(last.entity, entries.entity)
    spans = last.now[seen] - entries.time[np.searchsorted(entries.entity, last.entity[seen])]
    return float(np.median(spans[spans > 0])) if (spans > 0).any() else float(TICKS)


def paper_gap(records: Records, instances: Instances, clock: Clock) -> int:
    return rounded(usual_history(records, instances) / 4, clock)
