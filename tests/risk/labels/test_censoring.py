import numpy as np
import polars as pl
import pytest
from scipy import stats

import forewarn
from forewarn.risk.labels.censoring import censoring_weights


def test_the_weighted_share_of_outcomes_is_kaplan_and_meiers():
    rng = np.random.default_rng(0)
    onset, loss = rng.integers(1, 30, (2, 500))
    followed, lost = np.minimum(onset, loss).clip(max=10), loss < onset.clip(max=10)
    weights = censoring_weights(np.zeros(500), followed, lost, np.ones(500, bool), 1)
    times = stats.CensoredData.right_censored(np.minimum(onset, loss), loss < onset)
    assert weights.sum() == pytest.approx(500)
    assert weights @ (onset <= 10) / 500 == pytest.approx(stats.ecdf(times).cdf.evaluate(10))


def test_where_nobody_is_followed_to_the_horizon_the_positives_go_too():
    late = np.arange(200) >= 100
    lost = late & (np.arange(200) % 4 > 0)
    weights = censoring_weights(late * 1, np.where(lost, 2, 1), lost, np.ones(200, bool), 200)
    assert weights.tolist() == [1] * 100 + [0] * 100


@pytest.fixture(scope="module")
def clinic():
    """Within the horizon, 40% of the marked die and 10% of the others. Half would be lost."""
    rng, count = np.random.default_rng(0), 12_000
    marked = rng.random(count) < 0.3
    death = rng.exponential(-10 / np.log(np.where(marked, 0.6, 0.9)))
    loss = rng.exponential(10 / np.log(2), count)
    people = pl.DataFrame(
        {"entity": range(count), "time": np.minimum(death, loss).round(3) + 0.001}
    )
    events = people.select("entity", time=0, variable=pl.lit("marker"), value=marked * 1.0)
    task = {"outcomes": people.filter(death <= loss), "censored": people.filter(death > loss)}
    return events, task | {"horizon": 10, "every": "visit"}, marked


@pytest.mark.parametrize("how", ["fit", "from labels", "paper", "recalibrated", "sampled"])
def test_risks_are_true_though_many_are_censored(clinic, how, tmp_path):
    events, task, marked = clinic
    if how == "from labels":
        labels = forewarn.label(events, **task)
        assert labels.table["label"].mean() > 0.25  # where the truth is 0.19
        labels.save(tmp_path / "labels.csv")
        model = forewarn.fit(events, tmp_path / "labels.csv")
    else:
        further = {"paper": {"preset": "paper"}, "sampled": {"max_events": 5000}}.get(how, {})
        model = forewarn.fit(events, **task, **further)
    if how == "recalibrated":
        model = forewarn.recalibrate(
            model, events, outcomes=task["outcomes"], censored=task["censored"]
        )
    risks = model.predict(events, events.select("entity", "time"))["risk"].to_numpy()
    assert (risks[marked].mean(), risks[~marked].mean()) == pytest.approx((0.4, 0.1), rel=0.12)


def frame(columns, *rows):
    return pl.DataFrame(list(rows), columns.split(), orient="row")


def test_a_loss_is_unknown_and_a_discharge_is_no_outcome():
    names = ["dies", "lost", "lost, then dies", "discharged", "lives"]
    ends = [3, 2, 3, 4, 9]
    made = forewarn.label(
        frame("entity time variable", *((name, 0, "visit") for name in names)),
        outcomes=frame("entity time", ("dies", 3), ("lost, then dies", 3)),
        censored=frame("entity time", ("lost", 2), ("lost, then dies", 2), ("lives", 9)),
        stays=pl.DataFrame({"entity": names, "start": 0, "end": ends}),
        horizon=5, every="visit",
    )  # fmt: skip
    assert made.table.select("entity", "label").rows() == [
        ("dies", 1),
        ("discharged", 0),
        ("lives", 0),
    ]
    assert made.table["censoring_weight"].to_list() == pytest.approx([5 / 3] * 3)
    assert "2 entities and 2 instances: censored" in str(made)


def test_follow_up_goes_on_after_the_last_row():
    made = forewarn.label(
        frame("entity time variable", *((name, 0, "visit") for name in ("dies", "lives"))),
        outcomes=frame("entity time", ("dies", 3)), censored=frame("entity time", ("lives", 5)),
        horizon=2, every=2,
    )  # fmt: skip
    assert made.table.drop("censoring_weight").rows() == [
        ("dies", 0, 0), ("dies", 2, 1), ("lives", 0, 0), ("lives", 2, 0),
    ]  # fmt: skip


def test_an_evaluation_is_weighted_too(clinic):
    events, task, _ = clinic
    judged = forewarn.evaluate(forewarn.fit(events, **task), events, **task)
    assert judged["prevalence"] == pytest.approx(0.19, abs=0.015)
    assert judged["alarms that were right"] == pytest.approx(0.4, abs=0.03)
    assert judged.calibration["observed"].to_list() == pytest.approx([0.1, 0.4], abs=0.03)
