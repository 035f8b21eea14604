"""Changes in measured values: simulated people at home, and a real counter of cyclists.

python benchmarks/changes_values.py DATA [--seed N]      # DATA holds fremont_bridge
"""

import argparse

import polars as pl

import forewarn
from forewarn.simulate import simulate_home

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

STORIES = ["pulse", "fluid", "restless", "fever"]
events, truth = simulate_home(["steady"] * 100 + STORIES * 25, days=728, seed=args.seed)
print(f"| Mode | False a year | {' | '.join(STORIES)} |\n|---|---|{'---|' * len(STORIES)}")
for mode, live, early in [("history", False, False), ("live", True, False), ("early", True, True)]:
    found = forewarn.find_changes(events, live=live, early=early)
    found = found.join(truth.select("entity", "story", began="time"), on="entity")
    days = (pl.col("detected" if live else "time") - pl.col("began")).dt.total_days()
    hits = found.with_columns(days=days).filter(pl.col("days").is_between(0 if live else -14, 56))
    cells = []
    for story in STORIES:
        waits = hits.filter(story=story).group_by("entity").agg(pl.min("days"))["days"].abs()
        cells.append(f"{len(waits)}, {waits.median():.0f} d" if len(waits) else "0")
    print(f"| {mode} | {len(found.filter(story='steady')) / 200:.3f} | {' | '.join(cells)} |")

print(*forewarn.find_changes(f"{args.data}/fremont_bridge/events.parquet")["summary"], sep="\n")
