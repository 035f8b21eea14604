from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from forewarn.events import read_events, read_times

START = datetime(2024, 3, 1)
LAST_TICK = timedelta(days=1, microseconds=-1)


def rows(variable, hours):
    times = [START + timedelta(hours=hour) for hour in hours]
    return pl.DataFrame({"entity": "a", "time": times, "variable": variable})


def delayed(frame, **options):
    read = read_events(frame, **options).to_frame()
    return read.drop_nulls("available")["time"].to_list() if "available" in read else []


@pytest.mark.parametrize(
    "clock",
    [" 00:00", "T00:00:00.000", " 00:00:00+00", " 00:00:00 UTC", "T00:00:00-05:00", " 12:00:00 AM"],
)
def test_a_padded_date_is_known_at_the_end_of_its_day(tidy, clock):
    read = tidy(f"entity,time,variable\na,2024-03-13{clock},code\n")
    assert read["available"][0] - read["time"][0] == LAST_TICK


def test_a_day_in_a_zone_may_be_short():
    zoned = rows("code", [9 * 24]).with_columns(
        pl.col("time").dt.replace_time_zone("America/New_York")
    )
    in_utc = zoned.with_columns(pl.col("time").dt.convert_time_zone("UTC"))
    for events in (read_events(zoned), read_events(in_utc, timezone="America/New_York")):
        assert events.to_frame()["available"][0] == datetime(2024, 3, 10, 4, tzinfo=UTC) + LAST_TICK


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Asia/Kolkata"])
def test_dates_that_an_export_turned_into_utc_are_not_known_early(zone, caplog):
    def exported(variable, hours):
        local = pl.col("time").dt.replace_time_zone(zone, non_existent="null")
        return rows(variable, hours).with_columns(local.dt.convert_time_zone("UTC")).drop_nulls()

    codes = exported("code", range(0, 24 * 60, 24))
    events = read_events(pl.concat([codes, exported("pulse", range(0, 24 * 60, 8))]))
    read = events.to_frame().drop_nulls("available")
    assert read.select("time", "available").equals(
        codes.select("time", available=pl.col("time") + LAST_TICK)
    )
    assert "of code keeps to" in caplog.text
    assert len(delayed(codes[[0, -1]], **events.reading)) == 2
    outcomes = events.restore(read_times(codes, events, "outcomes")["time"])
    assert outcomes.equals(read["available"])


def test_a_daily_round_keeps_its_time_where_the_zone_is_known():
    rounds = rows("lab", range(6, 480, 24)).with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    assert not delayed(rounds, timezone="Europe/London")


@pytest.mark.parametrize("step", [0.25, 1, 8, 12])
def test_a_schedule_that_passes_midnight_keeps_it(step):
    both = pl.concat([rows("pulse", [step * i for i in range(201)]), rows("code", [24])])
    assert delayed(both) == [START + timedelta(1)]


def test_dates_among_irregular_times_of_one_variable():
    irregular = [7.1 + 5.003 * i for i in range(50)]
    assert len(delayed(rows("lab", irregular + [24 * day for day in range(6)]))) == 6
    assert not delayed(rows("lab", [*irregular, 24]))


def test_padded_ends_and_availability_read_as_bare_ones(tidy):
    content = "entity,time,variable,end,available\na,2024-03-01 14:00,x,2024-03-01{0},2024-03-02{0}"
    assert tidy(content.format(" 00:00:00")).equals(tidy(content.format("")))


def test_a_model_settles_how_a_small_batch_is_read():
    stored = read_events(pl.concat([rows("pulse", range(48)), rows("code", [0])])).reading
    assert not delayed(rows("pulse", [72] * 30), **stored)
    assert delayed(rows("Code", [72, 73, 74]), **stored) == [START + timedelta(3)]
    assert len(delayed(rows("pulse", range(0, 480, 24)), **stored)) == 20


def test_a_model_of_the_first_release_sees_no_padded_date_early():
    stored = {"variables": ["code"], "timed": ["code"], "measured": []}
    codes = rows("code", range(0, 480, 24))
    assert len(delayed(codes, remembered=stored)) == 20


def test_outcomes_may_be_dates_but_a_prediction_stays_at_midnight():
    events, midnight = read_events(rows("pulse", [1])), rows("any", [24])
    outcome, point = (read_times(midnight, events, kind)["time"] for kind in ("outcomes", "points"))
    assert events.restore(point)[0] == START + timedelta(1)
    assert events.restore(outcome)[0] == START + timedelta(1) + LAST_TICK
