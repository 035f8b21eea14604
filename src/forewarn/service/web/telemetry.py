"""Metrics and logs. Both name route templates and never URLs, which hold entities' names."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forewarn.service.engine.failures import log, log_failure
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store import outbox

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OF_RECEIVERS: list[tuple[type[GaugeMetricFamily | CounterMetricFamily], str, str]] = [
    (GaugeMetricFamily, "failing", "1 while notifications do not get through."),
    (GaugeMetricFamily, "waiting", "Notifications that are owed."),
    (CounterMetricFamily, "delivered", "Notifications that were taken."),
    (CounterMetricFamily, "failures", "Attempts that failed."),
]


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

    def collect(self) -> Iterator[Metric]:
        status, models = self.monitor.status(), self.monitor.models.running
        cached = sum(each.cache.bytes for each in models) if models else None
        gauges = [
            ("events", "Events stored.", status["events"]),
            ("entities", "Entities known.", status["entities"]),
            ("seconds_since_batch", "Since a batch was stored.", status["seconds_since_batch"]),
            ("seconds_without_data", "Since the newest row.", status["seconds_without_data"]),
            ("rejected_rows", "Kept aside.", status["rejected"]),
            ("failing_models", "Shadows that fail to score.", len(status["failing_models"])),
            ("cache_bytes", "Held in entities' windows.", cached),
        ]
        for name, meaning, value in gauges:
            if value is not None:
                yield GaugeMetricFamily(f"forewarn_{name}", meaning, value)
        waiting = GaugeMetricFamily("forewarn_open_items", "Awaiting review.", labels=["kind"])
        for kind, count in status["open"].items():
            waiting.add_metric([kind], count)
        yield waiting
        yield from self._deliveries()

    def _deliveries(self) -> Iterator[Metric]:
        with self.monitor.database.reading() as db:
            receivers = outbox.receivers(db)
        for family, name, meaning in _OF_RECEIVERS:
            metric = family(f"forewarn_webhook_{name}", meaning, labels=["receiver", "origin"])
            for receiver in receivers:
                metric.add_metric([str(receiver.id), receiver.origin], getattr(receiver, name))
            yield metric


class TelemetryMiddleware:
    """Counts and times responses. As the outermost layer, it also adds the security headers."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        try:
            await self.app(scope, receive, send_with_headers)
        except Exception as error:
            log_failure("A request", error)
            if not status:
                detail = {"detail": "The monitor failed. Its log says where."}
                await JSONResponse(detail, 500)(scope, receive, send_with_headers)
        route = getattr(scope.get("route"), "path_format", "other")
        self.metrics.requests.labels(route, status).inc()
        self.metrics.seconds.labels(route).observe(time.perf_counter() - started)
        # Errors that need no token are not logged, so that a stranger cannot fill the log.
        if status >= 400 and status not in (401, 404, 405, 429) and route.startswith("/api"):
            log.warning(f"{scope['method']} {route} was answered with {status}.")
