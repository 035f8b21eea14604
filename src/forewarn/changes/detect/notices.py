"""Early notice: a large move in a daily series, told within days and settled within weeks.

A notice opens on Student's test of the latest readings against those before, for each day on which
the move could have begun. It closes as passing if the readings come back, and else as lasting.
"""

import numpy as np

from forewarn.base.kernel import kernel, lean, wide
from forewarn.changes.detect.steps import Step
from forewarn.changes.log.facets import Measured
from forewarn.changes.log.series import DailySeries
from forewarn.changes.log.value_facets import VALUE
from forewarn.changes.stats.f_distribution import f_tail
from forewarn.changes.stats.step_tests import inflation
from forewarn.changes.tuning import (
    DAILY_CORRELATION,
    LARGE,
    LASTING,
    MOST_DAILY_CORRELATION,
    NOTICE_BASELINE,
    NOTICE_BUDGET,
    NOTICE_READINGS,
    NOTICE_TESTS,
)

_FEWEST, _MOST = NOTICE_READINGS
_SHORTEST_BASELINE, _LONGEST_BASELINE = NOTICE_BASELINE
_OPEN, _PASSED, _LASTED = 0, 1, 2
_LEVEL_READINGS = 42
_LATEST = 5  # readings that show whether a move has gone
_SAME_START = 7  # days


def with_notices(steps: list[Step], series: list[DailySeries], false_alarms: float) -> list[Step]:
    """The live `steps` and these series' notices, with one row for all that tell one change."""
    # A variable takes its part of the budget from the day on which it can first be tested.
    ready = np.sort([each.tested_from(_SHORTEST_BASELINE + _FEWEST) for each in series])
    notices = [
        notice
        for each in series
        for notice in _notices(
            each,
            steps,
            NOTICE_TESTS * ready.searchsorted(each.day, "right"),
            NOTICE_BUDGET * false_alarms,
        )
    ]
    groups: list[list[Step]] = []
    for step in sorted(notices + steps, key=lambda step: step.noticed or step.detected):
        if group := next((each for each in groups if _joins(step, each)), None):
            group.append(step)
        else:
            groups.append([step])
    return sorted(map(_as_it_stands, groups), key=lambda step: step.start)


def _joins(step: Step, group: list[Step]) -> bool:
    """Whether `step` tells the same change as a group that was known no later."""
    first = group[0]
    if not (step.noticed or first.noticed) or (step.facet == VALUE) != (first.facet == VALUE):
        return False
    if step.noticed and all(
        each.lasting is False and each.detected <= step.noticed for each in group
    ):
        return False  # it has come back, and that is news
    # A step and a notice may date one ramp weeks apart.
    apart = 7 * LASTING if step.subject == first.subject and not step.noticed else _SAME_START
    return -max(apart, step.ramp) <= step.start - first.start <= apart


def _as_it_stands(group: list[Step]) -> Step:
    """The first that lasted, or else one that is open, or else the last that passed."""
    lasted, still_open = ([each for each in group if each.lasting is it] for it in (True, None))
    by_day = sorted(lasted or still_open or group, key=lambda step: step.detected)
    step = by_day[0] if lasted else still_open[0] if still_open else by_day[-1]
    return step._replace(noticed=group[0].noticed, p_value=group[0].p_value)


def _notices(series: DailySeries, steps: list[Step], tests: np.ndarray, limit: float) -> list[Step]:
    """`tests` is (days with readings,): how many a year share the `limit` of false notices."""
    day, season, notices = series.day, series.season, []
    facet, aspect = (VALUE, "level") if series.variable else ("volume", "")
    subject, regimes = Measured(series.variable, aspect), np.zeros(len(day), np.int64)
    for step in steps:
        if step.lasting and (step.facet, step.subject) == (facet, subject):
            regimes[day >= step.detected] = day.searchsorted(step.after.start)
    found = _scan(
        day,
        regimes,
        series.adjusted - season,
        series.level - season,
        series.least_noise,
        limit / tests.clip(1),
    )
    for *rows, outcome, p_value in found.tolist():
        old, start, noticed, last, known = (int(day[int(row)]) for row in rows)
        notices.append(Step(
            start, range(old, start), range(start, last + 1), known + 1, facet,
            p_value * tests[int(rows[2])], (None, False, True)[int(outcome)],
            subject, noticed=noticed + 1,
        ))  # fmt: skip
    return notices


