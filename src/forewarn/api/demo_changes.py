"""The demonstration's second half: simulated mail users, and what changed for each."""

from pathlib import Path

import polars as pl

from forewarn.api.changes import find_changes
from forewarn.events import write_table
from forewarn.simulate.people import GOAL, STORIES, simulate_people


def demo_changes(folder: Path) -> pl.DataFrame:
    """Leave mail.csv, mail-truth.csv, changes.csv and changes.html in `folder`."""
    people = simulate_people([*STORIES, "steady", "steady"], seed=1)
    write_table(people.events, folder / "mail.csv")
    write_table(people.truth, folder / "mail-truth.csv")
    found = find_changes(folder / "mail.csv", goal=GOAL, report=folder / "changes.html")
    write_table(found, folder / "changes.csv")
    return found
