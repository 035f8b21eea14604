"""Constraints on a chart, `revise` and `recalibrate`, through the public calls."""

import json

import numpy as np
import polars as pl
import pytest
from histories import diffuse, labels_at, readings

import forewarn
from forewarn import ModelError, OptionError


@pytest.fixture(scope="module")
def study():
    """Risk rises with a to f. Half lack f, and more of those who lack it are positive."""
    events, labels, _ = diffuse(0, 1200)
    lacks = np.random.default_rng(0).random(1200) < np.where(labels["label"], 0.8, 0.4)
    lacking = pl.col("entity").is_in(labels["entity"].filter(lacks).implode())
    noise = readings(np.random.default_rng(1).normal(size=(1200, 1, 6)), "z")
    return pl.concat([events.filter(~lacking | (pl.col("variable") != "f")), noise]), labels


@pytest.fixture(scope="module")
def chart(study):
    return forewarn.fit(*study, name="collapse", alarm_rate=0.15, rising="a")


def rows_on(model, variable):
    return [row for row in model.file.rows if variable in row.variables]


def points(row):
    return [band.points for band in row.bands]


def test_points_follow_a_direction_even_against_the_data(study):
    model = forewarn.fit(*study, rising=["a", "c"], falling="b", require=["b", "z"])
    assert all(points(row) == sorted(points(row)) for v in "ac" for row in rows_on(model, v))
    assert any(max(points(row)) > 0 for row in rows_on(model, "a"))
    assert all(points(row) == sorted(points(row), reverse=True) for row in rows_on(model, "b"))
    assert rows_on(model, "b") and rows_on(model, "z")
    assert model.file.constraints.rising == ["a", "c"]


@pytest.mark.parametrize("cuts", [[0.25], [-1.25, 0.25, 1.25], [-1.5, -1, -0.5, 0.25, 1, 1.5]])
def test_a_variable_is_banded_only_at_its_given_cuts(study, cuts):
    model = forewarn.fit(*study, ranges={"a": cuts}, max_rows=8)
    levels = [row for row in rows_on(model, "a") if row.bands and " from its " not in row.text]
    assert levels
    assert all({band.low for band in row.bands[1:]} <= set(cuts) for row in levels)


def test_an_unmeasured_value_can_be_scored_as_normal(study, chart):
    assert any(row.not_measured and row.not_measured.points > 0 for row in rows_on(chart, "f"))
    model = forewarn.fit(*study, unmeasured_as_normal=True)
    assert not any(row.not_measured and row.not_measured.points for row in model.file.rows)
    nothing = pl.DataFrame({"entity": ["nobody"], "time": [5]})
    assert model.predict(study[0], nothing)["points"].to_list() == [0]


def test_a_revision_drops_rows_records_that_and_keeps_no_old_figure(study, chart, tmp_path):
    dropped = [row.text for row in chart.file.rows if {"c", "z"} & set(row.variables)]
    forewarn.revise(chart, *study, drop=dropped, rising="z").save(tmp_path / "revised.json")
    file = forewarn.load(tmp_path / "revised.json").file
    assert {row.text for row in file.rows} == {row.text for row in chart.file.rows} - set(dropped)
    [revision] = file.revisions
    assert (revision.command, revision.entities) == ("revise", 1200)
    assert revision.changes == [*(f"dropped {text}" for text in dropped), "rising: z"]
    assert (file.name, file.constraints.rising) == ("collapse", ["a", "z"])
    assert chart.file.validation and chart.file.alarm.held_out
    assert file.validation is None and not file.alarm.held_out
    assert all(row.chosen is None for row in file.rows)
    assert file.alarm.rate <= 0.15 == file.alarm.budget["rate"]


def test_recalibration_keeps_the_points_and_fits_the_new_sites_risk(study, chart):
    events, labels, _ = diffuse(1, 3000, base=-4)
    moved = forewarn.recalibrate(chart, events, labels)
    before, after = (model.predict(events, labels) for model in (chart, moved))
    assert after["points"].equals(before["points"])
    assert before["risk"].mean() > 1.5 * labels["label"].mean()
    assert after["risk"].mean() == pytest.approx(labels["label"].mean(), rel=0.02)
    file = moved.file
    assert [(each.command, each.entities) for each in file.revisions] == [("recalibrate", 3000)]
    assert file.prevalence == labels["label"].mean()
    assert file.alarm.rate == pytest.approx(after["alarm"].mean())
    assert file.validation is None
    assert all(score.share is None for row in file.rows for score in row.scores)
    assert forewarn.evaluate(moved, *study).trained_on == 1


@pytest.mark.parametrize("call", [forewarn.revise, forewarn.recalibrate])
def test_neither_takes_readings_in_another_unit(call, study, chart):
    events, labels = study
    shifted = pl.col("value") + 100 * (pl.col("variable") == "a")
    with pytest.raises(ModelError, match="unit or coding") as raised:
        call(chart, events.with_columns(value=shifted), labels)
    assert raised.value.variables == ["a"]


def test_a_name_goes_with_its_horizon(ward, warning_model):
    named = forewarn.Model(warning_model.file.model_copy(update={"name": "a clot within 2 days"}))
    same, sooner = (
        forewarn.recalibrate(named, ward.events, outcomes=ward.outcomes, stays=ward.stays, **given)
        for given in ({}, {"horizon": "1d"})
    )
    assert (same.file.name, same.file.task) == (named.file.name, named.file.task)
    assert (sooner.file.name, sooner.file.task.horizon) == (None, 86400)
    first, latest = (
        f"{100 * model.file.prevalence:.2g}% were positive" for model in (named, sooner)
    )
    words = " ".join(str(sooner).split())
    assert f"{first} by that fit's labels" in words and "training entities" not in words
    assert f"{latest}; the horizon was 48 h before" in words and "horizon was" not in str(same)


def test_what_cannot_be_revised_is_named(study, chart, paper_model, ward):
    text = chart.file.rows[0].text
    with pytest.raises(OptionError, match=f"The nearest is '{text}'") as raised:
        forewarn.revise(chart, *study, drop=text + "s")
    assert raised.value.options == ["drop"]
    with pytest.raises(ModelError, match="no chart"):
        forewarn.revise(paper_model, ward.events, ward.labels)
    with pytest.raises(ModelError, match="do not predict"):
        forewarn.recalibrate(chart, study[0], labels_at(5, study[1]["label"].to_numpy() == 0))


def test_the_commands_record_one_revision_after_another(cli, study, chart, tmp_path):
    events, labels, model = (tmp_path / name for name in ("e.parquet", "l.parquet", "0.json"))
    study[0].write_parquet(events), study[1].write_parquet(labels), chart.save(model)
    first, second, data = tmp_path / "1.json", tmp_path / "2.json", (events, "--labels", labels)
    assert not cli(
        "revise", model, *data, "--range", "a=-1,0,1", "--unmeasured-as-normal", "-o", first
    ).code
    assert not cli("recalibrate", first, *data, "--sensitivity", 0.5, "-o", second).code
    content = json.loads(second.read_text())
    assert [each["changes"] for each in content["revisions"]] == [
        ["unmeasured values score 0", "cuts of a: -1, 0, 1"],
        [],
    ]
    assert content["alarm"]["budget"] == {"sensitivity": 0.5}
