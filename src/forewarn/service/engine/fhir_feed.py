"""FHIR R4 resources as they arrive, alone or in a Bundle."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from functools import cache
from hashlib import sha256
from zoneinfo import ZoneInfo

from forewarn.base.clock import TICKS
from forewarn.base.errors import DataError, ForewarnError, LimitError
from forewarn.base.progress import holding_notes
from forewarn.events.formats.records import numbered_records
from forewarn.events.formats.text import plain_text
from forewarn.events.options import setting
from forewarn.events.standards.fhir import statements
from forewarn.events.standards.fhir.bundles import entries_of
from forewarn.events.standards.fhir.references import (
    LINKED,
    Directory,
    Entry,
    address_of,
    entry_of,
    identifiers_of,
    names,
)
from forewarn.events.standards.fhir.statements import REQUEST, Site, Statement, checking
from forewarn.events.standards.revisions import Moment
from forewarn.events.standards.stays import Stay, unnested
from forewarn.report.page import for_any_reader
from forewarn.service import store
from forewarn.service.engine import feeds
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store import messages
from forewarn.service.store.database import survivor_of
from forewarn.service.store.messages import Remembered

MOST_ENTRIES = 10_000
_LONGEST_KEPT = 4 * 2**20  # bytes of a request that could not be read
# All that is remembered of a resource that others refer to. So no patient's name is stored.
_NEEDED = ("resourceType", "id", "meta", "identifier", "status")
_OF_THINGS = (*_NEEDED, "code", "ingredient", "contained", "name", "physicalType", "partOf")


@dataclass
class Receipt:
    kind: str  # the Bundle's type, or empty for a resource by itself
    entries: int
    stored: int = 0  # rows
    refused: dict[int, str] = field(default_factory=dict)  # the reason, by entry
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class _Undone(Exception):
    """Rolls back a transaction Bundle, which is stored whole or not at all."""


def receive(monitor: Monitor, content: bytes) -> Receipt:
    try:
        kind, count, entries = _entries(content)
    except DataError as error:
        with monitor.database.writing() as db:
            cells = {"request": content[:_LONGEST_KEPT].decode(errors="replace")}
            feeds.keep_aside(db, None, str(error), cells, sha256(content).digest()[:16])
        raise
    receipt = Receipt(kind, count)
    # The reader's warnings quote cells, so they go back to the sender and never to the log.
    with holding_notes() as notes, feeds.receiving(monitor) as db:
        request = _Request(monitor, db, receipt)
        with suppress(_Undone), monitor.writing():
            request.store(entries)
            if receipt.refused and kind == "transaction":
                receipt.stored = 0
                raise _Undone
        request.keep_aside(entries)
    receipt.warnings = list(dict.fromkeys(for_any_reader(message) for _, message in notes))
    return receipt


def _entries(content: bytes) -> tuple[str, int, list[Entry]]:
    """The Bundle's type and number of entries, and each resource with the place of its entry."""
    if content.count(b'"resourceType"') > MOST_ENTRIES + 1:
        message = f"{REQUEST} is past the limit of {MOST_ENTRIES:,} resources. Split it."
        raise LimitError(message, limit=MOST_ENTRIES)
    records = [
        record for _, record in numbered_records(plain_text(content, REQUEST, None), REQUEST)
    ]
    if len(records) != 1 or "resourceType" not in records[0]:
        raise DataError(f"{REQUEST} is not one FHIR resource in JSON. Send several as a Bundle.")
    try:
        json.dumps(record := records[0], ensure_ascii=False).encode()
    except UnicodeError:
        raise DataError(f"{REQUEST} has half of a surrogate pair. Send valid Unicode.") from None
    if record["resourceType"] != "Bundle":
        with checking().blaming(0):
            return "", 1, [entry_of(record, "", 0, {})]
    with checking().blaming(0):
        if len(listed := record.get("entry", [])) > MOST_ENTRIES:
            message = f"{REQUEST} is past the limit of {MOST_ENTRIES:,} entries. Split it."
            raise LimitError(message, limit=MOST_ENTRIES)
        entries = list(entries_of(entry_of(record, "", 0, {}), numbered=True))
    return str(record.get("type", "collection")), len(listed), entries


