import re

import numpy as np
import polars as pl
import pytest

import forewarn


def test_a_large_cohort_is_sampled_alike_from_any_source_and_says_so(
    ward, stored, streaming, caplog
):
    def fit(events, seed=0):
        return forewarn.fit(events, ward.labels[:450], max_events=25_000, max_patterns=3, seed=seed)

    sampled = fit(ward.events).file
    told = re.search(r"seeded sample of (\d+) of the 450 entities.*: ([\d,]+) of", caplog.text)
    assert int(told[1]) == sampled.entities < 400
    assert 25_000 <= int(told[2].replace(",", "")) < 25_200
    assert fit(ward.events, seed=1).file.fingerprints != sampled.fingerprints
    streaming(40_000)
    assert fit(stored(ward.events, "backwards")).file == sampled


def test_a_sample_with_too_few_entities_names_its_remedy(ward):
    with pytest.raises(forewarn.ForewarnError, match=r"Too few .* Raise `max_events=`\."):
        forewarn.fit(ward.events, ward.labels, max_events=500)


@pytest.mark.parametrize("given", ["labels", "outcomes", "rule"])
def test_further_cases_of_a_rare_outcome_leave_the_risks_true(given, caplog):
    """Of those whose marker is high, 4% fail at their third step. Of the others, 0.4% do."""
    rng, count = np.random.default_rng(0), 60_000
    high = rng.random(count) < 0.2
    fails = rng.random(count) < np.where(high, 0.04, 0.004)
    people = pl.DataFrame({"entity": range(count), "fails": fails, "high": high})
    events = pl.concat(
        people.select("entity", time=pl.lit(time), variable=pl.lit(name), value=value * 1.0)
        for time, name, value in [
            (0, "marker", pl.col("high")), (0, "fault", pl.lit(0)), (3, "fault", pl.col("fails"))
        ]
    )  # fmt: skip
    steps = people.join(pl.DataFrame({"time": [0, 1, 2]}), how="cross")
    labels = steps.select("entity", "time", label=pl.col("fails") & (pl.col("time") == 2))
    outcomes = people.filter("fails").select("entity", time=3)
    ahead = {"horizon": 1, "every": 1}
    target = {
        "labels": {"labels": labels},
        "outcomes": {"outcomes": outcomes, **ahead},
        "rule": {"outcomes": "fault >= 1", **ahead},
    }[given]
    model = forewarn.fit(events, **target, max_events=18_000, max_patterns=5)
    assert int(re.search(r"and (\d+) more cases", caplog.text)[1]) > 500
    assert model.file.prevalence < 0.006
    risks = model.predict(events, labels)["risk"].to_numpy()
    for group in (steps["high"], ~steps["high"]):
        truth = labels["label"].filter(group).mean()
        assert risks[group.to_numpy()].mean() == pytest.approx(truth, rel=0.2)


def test_cases_with_no_events_are_drawn_as_often_as_others():
    rng, count = np.random.default_rng(0), 40_000
    seen, marker = np.arange(count) % 2 == 0, rng.normal(size=count)
    label = rng.random(count) < np.where(seen, np.where(marker > 1, 0.08, 0.01), 0.04)
    labels = pl.DataFrame({"entity": range(count), "time": 1, "label": label})
    events = labels.select("entity", "time", variable=pl.lit("marker"), value=marker).filter(seen)
    model = forewarn.fit(events, labels, max_events=4000, max_patterns=5)
    risks = model.predict(events, labels)["risk"].to_numpy()
    assert risks[~seen].mean() == pytest.approx(label[~seen].mean(), rel=0.2)
