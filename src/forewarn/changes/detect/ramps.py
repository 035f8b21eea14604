"""A second look, by day, at each change in a measured level: is it more than an error in the
season, did it come as a step or as a ramp, and when did it begin?
"""

import numpy as np

from forewarn.changes.detect.steps import Step
from forewarn.changes.log.facets import Measured
from forewarn.changes.log.series import DailySeries
from forewarn.changes.log.value_facets import VALUE
from forewarn.changes.stats.levels import long_run_variance, shift_of
from forewarn.changes.tuning import (
    COMPARED_DAYS,
    LARGEST_SEASON,
    LASTING,
    LEAST_MOVE,
    LEAST_MOVE_IN_SEASON,
    OFFLINE_TESTS,
    ONLINE_TESTS,
    RAMP_EVIDENCE,
    RAMP_REPEAT,
    SEASON_SHARE_ERROR,
)

_FORTNIGHT, _NEAR = 14, 42  # days. The second is how far the date of a step may move
_RAMP_DAYS = (14 * 1.3 ** np.arange(22)).round().astype(int)


def shaped(
    steps: list[Step], series: list[DailySeries], false_alarms: float, live: bool, days: int
) -> list[Step]:
    """Check and date each change of level, and make one ramp of the steps that climb it.

    Live, a ramp is reported again only if it goes on for long. The history has so many `days`.
    """
    by_name, kept = {each.variable: each for each in series}, list[Step]()
    steps = [_with_leader(step, series) for step in steps]
    level = false_alarms / (ONLINE_TESTS if live else OFFLINE_TESTS)
    for each in series:
        if live or Measured(each.variable, "level") not in [step.subject for step in steps]:
            steps += [
                step if live else step._replace(detected=days)
                for step in _trends(each, steps, level, live)
            ]
    steps.sort(key=lambda step: (step.detected, step.start))
    climbs: dict[str, list[Step]] = {}  # by variable: the steps of its latest ramp or step
    for step in steps:
        variable, aspect = step.subject
        if aspect != "level" or not step.lasting:
            kept.append(step)
            continue
        known = [
            each.start
            for each in steps
            if each.subject == step.subject and each.detected <= step.detected
        ]
        fitted = _with_share_of_season(by_name[variable], known, step.detected)
        if not _holds(fitted, step, level):
            continue
        climb = [*climbs.get(variable, ()), step]
        whole = _as_one(fitted, climb, False) if len(climb) > 1 else None
        climbs[variable] = climb if whole else [step]
        if whole:
            told = next(each for each in reversed(kept) if each.subject == step.subject)
            if not live:
                kept.remove(told)
            elif step.detected - told.detected < RAMP_REPEAT:
                continue
            else:
                whole = step._replace(ramp=whole.start + whole.ramp - step.start, after=whole.after)
        kept.append(whole or _as_one(fitted, [step], live) or step)
    return sorted(kept, key=lambda step: step.start)


