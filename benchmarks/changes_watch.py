"""Lay intensive care stays along a calendar, rescale one lab from a known day, and watch a model.

python benchmarks/changes_watch.py DATA [--seed N] [--model FILE]      # DATA holds physionet2019
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import forewarn

DAYS, SWITCH, CALENDARS = 364, 220, 5
FAULTS = [("Creatinine", 88.4), ("WBC", 1.3), ("BUN", 0.357), ("Temp", 1.01), ("Resp", None)]


def on_calendar(events: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Each stay begins at a random hour. A lead-in fills the ward before day 0."""
    stays = events.select(pl.col("entity").unique().sort())
    stays = stays.with_columns(admitted=rng.integers(-14 * 24, DAYS * 24, len(stays)))
    events = events.join(stays, on="entity").with_columns(pl.col("time") + pl.col("admitted"))
    during = pl.col("time").is_between(0, DAYS * 24)
    return events.filter(during | (pl.col("time").is_null() & during.any().over("entity"))).drop(
        "admitted"
    )


def with_fault(events: pl.DataFrame, variable: str, factor: float | None) -> pl.DataFrame:
    hit = ((pl.col("variable") == variable) & (pl.col("time") >= SWITCH * 24)).fill_null(False)
    if factor is None:
        return events.filter(~hit)
    return events.with_columns(value=pl.col("value") * pl.when(hit).then(factor).otherwise(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", type=Path, help="fitted on the training stays, to save time")
    args = parser.parse_args()
    train, test = (args.data / "physionet2019" / part for part in ("train", "test"))
    model = args.model or forewarn.fit(
        train / "events.parquet", train / "labels.parquet", time_unit="hours"
    )
    stays, rng = pl.read_parquet(test / "events.parquet"), np.random.default_rng(args.seed)
    calendars = [on_calendar(stays, rng) for _ in range(CALENDARS)]

    def watch(events: pl.DataFrame, live: bool) -> pl.DataFrame:
        return forewarn.find_changes(events, model=model, live=live, time_unit="hours")

    for live in (False, True):
        false = sum(len(watch(events, live)) for events in calendars)
        print(f"No fault, live={live}: {false} shifts in {CALENDARS} calendars of a year")
    print(f"\n| Fault from day {SWITCH} | Shifts | Dated | Named | Live: known by |")
    print("|---|---|---|---|---|")
    for (variable, factor), events in zip(FAULTS, calendars, strict=True):
        faulty = with_fault(events, variable, factor)
        found, live = watch(faulty, False), watch(faulty, True)
        named = len(found) and variable in found["summary"][0].split('"')[1]
        dated, known = (
            ", ".join(f"day {hour // 24:.0f}" for hour in hours) or "none"
            for hours in (found["time"], live["detected"])
        )
        fault = f"{variable} times {factor}" if factor else f"{variable} stops"
        print(f"| {fault} | {len(found)} | {dated} | {'yes' if named else 'no'} | {known} |")


if __name__ == "__main__":
    main()
