"""What one message says. A segment that cannot be read hides none of the others."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256

from forewarn.events.options import ReadOptions, setting
from forewarn.events.standards.codes import Concept
from forewarn.events.standards.hl7 import results
from forewarn.events.standards.hl7.messages import Code, Message, Segment, Unreadable
from forewarn.events.standards.hl7.results import Observation
from forewarn.events.standards.hl7.times import time_in, zone_of
from forewarn.events.standards.hl7.visits import MERGES, STEPS, Merge, Movement, Step
from forewarn.events.standards.naming import Coded
from forewarn.events.standards.revisions import Moment, Result, Span

_TYPES = ("ORU", "OUL", "ADT")
_GENDERS = {"F": "female", "M": "male", "O": "other", "A": "other"}  # as FHIR has them
_NOT_STAYING = ("O", "P", "R", "C", "N")  # table 0004: outpatients, preadmissions and the like
_DIED = ("20", "40", "41", "42")  # table 0112
FIELD = re.compile(r"(MSH|OBR|OBX)-([0-9]{1,2})")


@dataclass
class Contents:
    digest: bytes = b""  # the same when the message is sent again
    sent: Moment | None = None
    merges: list[Merge] = field(default_factory=list)
    movements: list[Movement] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    deaths: dict[str, Moment | None] = field(default_factory=dict)  # None takes one back
    authorities: dict[str, str] = field(default_factory=dict)  # who issued each patient's id
    skipped: Counter[str] = field(default_factory=Counter)  # what says nothing, by reason
    faults: list[Unreadable] = field(default_factory=list)


def contents_of(message: Message, options: ReadOptions, now: int | None = None) -> Contents:
    """No result is taken to be known later than the ticks `now`, when the message is in hand."""
    return _Reader(message, options, now).read()


class _Reader:
    """A walk through the segments, each of which belongs to the PID and OBR before it."""

    def __init__(self, message: Message, options: ReadOptions, now: int | None) -> None:
        self.message, self.now, self.contents = message, now, Contents()
        self.zone = zone_of(message, setting(options, "timezone"))
        self.known_by = FIELD.fullmatch(setting(options, "available_column", ""))
        self.kind, self.event = (part.upper() for part in message.header.components(9, 2))
        self.latest: dict[str, Segment] = {}  # of each name
        self.entity: str | None = None
        self.described = 0  # the number of the last PID whose facts were taken
        self.is_dated_by_header = False

    def read(self) -> Contents:
        contents, header = self.contents, self.message.header
        if self.kind not in _TYPES:
            reason = "MSH-9 is neither ORU nor ADT"
            contents.faults.append(Unreadable(reason, Code.UNSUPPORTED_MESSAGE_TYPE, header, 9))
        else:
            self._walk()
        # Some senders stamp a message anew each time that they send it.
        text = self.message.text
        if header.text(10) and not self.is_dated_by_header:
            mark = header.written(1)
            text = text.replace(mark + header.written(7) + mark, mark * 2, 1)
        contents.digest = sha256(text.encode(errors="replace")).digest()[:16]
        return contents

    def _walk(self) -> None:
        steps = {
            "MSH": self._header, "EVN": self._event, "PID": self._patient, "MRG": self._merge,
            "PV1": self._visit, "OBX": self._observation,
        }  # fmt: skip
        for segment in self.message.segments:
            self.latest[segment.name] = segment
            with self._noting_faults():
                if segment.name in steps:
                    steps[segment.name](segment)
        with self._noting_faults():
            if self.message.strays:
                raise Unreadable("a line that is no segment", Code.SEGMENT_SEQUENCE_ERROR)
        with self._noting_faults():
            self._check_complete()

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as fault:
            self.contents.faults.append(fault)

    def _check_complete(self) -> None:
        moves = STEPS.get(self.event, Step.UPDATE) is not Step.UPDATE
        needed = "MRG" if self.event in MERGES else "PV1" if moves else None
        if self.kind == "ADT" and needed and needed not in self.latest:
            raise Unreadable(f"no {needed} segment", Code.SEGMENT_SEQUENCE_ERROR)

    def _header(self, msh: Segment) -> None:
        self.contents.sent = self._by_now(self._time(msh, 7))

    def _event(self, evn: Segment) -> None:
        self.event = self.event or evn.text(1).upper()  # before v2.3, MSH-9 need not have it

    def _patient(self, pid: Segment) -> None:
        for name in ("OBR", "PV1") if pid.number > 1 else ():
            self.latest.pop(name, None)
        self.entity, authority = _identifier(pid, 3)
        if self.entity and authority:
            self.contents.authorities[self.entity] = authority
        if self.entity and self.kind == "ADT" and (died := self._time(pid, 29)):
            self.contents.deaths[self.entity] = self._by_then(died)

    def _named_patient(self, segment: Segment) -> str:
        if not self.entity:
            raise Unreadable("no patient in PID-3", Code.REQUIRED_FIELD_MISSING, segment)
        return self.entity

    def _facts(self, known: Moment | None) -> None:
        """Once for each PID, and only with a result or a stay, so that they make no patient."""
        pid, sent = self.latest["PID"], self.contents.sent
        if self.described == pid.number:
            return
        self.described = pid.number
        born = re.match("(?:18|19|20)[0-9]{2}", pid.text(7))
        facts = {"gender": _GENDERS.get(pid.text(8).upper()), "birth year": born and born[0]}
        version = (sent.ticks if sent else 0, 0)
        result = Result(self._named_patient(pid), None, "", (), known, sent, version=version)
        for name, fact in facts.items():
            if fact:
                concept = Concept((), name)
                self.contents.observations.append(
                    Observation(result, concept, [Coded(concept, fact)])
                )

    def _merge(self, mrg: Segment) -> None:
        if self.kind == "ADT" and self.event in MERGES:
            if not (old := _identifier(mrg, 1)[0]):
                raise Unreadable("no patient in MRG-1", Code.REQUIRED_FIELD_MISSING, mrg, 1)
            self.contents.merges.append(Merge(old, self._named_patient(mrg)))

    def _visit(self, pv1: Segment) -> None:
        if self.kind != "ADT" or not (step := STEPS.get(self.event)):
            return
        entity, evn = self._named_patient(pv1), self.latest.get("EVN")
        admitted, discharged = self._time(pv1, 44), self._time(pv1, 45)
        stated = {Step.ADMIT: admitted, Step.DISCHARGE: discharged}.get(step)
        if not (span := stated or self._time(evn, 6) or self._time(evn, 2)):
            span, self.is_dated_by_header = self._time(self.message.header, 7), True
        if not span:
            raise Unreadable("no time in PV1, EVN or MSH-7", Code.REQUIRED_FIELD_MISSING, pv1)
        time = span.first if step is Step.ADMIT else self._by_then(span)
        ward, room, bed = pv1.components(3, 3)
        is_inpatient = self.event in ("A01", "A07") or pv1.text(2).upper() not in _NOT_STAYING
        self.contents.movements.append(
            Movement(
                entity, step, time, self.contents.sent or time, admitted and admitted.first,
                discharged and self._by_then(discharged), ward or None,
                "-".join(filter(None, (room, bed))) or None, pv1.text(19) or None, is_inpatient,
            )
        )  # fmt: skip
        if step is Step.CANCEL_DISCHARGE:
            self.contents.deaths[entity] = None
        elif step is Step.DISCHARGE and (
            pv1.text(36) in _DIED or self.latest["PID"].text(30) == "Y"
        ):
            self.contents.deaths.setdefault(entity, time)
        if is_inpatient and step in (Step.ADMIT, Step.TRANSFER):
            self._facts(min(time, self.contents.sent or time))

    def _observation(self, obx: Segment) -> None:
        entity, obr, contents = self._named_patient(obx), self.latest.get("OBR"), self.contents
        status = (obx.text(11) or (obr.text(25) if obr else "")).upper()
        if not (concept := results.concept_of(obx.components(3, 9))).key:
            raise Unreadable("no code in OBX-3", Code.REQUIRED_FIELD_MISSING, obx, 3)
        # A result over a period, such as a day's urine, stands at the period's end.
        span = self._time(obx, 14) or self._time(obr, 8) or self._time(obr, 7)
        if status in results.PENDING or (self.kind == "ADT" and not span):
            contents.skipped["a result that is pending" if span else "no time"] += 1
            return
        reported = self._by_now(self._time(obr, 22))
        known = min(filter(None, (reported, contents.sent)), default=None)
        if self.known_by and (
            chosen := self._time(self.latest.get(self.known_by[1]), int(self.known_by[2]))
        ):
            known = self._by_now(chosen)
        if not (time := span.first if span else known):
            raise Unreadable("no time in OBX-14, OBR or MSH-7", Code.REQUIRED_FIELD_MISSING, obx)
        self.is_dated_by_header |= not (span or reported)
        values = [] if status in results.DELETING else self._values(obx, concept)
        if values is None and status != "C":  # what a bad correction corrects is still wrong
            return
        sent = contents.sent or known
        part = "" if obx.text(2) in ("TX", "FT") else obx.text(4)  # a report's lines are one result
        result = Result(
            entity, time, part, (), known, sent, obr.text(3) if obr else "",
            (sent.ticks if sent else 0, results.rank_of(status)), status in results.CORRECTING,
        )  # fmt: skip
        if values:
            self._facts(known)
        contents.observations.append(
            Observation(result, concept, values or [], results.flag_of(obx), bool(span), obx.number)
        )

    def _values(self, obx: Segment, concept: Concept) -> list[Coded] | None:
        with self._noting_faults():
            if not isinstance(values := results.values_of(obx, concept), str):
                return values
            self.contents.skipped[values] += 1
        return None

    def _time(self, segment: Segment | None, field: int) -> Span | None:
        return time_in(segment, field, self.zone)

    def _by_now(self, span: Span | None) -> Moment | None:
        return span and span.by(self.now)

    def _by_then(self, span: Span) -> Moment:
        """A discharge that has only a date, and is sent on that day, has happened by then."""
        sent = self.contents.sent
        return sent if sent and span.first <= sent < span.last else span.last


def patient_of(message: Message) -> str | None:
    """The first, in a message of any type."""
    return next((_identifier(each, 3)[0] for each in message.segments if each.name == "PID"), None)


def _identifier(segment: Segment, field: int) -> tuple[str | None, str]:
    """The medical record number, or else the first identifier, and the authority that issued it."""
    listed = [each + [""] * 4 for each in segment.repeats(field) if each[0].strip('"')]
    listed.sort(key=lambda each: each[4].upper() not in ("MR", "MRN"))
    return (listed[0][0], listed[0][3]) if listed else (None, "")
