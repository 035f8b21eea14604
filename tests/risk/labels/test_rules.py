import numpy as np
import pytest
from histories import random_rows, table

from forewarn.base.clock import TICKS
from forewarn.events import read_events
from forewarn.risk.labels.grammar import parse_rule
from forewarn.risk.labels.rules import Readings
from forewarn.states.instances import Instances


def course(rule, rows, hindsight):
    events = read_events(table(*rows), time_unit="hours")
    return Readings(parse_rule(rule, events, ""), events, hindsight=hindsight).course()


def met(rule, *rows):
    return (course(rule, [("a", *row) for row in rows], True).met.now // TICKS).tolist()


def held(rule, *rows):
    hours = np.arange(10)
    at = Instances(np.zeros(10, np.int32), hours * TICKS)
    return hours[course(rule, [("a", *row) for row in rows], False).holds_at(at)].tolist()


def hourly(variable, *values):
    return [(time, variable, value) for time, value in enumerate(values) if value is not None]


X, Y = hourly("x", 1, 5, 5, 1, 5, 5, 5, 1), hourly("y", None, None, 9, None, None, 0, None, 9)


@pytest.mark.parametrize(
    "rule, times",
    [
        ("x > 4 or y > 4", [1, 2, 4, 5, 6, 7]),
        ("x > 4 and y > 4", [2, 4]),
        ("x > 4 and not y > 4", [1, 5, 6]),
        ("x > 4 for 2h", [6]),
        ("(x > 4 or y > 4) for 5h", [6, 7]),
        ("x > 4 after y > 4", [4, 5, 6]),
        ("x > 4 after y > 4 within 3h", [4, 5]),
        ("x = 1", [0, 3, 7]),
        ("y != 9", [5]),
        ("y", [2, 7]),
    ],
)
def test_when_a_rule_is_met(rule, times):
    assert met(rule, *X, *Y) == times


def test_a_level_must_be_seen_to_last_and_a_treatment_need_not():
    assert met("x > 4 for 2h", (0, "x", 5), (6, "x", 1)) == []
    drip = [(1, "drip", "on", 3), (2, "drip", "on", 6), (8, "drip", "on", 9)]
    assert met("drip for 4h", *drip) == [5]
    assert held("drip", *drip) == [1, 2, 3, 4, 5, 6, 8, 9]
    assert held("after drip within 2h", *drip) == [2, 3, 4, 9]


def test_urine_is_by_weight_and_by_the_time_that_it_took():
    rule, weight = "urine per kg per hour < 0.5 for 6h", (None, "kg", 80)
    assert met(rule, weight, *hourly("urine", *[39] * 7)) == [6]
    assert met(rule, weight, *hourly("urine", *[40] * 7)) == []
    assert met(rule, weight, (0, "urine", 500), (3, "urine", 100), (6, "urine", 100)) == [6]
    assert met(rule, weight, (0, "urine", 500), (900, "urine", 500)) == []


def test_texts_last_until_the_next_and_no_reading_passes_no_test():
    rows = [(2, "rhythm", "AF"), (5, "rhythm", "sinus"), (7, "rhythm", "af"), (8, "fall", None)]
    assert held("rhythm = af", *rows) == [2, 3, 4, 7, 8, 9]
    assert held("rhythm != af", *rows) == [5, 6]
    assert held("not rhythm = af and not fall", *rows) == [0, 1, 5, 6]


def test_a_cohort_goes_by_what_was_known_and_an_outcome_by_what_was_so():
    rows = [(1, "x", 9, None, 3), (1, "x", 1, None, 6), (7, "x", 9, None, 9)]
    assert held("x > 4", *rows) == [3, 4, 5, 9]
    assert met("x > 4", *rows) == [7]


@pytest.mark.parametrize(
    "rule",
    ["lab > 4 for 3h or mood = wild", "not fall and sex = f", "lab rises 2 within 9h after fall"],
)
def test_later_rows_never_change_who_was_in_the_cohort(rule):
    rows = random_rows(1, entities=60)
    at = Instances(np.arange(60, dtype=np.int32), np.full(60, 12 * TICKS))
    known = [row for row in rows if max(row[1] or 0, row[5] or 0) <= 12]
    holds = course(rule, rows, False).holds_at(at)
    assert 0 < holds.sum() < 60
    assert (course(rule, known, False).holds_at(at) == holds).all()
