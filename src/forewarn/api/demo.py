"""`demo`: both jobs on simulated data, with everything left in a folder."""

import os
from pathlib import Path
from typing import NamedTuple

import polars as pl

from forewarn.api.demo_changes import demo_changes
from forewarn.api.evaluating import evaluate
from forewarn.api.fitting import fit
from forewarn.api.model import Model
from forewarn.base.errors import OptionError
from forewarn.events import write_table
from forewarn.report.evaluation import Evaluation
from forewarn.simulate import simulate_ward

_MARK = ".forewarn-demo"


class Demo(NamedTuple):
    planted: str  # the text of the pattern that the simulation holds
    model: Model  # fitted on the first ward
    evaluation: Evaluation  # of that model on a second ward
    changes: pl.DataFrame  # what `find_changes` gives for the mail users


def demo(folder: str | os.PathLike[str] = "forewarn-demo") -> Demo:
    """Fit on one simulated ward and judge on another; then find changes in simulated mail users.

    The data, the model and the reports are left in `folder`.
    """
    place = _demo_folder(Path(folder))
    ward, other = simulate_ward(seed=1), simulate_ward(500, seed=2)
    for prefix, simulated in [("", ward), ("new-", other)]:
        for name in ("events", "labels", "outcomes", "stays"):
            write_table(getattr(simulated, name), place / f"{prefix}{name}.csv")
    model = fit(place / "events.csv", place / "labels.csv", ranges=ward.ranges, name="thrombosis")
    model.save(place / "model.json")
    evaluation = evaluate(
        model, place / "new-events.csv", place / "new-labels.csv", report=place / "risk.html"
    )
    return Demo(ward.planted, model, evaluation, demo_changes(place))


def _demo_folder(place: Path) -> Path:
    """A user's own events.csv must never be written over."""
    try:
        place.mkdir(parents=True, exist_ok=True)
        if (
            any(path.suffix in (".csv", ".json", ".html") for path in place.iterdir())
            and not (place / _MARK).exists()
        ):
            raise OptionError(f"{place} has files that the demo might replace. Name a new folder.")
        (place / _MARK).touch()
    except OSError as error:
        raise OptionError(
            f"Cannot write to {place}: {error.strerror}. Name another folder."
        ) from None
    return place
