"""Who is asking, as proved by a token, a password or a proxy's header."""

import hmac
import secrets
from functools import cached_property
from hashlib import sha256
from threading import Semaphore
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from fastapi import HTTPException, Request
from limits import RateLimitItem, parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from forewarn.base.errors import OptionError
from forewarn.service import store
from forewarn.service.store import accounts
from forewarn.service.store.accounts import Role
from forewarn.service.store.reviews import MAX_REVIEWER_NAME

SESSION_AGE = 12 * 3600  # seconds: a shift
MIN_PASSWORD = 12  # characters

_MIN_TOKEN = 16
_BY_TOKEN = " (token)"  # follows a name that was only typed, where others are proved
_REQUESTS, _FAILURES = parse("1000/second"), parse("60/minute")  # from one address
_PASSWORDS = parse("10/minute")  # for one name


class User(NamedTuple):
    name: str
    role: Role
    proof: Literal["token", "password", "proxy"]


def check_token(token: str) -> None:
    if len(token) < _MIN_TOKEN or not all("!" <= char <= "~" for char in token):
        raise OptionError(
            f"FOREWARN_TOKEN needs at least {_MIN_TOKEN} characters, in ASCII and without "
            "spaces. Unset it to have one made."
        )


class Authenticator:
    def __init__(self, database: store.Database, token: str, user_header: str | None) -> None:
        self._database, self._token, self._user_header = database, token.encode(), user_header
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._hasher, self._hashing = PasswordHasher(), Semaphore(2)  # each hash takes 64 MB

    def cookie_key(self, salt: str) -> str:
        """Derived from the token, so that logins survive a restart and end when it changes."""
        return hmac.new(self._token, salt.encode(), "sha256").hexdigest()

    def bearer(self, request: Request, token: str) -> User | None:
        """Wrong tokens have a separate rate limit, so that guessing cannot lock out the feed."""
        user = None
        if hmac.compare_digest(token.encode(), self._token):
            user = User("FOREWARN_TOKEN", "administrator", "token")
        else:
            with self._database.reading() as db:
                if account := accounts.sender(db, _digest(token)):
                    user = User(account["name"], "sender", "token")
        self._limit(_REQUESTS if user else _FAILURES, _address(request))
        return user

    def person(self, request: Request) -> User | None:
        with self._database.reading() as db:
            if session := accounts.session(db, _digest(request.session.get("key", ""))):
                proof: Literal["token", "password"] = "token" if session["by_token"] else "password"
                user = User(session["name"], session["role"], proof)
            elif name := self._signed_on(request):
                account = accounts.named(db, name)
                if not account or account["role"] == "sender":
                    raise HTTPException(403, f"{name} has no account here. Ask an administrator.")
                user = User(account["name"], account["role"], "proxy")
            else:
                return None
        self._limit(_REQUESTS, _address(request))
        return user

    def _signed_on(self, request: Request) -> str | None:
        """`ProxyOnly` has removed the header from the requests of all but the proxy."""
        names = request.headers.getlist(self._user_header) if self._user_header else []
        if len(names) != 1:  # a second could be the visitor's, passed on by the proxy
            return None
        return names[0].encode("latin-1").decode(errors="replace").strip()

    def log_in(self, request: Request, name: str, secret: str) -> bool:
        """With the account's password, or with the monitor's token and any name."""
        by_token = hmac.compare_digest(secret.strip().encode(), self._token)
        account = None if by_token else self.verified(request, name, secret)
        if not (by_token or account):
            return False
        key = secrets.token_urlsafe(32)
        with self._database.writing() as db:
            if account:
                name = account["name"]
            elif any(other["role"] != "sender" for other in accounts.listed(db)):
                name = name[: MAX_REVIEWER_NAME - len(_BY_TOKEN)] + _BY_TOKEN
            accounts.end_session(db, _digest(request.session.get("key", "")))
            accounts.begin_session(db, _digest(key), name, by_token, SESSION_AGE)
            store.audit.record(db, name, "logged in with the token" if by_token else "logged in")
        request.session.clear()
        request.session["key"] = key
        return True

    def verified(self, request: Request, name: str, password: str) -> store.Row | None:
        """The account, if this is its password. An unknown name takes as long as a known one."""
        self._limit(_FAILURES, _address(request))
        self._limit(_PASSWORDS, name.lower())
        with self._database.reading() as db:
            account = accounts.named(db, name)
        known = account["secret"] if account and account["role"] != "sender" else None
        try:
            with self._hashing:
                self._hasher.verify(known or self._decoy, password)
        except VerificationError:
            if account:
                with self._database.writing() as db:
                    store.audit.record(db, account["name"], "gave a wrong password")
            return None
        return account

    @cached_property
    def _decoy(self) -> str:
        return self._hasher.hash(secrets.token_urlsafe())

    def log_out(self, request: Request, user: User) -> None:
        with self._database.writing() as db:
            accounts.end_session(db, _digest(request.session.get("key", "")))
            store.audit.record(db, user.name, "logged out")
        request.session.clear()

    def save_account(self, by: User, name: str, role: Role, password: str) -> str | None:
        """Returns a sender's new token, which cannot be found out again."""
        if not 0 < len(name) <= MAX_REVIEWER_NAME or name.lower().endswith(_BY_TOKEN):
            raise OptionError(
                f"Give a name of at most {MAX_REVIEWER_NAME} characters, not ending in{_BY_TOKEN}."
            )
        token = secret = None
        if role == "sender":
            secret = _digest(token := secrets.token_urlsafe(24))
        elif password:
            if len(password) < MIN_PASSWORD:
                raise OptionError(f"Give a password of at least {MIN_PASSWORD} characters.")
            with self._hashing:
                secret = self._hasher.hash(password)
        with self._database.writing() as db:
            earlier = accounts.named(db, name)
            if earlier and (earlier["role"] == "sender") != (role == "sender"):
                raise OptionError(f"{name} is a {earlier['role']}. Remove it, or use another name.")
            if not (earlier or secret or self._user_header):
                raise OptionError("A new account needs a password.")
            accounts.save(db, name, role, secret)
            renewed = f", with a new {'token' if token else 'password'}" if secret else ""
            store.audit.record(db, by.name, f"saved the account {name} as {role}{renewed}")
        return token

    def _limit(self, limit: RateLimitItem, key: str) -> None:
        if not self._limiter.hit(limit, key):
            raise HTTPException(
                429, f"Past the limit of {limit}. Check the token or password, or send less often.",
                {"Retry-After": str(limit.get_expiry())},
            )  # fmt: skip


def _digest(secret: str) -> str:
    """Enough for a secret that is long and random, unlike a password."""
    return sha256(secret.encode()).hexdigest()


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
