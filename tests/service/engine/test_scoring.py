"""Live risks and alarms are those of batch prediction, however the rows arrive."""

from datetime import datetime, timedelta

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


def stored_risks(monitor):
    with monitor.database.reading() as db:
        query = "SELECT name, scored_at, risk, stale, points, doubtful FROM entities ORDER BY name"
        rows = db.execute(query).fetchall()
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
    assert 0 < monitor.deployment.cache.bytes <= cache

    live = stored_risks(monitor)
    assert live.equals(model.predict(events, live, stays=stays).drop("alarm"))
    points = events.drop_nulls("time").select("entity", pl.col("time") + timedelta(hours=30))
    batch = model.predict(events, points.sample(25, seed=1), stays=stays)
    assert batch["risk"].n_unique() > 1
    for entity, time, risk, stale in batch.select("entity", "time", "risk", "stale").rows():
        answer = monitor.risk(entity, time.isoformat())
        assert (answer["risk"], answer["stale"]) == (risk, stale)
    explained = model.explain(events, entity, time, stays=stays)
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
    events, stays = some(ward.events, 60), some(ward.stays, 60)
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
    raised = [(item.entity, item.time, item.risk) for item in monitor.items("alarm")]
    assert sorted(raised) == sorted(expected.select("entity", "time", "risk").rows())


def test_a_late_row_alarms_once_and_its_evidence_stays_as_it_was(model, embedded, patient):
    monitor, (first, heparin, low) = embedded(model), patient("p")
    monitor.send([first, low])
    assert not monitor.items()
    monitor.send([heparin])
    monitor.send([low | {"time": "2024-03-04T12:00"}, low | {"time": "2024-03-06T12:00"}])
    monitor.send([low | {"value": 300}, low | {"value": 310}])
    (item,) = monitor.items()
    assert item.time == datetime(2024, 3, 4, 8)
    with monitor.database.reading() as db:
        evidence = inbox.case(db, monitor.feed.restore, item.id).evidence
    assert evidence["risk"] == item.risk > monitor.risk("p", "2024-03-04T08:00")["risk"]
    assert evidence["patterns"][0]["readings"][-1]["value"] == 50


def test_a_failed_batch_leaves_nothing_in_the_cache(model, embedded, patient, monkeypatch):
    monitor, (first, heparin, low) = embedded(model), patient("p")
    monitor.send([first, heparin])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(inbox, "add", lambda *_, **__: 1 / 0)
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
    assert {row["name"]: row["value"] for row in latest}["platelets"] == 250

    times = [datetime(2024, 3, 4, hour) for hour in (9, 10)]
    batch = model.predict([*rows, correction], pl.DataFrame({"entity": "p", "time": times}))
    before, after = batch["risk"]
    assert before > after == model.predict(patient("p", 250), batch.tail(1))["risk"].item()
    assert [monitor.risk("p", time.isoformat())["risk"] for time in times] == [before, after]
    assert stored_risks(monitor).select("time", "risk").rows() == [(times[1], after)]


@pytest.mark.parametrize("days", [0.1, 2, 5, 400])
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
    monitor = embedded(hourly)
    for row in rows:  # so that the window in memory is trimmed
        monitor.send([row])
    monitor.send_stays(stays)
    answer, batch = monitor.risk("p"), hourly.predict(rows, stays=stays).row(0, named=True)
    stored = stored_risks(monitor).row(0, named=True)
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
