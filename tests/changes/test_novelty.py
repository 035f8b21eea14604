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
    bits = novelty._surprise(offsets, np.concatenate(days), 5)[0]
    past, fresh = Counter(), 0.0
    for day, codes in enumerate(days):
        today = {code: count**0.5 for code, count in Counter(codes).items() if code >= 0}
        new, evidence = (fresh + 0.5) / (past.total() + 1), 0
        for code, say in today.items():
            ratio = new**0.5 / new
            if code in past:
                stranger = (
                    (1 - new**0.5) * past[code] ** 0.5 / sum(each**0.5 for each in past.values())
                )
                ratio = min(ratio, stranger / ((1 - new) * past[code] / past.total()))
            evidence += say * np.log2(ratio)
        assert bits[day] == pytest.approx(evidence / max(sum(today.values()), 1) ** 0.5, abs=1e-9)
        fresh = (fresh + sum(say for code, say in today.items() if code not in past)) / 2 ** (
            1 / 60
        )
        past = Counter(
            {code: (past[code] + today.get(code, 0)) / 2 ** (1 / 60) for code in {*past, *today}}
        )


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
