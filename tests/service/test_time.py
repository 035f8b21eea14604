"""What time alone brings: silences, transitions, the end of a snooze."""

import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.service.engine import behaviour, clock
from forewarn.service.engine import monitor as monitoring
from forewarn.simulate import simulate_people


def ping(entity, when):
    return [{"entity": entity, "time": when, "variable": "ping"}]


@pytest.fixture
def wall(monkeypatch):
    """Set the wall clock."""

    def set_to(*moment):
        ticks = round(datetime(*moment, tzinfo=UTC).timestamp()) * 10**6
        monkeypatch.setattr(clock.Feed, "wall_now", lambda _: ticks)

    return set_to


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(behaviour, "SETTLING", 0)
    monkeypatch.setattr(monitoring, "_LOOKING", 1000)


def test_silence_by_the_feed_is_raised_once_and_ends(embedded):
    monitor = embedded(silent_after="10")
    monitor.send(ping("quiet", 0) + ping("gone", 0) + ping("busy", 10))
    monitor.put_stays(b"entity,start,end\ngone,0,5\nquiet,0,99", "csv")
    monitor.tick()
    assert not monitor.items()
    monitor.send(ping("busy", 11))
    monitor.tick()
    monitor = embedded(silent_after="10")
    monitor.send(ping("quiet", -5))  # a late row is no sign of life
    monitor.tick()
    assert [(own.entity, own.status) for own in monitor.items()] == [("quiet", "open")]
    monitor.send(ping("quiet", 12))
    assert [own.status for own in monitor.items()] == ["ended"]


def test_silence_by_the_wall_spares_loaded_history(embedded):
    monitor, now = embedded(replayed=False, silent_after="1h"), datetime.now()
    monitor.send(ping("old", now - timedelta(days=9)) + ping("new", now - timedelta(minutes=50)))
    monitor.tick()
    assert not monitor.items()
    monitor = embedded(replayed=False, silent_after="30min")
    monitor.tick()
    assert [own.entity for own in monitor.items("silence")] == ["new"]
    with pytest.raises(ForewarnError, match="row 2: .* is in the future"):
        monitor.send(ping("new", now) + ping("new", now + timedelta(hours=2)))


def test_a_result_alarms_only_once_it_is_available(model, embedded, patient, wall):
    monitor, (*earlier, low) = embedded(model, replayed=False), patient("p")
    wall(2024, 3, 4, 8)
    monitor.send([*earlier, low | {"available": "2024-03-04T14:00"}])
    monitor.tick()
    assert not monitor.items()
    wall(2024, 3, 4, 14)
    monitor.tick()
    assert [own.time for own in monitor.items("alarm")] == [datetime(2024, 3, 4, 14)]


def test_a_snoozed_item_comes_back(model, embedded, patient, monkeypatch):
    monitor, now = embedded(model), time.time()
    monitor.send(patient("p"))
    monitor.decide(monitor.items()[0], "snooze", snooze_hours=2)
    for hours, status in [(1.9, "snoozed"), (2.1, "open")]:
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
        monitor.tick()
        assert monitor.items()[0].status == status


def test_transitions_are_those_of_a_live_search_across_restarts(embedded):
    people = simulate_people(["steady", "steady", "time_of_day", "weekday", "silence"], seed=1)
    outage = pl.col("time").is_between(datetime(2025, 4, 1), datetime(2025, 4, 20))
    events = people.events.filter(~outage).sort("time")
    for _, month in events.group_by(pl.col("time").dt.truncate("2mo"), maintain_order=True):
        monitor = embedded()
        monitor.send(month)
        monitor.tick()
    (silent,) = people.truth.filter(story="silence")["entity"]
    expected = forewarn.find_changes(events, live=True).filter(pl.col("entity") != silent)
    assert expected.height >= 2
    raised = [(own.entity, own.time, own.summary) for own in monitor.items("transition")]
    assert sorted(raised) == sorted(expected.select("entity", "time", "summary").rows())
    assert [own.entity for own in monitor.items("silence")] == [silent]


@pytest.mark.parametrize("decision, raised", [("confirm", 2), ("dismiss", 1)])
def test_a_confirmed_transition_is_the_new_baseline(embedded, decision, raised):
    """Someone sits down five hours later for seven weeks, and then goes back."""
    events = simulate_people(["steady"], days=330, seed=2).events
    first, back = datetime(2025, 5, 19), datetime(2025, 7, 10)
    moved = pl.col("time").is_between(first, back).cast(int) * timedelta(hours=5)
    events = events.with_columns(pl.col("time") + moved)
    monitor = embedded()
    monitor.send(events.filter(pl.col("time") < back))
    monitor.tick()
    (item,) = monitor.items()
    assert abs(item.time - first) < timedelta(days=4)
    monitor.decide(item, decision)
    monitor.send(events.filter(pl.col("time") >= back))
    monitor.tick()
    assert len(monitor.items()) == raised
    if decision == "confirm":
        assert abs(monitor.items()[1].time - back) < timedelta(days=4)


@pytest.mark.parametrize(
    "written, reading",
    [
        (pl.col("time").dt.to_string("%FT%T-08:00"), {}),
        (pl.col("time").dt.to_string("%F %T"), {"timezone": "Europe/London"}),
        ((pl.col("time") - datetime(2025, 1, 6)).dt.total_minutes(), {"time_unit": "minutes"}),
    ],
)
def test_transitions_follow_the_feeds_own_clock(embedded, written, reading):
    events = simulate_people(["time_of_day"], days=280, pace=0.5, seed=1).events
    events = events.with_columns(time=written)
    monitor = embedded(reading=reading)
    monitor.send(events)
    monitor.tick()
    expected = forewarn.find_changes(events, live=True, **reading).select("time", "summary").rows()
    assert [(own.time, own.summary) for own in monitor.items()] == expected != []
