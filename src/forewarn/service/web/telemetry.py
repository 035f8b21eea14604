"""Metrics and logs. Both name routes and never addresses, which hold entities' names."""

import logging
import sqlite3
import time
import traceback
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forewarn.service.engine.monitor import Monitor

log = logging.getLogger("forewarn.service")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def log_failure(doing: str, error: BaseException) -> None:
    """Where it failed, but not its message, which may quote a patient's data."""
    if isinstance(error, sqlite3.OperationalError):
        log.error(f"{doing} failed: {error}.")
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error(f"{doing} failed with {type(error).__name__}:\n{frames}")


class Metrics(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.registry = monitor, CollectorRegistry()
        self.requests = Counter(
            "forewarn_requests", "Requests answered.", ["route", "status"], registry=self.registry
        )
        self.seconds = Histogram(
            "forewarn_request_seconds", "Time to answer.", ["route"], registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status, scorer = self.monitor.status(), self.monitor.scorer
        gauges = [
            ("events", "Events stored.", status["events"]),
            ("entities", "Entities known.", status["entities"]),
            ("seconds_since_batch", "Since a batch was stored.", status["seconds_since_batch"]),
            ("cache_bytes", "Held in entities' windows.", scorer.cache.bytes if scorer else None),
        ]
        for name, meaning, value in gauges:
            if value is not None:
                yield GaugeMetricFamily(f"forewarn_{name}", meaning, value)
        waiting = GaugeMetricFamily("forewarn_open_items", "Awaiting review.", labels=["kind"])
        for kind, count in status["open"].items():
            waiting.add_metric([kind], count)
        yield waiting


class Observed:
    """The outermost layer: it counts each answer, and gives it the headers that guard a page."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            await self.app(scope, receive, guarded)
        except Exception as error:
            log_failure("A request", error)
            if not status:
                detail = {"detail": "The monitor failed. Its log says where."}
                await JSONResponse(detail, 500)(scope, receive, guarded)
        route = getattr(scope.get("route"), "path_format", "other")
        self.metrics.requests.labels(route, status).inc()
        self.metrics.seconds.labels(route).observe(time.perf_counter() - started)
        # Only the feed's refusals are logged, so that a stranger cannot fill the log.
        if status >= 400 and status not in (401, 404, 405, 429) and route.startswith("/api"):
            log.warning(f"{scope['method']} {route} was answered with {status}.")
