"""Live risks and alarms are those of batch prediction, however the rows arrive."""

import time
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.service import store
from forewarn.service.engine import windows
from forewarn.service.store import inbox

KNOWN = pl.max_horizontal("time", "available")


@pytest.fixture(scope="module")
def hourly(ward):
    """A model with many patterns, a short lookback, stays, and a silence after each alarm."""
    return forewarn.fit(
        ward.events, outcomes=ward.outcomes, horizon="2d", every="12h", stays=ward.stays,
        lookback="3d",
    )  # fmt: skip


@pytest.fixture(scope="module")
def paper(ward):
    return forewarn.fit(ward.events, ward.labels, preset="paper", min_support=0.3)


def some(table, patients):
    return table.filter(pl.col("entity") <= f"p{patients:04}")


def alarms_and_repeats(monitor):
    items = [monitor.case(item.id) for item in monitor.items("alarm")]
    return [(item.entity, one.time, one.risk) for item in items for one in (item, *item.repeated)]


def stored_risks(monitor):
    model = monitor.models.first
    with monitor.database.reading() as db:
        query = """SELECT name, risk_at, risk, scored_at - read_at > ? AS stale, points, doubtful
                   FROM entities JOIN scores ON entity = id AND model = ? ORDER BY name"""
        rows = db.execute(query, [round(model.file.fresh_for * 1e6), model.id]).fetchall()
    names = ["entity", "time", "risk", "stale", "points", "doubtful"]
    types = {"time": pl.Datetime("us"), "stale": bool, "points": pl.Int32, "doubtful": bool}
    return pl.DataFrame(map(tuple, rows), names, orient="row").cast(types)


@pytest.mark.parametrize("name", ["model", "hourly", "paper"])
@pytest.mark.parametrize("cache", [2**30, 20_000])
def test_shuffled_rows_give_the_batch_risks(name, cache, request, ward, embedded, monkeypatch):
    monkeypatch.setattr(windows, "_MAX_BYTES", cache)
    model, events, stays = (
        request.getfixturevalue(name),
        some(ward.events, 12),
        some(ward.stays, 12),
    )
    # Intervals arrive open, and again with their ends.
    events = pl.concat([events, events.drop_nulls("end").with_columns(end=None)])
    # Some rows are corrected hours later: numbers by numbers and by words.
    value, late = pl.col("value"), KNOWN + timedelta(hours=7)
    right = (
        pl.when(pl.int_range(pl.len()) % 9 == 0).then(pl.lit("void")).otherwise(value.str.slice(1))
    )
    wrong = events.filter(pl.col("variable").is_in(["platelets", "heart rate"]))
    corrections = wrong.sample(fraction=0.2, seed=0).with_columns(value=right, available=late)
    events = pl.concat([events, corrections])
    monitor = embedded(model)
    for batch in events.sample(fraction=1, shuffle=True, seed=0).iter_slices(300):
        monitor.send(batch)
    monitor.send_stays(stays)
    assert 0 < monitor.models.first.cache.bytes <= cache

    live = stored_risks(monitor)
    assert live.drop("stale").equals(
        model.predict(events, live, stays=stays).drop("alarm", "stale")
    )
    latest = model.predict(events, stays=stays)
    assert live["stale"].equals(latest["stale"])
    assert live.filter(~latest["stale"])["risk"].equals(latest.filter(~pl.col("stale"))["risk"])
    points = events.drop_nulls("time").select("entity", pl.col("time") + timedelta(hours=30))
    batch = model.predict(events, points.sample(25, seed=1), stays=stays)
    assert batch["risk"].n_unique() > 1
    for entity, at, risk, stale in batch.select("entity", "time", "risk", "stale").rows():
        answer = monitor.risk(entity, at.isoformat())
        assert (answer["risk"], answer["stale"]) == (risk, stale)
    explained = model.explain(events, entity, at, stays=stays)
    assert all(answer[key] == explained[key] for key in ("points", "rows", "previous"))


