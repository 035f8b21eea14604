"""The pages on which people review."""

import re
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError

from forewarn.report.explanation import readings_behind
from forewarn.service.engine.rendering import render
from forewarn.service.store import inbox
from forewarn.service.web import api, ward
from forewarn.service.web.access import (
    LOGIN,
    PUBLIC,
    CurrentMonitor,
    Reviewer,
    VerifiedForm,
    csrf_token,
)

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 100  # rows
_TABS = {"open": ["open"], "snoozed": ["snoozed"], "closed": ["confirmed", "dismissed", "ended"]}
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")  # no open redirect after a login

PageNumber = Annotated[int, Query(ge=1, le=10**6)]


def page(request: Request, template: str, code: int = 200, **content: object) -> Response:
    reviewer = request.session.get("reviewer")
    status = request.app.state.monitor.status() if reviewer else None
    html = render(
        template, reviewer=reviewer, status=status, csrf=csrf_token(request),
        path=request.url.path, page_size=_PAGE_SIZE, **content,
    )  # fmt: skip
    return HTMLResponse(html, code)


def to_login(request: Request, _: Exception) -> Response:
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    query = urlencode({"next": wanted}) if request.method == "GET" and wanted != "/" else ""
    return RedirectResponse(f"/login?{query}".removesuffix("?"), 303)


@router.get("/login", dependencies=PUBLIC)
def login_form(request: Request, next: str = "/") -> Response:
    return page(request, "login.html", next=next, name="", problem=None)


@router.post("/login", dependencies=PUBLIC)
def log_in(request: Request, form: VerifiedForm) -> Response:
    name, wanted = form.get("reviewer", "").strip(), form.get("next", "/")
    if not request.app.state.auth.accepts(request, form.get("token", "").strip()):
        problem = "That is not this monitor's token."
    elif not 0 < len(name) <= inbox.MAX_REVIEWER_NAME:
        problem = f"Give your name, in at most {inbox.MAX_REVIEWER_NAME} characters."
    else:
        request.session.clear()
        request.session["reviewer"] = name
        return RedirectResponse(wanted if _LOCAL_PATH.fullmatch(wanted) else "/", 303)
    return page(request, "login.html", 401, next=wanted, name=name, problem=problem)


@router.post("/logout", dependencies=LOGIN)
def log_out(request: Request, _: VerifiedForm) -> Response:
    request.session.clear()
    return RedirectResponse("/login", 303)


@router.get("/", dependencies=LOGIN)
def inbox_page(
    request: Request,
    monitor: CurrentMonitor,
    show: Literal["open", "snoozed", "closed"] = "open",
    number: PageNumber = 1,
) -> Response:
    with monitor.database.reading() as db:
        items = inbox.with_status(
            db, monitor.feed.restore, _TABS[show], _PAGE_SIZE + 1, (number - 1) * _PAGE_SIZE
        )
    return page(request, "inbox.html", items=items, show=show, number=number)


@router.get("/ward", dependencies=LOGIN)
def ward_page(
    request: Request, monitor: CurrentMonitor, search: str = "", number: PageNumber = 1
) -> Response:
    search = search.strip()
    with monitor.database.reading() as db:
        rows = ward.by_risk(db, monitor, search, _PAGE_SIZE + 1, (number - 1) * _PAGE_SIZE)
    return page(
        request, "ward.html", rows=rows, search=search, number=number, model=monitor.deployment
    )


@router.get("/entity", dependencies=LOGIN)
def entity_page(request: Request, monitor: CurrentMonitor, name: str) -> Response:
    with monitor.database.reading() as db:
        shown = ward.profile(db, monitor, name)
    return page(request, "entity.html", **shown)


@router.get("/items/{item}", dependencies=LOGIN)
def item_page(request: Request, monitor: CurrentMonitor, item: api.ItemId) -> Response:
    with monitor.database.reading() as db:
        case, drawing = inbox.case(db, monitor.feed.restore, item), inbox.drawing(db, item)
    readings = readings_behind(case.evidence)
    return page(request, "item.html", item=case, drawing=drawing, readings=readings)


@router.post("/items/{item}", dependencies=LOGIN)
def decide(
    monitor: CurrentMonitor, item: api.ItemId, form: VerifiedForm, reviewer: Reviewer
) -> Response:
    # Browsers send a line break as CRLF, but count it as one character for `maxlength`.
    given = {name: value.replace("\r\n", "\n") for name, value in form.items() if value}
    try:
        decision = inbox.Decision.model_validate(given | {"reviewer": reviewer})
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(422, f"{first['loc'][0]}: {first['msg']}.") from None
    api.review_item(item, decision, monitor)
    return RedirectResponse("/", 303)


@router.get("/labels.csv", dependencies=LOGIN)
def labels(monitor: CurrentMonitor, kind: inbox.Kind = "alarm") -> Response:
    return api.labels(monitor, kind, "csv")


@router.get("/docs", dependencies=LOGIN)
def docs() -> Response:
    return HTMLResponse(render("docs.html"))


@router.get("/openapi.json", dependencies=LOGIN)
def openapi(request: Request) -> dict[str, object]:
    return request.app.openapi()
