"""HL7 in files: one message each, a log of many, or batches between FHS and FTS."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from forewarn.base.clock import FOREVER
from forewarn.base.progress import advance
from forewarn.events.formats.text import plain_text, read_bytes
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, data_error
from forewarn.events.standards.hl7.contents import Contents, contents_of
from forewarn.events.standards.hl7.messages import Unreadable, is_envelope, parse, split

_COUNT = re.compile(rb"BTS.([0-9]{1,9})")


class Placed(NamedTuple):
    place: int  # among the messages of all files
    contents: Contents


def read_messages(
    paths: Sequence[Path], options: ReadOptions, skipped: Counter[str]
) -> tuple[list[Placed], list[Origin]]:
    """Each once, in the order in which they were sent, whichever file they lie in."""
    messages: dict[bytes | int, Placed] = {}
    origins, place = [], 0
    for done, path in enumerate(paths):
        advance("Reading HL7", done, len(paths))
        origins.append(Origin(str(path), place, noun="message"))
        for contents in _messages_in(path, options):
            new, key = Placed(place, contents), contents.digest or place
            if key in messages:
                skipped["a message that was sent again"] += 1
            else:
                skipped.update(contents.skipped)
            messages[key], place = min(messages.get(key, new), new, key=_sent), place + 1
    advance("Reading HL7", len(paths), len(paths))
    return sorted(messages.values(), key=_sent), origins


def _sent(message: Placed) -> tuple[int, int]:
    sent = message.contents.sent
    return sent.ticks if sent else FOREVER, message.place


def _messages_in(path: Path, options: ReadOptions) -> Iterator[Contents]:
    content, encoding = read_bytes(path), options.get("encoding")
    if encoding or content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        content = plain_text(content, path, encoding)
    pieces = list(split(content))
    if not any(piece.startswith((b"MSH", b"FHS", b"BHS")) for piece in pieces):
        raise data_error(path, "has no HL7 message, which starts with MSH|. Move it elsewhere.")
    _check_whole(pieces, content, path)
    for piece in pieces:
        if not is_envelope(piece):
            try:
                yield contents_of(parse(piece), options)
            except Unreadable as fault:
                yield Contents(faults=[fault])


def _check_whole(pieces: list[bytes], content: bytes, path: Path) -> None:
    count = 0
    for piece in pieces:
        if (stated := _COUNT.match(piece)) and int(stated[1]) != count:
            raise data_error(
                path, f"has a batch of {count:,} messages whose BTS-1 says {int(stated[1]):,}. "
                "Copy or export it again.",
            )  # fmt: skip
        count = 0 if is_envelope(piece) else count + piece.startswith(b"MSH")
    last = pieces[-1].splitlines()[-1]
    if content.endswith(last) and last.startswith(b"OBX") and last.count(last[3:4]) < 11:
        raise data_error(
            path, "stops inside an OBX segment, whose value may be cut short. Copy it again, or "
            "end that segment with a line break.",
        )  # fmt: skip
