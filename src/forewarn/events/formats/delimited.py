"""CSV and its relatives. Every cell is read as text, since guessing types merges 007 with 7."""

import csv
import io
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from forewarn.base.errors import DataError, counted
from forewarn.base.progress import log
from forewarn.events.formats import limits
from forewarn.events.formats.formulas import unguarded
from forewarn.events.formats.header import header_row, under_header
from forewarn.events.formats.text import read_text, refuse_long_lines
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, RawTable, data_error

_SEPARATORS = "\t;|,"  # a comma is the likeliest to be part of a name, so it comes last
_FILLER = "\x1f"
_UNESCAPED = rb'\t(?:[^"\t\n]++"|"[^"\t\n]++"[^"\t\r\n])'


def read_delimited(path: Path, wanted: Collection[str], options: ReadOptions) -> RawTable:
    return delimited_table(read_text(path, options.get("encoding")), path, wanted, options)


def delimited_table(
    content: bytes, path: Path | str, wanted: Collection[str], options: ReadOptions
) -> RawTable:
    refuse_long_lines(content, path)
    lines = [line.decode() for line in islice(io.BytesIO(content), limits.HEADER_WITHIN)] or [""]
    marks = re.compile(f'["{re.escape(options.get("separator", _SEPARATORS))}]')
    top, _ = header_row((marks.split(line, 2 * limits.MOST_COLUMNS) for line in lines), wanted)
    separator = options.get("separator") or _separator(lines[top], path)
    if f"{separator} " in lines[top] and b'"' in content:  # Polars sees no quote behind a space
        content = content.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
        lines = [line.replace(f'{separator} "', f'{separator}"') for line in lines]
    quote = '"' if _uses_quotes(content, separator) else None
    dialect = {"delimiter": separator, "quoting": csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE}
    try:
        rows = csv.reader(lines[top:], **dialect)  # type: ignore[arg-type]
        header = next(rows, [])
        top += rows.line_num
        # Rows may end in a separator that the header lacks.
        width = max(len(header), 1, *map(len, islice(rows, 10)))
        limits.check("columns", width, path)
        cells = partial(
            pl.read_csv, has_header=False, skip_lines=top, separator=separator,
            schema={str(place): pl.String for place in range(width)}, missing_columns="insert",
            quote_char=quote, raise_if_empty=False,
        )  # fmt: skip
        body = cells(content or b"\n")
    except (csv.Error, pl.exceptions.PolarsError):
        raise _malformed(content, top, separator, path) from None
    origin = Origin(str(path), 0, top + 1, "line")
    named = max((place for place, name in enumerate(header, 1) if name.strip()), default=1)
    if (last := body.to_series(named - 1)).has_nulls():
        marks_below = content.count(separator.encode(), len("".join(lines[:top]).encode()))
        if quote or marks_below != (width - 1) * body.height:
            lengths = _row_lengths(content, separator, cells)
            writes_empty = (last.filter(lengths >= named).fill_null("") == "").any()
            writes_empty |= content.endswith(separator.encode())
            _check_short_rows(lengths, named, content.endswith(b"\n"), writes_empty, origin)
    if quote and content.count(b"\n") > top + body.height - (not content.endswith(b"\n")):
        _refuse_swallowed_rows(body, separator, f"{separator} " in lines[top - 1], named, origin)
    if b"'" in content or b"=" in content:
        body = pl.DataFrame([unguarded(column) for column in body])
        header = unguarded(pl.Series(header, dtype=pl.String)).to_list()
    # Semicolons part cells where the decimal mark is a comma, and a point groups thousands.
    may_group = separator == ";" and bool(re.search(rb"[.,][0-9]{3}\b", content))
    return replace(under_header(body, header, origin), points_may_group=may_group)


