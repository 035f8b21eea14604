"""Whole entities' events as arrays, from which each one's history is cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from forewarn.changes.log.attributes import as_column
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import DAY, AttributeValues, History, by_first_appearance
from forewarn.changes.log.overlaps import original_rows

_PART_EVENTS, _PART_ENTITIES = 50_000, 64
_EMPTY = AttributeValues(np.zeros(0))


@dataclass(frozen=True)
class HistoryBatch:
    """Whole entities, with all that a worker needs to know about them."""

    entities: list[str]
    offsets: np.ndarray  # (entities + 1,) where each entity begins in `order`
    order: np.ndarray  # the rows that count, by entity and then as they were given
    wall: np.ndarray  # (rows,) ticks by the wall clock
    kind: np.ndarray  # (rows,) codes into `kinds`
    columns: dict[str, AttributeValues]  # (rows,) by attribute
    kinds: list[str]
    away: dict[str, list[range]]  # by entity: days since 1970 to leave out
    first_day: int
    running: np.ndarray  # (days,) False in an outage
    calendar: Calendar
    live: bool = True  # no day is judged by later ones
    happened: np.ndarray | None = None  # (rows,) ticks as written, if `wall` is of availability
    content: np.ndarray | None = None  # (rows,) a hash of the kind and the other cells, if any
    numbers: AttributeValues = _EMPTY  # (rows,) if any row has one
    texts: AttributeValues = _EMPTY  # likewise
    seasons: dict[str, np.ndarray] = field(default_factory=dict)  # (days,) as in `History`
    may_overlap: bool = True  # False if copied rows are already left out

    def __iter__(self) -> Iterator[History]:
        return map(self.history, range(len(self.entities)))

    def history(self, index: int) -> History:
        return self.history_and_rows(index)[0]

    def history_and_rows(self, index: int) -> tuple[History, np.ndarray]:
        """With the (events,) rows of the batch that it holds."""
        rows = self.order[self.offsets[index] : self.offsets[index + 1]].astype(np.intp)
        wall = self.wall[rows]
        if np.count_nonzero(wall[1:] < wall[:-1]):
            rows = rows[wall.argsort(kind="stable")]  # ties stay in the order given
            wall = self.wall[rows]
        end = self.first_day + len(self.running)
        within = slice(*wall.searchsorted((self.first_day * DAY, end * DAY)).tolist())
        rows, wall = rows[within], wall[within]
        first_day = int(wall[0]) // DAY if len(wall) else end
        observed = self.running[first_day - self.first_day :].copy()
        for days in self.away.get(self.entities[index], ()):
            observed[max(days.start - first_day, 0) : max(days.stop - first_day, 0)] = False
        kind = self.kind[rows].astype(np.int64)
        kept = self._originals(rows, wall, kind) if self.may_overlap else None
        copies = 0 if kept is None else len(rows) - int(np.count_nonzero(kept))
        if copies:
            rows, wall, kind = rows[kept], wall[kept], kind[kept]
        if np.count_nonzero(observed) < len(observed):
            seen = observed[wall // DAY - first_day]
            rows, wall, kind = rows[seen], wall[seen], kind[seen]
        kind, used = by_first_appearance(kind, len(self.kinds))
        history = History(
            self.entities[index], wall, kind, list(map(self.kinds.__getitem__, used)), first_day,
            observed, {name: each.of_rows(rows) for name, each in self.columns.items()}, copies,
            self.numbers.of_rows(rows).values, self.texts.of_rows(rows), self.seasons,
        )  # fmt: skip
        return history, rows

    def _originals(self, rows: np.ndarray, wall: np.ndarray, kind: np.ndarray) -> np.ndarray | None:
        happened = wall if self.happened is None else self.happened[rows]
        content = kind if self.content is None else self.content[rows]
        return original_rows(wall, happened, content, self.live)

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
        offsets = self.offsets[first : stop + 1]
        return replace(self, entities=self.entities[first:stop], offsets=offsets)


def values_of(rows: pl.DataFrame) -> tuple[AttributeValues, AttributeValues]:
    """A batch's `numbers` and `texts`, from the columns `value` and, if it is there, `text`."""
    text = pl.col("text") if "text" in rows.columns and rows["text"].count() else None
    values = rows.select("value", text=pl.when(pl.col("value").is_null()).then(text))
    numbers, texts = (as_column(cells) if cells.count() else _EMPTY for cells in values)
    return numbers, texts
