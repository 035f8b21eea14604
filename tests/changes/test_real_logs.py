"""What real logs bring: clocks, outages, silence, absences and mistakes."""

import inspect
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.simulate.people import START, simulate_people


def between(first, stop):
    return pl.col("time").is_between(
        START + timedelta(first), START + timedelta(stop), closed="left"
    )


@pytest.fixture(scope="module")
def steady():
    return simulate_people(["steady"] * 5, seed=5).events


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
    with pytest.raises(ForewarnError, match="--time-unit"):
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


def test_one_persons_change_is_not_shared(people):
    assert not forewarn.find_changes(
        people[0].filter(pl.col("entity").is_in(["steady", "mix", "blip"]))
    )["shared"].any()


def test_silence_in_a_file_of_one_needs_the_export_date(people):
    events, start = people[0].filter(entity="silence"), people[1]["silence"]
    assert forewarn.find_changes(events).is_empty()
    found = forewarn.survey_changes(events, until="2025-12-31")
    assert found.changes["time"].to_list() == [start] and found.outages.is_empty()
    assert found.entities["status"].to_list() == ["silent"]
    early = forewarn.survey_changes(events, until=(start + timedelta(16)).date())
    assert early.changes.is_empty() and early.entities["status"].to_list() == ["silent"]


def test_time_away_and_ignored_kinds_are_left_out(steady):
    own = steady.filter(entity="user1")
    away = [{"entity": "user1", "start": "2025-06-05", "end": "2025-08-13"}]
    assert len(forewarn.find_changes(own.filter(~between(150, 220)))) == 2
    assert forewarn.find_changes(own.filter(~between(150, 220)), away=away).is_empty()
    spam = pl.concat([own, own.filter(between(200, 400)).with_columns(variable=pl.lit("receive"))])
    assert len(forewarn.find_changes(spam)) == 1
    assert forewarn.find_changes(spam, ignore="receive").is_empty()


def test_too_little_history_is_never_called_unchanged(steady, caplog):
    kept = {
        "user1": between(0, 400),
        "user2": between(320, 400),
        "user3": between(10, 15),
        "user4": pl.int_range(pl.len()).over("entity") < 2,
    }
    events = steady.filter(
        pl.any_horizontal((pl.col("entity") == name) & rows for name, rows in kept.items())
    )
    entities = forewarn.survey_changes(events).entities
    assert entities["status"].to_list() == ["unchanged"] + ["not enough data"] * 3
    assert "Not enough data to tell for user2, user3, user4" in caplog.text
    assert forewarn.survey_changes(steady.head(30), live=True).entities["status"].to_list() == [
        "not enough data"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarms": 0}, "--false-alarms is 0"),
        ({"method": "magic"}, "default, quality"),
        ({"windows": "3d"}, "a week or more"),
        ({"attribute": "peer"}, "no attribute 'peer'"),
        ({"ignore": "recieve"}, "Its kinds are archive"),
        ({"goal": "open,fly"}, "--goal.*'fly'"),
        ({"goal": "open,send", "ignore": "send"}, "in --goal and in --ignore"),
        ({"ignore": "read,reply,archive,delete,open,compose,send"}, "leaves no event"),
        ({"entity": "nobody"}, "'nobody' is not in"),
        ({"until": "2020-01-01"}, "date of the export"),
        ({"away": [{"entity": "x", "start": "2025-02-01", "end": "2025-02-09"}]}, "none of x"),
        ({"as_events": True}, "needs --live"),
        ({"stays": "stays.csv"}, "--stays has no meaning without --model"),
        ({"model": "model.json", "goal": "open"}, "--goal has no meaning with --model"),
    ],
)
def test_bad_options_name_the_remedy(steady, options, message):
    with pytest.raises(ForewarnError, match=message):
        forewarn.find_changes(steady, **options)


def test_a_row_that_never_becomes_available_is_never_seen(steady):
    never = pl.when(pl.int_range(pl.len()) == 5).then(datetime(9999, 1, 1))
    assert (
        len(forewarn.survey_changes(steady.with_columns(available=never), live=True).cohort.days)
        == 363
    )


def test_a_stray_date_is_refused_before_any_work(steady):
    stray = steady.head(1).with_columns(time=datetime(1900, 1, 1))
    with pytest.raises(ForewarnError, match="1900-01-01.*100 years"):
        forewarn.find_changes(pl.concat([steady, stray]))


@pytest.mark.parametrize(
    ("command", "call"), [("changes", "survey_changes"), ("diff", "diff"), ("novelty", "novelty")]
)
def test_commands_have_the_defaults_of_their_calls(command, call):
    from forewarn.cli import changes as commands

    shell = inspect.signature(getattr(commands, command)).parameters
    for name, parameter in inspect.signature(getattr(forewarn, call)).parameters.items():
        if name == "reading":
            continue
        if shell[name].default is None and parameter.default:  # left to the call, and told in help
            assert f"default: {parameter.default}]" in shell[name].annotation.__metadata__[0].help
        else:
            assert (shell[name].default or None) == (parameter.default or None), name


def test_the_command_prints_or_writes(cli, people, tmp_path):
    people[0].write_csv(tmp_path / "log.csv")
    printed = cli("changes", tmp_path / "log.csv", "--entity", "silence", "--entity", "steady")
    assert "no events at all" in printed.out and "2 entities: 1 silent, 1 unchanged" in printed.err
    assert "No change" in cli("changes", tmp_path / "log.csv", "--entity", "steady").out
    assert (
        cli("changes", tmp_path / "log.csv", "--live", "-o", tmp_path / "found.parquet").code == 0
    )
    assert pl.read_parquet(tmp_path / "found.parquet").equals(
        forewarn.find_changes(people[0], live=True)
    )


@pytest.fixture
def doses(routine):
    return routine(lambda day, hour: hour == 8 and ["dose"], 250)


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


def test_an_entity_may_be_given_as_a_number(doses):
    assert forewarn.find_changes(doses.with_columns(entity=7), entity=7).is_empty()


def test_notes_about_nobody_are_refused(doses):
    notes = pl.DataFrame({"entity": ["P"], "time": [START], "note": ["moved"]})
    with pytest.raises(ForewarnError, match="--notes: none of P"):
        forewarn.find_changes(doses, notes=notes)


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
