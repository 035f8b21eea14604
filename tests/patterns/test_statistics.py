import numpy as np
import polars as pl
import pytest
from browsing import cut_text
from scipy import stats

import forewarn
from forewarn.patterns.association import associations, q_values
from forewarn.patterns.likeness import near_duplicates
from forewarn.states.instances import Instances


class Given:
    """A matcher whose patterns hold where it is told, by each instance's time."""

    def __init__(self, holds):
        self.holds = holds

    def chunks(self, instances):
        return instances.chunks(1)

    def holds_in_chunk(self, instances):
        return self.holds[:, instances.now]


def measured(holds, labels, entity):
    instances = Instances(entity.astype(np.int32), np.arange(len(labels)))
    return associations(Given(holds), instances, labels, np.ones(len(holds), np.int64))


def test_one_instance_an_entity_gives_woolfs_interval_and_repeats_add_nothing():
    holds = np.repeat([True, True, False, False], [30, 10, 70, 190])[None]
    labels = np.repeat([1, 0, 1, 0], [30, 10, 70, 190])
    ratio = 30.5 * 190.5 / (10.5 * 70.5)
    margin = stats.t.ppf(0.975, 99) * np.sqrt(1 / 30.5 + 1 / 10.5 + 1 / 70.5 + 1 / 190.5)
    for n in (1, 7):
        got = measured(holds.repeat(n, 1), labels.repeat(n), np.arange(300).repeat(n))
        assert [got.odds_ratio[0], got.high[0]] == pytest.approx([ratio, ratio * np.exp(margin)])
        assert got.entities == [40]


def test_the_error_is_the_sandwich_of_a_logistic_regression():
    rng, entity = np.random.default_rng(0), np.arange(3000).repeat(4)
    holds = rng.random(12_000) < rng.random(3000)[entity]
    labels = (rng.random(12_000) < rng.random(3000)[entity] * (0.5 + holds / 2)).astype(int)
    design = np.column_stack([np.ones(12_000), holds])
    risks = np.where(holds, labels[holds].mean(), labels[~holds].mean())
    bread = np.linalg.inv(design.T * (risks * (1 - risks)) @ design)
    scores = (design * (labels - risks)[:, None]).reshape(3000, 4, 2).sum(axis=1)
    error = np.sqrt((bread @ scores.T @ scores @ bread)[1, 1])
    got = measured(holds[None], labels, entity)
    assert np.log(got.odds_ratio) / got.strength == pytest.approx([error], rel=0.005)


def test_intervals_cover_where_there_is_nothing_to_find():
    rng = np.random.default_rng(0)
    entity = np.arange(200).repeat(rng.geometric(0.1, 200))
    holds = rng.random((2000, len(entity))) < (rng.random((2000, 200)) ** 4)[:, entity]
    assert 0.02 < (measured(holds, (entity < 40).astype(int), entity).p < 0.05).mean() < 0.08


def test_q_values_equal_scipys_with_the_unlisted_tests_at_one():
    p = np.random.default_rng(0).random(50) ** 6
    expected = stats.false_discovery_control(np.append(p, np.ones(150)))[:50]
    assert q_values(p, 200) == pytest.approx(expected)


def test_each_pattern_joins_the_first_leader_that_it_is_like():
    rng = np.random.default_rng(0)
    holds = (rng.random((40, 300)) < 0.3)[rng.integers(40, size=700)] ^ (
        rng.random((700, 300)) < 0.06
    )
    correlation, leaders, expected = np.corrcoef(holds), [], []
    for pattern in range(700):
        like = [n for n, leader in enumerate(leaders) if correlation[pattern, leader] >= 0.7]
        expected.append(like[0] if like else len(leaders))
        leaders += [pattern] * (not like)
    assert near_duplicates(holds, np.eye(700)).tolist() == expected and 40 < len(leaders) < 300


def test_a_narrower_form_is_grouped_only_if_it_shares_a_state():
    holds = np.arange(100) < np.array([[50], [5], [6]])
    assert near_duplicates(holds, np.array([[1, 0], [1, 1], [0, 1]])).tolist() == [0, 0, 1]


@pytest.fixture(scope="module")
def mined(ward):
    events = ward.events.with_columns(pl.col("variable").cast(str).replace("sex", "<b>sex"))
    return forewarn.mine(events, ward.labels, ranges=ward.ranges, max_gap="4d", hold_out="40%")


def test_the_planted_pattern_replicates_and_chance_does_not(mined, ward):
    table = mined.to_frame()
    best = table.filter(rank=1).row(0, named=True)
    assert "platelets" in best["pattern"] and best["replicated"] and best["q"] < 0.001
    assert len(mined.strongest()) == table["group"].max() < len(table)
    shuffled = ward.labels.with_columns(pl.col("label").shuffle(0))
    table = forewarn.mine(ward.events, shuffled, hold_out="40%").to_frame()
    assert len(table) and table["q"].min() > 0.05 and not table["replicated"].any()


def test_the_report_searches_and_sorts(mined, browser, tmp_path):
    mined.report(tmp_path / "patterns.html")
    page, table = browser.new_page(viewport={"width": 390, "height": 900}), mined.to_frame()
    page.goto((tmp_path / "patterns.html").as_uri())
    rows = page.locator("tbody tr:visible")
    assert rows.count() == table["group"].max() and cut_text(page) == []
    page.check("#alike")
    page.fill("#search", "HEPARIN")
    page.get_by_role("button", name="Odds ratio").dblclick()
    expected = table.filter(pl.col("pattern").str.contains("heparin"))
    ratios = dict(expected.select("pattern", "odds ratio").rows())
    shown = [ratios[text] for text in rows.locator("b").all_inner_texts()]
    assert shown == sorted(ratios.values(), reverse=True)
    page.fill("#search", "heparin on, then platelets")
    first, second = (bar.bounding_box() for bar in rows.first.locator("i").all())
    assert first["x"] < second["x"]
