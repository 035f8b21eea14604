"""Feeding stored events to a monitor, each when it became known, at a chosen speed."""

import json
import ssl
import time
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple

import httpx
import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS
from forewarn.base.errors import DataError, OptionError
from forewarn.base.progress import advance, log
from forewarn.events import Events, known_at
from forewarn.service.engine.rendering import as_json

_MAX_ROWS = 2000  # rows at most
_INTERVAL = 0.25  # seconds between batches, while there are rows to send
_RETRY_FOR = 30  # seconds to wait for a monitor that is restarting
_COLUMNS = ("entity", "time", "variable", "value", "text", "end", "available", "utc_offset")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Sent(NamedTuple):
    events: int
    repeated: int  # of those, stored by an earlier replay
    rejected: int  # of those, kept aside when they came


class MonitorClient:
    def __init__(self, url: str, token: str) -> None:
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme != "https" and (parsed.scheme != "http" or parsed.host not in _LOOPBACK):
            raise OptionError(
                f"`to=` is {url!r}. Give an address such as http://127.0.0.1:8000, or one with "
                "https:// for another machine."
            )
        self.url, self._warned = url, False
        self._http = httpx.Client(
            base_url=url, headers={b"Authorization": f"Bearer {token}".encode()}, timeout=120,
            trust_env=parsed.scheme == "https", verify=ssl.create_default_context(),
        )  # fmt: skip

    def call(self, method: str, path: str, retry_for: float, **request: Any) -> dict[str, Any]:
        give_up = time.monotonic() + retry_for
        while True:
            try:
                answer = self._http.request(method, path, **request)
                if answer.is_success:
                    return answer.json()
                if answer.status_code == 403 and method == "GET":  # a sender's token reads nothing
                    return {}
                transient, problem = answer.status_code in (429, 502, 503, 507), _reason(answer)
            except (httpx.TransportError, json.JSONDecodeError) as error:
                transient, problem = True, f"no monitor answers ({error}). Start forewarn serve."
            if not transient or time.monotonic() > give_up:
                raise DataError(f"{self.url}: {problem}")
            time.sleep(1)

    def post(self, path: str, rows: pl.DataFrame, key: str = "") -> dict[str, Any]:
        content = as_json(rows.to_dicts())
        key = sha256(key.encode() + content).hexdigest()
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        answer = self.call("POST", path, _RETRY_FOR, content=content, headers=headers)
        if answer.get("warnings") and not self._warned:
            log.warning(" ".join(answer["warnings"]))
            self._warned = True
        return answer


def _reason(answer: httpx.Response) -> str:
    if answer.status_code == 401:
        return "the token was refused. Set FOREWARN_TOKEN to the monitor's."
    is_json = answer.headers.get("content-type") == "application/json"
    return answer.json().get("detail", "") if is_json else answer.reason_phrase


def replay(
    events: Events,
    client: MonitorClient,
    speed: float | None,
    stays: pl.DataFrame | None = None,
    *,
    paced_from: int | None = None,
) -> Sent:
    """`speed` is seconds of the data in each second; None is as fast as the monitor takes them.

    Rows known before `paced_from` go at once.
    """
    if client.call("GET", "/api/status", 0).get("clock") == "wall":
        log.warning(
            'The monitor goes by the wall clock. For old data, start it with `clock="feed"`.'
        )
    rows, known = _in_order(events)
    updates, update_times = _stay_updates(stays, events)
    # Where the unit of time is unknown, each counts as a second.
    pace = speed and speed * TICKS / float(events.clock.seconds or 1)
    origin = int(known[0]) if paced_from is None else paced_from
    begun, repeated, rejected, done = None, 0, 0, 0
    for batch in _batches(known, origin, pace):
        until = int(known[batch.stop - 1])
        if pace and until >= origin:
            begun = begun or time.monotonic()
            time.sleep(max(0, begun + (until - origin) / pace - time.monotonic()))
        due = int(update_times.searchsorted(until, "right"))
        if due > done:
            client.post("/api/stays", updates[done:due])
        done = due
        answer = client.post("/api/events", rows[batch], f"{batch.start}")
        repeated += answer["stored"] * answer["repeated"]
        rejected += answer["rejected"]
        advance("Replaying", batch.stop, len(known))
    if done < len(update_times):
        client.post("/api/stays", updates[done:])
    return Sent(len(known), repeated, rejected)


def _in_order(events: Events) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows to send, and when each became known. A fixed fact goes with its entity's first."""
    known = known_at(events.rows)
    known = known.fill_null(known.min().over("entity")).fill_null(known.min()).fill_null(0)
    rows = events.rows.with_columns(_known=known).sort("_known", maintain_order=True)
    frame = replace(events, rows=rows).to_frame()
    filled = [name for name in _COLUMNS[4:] if name in frame and frame[name].count()]
    return frame.select(*_COLUMNS[:4], *filled), rows["_known"].to_numpy()


def _stay_updates(stays: pl.DataFrame | None, events: Events) -> tuple[pl.DataFrame, np.ndarray]:
    """Each stay twice, open at its start and closed at its end, and the time to send each row."""
    if stays is None:
        return pl.DataFrame(), np.empty(0, np.int64)
    opened = stays.with_columns(end=pl.lit(None, pl.Int64), at="start")
    updates = pl.concat([opened, stays.drop_nulls("end").with_columns(at="end")]).sort("at")
    times = [events.restore(updates[name]) for name in ("start", "end")]
    return updates.with_columns(times).drop("at"), updates["at"].to_numpy()


def _batches(known: np.ndarray, origin: int, pace: float | None) -> Iterator[slice]:
    """Batches depend on the data and the speed alone, so a second run sends the same keys."""
    start = 0
    while start < len(known):
        until = min(int(known[start] + pace * _INTERVAL), FOREVER) if pace else FOREVER
        if known[start] < origin:
            until = origin - 1
        stop = min(int(known.searchsorted(until, "right")), start + _MAX_ROWS)
        yield slice(start, max(stop, start + 1))
        start = max(stop, start + 1)
