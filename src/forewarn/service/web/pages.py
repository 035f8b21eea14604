"""The pages on which people review."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError

from forewarn.service import store
from forewarn.service.engine import trends
from forewarn.service.engine.rendering import render
from forewarn.service.store import inbox, inputs, reviews
from forewarn.service.web import api, ward
from forewarn.service.web.access import (
    ADMINISTRATOR,
    REVIEWER,
    VIEWER,
    CurrentMonitor,
    CurrentUser,
    VerifiedForm,
    csrf_token,
)

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 100  # rows
_TABS = {"open": ["open"], "snoozed": ["snoozed"], "closed": ["confirmed", "dismissed", "ended"]}

PageNumber = Annotated[int, Query(ge=1, le=10**6)]


def page(request: Request, template: str, code: int = 200, **content: object) -> Response:
    user, monitor = getattr(request.state, "user", None), request.app.state.monitor
    content.setdefault("model", monitor.models.first)
    with monitor.database.reading() as db:
        content["faulty_inputs"] = {each.item: each.summary for each in inputs.standing(db)}
    html = render(
        template, user=user, status=user and monitor.status(_chosen_ward(request)),
        never_arrived=monitor.inputs.never_arrived,
        models=monitor.models.live, csrf=csrf_token(request), path=request.url.path,
        chosen_ward=_chosen_ward(request), page_size=_PAGE_SIZE, **content,
    )  # fmt: skip
    return HTMLResponse(html, code)


def rows_of(number: int) -> tuple[int, int]:
    """The limit and offset of a page's rows. One more shows whether there is a next page."""
    return _PAGE_SIZE + 1, (number - 1) * _PAGE_SIZE


def _chosen_ward(request: Request) -> str:
    return request.session.get("ward", "")


@router.post("/ward", dependencies=VIEWER)
def choose_ward(request: Request, form: VerifiedForm) -> Response:
    request.session["ward"] = form.get("ward", "")[:500]
    query = "?" + urlencode({"model": form["model"][:100]}) if form.get("model") else ""
    return RedirectResponse("/" if form.get("from") == "/" else f"/ward{query}", 303)


@router.get("/", dependencies=VIEWER)
def inbox_page(
    request: Request,
    monitor: CurrentMonitor,
    user: CurrentUser,
    show: Literal["open", "snoozed", "closed"] = "open",
    number: PageNumber = 1,
) -> Response:
    monitor.audit.saw(user.name, "the inbox")
    with monitor.database.reading() as db:
        items = inbox.with_status(
            db, monitor.feed.restore, _TABS[show], monitor.present().now, _chosen_ward(request),
            *rows_of(number),
        )  # fmt: skip
        lines, wards = ward.item_lines(db, monitor, items), store.stays.wards(db)
    return page(request, "inbox.html", lines=lines, wards=wards, show=show, number=number)


@router.get("/ward", dependencies=VIEWER)
def ward_page(
    request: Request,
    monitor: CurrentMonitor,
    user: CurrentUser,
    search: str = "",
    show: store.board.Flag | None = None,
    model: str | None = None,
    number: PageNumber = 1,
) -> Response:
    monitor.audit.saw(user.name, "the ward board")
    shown = ward.live_model(monitor, model)
    board, search = monitor.board(shown), search.strip()
    with monitor.database.reading() as db:
        if search:
            rows = board.found(db, search, *rows_of(number))
        else:
            rows = board.listed(db, _chosen_ward(request), show, *rows_of(number))
        content = {
            "rows": ward.board_lines(db, monitor, shown, rows),
            "counts": board.counts(db, _chosen_ward(request)),
            "wards": store.stays.wards(db),
            "model": shown,
            "span": shown and ward.age_words(monitor, trends.span(shown)),
        }
    return page(request, "ward.html", 200, search=search, show=show, number=number, **content)


@router.get("/entity", dependencies=VIEWER)
def entity_page(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, name: str
) -> Response:
    with monitor.database.reading() as db:
        shown = ward.profile(db, monitor, name)
    monitor.audit.saw(user.name, "their page", shown["entity"]["id"])
    return page(request, "entity.html", **shown)


@router.get("/items/{item}", dependencies=VIEWER)
def item_page(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, item: api.ItemId
) -> Response:
    return _item_page(request, monitor, user, item)


def _item_page(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, item: int,
    saved: reviews.Review | None = None, refusal: store.Conflict | None = None, note: str = "",
) -> Response:  # fmt: skip
    with monitor.database.reading() as db:
        shown = ward.case(db, monitor, item)
    monitor.audit.saw(user.name, "an item", shown["entity"] and shown["entity"]["id"], item)
    first = refusal.review if isinstance(refusal, reviews.Overtaken) else None
    code = 409 if refusal else 200
    return page(
        request, "item.html", code, saved=saved, refusal=refusal, first=first, note=note, **shown
    )


@router.post("/items/{item}", dependencies=REVIEWER)
def decide(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, item: api.ItemId,
    form: VerifiedForm,
) -> Response:  # fmt: skip
    """It stays on the item, so that a second click cannot land on someone else."""
    # Browsers send a line break as CRLF, but count it as one character for `maxlength`.
    given = {name: value.replace("\r\n", "\n") for name, value in form.items() if value}
    if given.get("decision") == "undo":
        given |= {"note": ""}
        given.pop("action", None)
    try:
        decision = reviews.Decision.model_validate(
            {"reviews_seen": 0, **given, "reviewer": user.name}
        )
        saved = api.review_item(item, decision, monitor, user)
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(422, f"{first['loc'][0]}: {first['msg']}.") from None
    except store.Conflict as refusal:
        return _item_page(request, monitor, user, item, None, refusal, given.get("note", ""))
    return _item_page(request, monitor, user, item, saved)


@router.get("/rejected", dependencies=VIEWER)
def rejected_page(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, number: PageNumber = 1
) -> Response:
    monitor.audit.saw(user.name, "the rows kept aside")
    with monitor.database.reading() as db:
        rows, names = store.rejected.newest(db, *rows_of(number)), store.events.variable_names(db)
    misspelt = monitor.models.misspellings(names)
    return page(request, "rejected.html", rows=rows, misspelt=misspelt, number=number)


@router.post("/rejected/{last}/clear", dependencies=ADMINISTRATOR)
def clear_rejected(
    monitor: CurrentMonitor, user: CurrentUser, last: api.ItemId, _: VerifiedForm
) -> Response:
    with monitor.database.writing() as db:
        store.rejected.clear(db, last)
        store.audit.record(db, user.name, "cleared the rows kept aside")
    return RedirectResponse("/rejected", 303)


@router.get("/labels.csv", dependencies=VIEWER)
def labels(monitor: CurrentMonitor, user: CurrentUser, kind: inbox.Kind = "alarm") -> Response:
    return api.labels(monitor, user, kind, "csv")


@router.get("/docs", dependencies=VIEWER)
def docs() -> Response:
    return HTMLResponse(render("docs.html"))


@router.get("/openapi.json", dependencies=VIEWER)
def openapi(request: Request) -> dict[str, object]:
    return request.app.openapi()
