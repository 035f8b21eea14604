"""The ACK that answers a message, in original mode (HL7 v2.5.1, sections 2.9.2 and 2.15.5)."""

from collections.abc import Sequence
from datetime import UTC, datetime

import hl7

from forewarn.events.standards.hl7.messages import Code, Message, Unreadable, parse

_NO_HEADER = parse(b"MSH|^~\\&|||||||||P|2.5.1")
_REJECTING = (Code.UNSUPPORTED_MESSAGE_TYPE, Code.APPLICATION_RECORD_LOCKED)
_MOST_ERRORS, _LONGEST_TEXT = 5, 250  # some senders read only the first 4 kB of an answer


def acknowledgement(message: Message | None, faults: Sequence[Unreadable] = ()) -> bytes:
    """AA, or AE if the message is at fault, or AR if the receiver cannot take it."""
    header = (message or _NO_HEADER).header
    mark, caret = header.written(1), header.parsed.separators[3]

    def escaped(text: str) -> str:
        return str(
            hl7.util.escape(header.parsed, text.encode("ascii", "backslashreplace").decode())
        )

    code = "AR" if not message or any(each.code in _REJECTING for each in faults) else "AE"
    said = [escaped(str(faults[0])[:80])] if faults else []
    segments = [
        [
            "MSH", header.written(2), header.written(5) or "forewarn",
            *map(header.written, (6, 3, 4)), f"{datetime.now(UTC):%Y%m%d%H%M%S%z}", "",
            caret.join(("ACK", escaped(header.components(9, 2)[1]), "ACK")),
            hl7.generate_message_control_id(), header.written(11) or "P",
            header.written(12) or "2.5.1",
        ],
        ["MSA", code if faults else "AA", header.written(10), *said],
    ]  # fmt: skip
    for fault in faults[:_MOST_ERRORS]:
        place = [*fault.segment[:2], fault.field or ""] if fault.segment else []
        condition = (
            str(fault.code.value),
            fault.code.name.replace("_", " ").capitalize(),
            "HL70357",
        )
        text = escaped(str(fault)[:_LONGEST_TEXT])
        where = caret.join(map(str, place)).rstrip(caret)
        segments.append(["ERR", "", where, caret.join(condition), "E", "", "", "", text])
    text = "".join(mark.join(segment) + "\r" for segment in segments)
    if not text.isascii():
        text = text.replace("\r", mark * 6 + "UNICODE UTF-8\r", 1)
    return text.encode()
