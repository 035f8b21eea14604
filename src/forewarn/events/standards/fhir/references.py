"""Where a resource lives, and what a Reference points to (R4, Resource References and Bundle)."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

Resource = dict[str, Any]

LINKED = ("Patient", "Medication", "Substance", "Location")  # references to these are followed
_RESTFUL = re.compile(r"(?:(.*)/)?([A-Z][A-Za-z]+)/([^/]+)")
_CONDITIONAL = re.compile(r"(?:(.*)/)?([A-Z][A-Za-z]+)\?(.*)")
_SCHEME = re.compile(r"^https?://")


class Unresolved(Exception):
    """A resource that cannot be read without a guess. The message follows its place."""


class ResourceKey(NamedTuple):
    kind: str
    id: str
    server: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.server, self.kind, self.id)))


class Identifier(NamedTuple):
    """A business identifier, such as a medical record number."""

    kind: str
    system: str
    value: str
    is_identifier: bool = True  # so that it never equals an ResourceKey, as tuples would

    def __str__(self) -> str:
        return f"{self.system}|{self.value}"


class Entry(NamedTuple):
    """A resource in its surroundings."""

    resource: Resource
    address: ResourceKey  # its id is empty if it has none
    url: str
    place: int
    bundled: Mapping[str | ResourceKey, list["Entry"]]  # the LINKED entries of its Bundle


Target = Entry | ResourceKey | Identifier


@lru_cache(4096)
def address_of(url: str, kind: str, server: str = "") -> ResourceKey:
    """A relative URL is on the `server` of the resource that holds it.

    >>> str(address_of("https://a.example/fhir/Patient/7/_history/2", ""))
    'a.example/fhir/Patient/7'
    """
    if parts := _RESTFUL.fullmatch(url.partition("/_history")[0].rstrip("/")):
        kind, url = parts[2], parts[3]
        server = _SCHEME.sub("", parts[1]) if parts[1] else server
    return ResourceKey(kind, url.removeprefix("urn:uuid:"), server)


def entry_of(
    resource: Resource, url: str, place: int, bundled: Mapping[str | ResourceKey, list[Entry]]
) -> Entry:
    kind = resource.get("resourceType", "")
    _, name, server = address_of(url, kind)
    address = ResourceKey(kind.strip(), resource.get("id", name).strip(), server)
    return Entry(resource, address, url, place, bundled)


def target_of(link: Resource, kind: str, holder: Entry) -> Target | None:
    """What a Reference names, as far as its own resource and Bundle can tell."""
    reference, kind = link.get("reference", "").strip(), link.get("type", kind).rpartition("/")[2]
    if not reference:
        return next(iter(_identifiers(kind, [link.get("identifier", {})])), None)
    if reference.startswith("#"):
        return _contained(reference, holder)
    if "?" in reference and (search := _CONDITIONAL.fullmatch(reference)):
        return _searched(search, holder)
    address = address_of(reference, kind, holder.address.server)
    near = holder.bundled.get(reference) or holder.bundled.get(address, [])
    return near[0] if len(near) == 1 else address


def kind_of(target: Target) -> str:
    return target.address.kind if isinstance(target, Entry) else target.kind


def _contained(reference: str, holder: Entry) -> Entry:
    for inner in holder.resource.get("contained", []):
        if inner.get("id", "").removeprefix("#") == reference[1:]:
            # Its id means nothing outside its holder, whose other contents it may refer to.
            name = f"{holder.address.id or holder.place}{reference}"
            resource = {**inner, "id": "", "contained": holder.resource["contained"]}
            address = ResourceKey(inner["resourceType"].strip(), name, holder.address.server)
            return Entry(resource, address, "", holder.place, holder.bundled)
    raise Unresolved(f"refers to {reference!r}, and contains no such resource. Export it again.")


def _searched(search: re.Match[str], holder: Entry) -> ResourceKey | Identifier:
    server, kind, query = search.groups()
    parameter, _, token = query.partition("=")
    if "&" in query or parameter not in ("_id", "identifier"):
        raise Unresolved(
            f"refers to {search[0][:80]!r}, a search that only its server can answer. "
            "Refer by id or by identifier."
        )
    if parameter == "_id":
        return ResourceKey(kind, unquote(token), _SCHEME.sub("", server or holder.address.server))
    system, _, value = unquote(token).rpartition("|")
    return Identifier(kind, system, value)


def _identifiers(kind: str, written: list[Resource]) -> list[Identifier]:
    return [
        Identifier(kind, each.get("system", "").strip(), each["value"].strip())
        for each in written
        if each.get("value")
    ]


class Directory:
    """The patients and drugs of a whole export, for references that lead out of a Bundle."""

    def __init__(self, earlier: Callable[[str], list[Entry]] = lambda _: []) -> None:
        """`earlier` finds those that came before this export, by one of their `names`."""
        self._earlier = earlier
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)  # by id, URL, identifier
        self._servers: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, entry: Entry) -> None:
        for name in names(entry):
            self._entries[name].append(entry)

    def note(self, target: Target | None) -> None:
        """Ids are unique only within a server."""
        address = target.address if isinstance(target, Entry) else target
        if isinstance(address, ResourceKey) and address.server:
            self._servers[address.kind, address.id].add(address.server)

    def shortest(self, address: ResourceKey) -> ResourceKey:
        """Without its server, unless several have that id."""
        if address.server and len(self._servers[address.kind, address.id]) < 2:
            return ResourceKey(address.kind, address.id)
        return address

    def entries(self, target: Target) -> list[Entry]:
        """Each copy of the resource that is meant."""
        if isinstance(target, Entry):
            return [target]
        if isinstance(target, Identifier):
            return [
                entry
                for entry in self._named(target.value)
                for each in identifiers_of(entry)
                if (each.kind, each.value) == (target.kind, target.value)
                and target.system in ("", each.system)
            ]
        named = self._named(target.id)
        found = [each for each in named if self.shortest(each.address) == self._certain(target)]
        return found or [each for each in named if each.url in (f"urn:uuid:{target.id}", target.id)]

    def identity(self, target: Target) -> ResourceKey | Identifier:
        """The same for every way of referring to one resource."""
        if isinstance(target, Entry):
            numbers = [] if target.resource.get("id") else identifiers_of(target)
            return self.identity(min(numbers)) if numbers else self._certain(target.address)
        entries = self.entries(target)
        if isinstance(target, ResourceKey):
            return self.identity(entries[0]) if entries else self._certain(target)
        found = {self._certain(each.address) for each in entries if each.resource.get("id")}
        if len(found) > 1:
            raise Unresolved(
                f"refers to the identifier {target}, which both {min(found)} and {max(found)} "
                "have. Refer to one by its id."
            )
        if found or not entries:
            return min(found) if found else target
        least = min(identifiers_of(entries[0]))
        return target if least == target else self.identity(least)

    def _named(self, name: str) -> list[Entry]:
        return self._entries.get(name) or self._earlier(name)

    def _certain(self, address: ResourceKey) -> ResourceKey:
        servers = self._servers.get((address.kind, address.id), ())
        if not address.server and len(servers) > 1:
            raise Unresolved(
                f"names {address}, which both {min(servers)} and {max(servers)} have. "
                "Give its whole URL, or read each server's files by themselves."
            )
        return self.shortest(address)


def names(entry: Entry) -> set[str]:
    """All by which a reference may find it: its id, the end of its URL and its identifiers."""
    numbers = (each.value for each in identifiers_of(entry))
    return {entry.address.id, address_of(entry.url, "").id, *numbers} - {""}


def identifiers_of(entry: Entry) -> list[Identifier]:
    return _identifiers(entry.address.kind, entry.resource.get("identifier", []))
