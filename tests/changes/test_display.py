import json
import pickle
from html import escape

import polars as pl

import forewarn


def test_results_show_their_sentences_whole_and_as_text(people):
    log = people[0].filter(entity="mix").with_columns(pl.col("variable") + "<b>")
    odd = log.tail(1).with_columns(variable=pl.lit("a kind that is quite new<b>"))
    survey, days = forewarn.survey_changes(log), forewarn.novelty(pl.concat([log, *[odd] * 9]))
    periods = {"before": "2025-01-06..2025-03-02", "after": "2025-11-03..2025-12-28"}
    difference = forewarn.diff(log, entity="mix", **periods)
    strangest = days.filter(pl.col("reason").str.len_chars() > 40)["reason"][0]
    summary = survey.changes["summary"][0]
    assert len(summary) > 60 and "<b>" in summary
    with pl.Config(tbl_rows=-1):
        for result, text in [
            (survey, summary),
            (forewarn.find_changes(log), summary),
            (days, strangest),
            (difference, difference["differences"][0]["text"]),
        ]:
            assert escape(text) in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "…" not in repr(survey) and "…" in repr(pl.DataFrame(survey.changes.to_dict()))
    assert pickle.loads(pickle.dumps(days)).equals(days)
    assert json.loads(json.dumps(difference)) == difference
