"""Splice days of one mailbox into another, and see which score picks them out.

python benchmarks/changes_takeover.py DATA [--seed N]      # DATA holds enron/events.parquet
"""

import argparse
from collections import Counter, defaultdict
from math import log
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import forewarn

SETTLED, TAKEN, ROUNDS = 30, 0.04, 5  # a mailbox's first active days are left alone


def spliced(mail: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some days replaced by another mailbox's events of the same date, and the days to score."""
    days = mail.select("entity", "day").unique().sort("entity", "day")
    scored = days.filter(pl.int_range(pl.len()).over("entity") >= SETTLED)
    swaps = (
        scored.filter(rng.random(len(scored)) < TAKEN)
        .join(days.rename({"entity": "donor"}), on="day")
        .filter(pl.col("entity") != pl.col("donor"))
        .sort("entity", "day", "donor")
        .sample(fraction=1, shuffle=True, seed=int(rng.integers(2**31)))
        .unique(["entity", "day"], keep="first", maintain_order=True)
    )
    foreign = swaps.join(
        mail.rename({"entity": "donor"}), on=["donor", "day"], maintain_order="right"
    )
    events = pl.concat(
        [
            mail.join(swaps, on=["entity", "day"], how="anti", maintain_order="left"),
            foreign[mail.columns],
        ]
    )
    truth = scored.join(swaps, on=["entity", "day"], how="left")
    return events.sort("entity", "time", maintain_order=True), truth.select(
        "entity", "day", taken=pl.col("donor").is_not_null()
    )


def chain(events: pl.DataFrame, symbol: str, order: int) -> pl.DataFrame:
    """Each day's mean and total surprise under the mailbox's earlier frequencies or transitions."""
    symbols, rows = events[symbol].n_unique(), []
    for (entity,), mailbox in events.group_by("entity"):
        counts: dict[str | None, Counter[str]] = defaultdict(Counter)
        for day, today in mailbox.group_by("day", maintain_order=True).agg(symbol).rows():
            steps = list(zip([None, *today] if order else [None] * len(today), today, strict=False))
            surprise = sum(
                -log((counts[a][b] + 0.1) / (counts[a].total() + 0.1 * symbols)) for a, b in steps
            )
            rows.append((entity, day, surprise / len(today), surprise))
            for a, b in steps:
                counts[a][b] += 1
    return pl.DataFrame(rows, ["entity", "day", "mean", "total"], orient="row")


def measured(truth: pl.DataFrame, scores: pl.DataFrame, column: str) -> tuple[float, float]:
    both = truth.join(scores, on=["entity", "day"])
    taken, score = both["taken"].to_numpy(), both[column].to_numpy()
    return roc_auc_score(taken, score), np.mean(score[taken] > np.quantile(score[~taken], 0.99))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    mail = pl.read_parquet(args.data / "enron/events.parquet").filter(
        pl.len().over("entity") >= 400
    )
    mail = mail.select("entity", "time", "variable", "peer", day=pl.col("time").dt.date())
    rng, results = np.random.default_rng(args.seed), defaultdict(list)
    for _ in range(ROUNDS):
        events, truth = spliced(mail, rng)
        for given, symbol, attribute in [
            ("times and kinds", "variable", []),
            ("and peers", "peer", ["peer"]),
        ]:
            ours = forewarn.novelty(events.drop("day"), attribute=attribute)
            ours = ours.with_columns(day=pl.col("time").dt.date())
            results[given, "forewarn novelty"].append(measured(truth, ours, "score"))
            for order, name in enumerate(["frequencies", "first-order Markov chain"]):
                theirs = chain(events, symbol, order)
                # A baseline gets the better of its two scores, on each measure.
                results[given, name].append(
                    np.max([measured(truth, theirs, each) for each in ("mean", "total")], 0)
                )
    print(f"{mail['entity'].n_unique()} mailboxes, {len(truth):,} days, {ROUNDS} rounds\n")
    print("| Given | Score | AUROC | Found at 1% false alarms |\n|---|---|---|---|")
    for (given, name), rounds in results.items():
        auroc, found = np.mean(rounds, 0)
        print(f"| {given} | {name} | {auroc:.3f} | {found:.1%} |")


if __name__ == "__main__":
    main()
