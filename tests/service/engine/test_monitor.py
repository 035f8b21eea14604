"""What a tick does as the wall clock moves."""

import time
from datetime import datetime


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
