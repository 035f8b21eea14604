"""`serve`, `replay` and `backup`."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import forewarn
from forewarn.base.errors import OptionError, counted
from forewarn.base.options import given
from forewarn.cli.intake import reads_tables
from forewarn.cli.options import EventsFile, Stays, option
from forewarn.cli.shell import app

Port = Annotated[int, option("PORT", "0 takes any that is free. [default: 8000]", min=0, max=65535)]


@contextmanager
def server_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise OptionError(
            f"The monitor needs the server extra, and {error.name} is missing. "
            "In forewarn's folder, run: pip install '.[server]'"
        ) from None


def token_and_banner(
    then: Callable[[str, str], None] | None = None,
) -> tuple[str, Callable[[str], None]]:
    """The token, and a callback that prints how to log in once the monitor has its URL."""
    configured = os.environ.get("FOREWARN_TOKEN")
    token = configured or secrets.token_urlsafe(24)

    def ready(url: str) -> None:
        if configured:
            print(f"The monitor is at {url}. Its token is FOREWARN_TOKEN.")
        else:
            print(f"The monitor is at {url}/login#{token}\nIts token, until it stops: {token}")
        print("Stop it with Ctrl-C.", flush=True)
        if then:
            then(url, token)

    return token, ready


@app.command()
@reads_tables
def serve(
    *,
    db: Annotated[Path, option("FILE", "The database. It is made if it does not exist.")],
    model: Annotated[
        list[Path] | None, option("FILE", "A model or written chart that alarms. Repeatable.")
    ] = None,
    shadow: Annotated[
        list[Path] | None, option("FILE", "One that scores, and raises nothing. Repeatable.")
    ] = None,
    port: Port = 8000,
    clock: Annotated[
        Literal["wall", "feed", "entity"],
        typer.Option(help="What tells the time: this machine, the latest row, or each entity's."),
    ] = "wall",
    silent_after: Annotated[
        str | None, option("DURATION", "The silence to raise, or never. [default: from the model]")
    ] = None,
    outage_after: Annotated[
        str, option("DURATION", "No new data for this long is an outage. [default: 30min]")
    ] = "30min",
    risk_of: Annotated[
        list[str] | None,
        option("WORDS", "As in 'sepsis within 6 hours', for each model in turn."),
    ] = None,
    changes: Annotated[bool, typer.Option(help="Watch for transitions of behaviour.")] = True,
    false_alarms: Annotated[
        float | None, option("PER_YEAR", "False transitions for one entity. [default: 0.05]")
    ] = None,
    webhook: Annotated[
        list[str] | None, option("URL", "Where to post each new item. Repeatable.")
    ] = None,
    webhook_details: Annotated[
        bool, typer.Option("--webhook-details", help="Also post who it is about, and why.")
    ] = False,
    escalate_after: Annotated[
        str, option("DURATION", "Post an untaken item again, or never. [default: 15min]")
    ] = "15min",
    public_url: Annotated[
        str | None, option("URL", "The monitor's address in links. [default: where it listens]")
    ] = None,
    retention: Annotated[
        str | None, option("DURATION", "Erase patients this long after discharge. [default: never]")
    ] = None,
    mllp_port: Annotated[
        int | None, option("PORT", "Take HL7 v2 over MLLP here. [default: off]", min=0, max=65535)
    ] = None,
    mllp_host: Annotated[
        str, option("IP", "Where MLLP listens. It has no login. [default: 127.0.0.1]")
    ] = "127.0.0.1",
    host: Annotated[str, option("IP", "Where to listen. [default: 127.0.0.1]")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, option("NAME", "A name by which clients call this machine. Repeatable.")
    ] = None,
    certificate: Annotated[Path | None, option("FILE", "A PEM certificate, for HTTPS.")] = None,
    key: Annotated[Path | None, option("FILE", "Its private key.")] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy in front provides HTTPS.")
    ] = False,
    proxy_address: Annotated[str | None, option("IP", "The address it connects from.")] = None,
    user_header: Annotated[
        str | None, option("NAME", "The header in which it names who has signed on.")
    ] = None,
    reading: Any,
) -> None:
    """Run the live monitor: events stream in, and people review what needs attention."""
    with server_extra():
        from forewarn.service.engine.models import NamedModel
        from forewarn.service.engine.monitor import Monitor, MonitorOptions
        from forewarn.service.engine.outbox import PagingOptions
        from forewarn.service.server import Address, run
        from forewarn.service.web.proxy import Proxy

    if (proxy_address or user_header) and not behind_proxy:
        raise OptionError("--proxy-address and --user-header need --behind-proxy.")
    proxy = Proxy(proxy_address, user_header) if behind_proxy else None
    names = tuple(allow_host or ())
    address = Address(host, port, names, certificate, key, proxy, mllp_host, mllp_port)
    secret = os.environ.get("FOREWARN_WEBHOOK_SECRET")
    paging = PagingOptions(
        tuple(webhook or ()), secret, webhook_details, escalate_after, public_url
    )
    options = MonitorOptions(
        clock, silent_after, outage_after, changes, reading=reading, paging=paging,
        retention=retention, **given(false_alarms=false_alarms),
    )  # fmt: skip
    live, files = model or [], [*(model or ()), *(shadow or ())]
    if len(risk_of or ()) > len(files):
        raise OptionError("There are more --risk-of than models. Give at most one for each.")
    loaded = [
        NamedModel(path.stem, forewarn.load(path), "live" if place < len(live) else "shadow", words)
        for place, (path, words) in enumerate(zip_longest(files, risk_of or ()))
    ]
    running: list[str] = []  # a promotion outlasts a restart, so the command may not tell

    def open_monitor() -> Monitor:
        monitor = Monitor(db, loaded, options)
        running.extend(f"{each.name} ({each.role})" for each in monitor.models)
        return monitor

    token, ready = token_and_banner(
        lambda *_: print(f"Models: {', '.join(running) or 'none'}.", flush=True)
    )
    run(open_monitor, token, address, ready)


@app.command()
@reads_tables
def replay(
    events: EventsFile,
    *,
    to: Annotated[str, typer.Option(metavar="URL", help="The monitor.")] = "http://127.0.0.1:8000",
    speed: Annotated[
        float | None, option("TIMES", "3600 plays an hour each second. [default: no pauses]")
    ] = None,
    stays: Stays = None,
    reading: Any,
) -> None:
    """Feed a file to a running monitor, whose token is in FOREWARN_TOKEN."""
    with server_extra():
        from forewarn.events import read_events
        from forewarn.service import replay
        from forewarn.service.engine.intake import read_stays

    if speed is not None and not 0 < speed < 1e12:
        raise OptionError(f"--speed is {speed:g}. Give a number above 0, such as 3600.")
    if not (token := os.environ.get("FOREWARN_TOKEN", "").strip()):
        raise OptionError("Set FOREWARN_TOKEN to the monitor's token.")
    client, table = replay.MonitorClient(to, token), read_events(events, **reading)
    periods = read_stays(stays, table, reading) if stays else None
    sent = replay.replay(table, client, speed, periods)
    earlier = f" The monitor had {sent.repeated:,} of them already." if sent.repeated else ""
    aside = f" It kept {sent.rejected:,} aside." if sent.rejected else ""
    print(f"Sent {counted(sent.events, 'event')}.{earlier}{aside}")


@app.command()
def backup(
    db: Annotated[Path, typer.Argument(metavar="DB", help="A monitor's database.")],
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="A new file.")],
) -> None:
    """Copy a monitor's database, whether or not the monitor is running."""
    from forewarn.service.store.database import back_up

    back_up(db, copy)


def serve_demo(folder: Path, port: int) -> None:
    from threading import Thread

    from forewarn.service import demo
    from forewarn.service.engine.models import NamedModel
    from forewarn.service.engine.monitor import Monitor, MonitorOptions
    from forewarn.service.server import Address, run

    def feed(url: str, token: str) -> None:
        Thread(target=demo.feed_ward, args=(url, token), daemon=True).start()

    def monitor() -> Monitor:
        model = NamedModel("model", forewarn.load(folder / "model.json"), risk_of=demo.RISK_OF)
        return Monitor(demo.fresh_database(folder), [model], MonitorOptions("feed"))

    print(f"\nA third ward is now live, at {demo.SPEED // 60} minutes a second.")
    print("It starts afresh each time: earlier decisions and accounts are gone.")
    token, ready = token_and_banner(feed)
    run(monitor, token, Address(port=port), ready)