class _Request:
    def __init__(self, monitor: Monitor, db: store.Connection, receipt: Receipt) -> None:
        self.monitor, self.db, self.receipt = monitor, db, receipt
        self.directory = Directory(cache(self._recalled))
        self.entities: dict[int, str | None] = {}  # by entry

    def store(self, entries: list[Entry]) -> None:
        linked = [each for each in entries if each.address.kind in LINKED]
        for entry in linked:
            with self._refusing(entry.place), checking().blaming(entry.place):
                self.directory.add(entry)
        site, read = _site(self.monitor.feed), list[tuple[Entry, Statement]]()
        for entry in entries:
            with self._refusing(entry.place):
                statement = statements.statement_of(entry, self.directory, site)
                if (unknown := statement.identifier) and self._is_patient(unknown.value):
                    raise DataError(
                        f"No Patient has the identifier {unknown.value!r}, and another has that "
                        "as its id. Send the Patient first."
                    )
                self.entities[entry.place] = statement.entity
                if entry.address.kind not in LINKED or self._remember(entry, statement):
                    read.append((entry, statement))
        results: list[tuple[int, Statement]] = []
        for entry, statement in read:
            name = statement.entity and survivor_of(self.db, statement.entity)
            statement = statement._replace(entity=name)
            self.receipt.skipped.update(() if statement.corrects else statement.skipped)
            if entry.address.kind != "Encounter":
                results.append((entry.place, statement))
            else:
                with self._refusing(entry.place), self.monitor.writing():
                    self._store_encounter(statement)
        self._store_results(results)
        for entry, statement in read:
            if (identifier := statement.identifier) and entry.place not in self.receipt.refused:
                name = survivor_of(self.db, identifier.value)
                waiting = Remembered(f"Identifier/{identifier}", name, identifier.system)
                messages.remember(self.db, waiting, [f"|{identifier.value}"])

    def keep_aside(self, entries: list[Entry]) -> None:
        refused = self.receipt.refused
        undone = refused and self.receipt.kind == "transaction"
        whole = "Another entry of its transaction was refused." if undone else None
        for entry in entries:
            digest = sha256(json.dumps(entry.resource).encode()).digest()[:16]
            if reason := refused.get(entry.place, whole):
                entity = self.entities.get(entry.place) or _named_subject(entry)
                feeds.keep_aside(self.db, entity, reason, {"resource": entry.resource}, digest)
            else:
                messages.clear_kept_aside(self.db, digest.hex())

    @contextmanager
    def _refusing(self, place: int) -> Iterator[None]:
        try:
            yield
        except ForewarnError as error:
            reason = str(error).replace(f"{REQUEST}, entry {place + 1}", "The resource", 1)
            self.receipt.refused.setdefault(place, for_any_reader(reason))

    def _recalled(self, name: str) -> list[Entry]:
        return [
            entry_of(each.content["resource"], each.content["url"], 0, {})
            for each in messages.recall(self.db, name)
            if each.address.startswith(LINKED)
        ]

    def _remember(self, entry: Entry, statement: Statement) -> bool:
        """False if a later version is there already."""
        kind, resource = entry.address.kind, entry.resource
        if not (found_by := names(entry)) or resource.get("status") == "deleted":
            return True
        address = statement.address or f"{kind}/{statement.entity or min(found_by)}"
        for each in messages.recall(self.db, entry.address.id):
            if each.address == address and statements.is_outdated(
                statement.version[:2] + (0, ""), each.content["version"]
            ):
                return False
        name = statement.entity and survivor_of(self.db, statement.entity)
        if name:
            feeds.check_name(name)
            store.ids_of(self.db, "entities", [name])
            self._claim_identifiers(entry, name)
        kept = {key: resource[key] for key in (_NEEDED if name else _OF_THINGS) if key in resource}
        content = {"resource": kept, "url": entry.url, "version": statement.version[:2] + (0, "")}
        messages.remember(self.db, Remembered(address, name, content), found_by)
        return True

    def _claim_identifiers(self, patient: Entry, name: str) -> None:
        """Results that named the patient by an identifier, before the Patient came, join it."""
        for identifier in identifiers_of(patient):
            for waiting in messages.recall(self.db, f"|{identifier.value}"):
                if waiting.content in ("", identifier.system):
                    messages.remember(self.db, waiting, [])
                    if (old := waiting.entity) and old != name and not self._is_patient(old):
                        feeds.merge(self.monitor, self.db, old, name)

    def _is_patient(self, name: str) -> bool:
        """Whether a Patient resource has this id."""
        return any(each.address == f"Patient/{name}" for each in messages.recall(self.db, name))

    def _store_encounter(self, statement: Statement) -> None:
        db, name, stay = self.db, statement.entity, statement.stay
        if not (address := statement.address or (stay and f"Encounter/{name}/{stay.start}")):
            return
        earlier = messages.recall(db, address)
        if any(statements.is_outdated(statement.version, each.content[0]) for each in earlier):
            return
        if name and stay and statement.time:
            feeds.check_time(self.monitor, db, name, statement.time)
            store.ids_of(db, "entities", [name])
            stay = stay._replace(visit=address)
        elif not (statement.corrects and earlier):
            return
        else:
            name = earlier[0].entity
        messages.remember(db, Remembered(address, name, [statement.version, stay]), [address])
        for each in filter(None, {name, *(each.entity for each in earlier)}):
            told = [one.content[1] for one in messages.resources_of(db, each, "Encounter")]
            others = store.stays.of_entity(db, each)
            others = [one for one in others if not (one.visit or "").startswith("Encounter/")]
            stays = [Stay(*one) for one in told if one]
            others = [one for one in others if one.start not in {stay.start for stay in stays}]
            feeds.set_stays(self.monitor, db, each, unnested(others + stays))

    def _store_results(self, placed: list[tuple[int, Statement]]) -> None:
        with feeds.naming(self.monitor, self.db) as (options, learned):
            new = list(statements.results_of([each for _, each in placed], options, learned))
        orders = {each.order for each in new if each.corrects or any(each.version[:2])}
        earlier, now = messages.results_near(self.db, new, orders), cache(self._now_for)
        self.receipt.stored, refused = feeds.store_results(
            self.monitor, self.db, new, earlier,
            lambda ledger, _, result: statements.applied(ledger, result, now),
        )  # fmt: skip
        for at, reason in refused.items():
            self.receipt.refused.setdefault(placed[at][0], reason)

    def _now_for(self, name: str) -> Moment | None:
        """By a clock that is not the wall's, a second after the entity's latest row."""
        feed, last = self.monitor.feed, None
        if not feed.clock or feed.clock.kind != "timestamp":
            return None
        with suppress(store.database.NotFound):
            last = store.entities.named(self.db, name)["last"]
        ticks = feed.wall_now() if feed.by_wall else last and last + TICKS
        return Moment.of(feed.restore([ticks])[0]) if ticks else None


def _site(feed: Feed) -> Site:
    named = setting(feed.reading, "timezone")
    zone = ZoneInfo(named) if named else None
    offset = timezone(timedelta(seconds=setting(feed.reading, "date_offset", 0) // TICKS))
    is_zoned = not feed.clock or feed.clock.timezone
    return Site(
        zone, zone or (offset if is_zoned else None), feed.wall_now() if feed.by_wall else None
    )


def _named_subject(entry: Entry) -> str | None:
    """So that erasing the patient also erases a resource that could not be read."""
    subject = entry.resource.get("subject") if isinstance(entry.resource, dict) else None
    reference = subject.get("reference") if isinstance(subject, dict) else None
    return address_of(reference, "Patient").id if isinstance(reference, str) else None
