"""One signed POST, as the Standard Webhooks specification has it.

The password, path and query of a receiver's URL may be secret, so no message here quotes them.
"""

import asyncio
import hmac
import logging
import secrets
import ssl
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

import httpx

from forewarn.base.errors import OptionError

DEADLINE = 15  # seconds for a whole attempt, however slowly its answer comes
_PREFIX, _KEY_BYTES = "whsec_", range(24, 65)

logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each URL


class Failure(NamedTuple):
    reason: str
    retry_after: int = 0  # seconds, if the receiver asked for a pause


def parsed_url(written: str, option: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(written.strip())
        has_host = url.host and "%" not in url.host
        if url.scheme in ("http", "https") and has_host and 0 < (url.port or 1) < 2**16:
            return url
    raise OptionError(f"{option} is not a URL. Write one such as https://ward.example.org.")


def receiver_url(written: str) -> httpx.URL:
    url = parsed_url(written, "`webhook=`")
    if url.scheme == "http" and not _is_loopback(url):
        raise OptionError(
            "`webhook=` would cross the network in the clear. Use https, or a relay on 127.0.0.1."
        )
    return url


def _is_loopback(url: httpx.URL) -> bool:
    try:
        return ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def origin(url: httpx.URL) -> str:
    """
    >>> origin(httpx.URL("https://name:password@pager.example.org:8443/secret?key=1"))
    'https://pager.example.org:8443'
    """
    return f"{url.scheme}://{url.netloc.decode()}"


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def keys_of(written: str) -> list[bytes]:
    """There may be several, with spaces between, while receivers change from one to another."""
    with suppress(ValueError):
        keys = [b64decode(each.removeprefix(_PREFIX), validate=True) for each in written.split()]
        if keys and all(len(key) in _KEY_BYTES for key in keys):
            return keys
    raise OptionError(
        f"FOREWARN_WEBHOOK_SECRET must be {_PREFIX} and then 24 to 64 random bytes in base64, as "
        "'openssl rand -base64 32' gives. Unset it to have one made."
    )


def signed_headers(keys: list[bytes], webhook_id: str, moment: int, body: bytes) -> dict[str, str]:
    content = f"{webhook_id}.{moment}.".encode() + body
    signatures = (b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(moment),
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


def client_for(url: httpx.URL) -> httpx.AsyncClient:
    """It trusts the system's certificates. What is meant for loopback never goes to a proxy."""
    trusted = ssl.create_default_context() if url.scheme == "https" else False
    return httpx.AsyncClient(
        verify=trusted, trust_env=not _is_loopback(url), follow_redirects=False, timeout=None,
        headers={"user-agent": "forewarn"},
    )  # fmt: skip


async def post(
    client: httpx.AsyncClient, url: httpx.URL, keys: list[bytes], webhook_id: str, body: bytes
) -> Failure | None:
    """The answer's body is not read, so that it can be neither long nor slow."""
    headers = signed_headers(keys, webhook_id, int(time.time()), body)
    try:
        async with (
            asyncio.timeout(DEADLINE),
            client.stream("POST", url, content=body, headers=headers) as answer,
        ):
            if answer.is_success:
                return None
    except TimeoutError:
        return Failure(f"It did not answer within {DEADLINE} s")
    except (httpx.HTTPError, OSError) as error:
        return Failure(_in_words(error))
    asked = answer.headers.get("retry-after", "")[:9]
    remark = ", and redirects are not followed" * answer.is_redirect
    return Failure(f"It answered {answer.status_code}{remark}", asked.isdecimal() and int(asked))


def _in_words(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"Its certificate is not trusted: {cause.verify_message.rstrip('.')}"
    if isinstance(error, httpx.ConnectError):
        return "No connection could be made"
    return f"The connection failed with {type(error).__name__}"
