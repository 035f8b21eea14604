"""The steps that run in processes of their own. Each leaves its answer in a JSON file."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

import forewarn

from . import inputs
from .features import FEATURES, Files
from .serving import Address, Server
from .shapes import MONITOR, SHAPES, SMALL, USUAL, Places

_REPEATS = 200


def prepare(places: Places, name: str, features: list[str], sizes: list[str]) -> dict[str, str]:
    """Write what these features need of a shape, and say how large each size is."""
    commands = " ".join("{model}" if own == MONITOR else FEATURES[own].command for own in features)
    for warming in ("ward", "team"):
        _written(places, warming, SMALL)
    if "{model}" in commands:
        for teacher in {"ward", SHAPES[name].model_from or name}:
            if not (files := _written(places, teacher, USUAL)).model.exists():
                forewarn.fit(files.events, files.labels).save(files.model)
    if MONITOR in features:
        with Server(places.files(name, USUAL).model):
            pass  # it compiles as it starts, which must not count in a later one's memory
    if "{csv}" in commands:
        for files in (
            _written(places, name, size) for size in {SMALL, *sizes} & {*SHAPES[name].sizes}
        ):
            pl.scan_parquet(files.events).sink_csv(files.csv, datetime_format="%Y-%m-%d %H:%M:%S")
    return {size: _described(_written(places, name, size)) for size in sizes}


def _written(places: Places, name: str, size: str) -> Files:
    shape, files = SHAPES[name], places.files(name, size)
    files.out.parent.mkdir(parents=True, exist_ok=True)
    if not shape.real and not files.events.exists():
        made = getattr(inputs, shape.source)(shape.sizes[size], **shape.options)
        if isinstance(made, inputs.Cohort):
            made.labels.write_parquet(files.labels)
            made = made.events
        made.write_parquet(files.events)
    return files


def _described(files: Files) -> str:
    sizes = pl.scan_parquet(files.events).select(pl.len(), pl.col("entity").n_unique())
    words = "{:,} events of {:,}".format(*sizes.collect().row(0))
    return words + (
        f", {files.csv.stat().st_size / 1e6:,.0f} MB as CSV" if files.csv.exists() else ""
    )


def call(places: Places, name: str, feature: str, size: str) -> tuple[float, float]:
    """Wall and CPU seconds, after a small run that loads the libraries and the compiled code."""
    work, set_up = FEATURES[feature].call, FEATURES[feature].set_up
    assert work
    files = places.files(name, size)
    files = files._replace(entity=str(pl.scan_parquet(files.events).head(1).collect()["entity"][0]))
    if set_up:
        work(given := set_up(files))
        return _timed(lambda: work(given), _REPEATS)
    if SMALL in SHAPES[name].sizes:
        work(_written(places, name, SMALL))
    else:
        work(places.files("team" if feature in SHAPES["log"].features else "ward", SMALL))
    return _timed(lambda: work(files))


def _timed(work: Callable[[], object], repeats: int = 1) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - wall) / repeats, (time.process_time() - cpu) / repeats


def visit(places: Places, name: str, size: str, address: list) -> dict[str, tuple[float, float]]:
    from .visiting import timed_visit

    return timed_visit(Address(*address), pl.read_parquet(places.files(name, size).events))


if __name__ == "__main__":
    steps: dict[str, Callable[..., object]] = {own.__name__: own for own in (prepare, call, visit)}
    step, (work, data), *arguments = json.loads(sys.argv[1])
    answer = steps[step](Places(Path(work), data and Path(data)), *arguments)
    Path(work, "answer.json").write_text(json.dumps(answer))
