from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forewarn
from forewarn import ForewarnError
from forewarn.base.sorting import bucket
from forewarn.changes.log import builder, history
from forewarn.changes.log.history import DAY
from forewarn.simulate.people import START


def between(first, stop):
    return pl.col("time").is_between(
        START + timedelta(first), START + timedelta(stop), closed="left"
    )


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1))
def test_grouping_and_counting(rows):
    entity, day = map(np.array, zip(*rows, strict=True))
    order, offsets = bucket(entity.astype(np.int32), 5, np.arange(len(entity), dtype=np.uint32))
    assert order.tolist() == sorted(range(len(rows)), key=lambda row: entity[row])
    assert offsets.tolist() == [(entity < code).sum() for code in range(6)]
    events, hours, kinds = np.zeros(6, int), np.zeros((6, 24), np.int32), np.zeros(7, int)
    codes, visits = np.array([entity, day], np.int32), np.empty(len(day), int)
    found = builder._count(*codes, day * DAY + DAY // 2, 0, events, hours, kinds, visits)
    active = np.bincount(np.unique(visits[:found]) % 6, minlength=6)
    assert kinds.tolist() == [(day == each).sum() for each in range(7)]
    assert (hours[:, 12] == events).all() and hours.sum() == events.sum()
    assert events.tolist() == [(day == each).sum() for each in range(6)]
    assert active.tolist() == [len(set(entity[day == each])) for each in range(6)]
    new, old = history.by_first_appearance(entity.astype(np.int32), 5)
    assert old == list(dict.fromkeys(entity.tolist())) and (np.take(old, new) == entity).all()


def test_daylight_saving_is_no_change(routine):
    local = routine(lambda day, hour: hour == 8 and ["dose"], 364).with_columns(
        pl.col("time").dt.replace_time_zone("Europe/Paris")
    )
    utc = local.with_columns(pl.col("time").dt.convert_time_zone("UTC"))
    written = local.with_columns(pl.col("time").dt.to_string("%FT%T%:z"))
    assert forewarn.find_changes(local).is_empty() and forewarn.find_changes(written).is_empty()
    assert forewarn.find_changes(utc, timezone="Europe/Paris").is_empty()
    assert (
        forewarn.find_changes(utc.with_columns(pl.col("time") - timedelta(hours=1)))[
            "facet"
        ].to_list()
        == ["time_of_day"] * 2
    )


def test_times_come_back_in_the_inputs_type(routine):
    events = routine(lambda day, hour: hour == (8 if day < 140 else 15) and ["dose"], 250)
    local = events.with_columns(pl.col("time").dt.replace_time_zone("Europe/Paris"))
    midnight = datetime(2025, 5, 25, 22, tzinfo=UTC)
    assert forewarn.find_changes(local).schema["time"] == local.schema["time"]
    for log in (local, local.with_columns(pl.col("time").dt.to_string("%FT%T%:z"))):
        assert forewarn.find_changes(log)["time"].to_list() == [midnight]
    hours = events.with_columns((pl.col("time") - START).dt.total_hours())
    found = forewarn.find_changes(hours, time_unit="hours")
    assert found["time"].to_list() == [140 * 24] and found["summary"][0].startswith("Since day 140")
    unix = forewarn.find_changes(events.with_columns(pl.col("time").dt.epoch("s")), time_unit="s")
    assert unix["summary"][0].startswith("Since 26 May 2025")
    with pytest.raises(ForewarnError, match="`time_unit="):
        forewarn.find_changes(hours)


@pytest.mark.parametrize("live", [False, True])
def test_an_outage_is_listed_and_is_no_change(steady, live):
    found = forewarn.survey_changes(steady.filter(~between(150, 220)), live=live)
    assert found.changes.is_empty() and set(found.entities["status"]) == {"unchanged"}
    assert (START + timedelta(150), START + timedelta(219), 70) in found.outages.rows()


def test_a_change_across_an_outage_is_explained_by_observed_days(routine):
    events = pl.concat(
        routine(lambda day, hour: hour == 9 and ["a"] * (3 if day < 200 else 12), 450, name)
        for name in "pqr"
    )
    found = forewarn.find_changes(events.filter(~between(120, 330)))
    assert all(text.endswith("12 a day, was 3.") for text in found["summary"])
    assert found["shared"].to_list() == [True] * 3


def test_time_away_and_ignored_kinds_are_left_out(steady):
    part = steady.filter(entity="user1")
    away = [{"entity": "user1", "start": "2025-06-05", "end": "2025-08-13"}]
    assert len(forewarn.find_changes(part.filter(~between(150, 220)))) == 2
    assert forewarn.find_changes(part.filter(~between(150, 220)), away=away).is_empty()
    spam = pl.concat(
        [part, part.filter(between(200, 400)).with_columns(variable=pl.lit("receive"))]
    )
    assert len(forewarn.find_changes(spam)) == 1
    assert forewarn.find_changes(spam, ignore="receive").is_empty()


def test_a_row_that_never_becomes_available_is_never_seen(steady):
    never = pl.when(pl.int_range(pl.len()) == 5).then(datetime(9999, 1, 1))
    assert (
        len(forewarn.survey_changes(steady.with_columns(available=never), live=True).event_log.days)
        == 363
    )


def test_a_stray_date_is_refused_before_any_work(steady):
    stray = steady.head(1).with_columns(time=datetime(1900, 1, 1))
    with pytest.raises(ForewarnError, match="1900-01-01.*100 years"):
        forewarn.find_changes(pl.concat([steady, stray]))


def test_one_late_row_does_not_silence_a_live_log(doses):
    late = doses.with_columns(available=pl.when(between(100, 101)).then(START + timedelta(400)))
    found = forewarn.survey_changes(late, live=True)
    assert found.changes.is_empty() and found.entities["status"].to_list() == ["unchanged"]
    never = doses.with_columns(available=datetime(9999, 12, 31))
    assert forewarn.survey_changes(never, live=True).entities["status"][0] == "not enough data"


def test_bare_dates_among_times_are_pointed_out(doses, caplog):
    caplog.set_level("INFO", "forewarn")
    day, whole = (pl.col("time").dt.to_string(form) for form in ("%F", "%F %T"))
    forewarn.find_changes(doses.with_columns(day))
    assert "no hour" not in caplog.text
    forewarn.find_changes(doses.with_columns(pl.when(between(0, 100)).then(day).otherwise(whole)))
    assert "100 of 250 events have a date but no hour" in caplog.text


def test_an_attribute_is_numeric_however_it_was_saved(doses):
    size = pl.int_range(250) % 37 + 0.5 + 100 * between(130, 250)
    typed = doses.with_columns(size=pl.when(~between(5, 9)).then(size))
    saved = typed.with_columns(
        Size=pl.when(between(8, 9))
        .then(pl.lit("unknown"))
        .otherwise(pl.col("size").cast(pl.String).str.replace(r"\.", ",").fill_null("NA"))
    ).drop("size")
    expected = forewarn.find_changes(typed, attribute="size")
    assert expected["facet"].to_list() == ["size"]
    assert forewarn.find_changes(saved, attribute="size").equals(expected)


@pytest.mark.parametrize("live", [False, True])
def test_an_outage_shows_among_people_with_few_events(live):
    rng = np.random.default_rng(0)
    rows = [
        (f"p{person}", START + timedelta(day, hours=9), "visit")
        for person in range(8)
        for day in range(300)
        if rng.random() < 0.25 and not 120 <= day < 180
    ]
    events = pl.DataFrame(rows, ["entity", "time", "variable"], orient="row")
    found = forewarn.survey_changes(events, live=live)
    # Live, its first week passes for observed, which may tip someone who was quiet around it.
    assert found.changes["entity"].n_unique() <= live
    assert found.outages["days"].max() >= (50 if live else 60)


def test_the_only_regular_falling_silent_is_no_outage(doses, routine):
    rare = [
        routine(lambda day, hour: hour == 9 and day % 30 == 0 and ["dose"], 250, entity)
        for entity in "qr"
    ]
    found = forewarn.survey_changes(pl.concat([doses.filter(between(0, 150)), *rare]))
    assert found.changes["entity"].to_list() == ["p"]
