"""What a feed and a reviewer ask of the monitor, timed."""

import time
from collections.abc import Callable
from functools import partial

import httpx
import polars as pl
import psutil  # type: ignore[import-untyped]

from .serving import Address

BATCH = 2000  # rows
_REPEATS = 20  # of each request that only reads


def client_for(address: Address) -> httpx.Client:
    return httpx.Client(
        base_url=address.url, timeout=120, trust_env=False,
        headers={"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"},
        event_hooks={"response": [httpx.Response.raise_for_status]},
    )  # fmt: skip


def timed_visit(address: Address, events: pl.DataFrame) -> dict[str, tuple[float, float]]:
    """Wall seconds and the server's CPU seconds: for all the batches, or for one request."""
    server, entity = psutil.Process(address.pid), events["entity"][0]

    def timed(work: Callable[[], object], repeats: int = 1) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
        for _ in range(repeats):
            work()
        return (time.perf_counter() - wall) / repeats, (sum(server.cpu_times()[:2]) - cpu) / repeats

    with client_for(address) as client:

        def ingest(rows: pl.DataFrame) -> tuple[float, float]:
            bodies = [own.write_json() for own in rows.iter_slices(BATCH)]
            return timed(lambda: [client.post("/api/events", content=body) for body in bodies])

        late = pl.col("time") > pl.col("time").quantile(0.9)
        costs = {
            "ingest nine tenths, entity by entity": ingest(events.filter(~late)),
            "ingest the last tenth, in order of time": ingest(events.filter(late).sort("time")),
        }
        assert client.get("/api/status").json()["events"] == len(events)
        paths = {
            "risk": f"/api/entities/{entity}/risk",
            "inbox page": "/",
            "ward page": "/ward",
            "entity page": f"/entity?name={entity}",
        }
        for name, path in paths.items():
            client.get(path)  # loads its template
            costs[name] = timed(partial(client.get, path), _REPEATS)
    return costs