def test_the_time_since_a_stay_began_comes_from_the_stays(embedded):
    rng = np.random.default_rng(0)
    names, starts = [f"e{i}" for i in range(400)], rng.integers(0, 100, 400)
    stays = pl.DataFrame({"entity": names, "start": starts, "end": 200})
    events = stays.select("entity", time=100, variable=pl.lit("x"), value=rng.normal(size=400))
    labels = stays.select("entity", time=100, label=pl.col("start") < 30)
    model = forewarn.fit(events, labels, stays=stays, include=["clock"])
    monitor = embedded(model)
    assert "/api/stays" in monitor.send(events.head(20))["warnings"][0]
    monitor.send_stays(stays.head(20).write_csv().encode())
    batch = model.predict(events.head(20), stays=stays.head(20))
    assert batch["risk"].n_unique() > 1
    assert [monitor.risk(name)["risk"] for name in batch["entity"]] == batch["risk"].to_list()
    assert {item.entity for item in monitor.items()} == set(batch.filter("alarm")["entity"])
    with pytest.raises(ForewarnError, match="overlap"):
        monitor.send_stays([{"entity": "e0", "start": 150}])


def test_alarms_are_those_of_predict_across_restarts(hourly, ward, embedded):
    """With a budget that is never spent."""
    events, stays = some(ward.events, 60), some(ward.stays, 60)
    ample = hourly.file.alarm.model_copy(update={"rate": 100})
    hourly = forewarn.Model(hourly.file.model_copy(update={"alarm": ample}))
    monitor = embedded(hourly)
    monitor.send_stays(stays)
    monitor.send(events.filter(pl.col("time").is_null()))
    timed = events.drop_nulls("time").with_columns(known=KNOWN)
    for _, batch in timed.sort("known").group_by(
        pl.col("known").dt.day() // 8 + 4 * pl.col("known").dt.month(), maintain_order=True
    ):
        monitor = embedded(hourly) if batch["known"][0].day < 8 else monitor
        monitor.send(batch.drop("known"))
    points = timed.select("entity", time="known").unique()
    expected = hourly.predict(events, points, stays=stays).filter("alarm")
    assert expected.height > 2
    raised = alarms_and_repeats(monitor)
    assert len(monitor.items("alarm")) == expected["entity"].n_unique() < expected.height
    assert sorted(raised) == sorted(expected.select("entity", "time", "risk").rows())


def test_a_late_row_alarms_once_and_its_evidence_stays_as_it_was(model, embedded, patient):
    monitor, (first, heparin, low) = embedded(model), patient("p")
    monitor.send([first, low])
    assert not monitor.items()
    monitor.send([heparin])
    monitor.send([low | {"value": 300}])
    (item,) = monitor.items()
    assert item.time == datetime(2024, 3, 4, 8)
    evidence = monitor.case(item.id).evidence
    assert evidence["risk"] == item.risk > monitor.risk("p")["risk"]
    assert evidence["patterns"][0]["readings"][-1]["value"] == 50


def test_a_failed_batch_leaves_nothing_in_the_cache(model, embedded, patient, monkeypatch):
    monitor, (first, heparin, low) = embedded(model), patient("p")
    monitor.send([first, heparin])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(inbox, "add_alarm", lambda *_, **__: 1 / 0)
        monitor.send([low])
    monitor.send([low | {"value": 200, "time": "2024-03-04T09:00"}])
    assert (monitor.status()["events"], monitor.items()) == (3, [])


def test_another_model_rescores_everyone(model, paper, embedded, patient):
    embedded(model).send(patient("p"))
    monitor = embedded(paper)
    assert stored_risks(monitor)["risk"].to_list() == paper.predict(patient("p"))["risk"].to_list()
    assert len(monitor.items()) == 1


