"""From the body of a request to a raw table. A new wire format is one more `Decoder`."""

from collections.abc import Callable
from email.message import Message
from typing import NamedTuple, cast

from forewarn.base.errors import DataError, LimitError
from forewarn.events import ReadOptions
from forewarn.events.batch import batch_table
from forewarn.events.raw import RawTable

MAX_ROWS = 200_000


class Payload(NamedTuple):
    content: bytes
    content_type: str = ""  # the header, with any parameters


# Takes the monitor's reading options, and returns a table with the options to read it by.
Decoder = Callable[[Payload, ReadOptions], tuple[RawTable, ReadOptions]]


def decode_table(payload: Payload, options: ReadOptions) -> tuple[RawTable, ReadOptions]:
    """CSV, a JSON list or JSON Lines. A declared charset overrides the option `encoding`."""
    content, header = payload.content, Message()
    header["Content-Type"] = payload.content_type
    if charset := header.get_content_charset():
        try:
            content = content.decode(charset).removeprefix("\ufeff").encode()
        except (LookupError, ValueError):
            raise DataError(
                f"The batch is not text in {charset!r}, which its Content-Type names. "
                "Correct the charset, or send UTF-8."
            ) from None
        options = options.copy()
        options.pop("encoding", None)
    # curl labels every body as a form by default, so other types go by their first character.
    media = header.get_content_type()
    is_json = media != "text/csv" and (
        "json" in media or content[:100].lstrip()[:1] in (b"[", b"{")
    )
    # Counted before parsing, which is the cost that the limit bounds.
    if content.count(b"{" if is_json else b"\n") > MAX_ROWS + 1:
        raise LimitError(
            f"The batch is past the limit of {MAX_ROWS:,} rows. Split it.", limit=MAX_ROWS
        )
    if is_json:  # its numbers have a decimal point, whatever the site's files use
        return batch_table(content, "json", options), cast(ReadOptions, {**options, "decimal": "."})
    return batch_table(content, "csv", options), options
