"""Faults of a log must neither pass for a change of behaviour nor hide one."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forewarn
from forewarn.simulate.people import GOAL, START, simulate_people

TIME, DAY = pl.col("time"), (pl.col("time") - START).dt.total_days()
SUMMER = DAY.is_between(150, 215)
READING = pl.col("variable") == "read"
PERIODS = {"entity": "user1", "before": "2025-03-03..2025-04-27", "after": "2025-06-09..2025-08-03"}
both_modes = pytest.mark.parametrize("live", [False, True])


def dated(log, where):
    """As an export without hours would be: sorted by kind within each day."""
    log = log.with_columns(time=pl.when(where).then(TIME.dt.truncate("1d")).otherwise(TIME))
    return log.sort("entity", "time", "variable")


def assert_never_revised(log, **options):
    whole = forewarn.find_changes(log, live=True, **options)
    for day in (170, 200, 260):
        early = forewarn.find_changes(log.filter(day >= DAY), live=True, **options)
        assert_frame_equal(early, whole.filter(pl.col("detected") <= START + timedelta(day)))


@both_modes
@pytest.mark.parametrize("precision", ["1s", "1m", "1h", "1d"])
@pytest.mark.parametrize(
    ("copied", "share", "exports"),
    [(SUMMER, 1, 2), (SUMMER, 0.95, 2), (SUMMER & (pl.col("entity") == "user1"), 1, 3)],
)
def test_overlapping_exports_are_no_change(steady, caplog, live, precision, copied, share, exports):
    log = steady.with_columns(TIME.dt.truncate(precision))
    assert forewarn.find_changes(log, live=live).is_empty() and "overlap" not in caplog.text
    again = [log.filter(copied).sample(fraction=share, seed=0)] * (exports - 1)
    assert forewarn.find_changes(pl.concat([log, *again]), live=live).is_empty()
    assert "exports seem to overlap" in caplog.text


@pytest.mark.parametrize("copied", [SUMMER, DAY < 100])
def test_copies_count_once_in_diff_and_novelty(steady, copied):
    doubled = pl.concat([steady, steady.filter(copied)])
    assert forewarn.diff(doubled, **PERIODS) == forewarn.diff(steady, **PERIODS)
    assert_frame_equal(forewarn.novelty(doubled), forewarn.novelty(steady))


def test_equal_rows_that_are_true_all_count(steady, routine):
    to_two = pl.concat([steady.with_columns(peer=pl.lit(peer)) for peer in "ab"])
    sometimes = pl.concat([steady, steady.sample(fraction=0.1, seed=0)])
    twice_daily = dated(routine(lambda day, hour: hour in (8, 20) and ["dose"], 200), True)
    for log in (to_two, sometimes, twice_daily, dated(steady, True)):
        assert forewarn.novelty(log)["events"].sum() == pytest.approx(len(log), rel=0.001)
    halved = twice_daily.filter((DAY < 100) | TIME.is_first_distinct())
    assert forewarn.find_changes(halved)["summary"][0].endswith("1 a day, was 2.")


@both_modes
@pytest.mark.parametrize(
    ("where", "goal"),
    [(DAY >= 180, GOAL), (DAY < 180, ()), (SUMMER, GOAL), ((DAY >= 180) & READING, GOAL)],
)
def test_times_that_become_dates_are_no_change(steady, live, where, goal):
    log = dated(steady, where)
    written = log.with_columns(TIME.dt.to_string("%F %T").str.strip_suffix(" 00:00:00"))
    for form in (log, written):
        assert forewarn.find_changes(form, live=live, goal=goal).is_empty()


@both_modes
def test_times_that_become_dates_hide_no_change(people, live):
    events, starts = people
    for story, delay in [("volume", 0), ("mix", 0), ("weekday", -20), ("time_of_day", 70)]:
        log = dated(events.filter(entity=story), starts[story] + timedelta(delay) <= TIME)
        [found] = forewarn.find_changes(log, live=live).to_dicts()
        assert found["facet"] == story and abs(found["time"] - starts[story]) <= timedelta(14)
        assert "no hour" not in found["summary"]


def test_dates_differ_from_times_in_neither_diff_nor_novelty(steady, caplog):
    log = dated(steady, DAY >= 150)
    found = forewarn.diff(log, **PERIODS)
    assert (found["differences"], found["motifs"], found["divergence"]) == ([], [], None)
    assert "were not compared" in caplog.text
    later = forewarn.novelty(log).filter(DAY >= 150)
    assert not {"time_of_day", "order"} & set(later["facet"])


def test_midnight_is_a_time_among_other_whole_hours(routine):
    rounds = routine(
        lambda day, hour: hour in ((0, 8, 16) if day < 140 else (8, 16, 20)) and "x", 250
    )
    assert "no x events from 00:00 to 02:00" in forewarn.find_changes(rounds)["summary"][0]


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Paris", "Australia/Sydney"])
def test_a_log_in_utc_that_follows_daylight_saving_is_pointed_out(steady, caplog, zone):
    local = steady.with_columns(
        TIME.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    )
    utc = local.drop_nulls().with_columns(TIME.dt.convert_time_zone("UTC"))
    forewarn.find_changes(steady)
    forewarn.find_changes(utc, timezone=zone)
    assert "daylight" not in caplog.text
    forewarn.find_changes(utc)
    forewarn.diff(utc, **PERIODS)
    forewarn.novelty(utc)
    assert caplog.text.count(f'timezone="{zone}"') == 3


@pytest.fixture(scope="module")
def closing():
    """Eight people whose site closes at weekends from day 180, a Saturday."""
    log = simulate_people(["steady"] * 8, seed=7).events
    return log.filter((DAY < 180) | (TIME.dt.weekday() <= 5))


@both_modes
def test_closing_at_weekends_is_a_change_and_no_outage(closing, live):
    found = forewarn.survey_changes(closing.filter(~DAY.is_between(100, 103)), live=live)
    # Live, the first two weekends cannot yet be told from outages.
    assert found.outages["days"].to_list() == ([4, 2, 2] if live else [4])
    assert found.changes["facet"].to_list() == ["weekday"] * 8
    late = found.changes["time"] - (START + timedelta(180))
    assert late.abs().max() <= timedelta(21 if live else 7)


def test_diff_sees_the_closed_days(closing):
    periods = PERIODS | {"after": "2025-07-07..2025-08-31"}
    found = forewarn.diff(closing, **periods)["differences"]
    dropped = [each["path"] for each in found if each["kind"] == "branch_dropped"]
    assert sorted(dropped) == [[["weekday", 6]], [["weekday", 7]]]


def test_live_rows_are_never_revised_by_a_fault(people, closing):
    log = people[0].filter(pl.col("entity").is_in(["volume", "mix", "time_of_day"]))
    assert_never_revised(dated(log, DAY >= 165), include_transient=True)
    assert_never_revised(dated(pl.concat([log, log.filter(SUMMER)]), True))
    assert_never_revised(closing)


@both_modes
@pytest.mark.parametrize(
    "stray", [datetime(1970, 1, 1), datetime(2024, 6, 1), datetime(2052, 1, 1)]
)
def test_a_stray_time_is_left_out(people, caplog, live, stray):
    log = people[0].filter(entity="volume")
    expected = forewarn.survey_changes(log, live=live)
    assert "left out" not in caplog.text
    found = forewarn.survey_changes(pl.concat([log, log[0].with_columns(time=stray)]), live=live)
    assert found.changes.equals(expected.changes) and found.entities.equals(expected.entities)
    assert "left out 1 event dated far from the rest" in caplog.text
