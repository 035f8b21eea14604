from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn import ForewarnError
from forewarn.base.clock import TICKS
from forewarn.events import parse_time, read_events


def at(*times, **options):
    return read_events(pl.DataFrame({"entity": "a", "time": times, "variable": "x"}), **options)


def times(*written, **options):
    return at(*written, **options).to_frame()["time"].to_list()


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-13 14:05", "2024-03-13T14:05:00.000", "2024/3/13 14:05", "13.03.2024 14:05",
        "3/13/2024 2:05 PM", "13/03/24 14.05", "13 Mar 2024 14:05", "13-Mar-24 14:05",
        "13MAR2024:14:05:00", "March 13th, 2024 at 2:05 p.m.", "Wed, 13 Mar 2024 14:05:00",
        "20240313T140500", " 2024-03-13  14:05 ",
    ],
)  # fmt: skip
def test_spellings_of_one_moment(written):
    assert times(written) == [datetime(2024, 3, 13, 14, 5)]


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(
        ["%d%b%y:%H:%M:%S", "%a %B %d, %Y %I:%M:%S %p", "%d.%m.%Y %H.%M.%S", "%Y/%m/%d %X"]
    ),
)
def test_spellings_agree_with_python(moment, form):
    assert times(moment.strftime(form), time_format="day-first") == [moment.replace(microsecond=0)]


def test_midnight_and_noon():
    read = times("1/13/2024 12:00 AM", "1/13/2024 12:00 PM", "2024-01-13 24:00")
    assert read == [datetime(2024, 1, 13) + timedelta(hours=hours) for hours in (0, 12, 24)]


@pytest.mark.parametrize(
    ("written", "form", "expected"),
    [
        ("01/02/2024 10:00", "day-first", datetime(2024, 2, 1, 10)),
        ("01/02/2024 10:00", "%m/%d/%Y %H:%M", datetime(2024, 1, 2, 10)),
        ("01/02/2024 10:00:00.5", "%d/%m/%Y %H:%M:%S.%f", datetime(2024, 2, 1, 10, 0, 0, 500000)),
        ("24-03-01 10:00", "%y-%m-%d %H:%M", datetime(2024, 3, 1, 10)),
        (20240301, "%Y%m%d", datetime(2024, 3, 1)),
        (45364.3541666667, "excel", datetime(2024, 3, 13, 8, 30)),
    ],
)
def test_what_reads_two_ways_asks_for_a_format(written, form, expected):
    with pytest.raises(ForewarnError, match="time_format="):
        times(written)
    assert times(written, time_format=form) == [expected]


def test_unix_time():
    assert times(1709287200, time_format="%s") == [datetime(2024, 3, 1, 10, tzinfo=UTC)]


def test_a_remembered_spelling_settles_new_data_and_spares_tidy_data():
    stored = at("13/02/2024 10:00").reading
    assert times("01/02/2024 10:00", **stored) == [datetime(2024, 2, 1, 10)]
    stored = at("13/02/2024 10:00", time_format="%d/%m/%Y %H:%M").reading
    assert times("2024-02-01 10:00", **stored) == [datetime(2024, 2, 1, 10)]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["2024-01-01", "2024-02-30", "2024-01-03"], "row 2: '2024-02-30'"),
        (["1", "2", "2024-01-03"], "row 3: '2024-01-03'"),
        (["2024-01-01 25:00"], "row 1"),
        (["13/01/2024", "01/13/2024"], "one way"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "row 2.*timezone="),
        ([1, 5 * 10**12], "row 2.*largest"),
    ],
)
def test_an_unreadable_time_is_named(written, message):
    with pytest.raises(ForewarnError, match=message):
        times(*written)


def test_elapsed_times_count_minutes_unless_told():
    assert times("00:07", "47:30", "-1:00") == [7, 2850, -60]
    assert at("00:07").clock.unit == "minutes"
    assert times("47:30", "0:00:36", time_unit="hours") == [47.5, 0.01]
    assert times(timedelta(hours=2)) == [120]