def _trends(series: DailySeries, steps: list[Step], level: float, live: bool) -> list[Step]:
    """Steady trends, which look like noise to a search for steps.

    Each third of the last half year must differ from the one before, by more in all than a season.
    It must hold no step, and not be what the same months of a neighbouring year showed.
    """
    day = series.day
    if not np.count_nonzero(day[5:] - day[:-5] <= COMPARED_DAYS):
        return []  # each third needs two readings
    sums = np.concatenate([[0], (series.level - series.season).cumsum()])
    subject, stops = Measured(series.variable, "level"), np.arange(1, len(day) + 1)
    firsts = day.searchsorted(day - COMPARED_DAYS)
    third = np.maximum((stops - firsts) // 3, 1)
    moves = (sums[stops] - sums[stops - third] - sums[firsts + third] + sums[firsts]) / third
    large = np.abs(moves) > LARGEST_SEASON * series.noise
    if not np.count_nonzero(large):
        return []
    for lag in (365,) if live else (365, -365):
        large &= np.interp(day - lag, day, moves, left=0, right=0) * moves < moves**2 / 2
    found: list[Step] = []
    for now in np.flatnonzero(large).tolist():
        stop = int(day[now]) + 1
        known = [each for each in steps + found if (each.detected if live else each.start) <= stop]
        ends = (each.detected if each.subject == subject else each.start for each in known)
        first = max([int(day[firsts[now]]), *ends])
        if stop - first < RAMP_REPEAT:
            continue
        length = (stop - first) // 3
        old, middle, new = (range(stop - k * length, stop - (k - 1) * length) for k in (3, 2, 1))
        one, two = shift_of(series, old, middle), shift_of(series, middle, new)
        p_value = max(one.p_value, two.p_value) ** 2
        if (
            p_value < level
            and one.t * two.t > 0
            and 1 / 3 < one.move / two.move < 3
            and abs(one.move + two.move) > LARGEST_SEASON * series.noise[now]
        ):
            found.append(
                Step(
                    middle.start,
                    old,
                    range(middle.start, stop),
                    stop,
                    VALUE,
                    p_value * ONLINE_TESTS,
                    subject=subject,
                )
            )
    return found


def _with_leader(step: Step, series: list[DailySeries]) -> Step:
    """A change in all levels at once belongs to one variable if that makes up most of it."""
    if step.subject.aspect != "together":
        return step
    squares = np.array([shift_of(each, step.before, step.after).t ** 2 for each in series])
    aspect = "level" if squares.max() > squares.sum() / 2 else "together"
    return step._replace(subject=Measured(series[squares.argmax()].variable, aspect))


def _with_share_of_season(series: DailySeries, starts: list[int], stop: int) -> DailySeries:
    """With the season scaled to this entity: a ridge regression within the regimes up to `stop`."""
    cuts, end = series.day.searchsorted(starts), series.day.searchsorted(stop)
    season, rest = (
        np.concatenate([part - part.mean() for part in np.split(values[:end], cuts) if len(part)])
        for values in (series.season, series.level - series.season)
    )
    penalty = long_run_variance(rest) / SEASON_SHARE_ERROR**2
    share = 1 + (season * rest).sum() / ((season**2).sum() + penalty)
    return series._replace(season=share * series.season)


def _holds(series: DailySeries, step: Step, level: float) -> bool:
    """Whether the step is not slight, and with the season refitted still has this p-value."""
    measured = shift_of(series, step.before, step.after, series.level)
    adjusted = shift_of(series, step.before, step.after)
    large = abs(measured.size) >= LEAST_MOVE or abs(adjusted.size) >= LEAST_MOVE_IN_SEASON
    readings = min(len(series.day[series.during(days)]) for days in (step.before, step.after))
    return large and (adjusted.p_value < level or not series.season.any() or readings < _FORTNIGHT)


def _as_one(series: DailySeries, steps: list[Step], recent: bool) -> Step | None:
    """One step or ramp, unless the several `steps` fit the readings better.

    If `recent`, the detector has found that it began lately, knowing the entity's other years.
    """
    first, last = steps[0], steps[-1]
    old, stop = first.before.start, last.after.stop
    rows = series.during(range(old, stop))
    day, level = series.day[rows], (series.level - series.season)[rows]
    stairs = np.split(level, day.searchsorted([step.start for step in steps]))
    starts = day[
        (np.arange(len(day)) > 0)
        & (day >= old + _FORTNIGHT)
        & (day <= min(first.start + _NEAR, stop - 7 * LASTING))
    ]
    near = starts[starts >= first.start - _NEAR]
    starts = near if recent else starts
    if not (len(near) and all(map(len, stairs))):
        return None
    residuals = np.concatenate([each - each.mean() for each in stairs])
    stairs_error = (residuals**2).sum() + 1e-12
    lengths, begins = _RAMP_DAYS[1.3 * (stop - old) > _RAMP_DAYS], starts[:: 1 + len(starts) // 100]
    errors = np.array([_errors(day, level, begins, days) for days in lengths])
    errors[begins + lengths[:, None] + _FORTNIGHT < first.start] = np.inf  # it must reach the step
    length, begin = np.unravel_index(errors.argmin(), errors.shape)
    shape = ((day - begins[begin] + 1) / lengths[length]).clip(0, 1)
    around_ramp = level - np.polyval(np.polyfit(shape, level, 1), shape)
    noise = min(_misfit(residuals), _misfit(around_ramp))
    if len(steps) > 1 and errors.min() > stairs_error + RAMP_EVIDENCE * noise:
        return None
    # The filter holds back a step's first readings, so a step is also tried on unfiltered ones.
    low, high = np.array([-2, 2]) * residuals.std() + np.sort([stairs[0].mean(), stairs[-1].mean()])
    readings = (series.adjusted - series.season)[rows].clip(low, high)
    sudden = np.array([_errors(day, each, near, 1) for each in (readings, level)])
    if len(steps) > 1 or errors.min() + RAMP_EVIDENCE * noise < sudden.min():
        # A ramp's start is vague, so it is dated to when it had probably begun.
        at = _quantile(errors, noise, 0.8)
        start, days = int(begins[at]), int(lengths[errors[:, at].argmin()])
    else:
        start, days = int(near[_quantile(sudden[:1], noise, 0.5)]), 1
    after = range(min(start + days - 1, stop - _FORTNIGHT), stop)
    return last._replace(
        start=start, before=range(old, start), after=after[:COMPARED_DAYS] if days > 1 else after,
        ramp=days * (days > 1), p_value=min(step.p_value for step in steps),
    )  # fmt: skip


def _misfit(residuals: np.ndarray) -> float:
    """A long-run variance that also allows for slow swings, such as a season that is still in."""
    fortnights = residuals[: len(residuals) // _FORTNIGHT * _FORTNIGHT].reshape(-1, _FORTNIGHT)
    swings = (fortnights.sum(1) ** 2).sum() / max(fortnights.size, 1)
    return max(long_run_variance(residuals), swings)


def _errors(day: np.ndarray, level: np.ndarray, starts: np.ndarray, days: int) -> np.ndarray:
    """(starts,) least squared errors, for a level that begins to move then and takes `days` to."""
    shapes = ((day - starts[:, None] + 1) / days).clip(0, 1)
    shapes -= shapes.mean(1, keepdims=True)
    explained = (shapes * level).sum(1) ** 2 / ((shapes**2).sum(1) + 1e-12)
    return (len(level) * level.var() - explained).clip(0)


def _quantile(errors: np.ndarray, noise: float, share: float) -> int:
    """The start at a quantile of the likelihood, from (shapes, starts) errors and their `noise`."""
    likelihood = np.exp((errors.min() - errors) / (2 * noise + 1e-12)).sum(0).cumsum()
    return int(likelihood.searchsorted(share * likelihood[-1]))
