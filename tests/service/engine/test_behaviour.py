"""The monitor raises the transitions that a live search of the same rows finds."""

from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest

import forewarn
from forewarn.service import store
from forewarn.service.engine import behaviour
from forewarn.simulate import simulate_home, simulate_people


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(behaviour, "_DEBOUNCE", 0)
    monkeypatch.setattr(behaviour, "_TICK_SECONDS", 1000)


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
    raised = [(item.entity, item.time, item.summary) for item in monitor.items("transition")]
    assert sorted(raised) == sorted(expected.select("entity", "time", "summary").rows())
    assert [item.entity for item in monitor.items("silence")] == [silent]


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
    assert [(item.time, item.summary) for item in monitor.items()] == expected != []


@pytest.mark.parametrize("values, events", [((1, 1), 1), ((1, 2), 2)])
def test_rows_are_copies_only_if_their_values_agree(embedded, values, events):
    rows = simulate_people(["steady"], days=30, seed=1).events.select("entity", "time", "variable")
    rows = rows.unique()
    monitor = embedded()
    for value in values:
        monitor.send(rows.with_columns(value=value))
    with monitor.database.reading() as db:
        days = monitor.behaviour.days(monitor.feed, monitor.now())
        history = behaviour.history_of(db, store.entities.named(db, rows["entity"][0]), days)
    whole_days = rows.filter(pl.col("time").dt.date() < pl.col("time").max().dt.date())
    assert len(history.kind) == pytest.approx(events * whole_days.height, rel=0.05)


@pytest.mark.parametrize(
    "story, decision, status, opening",
    [
        ("pulse", None, "open", "Since"),
        ("pulse", "confirm", "confirmed", "Since"),
        ("pulse", "dismiss", "open", "Since"),
        ("fluid", None, "open", "Since"),
        ("fever", None, "ended", "For a while"),
    ],
)
def test_a_notice_and_what_became_of_it_are_one_item(embedded, story, decision, status, opening):
    events, truth = simulate_home([story], days=200, seed=4)
    cuts = [truth["time"][0] + timedelta(days) for days in (-999, 6, 13, 27, 41, 55, 999)]
    monitor, first = embedded(), None
    for start, stop in pairwise(cuts):
        monitor.send(events.filter(pl.col("time").is_between(start, stop, "left")))
        monitor.tick()
        if not first and monitor.items():
            (first,) = monitor.items()
            assert first.summary.startswith("Early notice") and first.status == "open"
            assert stop == cuts[1] or story == "fluid"
            if decision:
                monitor.decide(first, decision)
    (item,) = monitor.items()
    assert (item.id, item.status) == (first.id, status) and item.summary.startswith(opening)


def test_a_dismissed_transition_does_not_return_on_the_same_data(embedded):
    events = simulate_people(["steady"], days=330, seed=2).events
    moved = (pl.col("time") > datetime(2025, 5, 19)).cast(int) * timedelta(hours=5)
    events = events.with_columns(pl.col("time") + moved)
    monitor, last_day = embedded(), pl.col("time") > pl.col("time").max() - timedelta(1)
    monitor.send(events.filter(~last_day))
    monitor.tick()
    (item,) = monitor.items()
    monitor.decide(item, "dismiss")
    monitor.send(events.filter(last_day))
    with monitor.database.writing() as db:
        store.entities.examine_again(db, [store.entities.named(db, item.entity)["id"]], 0)
    monitor.tick()
    assert [item.status for item in monitor.items()] == ["dismissed"]
