"""One shard: a picklable description of some whole entities, from which a worker loads them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from forewarn.base.progress import holding_notes
from forewarn.events.derived import Derivation, derive
from forewarn.events.options import ReadOptions
from forewarn.events.parsing.names import names_of
from forewarn.events.read import read_events, tidied
from forewarn.events.shards.first_pass import PieceSettings
from forewarn.events.shards.pieces import Piece
from forewarn.events.table import Events
from forewarn.events.tidying.screening import screened


class Shard(Protocol):
    @property
    def entities(self) -> pl.Series: ...

    def load(self) -> Events: ...


@dataclass(frozen=True)
class Held:
    """Events that are in memory already."""

    events: Events

    @property
    def entities(self) -> pl.Series:
        return self.events.entities

    def load(self) -> Events:
        return self.events


@dataclass(frozen=True)
class Unsplit:
    """All of a source that cannot be read in parts."""

    path: Path
    options: ReadOptions
    entities: pl.Series

    def load(self) -> Events:
        with holding_notes():
            return read_events(self.path, **self.options)


@dataclass(frozen=True)
class InPlace:
    """Entities whose rows all lie in one piece of the files."""

    piece: Piece
    settings: PieceSettings
    blank: Events  # the whole's columns and clock, with no rows
    entities: pl.Series

    def load(self) -> Events:
        rows = rows_of(self.piece, self.settings, self.blank)
        if not names_of(rows["entity"]).equals(self.entities):
            rows = rows.with_columns(recoded(rows["entity"], pl.Enum(self.entities)))
            rows = rows.drop_nulls("entity")  # rows of the next or previous shard
        return replace(self.blank, rows=rows)


@dataclass(frozen=True)
class Piecewise:
    """The rows of one piece of the files. It is no shard, since its entities may have others."""

    piece: Piece
    settings: PieceSettings
    blank: Events

    def load(self) -> Events:
        return replace(self.blank, rows=rows_of(self.piece, self.settings, self.blank))


@dataclass(frozen=True)
class Deriving:
    """A shard with its derived variables, which take all of an entity's rows."""

    shard: Shard
    derivations: list[Derivation]

    @property
    def entities(self) -> pl.Series:
        return self.shard.entities

    def load(self) -> Events:
        return derive(self.shard.load(), self.derivations)


def rows_of(piece: Piece, settings: PieceSettings, blank: Events) -> pl.DataFrame:
    """A piece's usable rows, with the columns and variables of the whole."""
    with holding_notes():  # the first pass has given the warnings
        opened = piece.open(settings.options, settings.notes)
        rows = screened(tidied(opened, settings.clock), settings.options, opened.skipped, {})
    schema = blank.rows.schema
    rows = rows.with_columns(recoded(rows["variable"], schema["variable"]))
    absent = {name: pl.lit(0 if name == "offset" else None) for name in schema if name not in rows}
    kinds = {name: kind for name, kind in schema.items() if name != "entity"}
    return rows.with_columns(**absent).select(list(schema)).cast(pl.Schema(kinds))


def recoded(column: pl.Series, names: pl.DataType) -> pl.Series:
    """An Enum column on other names. A name that they lack becomes null."""
    if column.dtype == names:
        return column
    codes = names_of(column).cast(names, strict=False)
    return codes.gather(column.to_physical()).alias(column.name)


def rows_by_shard(shard: np.ndarray, shards: int) -> list[np.ndarray]:
    """The numbers of each shard's rows, in order, given the `shard` of each row."""
    stops = np.bincount(shard, minlength=shards).cumsum()
    return np.split(np.argsort(shard, kind="stable"), stops[:-1])
