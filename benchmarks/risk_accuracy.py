"""Prints the accuracy tables in docs/benchmarks/risk.md: `python benchmarks/risk_accuracy.py DIR`.

DIR holds physionet2012 and physionet2019, each with train and test folders of events.parquet and
labels.parquet. Models are compared in two groups: those that see the clock and the counts of
readings, and those that do not.
"""

import argparse
import logging
import re
from functools import partial
from itertools import combinations
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import forewarn
from forewarn.simulate import simulate_ward

LAST, LEVELS = ["last"], ["last", "first", "min", "max", "mean"]
MOST_ROWS = 40_000  # that the explainable rivals learn from. On more they take hours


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
    return np.hstack([frame.to_numpy() for frame in pl.collect_all(queries)])


def summariser(events, everything):
    """The rivals' features. With `everything`, they include the time and the counts."""
    variables = events["variable"].drop_nulls().unique().sort()

    def features(events, points):
        table = so_far(events, points, variables, LEVELS + ["count"] * everything)
        return np.column_stack([points["time"].cast(pl.Float32), table]) if everything else table

    return features


def boosted(events, labels, everything):
    features, hourly = summariser(events, everything), not labels["entity"].is_unique().all()
    rounds, rate, leaf, penalty, rows, bins = (
        (160, 0.05, 500, 50, 0.5, 63) if hourly else (500, 0.02, 30, 5, 0.8, 255)
    )
    model = lightgbm.LGBMClassifier(
        n_estimators=rounds, learning_rate=rate, min_child_samples=leaf, reg_lambda=penalty,
        subsample=rows, subsample_freq=1, max_bin=bins, num_leaves=15, colsample_bytree=0.3,
        random_state=0, verbose=-1,
    ).fit(features(events, labels), labels["label"].to_numpy())  # fmt: skip
    return lambda *new: model.booster_.predict(features(*new)), f"{rounds} trees"


def additive(table, truth):
    return ExplainableBoostingClassifier(interactions=0, outer_bags=4, random_state=0).fit(
        table, truth
    )


def ranked_sample(events, labels):
    """The features, a sample's table and labels, and the columns by an additive model's ranking."""
    features = summariser(events, everything=True)
    some = slice(None, None, -(-len(labels) // MOST_ROWS))
    table, truth = features(events, labels)[some], labels["label"].to_numpy()[some]
    return features, table, truth, np.argsort(-additive(table, truth).term_importances())


def explainable(events, labels, rows):
    """InterpretML's machine, which drops its least important curves in stages and fits again."""
    features, table, truth, kept = ranked_sample(events, labels)
    for size in (3 * rows, 3 * rows // 2, rows):
        model = additive(table[:, (kept := kept[:size])], truth)
        used, kept = kept, kept[np.argsort(-model.term_importances())]
    return lambda *new: model.predict_proba(features(*new)[:, used])[:, 1], f"{rows} curves"


def faster_risk(events, labels, rows):
    """It chooses among steps at six quantiles of 75 summaries, two steps a row on average."""
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer  # installed apart

    features, table, truth, ranked = ranked_sample(events, labels)
    usual = SimpleImputer(strategy="median", keep_empty_features=True)
    table = usual.fit_transform(table)
    steps = [
        (column, cut)
        for column in ranked[:75]
        for cut in np.unique(np.quantile(table[:, column], [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]))
        if cut > table[:, column].min()
    ]
    columns, cuts = map(np.array, zip(*steps, strict=True))
    search = RiskScoreOptimizer(
        (table[:, columns] >= cuts).astype(float), 2.0 * truth - 1, k=2 * rows, parent_size=3,
        select_top_m=1, lb=-15, ub=15, group_sparsity=rows,
        featureIndex_to_groupIndex=np.unique(columns, return_inverse=True)[1],
    )  # fmt: skip
    search.optimize()
    model = RiskScoreClassifier(*search.get_models(0))
    used = len(set(columns[model.coefficients != 0]))

    def predict(*new):
        return model.predict_prob(usual.transform(features(*new))[:, columns] >= cuts)

    return predict, f"{used} rows"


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


def fitted(events, labels, **options):
    model = forewarn.fit(events, labels, **options)
    size = f"{len(rows)} rows" if (rows := model.file.rows) else f"{len(model.patterns):,} patterns"
    return lambda *new: model.predict(*new)["risk"].to_numpy(), size


def methods(everything, hourly):
    chart = partial(fitted, include=["clock", "habits"] * everything)
    yield from (("forewarn", partial(chart, max_rows=rows)) for rows in (10, 25, 100))
    yield "LightGBM", partial(boosted, everything=everything)
    if everything:
        yield "Explainable boosting machine", partial(explainable, rows=25)
        if hourly:
            yield "Time since entry alone", hour_alone
        else:
            yield "FasterRisk", partial(faster_risk, rows=25)
    else:
        yield "`--preset paper`", partial(fitted, preset="paper")
        yield "Last values", last_values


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


def held_out(name, learn, train, test):
    predict, size = learn(*train)
    risks = predict(*test)
    truth = test[1]["label"]
    scores = [f"{metric(truth, risks):.3f}" for metric in (roc_auc_score, average_precision_score)]
    scores.append(f"{brier_score_loss(truth, risks):.4f}")
    scores.append(
        "" if test[1]["entity"].is_unique().all() else f"{utility(predict, train, test, risks):.3f}"
    )
    print(f"| {name} | {size} | {' | '.join(scores)} |", flush=True)


def stability(train, test):
    """How far charts differ by seed, and when new ids also deal the entities into other folds."""

    def renamed(seed):
        name = pl.col("entity").hash(seed).cast(pl.String)
        return forewarn.fit(*(table.with_columns(name) for table in train), seed=seed)

    for cause, learn in [
        ("Seed", lambda seed: forewarn.fit(*train, seed=seed)),
        ("Seed and ids", renamed),
    ]:
        models = list(map(learn, range(3)))
        alarms = [model.predict(*test)["alarm"].sum() for model in models]
        rows = [{row.text for row in model.file.rows} for model in models]
        names = [{name for row in model.file.rows for name in row.variables} for model in models]
        least = [
            min(len(a & b) / max(len(a), len(b)) for a, b in combinations(sets, 2))
            for sets in (rows, names)
        ]
        print(f"| {cause} | {least[0]:.0%} | {least[1]:.0%} | {min(alarms):,} to {max(alarms):,} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the task and model")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warm = simulate_ward(300)
    for preset in ("default", "paper"):
        forewarn.fit(warm.events, warm.labels, preset=preset).predict(warm.events)
    for task in ("physionet2012", "physionet2019"):
        train, test = (read(options.data / task / part) for part in ("train", "test"))
        for everything in (False, True):
            print(f"\n{task}, {'with' if everything else 'without'} the clock and habits\n")
            print("| Model | Size | AUROC | AUPRC | Brier | Utility |")
            print("|---" * 6 + "|")
            for name, learn in methods(everything, hourly=task == "physionet2019"):
                if re.search(options.only, f"{task} {name}"):
                    held_out(name, learn, train, test)
        if re.search(options.only, f"{task} stability"):
            stability(train, test)


if __name__ == "__main__":
    main()