@pytest.mark.parametrize("restart", [False, True])
def test_a_correction_is_stored_apart_and_scores_as_in_batch(model, embedded, patient, restart):
    rows = patient("p")
    correction = rows[-1] | {"value": 250, "available": "2024-03-04T10:00"}
    monitor = embedded(model)
    monitor.send(rows)
    monitor = embedded(model) if restart else monitor  # which empties the cache of windows
    monitor.send([correction])
    with monitor.database.reading() as db:
        stored = db.execute("SELECT value, available - time FROM events ORDER BY seq").fetchall()
        latest = store.events.latest_readings(db, store.entities.named(db, "p")["id"])
    assert [tuple(row) for row in stored[2:]] == [(50, None), (250, 2 * 3600 * 10**6)]
    platelets = [(row["value"], row["replaced"]) for row in latest if row["name"] == "platelets"]
    assert platelets == [(250, False), (50, True)]
    assert "was 50, and is corrected to 250" in monitor.items()[0].corrected

    times = [datetime(2024, 3, 4, hour) for hour in (9, 10)]
    batch = model.predict([*rows, correction], pl.DataFrame({"entity": "p", "time": times}))
    before, after = batch["risk"]
    assert before > after == model.predict(patient("p", 250), batch.tail(1))["risk"].item()
    assert [monitor.risk("p", time.isoformat())["risk"] for time in times] == [before, after]
    assert stored_risks(monitor).select("time", "risk").rows() == [(times[1], after)]


@pytest.mark.parametrize("days", [0.1, 1.9, 5, 400])
@pytest.mark.parametrize("modelled", [True, False])
def test_stale_and_doubtful_are_those_of_predict(hourly, embedded, patient, days, modelled):
    """After a gap that may be longer than the lookback, one more row comes."""
    time = datetime(2024, 3, 4, 8) + timedelta(days)
    variable = "platelets" if modelled else "unrelated"
    rows = [
        *patient("p"),
        {"entity": "p", "time": time.isoformat(), "variable": variable, "value": 60},
    ]
    stays = [{"entity": "p", "start": "2024-03-01T00:00:01", "end": None}]
    monitor = embedded(hourly, clock="entity")
    for row in rows:  # so that the window in memory is trimmed
        monitor.send([row])
    monitor.send_stays(stays)
    answer, batch = monitor.risk("p"), hourly.predict(rows, stays=stays).row(0, named=True)
    stored = stored_risks(monitor).row(0, named=True)
    if batch["stale"]:  # the risk is held, where `predict` has let it fall
        assert stored["risk"] > batch["risk"]
        batch = hourly.predict(rows[:-1], stays=stays).row(0, named=True) | {"stale": True}
    for key in ("risk", "points", "stale", "doubtful"):
        assert answer[key] == stored[key] == batch[key]
    if days == 400:
        assert (answer["stale"], answer["doubtful"]) == (not modelled, modelled)


def test_a_written_chart_alarms_on_points_and_stores_no_risk(embedded, patient, tmp_path):
    chart = tmp_path / "watch.toml"
    chart.write_text('alarm = 2\n[[rows]]\nvariable = "platelets"\ncuts = [100]\npoints = [2, 0]\n')
    monitor = embedded(forewarn.load(chart))
    monitor.send([*patient("low"), *patient("well", 240)])
    assert [(item.entity, item.risk, item.points) for item in monitor.items()] == [("low", None, 2)]
    assert [monitor.risk(name)["alarm"] for name in ("low", "well")] == [True, False]
    assert monitor.risk("low")["risk"] is None


