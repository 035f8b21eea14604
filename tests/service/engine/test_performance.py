"""Outcomes, and the figures that judge each model by them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from service.conftest import payload

import forewarn
from forewarn.base.errors import ForewarnError
from forewarn.risk.stored import Condition, Task
from forewarn.service.engine import deploying, feeds, outcomes
from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.performance import report
from forewarn.service.engine.reporter import Reporter

START = datetime(2024, 3, 1)
CHART = """name = "Pulse"\nalarm = {}\nsilence = "6h"
[[rows]]\nvariable = "HR"\ncuts = [90, 105, 120]\npoints = [0, 1, 2, 3]"""


def at(hours):
    return START + timedelta(hours=hours)


def pulses(name, *readings):
    return [{"entity": name, "time": at(h), "variable": "HR", "value": v} for h, v in readings]


def send_outcomes(monitor, *rows, name=None):
    rows = [{"entity": entity, "time": at(hours)} for entity, hours in rows]
    return outcomes.receive(monitor, payload(rows), name)


def judged(monitor):
    made = Reporter(monitor).with_names(report(monitor))
    return {model.name: model for outcome in made.outcomes for model in outcome.models}


@pytest.fixture
def chart(tmp_path):
    def written(alarm=3):
        (path := tmp_path / "chart.toml").write_text(CHART.format(alarm))
        return forewarn.load(path)

    return written


@pytest.fixture
def monitor(embedded, chart):
    """A chart that alarms at a pulse of 120, judged on six hours."""
    monitor = embedded(chart(), silent_after="never")
    outcomes.set_target(monitor, "model", "shock", "6h", "A")
    return monitor


@pytest.fixture(scope="module")
def hourly():
    """Events, stays and outcomes. The pulse often rises before an outcome."""
    rng, events, stays, onsets = np.random.default_rng(0), [], [], []
    for number in range(60):
        name, start, length = f"p{number}", 2 * number, int(rng.integers(15, 30))
        pulse = rng.normal(88, 14, length + 1).round()
        if number % 2:
            pulse[length - 7 :] += rng.choice([0, 25])
            onsets.append({"entity": name, "time": at(start + length - 2.5)})
        events += pulses(name, *enumerate(pulse.tolist(), start))
        stays.append({"entity": name, "start": at(start), "end": at(start + length)})
    return pl.DataFrame(events), pl.DataFrame(stays), pl.DataFrame(onsets)


def test_the_figures_are_those_of_evaluate(embedded, chart, hourly):
    events, stays, onsets = hourly
    task = {"outcomes": onsets, "stays": stays, "horizon": "6h", "every": "1h"}
    live, shadow = forewarn.recalibrate(chart(), events, **task), chart(2)
    monitor = embedded(live, models=[NamedModel("chart", shadow, "shadow")])
    monitor.send(events)
    monitor.send_stays(stays)
    outcomes.receive(monitor, payload(onsets), None)
    monitor.send([{"entity": "later", "time": at(160), "variable": "other", "value": 1}])
    (outcome,) = report(monitor).outcomes
    expected = forewarn.evaluate(live, events, against=shadow, **task)
    alone = forewarn.evaluate(shadow, events, **task)
    for model, evaluation, count in zip(outcome.models, (expected, alone), (10, 7), strict=True):
        found = {name: each.value for name, each in model.overall.metrics.items()}
        assert found == pytest.approx({name: evaluation[name] for name in found})
        assert (len(found), model.overall.instances) == (count, evaluation["instances"])
        assert 0 < model.overall.caught < model.overall.outcomes == 30
        for total in ("caught", "missed", "instances", "alarms"):
            parts = [getattr(period, total) for period in model.periods]
            assert len(parts) > 4 and sum(parts) == getattr(model.overall, total)
    curve = pl.DataFrame(outcome.models[0].calibration)
    assert curve.to_numpy() == pytest.approx(expected.calibration.to_numpy())
    gap = outcome.comparisons[0].at_equal_load["live minus shadow"]["outcomes caught"]
    row = expected.comparison.filter(
        pl.col("group").str.contains("minus"), metric="outcomes caught"
    )
    assert (gap.value, gap.low, gap.high) == pytest.approx(row.row(0)[2:])


def test_every_outcome_is_caught_missed_waiting_or_listed(monitor):
    names = ["caught", "low", "early", "unread", "arrived", "gone", "recent"]
    monitor.send(
        pulses("caught", (0, 80), (7.25, 130)) + pulses("low", (0, 80), (8, 110))
        + pulses("early", (1, 130), (2, 125)) + pulses("arrived", (0, 130))
        + pulses("gone", (0, 80)) + pulses("recent", (0, 80), (20, 80))
    )  # fmt: skip
    ends = [at(5 if name == "gone" else 20) for name in names]
    monitor.send_stays(pl.DataFrame({"entity": names, "start": at(0), "end": ends}))
    rows = [(name, {"arrived": 0, "recent": 15}.get(name, 10)) for name in [*names, "stranger"]]
    send_outcomes(monitor, *rows, ("low", 12))
    model = judged(monitor)["model"]
    assert {case.entity: case.why for case in model.missed} == {
        "low": "It reached only 2 points.",
        "early": "High, at 3 points, with no new alarm. Its last alarm was 9 h before.",
        "unread": "It had no score.",
        "stranger": "No reading or stay was received.",
    }
    assert {case.entity: case.why[:7] for case in model.left_out} == {
        "arrived": "present", "gone": "outside", "low": "after a",
    }  # fmt: skip
    overall = model.overall
    assert (overall.caught, overall.unscored, overall.waiting, overall.alarms) == (1, 2, 1, 3)
    assert (overall.high, overall.metrics["median lead time (hours)"].value) == (1, 2.75)
    caught = overall.metrics["outcomes caught"]
    assert (caught.value, caught.low, caught.high) == pytest.approx((0.2, 0, 0.72), abs=0.1)
    assert "too few to judge" in model.cautions[0]
    assert "stranger" not in [row["name"] for row in monitor.listed()]


def test_nothing_counts_before_its_horizon_has_passed(monitor):
    monitor.send(pulses("right", (0, 80), (5, 130)) + pulses("wrong", (0, 80), (5, 130), (8, 80)))
    send_outcomes(monitor, ("right", 7))
    overall = judged(monitor)["model"].overall
    assert (overall.instances, overall.outcomes, overall.waiting) == (2 * 3, 0, 1)
    monitor.send(pulses("wrong", (13, 80)))
    overall = judged(monitor)["model"].overall
    assert (overall.caught, overall.metrics["alarms that were right"].value) == (1, 0.5)


def test_no_outcomes_is_no_result(monitor):
    monitor.send(pulses("p", (0, 130), (24, 80)))
    (outcome,) = report(monitor).outcomes
    assert "not a good result" in outcome.cautions[0]
    assert list(outcome.models[0].overall.metrics) == ["alarms per entity-day"]


def test_outcomes_that_stop_arriving_are_pointed_out(monitor):
    monitor.send(pulses("p", *((hour, 80) for hour in range(0, 30, 10))))
    send_outcomes(monitor, *((f"q{hour}", hour) for hour in range(1, 20)))
    assert not report(monitor).outcomes[0].cautions
    monitor.send(pulses("p", (40, 80)))
    assert "stopped arriving" in report(monitor).outcomes[0].cautions[0]


@pytest.mark.parametrize("clock", ["feed", "entity"])
def test_a_version_answers_only_for_its_time_in_service(embedded, chart, clock):
    monitor = embedded(chart(), clock=clock)
    outcomes.set_target(monitor, "model", "shock", "6h", "A")
    monitor.send(pulses("before", (0, 80), (4, 130), (12, 80)))
    deploying.deploy(monitor, NamedModel("next", chart(2)), replacing="model")
    monitor.send(pulses("after", (13, 80), (16, 80), (24, 80)))
    stays = [("before", at(0), at(12)), ("after", at(13), at(24))]
    monitor.send_stays(pl.DataFrame(stays, ["entity", "start", "end"], orient="row"))
    send_outcomes(monitor, ("before", 6), ("after", 17))
    found = {
        name: (m.role, m.overall.caught, m.overall.missed) for name, m in judged(monitor).items()
    }
    assert found == {"next": ("live", 0, 1), "model": ("retired", 1, 0)}


def test_a_rule_finds_outcomes_and_each_model_keeps_to_its_kind(embedded, chart, model):
    def named(name, rule=None):
        task = Task(horizon=6 * 3600, every=3600, rule=rule)
        return forewarn.Model(model.file.model_copy(update={"name": name, "task": task}))

    kidney = named("Kidney", Condition(variable="creatinine", test=">=", amount=2))
    others = [NamedModel("clot", named("clot")), NamedModel("chart", chart(), "shadow")]
    monitor = embedded(kidney, models=others)
    levels = [(0, 1), (8, 2.5), (9, 3), (20, 1)]
    rows = [row | {"variable": "creatinine"} for row in pulses("p", *levels)]
    monitor.send(rows + pulses("p", (0, 80), (5, 125)))
    with pytest.raises(ForewarnError, match="Say which.*clot, kidney"):
        send_outcomes(monitor, ("q", 3))
    send_outcomes(monitor, ("q", 3), ("r", 3), name="Clot")
    found = {name: (m.overall.caught, m.overall.missed) for name, m in judged(monitor).items()}
    assert found == {"model": (0, 1), "chart": (1, 0), "clot": (0, 2)}
    assert judged(monitor)["model"].missed[0].caught_by == ["chart"]


def test_outcomes_are_stored_once_and_can_be_withdrawn(monitor):
    monitor.send(pulses("p", (0, 80), (24, 80)))
    table = b"entity,time,label\np,2024-03-01 10:00,1\nq,2024-03-01 09:00,1\nr,2024-03-01 09:00,0"
    assert outcomes.receive(monitor, payload(table), None)["stored"] == 2
    assert send_outcomes(monitor, ("p", 10)) == {"stored": 0, "repeated": 1, "warnings": []}
    for bad, words in [
        (b"entity,time\ns,2024-03-01 10:00\nt,soon", "soon"),
        (b"entity,time,outcome\ns,2024-03-01 10:00,stroke", "one place"),
        (b'[{"entity": "s", "time": "2024-03-01", "outcome": {"a": 1}}]', "Give its name"),
        (b"entity,time\n" + b"s,2024-03-01 10:00\n" * 10_001, "10,000"),
    ]:
        with pytest.raises(ForewarnError, match=words):
            outcomes.receive(monitor, payload(bad), "shock")
    named = payload(b"entity,time,outcome\np,2024-03-01 11:00,stroke")
    assert "No model is judged on 'stroke'" in outcomes.receive(monitor, named, None)["warnings"][0]
    assert judged(monitor)["model"].overall.outcomes == 2
    assert outcomes.withdraw(monitor, payload(table), None, "A")["withdrawn"] == 2
    assert outcomes.withdraw(monitor, payload(table), None, "A")["not_found"] == 2
    assert judged(monitor)["model"].overall.outcomes == 0
    assert (monitor.status()["entities"], report(monitor).unjudged) == (1, {"stroke": 1})


def test_time_to_review_says_how_many_had_none(monitor):
    monitor.send(pulses("p", (0, 130)) + pulses("q", (0, 130)))
    review = monitor.decide(item := monitor.items("alarm")[0], "confirm")
    monitor.decide(item, "note", note="Later")
    overall = judged(monitor)["model"].overall
    assert (overall.items, overall.reviewed) == (2, 1)
    waited = (review.made - item.raised).total_seconds()
    assert overall.median_seconds_to_review == pytest.approx(waited, abs=1e-5)


def test_a_report_takes_no_lock_and_keeps_no_deleted_name(monitor):
    monitor.send(pulses("p", (0, 80), (24, 80)) + pulses("q", (0, 80)))
    send_outcomes(monitor, ("q", 3))
    reporter = Reporter(monitor)
    with monitor.writing():
        reporter.refresh(60)
    missed = lambda: reporter.with_names(reporter.latest).outcomes[0].models[0].missed  # noqa: E731
    assert [case.entity for case in missed()] == ["q"]
    monitor.delete("q", "A")
    assert not missed()


@pytest.mark.parametrize(("arrival", "caught", "lead"), [(5, 1, 3), (10, 0, None)])
def test_an_alarm_warns_from_when_it_was_raised(embedded, chart, wall, arrival, caught, lead):
    wall(2024, 3, 1)
    monitor = embedded(chart(), clock="wall")
    outcomes.set_target(monitor, "model", "shock", "6h", "A")
    monitor.send(pulses("p", (0, 80)) + pulses("history", (-90, 80), (-88, 130)))
    wall(2024, 3, 1, arrival)
    monitor.send(pulses("p", (3, 130)))
    wall(2024, 3, 3)
    send_outcomes(monitor, ("p", 8), ("history", -86))
    model = judged(monitor)["model"]
    found = model.overall.metrics["median lead time (hours)"].value
    assert (model.overall.outcomes, model.overall.caught, found) == (1, caught, lead)
    assert [case.why for case in model.missed] == ["It reached only 0 points."] * (1 - caught)


def test_a_visit_has_its_score_unless_that_came_too_late(embedded, model, wall):
    task = Task(horizon=6 * 3600, every="visit", rule=None)
    wall(2024, 3, 1)
    by_visit = forewarn.Model(model.file.model_copy(update={"task": task}))
    monitor = embedded(by_visit, clock="wall")
    monitor.send(pulses("first", (0, 80)))
    for name, arrival in [("prompt", 2), ("late", 5)]:
        wall(2024, 3, 1, arrival)
        monitor.send([row | {"variable": "platelets"} for row in pulses(name, (1, 200))])
    send_outcomes(monitor, ("prompt", 4), ("late", 4))
    wall(2024, 3, 3)
    overall = judged(monitor)["model"].overall
    assert (overall.instances, overall.scored_instances) == (2, 1)


def test_a_readmission_that_was_not_sent_is_time_at_risk(monitor):
    monitor.send(pulses("back", *((h, 80) for h in (0, 10, 11, 12))) + pulses("gone", (10, 80)))
    monitor.send_stays([{"entity": e, "start": at(0), "end": at(1)} for e in ("back", "gone")])
    send_outcomes(monitor, ("back", 13), ("gone", 13))
    monitor.send(pulses("later", (30, 80)))
    model = judged(monitor)["model"]
    assert [[case.entity for case in each] for each in (model.missed, model.left_out)] == [
        ["back"], ["gone"],
    ]  # fmt: skip


def test_outcomes_that_stop_are_pointed_out_with_no_shared_clock(embedded, chart):
    monitor, names = embedded(chart(), clock="entity"), [f"p{n:02}" for n in range(60)]
    outcomes.set_target(monitor, "model", "shock", "6h", "A")
    monitor.send([row for name in names for row in pulses(name, (0, 80))])
    send_outcomes(monitor, *((name, 3) for name in names[:21:2]))
    assert not report(monitor).outcomes[0].cautions  # the others may yet have one
    monitor.send_stays([{"entity": name, "start": at(0), "end": at(5)} for name in names])
    assert "last 39 patients had no outcome" in report(monitor).outcomes[0].cautions[0]
    send_outcomes(monitor, *((name, 3) for name in names[22::2]))
    assert not report(monitor).outcomes[0].cautions


def test_withdrawing_an_outcome_undoes_no_merge(monitor):
    monitor.send(pulses("p", (0, 80)))
    with monitor.writing() as db:
        feeds.merge(monitor, db, "old", "new")
    sent = payload([{"entity": "old", "time": at(0)}])
    assert outcomes.withdraw(monitor, sent, None, "A")["withdrawn"] == 0
    outcomes.receive(monitor, sent, None)
    assert outcomes.withdraw(monitor, sent, None, "A")["withdrawn"] == 1
    monitor.send(pulses("old", (0, 80)))
    assert {row["name"] for row in monitor.listed()} == {"p", "new"}
