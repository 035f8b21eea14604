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

SETTLED, STAY, ROUNDS = 30, 15, 5  # a mailbox's first active days are left alone


def spliced(mail: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """In each mailbox, a run of days replaced by a run of one other's; and the days to score."""
    days = mail.select("entity", "day").unique().sort("entity", "day")
    dates = dict(days.group_by("entity", maintain_order=True).agg("day").rows())
    dates = {name: each for name, each in dates.items() if len(each) > SETTLED + 2 * STAY}
    swaps = []
    for name, each in dates.items():
        donor = str(rng.choice([other for other in dates if other != name]))
        first = int(rng.integers(SETTLED, len(each) - STAY))
        source = min(int(np.searchsorted(dates[donor], each[first])), len(dates[donor]) - STAY)
        swaps += [(name, each[first + n], donor, dates[donor][source + n], n) for n in range(STAY)]
    swapped = pl.DataFrame(swaps, ["entity", "day", "donor", "source", "stayed"], orient="row")
    lent = mail.rename({"entity": "donor", "day": "source"})
    foreign = swapped.join(lent, on=["donor", "source"], maintain_order="right").with_columns(
        pl.col("time") + (pl.col("day") - pl.col("source"))
    )
    kept = mail.join(swapped, on=["entity", "day"], how="anti", maintain_order="left")
    events = pl.concat([kept, foreign[mail.columns]]).sort("entity", "time", maintain_order=True)
    scored = days.filter(pl.int_range(pl.len()).over("entity") >= SETTLED)
    truth = scored.join(swapped, on=["entity", "day"], how="left")
    return events, truth.select("entity", "day", "stayed")


def naive_bayes(events: pl.DataFrame, symbol: str) -> pl.DataFrame:
    """Each day's mean log ratio of the others' earlier frequencies to the mailbox's."""
    symbols, rows = events[symbol].n_unique(), []
    everyone: Counter[str] = Counter()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (day,), today in events.sort("day").group_by("day", maintain_order=True):
        mailboxes, total = today.group_by("entity").agg(symbol).rows(), everyone.total()
        for entity, seen in mailboxes:
            mine, size = counts[entity], counts[entity].total()
            ratios = [
                log((everyone[each] - mine[each] + 0.1) / (total - size + 0.1 * symbols))
                - log((mine[each] + 0.1) / (size + 0.1 * symbols))
                for each in seen
            ]
            rows.append((entity, day, np.mean(ratios)))
        for entity, seen in mailboxes:
            counts[entity].update(seen)
            everyone.update(seen)
    return pl.DataFrame(rows, ["entity", "day", "score"], orient="row")


def measured(truth: pl.DataFrame, scores: pl.DataFrame) -> tuple[float, float, float]:
    both = truth.join(scores, on=["entity", "day"])
    stayed, score = both["stayed"].fill_null(-1).to_numpy(), both["score"].to_numpy()
    taken, first = stayed >= 0, stayed <= 0
    found = np.mean(score[taken] > np.quantile(score[~taken], 0.99))
    return roc_auc_score(taken[first], score[first]), roc_auc_score(taken, score), found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    mail = pl.read_parquet(args.data / "enron/events.parquet")
    mail = mail.filter(pl.len().over("entity") >= 400)
    mail = mail.select("entity", "time", "variable", "peer", day=pl.col("time").dt.date())
    rng, results = np.random.default_rng(args.seed), defaultdict(list)
    for _ in range(ROUNDS):
        events, truth = spliced(mail, rng)
        for given, rows, symbol, attribute in [
            ("times and kinds", events, "variable", []),
            ("and peers", events, "peer", ["peer"]),
            ("times, and peers as kinds", events.with_columns(variable="peer"), "peer", []),
        ]:
            ours = forewarn.novelty(rows.drop("day"), attribute=attribute)
            ours = ours.with_columns(day=pl.col("time").dt.date())
            results[given, "forewarn novelty"].append(measured(truth, ours))
            results[given, "naive Bayes"].append(measured(truth, naive_bayes(rows, symbol)))
    print(f"{mail['entity'].n_unique()} mailboxes, {len(truth):,} days, {ROUNDS} rounds\n")
    print("| Given | Score | AUROC, first day | AUROC, all days | Found at 1% false alarms |")
    print("|---|---|---|---|---|")
    for (given, name), rounds in results.items():
        first, every, found = np.mean(rounds, 0)
        print(f"| {given} | {name} | {first:.3f} | {every:.3f} | {found:.1%} |")


if __name__ == "__main__":
    main()
