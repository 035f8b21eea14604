"""Whole entities' events as arrays, from which each one's history is cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from forewarn.base.kernel import kernel
from forewarn.changes.log.attributes import as_column
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.overlaps import original_rows

_PART_EVENTS, _PART_ENTITIES = 250_000, 64


@dataclass(frozen=True)
class HistoryBatch:
    """Whole entities, with all that a worker needs to know about them."""

    entities: list[str]
    offsets: np.ndarray  # (entities + 1,) where each entity's rows begin
    wall: np.ndarray  # (rows,) ticks by the wall clock, in any order within an entity
    kind: np.ndarray  # (rows,) codes into `kinds`
    columns: dict[str, pl.Series]  # (rows,) each attribute's numbers or text
    kinds: list[str]
    away: dict[str, list[range]]  # by entity: days since 1970 to leave out
    first_day: int
    running: np.ndarray  # (days,) False in an outage
    calendar: Calendar
    live: bool = True  # no day is judged by later ones
    happened: np.ndarray | None = None  # (rows,) ticks as written, if `wall` is of availability
    content: np.ndarray | None = None  # (rows,) a hash of the kind and the other cells, if any

    def __iter__(self) -> Iterator[History]:
        return map(self.history, range(len(self.entities)))

    def history(self, index: int) -> History:
        rows = np.arange(self.offsets[index], self.offsets[index + 1])
        wall = self.wall[self.offsets[index] : self.offsets[index + 1]]
        if (wall[1:] < wall[:-1]).any():
            rows = rows[wall.argsort(kind="stable")]  # ties stay in the order given
            wall = self.wall[rows]
        end = self.first_day + len(self.running)
        first, stop = wall.searchsorted([self.first_day * DAY, end * DAY])
        rows, wall = rows[first:stop], wall[first:stop]
        first_day = int(wall[0] // DAY) if len(wall) else end
        observed = self.running[first_day - self.first_day :].copy()
        for days in self.away.get(self.entities[index], ()):
            observed[max(days.start - first_day, 0) : max(days.stop - first_day, 0)] = False
        happened = wall if self.happened is None else self.happened[rows]
        content = (self.kind if self.content is None else self.content)[rows]
        original = original_rows(wall, happened, content, self.live)
        rows, wall = rows[original], wall[original]
        copies = len(content) - len(rows)
        if not observed.all():
            seen = observed[wall // DAY - first_day]
            rows, wall = rows[seen], wall[seen]
        kind, order = by_first_appearance(self.kind[rows], len(self.kinds))
        kinds = [self.kinds[code] for code in order.tolist()]
        columns = {name: as_column(cells.gather(rows)) for name, cells in self.columns.items()}
        entity = self.entities[index]
        return History(entity, wall, kind, kinds, first_day, observed, columns, copies)

    def parts(self, chosen: Iterable[int]) -> list["HistoryBatch"]:
        """The entities with these indices, in runs that are each a short task for a thread."""
        offsets, parts = self.offsets, []
        first = stop = 0
        for index in chosen:
            full = offsets[stop] - offsets[first] >= _PART_EVENTS or stop - first >= _PART_ENTITIES
            if full or index != stop:
                parts.append(self._part(first, stop))
                first = index
            stop = index + 1
        return [part for part in [*parts, self._part(first, stop)] if part.entities]

    def _part(self, first: int, stop: int) -> "HistoryBatch":
        rows, names = slice(self.offsets[first], self.offsets[stop]), self.entities[first:stop]
        return replace(
            self, entities=names, offsets=self.offsets[first : stop + 1] - rows.start,
            wall=self.wall[rows], kind=self.kind[rows],
            happened=None if self.happened is None else self.happened[rows],
            content=None if self.content is None else self.content[rows],
            columns={name: cells[rows] for name, cells in self.columns.items()},
            away={name: self.away[name] for name in names if name in self.away},
        )  # fmt: skip


@kernel
def by_first_appearance(codes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Renumber (rows,) codes below `width` as they appear. Also give each new code's old one."""
    new, old = np.zeros(width, np.int64), np.empty(min(width, len(codes)), np.int64)
    renumbered, seen = np.empty(len(codes), np.int64), 0
    for row in range(len(codes)):
        if not new[codes[row]]:
            old[seen] = codes[row]
            seen += 1
            new[codes[row]] = seen
        renumbered[row] = new[codes[row]] - 1
    return renumbered, old[:seen]