def _refuse_swallowed_rows(
    body: pl.DataFrame, separator: str, spaced: bool, width: int, origin: Origin
) -> None:
    """Two stray quotes make one cell of the rows between them. A real note has fewer separators."""
    # A separator that a space follows is punctuation in a note, so it is not counted.
    prose = "\0" if spaced else f"{separator} "
    breaks = body.select(pl.all().str.count_matches("\n", literal=True).fill_null(0))
    for cells, lines in zip(body, breaks, strict=True):
        marks = cells.str.replace_all(prose, "", literal=True).str.count_matches(
            separator, literal=True
        )
        if (swallows := (lines > 0) & (marks > lines) & (marks >= width - 1)).any():
            row = swallows.arg_true()[0]
            line = origin.first + row + sum(breaks.head(row).sum().row(0))
            raise data_error(
                origin.name,
                "has a quote that is closed only rows later. "
                "Remove it. If those lines are one cell, save the table as .xlsx or Parquet.",
                line,
            )


def _row_lengths(
    content: bytes, separator: str, cells: Callable[[bytes], pl.DataFrame]
) -> pl.Series:
    """How many cells each row has, or null for an empty row or a lone remark."""
    # Polars reads a missing cell as it does an empty one, so each row's last is filled in.
    mark = separator.encode()
    content += _FILLER.encode() * content.endswith(mark)
    for ending in (b"\n", b"\r\n") if b"\r" in content else (b"\n",):
        content = content.replace(mark + ending, mark + _FILLER.encode() + ending)
    rows = cells(content)
    filled = pl.any_horizontal(pl.exclude("0") != _FILLER, False)
    length = pl.max_horizontal(
        pl.nth(place).is_not_null().cast(pl.UInt16) * (place + 1) for place in range(rows.width)
    )
    return rows.select(pl.when(filled).then(length)).to_series()


def _check_short_rows(
    lengths: pl.Series, width: int, ended: bool, writes_empty: bool, origin: Origin
) -> None:
    """Some programs leave out a row's last empty cells. Damage looks the same, so say so.

    It is refused only if other rows show that its writer keeps empty cells.
    """
    if not (short := int((lengths < width).sum())):
        return
    row = lengths.arg_min() or 0
    line, fewest = origin.first + row, f"has {lengths[row]} of the header's {width} cells"
    cut = ", and the file ends there as if cut off" * (row == len(lengths) - 1 and not ended)
    if cut and short == 1 and writes_empty:
        raise data_error(
            origin.name,
            f"{fewest}{cut}. Copy it again or, if that row is whole, end it with a line break.",
            line,
        )
    others = f", and {counted(short - 1, 'more line')} fell short" if short > 1 else cut
    log.warning(f"{origin.name}, line {line} {fewest}{others}. The last cells count as empty.")


def _separator(header: str, path: Path | str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(header[:2000].replace("'", ""), _SEPARATORS).delimiter
    except csv.Error:
        found = f"no header, only {header.strip()[:60]!r}" if header.strip() else "nothing in it"
        raise data_error(
            path,
            f"has {found}. Give a table whose column names are parted by commas, "
            "semicolons, tabs or bars, or name another mark with `separator=`.",
        ) from None


def _uses_quotes(content: bytes, separator: str) -> bool:
    """A quote is only a character, as in 5" needle, where cells are not wrapped in it."""
    if b'"' not in content:
        return False
    # Database dumps part cells with tabs and escape nothing, so a cell may also start with one.
    if separator == "\t" and re.search(_UNESCAPED, content):
        return False
    return content.startswith(b'"') or b'\n"' in content or f'{separator}"'.encode() in content


def _malformed(content: bytes, top: int, separator: str, path: Path | str) -> DataError:
    """Polars does not say which line it could not read, so look for it."""
    mark = re.escape(separator).encode()
    cell = rb'(?:"(?:[^"]|"")*+"|[^"\r\n' + mark + rb"]*+)"
    lines = io.BytesIO(content)
    start = sum(map(len, islice(lines, max(top - 1, 0))))
    width = len(re.findall(mark, re.sub(rb'"[^"]*"', b"", lines.readline())))  # of separators
    rows = re.compile(rb"(?:%s(?:%s%s){0,%d}+\r?\n)*+" % (cell, mark, cell, width))
    sound = rows.match(content, start)
    line = content.count(b"\n", 0, sound.end() if sound else start) + 1
    return data_error(
        path,
        "has more cells than the header, or a stray quote or line break. "
        f'Put quotes around a cell that holds {separator!r} or a quote, and write the quote as "".',
        line,
    )
