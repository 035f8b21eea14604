import polars as pl
import pytest
from histories import diffuse

import forewarn
from forewarn import ForewarnError


@pytest.mark.parametrize("time, everyone", [(None, True), (5, True), (4, False)])
def test_a_variable_that_gives_the_label_away_is_named(time, everyone):
    events, labels, _ = diffuse(0, 300)
    leak = labels.filter(pl.lit(everyone) | (pl.col("label") == 1))
    leak = leak.select("entity", time=time, variable=pl.lit("died"), value="label")
    events = pl.concat([events, leak], how="vertical_relaxed")
    with pytest.raises(ForewarnError, match="'died' gives the label away"):
        forewarn.fit(events, labels)
    assert all(
        track.variable != "died"
        for track in forewarn.fit(events, labels, ignore="died").file.tracks
    )
    assert "died" in forewarn.fit(events, labels, trust="died").patterns[0].text


@pytest.mark.parametrize(
    "value", [pl.col("entity") / 7, pl.format("kind {}", pl.col("entity") % 2)]
)
def test_so_is_one_that_only_positives_have(value):
    events, labels, _ = diffuse(0, 300)
    leak = labels.filter(label=1).select("entity", "time", variable=pl.lit("clot"), value=value)
    with pytest.raises(ForewarnError, match="'clot' gives the label away"):
        forewarn.fit(pl.concat([events, leak], how="vertical_relaxed"), labels)
