"""What one resource says, as rows."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from forewarn.events.standards.codes import Coding, Concept
from forewarn.events.standards.fhir.dates import days, instant
from forewarn.events.standards.fhir.references import Entry, Resource, Target, target_of

# Added to the variable's name, so that an order, a dose and a result stay apart.
ENDINGS = {
    "MedicationRequest": " ordered",
    "MedicationAdministration": " given",
    "MedicationStatement": " taken",
    "Procedure": " performed",
}
# Statuses which say that it did not happen, or has not yet.
VOID = {
    "entered-in-error", "cancelled", "registered", "refuted", "draft", "not-done", "not-taken",
    "intended", "planned", "preparation", "deleted",
}  # fmt: skip
_OVER = {"completed", "stopped", "finished", "resolved", "inactive", "remission"}
_NOT_ORDERS = {"proposal", "plan", "option"}
_RATIO_PARTS = ("numerator", "denominator")
_ABATED = {"abatementAge", "abatementRange", "abatementString"}
# Their codes, such as OTH and unknown, say only that the proper code is lacking.
_NO_CODE = ("/v3-NullFlavor", "/data-absent-reason")
_SYSTEMS = {
    "urn:oid:2.16.840.1.113883.6.1": "http://loinc.org",
    "urn:oid:2.16.840.1.113883.6.88": "http://www.nlm.nih.gov/research/umls/rxnorm",
    "urn:oid:2.16.840.1.113883.6.96": "http://snomed.info/sct",
}


class ResourceRow(NamedTuple):
    table: str = "events"  # or outcomes, stays, or skipped with the reason in `text`
    concept: Concept | None = None
    drug: Target | None = None  # in place of a concept, until the Medication has been found
    ending: str = ""
    time: str | None = None
    end: str | None = None
    available: str | None = None
    value: Any = None
    unit: str | None = None
    text: str | None = None  # never to be read as a number
    answer: Concept | None = None  # likewise


def rows_of(entry: Entry, status: set[str]) -> list[ResourceRow]:
    resource, kind = entry.resource, entry.address.kind
    if void := VOID & status:
        return [_skipped(f"status {min(void)}")]
    if kind == "Observation":
        start, end = _period(resource, "effective")
        # A result over a period, such as a day's urine, stands at the period's end.
        return [_timed(row, end or start, None, resource.get("issued")) for row in _results(entry)]
    if kind == "Patient":
        return list(_person(resource))
    if kind == "Encounter":
        return list(_encounter(resource, status))
    if kind == "Condition":
        return [_condition(resource, status)]
    if kind in ENDINGS:
        return [_treatment(entry, status)]
    return [_skipped(f"{ascii(kind)[1:-1][:40] if kind else 'untyped'} resources are not read")]


def concept_of(written: Resource) -> Concept:
    codings = [
        (coding.get("system") or "", coding.get("code") or "", coding.get("display") or "")
        for coding in written.get("coding", ())
    ]
    return _concept(written.get("text") or "", *codings)


@lru_cache(2**14)  # most resources repeat a few codes, and then share one object
def _concept(text: str, *written: tuple[str, str, str]) -> Concept:
    text, codings = text.strip(), []
    for coding in written:
        system, code, display = map(str.strip, coding)
        if code and not (text and system.endswith(_NO_CODE)):
            codings.append(Coding(_SYSTEMS.get(system, system), code, display))
        elif not code:
            text = text or display
    return Concept.of(codings, text)


def _skipped(reason: str) -> ResourceRow:
    return ResourceRow("skipped", text=reason)


def _period(resource: Resource, stem: str) -> tuple[str | None, str | None]:
    period = resource.get(f"{stem}Period", {})
    moment = resource.get(f"{stem}DateTime") or resource.get(f"{stem}Instant")
    return moment or period.get("start"), period.get("end")


def _timed(row: ResourceRow, start: str | None, end: str | None, known: str | None) -> ResourceRow:
    if row.table == "skipped":
        return row
    if not (start := start or known):
        return _skipped("no time")
    first, last = days(start)
    if first != last:  # only a year or a month, so it is not known before that has passed
        known = max(last, days(known or last)[1])
    return row._replace(
        time=first, end=days(end)[1] if end else None, available=days(known)[1] if known else None
    )


def _last_heard(resource: Resource, *times: str | None) -> str | None:
    """The end of a finished resource that gives none: the latest of its other times."""
    known = {
        parsed: time
        for time in (resource.get("meta", {}).get("lastUpdated"), *times)
        if time and (parsed := instant(days(time)[1]))
    }
    return known[max(known)] if known else None


def _person(patient: Resource) -> Iterator[ResourceRow]:
    facts = {"gender": patient.get("gender"), "birth year": patient.get("birthDate", "")[:4]}
    yield from (
        ResourceRow(concept=Concept((), name), value=fact) for name, fact in facts.items() if fact
    )
    died = patient.get("deceasedDateTime")
    if died or patient.get("deceasedBoolean") is True:
        yield ResourceRow("outcomes", time=died if died and len(set(days(died))) == 1 else None)


def _encounter(encounter: Resource, status: set[str]) -> Iterator[ResourceRow]:
    start, end = (encounter.get("period", {}).get(edge) for edge in ("start", "end"))
    disposition = encounter.get("hospitalization", {}).get("dischargeDisposition", {})
    if end and any(coding.code == "exp" for coding in concept_of(disposition).codings):
        yield ResourceRow("deaths at discharge", time=days(end)[1])
    if not end and status & _OVER:
        end = _last_heard(encounter, start)
    yield _timed(ResourceRow("stays"), start, end, None)


def _condition(condition: Resource, status: set[str]) -> ResourceRow:
    start, known = _period(condition, "onset")[0], condition.get("recordedDate")
    abated = _period(condition, "abatement")
    end = abated[1] or abated[0]
    if not end and (status & _OVER or condition.keys() & _ABATED):
        end = _last_heard(condition, start, known)
    return _timed(ResourceRow(concept=concept_of(condition.get("code", {}))), start, end, known)


def _treatment(entry: Entry, status: set[str]) -> ResourceRow:
    resource, kind = entry.resource, entry.address.kind
    if resource.get("doNotPerform") is True:
        return _skipped("an order not to give a drug")
    if resource.get("intent") in _NOT_ORDERS:
        return _skipped(f"intent {resource['intent']}")
    if link := resource.get("medicationReference"):
        shown = Concept((), link.get("display", "").strip())
        row = ResourceRow(concept=shown, drug=target_of(link, "Medication", entry))
    else:
        written = resource.get("medicationCodeableConcept") or resource.get("code", {})
        row = ResourceRow(concept=concept_of(written))
    stem = "performed" if kind == "Procedure" else "effective"
    start, end = _period(resource, stem)
    known = resource.get("authoredOn") or resource.get("dateAsserted")
    goes_on = status & {"active", "in-progress"} if f"{stem}Period" not in resource else True
    if not end and kind != "MedicationRequest" and (status & _OVER or not goes_on):
        end = start or known
    return _timed(row._replace(ending=ENDINGS[kind]), start, end, known)


def _results(entry: Entry) -> Iterator[ResourceRow]:
    components = entry.resource.get("component", [])
    for part in (entry.resource, *components):
        concept = concept_of(part.get("code", {}))
        if "value" in (quantity := part.get("valueQuantity", {})):
            unit = quantity.get("code") or quantity.get("unit")
            yield ResourceRow(concept=concept, value=_amount(quantity), unit=unit)
        elif "valueCodeableConcept" in part:
            yield ResourceRow(concept=concept, answer=concept_of(part["valueCodeableConcept"]))
        elif all("value" in part.get("valueRatio", {}).get(term, {}) for term in _RATIO_PARTS):
            amounts = (_amount(part["valueRatio"][term]) for term in _RATIO_PARTS)
            yield ResourceRow(concept=concept, text=":".join(amounts))
        elif plain := part.keys() & {"valueInteger", "valueString", "valueBoolean"}:
            yield ResourceRow(concept=concept, value=part[min(plain)])
        elif part is not entry.resource or not components:
            yield _skipped("an Observation with no number, code or text")


def _amount(quantity: Resource) -> str:
    if not isinstance(quantity["value"], str | int | float):
        raise TypeError
    return quantity.get("comparator", "") + str(quantity["value"])
