"""Prints the batch tables in docs/benchmarks/monitor.md: `python -m benchmarks.monitor`.

Each entity reports five signs once an hour. The model is fitted here, on entities like them.
"""

import argparse
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

import forewarn

from .suite.inputs import SIGNS
from .suite.serving import Server
from .suite.visiting import BATCH, client_for

TOGETHER = 20  # entities that the rows of a batch come from
ROUND = BATCH // TOGETHER // len(SIGNS)  # hours of each entity in one such batch
ILL = 0.1  # the share of an entity's rounds in which its signs drift
_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"


def illness(entities: int, share: float, rng) -> np.ndarray:
    return (rng.random((entities, 1)) < share) * rng.normal(0, 1.5, (entities, len(SIGNS)))


def readings(entities: np.ndarray, hours: np.ndarray, ill: np.ndarray, rng) -> pl.DataFrame:
    """Through a round, each sign drifts by `ill`, which has a row for each entity."""
    who, hour, sign = (axis.ravel() for axis in np.indices((len(entities), len(hours), len(SIGNS))))
    drift = ill[who, sign] * (hours[hour] % ROUND) / ROUND
    return pl.DataFrame(
        {
            "entity": entities[who],
            "time": hours[hour],
            "variable": pl.Series(SIGNS).gather(sign),
            "value": (80 + 10 * (rng.normal(size=len(who)) + drift)).round(1),
        }
    ).with_columns(
        entity=pl.format("p{}", "entity"), time=datetime(2024, 1, 1) + pl.duration(hours="time")
    )


def fit(path: Path, rng) -> forewarn.Model:
    entities, ill = np.arange(8000), illness(8000, 0.8, rng)
    well = readings(entities, np.arange(2 * ROUND), 0 * ill, rng)
    events = pl.concat([well, readings(entities, np.arange(2 * ROUND, 3 * ROUND), ill, rng)])
    last = events.group_by("entity", maintain_order=True).agg(pl.max("time"))
    worse = rng.logistic(size=len(ill)) < np.abs(ill).sum(1) - 7
    model = forewarn.fit(events, last.with_columns(label=worse.astype(int)), lookback="24h")
    model.save(path)
    return model


def batches(entities: int, hours: int, rng) -> Iterator[bytes]:
    """Round after round of everyone in turn."""
    for hour in range(0, hours, ROUND):
        for group in np.arange(entities).reshape(-1, TOGETHER):
            ill = illness(TOGETHER, ILL, rng)
            yield readings(group, np.arange(hour, hour + ROUND), ill, rng).write_json().encode()


def scattered(entities: int, hour: int, rng) -> Iterator[bytes]:
    """One hour of everyone, with each row of a batch from another entity."""
    rows = readings(np.arange(entities), np.array([hour]), illness(entities, ILL, rng), rng)
    for batch in rows.sort("variable", maintain_order=True).iter_slices(min(BATCH, entities)):
        yield batch.write_json().encode()


class Run:
    """Sends one batch at a time, and after each polls the inbox as another system would."""

    def __init__(self, client: httpx.Client, server: psutil.Process) -> None:
        self.client, self.server = client, server
        self.cursor = self.events = 0
        self.memory: list[float] = []  # MB, after each batch

    def feed(self, name: str, bodies: Iterator[bytes]) -> None:
        spent, delays, before, cpu = 0.0, [], self.events, sum(self.server.cpu_times()[:2])
        for body in bodies:
            key, sent = {"Idempotency-Key": str(self.events)}, time.perf_counter()
            answer = self.client.post("/api/events", content=body, headers=key).raise_for_status()
            self.events += answer.json()["stored"]
            alarms = self.new_alarms()
            took = time.perf_counter() - sent
            spent, delays = spent + took, delays + [took] * alarms
            self.memory.append(self.server.memory_info().rss / 2**20)
        events, cpu = self.events - before, sum(self.server.cpu_times()[:2]) - cpu
        median, slow = np.quantile(delays or [np.nan], [0.5, 0.99])
        print(
            f"| {name} | {events:,} | {events / spent:,.0f} | {events / cpu:,.0f} "
            f"| {len(delays):,} | {median:.2f} s | {slow:.2f} s |",
            flush=True,
        )

    def new_alarms(self) -> int:
        alarms = 0
        while True:
            page = self.client.get(
                "/api/inbox", params={"after": self.cursor, "limit": 1000}
            ).json()
            alarms += sum(item["kind"] == "alarm" for item in page["items"])
            self.cursor = page["cursor"]
            if len(page["items"]) < 1000:
                return alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000, help="a multiple of 20")
    parser.add_argument("--rounds", type=int, default=10, help="of 100 events for each entity")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    entities, hours = options.entities, options.rounds * ROUND
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        model = fit(folder / "model.json", rng)
        print(f"{entities:,} entities, and a model of {len(model.patterns)} patterns.\n")
        print(
            "| Batches of 2,000 rows | Events | Events a second | For each CPU second "
            "| Alarms | Median delay | 99% within |\n|---|--:|--:|--:|--:|--:|--:|"
        )
        with Server(folder / "model.json") as server, client_for(server.address) as client:
            run = Run(client, psutil.Process(server.address.pid))
            run.feed("From 20 entities", batches(entities, hours, rng))
            parts = np.array_split(run.memory, 10)
            later = (
                body for hour in range(hours, hours + 4) for body in scattered(entities, hour, rng)
            )
            run.feed("Scattered: from 2,000 entities", later)
            assert client.get("/api/status").json()["events"] == run.events
            with closing(sqlite3.connect(server.database)) as database:
                [[size]] = database.execute(_SIZE)
    stored = np.cumsum([len(part) for part in parts]) * BATCH
    print("\n| Million events stored |", " | ".join(f"{count / 1e6:g}" for count in stored), "|")
    print("|---|" + "--:|" * len(parts))
    print("| Most memory, MB |", " | ".join(f"{part.max():.0f}" for part in parts), "|")
    print(f"\nThe database takes {size / run.events:.0f} bytes an event.")


if __name__ == "__main__":
    main()