def test_a_risk_is_held_through_an_outage_and_stays_on_top(hourly, embedded, patient, wall):
    monitor = embedded(hourly, clock="wall")
    wall(2024, 3, 4, 8)
    monitor.send(patient("ill") + patient("well", 250))
    monitor.send_stays(
        [{"entity": name, "start": "2024-03-01T07:00"} for name in ("ill", "well", "new")]
    )
    before = monitor.risk("ill")["risk"]
    assert not monitor.status()["outage"]
    for hours in range(6, 120, 6):
        wall(2024, 3, 4, 8, later=hours)
        monitor.tick()
        assert monitor.listed()[0]["risk"] == monitor.risk("ill")["risk"] >= before
    assert monitor.risk("ill", "2024-03-09T02:00")["risk"] < before
    monitor.send([patient("well")[0] | {"time": "2024-02-01T08:00"}])
    assert monitor.status()["outage"] and monitor.risk("ill")["stale"]

    monitor.send([patient("well")[0] | {"time": "2024-03-09T02:00"}])
    assert not monitor.status()["outage"]
    flags = [
        (row["name"], *(flag for flag in ("high", "stale", "silent", "unmeasured") if row[flag]))
        for row in monitor.listed()
    ]
    assert flags == [("ill", "high", "stale", "silent"), ("new", "unmeasured"), ("well",)]
    monitor.send([patient("ill")[0] | {"time": "2024-03-09T02:00"}])
    assert monitor.risk("ill")["risk"] < before


def test_a_reading_sent_again_corrects_the_first(model, embedded, patient):
    monitor, low = embedded(model), patient("p")[-1]
    monitor.send(patient("p"))
    monitor.send([low])
    assert monitor.items()[0].corrected is None
    monitor.send([low | {"value": 250}])
    assert monitor.risk("p")["risk"] == model.predict(patient("p", 250))["risk"].item()
    assert monitor.items()[0].corrected.startswith("platelets at 2024-03-04 08:00 was 50")


def test_times_from_each_admission_leave_nobody_stale(ward, embedded, monkeypatch):
    def in_hours(table):
        joined = table.join(ward.stays, on="entity")
        hours = (pl.col("time") - pl.col("start")).dt.total_hours()
        return joined.select(*table.columns).with_columns(joined.select(hours)["time"])

    events = in_hours(ward.events.drop("end", "available").filter(variable="platelets"))
    model = forewarn.fit(events, in_hours(ward.labels), time_unit="hours")
    monitor, events = embedded(model), some(events, 30)
    monitor.send(events)
    monitor.tick()
    expected = model.predict(events).sort("risk", descending=True)["risk"].to_list()
    assert [row["risk"] for row in monitor.listed()] == expected
    assert not monitor.listed("stale") and not monitor.items("silence")
    monkeypatch.setattr(time, "time", partial(float, time.time() + 30 * 86400))
    monitor.tick()
    assert len(monitor.listed("stale")) == len(monitor.items("silence")) == 30


def test_a_new_model_holds_the_risk_at_its_last_reading(hourly, embedded, patient):
    other = {"entity": "p", "time": "2024-03-17T08:00", "variable": "visitors", "value": 1}
    embedded().send([*patient("p"), other])
    (row,) = embedded(hourly).listed()
    assert row["high"] and row["risk"] == hourly.predict(patient("p"))["risk"].item()


def test_a_missing_stay_puts_no_name_in_the_log(embedded, model, wall, caplog):
    wall(2024, 3, 1)
    monitor = embedded(model, clock="wall")
    monitor.models.first.needs_stays = True
    row = {"entity": "Zebediah", "time": "2024-03-01T00:30", "variable": "platelets", "value": 200}
    monitor.send([row])
    wall(2024, 3, 1, 1)
    monitor.tick()
    assert "none has for 1 patient" in caplog.text and "Zebediah" not in caplog.text


def test_an_entity_with_none_of_the_models_variables_is_searched_once(
    model, embedded, patient, monkeypatch
):
    monitor, flow = embedded(model), {"entity": "p", "variable": "flow", "value": 1}
    monitor.send([flow | {"time": "2024-03-01T06:00"}])
    monkeypatch.setattr(windows.WindowReader, "load", None)
    monitor.send([flow | {"time": "2024-03-01T07:00"}])
    monitor.send(patient("p"))
    assert len(monitor.items("alarm")) == 1
