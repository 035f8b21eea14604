"""Names for coded concepts that a clinician can read, and that last from one export to the next.

A concept is known by its codes, never by its display. The name that it gets in the training data
is stored with the model, and goes to whatever later bears its code.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations
from typing import Any, NamedTuple

from forewarn.events.options import ReadOptions, setting
from forewarn.events.parsing.units import UNIT

# Where a concept has several codes, these vocabularies lead, since sites share them.
_PREFERRED = (
    "http://loinc.org",
    "http://www.nlm.nih.gov/research/umls/rxnorm",
    "http://snomed.info/sct",
)
# FHIR's vital signs profile requires these beside any more exact code, such as oral temperature.
_VITAL_SIGNS = {
    f"http://loinc.org|{code}"
    for code in (
        "9279-1", "8867-4", "2708-6", "8310-5", "8302-2", "9843-4", "29463-7", "39156-5", "8480-6",
        "8462-4",
    )
}  # fmt: skip
_CODE_IN_NAME = re.compile(r".+ \((.+)\)|(?:concept )?(\S+)")


class Coding(NamedTuple):
    system: str
    code: str
    display: str = ""

    @property
    def key(self) -> str:
        return f"{self.system}|{self.code}"


class Concept(NamedTuple):
    codings: tuple[Coding, ...]  # the same thing in several vocabularies, best first
    text: str = ""

    @property
    def key(self) -> str:
        return self.codings[0].key if self.codings else self.text

    @classmethod
    def of(cls, codings: Iterable[Coding], text: str = "") -> "Concept":
        return cls(tuple(sorted(codings, key=_rank)), text)


class Codebook:
    """The names that a model remembers under one heading, and those that new concepts add."""

    def __init__(self, heading: str, options: ReadOptions, learned: dict[str, Any]) -> None:
        stored = learned.get(heading) or setting(options, heading, {})
        self.names: dict[str, str] = dict(stored.get("names", {}))  # by leading code
        self.synonyms: dict[str, str] = dict(stored.get("synonyms", {}))  # to the leading code
        self.broad: list[str] = list(stored.get("broad", []))  # codes of a group of variables
        self._options = options
        learned[heading] = {"names": self.names, "synonyms": self.synonyms, "broad": self.broad}

    def variables(
        self, concepts: Collection[Concept], endings: Iterable[str] = (), unnamed: str = ""
    ) -> dict[Concept, str]:
        """`Potassium (2823-3)`: never one name for two codes.

        `endings` may follow a name, and `unnamed` goes before a code that has no display.
        """
        narrowed = self._narrowed(concepts)
        new = self._unnamed(narrowed.values())
        self._adopt(new, endings)
        short = {
            key: _name(group, key.partition("|")[2], unnamed)
            for key, group in new.items()
            if key not in self.names
        }
        uses = Counter([*self.names.values(), *short.values()])
        for key, name in short.items():
            self.names[key] = name if uses[name] == 1 else _name(new[key], key)
        named = self._named(narrowed.values())
        return {each: named[narrow] for each, narrow in narrowed.items()}

    def answers(self, concepts: Collection[Concept]) -> dict[Concept, str]:
        """`Never smoker`, or the code if nothing displays it."""
        for key, group in self._unnamed(concepts).items():
            self.names[key] = _display(group, key) or key.partition("|")[2]
        return self._named(concepts)

    def _narrowed(self, concepts: Collection[Concept]) -> dict[Concept, Concept]:
        """Without codes such as "vital signs", which go with unlike codes of their vocabulary."""
        company: dict[str, set[frozenset[str]]] = defaultdict(set)
        for each in concepts:
            for coding in each.codings:
                if others := _beside(coding, each):
                    company[coding.key].add(others)
        for key, sets in sorted(company.items()):
            system = key.partition("|")[0] + "|"
            known = [one for one, leading in self.synonyms.items() if leading == key]
            sets |= {frozenset(one for one in known if one.startswith(system))} - {frozenset()}
            is_broad = any(one.isdisjoint(other) for one, other in combinations(sets, 2))
            if is_broad and key not in _VITAL_SIGNS and key not in self.broad:
                self.broad.append(key)
        return {
            each: each._replace(
                codings=tuple(one for one in each.codings if one.key not in self.broad)
                or each.codings
            )
            for each in concepts
        }

    def _named(self, concepts: Collection[Concept]) -> dict[Concept, str]:
        return {each: self.names.get(self._known_as(each), each.text) for each in concepts}

    def _known_as(self, concept: Concept) -> str:
        for coding in concept.codings:
            if coding.key in self.names:
                return coding.key
        # A broad code, such as a site's "other test", must not join two codes of one vocabulary.
        for coding in concept.codings:
            leading = self.synonyms.get(coding.key)
            systems = {other.system for other in concept.codings if other != coding}
            if leading and leading.partition("|")[0] not in systems:
                return leading
        return ""

    def _unnamed(self, concepts: Collection[Concept]) -> dict[str, list[Concept]]:
        """The new concepts by leading code. A code that always goes with one is its synonym."""
        new = sorted(each for each in concepts if each.codings and not self._known_as(each))
        leaders: dict[str, set[str]] = defaultdict(set)
        for first, *others in (each.codings for each in new):
            for other in others:
                leaders[other.key] |= {first.key} - {other.key}
        found = {key: min(keys) for key, keys in leaders.items() if len(keys) == 1}
        groups = defaultdict(list)
        for each in new:
            groups[_leader(each.codings[0].key, found)].append(each)
        self.synonyms.update({key: _leader(key, found) for key in found})
        return {key: groups[key] for key in sorted(groups)}

    def _adopt(self, new: dict[str, list[Concept]], endings: Iterable[str]) -> None:
        """A model that was fitted on a converted table has its codes only in its names."""
        suffix = re.compile(f"(?:{'|'.join(endings)})?(?:{UNIT}|$)")
        names = {suffix.sub("", name) for name in setting(self._options, "variables", [])}
        by_code = defaultdict(list)
        for name in sorted(names - set(self.names.values())):
            if parts := _CODE_IN_NAME.fullmatch(name):
                by_code[parts[1] or parts[2]].append(name)
        claims = {
            key: {
                name
                for coding in {coding for each in group for coding in each.codings}
                for name in (*by_code[coding.key], *by_code[coding.code])
            }
            for key, group in new.items()
        }
        rivals = Counter(name for claimed in claims.values() for name in claimed)
        for key, claimed in claims.items():
            usual = _name(new[key], key.partition("|")[2])
            if usual in claimed:
                claimed = {usual}
            elif not (claimed := {name for name in claimed if rivals[name] == 1}):
                continue
            if min(claimed) not in self.names.values():
                self.names[key] = min(claimed)


def _rank(coding: Coding) -> tuple[int, Coding]:
    if coding.key in _VITAL_SIGNS:
        return -1, coding
    known = coding.system in _PREFERRED
    return _PREFERRED.index(coding.system) if known else len(_PREFERRED), coding


def _beside(coding: Coding, concept: Concept) -> frozenset[str]:
    """The concept's other codes in the same vocabulary."""
    alike = (other.key for other in concept.codings if other.system == coding.system)
    return frozenset(alike) - {coding.key}


def _leader(key: str, synonyms: dict[str, str]) -> str:
    while key in synonyms:  # each step is to a better rank, so this ends
        key = synonyms[key]
    return key


def _display(group: list[Concept], key: str) -> str:
    codings = [coding for each in group for coding in each.codings]
    choices = (
        [coding.display for coding in codings if coding.key == key],
        [each.text for each in group],
        [coding.display for coding in codings],
    )
    return next((min(filter(None, texts)) for texts in choices if any(texts)), "")


def _name(group: list[Concept], code: str, unnamed: str = "") -> str:
    leading = min((each.codings[0] for each in group), key=_rank)
    display = _display(group, leading.key)
    return f"{display} ({code})" if display else unnamed + code
