"""Starts the monitor's web server. Any address but loopback needs HTTPS."""

import gc
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from forewarn.base.errors import OptionError
from forewarn.service.engine.monitor import Monitor
from forewarn.service.mllp import MllpServer
from forewarn.service.web.app import create_app
from forewarn.service.web.identity import check_token
from forewarn.service.web.proxy import Proxy


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 8000
    names: tuple[str, ...] = ()  # allowed in the Host header, besides those of loopback
    certificate: Path | None = None
    key: Path | None = None
    proxy: Proxy | None = None
    mllp_host: str = "127.0.0.1"
    mllp_port: int | None = None

    def __post_init__(self) -> None:
        for option, host in {"host": self.host, "mllp_host": self.mllp_host}.items():
            try:
                ip_address(host)
            except ValueError:
                raise OptionError(f"`{option}=` is {host!r}. Give an IP address.") from None
        if not (ip_address(self.host).is_loopback or self.certificate or self.proxy):
            raise OptionError(
                f"On {self.host}, patients' data would cross the network in the clear. Give "
                "`certificate=` and `key=`, or `behind_proxy=` if a proxy in front provides HTTPS."
            )
        if self.key and not self.certificate:
            raise OptionError("`key=` needs `certificate=`.")
        if invalid := [
            name for name in self.names if "*" in name or "/" in name or name.count(":") == 1
        ]:
            raise OptionError(f"`allow_host=` is {invalid[0]!r}. Give one name, without a port.")
        if self.certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key)
            except OSError as error:
                raise OptionError(
                    f"Cannot use {self.certificate} and its key: {error.strerror}. Give PEM files."
                ) from None

    @property
    def url_host(self) -> str:
        ip = ip_address(self.host)
        return "localhost" if ip.is_unspecified else f"[{ip}]" if ip.version == 6 else str(ip)


def _listening(host: str, port: int, option: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        raise OptionError(
            f"Cannot listen on port {port}: {error.strerror}. Give another `{option}=`."
        ) from None
    # Connections inherit this. With Nagle's algorithm, a response waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    """MLLP starts after the application and stops before it, since that closes the database."""

    mllp: MllpServer | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.mllp and self.started:
            await self.mllp.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.mllp:
            await self.mllp.stop()
        await super().shutdown(sockets)


def run(
    open_monitor: Callable[[], Monitor], token: str, address: Address, ready: Callable[[str], None]
) -> None:
    """Serve until interrupted. `ready` gets the URL, once requests to it will be answered."""
    check_token(token)
    with _listening(address.host, address.port, "port") as listener, ExitStack() as sockets:
        mllp = None
        if address.mllp_port is not None:
            mllp = _listening(address.mllp_host, address.mllp_port, "mllp_port")
            sockets.enter_context(mllp)
        hosts = ["localhost", "127.0.0.1", "[::1]", address.url_host, *address.names]
        https = bool(address.certificate or address.proxy)
        app = create_app(monitor := open_monitor(), token, hosts, https=https, proxy=address.proxy)
        config = uvicorn.Config(
            app,
            access_log=False,  # URLs hold entities' names
            log_level="warning", server_header=False, proxy_headers=False,
            ssl_certfile=address.certificate, ssl_keyfile=address.key, timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )  # fmt: skip
        server = _Server(config)
        server.mllp = MllpServer(mllp, app.state) if mllp else None
        gc.freeze()  # or the collector would scan every imported object after each few batches
        # A page needs the GIL dozens of times, and would wait 5 ms for each during a batch.
        sys.setswitchinterval(0.0005)
        scheme = "https" if address.certificate else "http"
        url = f"{scheme}://{address.url_host}:{listener.getsockname()[1]}"
        monitor.outbox.start(url)
        ready(url)
        with suppress(KeyboardInterrupt):
            server.run([listener])
