from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forewarn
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
