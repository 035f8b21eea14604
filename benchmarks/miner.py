"""Prints the miner's table in docs/benchmarks/speed.md: `python benchmarks/miner.py DIR`.

DIR is as for risk_accuracy.py. The yardstick is the same backward search written plainly: compiled,
on one thread, with every match listed and every earlier interval tried.
"""

import logging
import sys
import timeit
from functools import partial
from pathlib import Path

import numba
import numpy as np
import polars as pl

import forewarn

# Gap, support and size. The gap is in minutes for the stays, and in days for hepatitis.
STAYS = [(240, 1 / 16, 4), (720, 1 / 8, 3), (60, 1 / 64, 6)]
HEPATITIS = [(30, 1 / 2, 4), (30, 1 / 4, 4)]


def banded(events):
    """Readings as runs of five bands, so that both miners start from the same intervals."""
    keys = ["entity", "variable"]
    readings = events.drop_nulls().group_by(*keys, "time").agg(pl.col("value").median())
    cuts = [pl.col("value").quantile(share).over("variable") for share in (0.1, 0.25, 0.75, 0.9)]
    bands = readings.with_columns(
        value="b" + pl.sum_horizontal(pl.col("value") >= cut for cut in cuts).cast(pl.String)
    )
    runs = bands.sort(*keys, "time").with_columns(run=pl.struct(*keys, "value").rle_id())
    return (
        runs.group_by("run")
        .agg(pl.col(*keys, "value", "time").first(), end=pl.col("time").last())
        .drop("run")
    )


def joined(events):
    """A state's rows that overlap as one interval, which is how forewarn reads them."""
    keys = ["entity", "variable"]
    apart = (pl.col("time") > pl.col("end").cum_max().shift()).fill_null(True)
    runs = events.sort(*keys, "time").group_by(*keys, run=apart.cum_sum().over(keys))
    return runs.agg(pl.col("time").min(), pl.col("end").max()).drop("run").sort("entity", "time")


@numba.njit
def extensions(matches, rows, labels, floors, gap, states, needs_matches):
    """How many extensions are frequent and, if needed, the matches of each. Heads come first."""
    owner, state, start, end = rows
    size = matches.shape[1]
    counts, counted = np.zeros((states * (size + 1), 2), np.int32), np.full(states * (size + 1), -1)
    found = [(0, 0, 0) for _ in range(0)]
    for number, match in enumerate(matches):
        head = match[0]
        new = head - 1
        while new >= 0 and owner[new] == owner[head]:
            if end[new] >= start[head] - gap:
                overlaps = 0
                while overlaps < size and start[match[overlaps]] <= end[new]:
                    overlaps += 1
                key = overlaps * states + state[new]
                counts[key, labels[owner[head]]] += counted[key] != owner[head]
                counted[key] = owner[head]
                if needs_matches:
                    found.append((key, number, new))
            new -= 1
    frequent = (counts[:, 0] >= floors[0]) | (counts[:, 1] >= floors[1])
    sizes = np.zeros(len(frequent), np.int64)
    for key, _, _ in found:
        sizes[key] += frequent[key]
    place = np.cumsum(sizes) - sizes
    longer = np.empty((sizes.sum(), size + 1), np.int32)
    for key, number, new in found:
        if frequent[key]:
            longer[place[key], 0] = new
            for column in range(size):
                longer[place[key], column + 1] = matches[number, column]
            place[key] += 1
    return frequent.sum(), [
        longer[place[key] - sizes[key] : place[key]] for key in np.flatnonzero(sizes)
    ]


def plain(intervals, labels, gap, support, size):
    table = intervals.join(labels.rename({"time": "now"}).with_row_index("owner"), on="entity")
    table = table.sort("owner", "time", "end", "variable").with_columns(
        state=pl.struct(pl.col("^(variable|value)$")).rank("dense") - 1,
        recent=pl.struct("owner", "variable").is_last_distinct()
        | (pl.col("end") >= pl.col("now") - gap),
    )
    rows = tuple(
        table[name].cast(pl.Int32).to_numpy() for name in ("owner", "state", "time", "end")
    )
    classes = labels["label"].to_numpy()
    floors, waiting = support * np.bincount(classes), []
    for own in table.with_row_index().filter("recent").partition_by("state"):
        if (np.bincount(classes[own["owner"].unique()], minlength=2) >= floors).any():
            waiting.append(own["index"].to_numpy().astype(np.int32)[:, None])
    total, states = len(waiting), table["state"].max() + 1
    while waiting:
        matches = waiting.pop()
        count, longer = extensions(
            matches, rows, classes, floors, gap, states, matches.shape[1] + 1 < size
        )
        total, waiting = total + count, waiting + longer
    return total


def ours(intervals, labels, gap, support, size):
    options = {"max_gap": gap, "min_support": support, "max_size": size}
    return len(forewarn.mine(intervals, labels, keep="frequent", **options))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(
        "| Data | Gap | Support | Size | Patterns | forewarn | Plain | Ratio |\n" + "|---" * 8 + "|"
    )
    for name, prepared, searches in [
        ("physionet2012/test", banded, STAYS),
        ("hepatitis", joined, HEPATITIS),
    ]:
        events, labels = (
            pl.read_parquet(Path(sys.argv[1], name, f"{table}.parquet"))
            for table in ("events", "labels")
        )
        intervals = prepared(events)
        for gap, support, size in searches:
            jobs = [
                partial(miner, intervals, labels, gap, support, size) for miner in (ours, plain)
            ]
            count, expected = (job() for job in jobs)
            assert count == expected, (count, expected)
            fast, slow = (1000 * min(timeit.repeat(job, number=1, repeat=3)) for job in jobs)
            times = f"{fast:,.0f} ms | {slow:,.0f} ms | {slow / fast:.1f}"
            print(f"| {name} | {gap} | {support:.1%} | {size} | {count:,} | {times} |", flush=True)
