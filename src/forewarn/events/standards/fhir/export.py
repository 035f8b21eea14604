"""Resources gathered from any number of records: each once, and with its references resolved."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from forewarn.base.errors import DataError
from forewarn.events.raw import Origin, RawTable
from forewarn.events.standards.codes import Concept
from forewarn.events.standards.fhir.bundles import entries_of
from forewarn.events.standards.fhir.drugs import drugs_of
from forewarn.events.standards.fhir.references import (
    LINKED,
    Directory,
    Entry,
    Identifier,
    Resource,
    ResourceKey,
    Target,
    Unresolved,
    address_of,
    entry_of,
    kind_of,
    target_of,
)
from forewarn.events.standards.fhir.rows import ResourceRow, rows_of
from forewarn.events.standards.fhir.versions import Version, newest, statuses, version_of

Patient = ResourceKey | Identifier

_UNBUNDLED: dict[str | ResourceKey, list[Entry]] = {}


class Placed(NamedTuple):
    entity: str | None
    row: ResourceRow
    place: int  # of its record, among all records


class _Copy(NamedTuple):
    """What is kept of a resource, which is far less than its JSON."""

    address: ResourceKey | None  # if another copy could have it
    version: Version
    subject: Target | None
    rows: list[ResourceRow]
    place: int


class Export:
    def __init__(self, name: str, directory: Directory | None = None) -> None:
        self.name = name
        self.origins: list[Origin] = []
        self._places = 0
        self._copies: list[_Copy] = []
        self._directory = directory or Directory()
        self._patients: dict[ResourceKey | Identifier, Patient] = {}

    def add(self, record: Resource, source: str, number: int) -> None:
        """A resource or a Bundle, which messages call record `number` of `source`."""
        if not self.origins or self.origins[-1].name != source:
            self.origins.append(Origin(source, self._places, noun="record"))
        place = self.origins[-1].start + number - 1
        self._places = place + 1
        with self.blaming(place):
            for entry in entries_of(entry_of(record, "", place, _UNBUNDLED)):
                self.take(entry)

    def table(self, frame: pl.DataFrame, places: pl.Series | None = None) -> RawTable:
        """Rows that came from the records at `places`."""
        return RawTable(frame, self.name, self.origins, places)

    def error(self, problem: str, place: int) -> DataError:
        return self.table(pl.DataFrame()).error(problem, place)

    def rows(self, skipped: Counter[str]) -> list[Placed]:
        """The rows of the present version of each resource, in the order given."""
        patients = [self._patient(copy) for copy in self._copies]
        names = _entity_names(set(filter(None, patients)))
        alike = defaultdict(list)
        for at, (copy, patient) in enumerate(zip(self._copies, patients, strict=True)):
            if patient and copy.address and copy.address.kind == "Patient":
                alike[patient].append(at)
            elif copy.address:
                alike[self._directory.shortest(copy.address)].append(at)
        replaced = set()
        for group in (group for group in alike.values() if len(group) > 1):
            replaced |= set(group) - set(self._present(group, patients))
        if count := sum(self._copies[at].subject is not None for at in replaced):
            skipped["a repeat or an earlier version of a resource"] += count
        return [
            Placed(patient and names[patient], row, copy.place)
            for at, (copy, patient) in enumerate(zip(self._copies, patients, strict=True))
            if at not in replaced
            for row in copy.rows
        ]

    def drugs(self, placed: Placed) -> list[Concept]:
        row = placed.row
        with self.blaming(placed.place):
            return drugs_of(row.drug, row.concept.text if row.concept else "", self._directory)

    @contextmanager
    def blaming(self, place: int | None = None) -> Iterator[None]:
        """Blames a bad resource on the record at `place`, or on the last one added."""
        place = self._places - 1 if place is None else place
        try:
            yield
        except Unresolved as fault:
            raise self.error(str(fault), place) from None
        except (AttributeError, TypeError, KeyError, IndexError):
            raise self.error(
                "has an element of a type that FHIR R4 does not allow there. "
                "Check it with a FHIR validator.", place,
            ) from None  # fmt: skip

    def take(self, entry: Entry) -> None:
        resource, address = entry.resource, entry.address
        self._directory.note(address)
        if address.kind in LINKED:
            self._directory.add(entry)
            if address.kind != "Patient":
                return
        status = statuses(resource)
        rows = rows_of(entry, status)
        subject: Target | None = None
        if address.kind == "Patient":
            subject = entry if address.id or resource.get("identifier") else None
        elif any(row.table != "skipped" for row in rows):
            subject = target_of(resource.get("subject", {}), "Patient", entry)
            if isinstance(subject, Entry) and "#" in subject.address.id:  # a contained resource
                self.take(subject)
        self._directory.note(subject)
        if rows and rows[0].drug:
            self._directory.note(rows[0].drug)
        version = version_of(resource, status)
        if entry.url.startswith("urn:") and not (version.id or version.updated):
            address = address_of(entry.url, address.kind)  # its id is only a proposal
        shared = address if address.id or address.kind == "Patient" else None
        self._copies.append(_Copy(shared, version, subject, rows, entry.place))

    def _patient(self, copy: _Copy) -> Patient | None:
        subject = copy.subject
        if subject is None or kind_of(subject) != "Patient":
            return None
        if not isinstance(subject, Entry) and subject in self._patients:
            return self._patients[subject]
        with self.blaming(copy.place):
            patient = self._directory.identity(subject)
        if not isinstance(subject, Entry):
            self._patients[subject] = patient
        return patient if patient.kind == "Patient" else None

    def _present(self, group: list[int], patients: list[Patient | None]) -> Iterator[int]:
        """One copy of each resource among those that have one address."""
        # A later version may correct the patient. One version for two patients is two resources.
        about: dict[str, set[Patient | None]] = defaultdict(set)
        for at in group:
            version = self._copies[at].version
            about[version.id or version.updated] |= {patients[at]} - {None}
        resources = [group]
        if any(len(each) > 1 for each in about.values()):
            everyone = set().union(*about.values())
            resources = [[at for at in group if patients[at] in (one, None)] for one in everyone]
        for copies in resources:
            first, *others = newest(copies, lambda at: self._copies[at].version)
            kept = self._copies[first]
            for other in (self._copies[at] for at in others):
                if _content(other) != _content(kept):
                    raise self.error(
                        f"and {self.table(pl.DataFrame()).where(other.place)} differ, but both "
                        f"are {kept.address}, and neither is the later version. Remove the "
                        "outdated one, or read each server's files by themselves.", kept.place,
                    )  # fmt: skip
            yield first


def are_resources(records: Sequence[object]) -> bool:
    return bool(records) and all(isinstance(one, dict) and "resourceType" in one for one in records)


def export_of(records: Iterable[Resource], name: str) -> Export:
    """Resources or Bundles that are already in memory."""
    export = Export(name)
    for number, record in enumerate(records, 1):
        export.add(record, name, number)
    return export


def _content(copy: _Copy) -> list[tuple[object, ...]]:
    """What a copy says, whatever its displays and whichever Bundle it came in."""
    return [
        (
            row.concept and row.concept.key, row.answer and row.answer.key,
            row.drug.address.id if isinstance(row.drug, Entry) else row.drug and row.drug[1],
            row._replace(concept=None, answer=None, drug=None),
        )
        for row in copy.rows
    ]  # fmt: skip


def _entity_names(patients: set[Patient]) -> dict[Patient, str]:
    """A patient's id or number, in full only where another has the same."""
    short = {each: each.id if isinstance(each, ResourceKey) else each.value for each in patients}
    uses = Counter(short.values())
    return {
        each: name if uses[name] == 1 or each == ResourceKey("Patient", name) else str(each)
        for each, name in short.items()
    }
