"""CSV and its relatives. Every cell is read as text, since guessing types merges 007 with 7."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from forewarn.base.errors import DataError, counted
from forewarn.base.progress import log
from forewarn.events.formats import limits
from forewarn.events.formats.formulas import unguarded
from forewarn.events.formats.header import header_row, under_header
from forewarn.events.formats.text import BLOCK_BYTES, read_text, refuse_long_lines
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, RawTable, data_error

_SEPARATORS = "\t;|,"  # a comma is the likeliest to be part of a name, so it comes last
_FILLER = "\x1f"
_UNESCAPED = r'\t(?:[^"\t\n]+"|"[^"\t\n]+"[^"\t\r\n])'
_GROUPED = r"[.,][0-9]{3}(?-u:\b)"


class Layout(NamedTuple):
    """How a file is written. With this, any run of its rows can be read under its `head`."""

    name: str
    head: bytes  # the header, and any title above it
    top: int  # the lines in `head`
    header: list[str]
    width: int  # rows may end in a separator that the header lacks
    separator: str
    spaced: bool  # a space follows the header's separators
    quoted: bool
    points_may_group: bool

    def cells(self, content: bytes) -> pl.DataFrame:
        return pl.read_csv(
            content or b"\n", has_header=False, skip_lines=self.top, separator=self.separator,
            schema={str(place): pl.String for place in range(self.width)}, missing_columns="insert",
            quote_char='"' if self.quoted else None, raise_if_empty=False,
        )  # fmt: skip

    def origin(self, rows_above: int) -> Origin:
        return Origin(self.name, 0, self.top + rows_above + 1, "line")


class ShortRows(NamedTuple):
    """What some rows show about those that have fewer cells than the header."""

    rows: int = 0
    fewest: int = 0  # cells
    line: int = 0  # that has them
    cut_off: bool = False  # the file ends there, with no line break
    writes_empty: bool = False  # other rows keep their last cell, though it is empty


def read_delimited(path: Path, wanted: Collection[str], options: ReadOptions) -> RawTable:
    return delimited_table(read_text(path, options.get("encoding")), path, wanted, options)


def delimited_table(
    content: bytes, path: Path | str, wanted: Collection[str], options: ReadOptions
) -> RawTable:
    refuse_long_lines(content, path)
    layout = layout_of(content, [content], path, wanted, options)
    body = checked_cells(content, layout, lambda short: report_short_rows([short], layout))
    return table_of(body, content, layout)


def layout_of(
    start: bytes, blocks: Iterable[bytes], path: Path | str, wanted: Collection[str],
    options: ReadOptions,
) -> Layout:  # fmt: skip
    """From the `start` of a file, and all of it in `blocks` of whole lines."""
    written = list(islice(io.BytesIO(start), limits.HEADER_WITHIN)) or [b""]
    marks = re.compile(f'["{re.escape(options.get("separator", _SEPARATORS))}]')
    names = (marks.split(line.decode(), 2 * limits.MOST_COLUMNS) for line in written)
    top, _ = header_row(names, wanted)
    separator = options.get("separator") or _separator(written[top].decode(), path)
    spaced = f"{separator} ".encode() in written[top]
    quoted, may_group = _habits(blocks, separator, spaced)
    lines = [_tightened(line, separator, spaced).decode() for line in written[top:]]
    dialect = {"delimiter": separator, "quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE}
    try:
        rows = csv.reader(lines, **dialect)  # type: ignore[arg-type]
        header = next(rows, [])
        top += rows.line_num
        width = max(len(header), 1, *map(len, islice(rows, 10)))
    except csv.Error:
        raise _malformed(_tightened(start, separator, spaced), top, separator, path) from None
    limits.check("columns", width, path)
    head = b"".join(written[:top])
    return Layout(str(path), head, top, header, width, separator, spaced, quoted, may_group)


def cells_of(content: bytes, layout: Layout) -> pl.DataFrame:
    """The rows under the head, of content that has been through `checked_cells`."""
    return layout.cells(_tightened(content, layout.separator, layout.spaced))


def checked_cells(
    content: bytes, layout: Layout, note: Callable[[ShortRows], None], rows_above: int = 0,
    lines_above: int = 0,
) -> pl.DataFrame:  # fmt: skip
    """The rows under the head. Those above, which `content` leaves out, count in messages."""
    separator, top, origin = layout.separator, layout.top, layout.origin(rows_above)
    content = _tightened(content, separator, layout.spaced)
    try:
        body = layout.cells(content)
    except pl.exceptions.PolarsError:
        raise _malformed(content, top, separator, layout.name, lines_above) from None
    note(_short_rows(content, body, layout, origin))
    if layout.quoted and content.count(b"\n") > top + body.height - (not content.endswith(b"\n")):
        last_line = _tightened(layout.head, separator, layout.spaced).splitlines()[-1]
        spaced = f"{separator} ".encode() in last_line
        _refuse_swallowed_rows(body, separator, spaced, _named(layout), layout.origin(lines_above))
    return body


def table_of(body: pl.DataFrame, content: bytes, layout: Layout, rows_above: int = 0) -> RawTable:
    header = layout.header
    if b"'" in content or b"=" in content:
        body = pl.DataFrame([unguarded(column) for column in body])
        header = unguarded(pl.Series(header, dtype=pl.String)).to_list()
    table = under_header(body, header, layout.origin(rows_above))
    return replace(table, points_may_group=layout.points_may_group)


def _tightened(content: bytes, separator: str, spaced: bool) -> bytes:
    """Polars sees no quote behind a space."""
    if not spaced or b'"' not in content:
        return content
    return content.replace(f'{separator} "'.encode(), f'{separator}"'.encode())


def _named(layout: Layout) -> int:
    """The header's cells, up to its last name."""
    return max((place for place, name in enumerate(layout.header, 1) if name.strip()), default=1)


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


