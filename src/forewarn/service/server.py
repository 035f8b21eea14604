"""Listening: on loopback unless asked otherwise, and then not in the clear by accident."""

import gc
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from forewarn.base.errors import ForewarnError
from forewarn.service.engine.monitor import Monitor
from forewarn.service.web.access import Gate
from forewarn.service.web.app import create_app


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 8000
    names: tuple[str, ...] = ()  # by which clients call it, besides those of loopback
    certificate: Path | None = None
    key: Path | None = None
    behind_proxy: bool = False

    def __post_init__(self) -> None:
        try:
            ip = ip_address(self.host)
        except ValueError:
            raise ForewarnError(f"--host is {self.host!r}. Give an IP address.") from None
        if not (ip.is_loopback or self.certificate or self.behind_proxy):
            raise ForewarnError(
                f"On {self.host}, patients' data would cross the network in the clear. Give "
                "--certificate and --key, or --behind-proxy if a proxy in front provides HTTPS."
            )
        if self.key and not self.certificate:
            raise ForewarnError("--key needs --certificate.")
        if odd := [
            name for name in self.names if "*" in name or "/" in name or name.count(":") == 1
        ]:
            raise ForewarnError(f"--allow-host is {odd[0]!r}. Give one name, without a port.")
        if self.certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key)
            except OSError as error:
                raise ForewarnError(
                    f"Cannot use {self.certificate} and its key: {error.strerror}. Give PEM files."
                ) from None

    @property
    def in_url(self) -> str:
        ip = ip_address(self.host)
        return "localhost" if ip.is_unspecified else f"[{ip}]" if ip.version == 6 else str(ip)

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=512)
        except OSError as error:
            raise ForewarnError(
                f"Cannot listen on port {self.port}: {error.strerror}. Give another --port."
            ) from None
        # Connections inherit this. Without it, a body waits 40 ms for its header's receipt.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def run(
    open_monitor: Callable[[], Monitor], token: str, address: Address, ready: Callable[[str], None]
) -> None:
    """Serve until interrupted. `ready` gets the URL, once requests to it will be answered."""
    gate = Gate(token)
    with address.listen() as listener:
        hosts = ["localhost", "127.0.0.1", "[::1]", address.in_url, *address.names]
        https = bool(address.certificate or address.behind_proxy)
        config = uvicorn.Config(
            create_app(open_monitor(), gate, hosts, https=https),
            access_log=False,  # addresses hold entities' names
            log_level="warning", server_header=False, proxy_headers=address.behind_proxy,
            ssl_certfile=address.certificate, ssl_keyfile=address.key, timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )  # fmt: skip
        gc.freeze()  # the libraries' objects would otherwise be walked after every few batches
        scheme = "https" if address.certificate else "http"
        ready(f"{scheme}://{address.in_url}:{listener.getsockname()[1]}")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
