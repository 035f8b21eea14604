"""The pages on which people review."""

import re
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError

from forewarn.service.engine import inbox
from forewarn.service.engine.rendering import render
from forewarn.service.web import api, ward
from forewarn.service.web.access import LoginNeeded, OwnForm, TheMonitor, csrf_secret, needs_login

entrance = APIRouter(include_in_schema=False)
router = APIRouter(include_in_schema=False, dependencies=[Depends(needs_login)])

_PAGE = 100  # rows
_SHOWN = {"open": ["open"], "snoozed": ["snoozed"], "closed": ["confirmed", "dismissed", "ended"]}
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")  # so that a link cannot lead from the login elsewhere

PageNumber = Annotated[int, Query(ge=1, le=10**6)]


def page(request: Request, template: str, code: int = 200, **content: object) -> Response:
    reviewer = request.session.get("reviewer")
    status = request.app.state.monitor.status() if reviewer else None
    html = render(
        template, reviewer=reviewer, status=status, csrf=csrf_secret(request),
        path=request.url.path, page_size=_PAGE, **content,
    )  # fmt: skip
    return HTMLResponse(html, code)


def to_login(request: Request, _: Exception) -> Response:
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    query = urlencode({"next": wanted}) if request.method == "GET" and wanted != "/" else ""
    return RedirectResponse(f"/login?{query}".removesuffix("?"), 303)


@entrance.get("/login")
def login_form(request: Request, next: str = "/") -> Response:
    return page(request, "login.html", next=next, name="", problem=None)


@entrance.post("/login")
def log_in(request: Request, form: OwnForm) -> Response:
    name, wanted = form.get("reviewer", "").strip(), form.get("next", "/")
    if not request.app.state.gate.admits(request, form.get("token", "").strip()):
        problem = "That is not this monitor's token."
    elif not 0 < len(name) <= inbox.LONGEST_REVIEWER:
        problem = f"Give your name, in at most {inbox.LONGEST_REVIEWER} characters."
    else:
        request.session.clear()
        request.session["reviewer"] = name
        return RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
    return page(request, "login.html", 401, next=wanted, name=name, problem=problem)


@router.post("/logout")
def log_out(request: Request, _: OwnForm) -> Response:
    request.session.clear()
    return RedirectResponse("/login", 303)


@router.get("/")
def inbox_page(
    request: Request,
    monitor: TheMonitor,
    show: Literal["open", "snoozed", "closed"] = "open",
    number: PageNumber = 1,
) -> Response:
    with monitor.database.reading() as db:
        items = inbox.with_status(db, monitor.feed, _SHOWN[show], _PAGE + 1, (number - 1) * _PAGE)
    return page(request, "inbox.html", items=items, show=show, number=number)


@router.get("/ward")
def ward_page(
    request: Request, monitor: TheMonitor, search: str = "", number: PageNumber = 1
) -> Response:
    search = search.strip()
    with monitor.database.reading() as db:
        rows = ward.listed(db, monitor, search, _PAGE + 1, (number - 1) * _PAGE)
    return page(
        request, "ward.html", rows=rows, search=search, number=number, scorer=monitor.scorer
    )


@router.get("/entity")
def entity_page(request: Request, monitor: TheMonitor, name: str) -> Response:
    with monitor.database.reading() as db:
        shown = ward.profile(db, monitor, name)
    return page(request, "entity.html", **shown)


@router.get("/items/{item}")
def item_page(request: Request, monitor: TheMonitor, item: api.ItemId) -> Response:
    with monitor.database.reading() as db:
        case, drawing = inbox.case(db, monitor.feed, item), inbox.drawing(db, item)
    return page(request, "item.html", item=case, drawing=drawing)


@router.post("/items/{item}")
def decide(request: Request, monitor: TheMonitor, item: api.ItemId, form: OwnForm) -> Response:
    if "reviewer" not in request.session:
        raise LoginNeeded
    # Browsers send each line break as two characters, and count it as one.
    given = {name: value.replace("\r\n", "\n") for name, value in form.items() if value}
    try:
        decision = inbox.Decision.model_validate(given | {"reviewer": request.session["reviewer"]})
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(422, f"{first['loc'][0]}: {first['msg']}.") from None
    api.review_item(item, decision, monitor)
    return RedirectResponse("/", 303)


@router.get("/labels.csv")
def labels(monitor: TheMonitor, kind: inbox.Kind = "alarm") -> Response:
    return api.labels(monitor, kind, "csv")


@router.get("/docs")
def docs() -> Response:
    return HTMLResponse(render("docs.html"))


@router.get("/openapi.json")
def openapi(request: Request) -> dict[str, object]:
    return request.app.openapi()
