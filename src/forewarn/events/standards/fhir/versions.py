"""Which of several copies of a resource is the present one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from forewarn.events.standards.fhir.dates import instant
from forewarn.events.standards.fhir.references import Resource

Copy = TypeVar("Copy")

# Where no version is given, a status shows how far a resource has come. Any other counts as 0.
_STAGES = {
    **dict.fromkeys(("registered", "planned", "draft", "preparation", "intended"), -2),
    **dict.fromkeys(("preliminary", "arrived", "triaged", "in-progress", "active", "on-hold"), -1),
    **dict.fromkeys(("amended", "corrected"), 1),
    **dict.fromkeys(("cancelled", "not-done", "not-taken", "refuted", "entered-in-error"), 2),
    "deleted": 3,
}


class Version(NamedTuple):
    id: str
    updated: str
    stage: int
    issued: str


def statuses(resource: Resource) -> set[str]:
    """A Condition has two, and other resources one."""
    found = {resource["status"]} if "status" in resource else set()
    for element in ("verificationStatus", "clinicalStatus"):
        if element in resource:
            found |= {coding.get("code") for coding in resource[element].get("coding", [])}
    return found


def version_of(resource: Resource, status: set[str]) -> Version:
    meta = resource.get("meta", {})
    stage = int("deceasedDateTime" in resource or resource.get("deceasedBoolean") is True)
    for each in status:
        stage += _STAGES.get(each, 0)
    number, updated = meta.get("versionId") or "", meta.get("lastUpdated") or ""
    return Version(number.strip(), updated.strip(), stage, (resource.get("issued") or "").strip())


def newest(copies: Sequence[Copy], version: Callable[[Copy], Version]) -> list[Copy]:
    """The copies that no other is known to follow. FHIR does not promise that ids count up."""
    orders: list[Callable[[Version], object]] = [
        lambda each: instant(each.updated),
        lambda each: int(each.id) if each.id.isdecimal() else None,
        lambda each: each.stage,
        lambda each: instant(each.issued),
    ]
    for order in orders:
        ranks = [order(version(copy)) for copy in copies]
        if None not in ranks:
            best = max(ranks)  # type: ignore[type-var]
            copies = [copy for copy, rank in zip(copies, ranks, strict=True) if rank == best]
    return list(copies)
