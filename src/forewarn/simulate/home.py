"""People who measure themselves at home, and whose readings change on known days.

Readings remember the day before, differ at weekends, follow the winter, are sometimes skipped and
sometimes wrong. None of that is a change.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from forewarn.base.errors import OptionError
from forewarn.simulate.people import START, People

WEIGHT, PULSE, SLEEP = "weight [kg]", "resting pulse", "sleep [h]"
STORIES = ("steady", "fever", "pulse", "fluid", "restless")
# The usual level, its spread between people, the noise of a day, and the hour of the reading.
_MEASURES = {WEIGHT: (78, 10, 0.4, 7), PULSE: (66, 6, 2.5, 8), SLEEP: (7, 0.5, 0.6, 9)}


def simulate_home(stories: Sequence[str] = STORIES, *, days: int = 364, seed: int = 0) -> People:
    """One person for each story, whose change comes in the middle of the `days`.

    `fever` raises the pulse for a week and `pulse` for good. `fluid` adds 0.5 kg a week for ten
    weeks, and `restless` makes sleep three times as uneven.
    """
    if unknown := set(stories) - set(STORIES):
        raise OptionError(f"{min(unknown)!r} is not a story. Use: {', '.join(STORIES)}.")
    events, truth, day = [], [], np.arange(days)
    for index, story in enumerate(stories):
        rng = np.random.default_rng([seed, index, 1])
        entity = f"patient{index + 1:0{len(str(len(stories)))}}"
        start = int(rng.uniform(0.4, 0.7) * days)
        since = day - start
        shifts = {
            ("fever", PULSE): 15.0 * ((since >= 0) & (since < 7)),
            ("pulse", PULSE): 12.0 * (since >= 0),
            ("fluid", WEIGHT): 5 * ((since + 1) / 70).clip(0, 1),
        }
        for name, (level, spread, noise, hour) in _MEASURES.items():
            varied = np.convolve(rng.normal(size=days + 2), [0.85, 0.45, 0.25], "valid")
            varied *= np.where((since >= 0) & ((story, name) == ("restless", SLEEP)), 3, 1)
            varied += 0.5 * (day % 7 >= 5) + rng.uniform(0.2, 0.6) * np.cos(
                day / 365.25 * 2 * np.pi
            )
            varied += 15 * (rng.random(days) < 0.004)
            value = rng.normal(level, spread) + noise * varied + shifts.get((story, name), 0)
            seconds = day * 86400 + hour * 3600 + rng.integers(1800, size=days)
            rows = {"entity": entity, "time": seconds, "variable": name, "value": value.round(1)}
            events.append(pl.DataFrame(rows).filter(rng.random(days) < 0.9))
        truth.append(
            (
                entity,
                story,
                None if story == "steady" else start * 86400,
                story not in ("steady", "fever"),
            )
        )

    time = pl.lit(START) + pl.duration(seconds="time")
    schema = {"entity": pl.String, "story": pl.String, "time": pl.Int64, "lasting": pl.Boolean}
    return People(
        pl.concat(events).sort("entity", "time").with_columns(time=time),
        pl.DataFrame(truth, schema, orient="row").with_columns(time=time),
    )
