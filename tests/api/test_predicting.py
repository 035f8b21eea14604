from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from histories import labels_at, readings
from scipy.special import expit

import forewarn
from forewarn import ForewarnError, ModelError

FORMAT_1 = Path(__file__).parents[1] / "risk" / "format-1.json"


@pytest.fixture(params=["ward_model", "warning_model", "paper_model"])
def model(request):
    return request.getfixturevalue(request.param)


def test_no_risk_changes_when_later_rows_are_removed(model, new_ward):
    events, stays = new_ward.events, new_ward.stays
    whole = model.predict(events, every="7h", stays=stays)
    points = whole.sample(fraction=1, shuffle=True, seed=0).unique("entity", maintain_order=True)
    now = pl.col("now")
    past = events.join(points.select("entity", now="time"), on="entity")
    past = past.filter((pl.max_horizontal("time", "available") <= now).fill_null(True))
    # Nor may an end that is still to come.
    past = past.with_columns(end=pl.when(pl.col("end") <= now).then("end")).drop("now")
    again = model.predict(past, points, stays=stays)
    assert again.select("entity", "time", "risk").equals(points.select("entity", "time", "risk"))
    assert again["risk"].n_unique() > 1


def test_rows_older_than_the_lookback_change_nothing(ward_model, new_ward):
    year = timedelta(days=365)
    timed = new_ward.events.drop_nulls("time")
    old = timed.with_columns(pl.col("time", "end", "available") - year)
    risks = [
        ward_model.predict(events, new_ward.labels)["risk"]
        for events in (new_ward.events, pl.concat([old, new_ward.events]))
    ]
    assert risks[0].equals(risks[1])
    later = ward_model.predict(new_ward.events, new_ward.labels.with_columns(pl.col("time") + year))
    assert later["risk"].max() < 0.1 < risks[0].max()
    assert later["stale"].all()


def test_an_explanation_adds_up_to_the_risk(model, new_ward):
    predicted = model.predict(new_ward.events, new_ward.labels, stays=new_ward.stays).sort("risk")
    assert not predicted["stale"].any()
    for entity, time, risk, *_ in predicted.gather_every(75).vstack(predicted.tail(1)).rows():
        why = model.explain(new_ward.events, entity, time, stays=new_ward.stays)
        assert why["risk"] == risk
        assert expit(
            model.intercept + sum(pattern["weight"] for pattern in why["patterns"])
        ) == pytest.approx(risk)
        assert all(pattern["readings"] and pattern["because"] for pattern in why["patterns"])


def test_an_explanation_gives_real_readings_with_their_age(ward_model, new_ward):
    entity, now = (
        ward_model.predict(new_ward.events, new_ward.labels).top_k(1, by="risk").row(0)[:2]
    )
    pattern = ward_model.explain(new_ward.events, entity, now)["patterns"][0]
    rows = new_ward.events.filter(entity=entity)
    assert {reading["variable"] for reading in pattern["readings"]} == {"heparin", "platelets"}
    for reading in pattern["readings"]:
        row = rows.filter(variable=reading["variable"], time=reading["time"])
        assert row["value"][0] == str(reading["value"]).removesuffix(".0")
        assert reading["age"] == (now - reading["time"]).total_seconds()
    heparin, platelets = pattern["intervals"]
    assert heparin["end"] < platelets["start"]


def test_an_entity_with_no_events_gets_the_base_risk(model, new_ward, caplog):
    points = new_ward.labels.head(2).with_columns(entity=pl.Series(["nobody", "p0002"]))
    predicted = model.predict(new_ward.events, points, stays=new_ward.stays)
    assert predicted["entity"].to_list() == ["nobody", "p0002"]
    assert predicted["risk"][0] == pytest.approx(expit(model.intercept))
    assert predicted["stale"].to_list() == [True, False]
    assert "nobody" in caplog.text
    assert model.predict(new_ward.events, points.clear(), stays=new_ward.stays).is_empty()


