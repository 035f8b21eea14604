"""A large CSV file. It is checked once from end to end, and then any of its rows can be read."""

from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.parallel import stop_if_abandoned
from forewarn.base.progress import advance
from forewarn.events.formats import limits, text
from forewarn.events.formats.chunks import CELL_BYTES, gone, refuse_if_changed
from forewarn.events.formats.delimited import (
    Layout,
    ShortRows,
    cells_of,
    checked_cells,
    layout_of,
    report_short_rows,
    table_of,
)
from forewarn.events.options import ReadOptions
from forewarn.events.raw import RawTable


class DelimitedFile(NamedTuple):
    path: Path  # of plain UTF-8, which may be a copy
    size: int
    layout: Layout
    schema: pl.Schema
    # (blocks + 1, 3): above each block, the bytes, the rows, and the rows that hold data.
    above: np.ndarray

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def rows(self) -> int:
        return int(self.above[-1, 2])

    @property
    def row_cells(self) -> int:
        return len(self.schema) + self.size // max(self.rows, 1) // CELL_BYTES

    def read(self, start: int, rows: int) -> RawTable:
        held = self.above[:, 2]
        first, stop = held.searchsorted(start, "right") - 1, held.searchsorted(start + rows)
        begin, rows_above, held_above = self.above[first].tolist()
        try:
            with self.path.open("rb") as file:
                file.seek(begin)
                content = self.layout.head + file.read(self.above[stop, 0] - begin)
            refuse_if_changed(self.path, self.size, self.name)
        except FileNotFoundError:
            raise gone(self.path, self.name) from None
        table = table_of(cells_of(content, self.layout), content, self.layout, rows_above)
        return table.slice(start - held_above, rows)


def surveyed(path: Path, name: str, wanted: Collection[str], options: ReadOptions) -> DelimitedFile:
    """`path` is from `text.plain_file`. It is refused, or warned of, as if it were read whole."""
    size = path.stat().st_size
    with path.open("rb") as file:
        begin = len(BOM_UTF8) * (file.read(len(BOM_UTF8)) == BOM_UTF8)
    blocks, first = _lines(path, begin, name), []
    for block in blocks:
        first.append(block)
        if sum(each.count(b"\n") for each in first) >= limits.HEADER_WITHIN:
            break
    layout = layout_of(b"".join(first), chain(first, blocks), name, wanted, options)

    above, lines, short = [(begin + len(layout.head), 0, 0)], 0, list[ShortRows]()
    blocks, schema = _lines(path, above[0][0], name), pl.Schema()
    for block in _rows(blocks) if layout.quoted else blocks:
        begin, rows, held = above[-1]
        stop_if_abandoned()
        advance("Checking the file", begin, size)
        content = layout.head + block
        body = checked_cells(content, layout, short.append, rows, lines)
        frame = table_of(body, content, layout, rows).frame
        above.append((begin + len(block), rows + body.height, held + frame.height))
        lines, schema = lines + (block.count(b"\n") if layout.quoted else body.height), frame.schema
    advance("Checking the file", size, size)
    report_short_rows(short, layout)
    return DelimitedFile(path.absolute(), size, layout, schema, np.array(above))


def _lines(path: Path, begin: int, name: str) -> Iterator[bytes]:
    """A file from a byte on, in blocks of whole lines."""
    with path.open("rb") as file:
        file.seek(begin)
        while block := file.read(text.BLOCK_BYTES):
            block += file.readline(limits.LONGEST_LINE + 1)
            if len(block) > limits.LONGEST_LINE:
                text.refuse_long_lines(block, name, _lines_above(path, file.tell() - len(block)))
            yield block


def _lines_above(path: Path, place: int) -> int:
    starts = range(0, place, text.BLOCK_BYTES)
    blocks = zip(starts, text.blocks_of(path), strict=False)
    return sum(block.count(b"\n", 0, place - start) for start, block in blocks)


def _rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The blocks, cut anew so that none ends within a quoted cell."""
    rest = b""
    for block in blocks:
        block = rest + block
        end, is_open = len(block), block.count(b'"') % 2
        while is_open:  # back to the start of the line on which the last open quote stands
            start = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
            end, is_open = start, (is_open + block.count(b'"', start, end)) % 2
        if len(block) - end > limits.LONGEST_LINE:  # a stray quote, which its reader will name
            end = len(block)
        if end:
            yield block[:end]
        rest = block[end:]
    if rest:
        yield rest
