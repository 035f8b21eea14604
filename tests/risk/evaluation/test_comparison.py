import numpy as np
import polars as pl
import pytest
from histories import hourly

import forewarn
from forewarn.base.clock import TICKS
from forewarn.risk.evaluation.comparison import Contender, comparison_table, tradeoff_table
from forewarn.risk.evaluation.metrics import Exposure
from forewarn.risk.evaluation.timing import timing_table


def values(table, **key):
    return dict(table.filter(**key).select("metric", "value").iter_rows())


def test_a_coarse_rival_is_mixed_to_the_models_load():
    labels, ours, theirs = np.zeros((3, 4, 6))
    labels[:2, 3:] = 1
    ours[0, 3] = ours[1, 4] = 1  # two alarms, both right
    theirs[0, 5] = 2  # one alarm at 2, and five at 1
    theirs[1, 5] = theirs[2, 0] = theirs[2, 1] = theirs[3, 0] = 1
    exposure = Exposure(hourly(labels > 0))
    model = Contender("ours", ours.ravel(), 1, exposure, 0)
    rival = Contender("theirs", theirs.ravel(), 2, exposure, 0)
    table = comparison_table(model, [rival], 0)
    got = values(table, group="theirs")
    assert got["alarms per entity-day"] == values(table, group="ours")["alarms per entity-day"] == 2
    assert got["outcomes caught"] == pytest.approx(0.75 * 0.5 + 0.25 * 1)
    assert got["alarms for each true one"] == pytest.approx(2 / 1.25)
    assert values(table, group="ours minus theirs")["median lead time (hours)"] == 1.5
    assert tradeoff_table([rival]).drop("score").rows() == [
        (2, 1, 0.5, True), (1, 5, 1, False), (0, 24, 1, False),
    ]  # fmt: skip


def test_a_score_that_only_works_late_shows_by_time():
    hours = np.tile(np.arange(48), (240, 1))
    labels = (hours == np.arange(240)[:, None] % 48) & (np.arange(240) < 96)[:, None]
    late = Contender("late", (labels & (hours >= 24)).ravel() * 1.0, 1, Exposure(hourly(labels)), 0)
    table = timing_table([late], hours.ravel() * TICKS, 0)
    assert table.filter(metric="outcomes")["value"].sum() == 96
    for metric, ends in {"outcomes caught": [0, 1], "AUROC": [0.5, 1]}.items():
        assert table.filter(metric=metric)["value"][[0, -1]].to_list() == ends


def test_a_model_ties_with_itself_in_every_resample(warning_model, new_ward, caplog):
    task = {"outcomes": new_ward.outcomes, "stays": new_ward.stays}
    evaluation = forewarn.evaluate(
        warning_model, new_ward.events, against={"twin": warning_model}, **task
    )
    difference = evaluation.comparison.filter(group="the model minus twin")
    assert len(difference) == 5 and not difference.select("value", "low", "high").to_numpy().any()
    ours = values(evaluation.comparison, group="the model")
    assert all(ours[name] == evaluation[name] for name in ("AUROC", "outcomes caught"))


def test_a_table_of_scores_is_never_read_ahead(ward_model, new_ward, caplog):
    truth = new_ward.labels.rename({"label": "score"})
    later = truth.with_columns(pl.col("time") + pl.duration(seconds=1))
    against = {
        "oracle": truth,
        "late": pl.concat([truth.head(1).with_columns(score=0), later], how="vertical_relaxed"),
    }
    table = forewarn.evaluate(
        ward_model, new_ward.events, new_ward.labels, against=against
    ).comparison
    assert values(table, group="oracle")["AUROC"] == 1
    assert values(table, group="late")["AUROC"] == pytest.approx(0.5, abs=0.02)
    assert "late has no score yet at 299 of 300" in caplog.text
    with pytest.raises(forewarn.DataError, match="'high' in column 'score' is not a number"):
        worded = truth.with_columns(score=pl.lit("high"))
        forewarn.evaluate(ward_model, new_ward.events, new_ward.labels, against=worded)
