"""Prints the accuracy tables in docs/benchmarks/risk.md: `python benchmarks/risk_accuracy.py DIR`.

DIR holds physionet2012 and physionet2019, each with train and test folders of events.parquet and
labels.parquet. With --folds K, the train folder is cross-validated and the test folder is not read.
"""

import argparse
import logging
import time
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import forewarn
from forewarn.simulate import simulate_ward

LAST, EVERYTHING = ["last"], ["last", "first", "min", "max", "mean", "count"]


def so_far(events, points, variables, statistics):
    """Each variable's running statistics at each point. The value -1 stands for unknown."""
    value = pl.col("value")
    count = pl.int_range(1, pl.len() + 1)
    running = {
        "last": value,
        "first": value.first(),
        "min": value.cum_min(),
        "max": value.cum_max(),
        "mean": value.cum_sum() / count,
        "count": count,
    }
    known = events.lazy().filter(value != -1).with_columns(pl.col("time").fill_null(0))
    parts, asked = known.collect().partition_by("variable", as_dict=True), points.lazy()
    wanted = {name: running[name].over("entity").cast(pl.Float32) for name in statistics}
    queries = [
        asked.join_asof(
            parts.get((name,), events.clear()).lazy().select("entity", "time", **wanted),
            on="time",
            by="entity",
            check_sortedness=False,
        ).select(statistics)
        for name in variables
    ]
    return np.hstack([own.to_numpy() for own in pl.collect_all(queries)])


def boosted(events, labels):
    variables = events["variable"].drop_nulls().unique().sort()
    hourly = not labels["entity"].is_unique().all()

    def features(events, points):
        return np.column_stack(
            [points["time"].cast(pl.Float32), so_far(events, points, variables, EVERYTHING)]
        )

    rounds, rate, leaf, penalty, rows, bins = (
        (160, 0.05, 500, 50, 0.5, 63) if hourly else (500, 0.02, 30, 5, 0.8, 255)
    )
    model = lightgbm.LGBMClassifier(
        n_estimators=rounds, learning_rate=rate, min_child_samples=leaf, reg_lambda=penalty,
        subsample=rows, subsample_freq=1, max_bin=bins, num_leaves=15, colsample_bytree=0.3,
        random_state=0, verbose=-1,
    ).fit(features(events, labels), labels["label"].to_numpy())  # fmt: skip
    return lambda *new: model.booster_.predict(features(*new)), f"{rounds} trees"


def last_values(events, labels):
    variables = events["variable"].drop_nulls().unique().sort()
    seen = so_far(events, labels, variables, LAST)
    limits = np.nanpercentile(seen, [1, 99], axis=0)
    steps = SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
    model = make_pipeline(*steps, LogisticRegression(C=0.1, max_iter=1000))
    model.fit(seen.clip(*limits), labels["label"])

    def predict(events, points):
        return model.predict_proba(so_far(events, points, variables, LAST).clip(*limits))[:, 1]

    return predict, f"{len(variables)} variables"


def hour_alone(events, labels):
    def features(points):
        return np.log(points.select("time").to_numpy())

    model = LogisticRegression().fit(features(labels), labels["label"])
    return lambda _, points: model.predict_proba(features(points))[:, 1], "1 variable"


def patterns(preset):
    def learn(events, labels):
        model = forewarn.fit(events, labels, preset=preset)
        return lambda *new: model.predict(*new)[
            "risk"
        ].to_numpy(), f"{len(model.patterns):,} patterns"

    return learn


def flag_gains(labels):
    """What flagging each hour adds to the 2019 challenge's utility. Labels lead onset by 6 h."""
    hour = pl.int_range(pl.len())
    after = labels.select((hour - hour.filter(pl.col("label") == 1).min() - 6).over("entity"))
    hours = after.to_series().fill_null(-99).to_numpy()
    return np.interp(hours, [-12.3, -6, 3], [-0.05, 1, 2], right=0)


def utility(predict, train, test, risks):
    """Normalised so that no flags score 0 and the best score 1, at the best training threshold."""
    trained = predict(*train)
    order = np.argsort(-trained)
    threshold = trained[order[np.cumsum(flag_gains(train[1])[order]).argmax()]]
    gains = flag_gains(test[1])
    return gains[risks >= threshold].sum() / gains[gains > 0].sum()


def read(folder):
    return [pl.read_parquet(folder / f"{name}.parquet") for name in ("events", "labels")]


def timed(job, *arguments):
    started = time.perf_counter()
    return job(*arguments), time.perf_counter() - started


def held_out(name, learn, train, test):
    (predict, size), fit_s = timed(learn, *train)
    risks, predict_s = min((timed(predict, *test) for _ in range(2)), key=lambda run: run[1])
    truth = test[1]["label"]
    scores = [f"{own(truth, risks):.3f}" for own in (roc_auc_score, average_precision_score)]
    scores.append(f"{brier_score_loss(truth, risks):.4f}")
    scores.append(
        "" if test[1]["entity"].is_unique().all() else f"{utility(predict, train, test, risks):.3f}"
    )
    print(
        f"| {name} | {size} | {' | '.join(scores)} | {fit_s:.1f} s | {predict_s:.2f} s |",
        flush=True,
    )


def cross_validated(name, learn, train, count):
    events, labels = train
    entities = labels.group_by("entity").agg(pl.col("label").max()).sort("entity")
    scores = []
    for _, rows in StratifiedKFold(count, shuffle=True, random_state=0).split(
        entities, entities["label"]
    ):
        held = pl.col("entity").is_in(entities["entity"][rows].implode())
        predict, _ = learn(events.filter(~held), labels.filter(~held))
        scores.append(
            roc_auc_score(
                labels.filter(held)["label"], predict(events.filter(held), labels.filter(held))
            )
        )
    print(f"| {name} | {np.mean(scores):.3f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=int)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warm = simulate_ward(300)
    for preset in ("default", "paper"):
        forewarn.fit(warm.events, warm.labels, preset=preset).predict(warm.events)
    for task in ("physionet2012", "physionet2019"):
        print(f"\n{task}\n")
        train = read(options.data / task / "train")
        methods = {"forewarn": patterns("default"), "LightGBM": boosted}
        if options.folds:
            for name, learn in methods.items():
                cross_validated(name, learn, train, options.folds)
            continue
        methods |= {"`--preset paper`": patterns("paper"), "Last values": last_values}
        if task == "physionet2019":
            methods["ICU hour alone"] = hour_alone
        print(
            "| Model | Size | AUROC | AUPRC | Brier | Utility | Fit | Predict |\n"
            + "|---" * 8
            + "|"
        )
        for name, learn in methods.items():
            held_out(name, learn, train, read(options.data / task / "test"))


if __name__ == "__main__":
    main()
