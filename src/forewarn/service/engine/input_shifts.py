"""Whether a variable's values have moved across the cohort."""

from typing import NamedTuple

import numpy as np

from forewarn.changes.detect.notices import with_notices
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.series import value_series

_LEAST_MOVE = 1.0  # standard deviations between entities. The mix of patients moves a level less


class Shift(NamedTuple):
    day: int
    before: float
    after: float
    lasting: bool | None  # None until it has passed or lasted


def shifts(
    day: np.ndarray, level: np.ndarray, spread: np.ndarray, false_alarms: float
) -> list[Shift]:
    """The change detector's early notices, with the cohort as one entity. Arrays are (days,)."""
    first = int(day[0])
    history = History(
        "all", day * DAY, np.zeros(len(day), np.int64), ["level"], first,
        np.ones(day[-1] - first + 1, bool), numbers=level,
    )  # fmt: skip
    found = []
    for step in with_notices([], value_series(history), false_alarms):
        old, new = (np.isin(day - first, days) for days in (step.before, step.after))
        before, after = float(np.median(level[old])), float(np.median(level[new]))
        if abs(after - before) >= _LEAST_MOVE * np.median(spread[old]):
            found.append(Shift(first + step.start, before, after, step.lasting))
    return found
