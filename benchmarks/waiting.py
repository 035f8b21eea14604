"""How long feeds and people wait for the monitor: `python -m benchmarks.waiting [PART...]`."""

import socket
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil
from hl7.client import MLLPClient

import forewarn

from .suite.inputs import DAY, START, ward
from .suite.serving import Server
from .suite.visiting import client_for

CLIENTS, LARGEST_BATCH, DAYS = 8, 199_000, (20, 85)


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def rate(send: Callable[[str], object], bodies: Sequence[str], clients: int) -> float:
    with ThreadPoolExecutor(clients) as pool:
        started = time.perf_counter()
        list(pool.map(send, bodies))
        return len(bodies) / (time.perf_counter() - started)


def as_fhir(reading: dict) -> dict:
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": {"text": reading["variable"]},
        "subject": {"reference": f"Patient/{reading['entity']}"},
        "effectiveDateTime": f"{reading['time'].isoformat()}Z",
        "valueQuantity": {"value": reading["value"]},
    }


def as_hl7(number: int, reading: dict) -> str:
    stamp = f"{reading['time']:%Y%m%d%H%M%S}+0000"
    return (
        f"MSH|^~\\&|LAB|H|FOREWARN|H|{stamp}||ORU^R01|{number}|P|2.5.1\r"
        f"PID|1||{reading['entity']}\rOBR|1\r"
        f"OBX|1|NM|{reading['variable']}||{reading['value']}||||||F|||{stamp}\r"
    )


def one_row(model: Path) -> None:
    """300 patients, whose readings come in order of time. Each way of sending has a part."""
    readings = ward(300, hours=4, over=0).events.sort("time")
    readings = readings.with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    many, lone, fhir, posted, framed = (readings[n : n + 1000] for n in range(0, 5000, 1000))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Server(model, "--mllp-port", str(port)) as server, client_for(server.address) as client:
        for rows, clients in [(many, CLIENTS), (lone, 1)]:
            bodies = [each.write_json() for each in rows.iter_slices(1)]
            stored = rate(lambda body: client.post("/api/events", content=body), bodies, clients)
            answered = rate(lambda _: client.get("/health"), bodies, clients)
            share = f"{stored / answered:.0%} of `/health`'s rate"
            row(f"One JSON row a request, {clients} at a time", f"{stored:.0f} a second, {share}")
        naive = pl.col("time").dt.replace_time_zone(None)
        resources = list(map(as_fhir, fhir.with_columns(naive).to_dicts()))
        stored = rate(lambda body: client.post("/api/fhir", json=body), resources, 1)
        row("One FHIR Observation a request, 1 at a time", f"{stored:.0f} a second")
        messages = [as_hl7(*each) for each in enumerate(pl.concat([posted, framed]).to_dicts())]
        stored = rate(lambda body: client.post("/api/hl7", content=body), messages[:1000], 1)
        row("One HL7 result a request, 1 at a time", f"{stored:.0f} a second")
        with MLLPClient("127.0.0.1", port) as connection:
            stored = rate(connection.send_message, messages[1000:], 1)
        row("The same over MLLP", f"{stored:.0f} a second")
        assert client.get("/api/status").json()["events"] == 5000


def review(model: Path) -> None:
    short = pl.col("entity").str.tail(3), pl.col("time").dt.to_string("%F %R")  # to fit in 16 MB
    events = ward(800, over=0).events.with_columns(short)
    first, batch = events[:20_000].write_json(), events[20_000:].head(LARGEST_BATCH).write_json()
    with (
        Server(model) as server,
        client_for(server.address) as feed,
        client_for(server.address) as reviewer,
        ThreadPoolExecutor(1) as pool,
    ):
        feed.post("/api/events", content=first)
        item = reviewer.get("/api/inbox").json()["items"][0]["id"]
        started, waits = time.perf_counter(), []
        sending = pool.submit(feed.post, "/api/events", content=batch)
        while not sending.done():
            asked, note = time.perf_counter(), {"reviewer": "R", "decision": "note", "note": "."}
            reviewer.post(f"/api/inbox/{item}/reviews", json=note)
            waits.append(time.perf_counter() - asked)
            time.sleep(0.02)
        took = time.perf_counter() - started
        assert sending.result().json()["stored"] == LARGEST_BATCH
    row(
        f"A review during a batch of {LARGEST_BATCH:,} rows, which takes {took:.1f} s",
        f"{max(waits):.2f} s at most, and {np.median(waits):.2f} s as a rule",
    )


def machine(model: Path) -> None:
    """A machine with a reading each second, and none of the model's variables."""
    rng = np.random.default_rng(0)
    with Server(model) as server, client_for(server.address) as client:
        process = psutil.Process(server.address.pid)
        for day in range(max(DAYS)):
            times = pl.datetime_range(
                begin := START + timedelta(day),
                begin + timedelta(1),
                "1s",
                closed="left",
                eager=True,
            )
            rows = {"entity": "pump", "time": times, "variable": "flow"}
            readings = pl.DataFrame(rows | {"value": rng.normal(50, 5, DAY).round(1)})
            body = readings.write_csv(datetime_format="%F %T")
            client.post("/api/events", content=body, headers={"Content-Type": "text/csv"})
            if day + 1 in DAYS:
                first, again = (_seconds(client, "/entity?name=pump") for _ in range(2))
                memory = f"the monitor holds {process.memory_info().rss / 2**20:,.0f} MB"
                row(
                    f"The page of a machine with {day + 1} days at 1 Hz",
                    f"{first:.2f} s, and {again:.2f} s to refresh; {memory}",
                )


def _seconds(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        forewarn.fit(*ward(1000)).save(model := Path(folder, "model.json"))
        print("| Work | Measured |\n|---|---|")
        for part in (one_row, review, machine):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(model)


if __name__ == "__main__":
    main()
