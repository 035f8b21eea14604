"""Stale and doubtful risks, and data that is unlike the training data."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from histories import frame_of, random_labels, random_rows, table
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import visible

import forewarn
from forewarn import ForewarnError
from forewarn.api.model import Model
from forewarn.base.clock import FOREVER, TICKS
from forewarn.events import read_events, read_times
from forewarn.risk.cautions import gaps_before, reading_ages
from forewarn.risk.plausibility import entity_counts, usual_ranges
from forewarn.risk.stored import ModelFile
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, instances_at
from forewarn.states.tracks import Channel

FORMAT_1 = Path(__file__).with_name("format-1.json")


@pytest.fixture(scope="module")
def model():
    """It reads heparin, platelets and age, with time in hours."""
    platelets = {"variable": "platelets", "low": 10, "median": 200, "high": 900}
    fields = {"fresh_for": 24, "longest_gap": 48, "lookback": 240, "usual_ranges": [platelets]}
    return Model(ModelFile.model_validate(json.loads(FORMAT_1.read_text()) | fields))


def platelets(*readings):
    return table(*((entity, time, "platelets", value) for entity, time, value in readings))


def at(*times):
    return pl.DataFrame({"entity": "a", "time": times})


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_ages_and_gaps_match_their_definitions(seed):
    rows, labels = random_rows(seed), random_labels(seed)
    events = read_events(frame_of(rows))
    instances, order = instances_at(events, read_times(labels, events, "labels"))
    records = read_records(events).entered_at(np.arange(0), np.arange(0))
    channels = [Channel("lab", "number"), Channel("mood", "text"), Channel("age", "number", True)]
    ages, gaps = [], []
    for entity, now, _ in labels[order].rows():
        times = [row.time for row in visible(rows, entity, now) if row.variable in ("lab", "mood")]
        ages.append((now - max(times)) * TICKS if times else FOREVER)
        gaps.append(min((max(times) - t for t in times if t <= max(times) - 4), default=0) * TICKS)
    found = reading_ages(records, channels, instances)
    assert found.tolist() == ages
    assert gaps_before(records, channels, instances, found, 4 * TICKS).tolist() == gaps


def test_an_extreme_latest_reading_is_scored_and_doubted_until_it_is_overtaken(model):
    events = platelets(("a", 0, 200), ("a", 10, 0), ("a", 20, 210))
    predicted = model.predict(events, at(9, 10, 19, 20))
    assert predicted["doubtful"].to_list() == [False, True, True, False]
    why = model.explain(events, "a", 10)
    assert why["doubtful"] and why["risk"] == predicted["risk"][1]
    assert "platelets 0 is unlike the training data" in why["warnings"][0]
    assert "between 10 and 900" in why["warnings"][0]


def test_an_older_extreme_reading_is_doubted_only_while_the_risk_rests_on_it(model):
    heparin = table(("a", 0, "heparin", "on", 5))
    events = pl.concat([heparin, platelets(("a", 0, 200), ("a", 10, 0), ("a", 12, 210))])
    predicted = model.predict(events, at(9, 12, 200))
    assert predicted["risk"][1] > 5 * predicted["risk"][0] == 5 * predicted["risk"][2]
    assert predicted["doubtful"].to_list() == [False, True, False]
    assert "platelets 0 is unlike" in model.explain(events, "a", 12)["warnings"][0]


@pytest.mark.parametrize("flushed, doubted", [(5, True), (30, False)])
def test_an_artefact_that_was_routine_in_training_is_no_doubt(model, flushed, doubted):
    values = np.random.default_rng(0).normal(200, 30, (300, 30)).round()
    values[:flushed, 0] = 0
    training = read_events(platelets(*((f"p{i}", t, v) for (i, t), v in np.ndenumerate(values))))
    last = Instances(np.arange(300, dtype=np.int32), np.full(300, 99 * TICKS))
    ranges = usual_ranges(read_records(training), [Channel("platelets", "number")], last)
    fitted = Model(model.file.model_copy(update={"usual_ranges": ranges}))
    new = platelets(("a", 0, 0), ("b", 0, 0.2), ("c", 0, 200))
    assert fitted.predict(new)["doubtful"].to_list() == [doubted, True, False]


def test_a_lone_row_long_after_the_others_is_doubted(model):
    events = platelets(("a", 0, 200), ("a", 12, 80), ("a", 9000, 200))
    assert model.predict(events).select("time", "stale", "doubtful").row(0) == (9000, False, True)
    assert "stand alone" in model.explain(events, "a")["warnings"][0]
    assert not model.predict(events, at(12))["doubtful"][0]
    assert forewarn.load(FORMAT_1).predict(events)["doubtful"][0]


def test_a_return_is_trusted_once_it_has_a_record_or_a_stay(model):
    events = platelets(("a", 0, 200), ("a", 9000, 200), ("a", 9024, 200))
    assert model.predict(events, at(9000, 9024))["doubtful"].to_list() == [True, False]
    stays = pl.DataFrame({"entity": "a", "start": [0, 8999], "end": [5, 9100]})
    by_stay = Model(model.file.model_copy(update={"stays": True}))
    assert not by_stay.predict(events, at(9000), stays=stays)["doubtful"][0]


def test_only_a_fresh_reading_of_the_models_variables_clears_stale(model):
    events = table(
        ("a", 0, "platelets", 200), ("a", 99, "visitor"), ("a", 1, "platelets", 190, None, 99),
        ("b", 99, "visitor"), ("c", 99, "platelets", 200),
    )  # fmt: skip
    assert model.predict(events)["stale"].to_list() == [True, True, False]
    old, none, fresh = (model.explain(events, entity)["warnings"] for entity in "abc")
    assert "old" in old[0] and model.file.time.words(98 * TICKS) in old[0]
    assert "no reading" in none[0]
    assert fresh == ["The data lacks variables that the model uses: age, heparin."]


@pytest.mark.parametrize(
    "values, moved",
    [
        ([200_000] * 5, True),
        ([0.2] * 6 + [200] * 4, True),
        ([600] * 40 + [1000] * 10, True),
        ([200_000] * 4, False),  # a few very sick patients
        ([30] * 10, True),
        ([15] * 70 + [5] * 6 + [90] * 24, False),  # a sicker ward
        ([800] * 96 + [1000] * 4, False),
        ([200] * 40 + [0] * 10, False),  # some broken probes
    ],
)
def test_only_a_variable_that_has_moved_as_a_whole_is_refused(model, values, moved):
    events = platelets(*((f"p{i}", t, value) for i, value in enumerate(values) for t in range(9)))
    if not moved:
        doubtful = model.predict(events)["doubtful"]
        assert doubtful.sum() == sum(not 10 <= value <= 900 for value in values)
        return
    labels = pl.DataFrame({"entity": ["p0", "p1"], "time": 9, "label": [0, 1]})
    for call in (model.predict, lambda events: forewarn.evaluate(model, events, labels)):
        with pytest.raises(ForewarnError, match="'platelets' in .* convert it"):
            call(events)


def test_an_entity_counts_where_most_of_its_readings_are(model):
    values = np.random.default_rng(0).choice([1, 30, 100, 200, 300, 999], (200, 3))
    events = platelets(*((f"p{i}", t, v) for (i, t), v in np.ndenumerate(values)))
    places = (values > 0, values < 10, values < 45, values > 200, values > 900)
    counts = entity_counts(model.file, read_records(read_events(events)))
    assert counts.tolist() == [[(place.sum(axis=1) >= 2).sum() for place in places]]


@pytest.mark.parametrize(
    "values, plausible, implausible",
    [
        ([*np.linspace(35, 40, 999), 0, 370], [34, 42], [0, 98.6]),
        (np.geomspace(0.3, 9, 999), [0.1, 14], [0, 88]),
        ([0] * 999 + [1], [0, 1], [-1, 2]),
        ([0] * 997 + [5, 10, 20], [0, 30], [-1, 5000]),
    ],
)
def test_a_usual_range_is_wide_and_ignores_errors(values, plausible, implausible):
    events = read_events(table(*(("a", t, "x", value) for t, value in enumerate(values))))
    last = Instances(np.zeros(1, np.int32), np.array([2000 * TICKS]))
    (usual,) = usual_ranges(read_records(events), [Channel("x", "number")], last)
    assert all(usual.low <= value <= usual.high for value in plausible)
    assert not any(usual.low <= value <= usual.high for value in implausible)


def test_a_fitted_model_doubts_little_of_data_like_its_own(ward_model, new_ward):
    assert ward_model.predict(new_ward.events, every="12h")["doubtful"].mean() < 0.01
    scaled = (pl.col("value").cast(pl.Float64, strict=False) * 1000).cast(pl.String)
    per_microlitre = pl.when(variable="platelets").then(scaled).otherwise("value")
    with pytest.raises(ForewarnError, match="'platelets'"):
        ward_model.predict(new_ward.events.with_columns(value=per_microlitre))


def test_trained_entities_are_noticed_without_their_first_rows(ward_model, ward):
    time = pl.col("time")
    cut = ward.events.filter(time > time.min().over("entity") + timedelta(hours=12))
    assert forewarn.evaluate(ward_model, cut, ward.labels).trained_on > 0.9


def test_steps_skip_long_silences_but_no_row(model):
    events = platelets(("a", -900_000, 200), ("a", 0, 200), ("a", 24, 200), ("a", 9000, 200))
    assert model.predict(events, every=12)["time"].to_list() == [-900_000, 0, 12, 24, 9000]
    stays = pl.DataFrame({"entity": "a", "start": [0], "end": [700_000]})
    assert model.predict(events, every=12, stays=stays)["time"].to_list() == [0, 12, 24, 9000]


def test_a_reading_that_is_skipped_for_its_unit_is_a_doubt(model):
    events = table(("a", 0, "platelets", 200), ("a", 10, "platelets [/uL]", 20_000))
    assert model.predict(events, at(9, 10, 251))["doubtful"].to_list() == [False, True, False]
    assert "skips platelets [/uL]" in model.explain(events, "a")["warnings"][0]


@pytest.mark.parametrize("codes", [[1, 5, 5], [1, 2, 3, 3, 4], [2, 3, 3], [3, 14, 14, 15]])
def test_a_ward_that_all_has_the_lowest_usual_value_has_not_moved(model, codes):
    training = read_events(platelets(*(("a", t, code) for t, code in enumerate(codes * 9))))
    last = Instances(np.zeros(1, np.int32), np.array([99 * TICKS]))
    ranges = usual_ranges(read_records(training), [Channel("platelets", "number")], last)
    fitted = Model(model.file.model_copy(update={"usual_ranges": ranges}))
    ward = platelets(*((f"p{i}", 0, codes[0]) for i in range(20)))
    assert not fitted.predict(ward)["doubtful"].any()


def test_explain_refuses_a_spelling_that_predict_refuses(ward, ward_model):
    shouted = ward.events.with_columns(pl.col("value").str.to_uppercase())
    treated = ward.events.filter(variable="heparin")["entity"][0]
    with pytest.raises(forewarn.ModelError, match="Spell it as in training"):
        ward_model.explain(shouted, treated)
