"""The HTTP API. Docstrings of routes are published in its OpenAPI description."""

from pathlib import Path as File
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from anyio.to_thread import run_sync
from fastapi import APIRouter, Header, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from forewarn.events import write_table
from forewarn.service.engine import grouping
from forewarn.service.engine.decoders import Payload, decode_table
from forewarn.service.engine.rendering import as_json
from forewarn.service.store import audit, entities, inbox, rejected, reviews
from forewarn.service.web.access import PUBLIC, SENDER, TOKEN, CurrentMonitor, CurrentUser

router = APIRouter()

ItemId = Annotated[int, Path(ge=0, lt=2**63)]
Cursor = Annotated[int, Query(ge=0, lt=2**63, description="The `cursor` of the last answer.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Receipt(BaseModel):
    stored: int
    rejected: Annotated[int, Field(description="Rows kept aside, under /api/rejected.")]
    repeated: Annotated[bool, Field(description="An earlier request with this key stored them.")]
    warnings: list[str]


class Items(BaseModel):
    items: list[inbox.Item]
    cursor: int


class Reviews(BaseModel):
    reviews: list[reviews.Review]
    cursor: int


class RejectedRows(BaseModel):
    rows: list[rejected.Rejected]
    cursor: int


class AuditLog(BaseModel):
    entries: list[audit.AuditEntry]
    cursor: int


def table_body(example: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI description of a body that a decoder parses in place of FastAPI."""
    rows = {"schema": {"type": "array", "items": {"type": "object"}}, "example": [example]}
    lines = "\n".join(",".join(map(str, line)) for line in (example, example.values()))
    content = {
        "application/json": rows,
        "text/csv": {"schema": {"type": "string"}, "example": lines},
    }
    return {"requestBody": {"required": True, "content": content}}


async def payload_of(request: Request) -> Payload:
    content, media = await request.body(), request.headers.get("content-type", "")
    if media.startswith("multipart/") or "content-encoding" in request.headers:
        raise HTTPException(415, "Send the rows as the body itself, in plain JSON or CSV.")
    return Payload(content, media)


_EVENT = {"entity": "p7", "time": "2024-03-01T14:30:00", "variable": "platelets", "value": 84}
_STAY = {"entity": "p7", "start": "2024-03-01T09:00:00", "end": "", "ward": "East", "bed": "4"}


@router.post("/api/events", dependencies=SENDER, openapi_extra=table_body(_EVENT))
async def store_events(
    request: Request,
    monitor: CurrentMonitor,
    idempotency_key: Annotated[str | None, Header()] = None,
    bad_rows: Literal["refuse", "keep-aside"] = "refuse",
) -> Receipt:
    """Store all rows or none, or the good ones. Once answered, they and any alarms are on disk."""
    mine = grouping.Request(await payload_of(request), idempotency_key, bad_rows == "keep-aside")
    return Receipt(**await request.app.state.gatherer.answer(mine))


@router.post("/api/stays", dependencies=SENDER, openapi_extra=table_body(_STAY))
async def store_stays(request: Request, monitor: CurrentMonitor) -> dict[str, int]:
    """Admit, move or discharge. A stay is known by its entity and start."""
    payload, limiter = await payload_of(request), request.app.state.ingesting
    return await run_sync(monitor.put_stays, payload, decode_table, limiter=limiter)


@router.get("/api/entities/{entity:path}/risk", dependencies=TOKEN)
def risk(
    entity: str,
    monitor: CurrentMonitor,
    user: CurrentUser,
    at: str | None = None,
    model: str | None = None,
) -> Response:
    """The `risk` and `points`, whether it reaches the `alarm` threshold, is `stale` or is
    `doubtful`, and the `rows` and `patterns` behind it. By default, the first live `model`'s.
    """
    why = monitor.risk(entity, at, user.name, model)
    return Response(as_json(why), media_type="application/json")


@router.delete("/api/entities/{entity:path}", dependencies=TOKEN)
def delete_entity(entity: str, monitor: CurrentMonitor, user: CurrentUser) -> dict[str, Any]:
    """Erase an entity's events, stays, items, reviews and rows kept aside."""
    return monitor.delete(entity, user.name)


@router.get("/api/status", dependencies=TOKEN)
def status(monitor: CurrentMonitor) -> dict[str, Any]:
    """Counts of events, entities and open items, and the monitor's time."""
    return monitor.status()


@router.get("/api/inbox", dependencies=TOKEN)
def poll_inbox(
    monitor: CurrentMonitor, user: CurrentUser, after: Cursor = 0, limit: Limit = 100
) -> Items:
    """Items in the order raised. Polling from each answer's cursor gives every item once."""
    monitor.audit.saw(user.name, "the inbox")
    with monitor.database.reading() as db:
        items = inbox.after(db, monitor.feed.restore, after, limit)
    return Items(items=items, cursor=items[-1].id if items else after)


@router.get("/api/inbox/{item}", dependencies=TOKEN)
def read_item(item: ItemId, monitor: CurrentMonitor, user: CurrentUser) -> inbox.ItemInFull:
    """One item, with its evidence as it stood when raised and every review of it."""
    with monitor.database.reading() as db:
        case = inbox.case(db, monitor.feed.restore, item, monitor.evidence(db, item).facts)
        entity = entities.named(db, case.entity)["id"] if case.entity else None
        monitor.audit.saw(user.name, "an item's data", entity)
    return case


@router.post("/api/inbox/{item}/reviews", dependencies=TOKEN, status_code=201)
def review_item(
    item: ItemId, decision: reviews.Decision, monitor: CurrentMonitor, user: CurrentUser
) -> reviews.Review:
    """Confirm, dismiss, snooze, add a note, or undo the last of these."""
    with monitor.database.writing() as db:
        return reviews.decide(db, item, decision, user.name)


@router.get("/api/reviews", dependencies=TOKEN)
def poll_reviews(
    monitor: CurrentMonitor, user: CurrentUser, after: Cursor = 0, limit: Limit = 100
) -> Reviews:
    """Every decision, in the order made."""
    monitor.audit.saw(user.name, "the decisions")
    with monitor.database.reading() as db:
        made = reviews.after(db, after, limit)
    return Reviews(reviews=made, cursor=made[-1].id if made else after)


@router.get("/api/rejected", dependencies=TOKEN)
def poll_rejected(
    monitor: CurrentMonitor, user: CurrentUser, after: Cursor = 0, limit: Limit = 100
) -> RejectedRows:
    """The rows that were kept aside, with their reasons, in the order received."""
    monitor.audit.saw(user.name, "the rows kept aside")
    with monitor.database.reading() as db:
        rows = rejected.after(db, after, limit)
    return RejectedRows(rows=rows, cursor=rows[-1].id if rows else after)


@router.get("/api/audit", dependencies=TOKEN)
def poll_audit(monitor: CurrentMonitor, after: Cursor = 0, limit: Limit = 100) -> AuditLog:
    """Who saw and decided what."""
    monitor.audit.write()
    with monitor.database.reading() as db:
        entries = audit.after(db, after, limit)
    return AuditLog(entries=entries, cursor=entries[-1].id if entries else after)


@router.get("/api/labels", dependencies=TOKEN)
def labels(
    monitor: CurrentMonitor,
    user: CurrentUser,
    kind: inbox.Kind = "alarm",
    format: Literal["json", "csv"] = "json",
) -> Response:
    """Decisions as a table that `fit` and `evaluate` read: 1 for confirmed, 0 for dismissed."""
    monitor.audit.saw(user.name, "the labels")
    with monitor.database.reading() as db:
        table = reviews.labels(db, kind)
    table = table.with_columns(monitor.feed.no_events.restore(table["time"]))
    if format == "json":
        return Response(as_json(table.to_dicts()), media_type="application/json")
    with TemporaryDirectory() as folder:
        write_table(table, path := File(folder, "labels.csv"))
        saved = {"Content-Disposition": f'attachment; filename="{kind}-labels.csv"'}
        return Response(path.read_bytes(), headers=saved, media_type="text/csv")


@router.get("/health", dependencies=PUBLIC)
async def health(monitor: CurrentMonitor) -> Response:
    """200 while batches can be stored and the monitor keeps watch, and else 503."""
    healthy = monitor.healthy
    return JSONResponse({"status": "ok" if healthy else "failing"}, 200 if healthy else 503)


@router.get("/metrics", dependencies=TOKEN)
def prometheus_metrics(request: Request) -> Response:
    metrics = generate_latest(request.app.state.metrics.registry)
    return Response(metrics, media_type=CONTENT_TYPE_LATEST)
