"""A first pass over a large table: check every row, and settle what only all of them can show."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import Clock
from forewarn.base.progress import Note, holding_notes, tell
from forewarn.base.workers import Workers
from forewarn.events.options import ReadOptions, remembering, setting, to_remember
from forewarn.events.parsing.clocks import clock_facts
from forewarn.events.parsing.columns import with_roles
from forewarn.events.parsing.names import names_of
from forewarn.events.parsing.numbers import Examples, examples_seen
from forewarn.events.raw import AmbiguityError
from forewarn.events.read import stacked, tidied, validated
from forewarn.events.shards.pieces import Piece
from forewarn.events.shards.representatives import Outline, representatives
from forewarn.events.sources import Opened
from forewarn.events.tidying.entities import (
    NameFacts,
    NameRepairs,
    entities_of,
    file_entities,
    name_facts,
    repairs_for,
)
from forewarn.events.tidying.midnights import dated_variables, hides_midnights, hour_counts, summed
from forewarn.events.tidying.rows import TidyRows
from forewarn.events.tidying.variables import respelled, with_aliases

_SLACK = 200_000  # rows of summaries that may wait before they are merged


@dataclass(frozen=True)
class PieceSettings:
    """How to read any piece so that its rows come out as they would in the whole table."""

    options: ReadOptions
    clock: Clock | None = None
    repairs: dict[int, NameRepairs] = field(default_factory=dict)  # by `Span.kind`
    marks: dict[int, Examples] = field(default_factory=dict)  # likewise, if one decimal mark
    texts: Sequence[str] = ()  # attributes that are not all numbers

    def notes(self, kind: int) -> dict[str, Any]:
        marks = {"marks": set(self.marks[kind])} if kind in self.marks else {}
        return {"repairs": self.repairs.get(kind, NameRepairs()), "texts": self.texts, **marks}

    def remembering(self, learned: dict[str, Any]) -> "PieceSettings":
        return replace(self, options=remembering(self.options, learned))


class FirstPass(NamedTuple):
    outline: Outline
    settings: PieceSettings
    places: pl.DataFrame  # by entity, in order: its `first` and `last` row, and how many `rows`


class _PieceSummary(NamedTuple):
    sample: TidyRows  # its representative rows
    places: pl.DataFrame
    learned: dict[str, Any]
    kind: int
    marks: Examples
    names: list[NameFacts]  # of the entities, if they are text
    notes: list[Note]
    hours: list[pl.DataFrame]  # `hour_counts`, where times are timestamps


class _AmbiguousPiece(NamedTuple):
    """A piece that cannot be read alone. Its numbers may still show the decimal mark."""

    error: AmbiguityError
    kind: int
    marks: Examples


@dataclass
class _Totals:
    """What the pieces have shown so far, in memory that grows with the entities alone."""

    samples: list[TidyRows] = field(default_factory=list)
    places: list[pl.DataFrame] = field(default_factory=list)
    learned: dict[str, Any] = field(default_factory=dict)
    clocks: dict[Clock, None] = field(default_factory=dict)
    orders: set[str] = field(default_factory=set)  # of day and month
    marks: dict[int, Examples] = field(default_factory=dict)
    names: dict[int, list[NameFacts]] = field(default_factory=dict)
    notes: dict[Note, None] = field(default_factory=dict)
    hours: list[pl.DataFrame] = field(default_factory=list)
    ambiguities: list[AmbiguityError] = field(default_factory=list)
    wide: int = 0  # pieces that are clearly wide tables
    _waiting: int = 0

    def add(self, summary: _PieceSummary | _AmbiguousPiece) -> None:
        self.marks.setdefault(summary.kind, set()).update(summary.marks)
        if isinstance(summary, _AmbiguousPiece):
            self.ambiguities.append(summary.error)
            return
        self.samples.append(summary.sample)
        self.places.append(summary.places)
        self.learned = summary.learned | self.learned
        if summary.sample.rows["time"].count():
            self.clocks[summary.sample.clock] = None
        self.orders |= {summary.learned.get("time_format", "")} - {""}
        self.names.setdefault(summary.kind, []).extend(summary.names)
        self.notes |= dict.fromkeys(summary.notes)
        self.hours += summary.hours
        self.wide += "wide" in summary.learned
        self._waiting += summary.places.height + summary.sample.rows.height
        if self._waiting > self.places[0].height + self.samples[0].rows.height + _SLACK:
            self.merge()

    @property
    def clock(self) -> Clock:
        clocks = [*self.clocks, self.samples[0].clock]
        return next((clock for clock in clocks if clock.timezone or clock.unit), clocks[0])

    def merge(self) -> None:
        rows = representatives(stacked([sample.rows for sample in self.samples]), self.clock)
        self.samples = [TidyRows(rows, self.clock, all(sample.has_text for sample in self.samples))]
        self.places = [_merged(self.places)]
        self.hours = self.hours and [summed(self.hours)]
        self._waiting = 0


def first_pass(whole: Piece, pieces: list[Piece], opened: Opened, on: Workers) -> FirstPass:
    """`opened` has no tables. It holds the options, and what a recipe has found."""
    options = opened.options
    first = PieceSettings(options)
    totals = _totals(pieces, first, on)
    settings = _settled(first, totals)
    at_odds = totals.ambiguities or len(totals.clocks) > 1 or len(totals.orders) > 1
    if at_odds or any(map(any, settings.repairs.values())):
        totals = _totals(pieces, settings, on)
    if totals.ambiguities:
        raise totals.ambiguities[0]
    if totals.learned.get("entity_from_file") and whole.spans[0].options is None:
        file_entities((span.file.name for span in whole.spans), whole.name)
    tell(totals.notes)

    [tidy], places = totals.samples, totals.places[0]
    opened.learned |= totals.learned | clock_facts(tidy.clock)
    in_utc = hides_midnights(tidy.clock, tidy.rows, options)
    opened.learned["dated"] = dated_variables(totals.hours, options, in_utc)
    outline = Outline.from_sample(validated(tidy, opened), places["entity"])
    known = setting(options, "variables", [])
    with holding_notes():
        spelled = respelled(with_aliases(tidy.rows, options), options, opened.learned)
    spellings = [*known, *names_of(spelled["variable"])]
    texts = [name for name, kind in outline.rows.schema.items() if kind == pl.String]
    settings = replace(settings, texts=texts)
    learned = to_remember(options, opened.learned | {"variables": spellings})["remembered"]
    return FirstPass(outline, settings.remembering(learned), places)


def _totals(pieces: list[Piece], settings: PieceSettings, on: Workers) -> _Totals:
    totals = _Totals()
    for summary in on.map(partial(_summarize, settings), pieces, "Checking rows"):
        totals.add(summary)
    if not totals.samples:
        raise totals.ambiguities[0]
    totals.merge()
    return totals


def _settled(settings: PieceSettings, totals: _Totals) -> PieceSettings:
    repairs = {kind: repairs_for(names) for kind, names in totals.names.items() if names}
    marks = {kind: shown for kind, shown in totals.marks.items() if len(dict(shown)) == 1}
    learned = totals.learned | clock_facts(totals.clock)
    # A few pieces of a long table may look wide by chance.
    if totals.wide <= len(totals.ambiguities):
        learned.pop("wide", None)
    return PieceSettings(settings.options, totals.clock, repairs, marks).remembering(learned)


def _summarize(settings: PieceSettings, piece: Piece) -> _PieceSummary | _AmbiguousPiece:
    with holding_notes() as notes:
        opened = piece.open(settings.options, settings.notes)
        [(table, options)] = opened.tables
        try:
            tidy = tidied(opened, settings.clock)
        except AmbiguityError as error:
            return _AmbiguousPiece(error, piece.spans[0].kind, examples_seen(table))
        roles = with_roles(table, ["entity"], options)
        # A wide table's rows are no longer as they lie in the file.
        wide = opened.learned.get("wide")
        entity = entities_of(table, roles, options) if wide else tidy.rows["entity"]
    marks = examples_seen(table)
    by_text = bool(roles) and not table.frame[roles["entity"]].dtype.is_numeric()
    few = tidy._replace(rows=representatives(tidy.rows, tidy.clock))
    places = _places(entity, piece.start)
    names = [name_facts(places["entity"])] if by_text else []
    hours = [hour_counts(tidy.rows)] if tidy.clock.kind == "timestamp" else []
    return _PieceSummary(
        few, places, opened.learned, piece.spans[0].kind, marks, names, notes, hours
    )


def _places(entity: pl.Series, start: int) -> pl.DataFrame:
    runs = entity.to_physical().rle().struct.unnest().cast({"len": pl.Int64})
    stop = pl.col("len").cum_sum() + start
    runs = runs.select(entity="value", first=stop - pl.col("len"), last=stop - 1, rows="len")
    places = _merged([runs.drop_nulls()])
    return places.with_columns(entity=names_of(entity).gather(places["entity"]))


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """One row an entity, in order. It empties `parts`, so as to hold a column twice at most.

    Grouping by hashes would take five times the memory, and most files need no sorting.
    """
    columns = pl.concat(parts).to_dict()
    parts.clear()
    if not columns["entity"].is_sorted():
        order = columns["entity"].arg_sort()
        for name in columns:
            columns[name] = columns[name].gather(order)
    entity = columns.pop("entity")
    new = entity.ne_missing(entity.shift())
    entity, starts = entity.filter(new), new.arg_true().to_numpy()
    ways = {"first": np.minimum, "last": np.maximum, "rows": np.add}
    merged = {
        name: way.reduceat(columns.pop(name).to_numpy(), starts) for name, way in ways.items()
    }
    return pl.DataFrame({"entity": entity, **merged})
