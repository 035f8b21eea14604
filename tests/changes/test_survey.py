import inspect
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forewarn
from forewarn import ForewarnError
from forewarn.changes.log import batch
from forewarn.simulate.people import CHANGES, GOAL, START, simulate_people


def between(first, stop):
    return pl.col("time").is_between(
        START + timedelta(first), START + timedelta(stop), closed="left"
    )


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
        ({"false_alarms": 0}, "`false_alarms=` is 0"),
        ({"method": "magic"}, "default, quality"),
        ({"windows": "3d"}, "a week or more"),
        ({"attribute": "peer"}, "no attribute 'peer'"),
        ({"ignore": "recieve"}, "Its kinds are archive"),
        ({"goal": "open,fly"}, "`goal=`.*'fly'"),
        ({"goal": "open,send", "ignore": "send"}, "in `goal=` and in `ignore=`"),
        ({"ignore": "read,reply,archive,delete,open,compose,send"}, "leaves no event"),
        ({"entity": "nobody"}, "'nobody' is not in"),
        ({"until": "2020-01-01"}, "date of the export"),
        ({"away": [{"entity": "x", "start": "2025-02-01", "end": "2025-02-09"}]}, "none of x"),
        ({"as_events": True}, "needs `live=True`"),
        ({"stays": "stays.csv"}, "`stays=` has no meaning without `model=`"),
        ({"model": "model.json", "goal": "open"}, "`goal=` has no meaning with `model=`"),
    ],
)
def test_bad_options_name_the_remedy(steady, options, message):
    with pytest.raises(ForewarnError, match=message):
        forewarn.find_changes(steady, **options)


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
    assert (
        "no events: 0 a day, was" in printed.out
        and "2 entities: 1 silent, 1 unchanged" in printed.err
    )
    assert "No change" in cli("changes", tmp_path / "log.csv", "--entity", "steady").out
    assert (
        cli("changes", tmp_path / "log.csv", "--live", "-o", tmp_path / "found.parquet").code == 0
    )
    assert pl.read_parquet(tmp_path / "found.parquet").equals(
        forewarn.find_changes(people[0], live=True)
    )


def test_an_entity_may_be_given_as_a_number(doses):
    assert forewarn.find_changes(doses.with_columns(entity=7), entity=7).is_empty()


def test_notes_about_nobody_are_refused(doses):
    notes = pl.DataFrame({"entity": ["P"], "time": [START], "note": ["moved"]})
    with pytest.raises(ForewarnError, match="`notes=`: none of P"):
        forewarn.find_changes(doses, notes=notes)


@pytest.mark.parametrize("live", [False, True])
def test_each_change_is_one_row_with_its_date_and_facet(people, live):
    events, starts = people
    found = forewarn.find_changes(events.filter(pl.col("entity") != "learner"), live=live)
    assert dict(found.select("entity", "facet").rows()) == {"silence": "volume"} | {
        each: each for each in CHANGES
    }
    assert found["entity"].is_unique().all() and found["lasting"].all()
    for entity, time, detected in found.select("entity", "time", "detected").rows():
        assert abs(time - starts[entity]) <= timedelta(10)
        assert time < detected and (not live or detected - starts[entity] <= timedelta(42))


@pytest.mark.parametrize("live", [False, True])
def test_steady_people_rarely_raise_an_alarm(live):
    events = simulate_people(["steady"] * 30, days=728, pace=0.4, seed=1).events
    assert len(forewarn.find_changes(events, live=live)) <= 0.05 * 60
    assert len(forewarn.find_changes(events, live=live, false_alarms=2)) >= 2


