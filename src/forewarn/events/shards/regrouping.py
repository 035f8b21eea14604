"""Rows whose entities are mixed together, as in a log kept by time, regrouped on disk."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from forewarn.base.errors import LimitError
from forewarn.base.files import replacing
from forewarn.base.workers import Workers
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.names import names_of
from forewarn.events.parsing.units import UNIT
from forewarn.events.raw import data_error
from forewarn.events.shards.first_pass import PieceSettings
from forewarn.events.shards.pieces import Piece
from forewarn.events.shards.shard import rows_by_shard, rows_of
from forewarn.events.table import Events
from forewarn.events.tidying.variables import PAIR
from forewarn.events.tidying.wide import once

MOST_PIECES = 2_000  # each shard takes a block from each, so the work grows as their square


@dataclass(frozen=True)
class Regrouped:
    """Entities that have a block in each piece's file."""

    folder: Path
    blocks: np.ndarray  # by piece: the first byte, and the one past the last
    blank: Events
    entities: pl.Series
    fixed: Collection[str]  # the columns of wide tables that hold fixed facts

    def load(self) -> Events:
        schema = pl.Schema({**self.blank.rows.schema, "entity": pl.Enum(self.entities)})
        parts = [_portable(self.blank.rows)]
        for number, (start, stop) in enumerate(self.blocks.tolist()):
            if stop > start:
                with (self.folder / str(number)).open("rb") as file:
                    file.seek(start)
                    parts.append(pl.read_ipc(file.read(stop - start)))
        rows = pl.concat(parts, rechunk=True).with_columns(
            pl.col("entity").cast(schema["entity"]), pl.col("variable").cat.to(schema["variable"])
        )
        return replace(self.blank, rows=self._without_repeats(rows))

    def _without_repeats(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep each fixed fact once, since every piece of a wide table repeats it."""
        if not (fixed := set(map(folded, self.fixed))):
            return rows
        names = self.blank.variables
        columns = names.str.replace(UNIT, "").str.strip_suffix(PAIR[0]).str.strip_suffix(PAIR[1])
        for name, column in zip(names, columns, strict=True):
            if fixed.isdisjoint((folded(name), folded(column))):
                continue
            fact = (pl.col("variable") == name) & pl.col("time").is_null()
            rows = pl.concat([rows.filter(~fact), once(rows.filter(fact), name, self.blank.source)])
        return rows


def regroup(
    pieces: list[Piece], settings: PieceSettings, blank: Events, groups: list[pl.Series],
    fixed: Collection[str], folder: Path, on: Workers,
) -> list[Regrouped]:  # fmt: skip
    """One shard for each group of names. The groups follow one another in sorted order."""
    if len(pieces) > MOST_PIECES:
        raise LimitError(
            f"{blank.source} has too many rows to regroup, and its entities' rows are mixed "
            "together. Export it sorted or partitioned by entity.", limit=MOST_PIECES,
        )  # fmt: skip
    firsts = pl.concat([names.head(1) for names in groups])
    write = partial(_write_blocks, settings, blank, firsts)
    tasks = [(piece, folder / str(number)) for number, piece in enumerate(pieces)]
    offsets = np.array(list(on.map(write, tasks, "Regrouping by entity")))
    return [
        Regrouped(folder, offsets[:, number : number + 2].copy(), blank, names, fixed)
        for number, names in enumerate(groups)
    ]


def _write_blocks(
    settings: PieceSettings, blank: Events, firsts: pl.Series, task: tuple[Piece, Path]
) -> list[int]:
    """Write a piece's rows shard by shard, and give the offsets between the blocks."""
    piece, path = task
    if not path.parent.is_dir():
        raise data_error(
            blank.source,
            f"must be regrouped by entity, and a worker cannot see {path.parent}. "
            "Set TMPDIR to a folder that all workers share, or sort the rows by entity.",
        )
    rows = rows_of(piece, settings, blank)
    homes = firsts.search_sorted(names_of(rows["entity"]), "right") - 1
    shard = homes.gather(rows["entity"].to_physical()).to_numpy().astype(np.uint16)
    offsets = [0]
    with replacing(path) as draft, draft.open("wb") as file:
        for block in rows_by_shard(shard, len(firsts)):
            if len(block):
                file.write(_portable(rows[block]).write_ipc(None, compression="lz4").getbuffer())
            offsets.append(file.tell())
    return offsets


def _portable(rows: pl.DataFrame) -> pl.DataFrame:
    """Without Enums, whose names every block would repeat."""
    return rows.with_columns(pl.col("entity").cast(pl.String), pl.col("variable").to_physical())
