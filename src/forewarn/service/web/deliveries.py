"""How notifications are faring."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from forewarn.base.errors import counted
from forewarn.service import store
from forewarn.service.store import outbox
from forewarn.service.web.access import (
    ADMINISTRATOR,
    TOKEN,
    VIEWER,
    CurrentMonitor,
    CurrentUser,
    VerifiedForm,
)
from forewarn.service.web.api import ItemId
from forewarn.service.web.pages import page

router = APIRouter()

Heir = Annotated[int | None, Query(description="The receiver that is to get them instead.")]


class Deliveries(BaseModel):
    receivers: list[outbox.Receiver]


@router.get("/api/deliveries", dependencies=TOKEN)
def deliveries(monitor: CurrentMonitor) -> Deliveries:
    """Each receiver of webhooks, with what it is owed."""
    with monitor.database.reading() as db:
        return Deliveries(receivers=outbox.receivers(db))


@router.get("/api/deliveries/secret", dependencies=TOKEN)
def read_secret(monitor: CurrentMonitor, user: CurrentUser) -> dict[str, str]:
    """The secret that the monitor made for signing webhooks."""
    if not (secret := monitor.outbox.made_secret):
        raise store.Conflict("The secret is the one in FOREWARN_WEBHOOK_SECRET, and is not shown.")
    monitor.audit.saw(user.name, "the webhooks' secret")
    return {"secret": secret}


@router.delete("/api/deliveries/{receiver}", dependencies=TOKEN)
def forget_receiver(
    receiver: ItemId, monitor: CurrentMonitor, user: CurrentUser, to: Heir = None
) -> dict[str, int]:
    """Discard the notifications that a removed receiver is owed, or hand them `to` another."""
    with monitor.database.writing() as db:
        count = outbox.hand_over(db, receiver, to)
        what = f"{counted(count, 'notification')} of receiver {receiver}"
        action = f"discarded {what}" if to is None else f"handed {what} to receiver {to}"
        store.audit.record(db, user.name, action)
    return {"discarded" if to is None else "handed_over": count}


@router.get("/deliveries", dependencies=VIEWER, include_in_schema=False)
def deliveries_page(request: Request, monitor: CurrentMonitor) -> Response:
    return _page(request, monitor)


@router.post("/deliveries", dependencies=ADMINISTRATOR, include_in_schema=False)
def show_secret(
    request: Request, monitor: CurrentMonitor, user: CurrentUser, _: VerifiedForm
) -> Response:
    return _page(request, monitor, **read_secret(monitor, user))


@router.post("/deliveries/{receiver}", dependencies=ADMINISTRATOR, include_in_schema=False)
def forget_on_page(
    receiver: ItemId, monitor: CurrentMonitor, user: CurrentUser, _: VerifiedForm, to: Heir = None
) -> Response:
    forget_receiver(receiver, monitor, user, to)
    return RedirectResponse("/deliveries", 303)


def _page(request: Request, monitor: CurrentMonitor, secret: str | None = None) -> Response:
    return page(
        request, "deliveries.html", receivers=deliveries(monitor).receivers, secret=secret,
        has_made_secret=bool(monitor.outbox.made_secret), details=monitor.options.paging.details,
        escalation=monitor.options.paging.escalation_seconds,
    )  # fmt: skip
