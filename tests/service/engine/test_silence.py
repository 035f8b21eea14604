"""Silences, by the clock of the feed and by the wall clock."""

from datetime import datetime, timedelta

import pytest

from forewarn import ForewarnError


def ping(entity, when):
    return [{"entity": entity, "time": when, "variable": "ping"}]


def test_silence_by_the_feed_is_raised_once_and_ends(embedded):
    monitor = embedded(silent_after="10")
    monitor.send(ping("quiet", 0) + ping("gone", 0) + ping("busy", 10))
    monitor.send_stays(b"entity,start,end\ngone,0,5\nquiet,0,99")
    monitor.tick()
    assert not monitor.items()
    monitor.send(ping("busy", 11))
    monitor.tick()
    monitor = embedded(silent_after="10")
    monitor.send(ping("quiet", -5))  # a late row is no sign of life
    monitor.tick()
    assert [(item.entity, item.status) for item in monitor.items()] == [("quiet", "open")]
    monitor.send(ping("quiet", 12))
    (item,) = monitor.items()
    assert item.status == "ended"
    with pytest.raises(ForewarnError, match="has ended"):
        monitor.decide(item, "snooze")
    monitor.decide(item, "dismiss")
    monitor.decide(item, "undo")
    assert monitor.items()[0].status == "ended"


def test_silence_by_the_wall_spares_loaded_history(embedded):
    monitor, now = embedded(clock="wall", silent_after="1h"), datetime.now()
    monitor.send(ping("old", now - timedelta(days=9)) + ping("new", now - timedelta(minutes=50)))
    monitor.tick()
    assert not monitor.items()
    monitor = embedded(clock="wall", silent_after="30min")
    monitor.tick()
    assert [item.entity for item in monitor.items("silence")] == ["new"]
    with pytest.raises(ForewarnError, match="row 2: .* is in the future"):
        monitor.send(ping("new", now) + ping("new", now + timedelta(hours=2)))
