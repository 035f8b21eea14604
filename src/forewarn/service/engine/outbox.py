"""Notifications that wait in the database until their receiver has taken them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forewarn.base.clock import Duration
from forewarn.service import store

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor


@dataclass(frozen=True)
class PagingOptions:
    webhooks: tuple[str, ...] = ()
    secret: str | None = None
    details: bool = False
    escalate_after: Duration = "15min"
    public_url: str | None = None


class Outbox:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor = monitor

    def start(self, url: str) -> None:
        """`url` is where the monitor listens."""

    def stop(self) -> None:
        pass

    def status(self, db: store.Connection) -> dict[str, Any]:
        return {}
