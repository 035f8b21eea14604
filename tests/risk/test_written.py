"""Charts that a person wrote, and the published ones in examples/."""

from itertools import product
from pathlib import Path

import polars as pl
import pytest

import forewarn

EXAMPLES = Path(__file__).parents[2] / "examples"
WATCH = 'alarm = 2\n[[rows]]\nvariable = "platelets"\ncuts = [100, 150]\npoints = [2, 1, 0]\n'


def events(*patients):
    rows = [(n, 0, *reading) for n, one in enumerate(patients) for reading in one.items()]
    columns = {"entity": int, "time": int, "variable": str, "value": float}
    return pl.DataFrame(rows, columns, orient="row")


def scores(chart, patients):
    at = pl.DataFrame({"entity": range(len(patients)), "time": 0})
    return forewarn.load(EXAMPLES / chart).predict(events(*patients), at, time_unit="hours")


@pytest.fixture
def written(tmp_path):
    def load(text):
        (tmp_path / "watch.toml").write_text(text)
        return forewarn.load(tmp_path / "watch.toml")

    return load


def test_news2_at_both_ends_of_each_published_band():
    published = {
        "Resp": {8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 21: 2, 24: 2, 25: 3},
        "O2Sat": {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0},
        "Oxygen": {0: 0, 1: 2},
        "SBP": {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3},
        "HR": {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3},
        "GCS": {14: 3, 15: 0},
        "Temp": {35: 3, 35.1: 1, 36: 1, 36.1: 0, 38: 0, 38.1: 1, 39: 1, 39.1: 2},
    }
    patients = [{name: value} for name, bands in published.items() for value in bands]
    expected = [points for bands in published.values() for points in bands.values()]
    assert scores("news2.toml", patients)["points"].to_list() == expected


def test_qsofa_and_sirs_as_published():
    values = {
        "Temp": [35.9, 36, 38, 38.1], "HR": [90, 91], "Resp": [20, 21, 22], "PaCO2": [31, 32],
        "WBC": [3.9, 4, 12, 12.1], "Bands": [10, 11], "SBP": [100, 101], "GCS": [14, 15],
    }  # fmt: skip
    patients = [dict(zip(values, one, strict=True)) for one in product(*values.values())]
    definitions = {
        "qsofa.toml": lambda p: [p["Resp"] >= 22, p["SBP"] <= 100, p["GCS"] < 15],
        "sirs.toml": lambda p: [
            not 36 <= p["Temp"] <= 38,
            p["HR"] > 90,
            p["Resp"] > 20 or p["PaCO2"] < 32,
            not 4 <= p["WBC"] <= 12 or p["Bands"] > 10,
        ],
    }
    for chart, criteria in definitions.items():
        got, totals = scores(chart, patients), [sum(criteria(one)) for one in patients]
        assert got["points"].to_list() == totals
        assert got["alarm"].to_list() == [total >= 2 for total in totals]
        assert got["risk"].is_null().all() and not got["doubtful"].any()


def test_a_missing_or_old_reading_is_no_reassurance():
    chart = forewarn.load(EXAMPLES / "qsofa.toml")
    later = events({"Resp": 14}).with_columns(time=pl.col("time") + 20)
    rows = pl.concat([events({"Resp": 14, "SBP": 120, "GCS": 15}, {"Resp": 14}), later])
    at = pl.DataFrame({"entity": [0, 1, 0, 0], "time": [0, 0, 20, 99]})
    got = chart.predict(rows, at, time_unit="hours")
    assert got["doubtful"].to_list() == [False, True, True, False] and got["stale"][3]
    why = chart.explain(rows, 1, time_unit="hours")
    assert "GCS is not measured" in why["warnings"][0] and why["risk"] is None
    assert "%" not in repr(why) + repr(chart)


@pytest.mark.parametrize("gap, doubted", [(24.3, False), (170, False), (720, True)])
def test_daily_or_weekly_tests_are_no_sign_of_a_wrong_date(written, gap, doubted):
    rows = pl.DataFrame({"entity": "a", "time": [0.0, gap], "variable": "platelets", "value": 200})
    chart = written(WATCH)
    assert chart.predict(rows, time_unit="hours")["doubtful"].to_list() == [doubted]
    assert bool(chart.explain(rows, "a", time_unit="hours")["warnings"]) == doubted


def test_local_names_and_rows_left_out(written):
    text = (EXAMPLES / "qsofa.toml").read_text().replace('Resp = "Resp"', 'Resp = "rr"')
    chart = written(text.replace('GCS = "GCS"', "GCS = false"))
    got = chart.predict(events({"rr": 30, "SBP": 120}))
    assert got.select("points", "doubtful").row(0) == (1, False)
    assert repr(chart).startswith("qSOFA without GCS")


def test_recalibration_gives_it_risks(written, ward, tmp_path):
    chart = written(WATCH)
    before = forewarn.evaluate(chart, ward.events, ward.labels, report=tmp_path / "card.html")
    assert "mean risk" not in before.metrics["metric"]
    forewarn.recalibrate(chart, ward.events, ward.labels).save(tmp_path / "local.json")
    after = forewarn.evaluate(tmp_path / "local.json", ward.events, ward.labels)
    assert after["AUROC"] == before["AUROC"]
    assert after["mean risk"] == pytest.approx(after["prevalence"], rel=0.01)


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("[100, 150]", "[150, 100]", "row 1: its cuts must rise"),
        ("[2, 1, 0]", "[2, 1]", "3 bands"),
        ("[2, 1, 0]", "[2, 0.5, 0]", "row 1 points"),
        ("alarm = 2", "alarm = 3", "no higher than 2"),
        ("alarm = 2", "alram = 2", "alram: no such key"),
        ("alarm = 2", "[names]\nplt = 'x'", "'plt', and no row does"),
        ("alarm = 2", "alarm =", "not valid TOML"),
    ],
)
def test_a_faulty_chart_is_refused(written, old, new, words):
    with pytest.raises(forewarn.ModelError, match=words):
        written(WATCH.replace(old, new))
