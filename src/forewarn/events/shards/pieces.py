"""Files as one long table, any rows of which can be read without the others."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from forewarn.base.parallel import parallel_map
from forewarn.events.formats.chunks import ChunkSource
from forewarn.events.formats.database import is_url
from forewarn.events.formats.delimited_chunks import surveyed
from forewarn.events.formats.files import is_delimited, is_parquet, joined
from forewarn.events.formats.parquet import ParquetFile
from forewarn.events.formats.text import hold_more_than, plain_file
from forewarn.events.options import ReadOptions, without_mapping
from forewarn.events.sources import Opened, Source, plain_files, wanted_names
from forewarn.events.standards.hl7 import is_hl7


class Streaming(NamedTuple):
    """From what size files are read in pieces, and where a copy may go."""

    parquet_cells: int
    text_bytes: int
    new_file: Callable[[], Path]


class Span(NamedTuple):
    """Consecutive rows of one file."""

    file: ChunkSource
    start: int
    rows: int
    kind: int  # numbers the schemas: files with the same columns share it
    options: ReadOptions | None = None  # of a recipe's section, which has named the columns


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of the long table."""

    name: str
    spans: list[Span]
    of_many: bool
    start: int = 0  # in the long table

    @property
    def rows(self) -> int:
        return sum(span.rows for span in self.spans)

    def open(self, options: ReadOptions, notes: Callable[[int], dict[str, Any]]) -> Opened:
        """`notes` gives what all the files of one kind have settled."""
        opened = Opened(self.name, options)
        for kind, group in groupby(self.spans, attrgetter("kind")):
            spans = list(group)
            mapped, tables = (
                spans[0].options,
                [each.file.read(each.start, each.rows) for each in spans],
            )
            table = joined(tables, self.name if mapped is None else tables[0].name)
            table = replace(table, of_many=self.of_many, notes=notes(kind))
            if mapped is None:
                opened.add(table)
            else:
                remembered = without_mapping(options)["remembered"]
                opened.tables.append((table, {**mapped, "remembered": remembered}))
        return opened


@dataclass
class LongTable:
    """Files with the same columns lie together, as they do when read whole."""

    whole: Piece
    _starts: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self._starts = list(accumulate((span.rows for span in self.whole.spans), initial=0))

    @property
    def row_cells(self) -> int:
        return max(span.file.row_cells for span in self.whole.spans)

    def piece(self, start: int, stop: int) -> Piece:
        spans, at = [], bisect_right(self._starts, start) - 1
        while at < len(self.whole.spans) and (origin := self._starts[at]) < stop:
            first, last = max(start, origin), min(stop, self._starts[at + 1])
            spans.append(self.whole.spans[at]._replace(start=first - origin, rows=last - first))
            at += 1
        return replace(self.whole, spans=spans, start=start)

    def pieces(self, most: int) -> list[Piece]:
        """Pieces of like size that hold every row once, each with one set of columns."""
        pieces: list[Piece] = []
        kinds = groupby(self.whole.spans, attrgetter("kind"))
        sizes = [sum(span.rows for span in spans) for _, spans in kinds]
        for origin, rows in zip(accumulate(sizes, initial=0), sizes, strict=False):
            count = -(-rows // most)
            cuts = [origin + rows * i // count for i in range(count + 1)]
            pieces += map(self.piece, cuts, cuts[1:])
        return pieces


def long_table(source: Source, options: ReadOptions, streaming: Streaming) -> LongTable | None:
    """If the source is large files of events, which neither a recipe nor OMOP joins."""
    if not isinstance(source, str | os.PathLike) or is_url(source):
        return None
    place = Path(source)
    paths = plain_files(place, options)
    kinds = large_files(paths, wanted_names("events", options), options, streaming)
    spans = [Span(file, 0, file.rows, kind) for kind, files in enumerate(kinds) for file in files]
    return LongTable(Piece(str(place), spans, paths != [place.expanduser()])) if spans else None


def large_files(
    paths: list[Path], wanted: Collection[str], options: ReadOptions, streaming: Streaming
) -> list[list[ChunkSource]]:
    """Files with rows, by their columns. It is empty unless they are large Parquet or CSV."""
    if texts := [path for path in paths if not is_parquet(path)]:
        is_csv = all(map(is_delimited, texts)) and not is_hl7(paths)
        if not (is_csv and hold_more_than(texts, streaming.text_bytes)):
            return []

    def counted(path: Path) -> ChunkSource:
        if is_parquet(path):
            return ParquetFile.from_footer(path)
        plain = plain_file(path, options.get("encoding"), streaming.new_file)
        return surveyed(plain, str(path), wanted, options)

    alike, cells = defaultdict(list), 0
    for file in parallel_map(counted, paths, "Reading files" if len(texts) > 1 else None):
        if file.rows:
            alike[tuple(file.schema.items())].append(file)
            cells += file.rows * file.row_cells
    return list(alike.values()) if texts or cells > streaming.parquet_cells else []
