"""Events a second through each instrument, from a Parquet file, and peak memory.

python benchmarks/changes_speed.py [--events N]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import forewarn
from forewarn.changes.log.event_log import read_log
from forewarn.changes.log.history import History
from forewarn.events import read_events
from forewarn.events.shards import Sharded
from forewarn.simulate.people import CHANGES, simulate_people


def for_everyone(log: Path, work: Callable[[History], object]) -> None:
    for history in read_log(Sharded.whole(read_events(log))).histories():
        work(history)


def motifs(log: Path) -> None:
    from forewarn.changes.explain.motifs import motif_changes

    for_everyone(log, lambda history: motif_changes(history, range(364), range(364, 728)))


def markov(log: Path) -> None:
    from forewarn.changes.explain.markov import divergence_over_time

    for_everyone(log, divergence_over_time)


# Each job, and whether it gets the whole log or a tenth.
JOBS: dict[str, tuple[Callable[[Path], object], bool]] = {
    "`changes`, with explanations": (lambda log: forewarn.find_changes(log), True),
    "`changes --live`": (lambda log: forewarn.find_changes(log, live=True), True),
    "`changes --method quality`": (lambda log: forewarn.find_changes(log, method="quality"), False),
    "`novelty`": (lambda log: forewarn.novelty(log), True),
    "Motifs, one year against the next": (motifs, False),
    "Hidden Markov models and their divergence": (markov, False),
}


def simulate(log: Path, events: int) -> int:
    people = max(events // 17_500, 6)
    table = simulate_people((["steady", *CHANGES] * people)[:people], days=728).events
    table.write_parquet(log)
    return len(table)


def timed(job: str, small: Path, log: Path) -> tuple[float, float]:
    """Seconds and peak megabytes, after a small run that loads the compiled code."""
    JOBS[job][0](small)
    started = time.perf_counter()
    JOBS[job][0](log)
    seconds, peak = (
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    size = parser.parse_args().events
    # A fresh process for each task keeps their peaks of memory apart.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as apart,
    ):
        small, tenth, whole = (
            Path(folder, f"{name}.parquet") for name in ("small", "tenth", "whole")
        )
        events = {
            log: apart.submit(simulate, log, count).result()
            for log, count in [(small, 0), (tenth, size // 10), (whole, size)]
        }
        print("| Job | Events | Seconds | Events a second | Peak MB |\n|---|---|---|---|---|")
        for job, (_, in_full) in JOBS.items():
            log = whole if in_full else tenth
            seconds, peak = apart.submit(timed, job, small, log).result()
            rate = round(events[log] / seconds, -4)
            print(f"| {job} | {events[log]:,} | {seconds:.1f} | {rate:,.0f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
