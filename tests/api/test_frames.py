"""Given pandas, results are pandas and merge with the caller's frames."""

import pickle

import pandas as pd
import polars as pl
import pytest

import forewarn

NUMBER = pl.col("entity").str.strip_prefix("p").cast(pl.Int32)


@pytest.fixture(scope="module")
def frames(new_ward):
    return [table.with_columns(NUMBER).to_pandas() for table in (new_ward.events, new_ward.labels)]


@pytest.mark.parametrize(
    "entity, time",
    [
        ("int32", "datetime64[ns]"),
        ("float64", "datetime64[s]"),
        ("category", "str"),
        ("str", "object"),
    ],
)
def test_risks_merge_with_the_points_and_share_their_index(
    ward_model, new_ward, frames, entity, time
):
    events, labels = (frame.astype({"entity": entity}) for frame in frames)
    points = labels.astype({"time": time}).sample(frac=1, random_state=0)
    risks = ward_model.predict(events, points)
    pd.testing.assert_frame_equal(risks[["entity", "time"]], points[["entity", "time"]])
    expected = ward_model.predict(new_ward.events, new_ward.labels)
    assert list(risks) == expected.columns
    assert risks.sort_index()["risk"].tolist() == expected["risk"].to_list()
    matches = ward_model.matches(events, points)
    assert len(matches.merge(points, on=["entity", "time"])) == len(matches) > 10


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_last_times_merge_with_events_under_any_names(ward_model, frames, zone):
    events = frames[0].drop(columns="available").rename(columns={"entity": "MRN"})
    for name in ("time", "end"):
        events[name] = events[name].astype("datetime64[ns]").dt.tz_localize(zone)
    risks = ward_model.predict(events.set_index("MRN"), entity_column="mrn", timezone="Asia/Tokyo")
    assert risks.dtypes[["entity", "time"]].tolist() == events.dtypes[["MRN", "time"]].tolist()
    merged = risks.merge(events, left_on=["entity", "time"], right_on=["MRN", "time"])
    assert merged["entity"].nunique() > 250


def test_the_tables_of_other_results_are_pandas_too(frames):
    events, labels = frames
    converted, patterns = forewarn.convert(events), forewarn.mine(events, labels, max_gap="4d")
    assert converted.table["entity"].dtype == "int32" and "300 entities" in str(converted)
    assert isinstance(converted.variables, pd.DataFrame)
    texts = patterns.to_frame()["pattern"].tolist()
    assert texts == [pattern.text for pattern in pickle.loads(pickle.dumps(patterns))]
    assert len(patterns) == len(texts) and patterns[0].text == texts[0]


def test_changes_come_with_the_callers_entities_and_whole_sentences():
    times = [
        pd.Timestamp("2024-01-01 09:00") + pd.Timedelta(days=day, minutes=7 * minute)
        for day in range(200)
        for minute in range(3 + day % 2 + 12 * (day > 120))
    ]
    log = pd.DataFrame({"entity": 7, "time": times, "variable": "send"})
    found, survey = forewarn.find_changes(log), forewarn.survey_changes(log)
    for frame in (found, survey.changes, survey.entities, forewarn.novelty(log)):
        assert set(frame["entity"]) == {7}
    assert len(found["summary"][0]) > 50 and found["summary"][0] in repr(found)
    assert set(forewarn.find_changes(log, live=True, as_events=True)["entity"]) == {7}


def test_patterns_display_their_whole_texts(new_ward):
    patterns = forewarn.mine(new_ward.events, new_ward.labels, max_gap="4d")
    text = patterns[0].text
    assert len(text) > 40 and all(word in repr(patterns) for word in text.split())
    assert text.replace("<", "&lt;").replace(">", "&gt;") in patterns._repr_html_()


def test_an_evaluation_has_pandas_tables_and_still_displays_and_reports(
    ward_model, frames, tmp_path
):
    evaluation = forewarn.evaluate(ward_model, *frames)
    auroc = evaluation.metrics.set_index("metric")["value"]["AUROC"]
    assert auroc == evaluation["AUROC"] > 0.8 and isinstance(evaluation.calibration, pd.DataFrame)
    ward_model.report(tmp_path / "page.html", evaluation=evaluation)
    for text in (repr(evaluation), evaluation._repr_html_(), (tmp_path / "page.html").read_text()):
        assert f"{auroc:.3f}" in text
