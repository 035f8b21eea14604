"""Reading any source into the tidy table, to see what forewarn makes of it."""

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

import polars as pl

from forewarn.api.frames import in_callers_frames
from forewarn.base.errors import counted
from forewarn.base.files import sparing
from forewarn.events import ReadOptions, Source
from forewarn.events.shards import Sharded, open_events
from forewarn.events.summary import counts_of, summarize
from forewarn.events.write import write_parts


@dataclass(frozen=True)
class Converted:
    """Events that have been read, with an account of them. Those of a large file stay on disk."""

    shards: Sharded
    inputs: Sequence[Path] = ()  # the files, folders and globs that they were read from

    @property
    def table(self) -> pl.DataFrame:
        """The tidy table, which every other call accepts."""
        return pl.concat(self._tables())

    @cached_property
    def variables(self) -> pl.DataFrame:
        """Each variable's type, unit, rows, coverage of entities, range and commonest texts."""
        return summarize(
            self.shards.map(counts_of, "Summarising"), len(self.shards.outline.entities)
        )

    @property
    def skipped(self) -> dict[str, int]:
        """Rows left out, by reason."""
        return self.shards.outline.skipped

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tidy table, in the format that the extension names."""
        with sparing(self.inputs):
            write_parts(self._tables(), path)

    def _tables(self) -> Iterator[pl.DataFrame]:
        if whole := self.shards.in_memory:
            yield whole.to_frame()
            return
        schema = self.shards.outline.to_frame().schema  # one part alone may have whole times
        for part in self.shards.parts():
            yield part.to_frame().select(schema.names()).cast(schema)

    def __str__(self) -> str:
        events = self.shards.outline
        time, rows = events.rows["time"], int(self.variables["rows"].sum())
        sizes = (
            f"{counted(rows, 'row')}, {counted(len(events.entities), 'entity', 'entities')}, "
            f"{counted(len(events.variables), 'variable')}"
        )
        if not time.count():
            return f"{sizes}, with no times."
        first, last = events.restore(pl.Series([time.min(), time.max()]))
        return f"{sizes}, from {first} to {last} {events.clock.unit or ''}".rstrip() + "."


@in_callers_frames
def convert(source: Source, **reading: Unpack[ReadOptions]) -> Converted:
    """Read events as every other call does. See docs/reading.md for the sources and options."""
    with sparing() as inputs, ExitStack() as opened:
        converted = Converted(opened.enter_context(open_events(source, reading)), inputs)
        weakref.finalize(converted, opened.pop_all().close)  # which deletes any temporary files
        return converted
