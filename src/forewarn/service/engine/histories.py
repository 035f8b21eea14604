"""An entity's history from the store, at a cost that does not grow with its number of rows.

Closed days are summed up once, in spans of many rows, and again if a late row lands among them.
Only the days since the last span are read row by row.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS
from forewarn.changes.log.batch import HistoryBatch, values_of
from forewarn.changes.log.builder import uncorrected
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.condensed import CondensedHistory, DaySummaries
from forewarn.changes.log.history import DAY, History
from forewarn.changes.log.overlaps import ODDS, no_evidence, original_rows
from forewarn.events import known_at
from forewarn.service import store
from forewarn.service.store import history as stored_history
from forewarn.service.store.history import Span

_SPAN_ROWS = 20_000  # a span ends with the day that brings it to so many


@dataclass(frozen=True)
class FeedDays:
    """The feed's whole days, from `first` to yesterday."""

    database: store.Database
    calendar: Calendar
    first: int
    running: np.ndarray  # (days,) bool: False in an outage
    seasons: dict[str, np.ndarray] = field(default_factory=dict)  # as in `HistoryBatch`

    @property
    def today(self) -> int:
        return self.first + len(self.running)


def history_of(
    db: store.Connection, entity: store.Row, days: FeedDays, since: int | None = None,
    away: Sequence[range] = (), in_full: Sequence[range] = (),
) -> History:  # fmt: skip
    """The entity's events on whole days from the day `since`, without the days `away`.

    That of a busy entity is condensed, except on the days `in_full`.
    """
    reader, parts = _Reader(db, entity["id"], days), list[DaySummaries]()
    for span in reader.spans() if entity["events"] >= _SPAN_ROWS else ():
        part = span.summaries
        if any(each.start < span.stop_day and span.first_day < each.stop for each in in_full):
            part = part._replace(events=_originals(reader.last_rows()))
        parts.append(part)
    events, summaries = _originals(reader.read(days.today)[0]), None
    if parts:
        parts.append(DaySummaries.of(events)._replace(events=events))
        summaries = DaySummaries._make(map(pl.concat, zip(*parts, strict=True)))
        events = summaries.events
    first, ids = (
        max(days.first, days.first if since is None else since),
        events["variable"].unique(),
    )
    kind = events["variable"].replace_strict(ids, np.arange(len(ids), dtype=np.int32))
    numbers, texts = values_of(events)
    batch = HistoryBatch(
        [entity["name"]], np.array([0, len(events)]), np.arange(len(events), dtype=np.uint32),
        events["wall"].to_numpy(), kind.to_numpy(), {},
        store.events.variable_names(db, ids.to_list()), {entity["name"]: list(away)}, first,
        days.running[first - days.first :], days.calendar, numbers=numbers, texts=texts,
        seasons=days.seasons, may_overlap=False,
    )  # fmt: skip
    history, rows = batch.history_and_rows(0)
    if summaries is None:
        return history
    return CondensedHistory(**vars(history), summaries=summaries, rows_used=rows)


class _Reader:
    """Goes through one entity's days in order, since its earlier rows tell which are copies."""

    def __init__(self, db: store.Connection, entity: int, days: FeedDays) -> None:
        self.db, self.entity, self.days = db, entity, days
        self._overlaps = no_evidence()
        self._last: Span | None = None
        self._last_rows: pl.DataFrame | None = None

    def spans(self) -> Iterator[Span]:
        """Those that are missing or out of date are made, and kept."""
        kept, days = stored_history.spans(self.db, self.entity), self.days
        first = rows = before = 0
        for day, count in stored_history.rows_by_day(
            self.db, self.entity, range(days.first, days.today)
        ):
            first, rows, span = first if rows else day, rows + count, kept.get(day + 1)
            if not span and rows < _SPAN_ROWS:
                continue
            if span and span[:3] == (first, day + 1, rows) and span.stored_before in (None, before):
                self._last_rows = None
            else:
                span = self._made(first, day + 1, rows, before)
            self._overlaps[:, ODDS] = 0
            self._overlaps += span.overlaps
            self._last, rows, before = span, 0, before + rows
            yield span

    def last_rows(self) -> pl.DataFrame:
        """Of the latest span."""
        assert self._last
        if self._last_rows is None:
            self._last_rows = stored_history.rows_of(self.db, self.entity, self._last)
        return self._last_rows

    def read(self, stop: int, overlaps: np.ndarray | None = None) -> tuple[pl.DataFrame, bool]:
        """The rows from the latest span up to this day, each `original` or not, and if some repeat.

        The evidence of `overlaps`, if it is given, is brought up to that day.
        """
        first = self._last.stop_day if self._last else self.days.first
        rows = context = _rows(self.db, self.entity, range(first, stop), self.days.calendar)
        if self._last and len(rows):
            last_day = self.last_rows().filter(pl.col("wall") >= (first - 1) * DAY)
            context = pl.concat([last_day.drop("original"), rows])
            overlaps = self._overlaps.copy() if overlaps is None else overlaps
        content = context.drop("wall", "delay").hash_rows().reinterpret(signed=True)
        wall = context["wall"].to_numpy(writable=True)
        happened = wall - context["delay"].to_numpy() if context["delay"].max() else wall
        kept = original_rows(wall, happened, content.to_numpy(writable=True), True, overlaps, first)
        original = True if kept is None else kept[len(context) - len(rows) :]
        return rows.with_columns(original=pl.lit(original)), kept is not None

    def _made(self, first: int, stop: int, stored: int, before: int) -> Span:
        overlaps = self._overlaps.copy()
        rows, repeats = self.read(stop, overlaps)
        added = overlaps - self._overlaps
        added[:, ODDS] = overlaps[:, ODDS]
        summaries = DaySummaries.of(_originals(rows))
        span = Span(first, stop, stored, before if repeats else None, added.tolist(), summaries)
        stored_history.keep(self.days.database, self.entity, span, rows)
        self._last_rows = rows
        return span


def _rows(db: store.Connection, entity: int, days: range, calendar: Calendar) -> pl.DataFrame:
    """As a live search of a file takes them: in order of `wall`, when they became known."""
    ticks_a_day = DAY / calendar.seconds
    first, stop = (ceil((day - calendar.origin) * ticks_a_day) for day in (days.start, days.stop))
    rows = stored_history.rows_known(db, entity, range(first, stop), ceil(ticks_a_day))
    wall, happened = (
        calendar.scaled(ticks + pl.col("utc_offset") * TICKS)
        for ticks in (known_at(rows), pl.col("time"))
    )
    if rows["available"].count():
        rows = uncorrected(rows, [pl.col("variable"), wall // DAY])
    if rows["attributes"].count():
        written = rows["attributes"].drop_nulls().unique()
        rows = rows.with_columns(pl.col("attributes").replace(written, list(map(_cells, written))))
    return rows.select(
        "variable", "value", "text", "end", "attributes", wall=wall, delay=wall - happened
    ).sort("wall", maintain_order=True)


def _cells(attributes: str) -> str:
    """The same text for the same cells, whichever other columns their batch had."""
    cells = json.loads(attributes, parse_float=lambda text: text.removesuffix(".0"), parse_int=str)
    return str(sorted((name, cell) for name, cell in cells.items() if cell is not None))


def _originals(rows: pl.DataFrame) -> pl.DataFrame:
    """As in `DaySummaries.events`."""
    rows = rows.filter("original")
    return rows.select("wall", "variable", "value", "text").with_columns(count=pl.lit(1.0))
