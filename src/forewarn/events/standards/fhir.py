"""FHIR R4 resources, as NDJSON from a bulk export or as Bundles."""

import calendar
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.base.progress import advance, log
from forewarn.events.formats.files import JSON, stem_and_suffix
from forewarn.events.formats.records import read_records, text_column
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, RawTable

Resource = dict[str, Any]

# Statuses which say that it did not happen, or that there is no result yet.
_VOID = {
    "entered-in-error", "cancelled", "registered", "refuted", "draft", "not-done", "not-taken",
    "intended",
}  # fmt: skip
_MEDICATIONS = {
    "MedicationRequest": "ordered",
    "MedicationAdministration": "given",
    "MedicationStatement": "taken",
}
_PARTIAL_DATE = re.compile(r"([0-9]{4})(?:-(0[1-9]|1[0-2]))?")


class _Row(NamedTuple):
    code: str | None  # system|code, or a reference to a Medication
    name: str | None
    time: str | None = None
    end: str | None = None
    available: str | None = None
    value: Any = None
    unit: str | None = None
    verb: str = ""


class _Unusable(Exception):
    """A resource that gives no row, and why."""


def is_fhir(paths: Sequence[Path], options: ReadOptions) -> bool:
    # A bulk export may also hold a log, so one file is not enough to go by.
    for path in [path for path in paths if stem_and_suffix(path)[1] in JSON][:3]:
        if "resourceType" in next(read_records(path, options), (0, {}))[1]:
            return True
    return False


def fhir_events(
    paths: Sequence[Path], name: str, options: ReadOptions, skipped: Counter[str]
) -> RawTable:
    entities, rows, origins = [], [], []
    places: list[int] = []
    drugs: dict[str, _Row] = {}
    for done, path in enumerate(paths):
        if stem_and_suffix(path)[1] not in JSON:
            raise ForewarnError(f"{path} lies among FHIR files but is not JSON. Move it elsewhere.")
        advance("Reading FHIR", done, len(paths))
        origins.append(Origin(str(path), places[-1] + 1 if places else 0, noun="record"))
        for number, record in read_records(path, options):
            try:
                for entity, row in _entries(record, drugs, skipped):
                    entities.append(entity)
                    rows.append(row)
                    places.append(origins[-1].start + number - 1)
            except (AttributeError, TypeError, KeyError, IndexError):
                raise ForewarnError(
                    f"{path}, record {number} has an element of a type that FHIR R4 does not allow "
                    "there. Check it with a FHIR validator."
                ) from None
    advance("Reading FHIR", len(paths), len(paths))
    log.info(f"{name} is read as FHIR R4.")
    columns = {
        role: text_column(role, [getattr(row, role) for row in rows])
        for role in ("time", "end", "available", "value", "unit")
    }
    frame = pl.DataFrame(
        {"entity": text_column("", entities), "variable": _variables(rows, drugs), **columns}
    )
    return RawTable(frame, name, origins, pl.Series(places, dtype=pl.Int64))


def _entries(
    record: Resource, drugs: dict[str, _Row], skipped: Counter[str], url: str = ""
) -> Iterator[tuple[str | None, _Row]]:
    kind = record.get("resourceType")
    if kind == "Bundle":
        for entry in record.get("entry", []):
            yield from _entries(entry.get("resource", {}), drugs, skipped, entry.get("fullUrl", ""))
    elif kind == "Medication":
        drugs[_id(record.get("id") or url)] = drugs[_id(url)] = _coded(record.get("code", {}))
    elif kind == "Patient":
        entity = _id(record.get("id") or url)
        facts = {"gender": record.get("gender"), "birth year": record.get("birthDate", "")[:4]}
        yield from ((entity, _Row(None, name, value=fact)) for name, fact in facts.items() if fact)
    else:
        try:
            rows = _clinical(record, kind, skipped)
        except _Unusable as reason:
            skipped[str(reason)] += 1
            return
        reference = record.get("subject", {}).get("reference", "")
        is_patient = not re.search(r"(?:^|/)(?:Group|Device|Location)/", reference)
        yield from ((_id(reference) if is_patient else None, row) for row in rows)


def _id(reference: str) -> str:
    """The id in `Patient/7`, `urn:uuid:7` or `https://host/fhir/Patient/7/_history/2`."""
    return reference.split("/_history/")[0].rsplit("/", 1)[-1].removeprefix("urn:uuid:")


