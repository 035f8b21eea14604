"""Prints the tables in docs/benchmarks/reading.md: `python benchmarks/reading.py [--data DIR]`."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import forewarn
from forewarn.events import read_events, write_table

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


def measure(path: Path) -> tuple[float, float, float]:
    """Our least seconds, Polars' least, and our most gigabytes, over five turns each."""
    turns = [
        [json.loads(in_own_process("--once", reader, path)) for reader in ("forewarn", "polars")]
        for _ in range(5)
    ]
    seconds, gigabytes = np.moveaxis(np.array(turns), 2, 0)
    return seconds[:, 0].min(), seconds[:, 1].min(), gigabytes[:, 0].max()


def native_against_parquet(data: Path) -> None:
    """The challenges' original files against their copies in the event columns."""
    descriptors = ["RecordID", "Age", "Gender", "Height", "ICUType", "Weight"]
    admission = (pl.col("time") == 0) & pl.col("variable").is_in(descriptors)
    fixed = ["Age", "Gender", "Unit1", "Unit2", "HospAdmTime"]
    originals = {
        "physionet2012": read_events(
            data / "physionet2012/native/set-a", variable_column="Parameter"
        ),
        "physionet2019": read_events(
            data / "physionet2019/native",
            time_column="ICULOS", label_column="SepsisLabel", fixed_columns=fixed,
        ),
    }  # fmt: skip
    print("\n| Original files | Stays | Timed readings | Not in both |\n|---|---|---|---|")
    for name, events in originals.items():
        original = events.to_frame().with_columns(pl.col("entity").str.strip_chars_start("p0"))
        copy = read_events(data / name / "*/events.parquet").of(original["entity"].unique())
        ours, theirs = (
            Counter(table.filter(pl.col("time").is_not_null(), ~admission).rows())
            for table in (original, copy.to_frame())
        )
        differing = (ours - theirs).total() + (theirs - ours).total()
        print(f"| {name} | {len(events.entities)} | {ours.total():,} | {differing} |")


def risks_by_format(data: Path, folder: Path) -> None:
    """One model's risks for 500 stays of PhysioNet 2012, from each format against Parquet."""
    stamped = pl.datetime(2020, 1, 1) + pl.duration(minutes="time")  # MEDS needs timestamps
    events, labels = (
        pl.read_parquet(data / f"physionet2012/train/{name}.parquet").with_columns(time=stamped)
        for name in ("events", "labels")
    )
    model = forewarn.fit(events, labels)
    labels = labels.head(500)
    events = events.join(labels, on="entity", how="semi")
    for suffix in ("parquet", "csv", "xlsx"):
        write_table(events, folder / f"events.{suffix}")
    events.select(
        "time", subject_id="entity", code="variable", numeric_value=pl.col("value").cast(pl.Float32)
    ).write_parquet(folder / "meds.parquet")
    sources = {
        "CSV": folder / "events.csv",
        "Excel": folder / "events.xlsx",
        "MEDS": folder / "meds.parquet",
        "pandas": events.to_pandas(),
    }
    expected = model.predict(folder / "events.parquet", labels)["risk"]
    print(f"\n| {events.height:,} rows as | Largest difference in risk from Parquet |\n|---|---|")
    for name, source in sources.items():
        print(f"| {name} | {(model.predict(source, labels)['risk'] - expected).abs().max():g} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--data", type=Path, help="the real data sets, for two more tables")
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
                ours, theirs, peak = measure(path)
                print(
                    f"| {title} | {path.stat().st_size / 1e6:.0f} | {ours:.2f} s | {theirs:.2f} s "
                    f"| {ours / theirs:.2f} | {peak:.2f} GB |"
                )
            if given.data:
                native_against_parquet(given.data)
                risks_by_format(given.data, Path(folder))


if __name__ == "__main__":
    main()
