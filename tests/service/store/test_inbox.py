"""Episodes, their order, and the decisions on them."""

from datetime import datetime, timedelta

import pytest

import forewarn
from forewarn.service.store import Conflict, inbox, reviews


@pytest.fixture
def pulse(tmp_path, embedded):
    """A monitor with a written chart, and a call that sends a pulse at some hour."""
    (chart := tmp_path / "chart.toml").write_text(
        'name = "Pulse"\nalarm = 2\n[[rows]]\n'
        'variable = "HR"\ncuts = [110, 130]\npoints = [0, 2, 3]'
    )
    monitor = embedded(forewarn.load(chart), clock="entity")

    def send(entity, day, *values):
        start, row = datetime(2024, 1, 1) + timedelta(day), {"entity": entity, "variable": "HR"}
        monitor.send([
            row | {"time": start + timedelta(hours=hour), "value": value}
            for hour, value in enumerate(values)
        ])  # fmt: skip

    return monitor, send


def case(monitor, item):
    return monitor.case(item.id)


def test_repeats_join_an_undecided_alarm_and_a_worse_one_wakes_it(pulse):
    monitor, send = pulse
    send("p", 0, 120)
    monitor.decide(monitor.items()[0], "snooze")
    for day, value, status in [(3, 120, "snoozed"), (6, 140, "open")]:
        send("p", day, 80, value)
        (item,) = monitor.items()
        assert (item.status, item.repeats) == (status, day // 3)
    monitor.decide(item, "dismiss", note="anxious")
    send("p", 9, 80, 140)
    assert case(monitor, monitor.items()[1]).decided_before.note == "anxious"
    monitor.send_stays([{"entity": "p", "start": "2024-01-12T00:00"}])
    send("p", 12, 80, 140)
    assert [item.status for item in monitor.items()] == ["dismissed", "open", "open"]


def test_the_worst_come_first_and_the_discharged_last(pulse):
    monitor, send = pulse
    for name, values in {
        "gone": [140],
        "worse": [120, 140],
        "better": [140, 80],
        "ill": [120],
    }.items():
        send(name, 0, *values)
    monitor.send_stays([{"entity": "gone", "start": "2024-01-01T00:00", "end": "2024-01-01T05:00"}])
    send("gone", 0.5, 140)  # one late reading
    with monitor.database.reading() as db:
        items = inbox.with_status(
            db, monitor.feed.restore, ["open"], monitor.present().now, "", 9, 0
        )
    assert [item.entity for item in items] == ["worse", "ill", "better", "gone"]
    assert [row["name"] for row in monitor.listed()] == ["worse", "ill", "better"]
    send("gone", 1, 140, 140)  # so they are back, though nobody sent an admission
    assert len(monitor.listed()) == 4


def test_a_note_keeps_the_decision_and_its_action_and_an_undo_takes_one_back(pulse):
    monitor, send = pulse
    send("p", 0, 120)
    (item,) = monitor.items()

    def labels():
        with monitor.database.reading() as db:
            return reviews.labels(db, "alarm").select("label", "reviewer", "action", "note").rows()

    first = monitor.decide(item, "confirm", action="training", reviews_seen=0)
    assert monitor.decide(item, "confirm", action="training", reviews_seen=0) == first
    with pytest.raises(Conflict, match="Confirmed by R"):
        monitor.decide(item, "dismiss", reviewer="S", reviews_seen=0)
    monitor.decide(item, "note", note="better", reviewer="S", reviews_seen=1)
    assert labels() == [(1, "R", "training", "better")]
    monitor.decide(item, "dismiss")
    for status in ["confirmed", "confirmed", "open"]:
        monitor.decide(item, "undo")
        assert monitor.items()[0].status == status
    assert labels() == [] and len(case(monitor, item).reviews) == 6
    with pytest.raises(Conflict, match="nothing to undo"):
        monitor.decide(item, "undo")


def test_an_undo_brings_back_no_snooze(pulse):
    monitor, send = pulse
    send("p", 0, 120)
    for decision in ("snooze", "dismiss", "undo"):
        monitor.decide(monitor.items()[0], decision)
    assert monitor.items()[0].status == "open"
