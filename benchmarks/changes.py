"""The default detector, the quality method and ruptures on simulated people.

python benchmarks/changes.py [--seed N]
"""

import argparse
from datetime import timedelta

import numpy as np
import polars as pl
import ruptures

import forewarn
from forewarn.simulate.people import CHANGES, GOAL, START, People, simulate_people

DAYS, STORIES = 546, ["steady"] * 45 + ["blip"] * 15 + [*CHANGES] * 18
DATED_WITHIN, KNOWN_WITHIN = 21, 42  # days
PENALTIES = [0.75, 1, 1.25, 1.5, 2, 3]


def weekly_facets(events: pl.DataFrame) -> np.ndarray:
    """Root counts and shares by week, in units of their week-to-week noise."""
    time, week = pl.col("time"), ((events["time"] - START).dt.total_days() // 7).to_numpy()
    kind = pl.col("variable").rank("dense").cast(pl.Int64)
    columns = [np.sqrt(total := np.bincount(week, minlength=DAYS // 7))[:, None]]
    for by in (kind, time.dt.hour() // 2, time.dt.weekday(), kind - kind.shift(fill_value=1)):
        codes = events.select(by.rank("dense") - 1).to_series().to_numpy()
        counts = np.zeros((len(total), codes.max() + 1))
        np.add.at(counts, (week, codes), 1)
        columns.append(np.sqrt(counts / total.clip(1)[:, None]))
    facets = np.hstack(columns)
    return facets / (np.diff(facets, axis=0).std(0) + 1e-3)


def by_ruptures(people: People, live: bool) -> list[pl.DataFrame]:
    """For each penalty. Live, it is run again every week, and a new break is an alarm."""
    rows: list[list[tuple]] = [[] for _ in PENALTIES]
    for (entity,), events in people.events.group_by("entity"):
        facets, told = weekly_facets(events), [0] * len(PENALTIES)
        for weeks in range(12 if live else len(facets), len(facets) + 1):
            search = ruptures.KernelCPD("rbf", min_size=4).fit(facets[:weeks])
            for index, penalty in enumerate(PENALTIES):
                for cut in map(int, search.predict(pen=penalty)[:-1]):
                    if cut >= told[index] + 4:
                        told[index] = cut
                        rows[index].append(
                            (entity, *(START + timedelta(7 * each) for each in (cut, weeks)))
                        )
    schema = {"entity": pl.String, "time": pl.Datetime, "detected": pl.Datetime}
    return [pl.DataFrame(each, schema, orient="row") for each in rows]


def scored(found: pl.DataFrame, truth: pl.DataFrame, live: bool) -> tuple[float, float, float]:
    """F1, false changes a year among the unchanged, and the median delay or dating error."""
    real, quiet = truth.filter("lasting"), truth.filter(~pl.col("lasting"))
    lag = (pl.col("detected" if live else "time") - pl.col("time_true")).dt.total_days()
    in_time = lag.is_between(0, KNOWN_WITHIN) if live else lag.abs() <= DATED_WITHIN
    hits = found.join(real, on="entity", suffix="_true").filter(in_time).unique("entity")
    false = len(found.join(quiet, on="entity")) / (len(quiet) * DAYS / 365.25)
    return 2 * len(hits) / (len(real) + len(found)), false, hits.select(lag.abs().median()).item()


def detectors(seed: int) -> None:
    print("| Drift | Mode | Detector | F1 | False a year | Dating error or delay, days |")
    print("|---|---|---|---|---|---|")
    for drift in (0.0, 0.2):
        people = simulate_people(STORIES, days=DAYS, drift=drift, seed=seed)
        for live in (False, True):
            contenders = {
                "default": [forewarn.find_changes(people.events, live=live)],
                "`--method quality`": [forewarn.find_changes(people.events, method="quality")],
                "ruptures, best penalty": by_ruptures(people, live),
            }
            for name, tries in contenders.items():
                f1, false, days = max(
                    (scored(each, people.truth, live) for each in tries), key=lambda each: each[0]
                )
                mode = "live" if live else "history"
                print(f"| {drift} | {mode} | {name} | {f1:.2f} | {false:.2f} | {days or 0:.0f} |")


def calibration(seed: int) -> None:
    steady = simulate_people(["steady"] * 200, days=728, pace=0.5, seed=seed).events
    print("\n| `--false-alarms` | History | Live |\n|---|---|---|")
    for rate in (0.01, 0.05, 0.2, 1):
        found = (
            forewarn.find_changes(steady, false_alarms=rate, live=live) for live in (False, True)
        )
        print(f"| {rate} |", *(f"{len(each) / 400:.3f} |" for each in found))
    periods = {"before": "2025-01-06..2025-02-02", "after": "2025-02-03..2025-03-02"}
    diffs = [
        forewarn.diff(rows, entity=name, **periods) for (name,), rows in steady.group_by("entity")
    ]
    quiet = sum(not (each["differences"] or each["motifs"]) for each in diffs)
    print(f"\ndiff finds no difference and no motif for {quiet} of {len(diffs)} steady people")


def learning(seed: int) -> None:
    events, truth = simulate_people(["learner", "trier"] * 50, seed=seed)
    for live in (False, True):
        found = forewarn.find_changes(events, goal=GOAL, live=live).join(
            truth, on="entity", suffix="_true"
        )
        dated = (pl.col("time") - pl.col("time_true")).abs() <= timedelta(14)
        outcomes = found.drop_nulls("goal").group_by("story", "goal", dated=dated).len()
        print(f"50 learners and 50 triers, live={live}:", sorted(outcomes.rows()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    for part in (detectors, calibration, learning):
        part(parser.parse_args().seed)
