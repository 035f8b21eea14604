"""The ward and bed of an Encounter."""

from forewarn.events.standards.fhir.references import Directory, Entry, Resource, target_of
from forewarn.events.standards.fhir.rows import concept_of

_DEEPEST = 3  # a bed is part of a room, which is part of a ward


def place_of(encounter: Entry, directory: Directory) -> tuple[str | None, str | None]:
    """From its present locations, or else its last. One that has no type is taken for a ward."""
    listed = encounter.resource.get("location", [])
    used = [each for each in listed if each.get("status") not in ("planned", "reserved")]
    present = [
        each
        for each in used
        if each.get("status") != "completed" and not each.get("period", {}).get("end")
    ]
    names: dict[str, str] = {}  # by physical type
    for each in present or used[-1:]:
        link, holder, stated = each.get("location", {}), encounter, _type_of(each)
        for _ in range(_DEEPEST):
            if not link:
                break
            target = target_of(link, "Location", holder)
            found = directory.entries(target) if target else []
            location = found[-1].resource if found else {}
            name = location.get("name") or link.get("display") or link.get("reference", "")
            names[stated or _type_of(location)] = name.removeprefix("Location/").strip()[:100]
            link, holder, stated = location.get("partOf"), found[-1] if found else holder, ""
    bed = "-".join(filter(None, map(names.get, ("ro", "bd"))))
    return names.get("wa") or names.get("") or None, bed or None


def _type_of(location: Resource) -> str:
    codings = concept_of(location.get("physicalType", {})).codings
    return codings[0].code if codings else ""
