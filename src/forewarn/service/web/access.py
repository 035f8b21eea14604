"""Who may call what: programs by their token, and people by their role, with a CSRF token."""

import hmac
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request, params
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from forewarn.service.engine.monitor import Monitor
from forewarn.service.store.accounts import Role
from forewarn.service.web.identity import Authenticator, User

_bearer = HTTPBearer(auto_error=False, description="FOREWARN_TOKEN, or a sender's token.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


class LoginNeeded(Exception):
    pass


def _token_of(*roles: Role) -> list[params.Depends]:
    async def require(request: Request, given: _Credentials) -> None:
        user = request.app.state.auth.bearer(request, given.credentials if given else "")
        if not user:
            challenge = {"WWW-Authenticate": "Bearer"}
            raise HTTPException(401, "Send the header 'Authorization: Bearer TOKEN'.", challenge)
        if user.role not in roles:
            raise HTTPException(403, "This token can only send events, stays and outcomes.")
        request.state.user = user

    return [Depends(require)]


def _login_of(*roles: Role) -> list[params.Depends]:
    def require(request: Request, given: _Credentials) -> None:
        """The monitor's token opens the pages too, but a decision needs a name."""
        user = request.state.person = request.app.state.auth.person(request)
        if not user and given:
            holder = request.app.state.auth.bearer(request, given.credentials)
            user = holder._replace(role="viewer") if holder and holder.role != "sender" else None
        if not user:
            raise LoginNeeded
        request.state.user = user
        if user.role not in roles:
            raise HTTPException(403, f"A {user.role} may not do this. Ask an administrator.")

    return [Depends(require)]


def csrf_token(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_urlsafe(16)
    return request.session["csrf"]


async def _verified_form(request: Request) -> dict[str, str]:
    """A posted form's fields, once its CSRF token is verified."""
    async with request.form(max_files=0, max_fields=20, max_part_size=2**17) as form:
        fields = {name: str(value) for name, value in form.items()}
    # The form may have been held back until its sender's account was removed.
    person = getattr(request.state, "person", None)
    if person and await run_in_threadpool(request.app.state.auth.person, request) != person:
        raise LoginNeeded
    expected = request.session.get("csrf")
    if not expected or not hmac.compare_digest(fields.pop("csrf", "").encode(), expected.encode()):
        raise HTTPException(403, "This form has expired. Go back, reload the page and try again.")
    return fields


async def _user(request: Request) -> User:
    return request.state.user


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


async def _auth(request: Request) -> Authenticator:
    return request.app.state.auth


# Every route names one of these as its `dependencies`.
PUBLIC: list[params.Depends] = []
TOKEN, SENDER = _token_of("administrator"), _token_of("administrator", "sender")
VIEWER = _login_of("administrator", "reviewer", "viewer")
REVIEWER, ADMINISTRATOR = _login_of("administrator", "reviewer"), _login_of("administrator")

CurrentUser = Annotated[User, Depends(_user)]
CurrentMonitor = Annotated[Monitor, Depends(_monitor)]
Auth = Annotated[Authenticator, Depends(_auth)]
VerifiedForm = Annotated[dict[str, str], Depends(_verified_form)]
