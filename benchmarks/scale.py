"""The tables of docs/benchmarks/scale.md: Parquet that is too large to hold, streamed.

Run it as `python -m benchmarks.scale`. Each command is timed whole, in a process of its own.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from .suite.processes import FOREWARN, run, run_warm

CHUNK = 2_000_000  # events in a file, about
EVENTS_EACH = {"ward": 288, "crowd": 10, "log": 3600}  # about, for an entity
COMMANDS = [
    ("ward", "fit EVENTS --labels LABELS -o MODEL"),
    ("ward", "predict MODEL EVENTS -o OUT"),
    ("ward", "predict MODEL EVENTS --every 1h -o OUT"),
    ("ward by time", "predict MODEL EVENTS -o OUT"),
    ("crowd", "predict MODEL EVENTS -o OUT"),
    ("log", "changes EVENTS -o OUT"),
    ("log by time", "changes EVENTS -o OUT"),
]


def write(shape: str, events: int, folder: Path) -> None:
    """A file for each chunk of entities or, by time, the rows of all in the order they happened."""
    import polars as pl

    from .suite import inputs

    kind = shape.removesuffix(" by time")
    count, step = events // EVENTS_EACH[kind], CHUNK // EVENTS_EACH[kind]
    for first in range(0, count, step):
        made = getattr(inputs, kind)(min(step, count - first), first)
        tables = {"events": made} if kind == "log" else made._asdict()
        for name, table in tables.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            table.write_parquet(folder / name / f"{first:010}.parquet")
    if kind != shape:
        unsorted = (folder / "events").rename(folder / "unsorted")
        (folder / "events").mkdir()
        for month in range(1, 13):
            rows = pl.scan_parquet(unsorted).filter(pl.col("time").dt.month() == month)
            rows.sort("time").sink_parquet(folder / "events" / f"{month:02}.parquet")
    size = pl.scan_parquet(folder / "events").select(pl.len()).collect().item()
    (folder / "size").write_text(f"{size / 1e6:.0f}M")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000, help="in the larger inputs")
    parser.add_argument("--folder", type=Path, help="keep the inputs here, to use them again")
    parser.add_argument("--scheduler", help="a Dask cluster that can see the folder")
    parser.add_argument("--only", default="", help="words of the one input or command to time")
    parser.add_argument("--write", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        return write(given.write, given.events, given.folder)
    print("| Input | Command | Events | Seconds | CPU seconds | Peak MB | Growth |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        work = (given.folder or Path(scratch)).resolve()
        for shape, command in COMMANDS:
            needed = command.startswith("fit") and not (work / "model.json").exists()
            if needed or given.only in f"{shape} {command}":
                print(_row(shape, command, given, work), flush=True)


def _row(shape: str, command: str, given: argparse.Namespace, work: Path) -> str:
    sizes, costs = [], []
    for events in (given.events // 10, given.events):
        folder = work / f"{shape} {events}"
        if not (folder / "size").exists():
            making = ["--write", shape, "--events", str(events), "--folder", str(folder)]
            run([sys.executable, "-m", "benchmarks.scale", *making])
        files = {
            "EVENTS": folder / "events", "LABELS": folder / "labels",
            "MODEL": work / "model.json", "OUT": work / "out.parquet",
        }  # fmt: skip
        words = [str(files.get(word, word)) for word in command.split()]
        words += ["--scheduler", given.scheduler] if given.scheduler else []
        sizes.append((folder / "size").read_text())
        costs.append(run_warm(FOREWARN + words))
    walls, cpus, peaks = zip(*costs, strict=True)
    shown = command.split()[0] + " --every 1h" * ("--every" in command)
    cells = [
        shape, f"`{shown}`", " / ".join(sizes), " / ".join(f"{own:.1f}" for own in walls),
        " / ".join(f"{own:.0f}" for own in cpus), " / ".join(f"{own:,.0f}" for own in peaks),
        f"{walls[1] / walls[0]:.1f}x",
    ]  # fmt: skip
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
