"""A surgical ward in which platelets that fall some days after heparin foretell a thrombosis.

Other patients are decoys with no raised risk: they get heparin alone, their platelets fall without
it, or they fall before it starts. Only the order of the two events predicts the outcome.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

STORIES = {  # each clinical course, and its share of the patients
    "heparin, then fall": 0.14,  # the only one that raises the risk
    "fall, then heparin": 0.14,
    "heparin": 0.28,
    "fall": 0.1,
    "dip after surgery": 0.12,
    "plain": 0.22,
}

_START = datetime(2024, 1, 1)
_MINUTES_A_DAY = 24 * 60
_COLUMNS = {
    "entity": pl.String, "time": pl.Float64, "variable": pl.String, "value": pl.String,
    "end": pl.Float64, "available": pl.Float64,
}  # fmt: skip

_EventRow = tuple[Any, ...]  # time, variable, value, end, available; times in days from admission


@dataclass(frozen=True)
class Ward:
    events: pl.DataFrame  # entity, time, variable, value, end, available
    labels: pl.DataFrame  # one prediction time for each patient, and whether a thrombosis followed
    outcomes: pl.DataFrame  # thromboses
    stays: pl.DataFrame  # one for each patient
    truth: pl.DataFrame  # each patient's story
    planted: str = "heparin on, then platelets < 100"  # the pattern to be found

    @property
    def ranges(self) -> dict[str, list[float]]:
        """The laboratory's reference ranges, for `fit` and `mine`."""
        return {"platelets": [100, 150, 400, 600]}


def simulate_ward(patients: int = 1000, seed: int = 0) -> Ward:
    """Admissions over a year, with vital signs, daily blood tests that report late, and drugs."""
    rng = np.random.default_rng(seed)
    rows, summaries = [], []
    for number, story in enumerate(rng.choice(list(STORIES), patients, p=list(STORIES.values()))):
        name, admitted = f"p{number + 1:04}", rng.integers(365) + rng.uniform(0.3, 0.8)
        readings, review, onset, discharge = _patient(story, rng)
        rows += [(name, *row, admitted) for row in readings]
        summaries.append((name, story, admitted, review, onset, discharge))

    def timestamp(column: str) -> pl.Expr:
        minutes = ((pl.col(column) + pl.col("admitted")) * _MINUTES_A_DAY).round().cast(pl.Int64)
        return (_START + pl.duration(minutes=minutes)).alias(column)

    events = pl.DataFrame(rows, {**_COLUMNS, "admitted": pl.Float64}, orient="row")
    events = events.with_columns(map(timestamp, ["time", "end", "available"])).drop("admitted")
    times = dict.fromkeys(["admitted", "review", "onset", "end"], pl.Float64)
    table = pl.DataFrame(
        summaries, {"entity": pl.String, "story": pl.String, **times}, orient="row"
    )
    table = table.with_columns(start=0).with_columns(
        map(timestamp, ["start", "review", "onset", "end"])
    )
    return Ward(
        events.sort("entity", "time", maintain_order=True),
        table.select("entity", time="review", label=pl.col("onset").is_not_null().cast(pl.Int8)),
        table.select("entity", time="onset").drop_nulls(),
        table.select("entity", "start", "end"),
        table.select("entity", "story"),
    )


def _patient(
    story: str, rng: np.random.Generator
) -> tuple[list[_EventRow], float, float | None, float]:
    """The rows, and in days from admission: the prediction time, any thrombosis, the discharge."""
    heparin_from = rng.uniform(0.2, 6)
    heparin_to = heparin_from + rng.uniform(1, 4)
    fall = heparin_to + rng.uniform(0.1, 1.5)
    review = fall + rng.uniform(2, 4)
    if story == "fall, then heparin":
        heparin_from, heparin_to = heparin_from + 2, heparin_to + 2
        fall, review = heparin_from - rng.uniform(1.6, 2.2), max(review, heparin_to + 0.5)
    clots = rng.random() < (0.85 if story == "heparin, then fall" else 0.025)
    onset = review + rng.uniform(0.1, 1) if clots else None
    discharge = review + rng.uniform(1.2, 5)

    rows: list[_EventRow] = [
        (None, "age", f"{np.clip(rng.normal(66, 14), 18, 99):.0f}", None, None),
        (None, "sex", rng.choice(["female", "male"]), None, None),
    ]
    if "heparin" in story:
        rows.append((heparin_from, "heparin", "on", heparin_to, None))
    if "surgery" in story or rng.random() < 0.4:
        rows.append((rng.uniform(0.1, 0.6), "surgery", None, None, None))
    fever = rng.uniform(0, discharge) if rng.random() < 0.3 else np.inf
    if fever < discharge - 1:
        rows.append(
            (fever + 0.4, "antibiotic", "on", min(fever + rng.uniform(3, 6), discharge), None)
        )

    def measure(
        name: str, days: np.ndarray, values: np.ndarray, digits: int, delay: float = 0
    ) -> None:
        known = days + delay * rng.uniform(0.5, 1.5, len(days)) if delay else [None] * len(days)
        rows.extend(
            (day, name, f"{value:.{digits}f}", None, available)
            for day, value, available in zip(days, values, known, strict=True)
        )

    rounds = np.arange(0, discharge - 0.1, 1 / 3)
    rounds += np.append(0, rng.uniform(0, 0.05, len(rounds) - 1))
    febrile = np.exp(-(((rounds - fever - 0.5) / 0.8) ** 2))
    measure("heart rate", rounds, rng.normal(rng.normal(78, 9), 6, len(rounds)) + 22 * febrile, 0)
    measure("temperature", rounds, rng.normal(36.8, 0.3, len(rounds)) + 1.9 * febrile, 1)

    bloods = np.arange(0.05, discharge - 0.2)
    bloods += rng.uniform(0, 0.1, len(bloods))
    baseline = rng.uniform(165, 380)
    platelets, nadir = np.full(len(bloods), baseline), rng.uniform(35, 80)
    if "fall" in story:
        platelets = np.interp(bloods, [fall, fall + 0.5], [baseline, nadir])
    elif "dip" in story:
        platelets = np.interp(bloods, [0.3, 1, 2.3, 3.3], [baseline, nadir, nadir, baseline])
    measure("platelets", bloods, platelets * rng.lognormal(0, 0.07, len(bloods)), 0, 0.08)
    measure("creatinine", bloods, rng.lognormal(rng.normal(0, 0.25), 0.08, len(bloods)), 2, 0.08)
    return rows, review, onset, discharge
