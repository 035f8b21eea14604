"""The calls that other systems make."""

from pathlib import Path as File
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field

from forewarn.events import write_table
from forewarn.events.batch import Format
from forewarn.service.engine import inbox
from forewarn.service.engine.clock import as_json
from forewarn.service.web.access import TheMonitor, needs_token

router = APIRouter(prefix="/api", dependencies=[Depends(needs_token)])

ItemId = Annotated[int, Path(ge=0, lt=2**63)]
Cursor = Annotated[int, Query(ge=0, lt=2**63, description="The `cursor` of the last answer.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Stored(BaseModel):
    stored: int
    repeated: Annotated[bool, Field(description="An earlier request with this key stored them.")]
    warnings: list[str]


class Items(BaseModel):
    items: list[inbox.Item]
    cursor: int


class Reviews(BaseModel):
    reviews: list[inbox.Review]
    cursor: int


def _table_body(example: dict[str, Any]) -> dict[str, Any]:
    """Bodies are read as tables are, so FastAPI cannot describe them by itself."""
    rows = {"schema": {"type": "array", "items": {"type": "object"}}, "example": [example]}
    lines = "\n".join(",".join(map(str, line)) for line in (example, example.values()))
    content = {
        "application/json": rows,
        "text/csv": {"schema": {"type": "string"}, "example": lines},
    }
    return {"requestBody": {"required": True, "content": content}}


def _format(request: Request, content: bytes) -> Format:
    media = request.headers.get("content-type", "")
    if media.startswith("multipart/") or "content-encoding" in request.headers:
        raise HTTPException(415, "Send the rows as the body itself, in plain JSON or CSV.")
    if media.startswith("text/csv"):
        return "csv"
    # curl calls every body a form unless it is told otherwise.
    return "json" if "json" in media or content[:100].lstrip()[:1] in (b"[", b"{") else "csv"


@router.post(
    "/events",
    openapi_extra=_table_body(
        {"entity": "p7", "time": "2024-03-01T14:30:00", "variable": "platelets", "value": 84}
    ),
)
async def store_events(
    request: Request, monitor: TheMonitor, idempotency_key: Annotated[str | None, Header()] = None
) -> Stored:
    """Store rows, all or none. Once answered, they and their alarms are on disk."""
    content = await request.body()
    answer = await to_thread.run_sync(
        monitor.ingest, content, _format(request, content), idempotency_key,
        limiter=request.app.state.ingesting,
    )  # fmt: skip
    return Stored(**answer)


@router.post(
    "/stays", openapi_extra=_table_body({"entity": "p7", "start": "2024-03-01T09:00:00", "end": ""})
)
async def store_stays(request: Request, monitor: TheMonitor) -> dict[str, int]:
    """Admit or discharge. To end a stay, send its entity and start again, with the end."""
    content = await request.body()
    return await to_thread.run_sync(
        monitor.put_stays, content, _format(request, content), limiter=request.app.state.ingesting
    )


@router.get("/entities/{entity:path}/risk")
def risk(entity: str, monitor: TheMonitor, at: str | None = None) -> Response:
    """The `risk`, whether it reaches the `alarm` threshold or is `stale`, and the `patterns`."""
    return Response(as_json(monitor.risk(entity, at)), media_type="application/json")


@router.delete("/entities/{entity:path}")
def delete_entity(entity: str, monitor: TheMonitor) -> dict[str, Any]:
    """Erase an entity's events, stays, items and reviews."""
    return monitor.delete(entity)


@router.get("/status")
def status(monitor: TheMonitor) -> dict[str, Any]:
    """Counts of events, entities and open items, and the monitor's time."""
    return monitor.status()


@router.get("/inbox")
def poll_inbox(monitor: TheMonitor, after: Cursor = 0, limit: Limit = 100) -> Items:
    """Items in the order raised. Polling from each answer's cursor gives every item once."""
    with monitor.database.reading() as db:
        items = inbox.after(db, monitor.feed, after, limit)
    return Items(items=items, cursor=items[-1].id if items else after)


@router.get("/inbox/{item}")
def read_item(item: ItemId, monitor: TheMonitor) -> inbox.Case:
    """One item, with its evidence as it stood when raised and every review of it."""
    with monitor.database.reading() as db:
        return inbox.case(db, monitor.feed, item)


@router.post("/inbox/{item}/reviews", status_code=201)
def review_item(item: ItemId, decision: inbox.Decision, monitor: TheMonitor) -> inbox.Review:
    """Confirm, dismiss or snooze."""
    with monitor.database.writing() as db:
        return inbox.decide(db, item, decision)


@router.get("/reviews")
def poll_reviews(monitor: TheMonitor, after: Cursor = 0, limit: Limit = 100) -> Reviews:
    """Every decision, in the order made."""
    with monitor.database.reading() as db:
        reviews = inbox.reviews_after(db, after, limit)
    return Reviews(reviews=reviews, cursor=reviews[-1].id if reviews else after)


@router.get("/labels")
def labels(
    monitor: TheMonitor, kind: inbox.Kind = "alarm", format: Literal["json", "csv"] = "json"
) -> Response:
    """Decisions as a table that `fit` and `evaluate` read: 1 for confirmed, 0 for dismissed."""
    with monitor.database.reading() as db:
        table = inbox.labels(db, monitor.feed, kind)
    if format == "json":
        return Response(as_json(table.to_dicts()), media_type="application/json")
    with TemporaryDirectory() as folder:
        write_table(table, path := File(folder, "labels.csv"))
        saved = {"Content-Disposition": f'attachment; filename="{kind}-labels.csv"'}
        return Response(path.read_bytes(), headers=saved, media_type="text/csv")