@pytest.mark.parametrize("pace", [0.03, 60])
def test_a_few_events_a_week_or_thousands_a_day(pace):
    events, truth = simulate_people(
        ["time_of_day"], days=728 if pace < 1 else 182, pace=pace, seed=2
    )
    found = forewarn.find_changes(events)
    assert found["facet"].to_list() == ["time_of_day"]
    assert abs(found["time"][0] - truth["time"][0]) <= timedelta(28 if pace < 1 else 1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"include_transient": True, "goal": GOAL, "attribute": ["size", "tag"]},
        {"method": "quality", "epsilon": 0.02},
    ],
)
def test_live_rows_never_depend_on_later_events(people, options):
    events = people[0].with_columns(
        size=pl.col("time").dt.ordinal_day() // 200 + pl.col("time").dt.second() / 60,
        tag="variable",
    )
    # A kind that sorts first and comes late must not renumber the earlier ones.
    late = pl.col("time") > START + timedelta(300)
    events = events.with_columns(variable=pl.when(late).then(pl.lit("a")).otherwise("variable"))
    whole = forewarn.find_changes(events, live=True, **options)
    for day in (262, 298):
        cut = START + timedelta(day, hours=15)
        early = forewarn.find_changes(events.filter(pl.col("time") <= cut), live=True, **options)
        assert len(early)
        assert_frame_equal(early, whole.filter(pl.col("detected") <= cut))


def test_live_counts_a_row_when_it_became_known(people):
    events = people[0].filter(entity="time_of_day")
    prompt = forewarn.find_changes(events, live=True)
    late = forewarn.find_changes(
        events.with_columns(available=pl.col("time") + timedelta(14)), live=True
    )
    assert (late["detected"] - prompt["detected"]).to_list() == [timedelta(14)]


@pytest.mark.parametrize("live", [False, True])
def test_a_blip_is_listed_only_on_request(people, live):
    events, starts = people[0].filter(entity="blip"), people[1]
    assert forewarn.find_changes(events, live=live).is_empty()
    found = forewarn.find_changes(events, live=live, include_transient=True)
    assert found.select("facet", "lasting").rows() == [("volume", False)]
    assert abs(found["time"][0] - starts["blip"]) <= timedelta(2)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("first", range(200, 207, 2))
def test_a_holiday_of_three_weeks_does_not_last(people, live, first):
    away = pl.col("time").is_between(START + timedelta(first), START + timedelta(first + 21))
    assert forewarn.find_changes(people[0].filter(~away, entity="steady"), live=live).is_empty()


def test_a_change_that_is_undone_is_two_rows(routine):
    events = routine(lambda day, hour: hour == (20 if 140 <= day < 210 else 8) and ["dose"], 350)
    found = forewarn.find_changes(events)
    assert found["time"].to_list() == [START + timedelta(140), START + timedelta(210)]
    assert "more dose events from 20:00 to 22:00: 1 a day, was none" in found["summary"][0]


def test_attributes_are_facets_however_many_values_they_have(people):
    events = people[0].filter(entity="steady").with_row_index("row")
    later = pl.col("time") >= START + timedelta(200)
    events = events.with_columns(
        message=pl.format("m{}", "row"),
        size=pl.col("row") % 50 + 40 * later,
        device=pl.when(later & (pl.col("row") % 2 == 0))
        .then(pl.lit("phone"))
        .otherwise(pl.lit("desk")),
    )
    assert forewarn.find_changes(events, attribute="message").is_empty()
    for name, words in [("size", "where size is"), ("device", "where device is phone")]:
        found = forewarn.find_changes(events, attribute=["message", name])
        assert found["facet"].to_list() == [name] and words in found["summary"][0]


def test_results_depend_on_neither_shards_nor_threads_nor_row_order(people, monkeypatch):
    events = people[0].unique(["entity", "time"])
    monkeypatch.setenv("FOREWARN_THREADS", "1")
    expected = forewarn.find_changes(events.sort("time"))
    monkeypatch.setenv("FOREWARN_THREADS", "3")
    monkeypatch.setattr(batch, "_PART_ENTITIES", 2)
    assert_frame_equal(forewarn.find_changes(events), expected, check_exact=True)


@pytest.mark.parametrize("quality", ["accuracy", "precision"])
def test_the_quality_method_tells_a_transition_from_a_blip(routine, quality):
    def log(last):
        return routine(
            lambda day, hour: hour == 9 and ["write" if 84 <= day < last else "read"] * 4, 200
        )

    options = {"method": "quality", "quality": quality, "windows": "2w,4w"}
    found = forewarn.find_changes(log(200), **options)
    assert found.select("time", "facet").rows() == [(START + timedelta(84), "mix")]
    assert found["detected"][0] == START + timedelta(112)
    options["windows"] = "2w"
    assert forewarn.find_changes(log(98), **options).is_empty()
    assert forewarn.find_changes(log(98), include_transient=True, **options)[
        "lasting"
    ].to_list() == [False]
