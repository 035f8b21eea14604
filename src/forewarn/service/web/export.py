"""The stored data, as `fit` and `recalibrate` take it."""

from collections.abc import Generator
from threading import Lock

from anyio import fail_after
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from forewarn.service.engine.export import zipped
from forewarn.service.store import audit
from forewarn.service.web.access import TOKEN, CurrentMonitor, CurrentUser

router = APIRouter()

_PATIENCE = 60  # seconds for a client that has stopped reading
_exporting = Lock()


class _Archive(StreamingResponse):
    """The write-ahead log grows while a snapshot is held, so it is let go however this ends."""

    media_type = "application/zip"

    def __init__(self, pieces: Generator[bytes, None, None]) -> None:
        saved = {"Content-Disposition": 'attachment; filename="export.zip"'}
        super().__init__(pieces, headers=saved)
        self._pieces = pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            with fail_after(_PATIENCE):
                await send(message)

        try:
            await super().__call__(scope, receive, send_in_time)
        finally:
            _exporting.release()
            self._pieces.close()


@router.get(
    "/api/export",
    dependencies=TOKEN,
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
def export(monitor: CurrentMonitor, user: CurrentUser) -> Response:
    """Events, stays and outcomes as CSV files in a ZIP archive, all as they stood at one moment."""
    if not _exporting.acquire(blocking=False):
        raise HTTPException(429, "Another export is running. Wait for it.", {"Retry-After": "60"})
    try:
        with monitor.database.writing() as db:
            audit.record(db, user.name, "exported the events, stays and outcomes")
    except BaseException:
        _exporting.release()
        raise
    return _Archive(zipped(monitor.database))
