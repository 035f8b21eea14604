"""Whether a variable's values have moved across the cohort."""

from typing import NamedTuple

import numpy as np

from forewarn.changes.detect.notices import with_notices
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.series import value_series
from forewarn.risk.stored import UsualRange

# The mix of patients moves a level too, for days at a time. A shift must exceed both of these.
_LEAST_DEVIATIONS, _LEAST_ERRORS = 0.75, 6  # standard ones, between entities and of a day's mean
_LEAST_ENTITIES = 10  # for a day's level to tell of the feed, and not of a few patients
_RANGE_DAYS, _RANGE_DEVIATIONS = 2, 5


class Days(NamedTuple):
    """One variable's rows of the table `input_days`. Each is (days,)."""

    day: np.ndarray
    entities: np.ndarray
    level: np.ndarray
    spread: np.ndarray

    def among(self, kept: np.ndarray) -> "Days":
        return Days._make(each[kept] for each in self)


class Shift(NamedTuple):
    day: int
    before: float
    after: float
    lasting: bool | None  # None until it has passed or lasted


def usual_range(name: str, days: Days) -> UsualRange | None:
    """For a variable whose range no model knows. Downward by ratio, as units differ by one."""
    if len(days.day) < _RANGE_DAYS or not (spread := np.median(days.spread)):
        return None
    median, reach = float(np.median(days.level)), _RANGE_DEVIATIONS * float(spread)
    low = median / (1 + reach / median) if median > spread else median - reach
    # Zero is the same in most units, and is no sign of another.
    return UsualRange(variable=name, low=low, median=median, high=median + reach, routine=(0,))


def shifts(days: Days, false_alarms: float) -> list[Shift]:
    """The change detector's early notices, with the cohort as one entity."""
    day, entities, level, spread = days.among(days.entities >= _LEAST_ENTITIES)
    if not len(day):
        return []
    first = int(day[0])
    history = History(
        "all", day * DAY, np.zeros(len(day), np.int64), ["level"], first,
        np.ones(day[-1] - first + 1, bool), numbers=level,
    )  # fmt: skip
    found = []
    for step in with_notices([], value_series(history), false_alarms):
        old, new = (np.isin(day - first, days) for days in (step.before, step.after))
        before, after = float(np.median(level[old])), float(np.median(level[new]))
        least = max(_LEAST_DEVIATIONS, _LEAST_ERRORS / np.median(entities[new]) ** 0.5)
        if abs(after - before) >= least * np.median(spread[old]):
            found.append(Shift(first + step.start, before, after, step.lasting))
    return found
