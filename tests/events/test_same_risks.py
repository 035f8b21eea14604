"""A model and its risks do not depend on the format that the data came in."""

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from meds_evaluation.schema import PredictionSchema

import forewarn
from forewarn.events import write_table


@pytest.fixture(scope="module")
def ward():
    """Events whose values sit on the cuts, where a float32 would fall on the other side."""
    rng = np.random.default_rng(0)
    entity, hour, variable = np.indices((200, 4, 2)).reshape(3, -1)
    start = pl.datetime(2024, 3, 1, 1)
    events = pl.DataFrame(
        {
            "entity": entity,
            "time": hour,
            "variable": np.array(["lactate", "urea"])[variable],
            "value": (rng.integers(8, 14, len(entity)) + entity % 2 * 3) / 10,
        }
    ).with_columns(time=start + pl.duration(hours="time"))
    labels = events.group_by("entity").agg(pl.col("time").max()).sort("entity")
    return events, labels.with_columns(label=pl.col("entity") % 2 == 1)


@pytest.fixture(scope="module")
def model(ward):
    return forewarn.fit(*ward)


def as_meds(events, labels):
    events = events.rename({"entity": "subject_id", "variable": "code", "value": "numeric_value"})
    names = {"entity": "subject_id", "time": "prediction_time", "label": "boolean_value"}
    return events.cast({"numeric_value": pl.Float32}), labels.rename(names)


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx", "jsonl", "MEDS", "pandas", "wide"])
def test_every_format_gives_the_same_risks(ward, model, tmp_path, form):
    if form == "MEDS":
        events, labels = as_meds(*ward)
    elif form == "pandas":
        events, labels = (table.to_pandas() for table in ward)
    elif form == "wide":
        events, labels = ward[0].pivot("variable", values="value"), ward[1]
    else:
        events, labels = tmp_path / f"events.{form}", tmp_path / f"labels.{form}"
        write_table(ward[0], events)
        write_table(ward[1], labels)
    expected = model.predict(*ward)
    assert expected["risk"].n_unique() > 2
    risks = model.predict(events, labels)
    if form == "pandas":  # which comes back with the caller's type of entity
        risks = pl.from_pandas(risks).cast({"entity": pl.String})
    assert risks.equals(expected)
    assert forewarn.fit(events, labels).predict(*ward).equals(expected)


def test_predictions_for_meds(cli, ward, model, tmp_path):
    model.save(tmp_path / "model.json")
    events, task, out = (tmp_path / f"{name}.parquet" for name in ("events", "task", "out"))
    for table, path in zip(as_meds(*ward), (events, task), strict=True):
        table.write_parquet(path)
    assert (
        cli("predict", tmp_path / "model.json", events, "--at", task, "--meds", "-o", out).code == 0
    )
    PredictionSchema.validate(pq.read_table(out))
    written = pl.read_parquet(out)
    assert written["boolean_value"].equals(ward[1]["label"])
    assert np.allclose(written["predicted_boolean_probability"], model.predict(*ward)["risk"])
    assert "boolean_value" not in model.predict_meds(events, ward[1].drop("label")).columns
