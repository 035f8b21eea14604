"""Erasing those who left long ago, and nobody else."""

import time
from datetime import datetime, timedelta

import pytest
from service.conftest import payload

from forewarn.base.errors import OptionError
from forewarn.service import store
from forewarn.service.engine import outcomes, retention
from forewarn.service.engine.performance import report


def day(number):
    return datetime(2024, 3, 1) + timedelta(days=number)


def rows(name, *days):
    return [
        {"entity": name, "time": day(each), "variable": "platelets", "value": 200} for each in days
    ]


def stay(name, start, end=None):
    return {"entity": name, "start": day(start), "end": None if end is None else day(end)}


def left_after_ticks(monitor):
    for _ in range(20):
        monitor.retention.tick(monitor.now())
    with monitor.database.reading() as db:
        return {name for (name,) in db.execute("SELECT name FROM entities")}


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(retention, "_LOOK_EVERY", 0)


def test_only_those_who_left_long_ago_go_and_they_leave_nothing(embedded, model, monkeypatch):
    monkeypatch.setattr(retention, "_ROWS_A_WRITE", 20)
    monitor, gone = embedded(model, retention="7d"), "Zebediah"
    kept = ["back", "inpatient", "no stay", "late result", "wrong date", "refused", "lately"]
    monitor.send([row for name in kept for row in rows(name, 0)])
    monitor.send(rows(gone, *(step / 50 for step in range(50))))
    monitor.send_stays(
        [stay(name, 0, 1) for name in (gone, "back", "late result", "wrong date", "refused")]
        + [stay("back", 2), stay("inpatient", 0), stay("lately", 0, 4)]
    )
    sent = payload([{"entity": name, "time": day(0.5)} for name in (gone, "stranger")])
    outcomes.receive(monitor, sent, None)
    bad = {"time": "never", "variable": "platelets", "value": 1}
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: 0)
        monitor.send([bad | {"entity": gone}, *rows(gone, 1)], keep_aside=True)
    monitor.send(rows("late result", 5) + rows("a", 5, 10) + rows("b", 5, 10))
    monitor.send([bad | {"entity": "refused"}, *rows("wrong date", -365)], keep_aside=True)
    assert left_after_ticks(monitor) == {*kept, "a", "b"}
    files = monitor.database.path.parent.glob("live.db*")
    assert not any(gone.encode() in path.read_bytes() for path in files)
    with monitor.database.reading() as db:
        log = [(each.who, each.action) for each in store.audit.after(db, 0, 99)]
        assert monitor.status()["events"] == db.execute("SELECT count(*) FROM events").fetchone()[0]
    assert log == [("retention", "deleted an entity")] * 2
    outcomes.receive(monitor, sent, None)
    made = report(monitor)
    (version,) = made.outcomes[0].models
    assert (made.erased_entities, made.erased_until, version.missed) == (2, day(1), [])
    assert version.periods[0].partly_erased and not version.periods[-1].partly_erased


def test_a_wrong_clock_erases_nobody(embedded, wall):
    wall(2024, 3, 3)
    monitor = embedded(clock="wall", retention="7d")
    monitor.send(rows("gone", 0) + rows("here", 1))
    monitor.send_stays([stay("gone", 0, 1)])
    wall(2034, 3, 3)
    assert left_after_ticks(monitor) == {"gone", "here"}
    wall(2024, 3, 11)
    monitor.send(rows("here", 10))
    assert left_after_ticks(monitor) == {"here"}


def test_one_device_with_a_wrong_year_erases_nobody(embedded):
    monitor = embedded(retention="7d")
    monitor.send(rows("gone", 0) + rows("here", 1))
    monitor.send_stays([stay("gone", 0, 1)])
    monitor.send(rows("stray", 366, 366.1, 366.2))
    assert monitor.status()["now"] == day(366.2)
    assert left_after_ticks(monitor) == {"gone", "here", "stray"}


def test_clocks_of_their_own_go_by_the_time_that_the_monitor_has_seen_pass(embedded, monkeypatch):
    monitor = embedded(clock="entity", retention="7d")
    monitor.send(rows("gone", 0) + rows("here", 0))
    monitor.send_stays([stay("gone", 0, 1), stay("here", 0)])
    assert left_after_ticks(monitor) == {"gone", "here"}
    for clock, left in [("time", {"gone", "here"}), ("monotonic", {"here"})]:
        later = getattr(time, clock)() + 9 * 86400
        monkeypatch.setattr(time, clock, lambda later=later: later)
        assert left_after_ticks(monitor) == left


@pytest.mark.parametrize("written", ["0d", "30", "soon"])
def test_a_period_that_makes_no_sense_is_refused(embedded, written):
    with pytest.raises(OptionError, match="retention"):
        embedded(retention=written)


def test_late_rows_keep_a_patient_with_a_clock_of_their_own(embedded, monkeypatch):
    monitor = embedded(clock="entity", retention="7d")
    monitor.send(rows("gone", 0, 1) + rows("sending", 0, 1))
    monitor.send_stays([stay("gone", 0, 1), stay("sending", 0, 1)])
    left_after_ticks(monitor)
    for late, left in [(rows("sending", 0.5), {"sending"}), ([], set())]:
        for clock in ("time", "monotonic"):
            later = getattr(time, clock)() + 9 * 86400
            monkeypatch.setattr(time, clock, lambda later=later: later)
        monitor.send(late)
        assert left_after_ticks(monitor) == left


def test_rows_kept_aside_that_name_nobody_go_too(embedded, monkeypatch):
    monitor, bad = embedded(retention="7d"), {"time": "never", "variable": "x", "value": 1}
    monitor.send(rows("here", 0))
    monitor.send([bad | {"entity": name} for name in ("here", "Zebediah", None)], keep_aside=True)
    left_after_ticks(monitor)
    for clock, left in [("time", 3), ("monotonic", 1)]:
        later = getattr(time, clock)() + 9 * 86400
        monkeypatch.setattr(time, clock, lambda later=later: later)
        left_after_ticks(monitor)
        assert len(monitor.rejected()) == left
    assert monitor.rejected()[0].entity == "here"
    files = monitor.database.path.parent.glob("live.db*")
    assert not any(b"Zebediah" in path.read_bytes() for path in files)
