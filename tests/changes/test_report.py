import re

import polars as pl

import forewarn
from forewarn.api.demo_changes import demo_changes
from forewarn.report import changes as report

MARKUP = '<img src="x">'


def test_users_text_stays_text_and_the_page_needs_no_network(people, tmp_path):
    events = people[0].with_columns(
        pl.col("entity", "variable") + MARKUP, pl.col("variable").add(MARKUP).alias(MARKUP)
    )
    notes = [{"entity": "mix" + MARKUP, "time": "2025-07-01", "note": "New tablets " + MARKUP}]
    goal = ["open" + MARKUP, "send" + MARKUP]
    forewarn.find_changes(
        events, notes=notes, goal=goal, attribute=[MARKUP], report=tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text()
    assert "<img" not in page and "<script" not in page and "New tablets &lt;img" in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_the_demo_leads_with_the_goal_and_lists_everyone(tmp_path):
    found = demo_changes(tmp_path)
    page = (tmp_path / "changes.html").read_text()
    assert re.findall("<h2[^>]*>([A-Za-z ]+)", page) == [
        "The goal",
        "Silent",
        "Changed",
        "Unchanged",
    ]
    assert page.count('<details class="entity') == 12
    page += (tmp_path / "values.html").read_text()
    assert page.count('<table class="trees"') == len(found) == 11 and "resting pulse 7" in page
    assert all(summary in page for summary in found["summary"]) and 'class="marked"' in page


def test_a_large_cohort_keeps_its_sentences_and_loses_pictures(people, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_DETAILED", 2)
    found = forewarn.find_changes(people[0], report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.count('<table class="trees"') == 2 and "Ask for this entity alone" in page
    assert all(summary in page for summary in found["summary"])


def test_every_claim_of_a_summary_is_marked_in_its_trees_with_the_largest_first(people, tmp_path):
    fewer = pl.col("time").dt.hour().is_between(0, 11) & (pl.col("time").dt.month() > 8)
    thinned = people[0].filter(
        ~(fewer | ((pl.col("time").dt.month() > 8) & (pl.col("time").dt.second() < 40)))
    )
    survey = forewarn.survey_changes(thinned, ignore="open", report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    for section in page.split('<section class="change">')[1:]:
        summary = re.search(r"</span> Since [^,]+, (.*?)( \(figures.*?)?\. ", section)[1]
        marked = "; ".join(re.findall(r'dot mark">\d+</span> (.*?)\.</p>', section)).lower()
        assert all(claim in marked for claim in summary.lower().split("; "))
    assert ", fewer events: " in survey.changes.filter(entity="steady")["summary"][0].split(";")[0]
    assert (
        f"<b>{survey.changes['entity'].n_unique()}</b>changed, {len(survey.changes)} times" in page
    )
    assert "Ignored: open." in page
