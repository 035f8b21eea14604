from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from histories import hourly
from sklearn import metrics

import forewarn
from forewarn.base.clock import TICKS
from forewarn.risk.evaluation.curves import decision_curve
from forewarn.risk.evaluation.metrics import Scored, alarm_measure, risk_measure, with_intervals


def test_weighted_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    risks = rng.uniform(0.05, 0.6, 3000).round(2)
    cohort, counts = hourly((rng.random(3000) < risks).reshape(300, 10)), rng.integers(3, size=300)
    cohort = replace(cohort, weights=rng.choice([1, 1.5, 4], 3000))
    got, given = (
        risk_measure(cohort, risks)(counts.astype(np.int32)),
        {"sample_weight": counts[cohort.groups] * cohort.weights},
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


def test_several_names_each_give_their_subgroups(ward_model, new_ward):
    labels = new_ward.labels.join(new_ward.truth, on="entity")
    evaluation = forewarn.evaluate(ward_model, new_ward.events, labels, by=["sex", "story"])
    sizes = evaluation.metrics.filter(metric="entities")
    for name in ("sex", "story"):
        assert sizes.filter(pl.col("group").str.starts_with(name))["value"].sum() == 300
    for shown in (repr(evaluation), evaluation._repr_html_()):
        assert all(text in shown for text in [*sizes["group"], "alarms that were right"])


@pytest.mark.parametrize("alarm", [0.01, 0.6, 0.98])
def test_the_decision_curve_covers_the_alarm(alarm):
    thresholds = decision_curve(hourly(np.arange(50)[None] < 2), np.full(50, 0.02), alarm)[
        "threshold"
    ]
    assert alarm in thresholds and alarm < thresholds.max() < 1
