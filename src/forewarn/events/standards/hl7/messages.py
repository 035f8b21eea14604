"""From bytes to messages, segments and fields (HL7 v2.5.1, chapter 2)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import hl7

NULL = '""'  # a field that is to be emptied, unlike one that is left out

# Outside a message: a byte-order mark, MLLP's framing and MS-DOS's end of file.
_BETWEEN = rb"(?:\xef\xbb\xbf|[\s\x1a\x1c\x00])"
_START = re.compile(
    rb"(?:^|(?<=[\r\n\x0b\x1c])|(?<=\xef\xbb\xbf))[ \t]*(?=(?:MSH|FHS|BHS|BTS|FTS)[^\w\s])"
    rb"|(?=MSH\|\^~\\&)"
)
_EDGES = re.compile(_BETWEEN + b"*")
_HEADER = re.compile(r"MSH([^\w\s])((?:(?!\1)[^\w\s]){2,5})\1")
_SEGMENT = re.compile("[A-Z][A-Z0-9]{2}")
_READ = ("MSH", "EVN", "PID", "PV1", "MRG", "OBR", "OBX")
_CHARSETS = {
    **{f"8859/{part}": f"iso8859-{part}" for part in (2, 3, 4, 5, 6, 7, 8, 9, 15)},
    "GB 18030-2000": "gb18030", "KS X 1001": "euc-kr", "BIG-5": "big5",
}  # fmt: skip
_ESCAPED = r"{0}([FSTREHN]|X(?:[0-9A-Fa-f]{{2}})+|\.[a-z]{{2}} ?[+-]?[0-9]*){0}"


class Code(IntEnum):
    """The error conditions of HL7 table 0357."""

    SEGMENT_SEQUENCE_ERROR = 100
    REQUIRED_FIELD_MISSING = 101
    DATA_TYPE_ERROR = 102
    UNSUPPORTED_MESSAGE_TYPE = 200
    UNKNOWN_KEY_IDENTIFIER = 204
    APPLICATION_RECORD_LOCKED = 206  # which stands for any failure of storage
    APPLICATION_INTERNAL_ERROR = 207


class Unreadable(Exception):
    """A part of a message that cannot be used. `reason` quotes nothing, so it can be counted."""

    def __init__(
        self, reason: str, code: Code, segment: "Segment | None" = None, field: int = 0
    ) -> None:
        self.reason, self.code, self.segment, self.field = reason, code, segment, field

    def __str__(self) -> str:
        if self.segment is None:
            return self.reason
        written = self.field and self.segment.written(self.field)[:60]
        quoted = f", which has {written!r}" if written else ""
        return f"{self.reason} ({self.segment.name} {self.segment.number}{quoted})"


class Segment(NamedTuple):
    name: str
    number: int  # among the message's segments of that name, from 1
    parsed: Any
    charset: str

    def written(self, field: int) -> str:
        return str(self.parsed[field]) if field < len(self.parsed) else ""

    def repeats(self, field: int) -> list[list[str]]:
        """The components of each repetition. Of a component's parts, only the first is kept."""
        if field >= len(self.parsed):
            return []
        return [
            [self._plain(part) for part in ([each] if isinstance(each, str) else each)]
            for each in self.parsed[field]
        ]

    def components(self, field: int, count: int) -> list[str]:
        first = next(iter(self.repeats(field)), [])
        return ["" if part == NULL else part for part in (first + [""] * count)[:count]]

    def text(self, field: int) -> str:
        return self.components(field, 1)[0]

    def texts(self, field: int) -> list[str]:
        """Each repetition whole, since senders often fail to escape a `^` or `&` in free text."""
        repeats = self.parsed[field] if field < len(self.parsed) else []
        return [self._plain(str(each)) for each in repeats]

    def _plain(self, part: Any) -> str:
        text, mark = part if isinstance(part, str) else part[0], self.parsed.esc
        if mark in text:
            text = re.sub(_ESCAPED.format(re.escape(mark)), self._unescaped, text)
        return " ".join(text.split())

    def _unescaped(self, sequence: re.Match[str]) -> str:
        """The library would drop the text after a stray escape character, and log it."""
        if sequence[1][0] == "X":
            return decoded(bytes.fromhex(sequence[1][1:]), self.charset)
        if sequence[1][0] == ".":  # a line break, an indent or the like
            return " "
        return str(hl7.util.unescape(self.parsed, sequence[0], {"H": "", "N": ""}))


class Message(NamedTuple):
    text: str  # with segments that end in a carriage return
    segments: list[Segment]  # those that are read, starting with MSH
    strays: int  # lines that are no segment

    @property
    def header(self) -> Segment:
        return self.segments[0]


def split(content: bytes) -> Iterator[bytes]:
    """Each message, batch header or batch trailer, and anything before them."""
    starts = sorted({0, *(found.end() for found in _START.finditer(content))})
    for start, stop in zip(starts, [*starts[1:], len(content)], strict=True):
        start = _EDGES.match(content, start, stop).end()  # type: ignore[union-attr]
        if (
            piece := content[start:stop]
            .removesuffix(b"\xef\xbb\xbf")
            .rstrip(b"\r\n\t \v\x1a\x1c\0")
        ):
            yield piece


def is_envelope(piece: bytes) -> bool:
    return piece.startswith((b"FHS", b"BHS", b"BTS", b"FTS"))


def parse(piece: bytes, encoding: str | None = None) -> Message:
    """One message. An `encoding` overrides its MSH-18."""
    charset = encoding or _declared(piece)
    text = piece.decode(encoding, "replace") if encoding else decoded(piece, charset)
    header = _HEADER.match(text)
    marks = header[1] + header[2] + "^~\\&"[len(header[2]) :] if header else ""
    if not header or len(set(marks)) < len(marks):
        raise Unreadable(
            "no MSH segment with its delimiters, such as MSH|^~\\&|", Code.SEGMENT_SEQUENCE_ERROR
        )
    # Where segments end in a carriage return, a line feed may belong to the text of a field.
    before_segment = f"(?={_SEGMENT.pattern}{re.escape(header[1])})" if "\r" in text else ""
    lines = list(filter(None, map(str.strip, re.split(f"\r|\n{before_segment}", text))))
    whole = [line for line in lines if _SEGMENT.match(line) and line[3:4] in ("", header[1])]
    wanted = [line for line in whole if line.startswith(_READ) and len(line) > 3]
    segments, counts = [], dict.fromkeys(_READ, 0)
    for line, parsed in zip(wanted, hl7.parse("\r".join(wanted)), strict=True):
        counts[line[:3]] += 1
        segments.append(Segment(line[:3], counts[line[:3]], parsed, charset))
    return Message("\r".join(lines) + "\r", segments, len(lines) - len(whole))


def decoded(content: bytes, charset: str) -> str:
    """Text that is valid UTF-8 is that, whatever MSH-18 says, since editors save it so."""
    with suppress(UnicodeDecodeError):
        return content.decode()
    return content.decode(charset, "replace")


def _declared(piece: bytes) -> str:
    """Windows-1252 stands for 8859/1, ASCII and no declaration, as it does on the web."""
    fields = re.split(rb"[\r\n]", piece, maxsplit=1)[0].split(piece[3:4] or b"|")
    name = fields[17].decode("latin-1").strip().upper() if len(fields) > 17 else ""
    return _CHARSETS.get(name, "cp1252")
