"""A model derives its variables from the parts alone: in batch, streamed and in the monitor."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from service.conftest import Embedded

import forewarn
from forewarn.events.shards import opening
from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.monitor import MonitorOptions


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The shock index tells the outcome. Pressures come late, and some are corrected."""
    rng, rows, labels = np.random.default_rng(0), [], []
    for patient in range(200):
        name, index = f"p{patient:03}", rng.uniform(0.5, 1.3)
        for hour in range(0, 40, 8):
            pressure = rng.uniform(50, 200)
            rows += [(name, hour, "SBP", pressure, hour + 2)]
            rows += [(name, hour + 1, "HR", pressure * index, None)]
        rows += [(name, 32, "SBP", rng.choice([0, 70.0]), 36)] * (patient % 5 == 0)
        labels.append((name, 40, index > 1))
    events = pl.DataFrame(rows, ["entity", "time", "variable", "value", "available"], orient="row")
    recipe = tmp_path_factory.mktemp("derived") / "recipe.toml"
    recipe.write_text('[derive]\nshock = { expression = "HR / SBP", within = "2h" }')
    model = forewarn.fit(
        events, pl.DataFrame(labels, ["entity", "time", "label"], orient="row"),
        time_unit="hours", recipe=str(recipe), ignore=["HR", "SBP"],
    )  # fmt: skip
    model.save(recipe.with_name("model.json"))
    recipe.unlink()
    return forewarn.load(recipe.with_name("model.json")), events


def test_streamed(study, tmp_path, monkeypatch):
    model, events = study
    expected = model.predict(events, every="6h")
    assert expected["risk"].min() < 0.1 and expected["risk"].max() > 0.8
    events.write_parquet(path := tmp_path / "events.parquet")
    monkeypatch.setattr(opening, "SHARD_CELLS", 3000)
    monkeypatch.setattr(opening, "_HELD_SHARDS", 0)
    assert_frame_equal(model.predict(path, every="6h"), expected)


def test_in_the_monitor_as_each_row_arrives(study, tmp_path):
    model, events = study
    events = events.filter(pl.col("entity") < "p016")
    known = events.select(pl.max_horizontal("time", "available")).to_series()
    monitor, live = (
        Embedded(tmp_path / "live.db", [NamedModel("m", model)], MonitorOptions(clock="feed")),
        [],
    )
    for moment in known.unique().sort():
        monitor.send(events.filter(known == moment))
        with monitor.database.reading() as db:
            query = """SELECT name, scored_at / 1000000, risk, ifnull(scored_at - read_at > ?, 1)
                       FROM entities JOIN scores ON entity = id ORDER BY name"""
            live += map(tuple, db.execute(query, [monitor.models.fresh_for]))
    monitor.database.close()
    live = pl.DataFrame(live, ["entity", "time", "risk", "stale"], orient="row")
    live = live.unique(maintain_order=True).cast({"stale": bool})
    assert live["risk"].n_unique() > 2
    assert_frame_equal(model.predict(events, at=live[:, :2]).select(live.columns), live)
