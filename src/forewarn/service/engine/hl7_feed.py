"""HL7 v2 messages as they arrive. Each is acknowledged only once it is on disk."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import NamedTuple

from forewarn.base.errors import ForewarnError, LimitError
from forewarn.base.progress import holding_notes
from forewarn.events.parsing.units import UNIT
from forewarn.events.standards.hl7 import results, visits
from forewarn.events.standards.hl7.acknowledgements import acknowledgement
from forewarn.events.standards.hl7.contents import Contents, contents_of, patient_of
from forewarn.events.standards.hl7.messages import (
    Code,
    Message,
    Unreadable,
    decoded,
    is_envelope,
    parse,
    split,
)
from forewarn.events.standards.revisions import EventRow, Ledger, Reading, Result
from forewarn.report.page import for_any_reader
from forewarn.service import store
from forewarn.service.engine import feeds
from forewarn.service.engine.failures import log_failure
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store import messages
from forewarn.service.store.database import survivor_of

LONGEST_MESSAGE = 4 * 2**20  # bytes
MOST_DELIMITERS = 100_000  # in one message: parsing costs by their number
MOST_MESSAGES = 1000  # in one request
_MOST_REASONS = 10  # listed for a message that is kept aside


class Answer(NamedTuple):
    ack: bytes
    is_hl7: bool = True
    is_on_disk: bool = True


def pieces_of(content: bytes) -> list[bytes]:
    """The messages of a request, without any batch's header and trailer."""
    if len(re.findall(rb"MSH\W", content)) > MOST_MESSAGES:
        message = f"The request is past the limit of {MOST_MESSAGES:,} messages. Split it."
        raise LimitError(message, limit=MOST_MESSAGES)
    return [piece for piece in split(content) if not is_envelope(piece)] or [b""]


def receive(monitor: Monitor, piece: bytes, encoding: str | None = None) -> Answer:
    message, contents = _read(monitor, piece, encoding or monitor.feed.reading.get("encoding"))
    try:
        # The reader's warnings quote cells, so they must not reach the log.
        with holding_notes(), feeds.receiving(monitor) as db:
            if messages.was_stored(db, contents.digest):
                return Answer(acknowledgement(message))
            with _noting(contents), monitor.writing():
                _store(monitor, db, contents, message)
            patient = message and patient_of(message)
            if contents.faults:
                reason = " ".join(map(_sentence, contents.faults[:_MOST_REASONS]))
                cells = {"message": decoded(piece, message.header.charset if message else "cp1252")}
                feeds.keep_aside(db, patient, reason, cells, contents.digest)
            else:
                messages.clear_kept_aside(db, contents.digest.hex())
                messages.mark_stored(db, contents.digest, patient and survivor_of(db, patient))
    except sqlite3.OperationalError as error:
        log_failure("The database", error)
        reason = f"the database failed: {error}. Send this again"
        fault = Unreadable(reason, Code.APPLICATION_RECORD_LOCKED)
        return Answer(acknowledgement(message, [fault]), is_on_disk=False)
    return Answer(acknowledgement(message, contents.faults), is_hl7=message is not None)


def refuse(monitor: Monitor, reason: str) -> bytes:
    """The ACK for something that could not even be taken off the wire."""
    fault = Unreadable(reason, Code.SEGMENT_SEQUENCE_ERROR)
    with suppress(sqlite3.OperationalError), monitor.database.writing() as db:
        feeds.keep_aside(db, None, _sentence(fault), {}, sha256(reason.encode()).digest()[:16])
    return acknowledgement(None, [fault])


def _read(monitor: Monitor, piece: bytes, encoding: str | None) -> tuple[Message | None, Contents]:
    feed, message, unread = monitor.feed, None, Contents(sha256(piece).digest()[:16])
    with _noting(unread):
        marks = sum(map(piece.count, {*piece[3:8], *b"\r\n"})) if piece[:3] == b"MSH" else 0
        if len(piece) > LONGEST_MESSAGE or marks > MOST_DELIMITERS:
            message = parse(piece[:1000].splitlines()[0], encoding)
            raise LimitError(
                f"The message is past the limit of {LONGEST_MESSAGE >> 20} MB or "
                f"{MOST_DELIMITERS:,} delimiters. Split it, or leave out its documents."
            )
        message = parse(piece, encoding)
        return message, contents_of(
            message, feed.reading, feed.wall_now() if feed.by_wall else None
        )
    return message, unread


