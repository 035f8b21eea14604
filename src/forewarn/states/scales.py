"""Durations taken from the data, rounded to ones that a reader knows."""

from functools import lru_cache

import numpy as np

from forewarn.base.clock import FOREVER, TICKS, Clock
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import series_of
from forewarn.states.tracks import ENTRY

_MOST_SHORT_WINDOWS = 64  # in a lookback, so that old states expire however long the records run
_ENTITIES_MEASURED = 500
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
        return int(ladder[min(int(np.searchsorted(ladder, ticks)), len(ladder) - 1)])
    return int(ladder[np.abs(np.log(ladder / max(ticks, 1))).argmin()])


def usual_history(records: Records, instances: Instances, quantile: float = 0.5) -> float:
    """The median, or another quantile, of the time from first event to last instance."""
    entries, last = records.rows(ENTRY), instances.last_of_each()
    seen = np.isin(last.entity, entries.entity)
    spans = last.now[seen] - entries.time[np.searchsorted(entries.entity, last.entity[seen])]
    return float(np.quantile(spans[spans > 0], quantile) if (spans > 0).any() else TICKS)


def paper_gap(records: Records, instances: Instances, clock: Clock) -> int:
    return rounded(usual_history(records, instances) / 4, clock)


def windows_for(
    records: Records, instances: Instances, clock: Clock, lookback: int | None
) -> list[int]:
    """Trailing windows, from a few readings long up to the lookback, which is the last."""
    short = 6 * _usual_spacing(records, instances)
    if lookback is None:
        history = usual_history(records, instances)
        lookback = rounded(
            min(history, _MOST_SHORT_WINDOWS * (short or history)), clock, upward=True
        )
    short = min(short or lookback, lookback / 8)
    count = min(int(np.ceil(np.log(lookback / 2 / short) / np.log(5))), 3) + 1
    windows = {rounded(window, clock) for window in np.geomspace(short, lookback / 2, count)}
    return [*sorted(window for window in windows if window < lookback), lookback]


def whole_history(records: Records, instances: Instances, clock: Clock) -> int:
    """A round duration that covers the history of nine entities in ten."""
    return rounded(usual_history(records, instances, 0.9), clock, upward=True)


def _usual_spacing(records: Records, instances: Instances) -> float:
    """The median time between successive rows of a channel that instances can see, or 0."""
    last = instances.last_of_each()
    last = last.take(slice(None, None, 1 + len(last.now) // _ENTITIES_MEASURED))
    steps = [np.empty(0, np.int64)]
    for channel in records.channels:
        if not channel.fixed and channel != ENTRY:
            series = series_of(records, channel, last, None)
            within = np.ones(len(series.time) + 1, bool)
            within[series.offsets] = False
            steps.append(np.diff(series.time)[within[1:-1]])
    spacings = np.concatenate(steps)
    return float(np.median(spacings[spacings > 0])) if spacings.any() else 0.0


@lru_cache(4096)  # sparse codes share their few ages
def sayable(ticks: int, clock: Clock) -> int:
    """The nearest duration of two digits, or of halves below ten, in `Clock.words`' unit."""
    amount, unit = clock.words(ticks).split(" ", 1)
    size = float(amount)
    size = round(2 * size) / 2 if 1 <= size < 10 else size
    return clock.duration(f"{size:.2g}{unit if clock.seconds else ''}", "")
