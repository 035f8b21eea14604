"""The steps that HL7 and FHIR share: naming, storing and revising results, stays, and merges."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from typing import Any

import polars as pl

from forewarn.base.errors import DataError, ForewarnError, LimitError
from forewarn.events import Events, ReadOptions
from forewarn.events.options import remembering, setting
from forewarn.events.raw import RawTable
from forewarn.events.sources import for_messages
from forewarn.events.standards.naming import CODEBOOKS
from forewarn.events.standards.revisions import EventRow, Ledger, Moment, Reading, Result, frame_of
from forewarn.events.standards.stays import Stay, joined
from forewarn.report.page import for_any_reader
from forewarn.service import store
from forewarn.service.engine import evidence, intake
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store import merging, messages
from forewarn.service.store.database import survivor_of
from forewarn.service.store.rejected import BadRow

_PART = "part of the message"  # a column that leads from a refused row back to its result
_MOST_CODES = 20_000  # whose names are remembered
_LONGEST_NAME = 500  # characters


@contextmanager
def receiving(monitor: Monitor) -> Iterator[store.Connection]:
    """A transaction for one message, which is stored and scored when the block ends."""
    with monitor.intake:
        with monitor.writing() as db:
            monitor.store_backlog()  # or a correction could overtake its result
            yield db
        monitor.finish_batch()


@contextmanager
def naming(monitor: Monitor, db: store.Connection) -> Iterator[tuple[ReadOptions, dict[str, Any]]]:
    """The options and the codebooks by which codes get their names.

    A code that no model knows keeps the name that it first got, until the models change.
    """
    options = monitor.feed.reading
    used = (name for each in monitor.models for name in each.reader.variables)
    variables = sorted({*setting(options, "variables", []), *used})
    models = sha256(json.dumps(variables).encode()).hexdigest()
    stored = store.setting(db, "codebooks") or {}
    learned = stored if stored.get("models") == models else {"models": models}
    before = _size(learned)
    yield remembering(options, {"variables": variables}), learned
    if before < _size(learned) <= _MOST_CODES:
        store.set_setting(db, "codebooks", learned)


def _size(learned: dict[str, Any]) -> int:
    return sum(len(part) for name in CODEBOOKS for part in learned.get(name, {}).values())


def store_results(
    monitor: Monitor, db: store.Connection, results: Sequence[Result], earlier: Sequence[Result],
    revise: Callable[[Ledger, int, Result], list[EventRow]],
) -> tuple[int, dict[int, str]]:  # fmt: skip
    """Returns the number of rows stored, and the reason for each result that was refused.

    `revise` gives the rows of a result, by its place among the `results`.
    """
    parts = {
        at: kept for at, each in enumerate(results) if (kept := _without_clashes(monitor, each))
    }
    refused: dict[int, str] = {}
    while True:
        ledger = Ledger(earlier)
        rows = [(at, row) for at, each in parts.items() for row in revise(ledger, at, each)]
        events, bad = _validated(monitor, db, rows) if rows else (None, {})
        if not bad:
            break
        for at, reason in bad.items():
            refused.setdefault(at, reason)
            if parts[at].corrects and parts[at].readings:  # what it corrects is still wrong
                parts[at] = parts[at]._replace(readings=())
            else:
                del parts[at]
    stored = monitor.take_in(db, events) if events else 0
    if events:
        store.events.add_batch(db, store.events.Idempotency(), stored)
    unchanged = set(map(id, earlier))
    messages.save_results(db, (each for each in ledger if id(each) not in unchanged))
    return stored, refused


def _without_clashes(monitor: Monitor, result: Result) -> Result | None:
    """A model that learned `gender` as F and M gets it from elsewhere, and must keep that."""
    if result.time or not result.readings:
        return result
    readings = tuple(
        fact
        for fact in result.readings
        if not any(
            name.casefold() == fact.variable and words and not words & {"female", "male"}
            for model in monitor.models
            for name, words in model.checks.words.items()
        )
    )
    return result._replace(readings=readings) if readings else None


def _validated(
    monitor: Monitor, db: store.Connection, rows: list[tuple[int, EventRow]]
) -> tuple[Events | None, dict[int, str]]:
    parts = [at for at, _ in rows]
    frame = frame_of([row for _, row in rows]).with_columns(pl.Series(_PART, parts))
    table, feed = RawTable(frame, "The message"), monitor.feed
    try:
        events, bad = intake.validate(
            db, table, for_messages(feed.reading), feed, monitor.models, keep_aside=True
        )
    except ForewarnError as error:
        return None, dict.fromkeys(parts, for_any_reader(str(error)))
    reasons = {int(row.cells[_PART]): row.reason for row in bad}
    return events and replace(events, rows=events.rows.drop(_PART)), reasons


def check_name(entity: str) -> None:
    if len(entity) > _LONGEST_NAME:
        message = f"The patient's id is past the limit of {_LONGEST_NAME} characters. Shorten it."
        raise LimitError(message, limit=_LONGEST_NAME)


def check_time(monitor: Monitor, db: store.Connection, entity: str, time: Moment) -> None:
    """Hold a stay's name and time to the rules for events. The first such time sets the clock."""
    row = EventRow(entity, time.text, None, Reading("stay"))
    events, bad = _validated(monitor, db, [(0, row)])
    if not events:
        raise DataError(bad[0])
    if monitor.feed.clock is None:
        monitor.set_clock(db, events.clock)


def set_stays(monitor: Monitor, db: store.Connection, name: str, stays: list[Stay]) -> None:
    if stays != (before := store.stays.of_entity(db, name)):
        (entity,) = store.ids_of(db, "entities", [name])
        store.stays.replace(db, entity, stays)
        has_moved = [each.start for each in stays] != [each.start for each in before]
        if has_moved and any(each.needs_stays for each in monitor.models):
            monitor.score_again(db, [entity])


def merge(monitor: Monitor, db: store.Connection, old: str, survivor: str) -> None:
    """Move all that the old id has, and have its later messages follow."""
    check_name(max(old, survivor, key=len))
    # An ADT feed also tells of patients whom the monitor has never met.
    gone = store.entities.named(db, old) if merging.is_entity(db, old) else None
    merging.redirect(db, old, survivor)
    if gone is None:
        return
    ids = [gone["id"], *store.ids_of(db, "entities", [survivor])]
    for entity in ids:
        evidence.keep_for(db, monitor.models, monitor.feed, entity)
    stays = joined(store.stays.of_entity(db, old) + store.stays.of_entity(db, survivor))
    merging.merge(db, gone, store.entities.named(db, survivor))
    store.stays.replace(db, ids[1], stays)
    store.audit.record(db, "the feed", f"merged entity {ids[0]} into this one", ids[1])
    monitor.recount(db)
    if monitor.feed.clock:
        monitor.score_again(db, [ids[1]])


def keep_aside(
    db: store.Connection, entity: str | None, reason: str, cells: dict[str, Any], digest: bytes
) -> None:
    """Once, however often it is sent."""
    if not messages.was_kept_aside(db, digest.hex()):
        name = entity and survivor_of(db, entity[:_LONGEST_NAME])
        store.rejected.add(db, [BadRow(name, reason, cells | {"digest": digest.hex()})])
