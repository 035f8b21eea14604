"""Requests taken together, and a batch taken in slices, end as if they were not."""

import sqlite3

import pytest

from forewarn.service.engine import grouping, slices
from forewarn.service.engine.decoders import Payload
from forewarn.service.engine.rendering import as_json


def contents(monitor):
    queries = [
        """SELECT e.name, time, v.name, value, text, "end", available FROM events
           JOIN entities e ON e.id = entity JOIN variables v ON v.id = variable""",
        "SELECT name, events, first, last, risk, risk_at FROM entities JOIN scores ON entity = id",
        "SELECT name, day, a.events FROM activity a JOIN entities ON id = entity",
        "SELECT name, time, score, alarm FROM score_log JOIN entities ON id = entity",
    ]
    with monitor.database.reading() as db:
        tables = [sorted(map(repr, map(tuple, db.execute(query)))) for query in queries]
    return tables, sorted((item.entity, item.time, item.risk) for item in monitor.items())


def reading(entity, value=200, time="2024-03-05T08:00", **cells):
    return {"entity": entity, "time": time, "variable": "platelets", "value": value, **cells}


def answers(monitor, batches, together):
    requests = [
        grouping.Request(Payload(as_json(rows), "application/json"), key, False)
        for rows, key in batches
    ]
    for group in [requests] if together else [[each] for each in requests]:
        grouping.answer_all(monitor, group)
    return [str(each.answer.exception() or each.answer.result()) for each in requests]


@pytest.mark.parametrize(
    "odd, key",
    [
        (reading("c"), "new"),
        (reading("c"), "second"),  # another request's, with other rows
        (reading("b"), "second"),  # a retry
        (reading("a", 30), None),  # a correction
        (reading("c", time="05/03/2024 08:00"), None),
        (reading("c", time="2024-03-05T08:00Z"), None),
        (reading("c", time="2031-03-05T08:00"), None),
        (reading("c", variable="Platelets"), None),
        (reading("c", None), None),
        (reading(""), None),
        (reading(8.0), None),
        (reading("c", "on"), None),
    ],
)
def test_each_request_gets_the_answer_that_it_would_get_alone(model, embedded, patient, odd, key):
    batches = [([reading("a", 40)], None), ([reading("b")], "second"), ([odd], key)]
    outcomes = []
    for together in (False, True):
        monitor = embedded(model, db=f"{together}.db")
        monitor.send(patient("a", 250))
        outcomes.append((answers(monitor, batches, together), contents(monitor)))
    assert outcomes[0] == outcomes[1]


def test_plain_requests_share_one_write(model, embedded, patient, monkeypatch):
    monitor = embedded(model)
    monitor.send(patient("a", 250))
    monkeypatch.setattr(monitor, "ingest", None)
    answers(monitor, [([reading(name, 40)], name) for name in "abc"], together=True)
    assert monitor.status()["events"] == 6 and [item.entity for item in monitor.items()] == ["a"]


def test_slices_give_the_scores_of_the_whole(model, ward, embedded, monkeypatch):
    events = ward.events.filter(ward.events["entity"].is_in(ward.labels["entity"][:25].to_list()))
    whole = embedded(model, db="whole.db")
    whole.send(events)
    expected = contents(whole)
    monkeypatch.setattr(slices, "ROWS", 37)
    monitor = embedded(model)
    assert monitor.send(events)["stored"] == len(events) > 5 * 37
    assert contents(monitor) == expected and expected[1]


def test_a_batch_that_was_cut_short_is_finished_at_the_next_start(
    model, embedded, patient, monkeypatch
):
    monkeypatch.setattr(slices, "ROWS", 3)
    monitor, rows = embedded(model), patient("a") + patient("b")
    append = monitor._append

    def once(db, some, **how):
        if monitor.status()["events"]:
            raise sqlite3.OperationalError("database or disk is full")
        append(db, some, **how)

    monkeypatch.setattr(monitor, "_append", once)
    answer = monitor.send(rows)
    assert answer["stored"] == 6 and "not all scored" in answer["warnings"][0]
    assert not monitor.healthy
    monitor = embedded(model)
    assert monitor.status()["events"] == 6 and len(monitor.items("alarm")) == 2


def test_a_later_batch_waits_for_the_backlog(model, embedded, patient, monkeypatch):
    monkeypatch.setattr(slices, "ROWS", 3)
    monitor = embedded(model)
    with monkeypatch.context() as patch:
        patch.setattr(monitor, "finish_batch", lambda: None)
        monitor.send(patient("a") + patient("b"))
    monitor.send([reading("b", 250, "2024-03-04T09:00")])
    assert [item.time.hour for item in monitor.items()] == [8, 8]


def test_an_accepted_batch_that_cannot_be_scored_is_stored_and_shows(
    model, embedded, patient, monkeypatch
):
    monkeypatch.setattr(slices, "ROWS", 3)
    monitor = embedded(model)
    monkeypatch.setattr(monitor.models.first, "score", lambda *_: 1 / 0)
    monitor.send(patient("a") + patient("b"))
    status = monitor.status()
    assert (status["events"], status["healthy"], status["failing_models"]) == (6, False, ["model"])
