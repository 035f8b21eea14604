"""The HTTP application: routes, guards, errors, and the thread that keeps time."""

import secrets
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from forewarn.base.errors import ForewarnError
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store.database import Conflict, NotFound, set_setting, setting
from forewarn.service.web import api, pages
from forewarn.service.web.access import Gate, LoginNeeded, needs_token
from forewarn.service.web.telemetry import Metrics, Observed, log_failure

LARGEST_BODY = 16 * 2**20  # bytes
_LOGIN_LASTS = 12 * 3600  # seconds: a shift
_CODES: dict[type, int] = {NotFound: 404, Conflict: 409}
_TICK = 0.5  # seconds between the end of one and the start of the next


class Ticker(Thread):
    def __init__(self, monitor: Monitor) -> None:
        super().__init__(name="ticker", daemon=True)
        self.monitor, self.stopped = monitor, Event()

    def run(self) -> None:
        while not self.stopped.wait(_TICK):
            try:
                self.monitor.tick()
                self.monitor.watching = True
            except Exception as error:
                if self.monitor.watching:
                    log_failure("Watching for silence and transitions", error)
                self.monitor.watching = False


def create_app(monitor: Monitor, gate: Gate, hosts: Sequence[str], *, https: bool) -> FastAPI:
    ticker, metrics = Ticker(monitor), Metrics(monitor)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Batches queue here, and not in the threads that serve pages.
        app.state.ingesting = CapacityLimiter(1)
        ticker.start()
        yield
        ticker.stopped.set()
        await to_thread.run_sync(ticker.join)
        monitor.close()

    app = FastAPI(
        title="forewarn", summary="The live monitor.", version=version("forewarn"),
        openapi_url=None, lifespan=lifespan,
    )  # fmt: skip
    app.state.monitor, app.state.gate = monitor, gate

    @app.get("/health")
    async def health() -> Response:
        """200 while batches can be stored and the monitor keeps watch, and else 503."""
        well = monitor.healthy
        return JSONResponse({"status": "ok" if well else "failing"}, 200 if well else 503)

    @app.get("/metrics", dependencies=[Depends(needs_token)])
    def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    for router in (api.router, pages.entrance, pages.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("forewarn.service", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.add_exception_handler(LoginNeeded, pages.to_login)
    for kind in (
        ForewarnError, HTTPException, RequestValidationError, ClientDisconnect,
        sqlite3.OperationalError,
    ):  # fmt: skip
        app.add_exception_handler(kind, _refusal)

    salt = _salt(monitor)
    app.add_middleware(
        SessionMiddleware, secret_key=gate.cookie_key(salt), max_age=_LOGIN_LASTS,
        session_cookie=f"forewarn-{salt[:6]}",  # a host's ports share cookies
        same_site="lax", https_only=https,
    )  # fmt: skip
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_BODY)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.add_middleware(Observed, metrics=metrics)
    return app


def _salt(monitor: Monitor) -> str:
    with monitor.database.writing() as db:
        if not (salt := setting(db, "salt")):
            set_setting(db, "salt", salt := secrets.token_hex(16))
    return salt


def _refusal(request: Request, error: Exception) -> Response:
    """One message: as JSON for programs, and as a page for people."""
    headers = None
    match error:
        case HTTPException():
            code, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            first = error.errors()[0]
            code, message = 422, f"{first['loc'][-1]}: {first['msg']}."
        case sqlite3.OperationalError():
            log_failure("The database", error)
            code = 507 if error.sqlite_errorcode == sqlite3.SQLITE_FULL else 503
            message = f"The database failed: {error}. Check its disk, then send this again."
        case _:
            code = _CODES.get(type(error), 422)
            message = str(error)
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api"):
        return pages.page(request, "problem.html", code, message=message)
    return JSONResponse({"detail": message}, code, headers)
