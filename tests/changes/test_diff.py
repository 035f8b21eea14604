import json

import numpy as np
import polars as pl
import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.simulate.people import simulate_people

PERIODS = {"before": "2025-01-06..2025-02-02", "after": "2025-02-03..2025-03-02"}


USUAL = {7: ["read"] * 6, 13: ["write"] * 6, 19: ["tidy"] * 6}


def usual(weekday, hour):
    return USUAL.get(hour, [])


def except_at(at, kinds, on=None):
    return lambda weekday, hour: (
        kinds if hour == at and on in (None, weekday) else usual(weekday, hour)
    )


def by_weekday(weekday, hour):
    return ["read" if weekday < 4 else "write"] * len(usual(weekday, hour))


SEGMENT, FRIDAY = "day_segment", except_at(13, ["read"] * 6, on=5)


@pytest.mark.parametrize("criterion", ["gain", "gain-ratio", "gini"])
@pytest.mark.parametrize(
    ("old", "new", "kind", "path", "words"),
    [
        (
            usual,
            except_at(7, []),
            "branch_dropped",
            [[SEGMENT, 3]],
            "No read events from 06:00 to 08:00: 0 a day, was 6",
        ),
        (usual, except_at(2, ["read"] * 3), "branch_added", [[SEGMENT, 1]], "3 a day, was none"),
        (
            usual,
            FRIDAY,
            "attribute_added",
            [[SEGMENT, 6]],
            "now depends on weekday; more read events on Fridays",
        ),
        (FRIDAY, usual, "attribute_dropped", [[SEGMENT, 6]], "no longer depends on weekday"),
        (usual, by_weekday, "attribute_replaced", [], "on weekday, not on time of day"),
        (
            usual,
            except_at(19, ["tidy", "read"] * 3),
            "mix",
            [[SEGMENT, 9]],
            "3 a day, was none (50% of all, was 0%)",
        ),
        (usual, lambda *when: usual(*when) * 3, "volume", [], "More events: 54 a day, was 18"),
        (
            usual,
            except_at(13, ["write"] * 18),
            "volume",
            [[SEGMENT, 6]],
            "More write events from 12:00",
        ),
        (
            usual,
            lambda day, hour: usual(day, hour) * (4 if day == 3 else 1),
            "volume",
            [["weekday", 3]],
            "on Wednesdays: 72 a day, was 18",
        ),
        (
            FRIDAY,
            except_at(13, [], on=5),
            "branch_dropped",
            [[SEGMENT, 6], ["weekday", 5]],
            "No read events on Fridays from 12:00",
        ),
    ],
)
def test_each_kind_of_difference(routine, criterion, old, new, kind, path, words):
    events = routine(lambda day, hour: (old if day < 28 else new)(day % 7 + 1, hour))
    [found] = forewarn.diff(events, entity="p", criterion=criterion, **PERIODS)["differences"]
    assert (found["kind"], found["path"]) == (kind, path)
    assert words in found["text"]


def test_counts_rates_and_importance(routine):
    events = routine(lambda day, hour: (usual if day < 28 else by_weekday)(day % 7 + 1, hour))
    found = forewarn.diff(events, entity="p", **PERIODS)
    counts = {"read": 216, "tidy": 0, "write": 288}
    assert found["differences"][0]["after"] == {
        "events": 504,
        "days": 28,
        "per_day": 18,
        "counts": counts,
    }
    assert found["importance"]["before"] == pytest.approx({SEGMENT: np.log2(3), "weekday": 0})
    assert list(found["importance"]["after"]) == ["weekday", SEGMENT]
    assert [branch["value"] for branch in found["trees"]["before"]["branches"]] == [3, 6, 9]


def test_unchanged_bursty_periods_rarely_differ():
    events = simulate_people(["steady"] * 40, days=57, seed=4).events
    found = [
        forewarn.diff(part, entity=name, **PERIODS) for (name,), part in events.group_by("entity")
    ]
    assert sum(bool(each["differences"] or each["motifs"]) for each in found) <= 4


def test_attributes_are_binned_alike_and_grouped(routine):
    events = routine(lambda day, hour: hour == 9 and ["read"] * 20).with_row_index("size")
    long = (pl.col("size") >= 560) & (pl.col("size") % 20 >= 15)
    events = events.with_columns(
        pl.col("size") % 20,
        message=pl.format("m{}", "size"),
        variable=pl.when(long).then(pl.lit("skim")).otherwise("variable"),
    )
    found = forewarn.diff(events, entity="p", attribute="size,message", **PERIODS)
    assert [each["kind"] for each in found["differences"]] == ["attribute_added"]
    values = [branch["value"] for branch in found["trees"]["after"]["branches"]]
    assert values == ["up to 4", "over 4, up to 9", "over 9, up to 14", "over 14"]


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("2026-01-01..2026-02-01", "the period is empty"),
        ("2025-03-02..2025-02-03", "ends before it starts"),
        ("2025-02-03", "not a period"),
        ("2025-02-03..2025-02-04", "too few observed days"),
        ("2025-02-01..2025-03-01", "overlap"),
    ],
)
def test_bad_periods(routine, after, message):
    with pytest.raises(ForewarnError, match=message):
        forewarn.diff(routine(usual), entity="p", before=PERIODS["before"], after=after)


def test_the_command(cli, routine, tmp_path):
    routine(lambda day, hour: usual(day, hour) * (1 + day // 28)).write_csv(tmp_path / "log.csv")
    command = (
        "diff",
        tmp_path / "log.csv",
        "--entity",
        "p",
        "--before",
        PERIODS["before"],
        "--after",
        PERIODS["after"],
    )
    assert "More events: 36 a day, was 18" in cli(*command).out
    assert cli(*command, "-o", tmp_path / "diff.csv").code == 2
    cli(*command, "-o", tmp_path / "diff.json", "--report", tmp_path / "diff.html")
    assert json.loads((tmp_path / "diff.json").read_text())["differences"][0]["path"] == []
    assert "More events: 36 a day, was 18" in (tmp_path / "diff.html").read_text()
