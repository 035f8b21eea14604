from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from forewarn.changes.log.history import DAY, History
from forewarn.simulate.people import START, STORIES, simulate_people


@pytest.fixture(scope="session")
def people():
    """One person for each story, named by it."""
    events, truth = simulate_people(STORIES, pace=2, seed=4)
    names = dict(zip(truth["entity"], truth["story"], strict=True))
    starts = dict(zip(truth["story"], truth["time"], strict=True))
    return events.with_columns(pl.col("entity").replace(names)), starts


@pytest.fixture
def routine():
    """A clockwork log from `plan(day, hour)`, which gives that hour's kinds. Day 0 is a Monday."""

    def build(plan, days=56, entity="p"):
        rows = [
            (entity, START + timedelta(day, hours=hour, minutes=minute), kind)
            for day in range(days)
            for hour in range(24)
            for minute, kind in enumerate(plan(day, hour) or ())
        ]
        return pl.DataFrame(rows, ["entity", "time", "variable"], orient="row")

    return build


@pytest.fixture
def history():
    """Random bursts of three kinds, with some days unobserved."""
    rng = np.random.default_rng(0)
    observed = rng.random(140) > 0.1
    starts = rng.integers(0, 139 * DAY, 500)
    wall = np.sort(np.repeat(starts, 3) + rng.integers(0, DAY // 40, 1500))
    wall = wall[observed[wall // DAY]]
    return History("p", wall, rng.integers(3, size=len(wall)), list("abc"), 0, observed)


@pytest.fixture(scope="session")
def steady():
    return simulate_people(["steady"] * 5, seed=5).events.unique(maintain_order=True)


@pytest.fixture
def doses(routine):
    return routine(lambda day, hour: hour == 8 and ["dose"], 250)
