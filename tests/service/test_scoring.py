"""Live risks and alarms are those of batch prediction, however the rows arrive."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.service.engine import inbox, windows
from forewarn.service.engine.clock import as_json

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
        rows = db.execute("SELECT name, scored_at, risk FROM entities ORDER BY name").fetchall()
    table = pl.DataFrame(map(tuple, rows), ["entity", "time", "risk"], orient="row")
    return table.cast({"time": pl.Datetime("us")})


@pytest.mark.parametrize("name", ["model", "hourly", "paper"])
@pytest.mark.parametrize("cache", [2**30, 20_000])
def test_shuffled_rows_give_the_batch_risks(name, cache, request, ward, embedded, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_BYTES", cache)
    model, events, stays = (
        request.getfixturevalue(name),
        some(ward.events, 12),
        some(ward.stays, 12),
    )
    # Intervals arrive open, and again with their ends.
    events = pl.concat([events, events.drop_nulls("end").with_columns(end=None)])
    monitor = embedded(model)
    for batch in events.sample(fraction=1, shuffle=True, seed=0).iter_slices(300):
        monitor.send(batch)
    monitor.put_stays(as_json(stays.to_dicts()), "json")
    assert 0 < monitor.scorer.cache.bytes <= cache

    live = stored_risks(monitor)
    assert live["risk"].equals(model.predict(events, live, stays=stays)["risk"])
    points = events.drop_nulls("time").select("entity", pl.col("time") + timedelta(hours=30))
    batch = model.predict(events, points.sample(25, seed=1), stays=stays)
    assert batch["risk"].n_unique() > 1
    for entity, time, risk, stale in batch.select("entity", "time", "risk", "stale").rows():
        answer = monitor.risk(entity, time.isoformat())
        assert (answer["risk"], answer["stale"]) == (risk, stale)


def test_the_time_since_a_stay_began_comes_from_the_stays(embedded):
    rng = np.random.default_rng(0)
    names, starts = [f"e{i}" for i in range(400)], rng.integers(0, 100, 400)
    stays = pl.DataFrame({"entity": names, "start": starts, "end": 200})
    events = stays.select("entity", time=100, variable=pl.lit("x"), value=rng.normal(size=400))
    labels = stays.select("entity", time=100, label=pl.col("start") < 30)
    model = forewarn.fit(events, labels, stays=stays)
    monitor = embedded(model)
    assert "/api/stays" in monitor.send(events.head(20))["warnings"][0]
    monitor.put_stays(stays.head(20).write_csv().encode(), "csv")
    batch = model.predict(events.head(20), stays=stays.head(20))
    assert batch["risk"].n_unique() > 1
    assert [monitor.risk(name)["risk"] for name in batch["entity"]] == batch["risk"].to_list()
    assert {item.entity for item in monitor.items()} == set(batch.filter("alarm")["entity"])
    with pytest.raises(ForewarnError, match="overlap"):
        monitor.put_stays(b'[{"entity": "e0", "start": 150}]', "json")


def test_alarms_are_those_of_predict_across_restarts(hourly, ward, embedded):
    events, stays = some(ward.events, 60), some(ward.stays, 60)
    monitor = embedded(hourly)
    monitor.put_stays(as_json(stays.to_dicts()), "json")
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
        evidence = inbox.case(db, monitor.feed, item.id).evidence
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


@pytest.mark.parametrize(
    "change, message",
    [
        ({"unit": "g/L"}, r"needs 'platelets'.*'platelets \[g/L\]'"),
        ({"time": 5}, "plain numbers"),
        ({"time": "2024-03-05T08:00Z"}, "with a zone"),
        ({"entity": "x" * 501}, "row 1: the entity is past the limit"),
    ],
)
def test_rows_that_the_model_would_misread_are_refused(model, embedded, patient, change, message):
    monitor = embedded(model)
    monitor.send(patient("p"))
    with pytest.raises(ForewarnError, match=message):
        monitor.send([patient("p")[0] | change])


def test_an_empty_reading_is_skipped_as_in_a_file(model, embedded, patient):
    answer = embedded(model).send(patient("p", platelets=None))
    assert answer["stored"] == 2 and "skipped 1 row" in answer["warnings"][0]


def test_readings_under_another_column_name_are_not_taken_for_empty(model, embedded):
    rows = b"entity,time,variable,result\np,2024-03-01,surgery,\np,2024-03-01,platelets,9"
    with pytest.raises(ForewarnError, match="line 3: no value"):
        embedded(model).ingest(rows, "csv")
