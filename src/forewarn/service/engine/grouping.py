"""Small requests that wait at the same time are read, scored and synced to disk as one batch.

A feed that sends one row a request would otherwise pay for each of those steps with every row.
Each request still gets the answer that it would get alone: at any doubt they are taken apart.
"""

import json
import re
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from forewarn.base.progress import holding_notes
from forewarn.events import Events
from forewarn.service import store
from forewarn.service.engine import intake
from forewarn.service.engine.decoders import Payload, decode_table
from forewarn.service.engine.model_checks import LEAST_ENTITIES
from forewarn.service.engine.monitor import Monitor, receipt

_SMALL = 4096  # bytes
_MOST = 64  # requests in one batch
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[+-]\d\d:\d\d)?")
_USUAL = {"entity", "time", "variable"}
_PLAIN_TYPES = ("application/json", "application/json; charset=utf-8", "")


@dataclass
class Request:
    payload: Payload
    key: str | None
    keep_aside: bool
    answer: Future[dict[str, Any]] = field(default_factory=Future)
    rows: int = 0  # counted by `_form`


class _Apart(Exception):
    """These requests must be taken one by one."""


def answer_all(monitor: Monitor, requests: list[Request]) -> None:
    for group in _groups(requests):
        if len(group) > 1 and monitor.feed.clock:
            with suppress(Exception):  # alone, each meets its own error
                _together(monitor, group)
        for request in group:
            if not request.answer.done():
                _alone(monitor, request)


def _alone(monitor: Monitor, request: Request) -> None:
    try:
        answer = monitor.ingest(request.payload, decode_table, request.key, request.keep_aside)
    except Exception as error:
        request.answer.set_exception(error)
    else:
        request.answer.set_result(answer)


def _groups(requests: list[Request]) -> Iterator[list[Request]]:
    for form, alike in groupby(requests, _form):
        run, size = list(alike), _MOST if form else 1
        yield from (run[start : start + size] for start in range(0, len(run), size))


def _form(request: Request) -> object:
    """What the rows of requests must share to be joined, or None."""
    content, media = request.payload
    if len(content) > _SMALL or media.lower() not in _PLAIN_TYPES or content[:1] != b"[":
        return None
    try:
        rows = json.loads(content)
        forms = {(*row, *(_cell_form(name, cell) for name, cell in row.items())) for row in rows}
        entities = {row.get("entity") for row in rows}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    request.rows = len(rows)
    # Among others' rows, a wrong unit would no longer be that of most entities.
    is_plain = len(forms) == 1 and len(entities) < LEAST_ENTITIES and rows[0].keys() >= _USUAL
    return forms.pop() if is_plain else None


def _cell_form(name: str, cell: Any) -> object:
    """It raises ValueError for a cell that may be read otherwise beside other rows."""
    text = str(cell)
    if cell is None:
        return None
    if name in ("time", "end", "available") and isinstance(cell, str):
        if match := _ISO_TIME.fullmatch(cell):
            return match[1] or "local"
    elif name == "value":
        if _NUMBER.fullmatch(text):
            return True
    elif name != "entity" or text.isdigit() or not _NUMBER.fullmatch(text):
        return True
    raise ValueError


def _together(monitor: Monitor, group: list[Request]) -> None:
    joined = b",".join(request.payload.content.strip()[1:-1] for request in group)
    count = sum(request.rows for request in group)
    keys = [store.events.Idempotency.of(each.key, each.payload.content) for each in group]
    with monitor.intake, holding_notes() as notes:
        with monitor.database.reading() as db:
            if any(key.key and store.events.stored_before(db, key) is not None for key in keys):
                raise _Apart
            table, options = decode_table(Payload(b"[%b]" % joined), monitor.feed.reading)
            events, _ = intake.validate(db, table, options, monitor.feed, monitor.models, False)
        if notes or events is None or events.rows.height != count or _repeat_a_reading(events):
            raise _Apart
        with monitor.writing() as db:
            if monitor.take_in(db, events) != count:
                raise _Apart
            for key, request in zip(keys, group, strict=True):
                store.events.add_batch(db, key, request.rows)
        monitor.finish_batch()
    for request in group:
        request.answer.set_result(receipt(request.rows))


def _repeat_a_reading(events: Events) -> bool:
    """The later would correct the earlier, which it does not within one batch."""
    columns = (events.rows[name].to_list() for name in ("entity", "variable", "time"))
    return len(set(zip(*columns, strict=True))) < events.rows.height
