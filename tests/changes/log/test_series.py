import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.seasons import cohort_moves, often_measured
from forewarn.changes.log.series import _steady, value_series
from forewarn.changes.tuning import FIRST_READINGS, NOISE_MEMORY, ODD_READING, WEEKDAY_MEMORY


def slowly(day, values, noise):
    """The adjusted readings, the level and the noise."""
    effects, adjusted, level, noises = np.zeros(7), [], [], []
    for now, weekday in enumerate(day % 7):
        moves = np.abs(np.diff(values[: now + 1]))
        bound = max(ODD_READING * noise, moves.min() if now else 0)
        adjusted.append(values[now] - effects[weekday] + effects.mean())
        middle = np.median(adjusted[-5:]) if now >= 4 else 0
        level.append(np.clip(adjusted[-1], middle - bound, middle + bound))
        surplus = np.clip(level[-1] - np.mean(level[-8:-1] or [0]), -bound, bound)
        effects[weekday] += surplus / min(np.sum(day[: now + 1] % 7 == weekday) + 2, WEEKDAY_MEMORY)
        move = min(abs(adjusted[-1] - adjusted[max(now - 1, 0)]), 1.5 * bound)
        noise += (move / 1.13 - noise) / min(now + FIRST_READINGS, NOISE_MEMORY)
        noises.append(noise)
    return adjusted, level, noises


def test_weekends_and_odd_readings_are_taken_out():
    rng = np.random.default_rng(0)
    day = np.flatnonzero(rng.random(400) < 0.8)
    values = rng.normal(size=len(day)) + 3 * (day % 7 > 4)
    values[200] = 90
    result = np.empty((8, len(day)))
    _steady(day, 5 + 2 * values, 5.0, 2.0, 1.0, np.zeros(400), np.zeros(14), result)
    assert result[[0, 1, 4]] == pytest.approx(np.array(slowly(day, values, 1.0)))
    level, weekend = result[1, 100:], day[100:] % 7 > 4
    assert abs(level[weekend].mean() - level[~weekend].mean()) < 0.4 and level.max() < 6


def measured(rng, events):
    wall, kind = np.sort(rng.integers(200 * DAY, size=events)), rng.integers(3, size=events)
    numbers = rng.choice([np.nan, -1, 0.5, 2, 2, 2, 7], events)
    numbers[kind == 1] = np.nan
    return History("p", wall, kind, list("abc"), 0, np.ones(200, bool), numbers=numbers)


def test_readings_are_summed_up_by_variable_and_day():
    history = measured(np.random.default_rng(1), 900)
    assert list(history.readings) == ["a", "c"]
    for kind, name in [(0, "a"), (2, "c")]:
        given, twin = (history.kind == kind) & ~np.isnan(history.numbers), []
        for day in np.unique(history.day[given]):
            values = history.numbers[given & (history.day == day)]
            constant = values[0] if len(set(values)) == 1 else np.nan
            twin.append(
                (day, len(values), values.mean(), constant, np.isin(values, [-1, 0.5]).sum())
            )
        assert np.transpose(history.readings[name]) == pytest.approx(np.array(twin), nan_ok=True)


def test_a_move_is_one_fortnights_level_less_that_of_the_one_before():
    history = measured(np.random.default_rng(2), 120)
    series, twin = value_series(history)[0], np.zeros((3, 205))
    for today in range(series.day[0] + 27, 200):
        old, new = (series.level[(today - series.day) // 14 == back] for back in (1, 0))
        if min(len(old), len(new)) >= 2:
            move = (new.mean() - old.mean()) / series.noise[series.day <= today][-1]
            twin[:, 5 + today] = 1, abs(move) < 2.5, round(1024 * move) * (abs(move) < 2.5)
    assert 0 < twin[0].sum() < 200 - series.day[0] - 27
    assert cohort_moves([history], range(-5, 200))["a"].tolist() == twin.tolist()


def test_only_entities_that_show_no_move_are_passed_over():
    rng = np.random.default_rng(0)
    events = pl.DataFrame(
        {"entity": rng.integers(60, size=700), "time": rng.integers(300, size=700)}
    )
    events = events.with_columns(variable=pl.lit("weight"), value=rng.normal(size=700))
    event_log = forewarn.survey_changes(events, time_unit="days").event_log
    (batch,) = event_log.map(lambda _, batch: batch, "")
    moving = [
        index
        for index, history in enumerate(batch)
        if any(each.any() for each in cohort_moves([history], event_log.days).values())
    ]
    assert moving and set(moving) <= set(often_measured(batch)) < set(range(60))
