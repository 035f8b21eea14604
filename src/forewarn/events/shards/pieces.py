"""Parquet files as one long table, any rows of which can be read without the others."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from forewarn.base.parallel import parallel_map
from forewarn.events.formats.database import is_url
from forewarn.events.formats.files import is_parquet, joined
from forewarn.events.formats.parquet import Span, measured, read_parquet
from forewarn.events.options import ReadOptions
from forewarn.events.sources import Opened, Source, plain_files


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of the long table."""

    name: str
    spans: list[Span]
    of_many: bool
    start: int = 0  # in the long table

    @property
    def rows(self) -> int:
        return sum(span.rows or 0 for span in self.spans)

    def open(self, options: ReadOptions, notes: Callable[[int], dict[str, Any]]) -> Opened:
        """`notes` gives what all the files of one kind have settled."""
        opened = Opened(self.name, options)
        for kind, spans in groupby(self.spans, attrgetter("kind")):
            table = joined(list(map(read_parquet, spans)), self.name)
            opened.add(replace(table, of_many=self.of_many, notes=notes(kind)))
        return opened


@dataclass
class LongTable:
    """Files with the same columns lie together, as they do when read whole."""

    whole: Piece
    kinds: list[int]  # the rows of each set of columns
    columns: int  # of the widest file
    _starts: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self._starts = list(accumulate((span.rows or 0 for span in self.whole.spans), initial=0))

    @property
    def cells(self) -> int:
        return self.whole.rows * self.columns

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
        for origin, rows in zip(accumulate(self.kinds, initial=0), self.kinds, strict=False):
            count = -(-rows // most)
            cuts = [origin + rows * i // count for i in range(count + 1)]
            pieces += map(self.piece, cuts, cuts[1:])
        return pieces


def long_table(source: Source, options: ReadOptions) -> LongTable | None:
    """If the source is Parquet files with rows, which neither a recipe nor OMOP joins."""
    if not isinstance(source, str | os.PathLike) or is_url(source):
        return None
    place = Path(source)
    paths = plain_files(place, options)
    if not paths or not all(map(is_parquet, paths)):
        return None
    alike = defaultdict(list)
    for span, schema in parallel_map(
        measured, [Span(path.absolute(), str(path)) for path in paths]
    ):
        if span.rows:
            alike[tuple(schema.items())].append(span)
    if not alike:
        return None
    spans = [
        span._replace(kind=kind) for kind, group in enumerate(alike.values()) for span in group
    ]
    return LongTable(
        Piece(str(place), spans, paths != [place.expanduser()]),
        [sum(span.rows or 0 for span in group) for group in alike.values()],
        max(map(len, alike)),
    )
