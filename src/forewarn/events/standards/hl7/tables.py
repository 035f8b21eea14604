"""Files of messages as one table: their results, their deaths as outcomes, or their stays."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.base.errors import OptionError, some_of
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions
from forewarn.events.raw import RawTable
from forewarn.events.standards import lacking
from forewarn.events.standards.hl7 import results, visits
from forewarn.events.standards.hl7.contents import FIELD, Contents
from forewarn.events.standards.hl7.files import Placed, read_messages
from forewarn.events.standards.hl7.messages import Unreadable
from forewarn.events.standards.hl7.visits import Merge
from forewarn.events.standards.revisions import EventRow, Ledger, Moment, Result, frame_of
from forewarn.events.standards.stays import Stay, joined

_LATE = 7 * 86_400 * TICKS  # from a result to its message, which suggests an export made later


def hl7_table(
    paths: Sequence[Path], name: str, kind: str, options: ReadOptions, skipped: Counter[str],
    learned: dict[str, Any],
) -> RawTable:  # fmt: skip
    """`learned` gains what a model must remember to read later messages the same way."""
    if kind not in ("events", "outcomes", "stays"):
        raise lacking(name, kind, None)
    if not FIELD.fullmatch(options.get("available_column", "MSH-7")):
        raise OptionError("For HL7, give `available_column=` as a field, such as OBX-14.")
    messages, origins = read_messages(paths, options, skipped if kind == "events" else Counter())
    observations = [each for _, contents in messages for each in contents.observations]
    named = results.named(observations, options, learned) if kind == "events" else iter(())
    history = _History()
    for place, contents in messages:
        history.add(place, contents, list(islice(named, len(contents.observations))))
    places = RawTable(pl.DataFrame(), name, origins)
    _report_faults(messages, places, skipped)
    if kind == "events":
        _point_out_doubts(messages, name)
        placed = [each for rows in history.rows.values() for each in rows]
        frame = frame_of([row for _, row in placed])
        return RawTable(frame, name, origins, pl.Series([at for at, _ in placed], dtype=pl.Int64))
    frame = history.stays_frame() if kind == "stays" else history.deaths_frame()
    if frame.is_empty():
        raise lacking(name, kind, "admission" if kind == "stays" else "patient who died")
    return RawTable(frame.drop("place"), name, origins, frame["place"])


class _History:
    """What the messages have said so far, each thing with the place of its message."""

    def __init__(self) -> None:
        self.rows: defaultdict[str, list[tuple[int, EventRow]]] = defaultdict(list)
        self._ledger = Ledger()
        self._stays: defaultdict[str, list[Stay]] = defaultdict(list)
        self._deaths: dict[str, Moment | None] = {}
        self._survivors: dict[str, str] = {}
        self._written: dict[int | None, str | None] = {None: None}  # the times of stays, by ticks
        self._places: dict[str, int] = {}  # of each entity's latest message

    def add(self, place: int, contents: Contents, named: list[Result]) -> None:
        for merge in contents.merges:
            with _noting(contents):
                if ids := visits.resolved(merge, self._survivor_of):
                    self._merge(ids, contents.sent, place)
        for move in contents.movements:
            entity = self._survivor_of(move.entity)
            self._places[entity] = place
            self._written.update(filter(None, (move.time, move.admitted, move.discharged)))
            with _noting(contents):
                self._stays[entity] = visits.after(self._stays[entity], move)
        for entity, died in contents.deaths.items():
            self._deaths[self._survivor_of(entity)] = died
        for result, observation in results.gathered(contents.observations, named):
            entity = self._survivor_of(result.entity)
            with _noting(contents):
                result = result._replace(entity=entity)
                rows = results.applied(self._ledger, result, observation.has_time)
                self.rows[entity] += [(place, row) for row in rows]

    def stays_frame(self) -> pl.DataFrame:
        rows = [
            (
                entity,
                self._written[start],
                self._written[end],
                ward,
                bed,
                self._places.get(entity, 0),
            )
            for entity, stays in self._stays.items()
            for start, end, ward, bed, *_ in stays
        ]
        schema = dict.fromkeys(("entity", "start", "end", "ward", "bed"), pl.String)
        return pl.DataFrame(rows, {**schema, "place": pl.Int64}, orient="row")

    def deaths_frame(self) -> pl.DataFrame:
        rows = [
            (entity, died.text, self._places.get(entity, 0))
            for entity, died in self._deaths.items()
            if died
        ]
        return pl.DataFrame(rows, ["entity", "time", "place"], orient="row")

    def _survivor_of(self, entity: str) -> str:
        while entity in self._survivors:
            entity = self._survivors[entity]
        return entity

    def _merge(self, merge: Merge, at: Moment | None, place: int) -> None:
        old, survivor = merge
        self._survivors.pop(survivor, None)
        self._survivors[old] = survivor
        self.rows.pop(old, None)
        moved = results.merged(self._ledger, old, survivor, at)
        self.rows[survivor] += [(place, row) for row in moved]
        self._stays[survivor] = joined(self._stays[survivor] + self._stays.pop(old, []))
        self._deaths[survivor] = self._deaths.pop(old, None) or self._deaths.get(survivor)


@contextmanager
def _noting(contents: Contents) -> Iterator[None]:
    try:
        yield
    except Unreadable as fault:
        contents.faults.append(fault)


def _report_faults(messages: list[Placed], places: RawTable, skipped: Counter[str]) -> None:
    """What the monitor would keep aside is skipped here, so that training sees the same data."""
    firsts: dict[str, str] = {}
    for place, contents in messages:
        for fault in contents.faults:
            skipped[fault.reason] += 1
            firsts.setdefault(fault.reason, f"{places.where(place)}: {fault}.")
    for first in firsts.values():
        log.warning(first)


def _point_out_doubts(messages: list[Placed], name: str) -> None:
    issuers = defaultdict(set)
    for _, contents in messages:
        for entity, authority in contents.authorities.items():
            issuers[entity].add(authority)
    if shared := sorted(entity for entity, names in issuers.items() if len(names) > 1):
        log.warning(
            f"{name}: several authorities in PID-3 have issued the ids {some_of(shared, 3)}, and "
            "each is read as one patient. If they are not, read each hospital's files apart."
        )
    delays = [
        each.result.known.ticks - each.result.time.ticks
        for _, contents in messages
        for each in contents.observations
        if each.result.known and each.result.time
    ]
    if delays and median(delays) > _LATE:
        log.warning(
            f"{name}: most results count only from a message that is over a week later. If it was "
            'written for this export, give `available_column="OBX-14"`, or another field.'
        )
