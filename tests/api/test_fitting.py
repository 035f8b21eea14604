import json

import numpy as np
import polars as pl
import pytest
from histories import diffuse, frame_of, labels_at, random_rows, readings
from sklearn.metrics import roc_auc_score

import forewarn
from forewarn import ForewarnError
from forewarn.risk.chart import learner


def test_the_planted_pattern_is_recovered_and_little_else(ward, ward_model):
    assert ward_model.patterns[0].text.startswith(ward.planted)
    assert ward_model.patterns[0].weight > 3
    assert ward_model.patterns[0].predicts["1"] > 0.999
    assert len(ward_model.patterns) <= 3


def test_many_weak_signs_give_a_calibrated_page_with_no_near_duplicates(monkeypatch):
    monkeypatch.setattr(learner, "MOST_INSTANCES", 2000)  # so that negatives are sampled
    model = forewarn.fit(*diffuse(0, 6000, base=-4)[:2], max_patterns=30)
    events, labels, truth = diffuse(1, 6000, base=-4)
    risks = model.predict(events, labels)["risk"]
    assert 10 < len(model.patterns) <= 30
    assert roc_auc_score(labels["label"], risks) > roc_auc_score(labels["label"], truth) - 0.06
    assert risks.mean() == pytest.approx(truth.mean(), rel=0.2)
    fired = model.matches(events, labels).with_columns(held=1)
    holds = fired.pivot("pattern", index="entity", values="held").drop("entity").fill_null(0)
    assert np.abs(np.triu(np.corrcoef(holds.to_numpy().T), 1)).max() < 0.9


@pytest.mark.parametrize("seed", range(3))
def test_one_coin_flip_an_entity_gives_an_empty_model(seed):
    rng = np.random.default_rng(seed)
    events = readings(rng.normal(size=(200, 6, 1)) + rng.normal(0, 0.2, (200, 6, 30)))
    flips = rng.random(200) < 0.3
    labels = pl.concat([labels_at(time, flips) for time in range(30)])
    model = forewarn.fit(events, labels)
    assert model.patterns == []
    predicted = model.predict(events)
    assert predicted["risk"].to_numpy() == pytest.approx(flips.mean())
    assert not predicted["alarm"].any()


def test_a_fall_from_an_entitys_own_peak_is_found_where_levels_say_nothing():
    rng = np.random.default_rng(0)
    falls, now = rng.random(600) < 0.3, rng.lognormal(5, 1.5, 600)
    values = np.repeat(now[:, None, None], 12, axis=2) * rng.lognormal(0, 0.05, (600, 1, 12))
    values[falls, :, :8] *= 2.5
    model = forewarn.fit(
        readings(values, ["platelets"]), labels_at(11, falls ^ (rng.random(600) < 0.05))
    )
    assert model.patterns[0].text.startswith("platelets down >= ")
    assert "% from its" in model.patterns[0].text


def test_a_few_valued_number_is_a_category():
    rng = np.random.default_rng(0)
    unit = rng.integers(1, 5, 600)
    events = readings(unit[:, None, None].astype(float), ["unit"]).with_columns(time=None)
    events = pl.concat([events, readings(rng.normal(size=(600, 1, 3)))], how="vertical_relaxed")
    model = forewarn.fit(events, labels_at(2, rng.random(600) < np.where(unit == 2, 0.7, 0.1)))
    assert [row.text for row in model.file.rows] == ["unit = 2"]
    assert model.patterns[0].text == "unit = 2"


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_same_model_at_any_thread_count_and_row_order(preset, monkeypatch, tmp_path):
    events, labels, _ = diffuse(0, 600)
    saved = []
    for threads in (1, 3):
        monkeypatch.setenv("FOREWARN_THREADS", str(threads))
        shuffled = [
            table.sample(fraction=1, shuffle=True, seed=threads) for table in (events, labels)
        ]
        forewarn.fit(*shuffled, preset=preset).save(tmp_path / "model.json")
        saved.append(json.loads((tmp_path / "model.json").read_text()))
    assert saved[0]["patterns"]
    assert saved[0] == saved[1]


