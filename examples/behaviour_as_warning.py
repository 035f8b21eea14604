"""Behaviour as a warning sign: give the changes found live to `fit`, as further events.

Among these simulated people, a shift in the hours of activity often comes two months before a
relapse. The clinic's own readings say nothing about it.
"""

from datetime import timedelta

import numpy as np
import polars as pl

import forewarn
from forewarn.simulate.people import START, simulate_people

rng = np.random.default_rng(0)
mail, truth = simulate_people(["time_of_day", "steady", "steady", "mix"] * 50, days=280, pace=0.5)

# Each person is reviewed once, and the label says whether they relapsed soon after.
reviews = truth.select(
    "entity",
    time=pl.col("time").fill_null(START + timedelta(150)) + timedelta(60),
    label=rng.random(len(truth)) < np.where(truth["story"] == "time_of_day", 0.8, 0.05),
)
readings = reviews.select(
    "entity", "time", variable=pl.lit("weight"), value=rng.normal(75, 10, len(truth))
)

# Each row is dated when the change was detected, so no earlier prediction can see it.
signs = forewarn.find_changes(mail, live=True, as_events=True)

model = forewarn.fit(pl.concat([readings, signs], how="diagonal"), reviews, lookback="8w")
print(model)
