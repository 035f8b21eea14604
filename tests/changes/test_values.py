"""Changes in what is measured, from the table to the sentence."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn.simulate import simulate_home

START, DAY = datetime(2024, 1, 1, 8), np.arange(280)  # a Monday
both_modes = pytest.mark.parametrize("live", [False, True])


def noise(seed=0, days=280):
    return np.random.default_rng(seed).normal(size=days)


def log(variables, every=timedelta(1), entity="p"):
    return pl.concat(
        pl.DataFrame({"value": values}).select(
            entity=pl.lit(entity), time=START + every * pl.int_range(pl.len()),
            variable=pl.lit(name), value="value",
        )
        for name, values in variables.items()
    )  # fmt: skip


def only(events, **options):
    [change] = forewarn.find_changes(events, **options).to_dicts()
    return change | {name: (change[name] - START).days + 1 for name in ("time", "detected")}


@both_modes
def test_a_step_is_dated_and_told_in_its_unit(live):
    change = only(log({"weight [kg]": 80.3 + 0.2 * noise() + 7.8 * (DAY >= 140)}), live=live)
    assert (change["facet"], change["time"]) == ("value", 140)
    assert change["summary"] == "Since 20 May 2024, weight 88.1 kg, was 80.3."


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_unit_does_not_matter(scale):
    assert only(log({"x": scale * (9 + noise() + 4 * (DAY >= 140))}))["time"] == 140


@pytest.mark.parametrize("start", [0, 100])
@both_modes
def test_a_ramp_is_one_change_with_its_pace(start, live):
    events = log({"weight": 80 + 0.4 * noise() + 0.4 / 7 * (DAY - start).clip(0)})
    found = forewarn.find_changes(events, live=live)
    pace = re.search(r"rising by (\S+) a week", found["summary"][0])
    assert float(pace[1]) == pytest.approx(0.4, abs=0.1)
    # Live, a ramp that goes on is told again, but no sooner than twelve weeks later.
    assert found["detected"].diff().min() >= timedelta(weeks=12) if live else len(found) == 1


def test_a_huge_step_does_not_hide_a_smaller_one():
    found = forewarn.find_changes(log({"x": noise() + 5 * (DAY >= 100) + 15 * (DAY >= 150)}))
    assert [(time - START).days + 1 for time in found["time"]] == [100, 150]


def test_spread_text_and_sparse_readings():
    assert "varies more" in only(log({"x": noise() * np.where(DAY < 140, 1, 3)}))["summary"]
    mood = np.where(noise() > np.where(DAY < 140, 1.3, -0.3), "low", "fine")
    assert "mood is low in 55% of readings, was 14%" in only(log({"mood": mood}))["summary"]
    monthly = log({"creatinine": 1 + 0.1 * noise(days=40) + (DAY[:40] >= 28)}, timedelta(30))
    assert only(monthly)["time"] == 28 * 30


@both_modes
def test_many_items_that_move_a_little_are_one_change(live):
    items = {
        f"item {n}": (4 + 0.5 * noise(99) + noise(n) + 0.6 * (DAY >= 180)).round()
        for n in range(20)
    }
    change = only(log(items), live=live)
    assert abs(change["time"] - 180) <= 7 and "more variables moved" in change["summary"]


def test_a_count_shows_its_days_and_hours():
    steps = 8000 * np.exp(0.25 * noise()) * np.where((DAY >= 180) & (DAY % 7 == 5), 0.3, 1)
    assert "steps on Saturdays: 2," in only(log({"steps": steps.round()}))["summary"]
    hours = np.arange(200 * 24)
    rush = (hours + 8) % 24 == np.where(hours < 120 * 24, 8, 14)
    cyclists = np.random.default_rng(0).poisson(10 + 100 * rush)
    summary = only(log({"cyclists": cyclists}, timedelta(hours=1)))["summary"]
    assert "from 08:00 to 10:00" in summary and "from 14:00 to 16:00" in summary


@both_modes
def test_gaps_odd_readings_weekends_and_a_fever_are_no_change(live):
    events = simulate_home(["steady", "fever"] * 3, seed=2).events
    gap = (pl.col("time").dt.ordinal_day() % 90 < 9) & (pl.col("entity") < "patient3")
    assert forewarn.find_changes(events.filter(~gap), live=live).is_empty()


def test_a_short_history_can_show_a_change_but_not_that_there_is_none():
    for size, status in [(20, "changed"), (0, "not enough data")]:
        events = log({"x": noise(days=70) + size * (DAY[:70] >= 35)})
        assert forewarn.survey_changes(events).entities["status"].to_list() == [status]


def test_diff_and_the_report_show_the_readings(tmp_path):
    events = log({"<b>weight": 80.3 + 0.2 * noise() + 7.8 * (DAY >= 140), "pulse": 60 + noise(1)})
    periods = {"before": "2024-02-01..2024-03-31", "after": "2024-08-01..2024-09-30"}
    found = forewarn.diff(events, entity="p", report=tmp_path / "diff.html", **periods)
    [difference] = found["differences"]
    assert (difference["kind"], difference["variable"]) == ("value", "<b>weight")
    assert difference["after"]["mean"] == pytest.approx(88.1, abs=0.1)
    forewarn.find_changes(events, report=tmp_path / "changes.html")
    for page in (path.read_text("utf-8") for path in tmp_path.iterdir()):
        assert page.count('class="dots"') == 1 and "<b>weight" not in page


def cohort(extra, days=364, people=12):
    day = np.arange(days)
    return pl.concat(
        log({"x": 50 + noise(n, days) + extra(day, n)}, entity=f"p{n}") for n in range(people)
    )


@both_modes
def test_a_cohorts_season_is_no_change_but_its_sudden_move_is(live):
    def winter(day, person):
        return (0.9 + person / 20) * np.cos(day / 58.1)

    assert forewarn.find_changes(cohort(winter), live=live).is_empty()
    found = forewarn.find_changes(cohort(lambda *at: winter(*at) + 3 * (at[0] >= 250)), live=live)
    assert found["entity"].n_unique() == len(found) == 12


def test_a_cohort_that_drifts_further_than_a_season_has_changed():
    assert forewarn.find_changes(cohort(lambda day, _: day / 40))["entity"].n_unique() == 12


def office(days, people, quiet):
    """Eight events a day, or two on the dates that `quiet` picks."""
    rng, day = np.random.default_rng(0), np.arange(days)
    rate = np.array([2 if quiet(START + timedelta(int(each))) else 8 for each in day])
    frames = []
    for person in range(people):
        when = np.repeat(day, rng.poisson(rate))
        frames.append(
            pl.DataFrame(
                {"entity": f"u{person}", "time": when * 86400 + rng.integers(30000, size=len(when))}
            )
        )
    return pl.concat(frames).with_columns(
        time=START + pl.duration(seconds="time"), variable=pl.lit("mail")
    )


def test_a_quiet_august_is_a_change_only_the_first_time():
    alone = office(1092, 1, lambda day: day.month == 8)
    assert forewarn.find_changes(alone).is_empty()
    once = office(1092, 1, lambda day: (day.year, day.month) == (2025, 8))
    assert forewarn.find_changes(once)["time"].dt.year().to_list() == [2025, 2025]
    live = forewarn.find_changes(office(700, 6, lambda day: day.month == 8), live=True)
    assert live["entity"].n_unique() == 6 and set(live["time"].dt.year()) == {2024}


def test_a_notice_comes_in_days_and_then_lasts_or_passes_as_one_row():
    early = {"live": True, "early": True}
    for stop, lasted in [(999, True), (28, False)]:
        events = log({"weight": 80 + 0.4 * noise() + 4 * ((DAY >= 21) & (stop > DAY))})
        notice = only(events.head(26), **early)
        assert (notice["time"], notice["detected"], notice["lasting"]) == (21, 24, None)
        assert notice["summary"].startswith("Early notice: since 22 January 2024, weight 8")
        later = only(events, **early)
        assert (later["detected"], later["lasting"], notice["settled"]) == (24, lasted, None)
        signs = forewarn.find_changes(events, as_events=True, **early)
        assert signs["time"].to_list() == [datetime(2024, 1, 25), later["settled"]]


def test_readings_that_stop_leave_a_notice_open():
    events = log({"weight": (80 + 0.4 * noise() + 4 * (DAY >= 100))[:104]})
    found = forewarn.find_changes(events, live=True, early=True, until="2024-12-01")
    assert found.filter(facet="value")["lasting"].to_list() == [None]


def test_a_burst_of_events_is_noticed(people):
    events, starts = people
    notice = only(events.filter(entity="blip"), live=True, early=True)
    assert (notice["facet"], notice["lasting"]) == ("volume", False)
    assert 0 < notice["detected"] - (starts["blip"] - START).days <= 7


@pytest.mark.parametrize("early", [False, True])
def test_later_rows_and_new_variables_change_nothing_that_was_said(early):
    events = simulate_home(["pulse", "fluid", "fever", "steady"] * 3, seed=3).events
    cut = datetime(2025, 10, 1)
    late = events.filter(pl.col("time") > cut).with_columns(pl.col("variable") + " again")
    steady = events.filter(variable="resting pulse").with_columns(
        variable=pl.lit("dose"), value=1.0 + (pl.col("time") > cut)
    )
    events = pl.concat([events, late, steady])
    part, whole = (
        forewarn.find_changes(rows, live=True, early=early).filter(
            pl.col("detected") < cut - timedelta(1)
        )
        for rows in (events.filter(pl.col("time") < cut), events)
    )
    fixed = ["entity", "detected", "p_value"] if early else part.columns
    assert len(part) >= 4 and part[fixed].equals(whole[fixed])


@both_modes
def test_corrected_readings_are_no_change(live):
    right = log({"weight": 80 + 0.2 * noise()}).with_columns(
        available=pl.col("time") + timedelta(hours=2)
    )
    wrong = right.tail(140).with_columns(value=pl.col("value") * 2.2, available="time")
    assert forewarn.find_changes(pl.concat([wrong, right]), live=live).is_empty()


def test_a_variable_with_a_comma_in_its_name_can_be_ignored():
    events = log(
        {"glucose, serum": noise() + 5 * (DAY >= 140), "a": noise(1), "b": noise(2), "c": noise(3)}
    )
    assert len(forewarn.find_changes(events, ignore="a, b")) == 1
    assert forewarn.find_changes(events, ignore="glucose, serum").is_empty()
