"""The HTTP application: routes, middleware, error responses, and the thread that calls `tick`."""

import secrets
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from threading import Event, Thread

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from forewarn.base.errors import ForewarnError
from forewarn.report.page import for_any_reader
from forewarn.service import store
from forewarn.service.engine.failures import log_failure
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store.database import Conflict, NotFound
from forewarn.service.web import (
    accounts,
    api,
    deliveries,
    export,
    feeds,
    models,
    pages,
    performance,
    risk_assessment,
)
from forewarn.service.web.access import LoginNeeded
from forewarn.service.web.gathering import Gatherer
from forewarn.service.web.identity import SESSION_AGE, Authenticator
from forewarn.service.web.proxy import Proxy, ProxyOnly
from forewarn.service.web.telemetry import Metrics, TelemetryMiddleware

_MAX_BODY = 16 * 2**20  # bytes
_TICK = 0.5  # seconds from the end of one tick to the start of the next


def _tick_until(stopped: Event, monitor: Monitor) -> None:
    while not stopped.wait(_TICK):
        try:
            monitor.tick()
            monitor.ticking = True
        except Exception as error:
            if monitor.ticking:
                log_failure("Watching for silence and transitions", error)
            monitor.ticking = False


def create_app(
    monitor: Monitor, token: str, hosts: Sequence[str], *, https: bool, proxy: Proxy | None = None
) -> FastAPI:
    auth = Authenticator(monitor.database, token, proxy.user_header if proxy else None)
    stopped, metrics = Event(), Metrics(monitor)
    ticker = Thread(target=_tick_until, args=(stopped, monitor), name="ticker", daemon=True)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Batches wait their turn here, so that they cannot use up the threads that serve pages.
        app.state.ingesting, app.state.deploying = CapacityLimiter(1), CapacityLimiter(1)
        app.state.gatherer = Gatherer(monitor, app.state.ingesting)
        ticker.start()
        yield
        stopped.set()
        await to_thread.run_sync(ticker.join)
        await to_thread.run_sync(monitor.outbox.stop)
        with closing(monitor.database):
            monitor.audit.write()

    app = FastAPI(
        title="forewarn", summary="The live monitor.", version=version("forewarn"),
        openapi_url=None, lifespan=lifespan,
    )  # fmt: skip
    app.state.monitor, app.state.auth, app.state.metrics = monitor, auth, metrics
    for part in (
        api, feeds, models, risk_assessment, deliveries, performance, export, pages, accounts,
    ):  # fmt: skip
        app.include_router(part.router)
    app.mount("/static", StaticFiles(packages=[("forewarn.service", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.add_exception_handler(LoginNeeded, accounts.to_login)
    for kind in (
        ForewarnError, HTTPException, RequestValidationError, ClientDisconnect,
        sqlite3.OperationalError,
    ):  # fmt: skip
        app.add_exception_handler(kind, _error_response)

    with monitor.database.writing() as db:
        if not (salt := store.setting(db, "salt")):
            store.set_setting(db, "salt", salt := secrets.token_hex(16))
    app.add_middleware(
        SessionMiddleware, secret_key=auth.cookie_key(salt), max_age=SESSION_AGE,
        session_cookie=f"forewarn-{salt[:6]}",  # unique, since a host's ports share cookies
        same_site="lax", https_only=https,
    )  # fmt: skip
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_MAX_BODY)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.add_middleware(TelemetryMiddleware, metrics=metrics)
    if proxy:
        app.add_middleware(ProxyOnly, proxy=proxy)
    return app


def _error_response(request: Request, error: Exception) -> Response:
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
            code = (
                404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422
            )
            message = for_any_reader(str(error))
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api"):
        return pages.page(request, "problem.html", code, message=message)
    return JSONResponse({"detail": message}, code, headers)