def test_a_lost_variable_is_named_and_another_unit_is_refused(ward_model, new_ward, caplog):
    ward_model.predict(new_ward.events.filter(pl.col("variable") != "heparin"))
    assert "lacks" in caplog.text and "heparin" in caplog.text
    unit = pl.when(pl.col("variable") == "platelets").then(pl.lit("/uL"))
    with pytest.raises(ForewarnError, match=r"needs 'platelets'.*'platelets \[/uL\]'"):
        ward_model.predict(new_ward.events.with_columns(unit=unit))


def test_another_clock_or_an_unknown_entity_is_refused(ward_model, new_ward):
    numbered = new_ward.events.with_columns(pl.col("time", "end", "available").dt.epoch("s"))
    with pytest.raises(ForewarnError, match="timestamps"):
        ward_model.predict(numbered)
    with pytest.raises(ForewarnError, match="no entity 'nobody'"):
        ward_model.explain(new_ward.events, "nobody")


def test_a_saved_model_gives_the_same_risks_and_names_no_patient(model, new_ward, tmp_path):
    model.save(tmp_path / "model.json")
    risks = [
        each.predict(new_ward.events, stays=new_ward.stays)
        for each in (model, forewarn.load(tmp_path / "model.json"))
    ]
    assert risks[0].equals(risks[1])
    assert "p0001" not in (tmp_path / "model.json").read_text()


def test_a_variable_in_another_form_is_noticed(ward_model, new_ward, caplog):
    events, heparin = new_ward.events, pl.col("variable") == "heparin"
    with pytest.raises(ForewarnError, match="heparin 'on'.*'ON'"):
        ward_model.predict(events.with_columns(pl.col("value").replace("on", "ON")))
    for changed, lost in [
        (events.drop("end"), "any end of heparin"),
        (events.with_columns(value=pl.when(~heparin).then("value")), "heparin 'on'"),
        (events.with_columns(pl.col("value").replace("on", "given")), "heparin 'on'"),
        (
            events.with_columns(
                value=pl.when(variable="platelets").then(pl.lit("low")).otherwise("value")
            ),
            "platelets as numbers",
        ),
    ]:
        with pytest.raises(ModelError, match=f"expects {lost}"):
            ward_model.predict(changed)
        caplog.clear()
        ward_model.predict(changed.filter(pl.col("entity") < "p0020"))  # too few to be sure
        assert lost in caplog.text
    model = forewarn.load(FORMAT_1)
    with pytest.raises(ForewarnError, match="'age' as a fixed fact"):
        model.predict(pl.DataFrame({"entity": "a", "time": 0, "variable": ["age"], "value": 81}))


def test_a_placeholder_end_is_not_the_last_time(ward_model, new_ward):
    endless = new_ward.events.with_columns(pl.col("end").dt.offset_by("5000y"))
    assert (
        ward_model.predict(endless)["time"].max()
        == new_ward.events.select(pl.max_horizontal("time", "available").max()).item()
    )


def test_a_ward_with_one_category_is_scored_and_another_coding_is_refused():
    rng = np.random.default_rng(0)
    sex = rng.choice(["female", "male"], 600)
    facts = pl.DataFrame({"entity": range(600), "time": None, "variable": "sex", "value": sex})
    events = pl.concat([facts, readings(rng.normal(size=(600, 1, 2)))], how="vertical_relaxed")
    model = forewarn.fit(events, labels_at(1, rng.random(600) < np.where(sex == "male", 0.6, 0.1)))
    for one, other, risk in [("female", "male", 0.1), ("male", "female", 0.6)]:
        alike = events.with_columns(pl.col("value").replace(other, one))
        assert model.predict(alike)["risk"].mean() == pytest.approx(risk, abs=0.07)
    with pytest.raises(ModelError, match="expects sex"):
        model.predict(events.with_columns(pl.col("value").replace({"female": "F", "male": "M"})))
