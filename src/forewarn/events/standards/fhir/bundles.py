"""A Bundle's entries, each knowing its neighbours."""

from collections.abc import Iterator

from forewarn.events.standards.fhir.references import (
    LINKED,
    Entry,
    Resource,
    ResourceKey,
    address_of,
    entry_of,
)


def entries_of(entry: Entry, numbered: bool = False) -> Iterator[Entry]:
    """The entry itself, or those of a Bundle. If `numbered`, each has its place in that."""
    if entry.address.kind != "Bundle":
        yield entry
        return
    bundled: dict[str | ResourceKey, list[Entry]] = {}
    members = [
        entry_of(*_member(written), at if numbered else entry.place, bundled)
        for at, written in enumerate(entry.resource.get("entry", []))
    ]
    for member in members:
        if member.address.kind in LINKED:
            bundled.setdefault(member.url, []).append(member)
            bundled.setdefault(member.address, []).append(member)
    for member in members:
        yield from entries_of(member)


def _member(written: Resource) -> tuple[Resource, str]:
    """A Bundle's entry as a resource and its URL. A deletion is one more version."""
    request, url = written.get("request", {}), written.get("fullUrl", "")
    if request.get("method") != "DELETE":
        return written.get("resource", {}), url
    url, response = url or request["url"], written.get("response", {})
    meta = {
        "versionId": response.get("etag", "").removeprefix("W/").strip('"'),
        "lastUpdated": response.get("lastModified"),
    }
    return {"resourceType": address_of(url, "").kind, "status": "deleted", "meta": meta}, url
