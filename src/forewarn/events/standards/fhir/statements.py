"""Resources as they arrive one by one, each of which may revise one that came earlier."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin
from forewarn.events.standards.fhir.export import Export
from forewarn.events.standards.fhir.places import place_of
from forewarn.events.standards.fhir.references import (
    Directory,
    Entry,
    Identifier,
    ResourceKey,
    Target,
    Unresolved,
    kind_of,
    target_of,
)
from forewarn.events.standards.fhir.rows import VOID, ResourceRow
from forewarn.events.standards.fhir.tables import events_of, named
from forewarn.events.standards.fhir.versions import Version, newest, statuses, version_of
from forewarn.events.standards.revisions import EventRow, Ledger, Moment, Reading, Result, Span
from forewarn.events.standards.stays import Stay

REQUEST = "The request"
_TAKING_BACK = {"entered-in-error", "deleted"}


class Site(NamedTuple):
    """How to place the times of a live feed."""

    zone: tzinfo | None  # of times without an offset
    date_zone: tzinfo | None  # of dates without a time
    now: int | None  # in ticks, by when all that has arrived is known


class Statement(NamedTuple):
    address: str  # such as Observation/7, or empty if it has no id
    entity: str | None
    version: Version
    corrects: bool  # its status says that it amends or takes back an earlier version
    events: list[ResourceRow]  # which share their times
    time: Moment | None
    known: Moment | None
    stay: Stay | None
    skipped: list[str]  # the reasons
    identifier: Identifier | None  # if that names the patient, since no Patient has it yet


def checking(directory: Directory | None = None) -> Export:
    """An export whose errors name an entry of the request."""
    export = Export(REQUEST, directory)
    export.origins.append(Origin(REQUEST, noun="entry"))
    return export


def statement_of(entry: Entry, directory: Directory, site: Site) -> Statement:
    export, (kind, name, _) = checking(directory), entry.address
    with export.blaming(entry.place):
        if not kind:
            raise Unresolved("has no resourceType. Send a FHIR R4 resource.")
        export.take(entry)
        placed, status = export.rows(Counter()), statuses(entry.resource)
        has_id = name and (entry.resource.get("id") or not entry.url.startswith("urn:"))
        if status & _TAKING_BACK and not has_id:
            raise Unresolved("has no id, so nothing says what it takes back. Give its id.")
        if kind == "Patient" and "deleted" in status:
            raise Unresolved("deletes a Patient, which a feed may not. Erase the entity instead.")
        events = [each.row for each in events_of(export, placed)]
        if not all(isinstance(row.unit, str | None) for row in events):
            raise TypeError
        stay = next((each.row for each in placed if each.row.table == "stays"), None)
        subject: Target | None = entry if kind == "Patient" else None
        if events or stay or status & VOID:
            subject = subject or target_of(entry.resource.get("subject", {}), "Patient", entry)
        patient = directory.identity(subject) if subject and kind_of(subject) == "Patient" else None
        entity = patient and (patient.id if isinstance(patient, ResourceKey) else patient.value)
        if (events or stay) and not entity:
            raise Unresolved("names no Patient. Give its subject, or a Patient's id.")
        time, end, available = (
            _span(getattr(stay or next(iter(events), ResourceRow()), role), site)
            for role in ("time", "end", "available")
        )
        if time and end and end.last < time.first:
            raise Unresolved("ends before it starts. Correct its period.")
        known = available or (time if time and time.first != time.last else None)
        is_early = isinstance(subject, Identifier) and not directory.entries(subject)
        address = f"{kind}/{name}" if has_id else ""
        visit = None
        if stay and time:
            place = place_of(entry, directory)
            visit = Stay(time.first.ticks, end and end.last.ticks, *place, address)
        return Statement(
            address, entity, version_of(entry.resource, status),
            bool(status & (VOID | {"amended", "corrected"})), events, time and time.first,
            known and known.by(site.now), visit,
            [str(each.row.text) for each in placed if each.row.table == "skipped"],
            subject if is_early and isinstance(subject, Identifier) else None,
        )  # fmt: skip


def _span(written: str | None, site: Site) -> Span | None:
    if not written:
        return None
    try:
        time = datetime.fromisoformat(written)
        time = time.replace(year=min(time.year, 9996))  # 9999-12-31 stands for no end
    except ValueError:
        raise Unresolved(
            f"has {written[:60]!r} for a time. Write one such as 2024-03-01T14:30:00+01:00."
        ) from None
    if len(written) <= 10:
        return Span.of_days(time.replace(tzinfo=site.date_zone), 1)
    moment = Moment.of(time.replace(tzinfo=time.tzinfo or site.zone))
    return Span(moment, moment)


def results_of(
    statements: Sequence[Statement], options: ReadOptions, learned: dict[str, Any]
) -> Iterator[Result]:
    """One for each. Without an id, a resource is known by its patient, time and variables."""
    rows = [row for each in statements for row in each.events]
    cells = zip(*named(rows, options, learned).values(), strict=True)
    for each in statements:
        readings = tuple(Reading(*next(cells))._replace(end=row.end) for row in each.events)
        key = each.address or "|".join(reading.variable for reading in readings)
        yield Result(
            each.entity or "", each.time, key, readings, each.known, None, each.address,
            each.version, each.corrects,
        )  # fmt: skip


def is_outdated(version: Sequence[Any], by: Sequence[Any]) -> bool:
    return Version(*version) not in newest([Version(*version), Version(*by)], lambda each: each)


def applied(ledger: Ledger, new: Result, now: Callable[[str], Moment | None]) -> list[EventRow]:
    """The rows that a resource adds. `now` gives the time at which a change to an entity counts."""
    earlier = [old for old in ledger.of_order(new.order) if _is_version(old, new)]
    if same := ledger.same(new):
        earlier = [same, *(old for old in earlier if old is not same)]
    if any(is_outdated(new.version, old.version) for old in earlier):
        return []
    if same and not (new.time or new.corrects):  # a Patient is often sent with only some facts
        facts = {each.variable: each for each in (*same.readings, *new.readings)}
        new = new._replace(readings=tuple(facts.values()))
    rows = []
    for old in earlier:
        if old is not same:
            rows += ledger.withdraw(old, new._replace(sent=now(old.entity)))
    if earlier or new.corrects:
        new = new._replace(sent=now(new.entity))
    if new.readings and earlier and not same:
        new = new._replace(known=max(filter(None, (new.known, new.sent)), default=None))
    return rows + ledger.revise(new) if new.readings or same or new.corrects else rows


def _is_version(old: Result, new: Result) -> bool:
    """Some senders give every reading of a kind one id, so the id alone is not enough."""
    if any(a and b and a != b for a, b in zip(old.version[:2], new.version[:2], strict=True)):
        return True
    return new.entity in ("", old.entity) and (new.corrects or not (old.time and new.time))