@kernel
def _scan(
    day: np.ndarray, regimes: np.ndarray, readings: np.ndarray, level: np.ndarray,
    least_noise: np.ndarray, allowed: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Test each day at the p-value `allowed`. All are (days with readings,), as in `DailySeries`.

    `regimes` is the index at which the latest known step had arrived, where baselines stop.
    `level` is overwritten.
    Returns (notices, 7). Five are indices: the baseline's first, the move's first, that of the
    notice, the move's last, and the last looked at. Then come the outcome and the p-value.
    """
    found, count = np.zeros((len(day) // _FEWEST + 1, 7)), 0
    # Running sums of the level, its square, and its square move.
    sums = np.zeros((len(day) + 1, 3))
    regime = earliest = now = wide(0)  # where the baseline, and a move, may begin
    while now < len(day):
        _add(sums, level, now)
        regime = max(regime, regimes[now])
        first, usual, size, noise, least = wide(0), 0.0, 0.0, 0.0, allowed[now]
        for start in range(max(now + 1 - _MOST, earliest), now + 2 - _FEWEST):
            if day[now] - day[start] < 7 * LASTING or start == now + 1 - _FEWEST:
                old = max(start - _LONGEST_BASELINE, regime)
                mean, move, deviation, p = _test(
                    sums, old, readings[start : now + 1], start, least_noise[start - 1]
                )
                if p < least:
                    first, usual, size, noise, least = start, mean, move, deviation, p
        if first:
            outcome, last, known = _follow(day, level, first, now, usual, size)
            row = found[count]
            row[0], row[1], row[2] = max(first - _LEVEL_READINGS, regime), first, now
            row[3], row[4], row[5], row[6] = last, known, outcome, least
            for at in range(first, known + 1):
                if outcome == _PASSED:  # it widens the usual range only a little
                    level[at] = min(max(level[at], usual - LARGE * noise), usual + LARGE * noise)
                _add(sums, level, at)
            regime = first + _FEWEST - 1 if outcome == _LASTED else regime
            count, now, earliest = count + 1, known, known + 1
        now += 1
    return found[:count]


@lean
def _add(sums: np.ndarray, level: np.ndarray, at: int) -> None:
    sums[at + 1, 0] = sums[at, 0] + level[at]
    sums[at + 1, 1] = sums[at, 1] + level[at] ** 2
    sums[at + 1, 2] = sums[at, 2] + (level[at] - level[max(at - 1, 0)]) ** 2


@lean
def _test(
    sums: np.ndarray, old: int, latest: np.ndarray, start: int, least_noise: float
) -> tuple[float, float, float, float]:
    """The level of the baseline `old:start`, the move of the `latest`, the noise, and the p-value.

    The level is that of the baseline's later part, as it may wander.
    """
    count = start - old
    if count < _SHORTEST_BASELINE:
        return 0.0, 0.0, 0.0, 1.0
    total, recent = sums[start, 0] - sums[old, 0], min(count, _LEVEL_READINGS)
    variance = max((sums[start, 1] - sums[old, 1] - total * total / count) / (count - 1), 1e-9)
    mean = (sums[start, 0] - sums[start - recent, 0]) / recent
    noise, sign = max(np.sqrt(variance), least_noise), 1 if latest[-1] > mean else -1
    total = largest = second = 0.0
    for reading in latest:
        move = sign * (reading - mean) / noise
        total += move
        largest, second = max(largest, move), max(second, min(largest, move))
    size = (total - largest + second) / len(latest)  # so that one odd reading is no evidence
    far, least = 0, max(0.75 * LARGE, size / 2) * noise
    for reading in latest:
        far += sign * (reading - mean) > least
    if size < LARGE or far < max(_FEWEST, 2 * len(latest) / 3) or sign * (latest[0] - mean) < least:
        return mean, 0.0, noise, 1.0
    rho = 1 - (sums[start, 2] - sums[old, 2]) / count / variance / 2
    rho = (rho * count + DAILY_CORRELATION * _SHORTEST_BASELINE) / (count + _SHORTEST_BASELINE)
    rho = min(max(rho, 0.01), MOST_DAILY_CORRELATION)
    error = inflation(rho, len(latest)) / len(latest) + inflation(rho, recent) / recent
    freedom = (count - 1) * (1 - rho * rho) / (1 + rho * rho)
    return mean, sign * size * noise, noise, max(f_tail(1.0, freedom, size * size / error), 1e-300)


@lean
def _follow(
    day: np.ndarray, level: np.ndarray, first: int, noticed: int, usual: float, size: float
) -> tuple[int, int, int]:
    """A notice's outcome, the last reading of its move, and the one that settled it."""
    last, total, most = noticed, 0.0, 0.0
    for now in range(noticed + 1, len(day)):
        total += (level[now] - usual) / size - 0.5
        if total >= most:  # the move ends where its readings stop being nearer to it than not
            last, most = now, total
        left, latest = 0.0, min(now - noticed, _LATEST)  # the part of the move that is left
        for at in range(now + 1 - latest, now + 1):
            left += (level[at] - usual) / size / latest
        if latest >= _FEWEST and left < 1 / 3:
            return _PASSED, last, now
        if day[now] - day[first] + 1 >= 7 * LASTING and left > 1 / 2:
            return _LASTED, now, now
    return _OPEN, len(day) - 1, len(day) - 1
