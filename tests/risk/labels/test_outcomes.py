from datetime import date, datetime

import polars as pl
import pytest
from histories import table

import forewarn
from forewarn import ForewarnError
from forewarn.api.cohorts import truth_of
from forewarn.api.inputs import read_stays
from forewarn.api.targets import Target, read_labelling
from forewarn.base.clock import TICKS
from forewarn.events import read_events
from forewarn.risk.labels.schedule import stays_of


def frame(columns, *rows):
    return pl.DataFrame(list(rows), columns.split(), orient="row")


def periods(stays, events):
    return stays_of(read_stays(stays, events, {}), events)


def instances(events, outcomes, horizon=2, every=1, stays=None):
    """{entity: {time: label}}"""
    events = read_events(events)
    labelling = read_labelling(Target(None, outcomes, horizon, every), events, {})
    truth = truth_of(labelling, events, None if stays is None else periods(stays, events))
    made = {}
    for (entity, time), label in zip(truth.table.rows(), truth.labels, strict=True):
        made.setdefault(entity, {})[time // TICKS] = int(label)
    return made


def watched(*entities, until=5):
    return table(*((entity, time, "x", 1) for entity in entities for time in (0, until)))


def test_the_outcome_is_after_t_and_within_the_horizon(caplog):
    outcomes = frame("entity time", ("a", 4), ("a", 5), ("c", 0), ("d", 9))
    assert instances(watched(*"abcd"), outcomes) == {
        "a": {0: 0, 1: 0, 2: 1, 3: 1},
        "b": {0: 0, 1: 0, 2: 0, 3: 0},
        "d": {0: 0, 1: 0, 2: 0, 3: 0},  # a later outcome keeps no more of it
    }
    assert "1 case already present at entry" in caplog.text
    assert "4 instances whose records stop" in caplog.text


def test_stays_bound_instances_and_discharge_is_a_negative():
    stays = frame("entity start end", ("a", 0, 2), ("a", 10, 14), ("a", 20, 21), ("b", 3, None))
    outcomes = frame("entity time", ("a", 3), ("a", 13))
    assert instances(watched("a", "b", "c", until=6), outcomes, stays=stays) == {
        "a": {0: 0, 1: 0, 2: 0, 10: 0, 11: 1, 12: 1, 20: 0, 21: 0},
        "b": {3: 0, 4: 0},  # still in, so its last steps are not yet known
    }


@pytest.mark.parametrize(
    "rule, values, onset",
    [
        ("x >= 3", [1, 2, 3, 4, 1], 2),
        ("x > 3", [1, 2, 3, 4, 1], 3),
        ("x <= 2", [5, 4, 2, 1, 1], 2),
        ("x < 2", [5, 4, 2, 1, 1], 3),
        ("x rises 0.3 within 2", [1.0, 1.1, 1.2, 1.4, 2], 3),
        ("x rises 0.3 within 1", [1.0, 1.1, 1.2, 1.4, 2], 4),
        ("x falls by 50% within 3", [200, 150, 101, 100, 20], 3),
    ],
)
def test_a_rule_dates_the_outcome(rule, values, onset):
    events = table(*(("a", time, "x", value) for time, value in enumerate(values)))
    assert instances(events, rule, horizon=1)["a"] == {t: int(t == onset - 1) for t in range(onset)}


def test_a_first_reading_that_meets_the_rule_is_a_case_at_entry(caplog):
    events = table(
        ("a", 0, "y", 1), ("a", 2, "x", 9), ("b", 0, "x", 1), ("b", 3, "x", 9),
    )  # fmt: skip
    assert instances(events, "x >= 5") == {"b": {0: 0, 1: 1}}
    assert "1 case already present at entry" in caplog.text


def test_a_rules_own_variable_stays_a_predictor_and_the_model_remembers_the_rule(ward, new_ward):
    model = forewarn.fit(ward.events, outcomes="temperature >= 38.5", horizon="12h", every="6h")
    task = model.file.task
    assert (task.rule.variable, task.rule.amount, task.horizon) == ("temperature", 38.5, 12 * 3600)
    assert "temperature" in model.patterns[0].text
    assert forewarn.evaluate(model, new_ward.events)["AUROC"] > 0.7


@pytest.mark.parametrize(
    "outcomes, horizon, message",
    [
        ("x >= 5", 0, "`horizon=` is zero"),
        ("x >= 5", None, "needs `horizon=`"),
        ("x >= 5", 1, "No instance is positive"),
        ("z >= 5", 1, "no variable 'z'. The nearest is 'x'"),
        ("x goes up", 1, "cannot read the rule at 'goes'"),
        ("deaths", 1, "names no file: .* no variable 'deaths'"),
        (frame("entity time", ("z", 1)), 1, "match no entity"),
        (None, None, "Say what to predict"),
    ],
)
def test_bad_outcomes_are_named(outcomes, horizon, message):
    with pytest.raises(ForewarnError, match=message):
        forewarn.fit(watched("a"), outcomes=outcomes, horizon=horizon)


def test_a_step_far_too_short_is_refused():
    with pytest.raises(ForewarnError, match="`every=` would make"):
        instances(watched("a", until=10**9), "x >= 5")


def test_a_rule_needs_a_unit_only_where_there_are_two():
    events = table(("a", 0, "Lactate", 1), ("a", 2, "Lactate", 9)).with_columns(
        unit=pl.lit("mmol/L")
    )
    assert instances(events, "lactate >= 4", horizon=1) == {"a": {0: 0, 1: 1}}
    with pytest.raises(ForewarnError, match=r"Lactate \[mg/dL\], Lactate \[mmol/L\]"):
        instances(pl.concat([events, events.with_columns(unit=pl.lit("mg/dL"))]), "lactate >= 4")


def test_a_reading_that_reports_late_is_still_the_first():
    readings = {"came with it": [5, 1, 1], "new": [1, 1, 5]}
    events = table(
        *(
            (who, 2 * t, "x", x, None, 2 * t + 1)
            for who, values in readings.items()
            for t, x in enumerate(values)
        )
    )
    assert instances(events, "x >= 4") == {"new": {1: 0, 2: 1, 3: 1}}


def test_a_first_reading_long_after_entry_is_a_new_case():
    events = table(("a", 0, "y", 1), ("a", 5, "x", 9))
    assert instances(events, "x >= 5") == {"a": {2: 0, 3: 1}}


def test_before_a_first_reading_nobody_counts_whatever_it_shows():
    events = table(
        *((entity, 0, "y", 1) for entity in "ab"),
        ("a", 1, "x", 9),
        ("b", 1, "x", 1),
        ("b", 4, "x", 9),
    )
    assert instances(events, "x >= 5") == {"b": {1: 0, 2: 1}}


def test_outcomes_that_give_no_instance_are_counted(caplog):
    outcomes = frame("entity time", ("a", 3), ("b", -1), ("c", 99), ("stranger", 2))
    assert instances(watched(*"abc"), outcomes).keys() == {"a", "c"}
    for words in ("1 case already", "1 outcome with no instance", "of 1 entity are outside"):
        assert words in caplog.text


def test_an_outcome_with_only_a_date_is_in_that_days_stay_and_hides_that_day():
    start, end = datetime(2024, 1, 1), datetime(2024, 1, 3, 14)
    events = frame("entity time variable", ("a", start, "x"))
    stays, outcomes = (
        frame("entity start end", ("a", start, end)),
        frame("entity time", ("a", date(2024, 1, 3))),
    )
    assert list(instances(events, outcomes, "1d", "12h", stays)["a"].values()) == [0, 0, 1, 1]


def test_a_stay_with_no_end_gives_way_to_the_next():
    stays = frame("entity start end", ("a", 0, None), ("a", 3, 4))
    made = periods(stays, read_events(watched("a", until=9)))
    assert (made.start // TICKS).tolist() == [0, 3]


def daily(entity, days):
    return [(entity, day, "x", 1) for day in days]


def test_near_the_end_of_a_record_positives_go_with_the_negatives():
    events = watched(*"abcde", until=9)
    made = instances(events, frame("entity time", ("a", 9), ("b", 3), ("c", 4), ("d", 5)), 3)
    assert made["a"] == {**dict.fromkeys(range(6), 0), 6: 1}
    assert made["e"] == dict.fromkeys(range(7), 0)


def test_where_outcomes_end_the_records_every_end_is_a_discharge():
    events = pl.concat([watched("dies", "leaves", until=4), watched("still in", until=8)])
    assert instances(events, frame("entity time", ("dies", 5))) == {
        "dies": {0: 0, 1: 0, 2: 0, 3: 1, 4: 1},
        "leaves": dict.fromkeys(range(5), 0),
        "still in": dict.fromkeys(range(7), 0),
    }


@pytest.mark.parametrize(
    "strays",
    [[("b", -40_000)], [("a", 365)], [("a", -9000), ("b", -20_000), ("c", -30_000)]],
    ids=["long before", "long after", "births"],
)
def test_a_row_far_from_the_others_adds_no_time_at_risk(strays, caplog):
    rows = [row for entity in "abc" for row in daily(entity, range(8))]
    outcomes = frame("entity time", ("b", 4))
    clean = instances(table(*rows), outcomes)
    assert instances(table(*rows, *((*stray, "y") for stray in strays)), outcomes) == clean
    assert "no rows are not time at risk" in caplog.text


def test_the_time_between_two_visits_is_not_at_risk():
    events = table(
        *daily("a", [*range(5), *range(900, 905)]), *daily("b", range(5)), *daily("c", range(5))
    )
    made = instances(events, frame("entity time", ("a", 902)))
    assert made["a"] == {0: 0, 1: 0, 2: 0, 900: 1, 901: 1}


@pytest.mark.parametrize("start, end", [(0, 30_000), (0, 370), (-40_000, 30_000)])
def test_a_stay_with_a_wrong_date_lasts_as_long_as_its_rows(start, end):
    events = table(*daily("a", range(6)), *daily("b", range(6)), *daily("c", range(500, 506)))
    stays = frame("entity start end", ("a", start, end), ("b", 0, 5), ("c", 500, 505))
    made = instances(events, frame("entity time", ("b", 4)), stays=stays)
    assert made["a"] == dict.fromkeys(range(4), 0)


def test_a_placeholder_end_does_not_swallow_the_next_stay():
    stays = frame("entity start end", ("a", 0, 30_000), ("a", 3, 4))
    assert (periods(stays, read_events(watched("a", until=9))).start // TICKS).tolist() == [0, 3]
