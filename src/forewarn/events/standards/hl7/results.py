"""What an OBX segment says (HL7 v2.5.1, chapter 7), and which earlier result it replaces."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from forewarn.events.options import ReadOptions
from forewarn.events.standards.codes import Coding, Concept
from forewarn.events.standards.hl7.messages import NULL, Code, Segment, Unreadable
from forewarn.events.standards.naming import Coded, named_columns
from forewarn.events.standards.revisions import EventRow, Ledger, Moment, Reading, Result

# Table 0396, as FHIR names these systems. L means local, as does no system at all.
_SYSTEMS = {
    **dict.fromkeys(("LN", "LOINC", "2.16.840.1.113883.6.1"), "http://loinc.org"),
    **dict.fromkeys(("SCT", "SNM", "2.16.840.1.113883.6.96"), "http://snomed.info/sct"),
    "RXNORM": "http://www.nlm.nih.gov/research/umls/rxnorm",
    "MDC": "urn:iso:std:iso:11073:10101",
    "L": "",
}
# Table 0085. Of two versions that were sent at one time, the one of higher rank stands.
DELETING, PENDING, CORRECTING = {"D", "W", "X"}, {"I", "N", "O"}, {"C", "D", "W"}
_RANKS = {"P": -1, "R": -1, "S": -1, "C": 1, "D": 1, "W": 1}
_NOT_REAL = {"INV", "DEMO", "TEST"}  # flags by which a bedside device disowns a value
_CODED, _WORDS = ("CE", "CWE", "CNE", "CF"), ("ID", "IS", "DT", "TM", "TS", "DTM")
_FREE = ("ST", "TX", "FT", "")
_NUMBER = re.compile(r"([<>]=?|)=? ?\+?(-?)0*((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?![0-9]{3}$)|(?<=^0),")
_PAIR = re.compile(r"[0-9]{1,3}/[0-9]{1,3}")


class Observation(NamedTuple):
    """A result whose variable has yet to be named."""

    result: Result  # with OBX-4 as its key, and no readings
    concept: Concept
    values: list[Coded]  # none if it is deleted
    flag: str | None = None
    has_time: bool = True  # or else it stands at the time of its report
    number: int = 0  # of its OBX segment


def concept_of(parts: list[str]) -> Concept:
    """A code, its text and its system, and perhaps the same three from another system."""
    code, text, system, other, other_text, other_system, _, _, original = (parts + [""] * 9)[:9]
    codings = [
        Coding(_SYSTEMS.get(system.upper(), system), code, display)
        for code, display, system in ((code, text, system), (other, other_text, other_system))
        if code
    ]
    return Concept.of(codings, original or text or other_text)


def rank_of(status: str) -> int:
    return _RANKS.get(status, 0)


def flag_of(obx: Segment) -> str | None:
    return " ".join(each[0] for each in obx.repeats(8) if each[0] not in ("", NULL)) or None


def values_of(obx: Segment, concept: Concept) -> list[Coded] | str:
    """One for each repetition of OBX-5, or else the reason to pass over the segment."""
    kind, flag, texts = obx.text(2).upper(), flag_of(obx), list(filter(None, obx.texts(5)))
    if _NOT_REAL.intersection((flag or "").split()):
        return "a value that its device marks as invalid or a test"
    if texts == [NULL]:
        return []
    if not "".join(part for each in obx.repeats(5) for part in each):
        return [Coded(concept, text=flag)] if flag and kind != "NM" else "a result with no value"
    if kind in _CODED:
        answers = map(concept_of, obx.repeats(5))
        return [Coded(concept, answer=each) for each in answers if each.key]
    if kind in _WORDS:
        return [Coded(concept, text=text) for text in texts]
    unit = _unit(obx)
    if kind in _FREE:
        return [Coded(concept, " ".join(texts), unit)]
    if kind == "NM":
        return [Coded(concept, _number(text, obx), unit) for text in texts]
    if kind == "SN":
        return [
            _structured(each, obx)._replace(concept=concept, unit=unit) for each in obx.repeats(5)
        ]
    return "a document, waveform or other value that is no number, code or text"


def _unit(obx: Segment) -> str | None:
    """The code in UCUM, which FHIR has too, or else the first that is not a device's number."""
    code, text, system, other, _, other_system = obx.components(6, 6)
    if other_system == "UCUM" and system != "UCUM":
        return other
    if code.endswith("10") and text[:1].isdigit() and not system:  # 10^9/L, not escaped
        return f"{code}^{text}"
    return (text if system == "MDC" else code) or text or code or None


