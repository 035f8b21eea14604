"""The pages for logging in, for accounts, and for the audit log."""

import re
from typing import cast, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from forewarn.base.errors import OptionError
from forewarn.service.store import accounts, audit
from forewarn.service.store.reviews import MAX_REVIEWER_NAME
from forewarn.service.web.access import (
    ADMINISTRATOR,
    PUBLIC,
    VIEWER,
    Auth,
    CurrentMonitor,
    CurrentUser,
    VerifiedForm,
)
from forewarn.service.web.identity import MIN_PASSWORD
from forewarn.service.web.pages import PageNumber, page, rows_of

router = APIRouter(include_in_schema=False)

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")  # no open redirect after a login


def to_login(request: Request, _: Exception) -> Response:
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    query = urlencode({"next": wanted}) if request.method == "GET" and wanted != "/" else ""
    return RedirectResponse(f"/login?{query}".removesuffix("?"), 303)


@router.get("/login", dependencies=PUBLIC)
def login_form(request: Request, next: str = "/") -> Response:
    return page(request, "login.html", next=next, name="", problem=None)


@router.post("/login", dependencies=PUBLIC)
def log_in(request: Request, auth: Auth, form: VerifiedForm) -> Response:
    name, wanted = form.get("reviewer", "").strip(), form.get("next", "/")
    if not 0 < len(name) <= MAX_REVIEWER_NAME:
        problem = f"Give your name, in at most {MAX_REVIEWER_NAME} characters."
    elif auth.log_in(request, name, form.get("token", "")):
        return RedirectResponse(wanted if _LOCAL_PATH.fullmatch(wanted) else "/", 303)
    else:
        problem = "That is neither this name's password nor the monitor's token."
    return page(request, "login.html", 401, next=wanted, name=name, problem=problem)


@router.post("/logout", dependencies=VIEWER)
def log_out(request: Request, auth: Auth, user: CurrentUser, _: VerifiedForm) -> Response:
    auth.log_out(request, user)
    return RedirectResponse("/login", 303)


@router.get("/password", dependencies=VIEWER)
def password_form(request: Request) -> Response:
    return page(request, "password.html", least=MIN_PASSWORD)


@router.post("/password", dependencies=VIEWER)
def change_password(
    request: Request, auth: Auth, user: CurrentUser, form: VerifiedForm
) -> Response:
    if user.proof != "password" or not auth.verified(request, user.name, form.get("old", "")):
        raise HTTPException(403, "That is not your present password.")
    if not form.get("new"):
        raise OptionError("Give a new password.")
    auth.save_account(user, user.name, user.role, form["new"])
    return RedirectResponse("/login", 303)


def _accounts_page(
    request: Request, monitor: CurrentMonitor, saved: str = "", token: str | None = None
) -> Response:
    with monitor.database.reading() as db:
        listed = accounts.listed(db)
    return page(
        request, "accounts.html", accounts=listed, saved=saved, token=token, least=MIN_PASSWORD
    )


@router.get("/accounts", dependencies=ADMINISTRATOR)
def accounts_page(request: Request, monitor: CurrentMonitor) -> Response:
    return _accounts_page(request, monitor)


@router.post("/accounts", dependencies=ADMINISTRATOR)
def save_account(
    request: Request, monitor: CurrentMonitor, auth: Auth, user: CurrentUser, form: VerifiedForm
) -> Response:
    name, role = form.get("name", "").strip(), cast(accounts.Role, form.get("role"))
    if role not in get_args(accounts.Role):
        raise OptionError("Choose a role.")
    token = auth.save_account(user, name, role, form.get("password", ""))
    return _accounts_page(request, monitor, name, token)


@router.post("/accounts/remove", dependencies=ADMINISTRATOR)
def remove_account(monitor: CurrentMonitor, user: CurrentUser, form: VerifiedForm) -> Response:
    with monitor.database.writing() as db:
        if account := accounts.named(db, form.get("name", "")):
            accounts.remove(db, account["name"])
            audit.record(db, user.name, f"removed the account {account['name']}")
    return RedirectResponse("/accounts", 303)


@router.get("/audit", dependencies=ADMINISTRATOR)
def audit_page(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, search: str = "",
    number: PageNumber = 1,
) -> Response:  # fmt: skip
    monitor.audit.saw(user.name, "the audit log")
    with monitor.database.reading() as db:
        entries = audit.newest(db, search.strip(), *rows_of(number))
    return page(request, "audit.html", entries=entries, search=search, number=number)
