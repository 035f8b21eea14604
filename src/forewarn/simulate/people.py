"""Mail users whose habits change on known days.

A person sits down a few times a day, at hours that suit them, and each action in a sitting
suggests the next. Days have moods, and a slow drift can be added; neither is a change of habit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.errors import OptionError

START = datetime(2025, 1, 6)  # a Monday
KINDS = ("read", "reply", "archive", "delete", "open", "compose", "send")
GOAL = ("open", "compose", "send")
CHANGES = ("volume", "mix", "time_of_day", "weekday", "order")
STORIES = ("steady", "blip", *CHANGES, "silence", "learner", "trier")
_EVERYDAY = 4  # the first kinds, of which sittings are made; the others are the goal's


class People(NamedTuple):
    events: pl.DataFrame  # entity, time, variable
    truth: pl.DataFrame  # entity, story, time, lasting; the time is null if steady


@dataclass(frozen=True)
class _Routine:
    sittings: np.ndarray  # a day, by weekday
    hours: np.ndarray  # the two around which sittings gather
    liking: np.ndarray  # for each everyday kind
    routine: float = 0.15  # the chance that a kind is followed by the next one in KINDS
    skill: float = 0.02  # the chance that a sitting ends with the goal

    def changed(self, story: str, rng: np.random.Generator) -> "_Routine":
        up = rng.random() < 0.5
        match story:
            case "volume" | "blip":
                factor = 4 if story == "blip" else 2 if up else 0.5
                return replace(self, sittings=self.sittings * factor)
            case "mix":
                favoured = np.arange(_EVERYDAY) == rng.integers(_EVERYDAY)
                return replace(self, liking=self.liking * np.where(favoured, 3 if up else 0.25, 1))
            case "time_of_day":
                return replace(self, hours=self.hours + (2.5 if up else -2.5))
            case "weekday":
                busy = np.arange(7) == rng.integers(5)
                return replace(self, sittings=self.sittings * np.where(busy, 3.5, 0.7))
            case "order":
                return replace(self, routine=0.55)
            case "silence":
                return replace(self, sittings=self.sittings * 0)
            case _:
                return replace(self, skill=0.45)


def simulate_people(
    stories: Sequence[str] = STORIES, *, days: int = 364, pace: float = 1.0, drift: float = 0.0,
    seed: int = 0,
) -> People:  # fmt: skip
    """One person for each story, whose change comes in the middle of the `days`.

    A blip lasts ten days and a try at the goal two weeks. `pace` scales the usual 25 or so events
    a day. `drift` is the standard deviation of a slow wander in the logarithms of rates.
    """
    if unknown := set(stories) - set(STORIES):
        raise OptionError(f"{min(unknown)!r} is not a story. Use: {', '.join(STORIES)}.")
    events, truth = [], []
    for index, story in enumerate(stories):
        rng = np.random.default_rng([seed, index])
        entity = f"user{index + 1:0{len(str(len(stories)))}}"
        start = int(rng.uniform(0.4, 0.7) * days)
        stop = {"steady": start, "blip": start + 10, "trier": start + 14}.get(story, days)
        usual = _Routine(
            pace * rng.uniform(3, 9) * np.repeat([1.0, rng.uniform(0.3, 0.9)], [5, 2]),
            np.array([rng.uniform(8, 11), rng.uniform(14, 19)]),
            rng.dirichlet([16, 8, 7, 7]),
        )
        wander = _wander(rng, days, drift)
        spells = (usual, 0, start), (usual.changed(story, rng), start, stop), (usual, stop, days)
        for habits, first, last in spells:
            seconds, kinds = _spell(rng, habits, np.arange(first, min(last, days)), wander)
            spell = pl.DataFrame({"time": seconds, "variable": kinds})
            events.append(spell.select(pl.lit(entity).alias("entity"), pl.all()))
        truth.append((entity, story, None if story == "steady" else start * 86400, stop == days))

    time = pl.lit(START) + pl.duration(seconds="time")
    table = pl.concat(events).filter(pl.col("time") < days * 86400)
    table = table.sort("entity", "time", maintain_order=True)
    schema = {"entity": pl.String, "story": pl.String, "time": pl.Int64, "lasting": pl.Boolean}
    return People(
        table.with_columns(time=time, variable=pl.Series(KINDS).gather(table["variable"])),
        pl.DataFrame(truth, schema, orient="row").with_columns(time=time),
    )


def _wander(rng: np.random.Generator, days: int, drift: float) -> np.ndarray:
    """(days, 1 + kinds) factors for the pace and each kind: a moving average over two weeks."""
    noise = rng.normal(size=(days + 13, 1 + _EVERYDAY))
    return np.exp(drift * np.lib.stride_tricks.sliding_window_view(noise, 14, 0).sum(2) / 14**0.5)


def _spell(
    rng: np.random.Generator, habits: _Routine, days: np.ndarray, wander: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The seconds and kinds of the events of some days."""
    moods = rng.lognormal(0, 0.3, wander.shape) * wander
    day = np.repeat(days, rng.poisson(habits.sittings[days % 7] * moods[days, 0]))
    count = len(day)
    hour = (habits.hours[rng.integers(2, size=count)] + rng.normal(0, 1.5, count)) % 24
    # Mornings lean to reading and evenings to tidying, which gives the trees something to find.
    liking = habits.liking * moods[day, 1:] * np.where(hour[:, None] < 12, [1.8, 1, 0.6, 0.6], 1)
    limits = liking.cumsum(1) / liking.sum(1, keepdims=True)

    longest = 16
    kinds = (rng.random((count, longest, 1)) > limits[:, None, :-1]).sum(2)
    for step in range(1, longest):
        follows = rng.random(count) < habits.routine
        kinds[follows, step] = (kinds[follows, step - 1] + 1) % _EVERYDAY
    present = np.arange(longest) < 1 + rng.negative_binomial(2, 0.4, count)[:, None]
    # The goal closes a sitting: open, a detour that skill makes rarer, compose, send.
    task = np.tile([4, 0, 5, 6], (count, 1))
    done = np.repeat(rng.random((count, 1)) < habits.skill, 4, 1)
    done[:, 1] &= rng.random(count) > 1.8 * habits.skill
    kinds, present = np.hstack([kinds, task]), np.hstack([present, done])
    gaps = present * rng.integers(5, 90, present.shape)
    seconds = (day * 24 + hour)[:, None] * 3600 + gaps.cumsum(1)
    return seconds[present].astype(np.int64), kinds[present]
