from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import forewarn
from forewarn.changes import novelty
from forewarn.simulate.people import START

TAKEN = START + timedelta(200)


THAT_DAY = pl.col("time").dt.date() == TAKEN.date()


@pytest.fixture
def mail(people):
    return (
        people[0]
        .filter(entity="steady")
        .with_columns(device=pl.lit("desk"), size=pl.col("time").dt.second())
    )


@given(st.lists(st.lists(st.integers(-1, 4), min_size=1, max_size=6), min_size=1, max_size=8))
def test_surprise_is_the_evidence_for_a_stranger(days):
    offsets = np.cumsum([0, *map(len, days)])
    codes = np.concatenate(days)
    others = np.array([[7 * (codes + 1), 90 + 0 * codes]], np.float32)
    volume = np.zeros(len(days))
    bits = novelty._surprise(offsets, codes[None], 5, others, np.ones(1), volume)[1][:, 0, 0]
    past, fresh, fading = Counter(), 0.0, 2 ** (1 / 60)
    for day, seen in enumerate(days):
        today = {code: count**0.5 for code, count in Counter(seen).items() if code >= 0}
        new, evidence = (fresh + 0.5) / (past.total() + 1), 0
        for code, say in today.items():
            ratio, usual = new**0.5 / new, 0
            if code in past:
                roots = sum(each**0.5 for each in past.values())
                usual = (1 - new) * past[code] / past.total()
                ratio = min(ratio, (1 - new**0.5) * past[code] ** 0.5 / roots / usual)
            theirs, part = (7 * code + 7.5) / 91, 0.8 * 90 / 190
            evidence += say * np.log2((1 - part) * ratio + part * theirs / (usual + new * theirs))
        assert bits[day] == pytest.approx(evidence / max(sum(today.values()), 1) ** 0.5, abs=1e-5)
        fresh = (fresh + sum(say for code, say in today.items() if code not in past)) / fading
        past = Counter(
            {each: (past[each] + today.get(each, 0)) / fading for each in {*past, *today}}
        )


def test_an_intruder_stays_strange_and_more_so_if_like_the_others(routine):
    def plan(kinds, since=99):
        return lambda day, hour: hour == 9 and (kinds if day >= since else ["ls", "vi"])

    taken = routine(plan(["ls", "make", "gcc"], since=60), 75)
    others = [routine(plan(["ls", "make", "gcc"], 0), 75, f"q{n}") for n in range(3)]
    alone, among = (
        forewarn.novelty(pl.concat(logs)).filter(entity="p")["score"].tail(15)
        for logs in ([taken], [taken, *others])
    )
    assert alone.min() > 2 and (among > alone).all()


def test_volume_surprise_is_a_ratio_of_t_densities():
    events = np.random.default_rng(4).integers(1, 40, 30)
    bits, usual = novelty._volume_surprise(events)
    sizes, weights = np.log(events[:-1]), 2 ** (np.arange(29) / 60)
    mean = np.average(sizes, weights=weights)
    scale = np.sqrt(np.average((sizes - mean) ** 2, weights=weights) + 0.1)
    wide, narrow = stats.t.pdf(np.log(events[-1]), [2, 8], mean, [2 * scale, scale])
    assert (bits[-1], usual[-1]) == pytest.approx((np.log2(wide / narrow), np.exp(mean)))


@pytest.mark.parametrize(
    ("column", "value", "facet", "words"),
    [
        ("variable", pl.lit("export"), "mix", "of the kind export: never seen before"),
        ("time", pl.col("time").dt.replace(hour=2), "time_of_day", "from 02:00 to 04:00"),
        ("device", pl.lit("phone"), "device", "where device is phone"),
    ],
)
def test_a_strange_day_scores_highest_and_says_why(mail, column, value, facet, words):
    taken = mail.with_columns(pl.when(THAT_DAY).then(value).otherwise(column).alias(column))
    top = (
        forewarn.novelty(taken, attribute="device")
        .drop_nulls("score")
        .top_k(1, by="score")
        .row(0, named=True)
    )
    assert (top["time"], top["facet"]) == (TAKEN, facet) and words in top["reason"]


def test_a_score_uses_only_earlier_days(mail):
    mail = mail.with_columns(variable=pl.when(THAT_DAY).then(pl.lit("a")).otherwise("variable"))
    whole, early = (
        forewarn.novelty(each, attribute="size")
        for each in (mail, mail.filter(pl.col("time") < TAKEN))
    )
    assert_frame_equal(early, whole.head(len(early)))
    assert whole["score"].null_count() == 10 and whole["events"].sum() == len(mail)


def test_the_command_prints_the_strangest_first(cli, mail, tmp_path):
    pl.concat([mail, *[mail.filter(THAT_DAY)] * 300]).write_parquet(tmp_path / "log.parquet")
    assert "2025-07-25" in cli("novelty", tmp_path / "log.parquet").out.splitlines()[2]