@given(st.decimals(-(10**9), 10**9, places=6))
def test_plain_numbers_are_exact(number: Decimal):
    for written in (str(number), float(number)):
        events = at(written, time_unit="days")
        assert events.rows["time"][0] == number * TICKS
        assert events.to_frame()["time"][0] == float(number)


def test_offsets_order_by_instant_and_keep_the_wall_clock():
    events = at("2024-03-01T10:00+05:00", "2024-03-01T06:00Z", "2024-03-01 01:30:00-0330")
    assert [time.hour for time in events.to_frame()["time"]] == [5, 6, 5]
    for read in (events, read_events(events.to_frame())):
        wall = read.rows.select(read.wall_time().cast(pl.Datetime("us")).dt.hour())
        assert wall.to_series().to_list() == [10, 6, 1]


def test_a_named_zone_places_local_times_across_daylight_saving():
    local = ["2024-03-31 00:30", "2024-03-31 01:30", "2024-10-27 01:30", "2024-07-01T12:00Z"]
    read = times(*local, timezone="Europe/London")
    assert [time.astimezone(UTC).hour for time in read] == [0, 1, 0, 12]


@pytest.mark.parametrize("day", ["2024-03-31", date(2024, 3, 31)])
def test_a_bare_date_is_known_at_the_end_of_its_day(day):
    events = at(day, timezone="Europe/London")
    time, available = events.rows.select("time", "available").row(0)
    assert available - time == 23 * 3600 * TICKS - 1
    assert parse_time(day, events, "--at") == available
    assert parse_time(day, events, "--from", end_of_day=False) == time


def test_an_argument_must_fit_the_clock():
    assert parse_time("2.5", at(1), "--at") == 2_500_000
    with pytest.raises(ForewarnError, match="--at: '2024-01-01' is a timestamp"):
        parse_time("2024-01-01", at(1), "--at")


def test_a_time_of_day_is_joined_to_its_date(tidy):
    content = "entity,Date,time,variable\na,13.03.2024,08:30,x\na,14.03.2024,,x\n"
    assert tidy(content)["time"].to_list() == [datetime(2024, 3, 13, 8, 30), datetime(2024, 3, 14)]
    with pytest.raises(ForewarnError, match="time of day on 'drawn'"):
        tidy(content.replace("Date", "drawn"))


def test_the_last_date_may_stand_for_no_end(tidy):
    read = tidy("entity,time,end,variable\na,2024-03-01,9999-12-31,x\n", timezone="Asia/Tokyo")
    assert read["end"][0].year == 9999


def test_one_column_shows_the_order_for_the_others(tidy):
    head = "entity,time,end,variable\n"
    assert tidy(head + "a,01/02/2024,13/02/2024,x\n")["time"][0] == datetime(2024, 2, 1)
    with pytest.raises(ForewarnError, match="one way"):
        tidy(head + "a,13/02/2024,02/14/2024,x\n")


@pytest.mark.parametrize(("unit", "time"), [("s", 1719835200), ("ms", 1719835200000)])
def test_unix_time_follows_the_named_zone(tidy, unit, time):
    read = tidy(f"entity,time,variable\na,{time},x\n", time_unit=unit, timezone="America/New_York")
    assert read["time"][0].isoformat() == "2024-07-01T08:00:00-04:00"


@pytest.mark.parametrize("time", [1_720_000_000, 1_720_000_000_000])
def test_a_zone_shows_that_large_numbers_are_unix_time(tidy, time):
    read = tidy(f"entity,time,variable\np,{time},a\n", timezone="Asia/Tokyo")
    assert read["time"][0].isoformat() == "2024-07-03T18:46:40+09:00"


def test_a_bare_date_among_offsets_ends_locally(saved):
    rows = "entity,time,variable\np,2024-03-01T08:00-08:00,a\np,2024-03-02,b\n"
    events = read_events(saved(rows))
    day_end = "2024-03-03T07:59:59.999999+00:00"
    assert events.to_frame()["available"][1].isoformat() == day_end
    later = read_events([{"entity": "p", "time": "2024-03-02", "variable": "b"}], **events.reading)
    assert later.to_frame()["available"][0].isoformat() == day_end
    for source in (events, read_events(events.to_frame())):
        assert parse_time("2024-03-02", source, "at") == events.known_until
