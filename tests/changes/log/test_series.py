import numpy as np
import pytest

from forewarn.changes.log.series import _steadied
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
    result = _steadied(day, values, 1.0)
    assert result[[0, 1, 4]] == pytest.approx(np.array(slowly(day, values, 1.0)))
    level, weekend = result[1, 100:], day[100:] % 7 > 4
    assert abs(level[weekend].mean() - level[~weekend].mean()) < 0.4 and level.max() < 6
