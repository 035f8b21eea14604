"""A text file's content as UTF-8."""

import gzip
import zlib
from pathlib import Path

from forewarn.base.progress import log
from forewarn.events.formats import limits
from forewarn.events.formats.limits import LONGEST_LINE
from forewarn.events.raw import data_error

_GZIP = b"\x1f\x8b"
# Other code pages cannot be told from these in a table of numbers, so the user names them.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, encoding: str | None) -> bytes:
    """Unpacked, without a byte-order mark, and with lines that end in a line feed."""
    return plain_text(read_bytes(path), path, encoding)


def read_bytes(path: Path) -> bytes:
    """Unpacked, and not decoded."""
    with path.open("rb") as file:
        packed = file.read(2) == _GZIP
    return _unpacked(path) if packed else path.read_bytes()


def plain_text(content: bytes, path: Path | str, encoding: str | None) -> bytes:
    """As `read_text`, for bytes in memory, which messages call `path`."""
    if encoding or not content.isascii():
        content = _as_utf8(content, path, encoding)
    if b"\r" in content[:LONGEST_LINE] and content.find(b"\n", 0, LONGEST_LINE) < 0:
        content = content.replace(b"\r", b"\n")
    return content


def refuse_long_lines(content: bytes, path: Path | str) -> None:
    start = 0
    while len(content) - start > LONGEST_LINE:
        end = content.rfind(b"\n", start, start + LONGEST_LINE + 1)
        if end < 0:
            line = content.count(b"\n", 0, start) + 1
            limits.check("line", len(content) - start, f"{path}, line {line}")
        start = end + 1


def _unpacked(path: Path) -> bytes:
    blocks, size = [], 0
    try:
        with path.open("rb") as file, gzip.open(file) as stream:
            while block := stream.read(2**22):
                blocks.append(block)
                size += len(block)
                limits.check_expansion(size, file.tell(), path)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise data_error(path, f"is a damaged gzip file ({error}). Copy it again.") from None
    return b"".join(blocks)


def _as_utf8(content: bytes, path: Path | str, encoding: str | None) -> bytes:
    from charset_normalizer import from_bytes

    # Tables are all "noise" by the measure meant for prose, so none is turned away for that.
    matches = from_bytes(
        content, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100
    )
    # For the same reason its ranking is set aside: bytes that are valid UTF-8 are UTF-8.
    if (best := min(matches, key=lambda match: match.encoding != "utf_8", default=None)) is None:
        raise data_error(
            path,
            f"is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "If it is a table, name its encoding with `encoding=`.",
        )
    if best.encoding == "cp1252" and not encoding:
        log.info(f"{path} is read as Windows-1252. If names look wrong, give `encoding=`.")
    utf8 = content if best.encoding == "utf_8" else str(best).encode()
    return utf8.removeprefix("\ufeff".encode())
