"""Which drug a reference to a Medication means."""

from forewarn.events.standards.codes import Concept
from forewarn.events.standards.fhir.references import (
    Directory,
    Entry,
    Target,
    Unresolved,
    target_of,
)
from forewarn.events.standards.fhir.rows import concept_of
from forewarn.events.standards.fhir.versions import newest, version_of

_DEEPEST_MIXTURE = 3  # a Medication may be an ingredient of another


def drugs_of(
    target: Target | None, display: str, directory: Directory, depth: int = 0
) -> list[Concept]:
    """The Medication's code, or else its active ingredients, or else the reference's display."""
    entries = directory.entries(target) if target and depth <= _DEEPEST_MIXTURE else []
    versions = newest(entries, lambda entry: version_of(entry.resource, set())) if entries else []
    found = [_contents(entry, directory, depth) for entry in versions]
    if len({tuple(concept.key for concept in each) for each in found}) > 1:
        raise Unresolved(
            f"refers to {target}, and the export has different drugs under that name. "
            "Read each server's files by themselves."
        )
    if found and found[0]:
        return found[0]
    if display:
        return [Concept((), display)]
    named = target.address if isinstance(target, Entry) else target
    raise Unresolved(
        f"refers to {named or 'a drug'}, and nothing says which drug that is. "
        "Export the Medication resources too."
    )


def _contents(drug: Entry, directory: Directory, depth: int) -> list[Concept]:
    if (concept := concept_of(drug.resource.get("code", {}))).key:
        return [concept]
    parts: list[Concept] = []
    for ingredient in drug.resource.get("ingredient", []):
        if ingredient.get("isActive") is False:
            continue
        if link := ingredient.get("itemReference"):
            target = target_of(link, "Substance", drug)
            parts += drugs_of(target, link.get("display", "").strip(), directory, depth + 1)
        else:
            parts.append(concept_of(ingredient.get("itemCodeableConcept", {})))
    return sorted({part for part in parts if part.key})
