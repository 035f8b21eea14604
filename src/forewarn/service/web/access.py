"""Who may do what: a token for programs, and for people a signed cookie with a CSRF secret."""

import hmac
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from forewarn.base.errors import ForewarnError
from forewarn.service.engine.monitor import Monitor

SHORTEST_TOKEN = 16
REQUESTS, REFUSALS = parse("1000/second"), parse("60/minute")  # from one address

_bearer = HTTPBearer(auto_error=False, description="FOREWARN_TOKEN, or the one printed at start.")


class LoginNeeded(Exception):
    pass


class Gate:
    def __init__(self, token: str) -> None:
        if len(token) < SHORTEST_TOKEN or not all("!" <= mark <= "~" for mark in token):
            raise ForewarnError(
                f"FOREWARN_TOKEN needs at least {SHORTEST_TOKEN} characters, in ASCII and without "
                "spaces. Unset it to have one made."
            )
        self._token = token.encode()
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def cookie_key(self, salt: str) -> str:
        """Logins outlive a restart, and end when the token changes."""
        return hmac.new(self._token, salt.encode(), "sha256").hexdigest()

    def admits(self, request: Request, token: str) -> bool:
        """Refusals are counted apart, so that a stranger's cannot shut out the feed."""
        right = hmac.compare_digest(token.encode(), self._token)
        self.count(request, right)
        return right

    def count(self, request: Request, admitted: bool) -> None:
        limit = REQUESTS if admitted else REFUSALS
        if not self._limiter.hit(limit, request.client.host if request.client else ""):
            raise HTTPException(
                429, f"Past the limit of {limit}. Check the token, or send larger batches.",
                {"Retry-After": str(limit.get_expiry())},
            )  # fmt: skip


async def needs_token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    if not request.app.state.gate.admits(request, given.credentials if given else ""):
        raise HTTPException(
            401, "Send the header 'Authorization: Bearer TOKEN'.", {"WWW-Authenticate": "Bearer"}
        )


async def needs_login(request: Request) -> None:
    """The token also opens the pages, but only a named person can decide on one."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if "reviewer" in request.session:
        request.app.state.gate.count(request, True)
    elif scheme.lower() != "bearer" or not request.app.state.gate.admits(request, token):
        raise LoginNeeded


def csrf_secret(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_urlsafe(16)
    return request.session["csrf"]


async def own_form(request: Request) -> dict[str, str]:
    """A posted form's fields, if one of the monitor's own pages sent it."""
    async with request.form(max_files=0, max_fields=20, max_part_size=2**17) as form:
        fields = {name: str(value) for name, value in form.items()}
    expected = request.session.get("csrf")
    if not expected or not hmac.compare_digest(fields.pop("csrf", "").encode(), expected.encode()):
        raise HTTPException(403, "This form has expired. Go back, reload the page and try again.")
    return fields


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


TheMonitor = Annotated[Monitor, Depends(_monitor)]
OwnForm = Annotated[dict[str, str], Depends(own_form)]
