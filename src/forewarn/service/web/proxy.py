"""A reverse proxy in front of the monitor, and the header in which it names who has signed on."""

import os
import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, cast

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from forewarn.base.errors import OptionError


@dataclass(frozen=True)
class Proxy:
    address: str | None = None
    user_header: str | None = None

    def __post_init__(self) -> None:
        if self.user_header is not None and not re.fullmatch(r"[\w-]+", self.user_header, re.ASCII):
            raise OptionError("`user_header=` must be a header's name, such as X-Forwarded-User.")
        if self.user_header and not self.address:
            raise OptionError(
                "`user_header=` needs `proxy_address=`, or anyone could send that header."
            )
        try:
            ip_address("::" if self.address is None else self.address)
        except ValueError:
            raise OptionError(
                f"`proxy_address=` is {self.address!r}. Give an IP address."
            ) from None


class ProxyOnly:
    """Believes forwarded headers from the proxy alone.

    It goes by the connection's address, before X-Forwarded-For has replaced that.
    """

    def __init__(self, app: ASGIApp, proxy: Proxy) -> None:
        self.address = proxy.address and str(ip_address(proxy.address))
        self.header = (proxy.user_header or "").lower().encode()
        trusted = self.address or os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1")
        self.app = cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, app), trusted))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (scope.get("client") or [""])[0] != self.address:
            scope["headers"] = [header for header in scope["headers"] if header[0] != self.header]
        await self.app(scope, receive, send)