def _number(text: str, obx: Segment) -> str:
    if _PAIR.fullmatch(text):
        return text
    if not (parts := _NUMBER.fullmatch(_DECIMAL_COMMA.sub(".", text))):
        raise Unreadable("OBX-5 is not a number, as OBX-2 says", Code.DATA_TYPE_ERROR, obx, 5)
    bound, sign, digits = parts.groups()
    return bound + sign + ("0" + digits if digits[0] == "." else digits).removesuffix(".")


def _structured(parts: list[str], obx: Segment) -> Coded:
    """A comparator, a number, a separator and a second number, such as `>^100` or `^1^:^128`."""
    written, (comparator, _, *rest) = "".join(parts), [*parts, ""]
    if comparator != "<>" and (not any(rest) or _PAIR.fullmatch(written)):
        return Coded(Concept(()), _number(written, obx))
    return Coded(Concept(()), text=written)


def named(
    observations: Sequence[Observation], options: ReadOptions, learned: dict[str, Any]
) -> Iterator[Result]:
    """Each with its readings. A deleted one needs its variable's name as well."""
    coded = [value for each in observations for value in each.values or [Coded(each.concept)]]
    cells = zip(*named_columns(coded, options, learned).values(), strict=True)
    for result, _, values, flag, *_ in observations:
        readings = [Reading(*next(cells))._replace(flag=flag) for _ in range(len(values) or 1)]
        key = f"{readings[0].variable}|{result.key}"
        order = result.order and f"{result.order}|{key}"
        yield result._replace(key=key, order=order, readings=tuple(readings[: len(values)]))


def gathered(
    observations: Sequence[Observation], results: Iterable[Result]
) -> Iterable[tuple[Result, Observation]]:
    """One message's results. Segments that repeat a code and time are one, with several readings.

    A deletion that is followed by the right value gives that value.
    """
    found: dict[tuple[Any, ...], tuple[Result, Observation]] = {}
    for observation, result in zip(observations, results, strict=False):
        if earlier := found.get(key := (result.place, result.key)):
            kept = () if result.corrects and not earlier[0].corrects else earlier[0].readings
            result = result._replace(readings=tuple(dict.fromkeys(kept + result.readings)))
        found[key] = result, observation
    return found.values()


def applied(ledger: Ledger, new: Result, has_time: bool) -> list[EventRow]:
    """The rows that a result adds. An outdated one adds none."""
    old, rows = ledger.same(new), []
    if new.corrects and not old and (new.readings or not has_time):
        of_order = [each for each in ledger.of_order(new.order) if each.entity == new.entity]
        standing = [each for each in of_order if each.readings]
        if len(standing) == 1 and not has_time:
            old, new = standing[0], new._replace(time=standing[0].time)
        elif len(standing) == 1 and standing[0].version <= new.version:
            rows, new = ledger.withdraw(standing[0], new), new._replace(known=new.sent)
        elif not has_time and (of_order or not new.readings):
            raise Unreadable(
                "a correction with no time, and an OBR-3 that fits no one result",
                Code.UNKNOWN_KEY_IDENTIFIER,
            )
    is_news = not _is_outdated(new, old) if old else new.readings or new.corrects
    return rows + ledger.revise(new) if is_news else rows


def _is_outdated(new: Result, old: Result) -> bool:
    """A replay gets a new MSH-7, so the status counts too: a result never goes back a step."""
    if new.version < old.version:
        return True
    if not (old.version and old.readings and new.readings) or new.version[1] >= old.version[1]:
        return False
    return new.version[1] < 0 or new.readings == old.original


def merged(ledger: Ledger, old: str, survivor: str, at: Moment | None) -> list[EventRow]:
    """The old id's results that the survivor lacks, known to be the survivor's from the merge."""
    rows = []
    for result in ledger.of_entity(old):
        moved = result._replace(
            entity=survivor, known=max(filter(None, (at, result.known)), default=None)
        )
        if not ledger.same(moved):
            rows += ledger.revise(moved._replace(corrects=False))
    ledger.forget(old)
    return rows
