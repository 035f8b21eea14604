"""Small uses of every feature on simulated data, which between them call every kernel.

Each group yields the result of its main command first.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from forewarn.api.changes import find_changes
from forewarn.api.evaluating import evaluate
from forewarn.api.fitting import fit
from forewarn.api.mining import mine
from forewarn.api.novelty import novelty
from forewarn.changes.tuning import LEAST_COHORT
from forewarn.events import read_events
from forewarn.patterns.score import bayesian_score
from forewarn.simulate import simulate_ward
from forewarn.simulate.home import simulate_home
from forewarn.simulate.people import GOAL, STORIES, simulate_people


def _risk() -> Iterator[object]:
    ward = simulate_ward(200)
    yield (model := fit(ward.events, ward.labels, silence="3d"))
    corrections = ward.events.head(50).with_columns(available=pl.col("time").dt.offset_by("1d"))
    yield model.predict(pl.concat([ward.events, corrections]), every="2d")
    yield evaluate(model, ward.events, outcomes=ward.outcomes, horizon="2d", every="2d")
    yield mine(ward.events, ward.labels, min_support=0.3).to_frame()
    yield mine(ward.events, ward.labels, keep="frequent", min_support=0.03).to_frame(True)
    yield fit(ward.events, ward.labels, preset="paper", min_support=0.5)
    with TemporaryDirectory() as folder:
        recipe = Path(folder, "derive.toml")
        recipe.write_text('[derive]\nratio = "platelets / creatinine"')
        yield read_events(ward.events, recipe=str(recipe))
    yield bayesian_score(8, 2, 2, 8)


def _changes() -> Iterator[object]:
    mail = simulate_people(STORIES, days=200, pace=0.5).events
    yield find_changes(mail)
    yield find_changes(mail, goal=GOAL)
    home = simulate_home(["pulse"] * LEAST_COHORT, days=120).events
    yield find_changes(home, include_transient=True)
    yield find_changes(pl.concat([home, home]), live=True, early=True)  # as from two exports
    yield novelty(mail)


REHEARSALS = {"risk": _risk, "changes": _changes}
