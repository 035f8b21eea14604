"""All of a source's events as shards, and the ways to work on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from forewarn.base.parallel import Result
from forewarn.base.progress import advance
from forewarn.base.workers import Workers
from forewarn.events.read import stacked
from forewarn.events.shards.shard import Held, Piecewise, Shard, rows_by_shard
from forewarn.events.table import Events


@dataclass(frozen=True)
class Sharded:
    """Each entity is in one shard. No result may depend on which."""

    outline: Events  # has the whole's clock, names, columns and extremes of time, not its rows
    shards: list[Shard]
    workers: Workers
    pieces: Sequence[Piecewise] = ()  # the rows in the order given, if each can be read alone

    @classmethod
    def whole(cls, events: Events) -> "Sharded":
        return cls(events, [Held(events)], Workers())

    @property
    def in_memory(self) -> Events | None:
        """All the events, if they are held here as one shard."""
        shard, *others = self.shards
        return shard.events if isinstance(shard, Held) and not others else None

    def parts(self) -> Iterator[Events]:
        """All the events, a part at a time, as nearly in the order given as their form allows."""
        parts: Sequence[Piecewise | Shard] = self.pieces or self.shards
        for done, part in enumerate(parts, 1):
            yield part.load()
            if len(parts) > 1:
                advance("Reading", done, len(parts))

    def map(
        self, work: Callable[..., Result], stage: str, *tables: pl.DataFrame | None
    ) -> Iterator[Result]:
        """Yield `work(events, *tables)` for each shard, with its entities' rows of the tables.

        Rows about an entity that has no events go with the first shard.
        """
        tasks = list(zip(self.shards, *map(self._split, tables), strict=True))
        return self.workers.map(partial(_on_shard, work), tasks, stage)

    def fold(self, finish: Callable[[Events], Result], stage: str) -> Result:
        """`finish` of all these events at once, in one worker."""
        return self.workers.fold(_load, self.shards, partial(_on_all, finish), stage)

    def of(self, names: pl.Series) -> "Sharded":
        """Only these entities. The outline is still that of all."""
        table = names.unique().to_frame("entity")
        shards: list[Shard] = [
            _Some(shard, wanted["entity"])
            for shard, wanted in zip(self.shards, self._split(table), strict=True)
            if wanted is not None and wanted.height
        ]
        return replace(self, shards=shards or [_Some(self.shards[0], names)], pieces=())

    def load(self) -> Events:
        return _together(list(self.workers.map(_load, self.shards, "Reading")))

    def _split(self, table: pl.DataFrame | None) -> list[pl.DataFrame | None]:
        if table is None or len(self.shards) == 1:
            return [table] * len(self.shards)
        homes = table.select("entity").join(self._homes, "entity", "left", maintain_order="left")
        shard = homes["shard"].fill_null(0).to_numpy()
        return [table[rows] for rows in rows_by_shard(shard, len(self.shards))]

    @cached_property
    def _homes(self) -> pl.DataFrame:
        return pl.concat(
            shard.entities.to_frame("entity").with_columns(shard=pl.lit(number, pl.UInt32))
            for number, shard in enumerate(self.shards)
        )


@dataclass(frozen=True)
class _Some:
    shard: Shard
    entities: pl.Series

    def load(self) -> Events:
        return self.shard.load().of(self.entities)


def _together(parts: list[Events]) -> Events:
    return replace(parts[0], rows=stacked([part.rows for part in parts]))


def _load(shard: Shard) -> Events:
    return shard.load()


def _on_shard(work: Callable[..., Result], task: tuple) -> Result:
    shard, *tables = task
    return work(shard.load(), *tables)


def _on_all(finish: Callable[[Events], Result], parts: list[Events]) -> Result:
    events = _together(parts)
    parts.clear()
    return finish(events)
