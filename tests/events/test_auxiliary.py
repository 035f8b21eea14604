import polars as pl
import pytest

from forewarn import ForewarnError
from forewarn.base.clock import TICKS
from forewarn.events import read_events, read_times

NUMBERED = read_events([{"entity": 7, "time": 1, "variable": "x"}])
STAMPED = read_events([{"entity": 7, "time": "13/02/2024 10:00", "variable": "x"}])


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        ([1, 0], "10"), ([1.0, 0.0], "10"), (["1.0", "0"], "10"), ([True, False], "10"),
        ([" Yes", "NO"], "10"), (["TRUE", "false"], "10"), ([2, 0], "20"),
        (["no", "mild"], ["no", "mild"]), (["1.000e+00", "0.000e+00"], "10"),
    ],
)  # fmt: skip
def test_labels(written, classes):
    labels = pl.DataFrame({"entity": [9, 7], "time": 2, "label": written, "site": [1, 2]})
    assert read_times(labels, NUMBERED, "labels", ["site"]).rows() == [
        ("9", 2 * TICKS, classes[0], "1"), ("7", 2 * TICKS, classes[1], "2"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "events", "message"),
    [
        ("entity,time,died\n7,1,1\n", NUMBERED, "died.*label_column="),
        ("entity,time,label\n7,1,1\n8,1,\n", NUMBERED, "line 3 has no label"),
        ("entity,time,label\n7,1,1\n7,1.0,yes\n", NUMBERED, "line 3.*duplicate"),
        ("entity,time,label\n7,1,1\n7,1,0\n", NUMBERED, "line 3.*conflicting"),
        ("entity,time,label\n7,2024-01-01,1\n", NUMBERED, "is a timestamp, but"),
        ("entity,time,label\n7,48:00,1\n", NUMBERED, "time_unit="),
        ("entity,time,label\n7,48,1\n", STAMPED, "is a plain number, but"),
        ("entity,time,label\n7,2024-01-01T10:00Z,1\n", STAMPED, "timezone="),
    ],
)
def test_bad_labels(saved, content, events, message):
    with pytest.raises(ForewarnError, match=message):
        read_times(saved(content), events, "labels")


def test_stays_span_whole_days_and_follow_the_events_spelling(saved):
    stays = read_times(
        saved("entity;start;end\n7;01/02/2024;03/02/2024\n8;01/02/2024;\n"), STAMPED, "stays"
    )
    assert (stays["end"] - stays["start"]).to_list() == [3 * 86400 * TICKS - 1, None]
    with pytest.raises(ForewarnError, match="line 2.*before the stay's start"):
        read_times(saved("entity,start,end\n7,5,3\n"), NUMBERED, "stays")


def test_the_events_column_names_serve_but_do_not_bind(saved):
    events = read_events([{"mrn": 7, "time": 1, "variable": "x"}], entity_column="mrn")
    for header in ("mrn", "entity"):
        points = read_times(
            saved(f"{header},time\n7,2\n7,2\n"), events, "points", entity_column="mrn"
        )
        assert points.rows() == [("7", 2 * TICKS)] * 2


def test_points_in_a_folder_keep_their_order(saved, tmp_path):
    saved("time,label\n2,0\n1,0\n", "ward/b.csv")
    saved("label,time\n1,3\n", "ward/c.csv")
    labels = read_times(tmp_path / "ward", NUMBERED, "labels")
    assert labels.rows() == [("b", 2 * TICKS, "0"), ("b", TICKS, "0"), ("c", 3 * TICKS, "1")]


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("False", "True"), ("no", "severe")])
def test_an_outcome_labelled_0_did_not_happen(saved, no, yes):
    outcomes = saved(f"entity,time,Label\n7,1,{no}\n7,2,{yes}\n8,,{no}\n")
    assert read_times(outcomes, NUMBERED, "outcomes").rows() == [("7", 2 * TICKS)]
    with pytest.raises(ForewarnError, match="line 3.*whether the outcome happened"):
        read_times(saved(f"entity,time,label\n7,1,{no}\n7,2,\n"), NUMBERED, "outcomes")
    with pytest.raises(ForewarnError, match="has no outcome"):
        read_times(saved(f"entity,time,label\n7,1,{no}\n"), NUMBERED, "outcomes")


@pytest.mark.parametrize(
    "labels", [("died", "alive"), ("1", "-1"), ("1E+00", "0E+00"), ("Positive", "Negative")]
)
def test_a_negative_label_in_any_words_is_no_outcome(saved, labels):
    outcomes = saved("entity,time,label\n7,1,{}\n8,1,{}\n".format(*labels))
    assert read_times(outcomes, NUMBERED, "outcomes")["entity"].to_list() == ["7"]


def test_outcomes_with_a_label_under_another_name_are_asked_about(saved):
    outcomes = saved("entity,time,sex,died\n7,1,0,1\n8,1,1,0\n")
    with pytest.raises(ForewarnError, match="line 3.*'died'.*label_column="):
        read_times(outcomes, NUMBERED, "outcomes")
    read = read_times(outcomes, NUMBERED, "outcomes", label_column="died")
    assert read["entity"].to_list() == ["7"]