def test_rows_after_the_labels_teach_nothing():
    events, labels, _ = diffuse(0, 600)
    later = events.with_columns(time=pl.col("time") + 6, value=pl.col("value") * 100)
    plain, more = (forewarn.fit(table, labels) for table in (events, pl.concat([events, later])))
    assert plain.patterns == more.patterns != []


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda labels: labels.with_columns(label=0), "one class only"),
        (lambda labels: labels.with_columns(label=pl.col("entity") % 3), "3 classes"),
        (
            lambda labels: labels.with_columns(label=pl.col("entity") < 4),
            "Too few positive entities",
        ),
        (lambda labels: labels.with_columns(pl.col("entity") + 9000), "match no entity"),
        (lambda labels: pl.concat([labels, labels.head(1)]), "duplicate"),
        (lambda labels: labels.drop("label"), "label"),
        (lambda labels: labels.with_columns(time=pl.datetime(2024, 1, 1)), "plain number"),
    ],
)
def test_bad_labels_get_one_clear_message(change, message):
    events, labels, _ = diffuse(0, 200)
    with pytest.raises(ForewarnError, match=message):
        forewarn.fit(events, change(labels))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"preset": "best"}, "`preset=`"),
        ({"max_gap": 3}, '`max_gap=` belongs to `preset="paper"`'),
        ({"preset": "paper", "max_patterns": 3}, "`max_patterns=` belongs"),
        ({"max_patterns": 0}, "max.patterns"),
        ({"alarm_rate": 0.1, "sensitivity": 0.5}, "not both"),
        ({"horizon": 3}, "go with `outcomes=`"),
        ({"ignore": "z"}, "no variable 'z'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ForewarnError, match=message):
        forewarn.fit(*diffuse(0, 200)[:2], **options)


def test_a_drug_counts_at_any_dose_and_a_code_by_its_age():
    rng = np.random.default_rng(0)
    entity, given, coded = np.arange(1500), rng.random(1500) < 0.2, rng.integers(100, size=1500)
    doses = pl.DataFrame(
        {
            "entity": entity,
            "time": 95,
            "variable": "drug",
            "value": rng.integers(40, size=1500),
            "end": 99,
        }
    )
    codes = pl.DataFrame({"entity": entity, "time": coded, "variable": "fall"})
    first = pl.DataFrame({"entity": entity, "time": 0, "variable": "admitted"})
    events = pl.concat(
        [doses.filter(given), doses.filter(given).head(1).with_columns(value=99), codes, first],
        how="diagonal_relaxed",
    )
    labels = labels_at(100, rng.random(1500) < np.where(given | (coded > 70), 0.8, 0.05))
    model = forewarn.fit(events, labels)
    assert "time since fall" in [row.text for row in model.file.rows]
    any_dose = [pattern for pattern in model.patterns if pattern.text.startswith("drug within")]
    assert sum(any_dose[0].counts.values()) > given.sum() / 2
    assert roc_auc_score(labels["label"], model.predict(events, labels)["risk"]) > 0.85


def test_the_risk_is_of_the_rarer_class_unless_one_is_named():
    events, labels, _ = diffuse(0, 300)
    labels = labels.with_columns(pl.col("label").replace_strict({1: "died", 0: "survived"}))
    assert forewarn.fit(events, labels, max_patterns=1).file.positive == "died"
    model = forewarn.fit(events, labels, positive="survived", max_patterns=1)
    assert forewarn.evaluate(model, events, labels)["prevalence"] > 0.5
    strangers = model.predict(events, labels.with_columns(pl.col("entity") + 900))
    assert not strangers["alarm"].any()


def test_a_short_model_keeps_no_decoy(warning_model):
    assert warning_model.patterns[0].text.startswith("heparin on, then platelets")
    used = {track.variable for track in warning_model.file.tracks}
    assert not used & {"age", "sex", "creatinine", "antibiotic"}


@pytest.mark.parametrize("seed", [0, 1])
def test_every_kind_of_row_can_be_learned_from_and_explained(seed):
    events = frame_of(random_rows(seed, 400))
    moody = events.filter((pl.col("value") == "wild") & (pl.col("time") > 8))["entity"].implode()
    labels = events.select(pl.col("entity").unique().sort(), time=26).with_columns(
        label=pl.col("entity").is_in(moody) ^ (np.random.default_rng(seed).random(400) < 0.1)
    )
    model = forewarn.fit(events, labels)
    assert "mood wild" in model.patterns[0].text
    for entity, time, risk, *_ in model.predict(events, labels).head(20).rows():
        assert model.explain(events, entity, time)["risk"] == risk
