"""Authentication: a bearer token for programs, and a signed cookie with a CSRF token for people."""

import hmac
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request, params
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from forewarn.base.errors import OptionError
from forewarn.service.engine.monitor import Monitor

_MIN_LENGTH = 16
_REQUESTS, _FAILURES = parse("1000/second"), parse("60/minute")  # from one address

_bearer = HTTPBearer(auto_error=False, description="FOREWARN_TOKEN, or the one printed at start.")


class LoginNeeded(Exception):
    pass


class Authenticator:
    def __init__(self, token: str) -> None:
        if len(token) < _MIN_LENGTH or not all("!" <= char <= "~" for char in token):
            raise OptionError(
                f"FOREWARN_TOKEN needs at least {_MIN_LENGTH} characters, in ASCII and without "
                "spaces. Unset it to have one made."
            )
        self._token = token.encode()
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def cookie_key(self, salt: str) -> str:
        """Derived from the token, so that logins survive a restart and end when it changes."""
        return hmac.new(self._token, salt.encode(), "sha256").hexdigest()

    def accepts(self, request: Request, token: str) -> bool:
        """Wrong tokens have a separate rate limit, so that guessing cannot lock out the feed."""
        correct = hmac.compare_digest(token.encode(), self._token)
        self.rate_limit(request, correct)
        return correct

    def rate_limit(self, request: Request, authenticated: bool) -> None:
        limit = _REQUESTS if authenticated else _FAILURES
        if not self._limiter.hit(limit, request.client.host if request.client else ""):
            raise HTTPException(
                429, f"Past the limit of {limit}. Check the token, or send larger batches.",
                {"Retry-After": str(limit.get_expiry())},
            )  # fmt: skip


async def _require_token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    if not request.app.state.auth.accepts(request, given.credentials if given else ""):
        raise HTTPException(
            401, "Send the header 'Authorization: Bearer TOKEN'.", {"WWW-Authenticate": "Bearer"}
        )


async def _require_login(request: Request) -> None:
    """The token opens the pages too, but a decision needs a `Reviewer`."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if "reviewer" in request.session:
        request.app.state.auth.rate_limit(request, True)
    elif scheme.lower() != "bearer" or not request.app.state.auth.accepts(request, token):
        raise LoginNeeded


def csrf_token(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_urlsafe(16)
    return request.session["csrf"]


async def _verified_form(request: Request) -> dict[str, str]:
    """A posted form's fields, once its CSRF token is verified."""
    async with request.form(max_files=0, max_fields=20, max_part_size=2**17) as form:
        fields = {name: str(value) for name, value in form.items()}
    expected = request.session.get("csrf")
    if not expected or not hmac.compare_digest(fields.pop("csrf", "").encode(), expected.encode()):
        raise HTTPException(403, "This form has expired. Go back, reload the page and try again.")
    return fields


async def _reviewer(request: Request) -> str:
    if "reviewer" not in request.session:
        raise LoginNeeded
    return request.session["reviewer"]


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


# Every route names one of these three as its `dependencies`.
PUBLIC: list[params.Depends] = []
TOKEN, LOGIN = [Depends(_require_token)], [Depends(_require_login)]

Reviewer = Annotated[str, Depends(_reviewer)]
CurrentMonitor = Annotated[Monitor, Depends(_monitor)]
VerifiedForm = Annotated[dict[str, str], Depends(_verified_form)]
