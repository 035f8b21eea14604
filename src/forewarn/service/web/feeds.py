"""FHIR and HL7 v2 over HTTP. Docstrings of routes are published in the OpenAPI description."""

import sqlite3
from collections.abc import Callable
from email.message import Message
from typing import Any

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from forewarn.base.errors import ForewarnError, LimitError, counted
from forewarn.report.page import for_any_reader
from forewarn.service.engine import fhir_feed, hl7_feed
from forewarn.service.engine.failures import log_failure
from forewarn.service.web.access import SENDER, CurrentMonitor

_FHIR, _HL7 = "application/fhir+json", "x-application/hl7-v2+er7"
_MOST_WAITING = 64  # requests in line for the monitor's one writer
_MOST_ISSUES = 100
_AGAIN = {"Retry-After": "1"}
# FHIR's IssueType, by HTTP status.
_ISSUE_TYPES = {
    401: "login", 403: "forbidden", 413: "too-long", 415: "not-supported", 429: "throttled",
    503: "transient",
}  # fmt: skip


def _issue(severity: str, code: str, text: str, entry: int | None = None) -> dict[str, Any]:
    place = {} if entry is None else {"expression": [f"Bundle.entry[{entry}]"]}
    return {"severity": severity, "code": code, "diagnostics": text, **place}


def _outcome(issues: list[dict[str, Any]]) -> dict[str, Any]:
    return {"resourceType": "OperationOutcome", "issue": issues}


class _FhirRoute(APIRoute):
    """Every error is an OperationOutcome, even that of a missing token."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            headers = None
            try:
                return await handle(request)
            except HTTPException as error:
                code, text, headers = error.status_code, error.detail, error.headers
            except ForewarnError as error:
                code, text = (
                    413 if isinstance(error, LimitError) else 400,
                    for_any_reader(str(error)),
                )
            except sqlite3.OperationalError as error:
                log_failure("The database", error)
                code, text = 503, f"The database failed: {error}. Send this again."
            issue = _issue("error", _ISSUE_TYPES.get(code, "structure"), text)
            return JSONResponse(_outcome([issue]), code, headers, _FHIR)

        return answer


router = APIRouter()


def _body_of(media: str, example: object) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media: {"example": example}}}}


async def _content(request: Request) -> bytes:
    media = request.headers.get("content-type", "")
    if media.startswith("multipart/") or "xml" in media or "content-encoding" in request.headers:
        raise HTTPException(415, "Send it as the body itself, neither packed nor as XML.")
    content = await request.body()
    if request.app.state.ingesting.statistics().tasks_waiting >= _MOST_WAITING:
        message = f"{_MOST_WAITING} requests are waiting already. Send this again in a second."
        raise HTTPException(429, message, _AGAIN)
    return content


_OBSERVATION = {
    "resourceType": "Observation", "id": "41", "status": "final", "code": {"text": "platelets"},
    "subject": {"reference": "Patient/p7"}, "effectiveDateTime": "2024-03-01T14:30:00Z",
    "valueQuantity": {"value": 84},
}  # fmt: skip
_ORU = (
    "MSH|^~\\&|LAB|H|||202403011500+0000||ORU^R01|41|P|2.5.1\nPID|1||p7\n"
    "OBX|1|NM|platelets||84||||||F|||202403011430"
)


async def store_fhir(request: Request, monitor: CurrentMonitor) -> Response:
    """One R4 resource or a Bundle. What is refused is kept under /api/rejected."""
    content, limiter = await _content(request), request.app.state.ingesting
    receipt = await run_sync(fhir_feed.receive, monitor, content, limiter=limiter)
    refused, kind = receipt.refused, receipt.kind
    failed = refused and (kind == "transaction" or len(refused) == receipt.entries)
    if kind == "batch" or (kind == "transaction" and not failed):
        responses = [
            {"status": "422", "outcome": _outcome([_issue("error", "invalid", refused[at])])}
            if at in refused
            else {"status": "200"}
            for at in range(receipt.entries)
        ]
        entries = {"entry": [{"response": each} for each in responses]} if responses else {}
        bundle = {"resourceType": "Bundle", "type": f"{kind}-response", **entries}
        return JSONResponse(bundle, media_type=_FHIR)
    summary = f"Stored {counted(receipt.stored, 'row')}."
    if refused:
        summary += f" Refused {counted(len(refused), 'resource')}. See /api/rejected."
    issues = [
        _issue("error" if failed else "warning", "invalid", reason, at if kind else None)
        for at, reason in sorted(refused.items())
    ]
    issues += [_issue("warning", "value", text) for text in receipt.warnings]
    issues += [
        _issue("information", "not-supported", f"Skipped {count:,}: {reason}.")
        for reason, count in receipt.skipped.items()
    ]
    issues = [*issues[:_MOST_ISSUES], _issue("information", "informational", summary)]
    return JSONResponse(_outcome(issues), 422 if failed else 200, media_type=_FHIR)


router.add_api_route(
    "/api/fhir", store_fhir, methods=["POST"], dependencies=SENDER,
    openapi_extra=_body_of(_FHIR, _OBSERVATION), route_class_override=_FhirRoute,
)  # fmt: skip


@router.post("/api/hl7", dependencies=SENDER, openapi_extra=_body_of(_HL7, _ORU))
async def store_hl7(request: Request, monitor: CurrentMonitor) -> Response:
    """HL7 v2 messages, each answered with an ACK once it is on disk."""
    header, limiter = Message(), request.app.state.ingesting
    header["Content-Type"] = request.headers.get("content-type", "")
    content, charset = await _content(request), header.get_content_charset()
    if charset:
        try:
            content = content.decode(charset, "replace").encode(errors="replace")
        except (LookupError, ValueError):
            raise HTTPException(415, f"The charset {charset!r} is unknown. Send UTF-8.") from None
    answers = []
    for piece in await run_sync(hl7_feed.pieces_of, content):
        answers.append(
            await run_sync(hl7_feed.receive, monitor, piece, charset and "utf-8", limiter=limiter)
        )
        if not answers[-1].is_on_disk:  # the rest must not overtake it
            break
    code = 200 if any(each.is_hl7 for each in answers) else 422
    acks = b"".join(each.ack for each in answers)
    return Response(acks, code if answers[-1].is_on_disk else 503, None, f"{_HL7}; charset=utf-8")
