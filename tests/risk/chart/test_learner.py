"""What a clinician relies on in a learned chart."""

import numpy as np
import polars as pl
import pytest
from histories import diffuse, labels_at, readings
from scipy.special import expit

import forewarn


def points_by_row(model, names=str):
    return {
        tuple(map(names, row.variables)): [score.points for score in row.scores]
        for row in model.file.rows
    }


@pytest.fixture(scope="module")
def study():
    return diffuse(3, 2500)[:2]


@pytest.fixture(scope="module")
def chart(study):
    return forewarn.fit(*study)


def test_rows_have_few_bands_at_round_cuts_that_turn_at_most_once(chart):
    assert {row.variables[0] for row in chart.file.rows} == set("abcdef")
    for row in chart.file.rows:
        points = [band.points for band in row.bands]
        assert 2 <= len(points) <= 7 and 0 in points
        assert np.count_nonzero(np.diff(np.sign(np.diff(points)))) <= 1
        assert all(band.low == float(f"{band.low:.2g}") for band in row.bands[1:])
        assert all(b.interval[0] < b.points < b.interval[1] for b in row.bands if b.points)
        assert row.variable_chosen == 1 >= row.chosen


def test_the_names_of_variables_do_not_move_it(study, chart):
    swap = dict(zip("abcdef", "fedcba", strict=True))
    renamed = forewarn.fit(study[0].with_columns(pl.col("variable").replace(swap)), study[1])
    assert points_by_row(renamed, swap.get) == points_by_row(chart)


def test_another_seed_barely_moves_it(study, chart):
    other = forewarn.fit(*study, seed=1)
    risks = [model.predict(*study)["risk"] for model in (chart, other)]
    assert np.corrcoef(risks)[0, 1] > 0.96


def test_the_printed_accuracy_and_alarm_rate_hold_on_new_entities(chart):
    events, labels, _ = diffuse(4, 4000)
    risks = chart.predict(events, labels)
    wins = (
        risks["risk"].rank().filter(labels["label"] == 1).mean() - (labels["label"].sum() + 1) / 2
    )
    assert wins / (labels["label"] == 0).sum() == pytest.approx(
        chart.file.validation.auroc, abs=0.03
    )
    assert risks["alarm"].mean() == pytest.approx(chart.file.alarm.rate, rel=0.2)


def test_skipping_a_routine_test_is_never_good_news():
    events, labels, _ = diffuse(5, 1500)
    well = labels.filter(label=0).head(200)["entity"]
    skipped = pl.col("entity").is_in(well.implode()) & (pl.col("variable") == "a")
    model = forewarn.fit(events.filter(~skipped), labels)
    rows = [row for row in model.file.rows if row.variables == ["a"]]
    assert rows and all(row.not_measured.points >= 0 for row in rows)


def test_no_row_stands_in_for_the_clock():
    """Risk grows with the hour and with b. So does a, which says nothing once the hour is known."""
    rng, hours = np.random.default_rng(0), np.arange(12)
    values = rng.normal(size=(900, 2, 12))
    values[:, 0] += hours
    positive = rng.random((900, 12)) < expit(0.3 * hours + values[:, 1] - 5)
    labels = pl.concat([labels_at(hour, positive[:, hour]) for hour in range(12)])
    model = forewarn.fit(readings(values), labels)
    assert {name for row in model.file.rows for name in row.variables} == {"b"}
    assert model.file.validation.would_add["clock"] > 0.05


def test_two_conditions_that_matter_only_together_make_a_row():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 3, 1))
    both = (values[:, :2, 0] > 0.5).all(axis=1)
    model = forewarn.fit(readings(values), labels_at(0, rng.random(3000) < 0.05 + 0.7 * both))
    assert model.file.rows[0].variables == ["a", "b"] and model.file.rows[0].points > 0


def test_a_row_may_score_only_for_not_being_measured():
    events, labels, _ = diffuse(6, 800)
    ordered = np.random.default_rng(0).random(800) < np.where(labels["label"], 0.9, 0.2)
    test = readings(np.random.default_rng(1).normal(size=(800, 1, 6)), "z")
    test = test.filter(pl.col("entity").is_in(labels["entity"].filter(ordered).implode()))
    options = {"ranges": {"z": [-9, 9]}, "require": "z", "include": "habits", "max_rows": 1}
    (row,) = forewarn.fit(pl.concat([events, test]), labels, **options).file.rows
    assert [band.points for band in row.bands] == [0, 0] and row.not_measured.points < 0


def test_an_event_keeps_its_direction_through_a_revision():
    events, labels, _ = diffuse(7, 800)
    fell = np.random.default_rng(0).random(800) < np.where(labels["label"], 0.6, 0.1)
    falls = labels.filter(fell).select("entity", time=pl.lit(4, pl.Int64), variable=pl.lit("fall"))
    events = pl.concat([events, falls], how="diagonal")
    chart = forewarn.fit(events, labels, rising="fall", max_rows=3)
    first = forewarn.revise(chart, events, labels, drop=chart.file.rows[-1].text).file.rows[0]
    assert (
        first.text == chart.file.rows[0].text and first.variables == ["fall"] and first.points > 0
    )


@pytest.mark.parametrize("seed", [1, 2])
def test_five_signs_among_noise_give_five_rows(seed):
    rng, names = np.random.default_rng(seed), list("abcdefghijklmnopqrstuvwxy")
    values = rng.normal(size=(1500, 25, 3))
    positive = rng.random(1500) < expit(0.6 * values[:, :5, -1].sum(axis=1) - 1.7)
    model = forewarn.fit(readings(values, names), labels_at(2, positive))
    assert sorted(row.variables[0] for row in model.file.rows) == names[:5]
