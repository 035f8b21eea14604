"""Prints the cost tables in docs/benchmarks/risk.md: `python benchmarks/risk_costs.py DIR`.

DIR is as for risk_accuracy.py. Each line is a whole process of the command line.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from forewarn.simulate import simulate_ward


def run(*arguments, **environment):
    """Wall seconds and peak GB."""
    command = [sys.executable, "-m", "forewarn", *map(str, arguments)]
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def compile_times(work):
    ward = simulate_ward(300)
    ward.events.write_parquet(work / "ward.parquet")
    ward.labels.write_parquet(work / "labels.parquet")
    given = work / "ward.parquet", "--labels", work / "labels.parquet"
    commands = {
        "mine": ("mine", *given),
        "fit --preset paper": ("fit", *given, "--preset", "paper"),
        "fit": ("fit", *given, "-o", work / "ward.json"),
        "predict": ("predict", work / "ward.json", work / "ward.parquet"),
    }
    print("| Command | First run | Second run |\n|---|---|---|")
    for number, (name, command) in enumerate(commands.items()):
        first, second = (
            run(*command, NUMBA_CACHE_DIR=str(work / f"cache{number}"))[0] for _ in range(2)
        )
        print(f"| `{name}` | {first:.1f} s | {second:.1f} s |", flush=True)


def peak_memory(data, work):
    print("\n| Command | Train folder | Instances | Peak memory |\n|---|---|---|---|")
    for task in ("physionet2012", "physionet2019"):
        events, labels = (
            data / task / "train" / f"{name}.parquet" for name in ("events", "labels")
        )
        size, model = pl.read_parquet(labels).height, work / "model.json"
        for preset in ("default", "paper"):
            for name, command in {
                "fit": ("--labels", labels, "--preset", preset, "-o", model),
                "predict": ("--at", labels, "-o", work / "risks.parquet"),
            }.items():
                _, memory = run(name, *[model] * (name == "predict"), events, *command)
                print(f"| `{name}`, {preset} | {task} | {size:,} | {memory:.2f} GB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compile_times(Path(folder))
        if sys.argv[1:]:
            peak_memory(Path(sys.argv[1]), Path(folder))
