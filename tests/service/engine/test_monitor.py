"""What a tick does as the wall clock moves."""

import time
from datetime import UTC, datetime

import pytest

from forewarn.service.engine import clock


@pytest.fixture
def wall(monkeypatch):
    """Set the wall clock."""

    def set_to(*moment):
        ticks = round(datetime(*moment, tzinfo=UTC).timestamp()) * 10**6
        monkeypatch.setattr(clock.Feed, "wall_now", lambda _: ticks)

    return set_to


def test_a_result_alarms_only_once_it_is_available(model, embedded, patient, wall):
    monitor, (*earlier, low) = embedded(model, replayed=False), patient("p")
    wall(2024, 3, 4, 8)
    monitor.send([*earlier, low | {"available": "2024-03-04T14:00"}])
    monitor.tick()
    assert not monitor.items()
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
