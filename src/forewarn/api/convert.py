"""Reading any source into the tidy table, to see what forewarn makes of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl

from forewarn.api.frames import in_callers_frames
from forewarn.base.errors import counted
from forewarn.base.files import sparing
from forewarn.events import Events, ReadOptions, Source, read_events, write_table
from forewarn.events.summary import summarize


@dataclass(frozen=True)
class Converted:
    """Events that have been read, with an account of them."""

    events: Events
    inputs: Sequence[Path] = ()  # the files, folders and globs that they were read from

    @property
    def table(self) -> pl.DataFrame:
        """The tidy table, which every other call accepts."""
        return self.events.to_frame()

    @property
    def variables(self) -> pl.DataFrame:
        """Each variable's type, unit, rows, coverage of entities, range and commonest texts."""
        return summarize(self.events)

    @property
    def skipped(self) -> dict[str, int]:
        """Rows left out, by reason."""
        return self.events.skipped

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tidy table, in the format that the extension names."""
        with sparing(self.inputs):
            write_table(self.table, path)

    def __str__(self) -> str:
        events, time = self.events, self.events.rows["time"]
        sizes = (
            f"{counted(len(time), 'row')}, {counted(len(events.entities), 'entity', 'entities')}, "
            f"{counted(len(events.variables), 'variable')}"
        )
        if not time.count():
            return f"{sizes}, with no times."
        first, last = events.restore(pl.Series([time.min(), time.max()]))
        return f"{sizes}, from {first} to {last} {events.clock.unit or ''}".rstrip() + "."


@in_callers_frames
def convert(source: Source, **reading: Unpack[ReadOptions]) -> Converted:
    """Read events as every other call does. See docs/reading.md for the sources and options."""
    with sparing() as inputs:
        return Converted(read_events(source, **reading), inputs)
