"""The monitor raises the transitions that a live search of the same rows finds."""

from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn.changes.log.facets import daily_facets
from forewarn.changes.log.series import value_series
from forewarn.changes.log.value_facets import value_facets
from forewarn.service import store
from forewarn.service.engine import behaviour, histories
from forewarn.service.store import retention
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
        history = histories.history_of(db, store.entities.named(db, rows["entity"][0]), days)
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


def busy(story, days=130):
    """A person who also has a count, a text and bare dates, and an export that overlaps."""
    events, rng = simulate_people([story], days=days, seed=1).events, np.random.default_rng(0)
    late = pl.col("time") > datetime(2025, 3, 24)
    rows = events.select("entity", "time", "variable").with_columns(
        draw=rng.integers(40, size=events.height)
    )
    draw = pl.col("draw")
    count = rows.filter(draw < 8).with_columns(
        variable=pl.lit("steps"), value=(draw + 30 * late * (story == "steady")).cast(pl.String)
    )
    mood = rows.filter(draw > 35).with_columns(
        variable=pl.lit("mood"),
        value=pl.when(draw > 37).then(pl.lit("low")).otherwise(pl.lit("ok")),
    )
    dated = rows.filter(draw == 20).with_columns(
        pl.col("time").dt.truncate("1d"), variable=pl.lit("visit")
    )
    rows = pl.concat([rows, count, mood, dated], how="diagonal").drop("draw")
    copied = rows.filter(pl.col("time").is_between(datetime(2025, 2, 3), datetime(2025, 2, 20)))
    return pl.concat([rows, copied]).sort("time", maintain_order=True)


def told(monitor):
    return [(item.time, item.summary) for item in monitor.items("transition")]


def found(events):
    changes = forewarn.find_changes(events, live=True, early=True).filter(pl.col("lasting"))
    return changes.select("time", "summary").rows()


def span_ids(monitor):
    with monitor.database.reading() as db:
        return [row[0] for row in db.execute("SELECT rowid FROM spans ORDER BY stop_day")]


@pytest.mark.parametrize("story", ["steady", "mix"])
def test_summaries_of_closed_days_give_the_changes_of_a_live_search(embedded, monkeypatch, story):
    monkeypatch.setattr(histories, "_SPAN_ROWS", 400)
    events, monitor = busy(story, 130 if story == "steady" else 280), embedded()
    late = pl.col("time").dt.date() == date(2025, 1, 15)
    for rows in (events.filter(~late), events.filter(late)):
        monitor.send(rows)
        with monitor.database.reading() as db:  # as a page does
            entity = store.entities.named(db, events["entity"][0])
            history = histories.history_of(
                db, entity, monitor.behaviour.days(monitor.feed, monitor.now())
            )
    monitor.tick()
    assert len(span_ids(monitor)) > 5 and told(monitor) == found(events) != []

    (whole,) = forewarn.survey_changes(events, live=True).event_log.histories()
    assert whole.copies and len(history.wall) < len(whole.wall) == history.counts.sum()
    for by_day in (False, True):
        ours, theirs = (
            daily_facets(each, value_facets(each, value_series(each)), by_day).days.running
            for each in (history, whole)
        )
        assert ours == pytest.approx(theirs, abs=1e-9)


def test_only_the_days_that_a_late_row_touches_are_summed_up_again(embedded, monkeypatch):
    monkeypatch.setattr(histories, "_SPAN_ROWS", 100)
    rows = [
        {"entity": "pump", "time": datetime(2025, 1, 1) + timedelta(hours=hour), "variable": "on"}
        for hour in range(24 * 60)
    ]
    monitor = embedded()
    monitor.send(rows)
    monitor.tick()
    before = span_ids(monitor)
    monitor.send([rows[130] | {"variable": "off"}])
    monitor.tick()
    changed = [old != new for old, new in zip(before, span_ids(monitor), strict=True)]
    assert changed == [False, True] + [False] * 9
    with monitor.database.writing() as db:  # as the retention period does, a part at a time
        retention.trim(db, store.entities.named(db, "pump")["id"], 240)
        days = monitor.behaviour.days(monitor.feed, monitor.now())
        history = histories.history_of(db, store.entities.named(db, "pump"), days)
    assert history.counts.sum() == 24 * 59 + 1 - 240
    monitor.delete("pump", "someone")
    assert span_ids(monitor) == []


def test_attributes_and_corrections_count_as_in_a_file(embedded, tmp_path):
    """From one day on, each mail goes to two people, and each weight is corrected at once."""
    rows = simulate_people(["steady"], days=130, seed=1).events.select("entity", "time", "variable")
    rows, later = rows.unique(maintain_order=True), pl.col("time") > datetime(2025, 3, 24)
    weights = rows.unique(pl.col("time").dt.date(), maintain_order=True).with_columns(
        variable=pl.lit("weight"), value=80 + pl.int_range(pl.len()) % 3
    )
    wrong = weights.filter(later).with_columns(pl.col("value") + 100)
    batches = [
        rows.with_columns(to=pl.lit("ann")),
        rows.filter(later).with_columns(to=pl.lit("bob")),
        rows.head(500).with_columns(copy=None, to=pl.lit("ann")),  # an export that overlaps
        wrong,
        weights.with_columns(available=pl.col("time") + timedelta(seconds=1)),
    ]
    monitor, events = embedded(), pl.concat(batches, how="diagonal").drop("copy")
    for batch in batches:
        monitor.send(batch)
    monitor.tick()
    events.write_csv(tmp_path / "events.csv")
    assert told(monitor) == found(tmp_path / "events.csv") != found(events.drop("to"))
    assert "weight" not in str(told(monitor))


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
