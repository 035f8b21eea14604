"""Speed beside LightGBM and ruptures, in one warm process: `python -m benchmarks.rivals [DIR]`.

DIR is as for risk_accuracy.py. Without it, a simulated ward stands in for the real sets.
"""

import logging
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import ruptures

import forewarn
from forewarn.simulate.people import CHANGES, simulate_people

from .changes import DAYS, weekly_facets
from .risk_accuracy import boosted
from .suite.inputs import ward

RUNS = 3  # of which the first may compile, and the quickest counts


def quickest(job: Callable[[], Any]) -> tuple[float, Any]:
    seconds = []
    for _ in range(RUNS):
        started, result = time.perf_counter(), job()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def race(work: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> tuple[Any, Any]:
    (fast, our_result), (slow, their_result) = quickest(ours), quickest(theirs)
    print(f"| {work} | {fast:.2f} s | {slow:.2f} s | {slow / fast:.1f}x |", flush=True)
    return our_result, their_result


def warnings(name: str, train: Path, test: Path) -> None:
    """Both start from Parquet files."""

    def files(folder: Path) -> tuple[Path, Path]:
        return folder / "events.parquet", folder / "labels.parquet"

    model, (predict, _) = race(
        f"`fit`, {name}, against LightGBM",
        partial(forewarn.fit, *files(train)),
        lambda: boosted(*map(pl.read_parquet, files(train)), everything=True),
    )
    race(
        f"`predict`, {name}, against LightGBM",
        partial(model.predict, *files(test)),
        lambda: predict(*map(pl.read_parquet, files(test))),
    )


def changes() -> None:
    log = simulate_people(["steady", *CHANGES] * 20, days=DAYS).events
    race(
        "Finding and explaining changes, against ruptures, which only finds them",
        partial(forewarn.find_changes, log),
        lambda: [
            ruptures.KernelCPD("rbf", min_size=4).fit(weekly_facets(events)).predict(pen=1.25)
            for events in log.partition_by("entity")
        ],
    )


def tasks(data: list[str], work: Path) -> Iterator[tuple[str, Path, Path]]:
    for year in (2012, 2019) if data else ():
        folder = Path(data[0], f"physionet{year}")
        yield f"PhysioNet {year}", folder / "train", folder / "test"
    events, labels = ward(4000)
    minutes = pl.col("time").dt.epoch("s") // 60
    events.with_columns(minutes).write_parquet(work / "events.parquet")
    labels.with_columns(minutes).write_parquet(work / "labels.parquet")
    yield "4,000 simulated stays", work, work


def main() -> None:
    logging.disable(logging.WARNING)
    print("| Work | forewarn | Rival | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        for task in tasks(sys.argv[1:], Path(work)):
            warnings(*task)
    changes()


if __name__ == "__main__":
    main()
