"""A recipe's tables. Once one proves large, all are kept on disk as they are mapped."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from forewarn.base.files import replacing
from forewarn.events.formats.chunks import CELL_BYTES, as_dtype, shared_dtype
from forewarn.events.formats.database import SqlSource
from forewarn.events.options import ReadOptions
from forewarn.events.raw import RawTable
from forewarn.events.shards.pieces import LongTable, Piece, Span, Streaming, large_files

_PLACE = "\0place"  # the column that holds `RawTable.kept`


class Spooled(NamedTuple):
    """One mapped chunk, as a Parquet file."""

    path: Path
    blank: RawTable  # without its rows
    rows: int
    row_cells: int
    schema: pl.Schema

    @property
    def name(self) -> str:
        return self.blank.name

    def read(self, start: int, rows: int) -> RawTable:
        scan = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        frame = scan.slice(start, rows).collect()
        columns = [as_dtype(frame[name], dtype) for name, dtype in self.schema.items()]
        return replace(self.blank, frame=pl.DataFrame(columns), kept=frame[_PLACE])


@dataclass
class DiskSpool:
    """The `Spool` of `recipes/mapping.py`."""

    streaming: Streaming
    chunk_cells: int
    _is_large: bool = False
    _sections: int = 0
    _held: list[tuple[int, RawTable, ReadOptions]] = field(default_factory=list)
    # By section and columns: the options to read them with, and their chunks.
    _kinds: dict[tuple, tuple[ReadOptions, list[Spooled]]] = field(default_factory=dict)

    def of_query(self, database: SqlSource, sql: str, name: str) -> Iterator[RawTable]:
        for number, table in enumerate(database.chunks(sql, name, self.chunk_cells)):
            self._is_large |= number > 0
            yield table

    def of_files(
        self, paths: list[Path], wanted: Collection[str], options: ReadOptions
    ) -> Iterator[RawTable] | None:
        if not (kinds := large_files(paths, wanted, options, self.streaming)):
            return None
        self._is_large = True
        return (
            file.read(start, min(step, file.rows - start))
            for files in kinds
            for file in files
            for step in [max(self.chunk_cells // file.row_cells, 1)]
            for start in range(0, file.rows, step)
        )

    def keep(self, section: Iterable[tuple[RawTable, ReadOptions]]) -> None:
        self._sections += 1
        for table, options in section:
            self._held.append((self._sections, table, options))
            while self._is_large and self._held:
                self._write(*self._held.pop(0))

    def release(self) -> list[tuple[RawTable, ReadOptions]]:
        """The tables, if none was large. Of those on disk, it gives only the columns."""
        tables = [(table, options) for _, table, options in self._held]
        self._held.clear()
        return tables + [(chunks[0].blank, options) for options, chunks in self._kinds.values()]

    def long_table(self, name: str) -> LongTable | None:
        spans = []
        for kind, (options, chunks) in enumerate(self._kinds.values()):
            dtypes = defaultdict(list)
            for column, dtype in (item for chunk in chunks for item in chunk.schema.items()):
                dtypes[column].append(dtype)
            schema = pl.Schema({column: shared_dtype(each) for column, each in dtypes.items()})
            spans += [
                Span(chunk._replace(schema=schema), 0, chunk.rows, kind, options)
                for chunk in chunks
                if chunk.rows
            ]
        return LongTable(Piece(name, spans, of_many=False)) if spans else None

    def _write(self, section: int, table: RawTable, options: ReadOptions) -> None:
        frame, path = table.frame, self.streaming.new_file()
        places = table.slice(0, frame.height).kept
        with replacing(path) as draft:
            frame.with_columns(pl.Series(_PLACE, places)).write_parquet(draft, compression="lz4")
        cells = frame.width + int(frame.estimated_size()) // max(frame.height, 1) // CELL_BYTES
        blank = replace(table, frame=frame.clear(), kept=None)
        _, chunks = self._kinds.setdefault((section, *frame.columns), (options, []))
        chunks.append(Spooled(path, blank, frame.height, cells, frame.schema))
