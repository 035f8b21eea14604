"""Where the two halves meet: watching a model, and behaviour as a warning sign."""

import runpy
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn.simulate.people import START

SWITCH = START + timedelta(150)


@pytest.fixture(scope="module")
def ward():
    """Visits over ten months with two labs, of which the first tells the label, and a model."""
    rng = np.random.default_rng(0)
    visits = pl.DataFrame(
        {"entity": np.arange(4000), "minute": rng.integers(300 * 1440, size=4000)}
    )
    visits = visits.select("entity", time=START + pl.duration(minutes="minute"))
    labs = {name: rng.lognormal(0, 0.5, 4000) for name in ("lactate", "urea")}
    events = pl.concat(
        visits.with_columns(variable=pl.lit(name), value=values) for name, values in labs.items()
    )
    labels = visits.with_columns(
        label=rng.random(4000) < np.where(labs["lactate"] > 1.5, 0.6, 0.05)
    )
    return events, forewarn.fit(events, labels, max_patterns=5)


LATER = (pl.col("variable") == "lactate") & (pl.col("time") >= SWITCH)


@pytest.mark.parametrize("live", [False, True])
def test_a_new_assay_or_a_stopped_feed_is_dated_and_named(ward, live):
    events, model = ward
    assert forewarn.find_changes(events, model=model, live=live).is_empty()
    rescaled = events.with_columns(pl.col("value") * pl.when(LATER).then(9).otherwise(1))
    for faulty in (rescaled, events.filter(~LATER)):
        [found] = forewarn.find_changes(faulty, model=model, live=live).to_dicts()
        # Live, a rare pattern may lead, and one that stops is dated only to its usual gap.
        assert abs(found["time"] - SWITCH) <= timedelta(7 if live else 3)
        assert "lactate" in found["summary"]


def test_the_command_and_its_report(cli, ward, tmp_path):
    events, model = ward
    model.save(tmp_path / "model.json")
    events.filter(~LATER).write_csv(tmp_path / "log.csv")
    command = "changes", tmp_path / "log.csv", "--model", tmp_path / "model.json"
    assert "lactate" in cli(*command, "--report", tmp_path / "r.html").out
    assert "per cent of entities a day" in (tmp_path / "r.html").read_text()
    events.head(0).vstack(events.filter(pl.col("time") < START + timedelta(30))).write_csv(
        tmp_path / "log.csv"
    )
    assert "not enough data" in cli(*command).err


def test_changes_become_events_when_they_are_detected(people):
    found = forewarn.find_changes(people[0], live=True, entity="silence")
    events = forewarn.find_changes(people[0], live=True, entity="silence", as_events=True)
    assert events.rows() == [("silence", found["detected"][0], "change in volume")]


def test_the_example_finds_the_warning_sign():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/behaviour_as_warning.py"))
    assert (
        "change in time_of_day"
        in max(example["model"].patterns, key=lambda each: abs(each.weight)).text
    )
