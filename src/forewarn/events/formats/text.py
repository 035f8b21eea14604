"""A text file's content as UTF-8."""

import codecs
import gzip
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

from forewarn.base.errors import DataError
from forewarn.base.files import replacing
from forewarn.base.progress import log
from forewarn.events.formats import limits
from forewarn.events.formats.limits import LONGEST_LINE
from forewarn.events.raw import data_error

BLOCK_BYTES = 2**22
_GZIP = b"\x1f\x8b"
# Other code pages cannot be told from these in a table of numbers, so the user names them.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, encoding: str | None) -> bytes:
    """Unpacked, without a byte-order mark, and with lines that end in a line feed."""
    return plain_text(read_bytes(path), path, encoding)


def read_bytes(path: Path) -> bytes:
    """Unpacked, and not decoded."""
    return b"".join(blocks_of(path)) if _is_packed(path) else path.read_bytes()


def plain_text(content: bytes, path: Path | str, encoding: str | None) -> bytes:
    """As `read_text`, for bytes in memory, which messages call `path`."""
    if encoding or not content.isascii():
        content = _as_utf8(content, path, encoding)
    return content.replace(b"\r", b"\n") if _ends_lines_in_returns(content) else content


def plain_file(path: Path, encoding: str | None, new_file: Callable[[], Path]) -> Path:
    """A file that holds what `read_text` would give, perhaps behind a byte-order mark.

    That is the file itself if it will do, and else a copy, which is made a block at a time.
    """
    plain = path

    def rewrite(blocks: Iterable[bytes]) -> Path:
        with replacing(copy := new_file()) as draft, draft.open("wb") as file:
            file.writelines(blocks)
        if plain != path:
            plain.unlink()
        return copy

    if _is_packed(path):
        plain = rewrite(blocks_of(path))
    try:
        if encoding not in (None, "utf-8") or (odd := _not_utf8(blocks_of(plain))):
            found = encoding or _encoding_of(odd, path, None)
            plain = rewrite(map(str.encode, codecs.iterdecode(blocks_of(plain), found)))
    except UnicodeError:
        raise _not_text(path, encoding) from None
    with plain.open("rb") as file:
        head = file.read(LONGEST_LINE)
    if _ends_lines_in_returns(head):
        plain = rewrite(block.replace(b"\r", b"\n") for block in blocks_of(plain))
    return plain


def blocks_of(path: Path) -> Iterator[bytes]:
    """A file's content, unpacked."""
    size, is_packed = 0, _is_packed(path)
    try:
        with path.open("rb") as file, gzip.open(file) if is_packed else file as stream:
            for block in iter(partial(stream.read, BLOCK_BYTES), b""):
                size += len(block)
                limits.check_expansion(size, file.tell(), path)
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise data_error(path, f"is a damaged gzip file ({error}). Copy it again.") from None


def hold_more_than(paths: Iterable[Path], limit: int) -> bool:
    """Whether files have more bytes than this between them, once unpacked."""
    sizes = (
        map(len, blocks_of(path)) if _is_packed(path) else [path.stat().st_size] for path in paths
    )
    return any(total > limit for total in accumulate(chain.from_iterable(sizes)))


def refuse_long_lines(content: bytes, path: Path | str, lines_above: int = 0) -> None:
    start = 0
    while len(content) - start > LONGEST_LINE:
        end = content.rfind(b"\n", start, start + LONGEST_LINE + 1)
        if end < 0:
            line = lines_above + content.count(b"\n", 0, start) + 1
            limits.check("line", len(content) - start, f"{path}, line {line}")
        start = end + 1


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP


def _ends_lines_in_returns(content: bytes) -> bool:
    return content.find(b"\n", 0, LONGEST_LINE) < 0 <= content.find(b"\r", 0, LONGEST_LINE)


def _not_utf8(blocks: Iterable[bytes]) -> bytes:
    """The first block that is not UTF-8, if there is one."""
    try:
        deque(codecs.iterdecode(blocks, "utf-8"), 0)
    except UnicodeDecodeError as error:
        return error.object
    return b""


def _as_utf8(content: bytes, path: Path | str, encoding: str | None) -> bytes:
    found = _encoding_of(content, path, encoding)
    utf8 = content if found == "utf_8" else content.decode(found).encode()
    return utf8.removeprefix(codecs.BOM_UTF8)


def _encoding_of(content: bytes, path: Path | str, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    # Tables are all "noise" by the measure meant for prose, so none is turned away for that.
    matches = from_bytes(
        content, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100
    )
    # For the same reason its ranking is set aside: bytes that are valid UTF-8 are UTF-8.
    if (best := min(matches, key=lambda match: match.encoding != "utf_8", default=None)) is None:
        raise _not_text(path, encoding)
    if best.encoding == "cp1252" and not encoding:
        log.info(f"{path} is read as Windows-1252. If names look wrong, give `encoding=`.")
    return best.encoding


def _not_text(path: Path | str, encoding: str | None) -> DataError:
    return data_error(
        path,
        f"is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
        "If it is a table, name its encoding with `encoding=`.",
    )
