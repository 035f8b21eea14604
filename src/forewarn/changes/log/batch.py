"""Whole entities' events as arrays, from which each one's history is cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from forewarn.base.kernel import kernel
from forewarn.changes.log.attributes import as_column
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import DAY, AttributeValues, History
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
    values: dict[str, pl.Series] = field(default_factory=dict)  # (rows,) `numbers` and `texts`
    seasons: dict[str, np.ndarray] = field(default_factory=dict)  # (days,) as in `History`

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
        values = {name: as_column(cells.gather(rows)) for name, cells in self.values.items()}
        none = AttributeValues(np.zeros(0))
        return History(
            self.entities[index], wall, kind, kinds, first_day, observed, columns, copies,
            values.get("numbers", none).values, values.get("texts", none), self.seasons,
        )  # fmt: skip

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
            values={name: cells[rows] for name, cells in self.values.items()},
            away={name: self.away[name] for name in names if name in self.away},
        )  # fmt: skip


def values_of(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """`HistoryBatch.values`, from the columns `value` and, if it is there, `text`."""
    text = pl.col("text") if "text" in rows.columns else None
    values = rows.select(numbers="value", texts=pl.when(pl.col("value").is_null()).then(text))
    return {cells.name: cells for cells in values if cells.count()}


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