def _row_lengths(content: bytes, layout: Layout) -> pl.Series:
    """How many cells each row has, or null for an empty row or a lone remark."""
    # Polars reads a missing cell as it does an empty one, so each row's last is filled in.
    mark = layout.separator.encode()
    content += _FILLER.encode() * content.endswith(mark)
    for ending in (b"\n", b"\r\n") if b"\r" in content else (b"\n",):
        content = content.replace(mark + ending, mark + _FILLER.encode() + ending)
    rows = layout.cells(content)
    filled = pl.any_horizontal(pl.exclude("0") != _FILLER, False)
    length = pl.max_horizontal(
        pl.nth(place).is_not_null().cast(pl.UInt16) * (place + 1) for place in range(rows.width)
    )
    return rows.select(pl.when(filled).then(length)).to_series()


def _short_rows(content: bytes, body: pl.DataFrame, layout: Layout, origin: Origin) -> ShortRows:
    named, mark = _named(layout), layout.separator.encode()
    if not (last := body.to_series(named - 1)).has_nulls():
        return ShortRows(writes_empty=layout.quoted and (last == "").any())
    marks = (layout.width - 1) * body.height
    if not layout.quoted and content.count(mark, len(layout.head)) == marks:
        return ShortRows(writes_empty=True)
    lengths = _row_lengths(content, layout)
    keeps = (last.filter(lengths >= named).fill_null("") == "").any() or content.endswith(mark)
    if not (short := int((lengths < named).sum())):
        return ShortRows(writes_empty=keeps)
    row = lengths.arg_min() or 0
    cut_off = row == len(lengths) - 1 and not content.endswith(b"\n")
    return ShortRows(short, lengths[row], origin.first + row, cut_off, keeps)


def report_short_rows(parts: Sequence[ShortRows], layout: Layout) -> None:
    """Some programs leave out a row's last empty cells. Damage looks the same, so say so.

    It is refused only if other rows show that its writer keeps empty cells.
    """
    if not (short := sum(part.rows for part in parts)):
        return
    worst = min((part for part in parts if part.rows), key=lambda part: part.fewest)
    fewest = f"has {worst.fewest} of the header's {_named(layout)} cells"
    cut = ", and the file ends there as if cut off" * worst.cut_off
    if cut and short == 1 and any(part.writes_empty for part in parts):
        raise data_error(
            layout.name,
            f"{fewest}{cut}. Copy it again or, if that row is whole, end it with a line break.",
            worst.line,
        )
    others = f", and {counted(short - 1, 'more line')} fell short" if short > 1 else cut
    log.warning(
        f"{layout.name}, line {worst.line} {fewest}{others}. The last cells count as empty."
    )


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


def _habits(blocks: Iterable[bytes], separator: str, spaced: bool) -> tuple[bool, bool]:
    """Whether quotes wrap cells, unlike that of 5" needle, and whether points may group digits."""
    wraps = unescaped = may_group = False
    for block in blocks:
        if not wraps and b'"' in block:
            openings = (b'\n"', f'{separator}"'.encode(), f'{separator}{" " * spaced}"'.encode())
            wraps = block.startswith(b'"') or any(opening in block for opening in openings)
        # Database dumps part cells with tabs and escape nothing, so a cell may start with a quote.
        if separator == "\t" and not unescaped and b'"' in block:
            unescaped = _has(_tightened(block, separator, spaced), _UNESCAPED)
        # Semicolons part cells where the decimal mark is a comma, and a point groups thousands.
        may_group = may_group or (separator == ";" and _has(block, _GROUPED))
    return wraps and not unescaped, may_group


def _has(content: bytes, pattern: str) -> bool:
    """By Polars, whose search is many times quicker than Python's. No match may span lines."""
    text, starts = io.BytesIO(content), range(0, len(content), BLOCK_BYTES)
    blocks = (text.read(BLOCK_BYTES) + text.readline() for _ in starts)
    return any(pl.Series([block]).cast(pl.String).str.contains(pattern)[0] for block in blocks)


def _malformed(
    content: bytes, top: int, separator: str, path: Path | str, lines_above: int = 0
) -> DataError:
    """Polars does not say which line it could not read, so look for it."""
    mark = re.escape(separator).encode()
    cell = rb'(?:"(?:[^"]|"")*+"|[^"\r\n' + mark + rb"]*+)"
    lines = io.BytesIO(content)
    start = sum(map(len, islice(lines, max(top - 1, 0))))
    width = len(re.findall(mark, re.sub(rb'"[^"]*"', b"", lines.readline())))  # of separators
    rows = re.compile(rb"(?:%s(?:%s%s){0,%d}+\r?\n)*+" % (cell, mark, cell, width))
    sound = rows.match(content, start)
    line = lines_above + content.count(b"\n", 0, sound.end() if sound else start) + 1
    return data_error(
        path,
        "has more cells than the header, or a stray quote or line break. "
        f'Put quotes around a cell that holds {separator!r} or a quote, and write the quote as "".',
        line,
    )
