"""Outages: days without events because the feed failed."""

from collections import deque
from statistics import fmean, median

import numpy as np

from forewarn.changes.tuning import (
    CLOSURE_WEEKS,
    LONGEST_TRICKLE,
    OUTAGE_ENTITIES,
    SEVERAL,
    TRICKLE,
)


def outage_days(active: np.ndarray, events: np.ndarray, live: bool = True) -> np.ndarray:
    """Mark the outages, given (days,) numbers of active entities and of events.

    Each day is judged by earlier days. Unless `live`, a verdict also corrects those before it.
    """
    down = np.zeros(len(active), bool)
    earlier: list[deque[tuple[int, int]]] = [deque(maxlen=6) for _ in range(7)]  # by weekday
    failed_weeks = [0] * 7  # by weekday, in a row
    trickled, last_running = 0, -1
    missed = 0.0  # entities that the present run of empty days would usually have had
    for day, (entities, count) in enumerate(zip(active.tolist(), events.tolist(), strict=True)):
        usual = earlier[day % 7]
        missed = 0.0 if count else missed
        if len(usual) >= 2:
            crowd = median(each for each, _ in usual)
            expected = crowd >= OUTAGE_ENTITIES or min(usual)[0] >= SEVERAL
            if count == 0:
                # One a day is left out, since a single person's silence is no outage.
                missed += fmean(max(each - 1, 0) for each, _ in usual)
                several = any(each >= SEVERAL for days in earlier for each, _ in days)
                down[day] = expected or down[day - 1] or (several and missed >= OUTAGE_ENTITIES)
                if down[day] and not (live or expected or down[day - 1]):
                    down[last_running + 1 : day] = True
            else:
                thin = expected and count <= TRICKLE * median(each for _, each in usual)
                trickled = trickled + 1 if thin else 0
                down[day] = thin and trickled <= LONGEST_TRICKLE
        recurs = down[day] and day - last_running < 7
        failed_weeks[day % 7] = failed_weeks[day % 7] + 1 if recurs else 0
        if failed_weeks[day % 7] == CLOSURE_WEEKS:
            down[day if live else day - 7 * (CLOSURE_WEEKS - 1) : day + 1 : 7] = False
            usual.clear()
        if not down[day]:
            usual.append((entities, count))
            last_running = day if count else last_running
    return down


def runs(marked: np.ndarray, first: int = 0) -> list[range]:
    """The runs of marked days, counting from `first`.

    >>> runs(np.array([0, 1, 1, 0, 1]), first=10)
    [range(11, 13), range(14, 15)]
    """
    edges = first + np.flatnonzero(np.diff(np.r_[0, marked.astype(int), 0]))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
