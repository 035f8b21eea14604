from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import forewarn
from forewarn import ForewarnError
from forewarn.base.clock import TICKS, Clock
from forewarn.risk.alarms import Budget, episodes_of, raise_alarms, set_alarm
from forewarn.risk.evaluation.metrics import Scored, alarm_measure, risk_measure, with_intervals
from forewarn.risk.labels.cohort import Cohort
from forewarn.states.instances import Instances


def hourly(labels):
    """A cohort from labels[entity, hour]."""
    entity, hour = np.indices(labels.shape).reshape(2, -1)
    return Cohort(
        None,
        Instances(entity.astype(np.int32), hour * TICKS),
        labels.ravel(),
        Clock("number", "hours"),
    )


@given(st.lists(st.booleans(), min_size=24, max_size=24), st.integers(0, 5))
def test_repeats_are_silenced_for_the_stated_time(high, silence):
    instances = hourly(np.zeros((2, 12), bool)).instances
    expected = []
    for i in range(24):
        recent = expected[max(i - silence + 1, i - i % 12) :]
        expected.append(high[i] and not any(recent))
    assert raise_alarms(instances, np.array(high, float), 0.5, silence * TICKS).tolist() == expected


def test_a_threshold_meets_its_budget():
    rng = np.random.default_rng(0)
    labels = (rng.random((500, 1)) < 0.2) & (np.arange(48) >= 42)
    cohort, risks = hourly(labels), (0.6 * rng.random(labels.shape) + 0.3 * labels).ravel()
    by_rate = set_alarm(cohort, risks, risks, Budget(rate=0.5), None)
    assert (by_rate.per, by_rate.silence) == ("entity-day", 6)
    assert (
        0.4
        < raise_alarms(cohort.instances, risks, by_rate.threshold, 6 * TICKS).sum() / 1000
        <= 0.5
    )
    assert 0.7 <= set_alarm(cohort, risks, risks, Budget(sensitivity=0.7), None).sensitivity < 0.75
    flat = np.where(labels.ravel(), 0.5, 0.1)
    with pytest.raises(ForewarnError, match="no alarm at all"):
        set_alarm(cohort, flat, flat, Budget(rate=0.001), None)


def test_an_alarm_is_never_for_everyone_and_two_outcomes_are_two():
    cohort = hourly(np.arange(40).reshape(40, 1) < 20)
    risks = np.where(np.arange(40) < 10, 0.9, 0.3)
    with pytest.raises(ForewarnError, match="the most is 50%"):
        set_alarm(cohort, risks, risks, Budget(sensitivity=0.6), None)
    readmitted = replace(hourly(np.ones((1, 4), bool)), onset=np.array([2, 2, 9, 9]))
    assert episodes_of(readmitted).first.tolist() == [0, 2]


def test_the_stored_alarm_holds_on_other_patients(warning_model, new_ward):
    found = forewarn.evaluate(
        warning_model, new_ward.events, outcomes=new_ward.outcomes, stays=new_ward.stays
    )
    alarm = warning_model.file.alarm
    assert found["alarms per entity-day"] == pytest.approx(alarm.rate, rel=0.4)
    assert found["outcomes caught"] == pytest.approx(alarm.sensitivity, abs=0.25)
    assert 0 < found["median lead time (hours)"] <= 48
    assert found.caution is None
    alarms = warning_model.predict(new_ward.events, every="1h", stays=new_ward.stays).filter(
        "alarm"
    )
    assert alarms.select(
        pl.col("time").diff().over("entity").min().fill_null(timedelta(2))
    ).item() >= timedelta(2)


def test_weighted_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    risks = rng.uniform(0.05, 0.6, 3000).round(2)
    cohort, counts = hourly((rng.random(3000) < risks).reshape(300, 10)), rng.integers(3, size=300)
    got, given = (
        risk_measure(cohort, risks)(counts.astype(np.int32)),
        {"sample_weight": counts[cohort.groups]},
    )
    assert got["AUROC"] == pytest.approx(metrics.roc_auc_score(cohort.labels, risks, **given))
    assert got["AUPRC"] == pytest.approx(
        metrics.average_precision_score(cohort.labels, risks, **given)
    )
    assert got["Brier score"] == pytest.approx(
        metrics.brier_score_loss(cohort.labels, risks, **given)
    )
    assert got["calibration slope"] == pytest.approx(1, abs=0.2)


def test_alarm_metrics_by_hand():
    labels, alarms = np.zeros((2, 3, 8), bool)
    labels[:2, 4:] = alarms[0, 5] = alarms[1, 1] = alarms[2, 0] = True
    cohort = hourly(labels)
    scored = Scored(
        replace(cohort, onset=np.full(24, 8 * TICKS)), alarms.ravel() * 0.5, alarms.ravel()
    )
    assert alarm_measure(scored, 0.2)(np.ones(3, np.int32)) == pytest.approx(
        {
            "net benefit": (1 - 2 * 0.25) / 24,
            "outcomes caught": 1 / 2,
            "alarms that were right": 1 / 3,
            "alarms per entity-day": 3,
            "median lead time (hours)": 3,
        }
    )


def test_repeating_an_entitys_instances_does_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    risks = rng.random((200, 1))
    labels = rng.random((200, 1)) < risks
    once, often = (
        with_intervals([risk_measure(hourly(labels.repeat(n, 1)), risks.repeat(n))], 200, 0).row(0)
        for n in (1, 20)
    )
    assert once[1:] == pytest.approx(often[1:])
    assert once[2] < once[1] < once[3]


def test_it_says_when_the_entities_were_trained_on(ward_model, ward, caplog):
    assert forewarn.evaluate(ward_model, ward.events, ward.labels).trained_on == 1
    assert "also trained on about 100%" in caplog.text


@pytest.mark.parametrize("by, groups", [("sex", 2), ("age", 4), ("story", 6)])
def test_subgroups_come_from_a_fixed_fact_or_a_column(ward_model, new_ward, by, groups):
    labels = new_ward.labels.join(new_ward.truth, on="entity")
    sizes = forewarn.evaluate(ward_model, new_ward.events, labels, by=by).metrics.filter(
        metric="entities"
    )
    assert sizes["group"][1:].str.starts_with(by).sum() == groups
    assert sizes["value"][1:].sum() == sizes["value"][0] == 300


def test_compare_scores_each_feature_set_with_ever_fewer_patterns(ward):
    table = forewarn.compare(ward.events, ward.labels, folds=2, ranges=ward.ranges, max_gap="4d")
    auroc, count = (
        dict(zip(table["features"], table[name], strict=True)) for name in ("AUROC", "count")
    )
    assert len(auroc) == 5
    assert min(auroc["default"], auroc["minimal predictive recent patterns"]) > 0.85
    assert (
        count["temporal patterns, no recency"]
        > count["all frequent recent patterns"]
        > count["minimal predictive recent patterns"]
        > count["default"]
    )
