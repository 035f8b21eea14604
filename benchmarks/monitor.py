"""Feed a real monitor over loopback, and print the table in docs/benchmarks/monitor.md.

Each entity reports five signs once an hour. The model is fitted here, on entities like them.
"""

import argparse
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

import forewarn

SIGNS = ["heart rate", "breathing", "pressure", "temperature", "oxygen"]
BATCH, TOGETHER = 2000, 20  # rows, and the entities that they come from
ROUND = BATCH // TOGETHER // len(SIGNS)  # hours of each entity in one such batch
ILL = 0.1  # the share of an entity's rounds in which its signs drift


def illness(entities: int, share: float, rng) -> np.ndarray:
    return (rng.random((entities, 1)) < share) * rng.normal(0, 1.5, (entities, len(SIGNS)))


def readings(entities: np.ndarray, hours: np.ndarray, ill: np.ndarray, rng) -> pl.DataFrame:
    """Through a round, each sign drifts by `ill`, which has a row for each entity."""
    who, hour, sign = (own.ravel() for own in np.indices((len(entities), len(hours), len(SIGNS))))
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
        for own in np.arange(entities).reshape(-1, TOGETHER):
            ill = illness(TOGETHER, ILL, rng)
            yield readings(own, np.arange(hour, hour + ROUND), ill, rng).write_json().encode()


def scattered(entities: int, hour: int, rng) -> Iterator[bytes]:
    """One hour of everyone, with each row of a batch from another entity."""
    rows = readings(np.arange(entities), np.array([hour]), illness(entities, ILL, rng), rng)
    for batch in rows.sort("variable", maintain_order=True).iter_slices(min(BATCH, entities)):
        yield batch.write_json().encode()


@contextmanager
def monitor(folder: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    token = secrets.token_hex(16)
    options = ["--model", folder / "model.json", "--db", folder / "live.db", "--clock", "feed"]
    # Entities take turns, so each is a round behind the feed without having fallen silent.
    options += ["--silent-after", f"{3 * ROUND}h"]
    server = subprocess.Popen(
        [sys.executable, "-m", "forewarn", "serve", "--port", "0", *map(str, options)],
        env={**os.environ, "FOREWARN_TOKEN": token}, stdout=subprocess.PIPE, text=True,
    )  # fmt: skip
    try:
        url = re.search(r"http://[\d.]+:\d+", server.stdout.readline())[0]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            yield client, psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait()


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
        with monitor(folder) as (client, server):
            run = Run(client, server)
            run.feed("From 20 entities", batches(entities, hours, rng))
            parts = np.array_split(run.memory, 10)
            later = (
                own for hour in range(hours, hours + 4) for own in scattered(entities, hour, rng)
            )
            run.feed("Scattered: from 2,000 entities", later)
            assert client.get("/api/status").json()["events"] == run.events
        size = (folder / "live.db").stat().st_size
    stored = np.cumsum([len(part) for part in parts]) * BATCH
    print("\n| Million events stored |", " | ".join(f"{own / 1e6:g}" for own in stored), "|")
    print("|---|" + "--:|" * len(parts))
    print("| Most memory, MB |", " | ".join(f"{part.max():.0f}" for part in parts), "|")
    print(f"\nThe database takes {size / run.events:.0f} bytes an event, evidence included.")


if __name__ == "__main__":
    main()
