"""What a tick does as the wall clock moves."""

import time
from datetime import datetime

import pytest

from forewarn import DataError


def test_a_result_alarms_only_once_it_is_available(model, embedded, patient, wall):
    monitor, (*earlier, low) = embedded(model, clock="wall"), patient("p")
    wall(2024, 3, 4, 8)
    monitor.send([*earlier, low | {"available": "2024-03-04T14:00"}])
    monitor.tick()
    assert not monitor.items() and len(monitor.rejected()) == 1
    wall(2024, 3, 4, 14)
    monitor.tick()
    assert [item.time for item in monitor.items("alarm")] == [datetime(2024, 3, 4, 14)]


def test_a_snoozed_item_comes_back(model, embedded, patient, monkeypatch):
    monitor, now = embedded(model), time.time()
    monitor.send(patient("p"))
    monitor.decide(monitor.items()[0], "snooze", snooze_hours=2)
    for hours, status in [(1.9, "snoozed"), (2.1, "open")]:
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
        monitor.tick()
        assert monitor.items()[0].status == status


def test_a_row_a_little_ahead_does_not_hide_the_next_reading(model, embedded, patient, wall):
    monitor, (*earlier, low) = embedded(model, clock="wall"), patient("p")
    wall(2024, 3, 4, 8)
    monitor.send([*earlier, low | {"time": "2024-03-04T08:55", "value": 250}])
    monitor.send([low])
    assert [item.time for item in monitor.items("alarm")] == [datetime(2024, 3, 4, 8)]


def test_a_stay_is_refused_before_it_starts(model, embedded, wall):
    monitor = embedded(model, clock="wall")
    wall(2024, 3, 4, 8)
    with pytest.raises(DataError, match="starts in the future"):
        monitor.send_stays([{"entity": "p", "start": "2024-03-05T08:00", "ward": "West"}])


def test_an_old_row_ends_no_outage_by_each_entitys_clock(model, embedded, patient, monkeypatch):
    monitor, later = embedded(model, clock="entity"), time.time() + 7200
    monitor.send(patient("p"))
    monkeypatch.setattr(time, "time", lambda: later)
    monitor.send(patient("p")[:1])
    assert monitor.status()["outage"]
    monitor.send([patient("p")[0] | {"time": "2024-03-05T08:00"}])
    assert not monitor.status()["outage"]
