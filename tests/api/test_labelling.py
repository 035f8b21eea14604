"""`label`, and the task that a model remembers."""

import polars as pl
import pytest
from histories import table

import forewarn

FEVER = "temperature >= 38.5 or temperature rises 2 within 1d"


def test_the_flow_accounts_for_every_entity_and_instance(cli, tmp_path):
    readings = {"ill": [1, 1, 1, 9], "well": [1] * 4, "came ill": [9] * 4, "child": [1, 1, 9, 9]}
    rows = [(who, t, "x", x) for who, values in readings.items() for t, x in enumerate(values)]
    rows += [(who, None, "age", 9 if who == "child" else 50) for who in [*readings, "unseen"]]
    table(*rows).write_csv(tmp_path / "events.csv")
    ran = cli(
        "label", tmp_path / "events.csv", "--outcomes", "x > 5", "--horizon", 2, "--every", 1,
        "--where", "age >= 18", "-o", tmp_path / "labels.csv",
    )  # fmt: skip
    assert [" ".join(line.split()) for line in ran.out.splitlines()[1:]] == [
        "In the data 5",
        "Every 1 time unit of a record 4 16 1 entity: no timed event",
        "Where age >= 18 3 12 1 entity and 4 instances: the rule is false, or its data is missing",
        "Free of the outcome at entry 2 8 1 entity and 4 instances: the outcome was already "
        "present",
        "Before the first outcome 2 7 1 instance: the outcome had already occurred",
        "Followed for the whole horizon 2 4 3 instances: the records stop sooner",
        "Of these, positive 1 1",
    ]
    written = pl.read_csv(tmp_path / "labels.csv").rows()
    assert written == [("ill", 0, 0), ("ill", 1, 1), ("well", 0, 0), ("well", 1, 0)]


def test_a_visit_is_when_rows_become_known():
    events = table(
        ("a", 0, "x", 1), ("a", 0, "y", 1), ("a", 700, "x", 1, None, 702), ("a", 990, "x", 9)
    )
    made = forewarn.label(events, outcomes="x > 5", horizon=288, every="visit")
    assert made.table.rows() == [("a", 0, 0), ("a", 702, 1)]


def test_a_model_keeps_its_task_and_takes_the_tables_of_a_recipe(ward, new_ward, tmp_path, caplog):
    task = {"outcomes": FEVER, "horizon": "1d", "every": "12h", "where": "age >= 60"}
    forewarn.fit(ward.events, stays=ward.stays, max_rows=2, **task).save(tmp_path / "model.json")
    model = forewarn.load(tmp_path / "model.json")
    assert "Only for use where 'age >= 60'" in str(model)
    trained = sum(model.file.classes.values())
    few = new_ward.events.head(50).drop("available")
    visits = few["time"].drop_nulls().unique().sort()
    assert model.predict(few, every="visit")["time"].equals(visits)

    new_ward.events.write_parquet(tmp_path / "events.parquet")
    new_ward.stays.write_parquet(tmp_path / "stays.parquet")
    site = tmp_path / "site.toml"
    site.write_text('[[events]]\nfile = "events.parquet"\n[stays]\nfile = "stays.parquet"')
    expected = forewarn.label(site, stays=site, **task).table.height
    assert forewarn.evaluate(model, site, report=tmp_path / "card.html")["instances"] == expected
    assert (tmp_path / "card.html").read_text().count("Where age &gt;= 60") == 2
    for again in (forewarn.recalibrate(model, site).file, forewarn.revise(model, site).file):
        assert (again.task, again.where) == (model.file.task, model.file.where)
        assert [flow[-2].instances for flow in again.flows.values()] == [trained, expected]
        assert f"{trained:,} instances" in str(forewarn.Model(again))
    assert "another task" not in caplog.text
    assert forewarn.evaluate(model, new_ward.events, where="")["instances"] > expected
    assert "fitted with `stays=`" in caplog.text


def test_a_cohorts_rule_applies_to_labels_too(ward):
    model = forewarn.fit(ward.events, ward.labels, where="age >= 50", max_rows=1)
    ages = ward.events.filter(variable="age")["value"].cast(pl.Float64)
    assert model.file.entities == (ages >= 50).sum() < 500


def test_a_part_that_nothing_meets_is_pointed_out(ward, caplog):
    forewarn.label(ward.events, outcomes=f"{FEVER} or platelets > 1e6", horizon="1d")
    assert "No reading meets 'platelets > 1000000'" in caplog.text


@pytest.mark.parametrize("place", ["no such.csv", "folder/deaths", "deaths-*.csv.gz"])
def test_a_missing_file_is_not_taken_for_a_rule(place):
    with pytest.raises(forewarn.DataError, match=place[:6]):
        forewarn.label(table(("a", 0, "x", 1)), outcomes=place, horizon=1)
