"""An explanation is the chart with one entity's cells marked."""

import numpy as np
import polars as pl
import pytest

EVENTS = pl.DataFrame(
    [("a", hour, "lactate", 5 if hour == 1 else 1) for hour in range(12)]
    + [("a", 3, "GCS", 15), ("a", 11.5, "GCS", 6), ("b", 0, "BUN", 53), ("b", 96, "other", 1)],
    {"entity": pl.String, "time": pl.Float64, "variable": pl.String, "value": pl.Float64},
    orient="row",
)


def cells(why):
    return {row["text"]: (row["band"], row["points"], row["because"]) for row in why["rows"]}


def test_every_row_has_its_cell_and_all_of_its_readings(card):
    why = card.explain(EVENTS, "a")
    assert cells(why) == {
        "latest GCS": ("6 to <13", 9, "6 now"),
        "fall GCS": (">= 3", 5, "down 9"),
        "highest lactate": (">= 4", 8, "highest 5"),
        "count BUN": ("0", -2, "none"),
    }
    assert why["points"] == 20
    assert [reading["time"] for reading in why["rows"][2]["readings"]] == list(range(12))
    assert "[6 to <13]" in str(why) and "[alarm level]" in str(why)
    assert why._repr_html_().count('aria-current="true"') == 4


def test_it_says_what_moved_since_the_last_score(card):
    previous = card.explain(EVENTS, "a")["previous"]
    assert (previous["time"], previous["points"]) == (11, 6)
    assert previous["moved"] == [
        {"text": "latest GCS", "from": ">= 13", "to": "6 to <13", "change": 9},
        {"text": "fall GCS", "from": "not measured", "to": ">= 3", "change": 5},
    ]
    assert card.explain(EVENTS, "a", 0)["previous"] is None


def test_the_last_score_saw_the_readings_that_were_reported_by_then(card):
    late = EVENTS.filter(variable="GCS").with_columns(available=pl.col("time") + 1)
    previous = card.explain(late, "a", 13)["previous"]
    assert previous["time"] == 4 and previous["moved"][0]["from"] == ">= 13"


def test_nothing_later_changes_an_explanation(card):
    assert card.explain(EVENTS, "a", 5) == card.explain(EVENTS.filter(pl.col("time") <= 5), "a", 5)


@pytest.mark.parametrize("at", [-1, 0, 3, 11.5, 25.5, 30, 99])
def test_rows_and_patterns_both_add_up_to_the_prediction(card, at):
    why = card.explain(EVENTS, "a", at)
    predicted = card.predict(EVENTS, [{"entity": "a", "time": at}]).row(0, named=True)
    assert sum(row["points"] for row in why["rows"]) == why["points"] == predicted["points"]
    assert sum(one["weight"] for one in why["patterns"]) == pytest.approx(0.1 * why["points"])


@pytest.mark.parametrize(
    "events, entity, at, warning",
    [
        (EVENTS, "a", -1, "sees no reading"),
        (EVENTS, "b", None, "is 4 d old"),
        (EVENTS.filter(pl.col("variable") != "GCS"), "a", None, "lacks variables"),
        (EVENTS.with_columns(pl.col("value").replace(53, np.inf)), "a", None, "skipped 1 row"),
    ],
)
def test_every_warning_is_on_the_page(card, tmp_path, caplog, events, entity, at, warning):
    why = card.explain(events, entity, at, report=tmp_path / "page.html")
    assert warning in caplog.text + " ".join(str(why).split())
    assert warning in (page := (tmp_path / "page.html").read_text()) and "=`" not in page


def test_dense_readings_are_all_returned_and_a_page_keeps_their_extremes(card, tmp_path):
    values = np.full(10_000, 1.5)
    values[[1234, 5678]] = 7.25, 0.125
    events = pl.DataFrame({"time": np.arange(10_000) / 3600, "value": values}).with_columns(
        entity=pl.lit("a"), variable=pl.lit("lactate")
    )
    why = card.explain(events, "a", report=tmp_path / "page.html")
    assert len(why["rows"][2]["readings"]) == 10_000
    page = (tmp_path / "page.html").read_text()
    assert len(page) < 60_000
    assert all(text in page for text in ("<b>7.25</b>", "<b>0.125</b>", "of 10,000 readings"))


def test_an_old_model_has_patterns_and_no_points(old_model):
    events = [
        {"entity": "a", "time": 0, "variable": "heparin", "value": "on", "end": 24},
        {"entity": "a", "time": 60, "variable": "platelets", "value": "20"},
    ]
    why = old_model.explain(events, "a")
    assert (why["points"], why["rows"], why["previous"]["moved"][0]["change"]) == (None, [], 3)
    assert "platelets 20 now" in str(why) and "platelets 20 now" in why._repr_html_()