@contextmanager
def _noting(contents: Contents) -> Iterator[None]:
    """Even a fault of ours gets AE, since a sender would try again for ever and stop its feed."""
    try:
        yield
    except sqlite3.OperationalError:
        raise
    except Unreadable as fault:
        contents.faults.append(fault)
    except ForewarnError as error:
        contents.faults.append(Unreadable(for_any_reader(str(error)), Code.DATA_TYPE_ERROR))
    except Exception as error:
        log_failure("Reading an HL7 message", error)
        reason = "the monitor failed on this message. See its log"
        contents.faults.append(Unreadable(reason, Code.APPLICATION_INTERNAL_ERROR))


def _sentence(fault: Unreadable) -> str:
    text = str(fault).removesuffix(".")
    return f"{text[:1].upper()}{text[1:]}."


def _store(
    monitor: Monitor, db: store.Connection, contents: Contents, message: Message | None
) -> None:
    for merge in contents.merges:
        with _noting(contents), monitor.writing():
            if ids := visits.resolved(merge, lambda name: survivor_of(db, name)):
                feeds.merge(monitor, db, *ids)
    for move in contents.movements:
        with _noting(contents), monitor.writing():
            name = survivor_of(db, move.entity)
            before = store.stays.of_entity(db, name)
            if (stays := visits.after(before, move)) != before:
                feeds.check_time(monitor, db, name, move.time)
                feeds.set_stays(monitor, db, name, stays)
    if message and contents.observations:
        _store_results(monitor, db, contents, message)


def _store_results(
    monitor: Monitor, db: store.Connection, contents: Contents, message: Message
) -> None:
    with feeds.naming(monitor, db) as (options, learned):
        named = list(results.named(contents.observations, options, learned))
    gathered = list(results.gathered(contents.observations, named))
    survivors = {name: survivor_of(db, name) for name in {each.entity for each in named}}
    new = [result._replace(entity=survivors[result.entity]) for result, _ in gathered]
    unmatched: dict[int, str] = {}

    def revise(ledger: Ledger, at: int, result: Result) -> list[EventRow]:
        try:
            return results.applied(ledger, result, gathered[at][1].has_time)
        except Unreadable as fault:
            unmatched[at] = fault.reason
            return []

    earlier = messages.results_near(db, new, {each.order for each in new if each.corrects})
    earlier += _sent_otherwise(db, new, earlier)
    _, refused = feeds.store_results(monitor, db, new, earlier, revise)
    segments = {each.number: each for each in message.segments if each.name == "OBX"}
    for at, reason in sorted((refused | unmatched).items()):
        code = Code.UNKNOWN_KEY_IDENTIFIER if at in unmatched else Code.DATA_TYPE_ERROR
        segment = segments.get(gathered[at][1].number)
        contents.faults.append(Unreadable(reason.removesuffix("."), code, segment))


def _sent_otherwise(
    db: store.Connection, new: Sequence[Result], earlier: Sequence[Result]
) -> list[Result]:
    """Stand-ins for rows that a message corrects, and that came as a table or as FHIR."""
    known = {(each.place, each.key.rpartition("|")[0]) for each in earlier}
    found = []
    for result in new:
        variable = result.key.rpartition("|")[0]
        if not (result.corrects and result.time) or (result.place, variable) in known:
            continue
        name = re.compile(f"{re.escape(variable)}(?:{UNIT})?", re.IGNORECASE)
        rows = messages.rows_at(db, result.entity, result.time.ticks)
        if units := {parts[1]: at for each, at in rows if (parts := name.fullmatch(each))}:
            readings = tuple(Reading(variable, unit=unit) for unit in units)
            since = result.time.moved(max(units.values()))
            found.append(result._replace(readings=readings, known=since, version=()))
    return found
