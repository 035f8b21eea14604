"""The default detector on real logs: quiet once weeks are shuffled, and loud at a lockdown.

python benchmarks/changes_real.py DATA [--seed N]      # DATA holds enron and edinburgh_bikes
"""

import argparse
from datetime import date
from itertools import product

import numpy as np
import polars as pl

import forewarn

ROUNDS, DAY = 5, pl.col("time").dt.date()

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()


def busy(name: str, first: date, last: date, events: int) -> pl.DataFrame:
    log = pl.read_parquet(f"{args.data}/{name}/events.parquet").filter(DAY.is_between(first, last))
    return log.filter(pl.len().over("entity") >= events)


monday, rng = date(2000, 1, 3), np.random.default_rng(args.seed)
mail = busy("enron", monday, date(2001, 12, 30), 400)
week = ((mail["time"].dt.date() - monday).dt.total_days() // 7).to_numpy()
box, boxes = mail["entity"].rank("dense").to_numpy() - 1, mail["entity"].n_unique()
found = dict.fromkeys(product([(), ("peer",)], [False, True]), 0)
for _ in range(ROUNDS):
    moved = rng.random((boxes, 104)).argsort(1)[box, week] - week
    shuffled = mail.with_columns(pl.col("time") + pl.duration(weeks=pl.Series(moved)))
    for attribute, live in found:
        changes = forewarn.find_changes(shuffled, attribute=attribute, live=live)
        found[attribute, live] += len(changes)
for (attribute, live), count in found.items():
    rate = count / (2 * boxes * ROUNDS)
    print(f"{boxes} shuffled mailboxes, {attribute=}, {live=}: {rate:.3f} a year")

bikes = busy("edinburgh_bikes", date(2019, 9, 2), date(2020, 4, 29), 1000)
alarms, stations = forewarn.find_changes(bikes, live=True), bikes["entity"].n_unique()
for first, last in [(date(2020, 2, 3), date(2020, 3, 9)), (date(2020, 3, 23), date(2020, 4, 27))]:
    raised = alarms.filter(pl.col("detected").dt.date().is_between(first, last))["entity"]
    print(f"{raised.n_unique() / stations:.0%} of {stations} stations alarm from {first} to {last}")
