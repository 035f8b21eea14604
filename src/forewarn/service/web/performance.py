"""Outcomes, and how well each model foresaw them. Docstrings of routes are published."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import polars as pl
from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from forewarn.risk.summary import metric_words
from forewarn.service.engine import outcomes
from forewarn.service.engine.performance import Estimate, Report
from forewarn.service.engine.reporter import Reporter
from forewarn.service.web import pages
from forewarn.service.web.access import SENDER, TOKEN, VIEWER, CurrentMonitor, CurrentUser
from forewarn.service.web.api import payload_of, table_body
from forewarn.service.web.performance_plots import Plots

_PROGRAM_WAITS, _PAGE_WAITS = 50, 3  # seconds


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.reporter, app.state.plots = Reporter(app.state.monitor), Plots()
    # So that those who wait for a report cannot use up the threads that serve the ward's pages.
    app.state.reporting, app.state.showing = CapacityLimiter(2), CapacityLimiter(2)
    yield


router = APIRouter(lifespan=_lifespan)

Name = Annotated[
    str | None, Query(max_length=500, description="Such as sepsis. By default, the live model's.")
]
_BODY = table_body({"entity": "p7", "time": "2024-03-04T21:10:00"})


class OutcomesStored(BaseModel):
    stored: int
    repeated: Annotated[int, Field(description="Those that were there already.")]
    warnings: list[str]


class OutcomesWithdrawn(BaseModel):
    withdrawn: int
    not_found: int
    warnings: list[str]


@router.post("/api/outcomes", dependencies=SENDER, openapi_extra=_BODY)
async def store_outcomes(
    request: Request, monitor: CurrentMonitor, outcome: Name = None
) -> OutcomesStored:
    """Who had an outcome, and when. All are stored or none, and sending one again is harmless."""
    payload, limiter = await payload_of(request), request.app.state.ingesting
    done = await run_sync(outcomes.receive, monitor, payload, outcome, limiter=limiter)
    return OutcomesStored(**done)


@router.post("/api/outcomes/withdraw", dependencies=SENDER, openapi_extra=_BODY)
async def withdraw_outcomes(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, outcome: Name = None
) -> OutcomesWithdrawn:
    """Take back outcomes that were sent in error, each by its entity and time."""
    payload, limiter = await payload_of(request), request.app.state.ingesting
    done = await run_sync(outcomes.withdraw, monitor, payload, outcome, user.name, limiter=limiter)
    return OutcomesWithdrawn(**done)


@router.put("/api/models/{name}/outcome", dependencies=TOKEN)
def set_outcome(
    name: str, monitor: CurrentMonitor, user: CurrentUser, outcome: Name = None,
    horizon: Annotated[str | None, Query(max_length=50, description="Such as 6h.")] = None,
) -> dict[str, Any]:  # fmt: skip
    """Say what every version of this model is judged on. What is left out takes its default."""
    target = outcomes.set_target(monitor, name, outcome, horizon, user.name)
    return {"outcome": target.outcome, "horizon": monitor.likely_clock.words(target.horizon)}


@router.get("/api/performance", dependencies=TOKEN)
async def performance(
    request: Request, monitor: CurrentMonitor, user: CurrentUser,
    fresh: Annotated[bool, Query(description="Work it out anew, whatever its age.")] = False,
) -> Report:  # fmt: skip
    """For each outcome, how each version of each model has done, in all and over time."""
    reporter: Reporter = request.app.state.reporter

    def answer() -> Report:
        reporter.refresh(_PROGRAM_WAITS, force=fresh)
        if reporter.working:
            raise HTTPException(
                503,
                "The figures are being worked out. Ask again, without fresh.",
                {"Retry-After": "10"},
            )
        if reporter.failed or not reporter.latest:
            raise HTTPException(500, "The figures could not be worked out. The log says where.")
        monitor.audit.saw(user.name, "the models' performance")
        return reporter.with_names(reporter.latest)

    return await run_sync(answer, limiter=request.app.state.reporting)


@router.get("/performance", dependencies=VIEWER, include_in_schema=False)
async def performance_page(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, model: int | None = None,
    number: pages.PageNumber = 1,
) -> Response:  # fmt: skip
    """With a `model`, the whole list of what it missed."""
    reporter: Reporter = request.app.state.reporter

    def answer() -> Response:
        reporter.refresh(0 if reporter.working else _PAGE_WAITS)
        monitor.audit.saw(user.name, "the models' performance")
        latest = reporter.latest
        return pages.page(
            request, "performance.html", report=latest,
            plots=request.app.state.plots.of(latest) if latest and model is None else {},
            reporter=reporter, listed=model, number=number, figure=figure,
        )  # fmt: skip

    return await run_sync(answer, limiter=request.app.state.showing)


def figure(metrics: dict[str, Estimate], start: str) -> tuple[str, str, str] | None:
    """The first metric whose name begins so: that name, and its value and interval in words."""
    for name, found in metrics.items():
        if name.startswith(start) and found.value is not None:
            row = pl.DataFrame([{"group": "", "metric": name, **dict(found)}])
            return name, *metric_words(row)[""][name]
    return None
