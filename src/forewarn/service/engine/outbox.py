"""Notifications that wait in the database until their receiver has taken them.

Each receiver has a thread, which holds no lock while it waits for an answer.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from threading import Thread
from typing import TYPE_CHECKING, Any

import httpx

from forewarn.base.clock import TICKS, Clock, Duration
from forewarn.base.errors import LimitError, OptionError, counted
from forewarn.service import store
from forewarn.service.engine import webhooks
from forewarn.service.engine.failures import log, log_failure
from forewarn.service.engine.rendering import as_json
from forewarn.service.store import outbox

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor

_MOST_RECEIVERS = 20
_POLL = 0.2  # seconds between looks at an empty outbox
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 60  # seconds before a notification is tried again
_ESCALATED_PER_WRITE = 200
_DETAILS = {"entity", "time", "summary", "risk", "points", "doubtful"}


@dataclass(frozen=True)
class PagingOptions:
    webhooks: tuple[str, ...] = field(default=(), repr=False)
    secret: str | None = field(default=None, repr=False)
    details: bool = False
    escalate_after: Duration = "15min"
    public_url: str | None = None

    def __post_init__(self) -> None:
        if len(self.urls) > _MOST_RECEIVERS:
            raise LimitError(
                f"Give `webhook=` at most {_MOST_RECEIVERS} times.", limit=_MOST_RECEIVERS
            )
        if self.secret:
            webhooks.keys_of(self.secret)
        if self.escalation_seconds == 0:
            raise OptionError("`escalate_after=` is zero. Give a duration such as 15min, or never.")
        if self.public_url:
            url = webhooks.parsed_url(self.public_url, "`public_url=`")
            if url.userinfo or url.query or url.fragment:
                raise OptionError("`public_url=` goes into every link. Give no password or query.")

    @property
    def urls(self) -> list[httpx.URL]:
        return list(dict.fromkeys(map(webhooks.receiver_url, self.webhooks)))

    @property
    def escalation_seconds(self) -> float | None:
        if self.escalate_after == "never":
            return None
        return Clock("timestamp").duration(self.escalate_after, "`escalate_after=`") / TICKS


def backoff(failures: int) -> float:
    """
    >>> [backoff(failures) for failures in (1, 2, 3, 7, 10_000)]
    [1.0, 2.0, 4.0, 60, 60]
    """
    return min(_FIRST_WAIT * 2 ** min(failures - 1, 20), _LONGEST_WAIT)


class Outbox:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor, self.options = monitor, monitor.options.paging
        self._escalation_seconds = self.options.escalation_seconds
        self._senders: list[tuple[Thread, asyncio.Task[None]]] = []
        urls = self.options.urls
        origins = {sha256(str(url).encode()).hexdigest(): webhooks.origin(url) for url in urls}
        with monitor.database.writing() as db:
            self._urls = dict(zip(outbox.set_receivers(db, origins), urls, strict=True))
            if urls:
                clock = monitor.feed.no_events.clock
                day = clock.duration("1d", "") if clock.seconds else 0
                outbox.await_open_items(db, left_by=monitor.present().now - day)
            if not (secret := store.setting(db, "webhook secret")):
                store.set_setting(db, "webhook secret", secret := webhooks.new_secret())
            removed = [each for each in outbox.receivers(db) if not each.active]
        self.made_secret: str | None = None if self.options.secret else secret
        self._keys = webhooks.keys_of(self.options.secret or secret)
        for each in removed:
            log.warning(
                f"Receiver {each.id}, {each.origin}, was removed while it was owed "
                f"{counted(each.waiting, 'notification')}. See the page Deliveries."
            )

    def start(self, url: str) -> None:
        """`url` is where the monitor listens."""
        links = (self.options.public_url or url).strip().rstrip("/")
        for receiver in self._urls:
            client = webhooks.client_for(self._urls[receiver])
            task = asyncio.new_event_loop().create_task(self._keep_sending(receiver, client, links))
            thread = Thread(target=_run, args=(task,), name=f"receiver {receiver}", daemon=True)
            self._senders.append((thread, task))
            thread.start()

    def stop(self) -> None:
        """An attempt that is cut short is made again after the next start."""
        while self._senders:
            thread, task = self._senders.pop()
            task.get_loop().call_soon_threadsafe(task.cancel)
            thread.join()

    def status(self, db: store.Connection) -> dict[str, Any]:
        receivers = outbox.receivers(db)
        return {
            "receivers": len(receivers),
            "undelivered": sum(each.waiting for each in receivers),
            "failing_receivers": [each.id for each in receivers if each.failing],
        }

    async def _keep_sending(self, receiver: int, client: httpx.AsyncClient, links: str) -> None:
        is_broken = False
        async with client:
            while True:
                try:
                    self.escalate()
                    pause, is_broken = await self._send_next(receiver, client, links), False
                except Exception as error:
                    if not is_broken:
                        log_failure(f"Posting to receiver {receiver}", error)
                    pause, is_broken = 5 * _FIRST_WAIT, True
                await asyncio.sleep(pause)

    def escalate(self) -> None:
        if (seconds := self._escalation_seconds) is None or not self._urls:
            return
        with self.monitor.database.reading() as db:
            is_due = outbox.untaken(db, seconds, 1)
        if is_due:
            with self.monitor.database.writing() as db:
                outbox.escalate(db, outbox.untaken(db, seconds, _ESCALATED_PER_WRITE))

    async def _send_next(self, receiver: int, client: httpx.AsyncClient, links: str) -> float:
        """Returns the seconds for which to leave this receiver alone."""
        url, database = self._urls[receiver], self.monitor.database
        with database.reading() as db:
            if not (owed := outbox.next_due(db, receiver)):
                return _POLL
            body = as_json(self._body(db, owed, links))
        failure = await webhooks.post(client, url, self._keys, owed["webhook_id"], body)
        with database.writing() as db:
            if not failure:
                outbox.mark_delivered(db, owed)
                return 0
            if not outbox.has_failed(db, receiver):
                log.warning(
                    f"Posting to receiver {receiver}, {webhooks.origin(url)}, failed. "
                    f"{failure.reason}. It will be tried until it works."
                )
            outbox.mark_failed(db, owed, failure.reason, backoff(owed["attempts"] + 1))
        return min(max(failure.retry_after, _FIRST_WAIT), _LONGEST_WAIT)

    def _body(self, db: store.Connection, owed: store.Row, links: str) -> dict[str, Any]:
        item = store.inbox.with_id(db, self.monitor.feed.restore, owed["item"])
        place = outbox.place(db, item.id, self.monitor.present().now)
        # An item with no entity tells of the feed, and so of nobody.
        shown = _DETAILS if self.options.details else {"summary"} if item.entity is None else set()
        return {
            "type": f"item.{owed['event']}",
            "timestamp": datetime.fromtimestamp(owed["made"], UTC),
            "id": owed["webhook_id"],
            "item": item.id,
            "kind": item.kind,
            "escalated": owed["event"] == "escalated",
            "status": item.status,
            "model": item.model,
            "ward": place["ward"],
            "bed": place["bed"],
            "discharged": bool(place["discharged"]),
            "link": f"{links}/items/{item.id}",
            **item.model_dump(include=shown),
        }


def _run(task: asyncio.Task[None]) -> None:
    with suppress(asyncio.CancelledError):
        task.get_loop().run_until_complete(task)
    task.get_loop().close()