def _clinical(resource: Resource, kind: str | None, skipped: Counter[str]) -> list[_Row]:
    if kind not in ("Observation", "Condition", *_MEDICATIONS):
        raise _Unusable(f"{ascii(kind)[1:-1][:40] if kind else 'untyped'} resources are not read")
    codings = resource.get("verificationStatus", {}).get("coding", [])
    if void := _VOID & {resource.get("status"), *(coding.get("code") for coding in codings)}:
        raise _Unusable(f"status {min(void)}")
    if kind == "Observation":
        start, end = _period(resource, "effective")
        # A result over a period, such as a day's urine, stands at the period's end.
        time, known = end or start, resource.get("issued")
        return [_timed(row, time, None, known) for row in _results(resource, skipped)]
    if kind == "Condition":
        abated = _period(resource, "abatement")
        start, known = _period(resource, "onset")[0], resource.get("recordedDate")
        return [_timed(_coded(resource.get("code", {})), start, abated[1] or abated[0], known)]
    if resource.get("doNotPerform") is True:
        raise _Unusable("an order not to give a drug")
    known = resource.get("authoredOn") or resource.get("dateAsserted")
    drug = _drug(resource)._replace(verb=" " + _MEDICATIONS[kind])
    return [_timed(drug, *_period(resource, "effective"), known)]


def _period(resource: Resource, stem: str) -> tuple[str | None, str | None]:
    period = resource.get(f"{stem}Period", {})
    moment = resource.get(f"{stem}DateTime") or resource.get(f"{stem}Instant")
    return moment or period.get("start"), period.get("end")


def _timed(row: _Row, start: str | None, end: str | None, known: str | None) -> _Row:
    if not (start := start or known):
        raise _Unusable("no time")
    first, last = _days(start)
    if first != last:  # only a year or a month, so it is not known before that has passed
        known = max(last, _days(known or last)[1])
    return row._replace(time=first, end=end and _days(end)[1], available=known and _days(known)[1])


def _days(written: str) -> tuple[str, str]:
    """The first and last day of `2019` or `2019-05`. Any other time stands for itself."""
    if not (partial := _PARTIAL_DATE.fullmatch(written)):
        return written, written
    year, month = partial.groups()
    last = calendar.monthrange(int(year) or 1, int(month or 12))[1]
    return f"{year}-{month or '01'}-01", f"{year}-{month or 12}-{last}"


def _coded(concept: Resource) -> _Row:
    coding: Resource = next((each for each in concept.get("coding", []) if each.get("code")), {})
    name = (coding.get("display") or concept.get("text") or "").strip()
    return _Row(coding.get("system", "") + "|" + coding["code"] if coding else None, name or None)


def _drug(resource: Resource) -> _Row:
    if "medicationReference" not in resource:
        return _coded(resource.get("medicationCodeableConcept", {}))
    link = resource["medicationReference"]
    reference = link.get("reference", "")
    for inner in resource.get("contained", []):
        if reference == f"#{inner.get('id')}":
            return _coded(inner.get("code", {}))
    return _Row(
        reference and f"Medication|{_id(reference)}", link.get("display", "").strip() or None
    )


def _results(observation: Resource, skipped: Counter[str]) -> Iterator[_Row]:
    components = observation.get("component", [])
    for part in (observation, *components):
        row = _coded(part.get("code", {}))
        quantity, ratio = part.get("valueQuantity", {}), part.get("valueRatio", {})
        plain = [
            part[key] for key in ("valueInteger", "valueString", "valueBoolean") if key in part
        ]
        if "value" in quantity:
            number = quantity.get("comparator", "") + quantity["value"]
            yield row._replace(value=number, unit=quantity.get("code") or quantity.get("unit"))
        elif "valueCodeableConcept" in part:
            answer = _coded(part["valueCodeableConcept"])
            yield row._replace(value=answer.name or (answer.code or "").rpartition("|")[2])
        elif all("value" in ratio.get(side, {}) for side in ("numerator", "denominator")):
            yield row._replace(
                value=f"{ratio['numerator']['value']}:{ratio['denominator']['value']}"
            )
        elif plain:
            yield row._replace(value=plain[0])
        elif part is not observation or not components:
            skipped["an Observation with no number, code or text"] += 1


def _variables(rows: list[_Row], drugs: dict[str, _Row]) -> pl.Series:
    """One name for each code however it is displayed, and never one name for two codes."""
    linked = {f"Medication|{key}": drug for key, drug in drugs.items()}
    concepts = [linked.get(row.code or "", row) for row in rows]
    frame = pl.DataFrame(
        {
            "code": text_column("", [concept.code or None for concept in concepts]),
            "name": text_column("", [concept.name for concept in concepts]),
            "verb": text_column("", [row.verb for row in rows]),
        }
    )
    code, name = pl.col("code"), pl.col("name")
    short = code.str.replace(r"^.*?\|", "")
    frame = frame.with_columns(
        name=pl.when(code.is_null()).then(name).otherwise(name.min().over("code")), short=short
    )
    shown = pl.when(code.n_unique().over("name", "short") > 1).then(code).otherwise("short")
    full = pl.coalesce(pl.format("{} ({})", name, shown), name, shown)
    return frame.select(full + pl.col("verb")).to_series()
