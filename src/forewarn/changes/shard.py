"""Whole entities' events as arrays, from which each one's history is cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from forewarn.base.kernel import kernel
from forewarn.changes.attributes import as_column
from forewarn.changes.calendar import Calendar
from forewarn.changes.history import DAY, History
from forewarn.changes.overlaps import original_rows

_PART_EVENTS, _PART_ENTITIES = 250_000, 64


@dataclass(frozen=True)
class Shard:
    """Whole entities, with all that a worker needs to know about them."""

    entities: list[str]
    offsets: np.ndarray  # where each entity's rows begin, and the last ones end
    wall: np.ndarray
    kind: np.ndarray  # codes into `kinds`
    columns: dict[str, pl.Series]  # numbers or text
    kinds: list[str]
    away: dict[str, list[range]]
    first_day: int
    running: np.ndarray  # from the first day to the last whole one: False in an outage
    calendar: Calendar
    live: bool = True  # no day is judged by later ones
    happened: np.ndarray | None = None  # where `wall` is when the rows became available
    content: np.ndarray | None = None  # a hash of the kind and other cells, where there are any

    def __iter__(self) -> Iterator[History]:
        return map(self.history, range(len(self.entities)))

    def history(self, index: int) -> History:
        rows = np.arange(self.offsets[index], self.offsets[index + 1])
        wall = self.wall[self.offsets[index] : self.offsets[index + 1]]
        if (wall[1:] < wall[:-1]).any():
            rows = rows[wall.argsort(kind="stable")]  # ties stay in the order given
            wall = self.wall[rows]
        inside = wall.searchsorted(np.array([0, len(self.running)]) * DAY + self.first_day * DAY)
        rows, wall = rows[inside[0] :], wall[inside[0] :]
        first_day = int(wall[0] // DAY) if len(wall) else self.first_day + len(self.running)
        observed = self.running[first_day - self.first_day :].copy()
        for days in self.away.get(self.entities[index], ()):
            observed[max(days.start - first_day, 0) : max(days.stop - first_day, 0)] = False
        rows, wall = rows[: inside[1] - inside[0]], wall[: inside[1] - inside[0]]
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

    def parts(self, chosen: Iterable[int]) -> list["Shard"]:
        """Runs of these entities, each a short task."""
        offsets, parts = self.offsets, []
        first = stop = 0
        for index in chosen:
            full = offsets[stop] - offsets[first] >= _PART_EVENTS or stop - first >= _PART_ENTITIES
            if full or index != stop:
                parts.append(self._part(first, stop))
                first = index
            stop = index + 1
        return [part for part in [*parts, self._part(first, stop)] if part.entities]

    def _part(self, first: int, stop: int) -> "Shard":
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
    """The codes renumbered in the order in which they appear, and the old code of each new one."""
    new, old = np.zeros(width, np.int64), np.empty(min(width, len(codes)), np.int64)
    renumbered, seen = np.empty(len(codes), np.int64), 0
    for row in range(len(codes)):
        if not new[codes[row]]:
            old[seen] = codes[row]
            seen += 1
            new[codes[row]] = seen
        renumbered[row] = new[codes[row]] - 1
    return renumbered, old[:seen]
