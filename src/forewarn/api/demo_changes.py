"""The demonstration's second half: simulated mail users and patients at home, and what changed."""

from pathlib import Path

import polars as pl

from forewarn.api.changes import find_changes
from forewarn.events import write_table
from forewarn.simulate.home import simulate_home
from forewarn.simulate.people import GOAL, STORIES, simulate_people


def demo_changes(folder: Path) -> pl.DataFrame:
    """Leave mail.csv and home.csv, their truths, changes.csv and two reports in `folder`."""
    mail = simulate_people([*STORIES, "steady", "steady"], seed=1)
    for name, people in [("mail", mail), ("home", simulate_home(seed=1))]:
        write_table(people.events, folder / f"{name}.csv")
        write_table(people.truth, folder / f"{name}-truth.csv")
    found = pl.concat(
        [
            find_changes(folder / "mail.csv", goal=GOAL, report=folder / "changes.html"),
            find_changes(folder / "home.csv", report=folder / "values.html"),
        ],
        how="diagonal",
    )
    write_table(found, folder / "changes.csv")
    return found
