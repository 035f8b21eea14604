"""The inputs, each with its sizes and with what is timed on it."""

from pathlib import Path
from typing import Any, NamedTuple

from .features import Files

SMALL, USUAL, TENFOLD = "small", "usual", "ten times"
PYTHON, COMMAND, HTTP = "Python", "command", "HTTP"
MONITOR = "monitor"  # the one feature whose door is HTTP


class Shape(NamedTuple):
    title: str
    source: str  # a generator in inputs.py, or for a real set its place in the data folder
    sizes: dict[str, int]  # the generator's first argument; 0 for a real set
    features: list[str]
    doors: tuple[str, ...] = (PYTHON,)
    options: dict[str, Any] = {}
    model_from: str | None = None  # the shape on whose usual size the model is fitted, if another

    @property
    def real(self) -> bool:
        return not any(self.sizes.values())


def _sizes(usual: int, small: int | None = None) -> dict[str, int]:
    return ({SMALL: small} if small else {}) | {USUAL: usual, TENFOLD: 10 * usual}


def _real(title: str, place: str, features: list[str]) -> Shape:
    return Shape(title, place, {USUAL: 0}, features)


_BOTH = PYTHON, COMMAND
_RISK = ["convert", "mine", "fit", "predict", "explain", "evaluate"]
_CHANGES = ["changes", "changes --live", "novelty"]

SHAPES = {
    "start": Shape(
        "Starting, and compiling from an empty cache", "ward", {SMALL: 200},
        ["--help", "fit, first run", "predict, first run", "compile"], (COMMAND,),
        model_from="ward",
    ),
    "first": Shape(
        "Compiling for changes", "log", {SMALL: 10}, ["changes, first run"], (COMMAND,),
    ),
    "patient": Shape(
        "One patient's frame, with the model loaded", "ward", {SMALL: 200},
        ["predict, one patient"], model_from="ward",
    ),
    "ward": Shape(
        "Stays of 48 hours", "ward", _sizes(1000, 200),
        [
            "convert CSV", *_RISK, "fit, by a rule", "predict --every 1h", "evaluate --report",
            "changes --model", "label", "revise", "recalibrate", "evaluate --against",
            "mine --report",
        ],
        _BOTH,
    ),
    "clinic": Shape(
        "Stays of 12 hours", "ward", _sizes(400, 200),
        ["fit --preset paper", "compare --folds 2"], _BOTH, {"hours": 12},
    ),
    "log": Shape(
        "Mail users over a year", "log", _sizes(100, 10), [*_CHANGES, "diff"], _BOTH,
    ),
    "team": Shape(
        "Fewer mail users", "log", _sizes(10, 3),
        ["changes --method quality", "changes --report"], _BOTH,
    ),
    "feed": Shape(
        "The monitor, fed 12 hours of stays", "ward", _sizes(500, 50),
        [MONITOR], (HTTP,), {"hours": 12, "over": 0}, "ward",
    ),
    "codes": Shape("Up to 10,000 sparse codes", "codes", _sizes(1000), [*_RISK, "changes"]),
    "csv": Shape(
        "A CSV file of 1 GB", "ward", {USUAL: 83_000},
        ["predict CSV", "evaluate CSV", "label CSV", "convert CSV"], (COMMAND,), model_from="ward",
    ),
    "wide": Shape("500 entities by 500 tests", "wide", {USUAL: 500}, ["mine", "compare"]),
    "outpatients": Shape(
        "Outpatients with 5,000 sparse codes", "outpatients", {USUAL: 2000}, ["fit", "compare"],
    ),
    "practice": Shape(
        "Many outpatients with few visits", "outpatients", {USUAL: 20_000}, ["changes"],
        options={"visits": 20},
    ),
    "lone": Shape(
        "One entity with up to a million readings", "lone", _sizes(100_000),
        ["convert", "predict", "explain", *_CHANGES, "diff"], model_from="ward",
    ),
    "crowd": Shape(
        "Up to a million entities with ten readings", "crowd", _sizes(100_000),
        [*_RISK, "changes"],
    ),
    "years": Shape(
        "Up to ten years of daily prediction points for 400 entities", "years", _sizes(365),
        ["fit", "predict", "evaluate"],
    ),
    "physionet2012": _real("PhysioNet 2012, set A", "physionet2012/train", _RISK),
    "physionet2019": _real(
        "PhysioNet 2019, hourly", "physionet2019/train", [own for own in _RISK if own != "mine"]
    ),
    "enron": _real("Enron mail", "enron", _CHANGES),
    "bikes": _real("Edinburgh Cycle Hire", "edinburgh_bikes", _CHANGES),
}  # fmt: skip


class Places(NamedTuple):
    """Where made inputs go, and where the real sets are."""

    work: Path
    data: Path | None = None

    def files(self, name: str, size: str) -> Files:
        shape, own = SHAPES[name], self.work / name / size
        given = self.data / shape.source if self.data and shape.real else own
        model = self.work / (shape.model_from or name) / "model.json"
        tables = given / "events.parquet", own / "events.csv", given / "labels.parquet"
        return Files(*tables, model, own / "out")
