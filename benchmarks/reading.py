"""Prints the table in docs/benchmarks/reading.md: `python benchmarks/reading.py`."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from forewarn.events import read_events

FILES = {
    "plain.csv": "CSV, plain-number time",
    "stamped.csv": "CSV, timestamps and text ids",
    "plain.parquet": "Parquet",
}


def write_files(folder: Path, rows: int) -> None:
    """Patients one after another, each with 500 readings of 40 variables in order of time."""
    rng = np.random.default_rng(0)
    place = np.arange(rows)
    plain = pl.DataFrame(
        {
            "entity": place // 500,
            "time": place % 500 * 6 + rng.integers(6, size=rows),
            "variable": pl.Series([f"lab {n}" for n in range(40)])[rng.integers(40, size=rows)],
            "value": rng.normal(80, 20, rows).round(1),
        }
    )
    plain.write_csv(folder / "plain.csv")
    plain.write_parquet(folder / "plain.parquet")
    minutes = pl.col("time") + pl.col("entity") * 97
    plain.with_columns(
        entity=pl.format("p{}", "entity"),
        time=pl.datetime(2020, 1, 1) + pl.duration(minutes=minutes),
    ).write_csv(folder / "stamped.csv", datetime_format="%Y-%m-%d %H:%M:%S")


def by_polars(path: Path) -> pl.DataFrame:
    """The yardstick: Polars told every type, then a sort."""
    name, clock = (pl.String, pl.Datetime("us")) if path.stem == "stamped" else (pl.Int64, pl.Int64)
    schema = {"entity": name, "time": clock, "variable": pl.String, "value": pl.Float64}
    frame = pl.read_csv(path, schema=schema) if path.suffix == ".csv" else pl.read_parquet(path)
    return frame.sort("entity", "time")


def in_own_process(*arguments: object) -> str:
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def measure(reader: str, path: Path) -> tuple[float, float]:
    """The least seconds and the most gigabytes of three fresh processes."""
    runs = [json.loads(in_own_process("--once", reader, path)) for _ in range(3)]
    return min(run[0] for run in runs), max(run[1] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--once", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        write_files(given.write, given.rows)
    elif given.once:
        started = time.perf_counter()
        {"forewarn": read_events, "polars": by_polars}[given.once[0]](Path(given.once[1]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(
            json.dumps(
                [time.perf_counter() - started, peak / (1e9 if sys.platform == "darwin" else 1e6)]
            )
        )
    else:
        print(f"| {given.rows:,} rows | MB | forewarn | Polars and a sort | Ratio | Peak memory |")
        print("|---|---|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            # A child starts with its parent's peak memory, so this process stays small.
            in_own_process("--write", folder, "--rows", given.rows)
            for name, title in FILES.items():
                path = Path(folder, name)
                (ours, peak), (theirs, _) = measure("forewarn", path), measure("polars", path)
                print(
                    f"| {title} | {path.stat().st_size / 1e6:.0f} | {ours:.2f} s | {theirs:.2f} s "
                    f"| {ours / theirs:.2f} | {peak:.2f} GB |"
                )


if __name__ == "__main__":
    main()
