"""JSON Lines, or a JSON list, of one object a row."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import polars as pl

from forewarn.events.formats import limits
from forewarn.events.formats.text import read_text, refuse_long_lines
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, RawTable, data_error

# Numbers stay text, so that they are parsed as in every other format and no identifier overflows.
_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant=str,
    object_hook=lambda record: record,  # a call into Python lets other threads run
)
_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_PLAIN = bytes(set(range(256)) - set(b'"[]{}'))
_SPACE, _TEXT_SPACE = re.compile(rb"\s*"), re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_records(path: Path, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    return numbered_records(read_text(path, options.get("encoding")), path)


def numbered_records(content: bytes, path: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its number: its line in JSON Lines, or its place in a list."""
    numbered: Iterable[tuple[int, Any]]
    if _is_json_lines(content):
        if b'"resourceType"' not in content:  # one line of FHIR may be a Bundle of many rows
            refuse_long_lines(content, path)
        lines = enumerate(io.BytesIO(content), 1)
        numbered = ((at, value) for at, line in lines for value in _decoded(line, path, at))
    else:
        values = _decoded(content, path, 1)
        lists = (value if isinstance(value, list) else [value] for value in values)
        numbered = enumerate(chain.from_iterable(lists), 1)
    for number, record in numbered:
        if not isinstance(record, dict):
            raise data_error(
                path, "is not a JSON object. "
                'Write each row as {"entity": ..., "time": ...}.', number, "record",
            )  # fmt: skip
        yield number, record


def _is_json_lines(content: bytes) -> bool:
    """Unless it is a list, or its first line leaves a bracket open."""
    start = _SPACE.match(content).end()  # type: ignore[union-attr]
    if content.startswith(b"[", start):
        return False
    stop = content.find(b"\n", start)
    if stop < 0 or _SPACE.fullmatch(content, stop):
        return True
    marks = _NOT_A_BRACKET.sub(b"", content[start:stop])
    return marks.count(b"{") <= marks.count(b"}")


def records_table(records: Iterable[tuple[int, Mapping[str, Any]]], origin: Origin) -> RawTable:
    """A text column for every key, or one that no role accepts if it holds lists or objects."""
    places, rows, keys = [], [], dict[str, None]()
    for number, record in records:
        if not record.keys() <= keys.keys():
            keys |= dict.fromkeys(record)
            limits.check("columns", len(keys), origin.name)
        places.append(number - origin.first)
        rows.append(record)
    series = []
    for key in keys:
        cells = [row.get(key) for row in rows]
        text = text_column(str(key), cells)
        series.append(text.reshape((-1, 1)) if set(map(type, cells)) & {dict, list} else text)
    frame = pl.DataFrame({text.name: text for text in series})
    return RawTable(frame, origin.name, [origin], pl.Series(places, dtype=pl.Int64))


def text_column(name: str, cells: Iterable[Any]) -> pl.Series:
    """Python's values as the text that they would be in a file."""
    text = [cell if cell is None or type(cell) is str else _written(cell) for cell in cells]
    try:
        return pl.Series(name, text, pl.String)
    except (UnicodeError, TypeError):
        whole = [cell and _SURROGATE.sub("\ufffd", cell) for cell in [name, *text]]
        return pl.Series(whole[0], whole[1:], pl.String)


def _written(cell: Any) -> str | None:
    if isinstance(cell, float):
        return None if cell != cell else str(cell).removesuffix(".0")
    return str(cell)


def _decoded(content: bytes, path: Path | str, line: int) -> list[Any]:
    """The values that follow one another in `content`, which starts at `line` of the file."""
    if content.count(b"[") + content.count(b"{") > limits.DEEPEST_JSON:
        # Without escapes, only quotes and brackets matter, and most quotes enclose no bracket.
        marks = content if b"\\" in content else content.translate(None, _PLAIN).replace(b'""', b"")
        steps = (1 if mark in b"[{" else -1 for mark in _NOT_A_BRACKET.sub(b"", marks))
        too_deep = (depth for depth in accumulate(steps) if depth > limits.DEEPEST_JSON)
        limits.check("depth", next(too_deep, 0), f"{path}, line {line}")
    text, values, at = content.decode().rstrip(), [], 0
    try:
        while at < len(text):
            value, at = _DECODER.raw_decode(text, _TEXT_SPACE.match(text, at).end())  # type: ignore[union-attr]
            values.append(value)
        return values
    except json.JSONDecodeError as error:
        raise data_error(
            path, f"is not valid JSON ({error.msg}, at character "
            f"{error.colno}). Correct it, or export the file again.", line + error.lineno - 1,
        ) from None  # fmt: skip
