from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from histories import hourly
from hypothesis import given
from hypothesis import strategies as st

import forewarn
from forewarn import ForewarnError
from forewarn.base.clock import TICKS
from forewarn.risk.alarms import Budget, episodes_of, raise_alarms, set_alarm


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
