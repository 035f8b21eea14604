"""A first pass over a large table: check every row, and settle what only all of them can show."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from forewarn.base.clock import Clock
from forewarn.base.progress import Note, holding_notes, tell
from forewarn.base.workers import Workers
from forewarn.events.options import ReadOptions, setting, to_remember
from forewarn.events.parsing.clocks import clock_facts
from forewarn.events.parsing.columns import with_roles
from forewarn.events.parsing.names import names_of
from forewarn.events.parsing.numbers import Examples, examples_seen
from forewarn.events.raw import Undecided
from forewarn.events.read import Tidy, stacked, tidied, validated
from forewarn.events.shards.pieces import Piece
from forewarn.events.shards.representatives import Outline, digest
from forewarn.events.sources import Opened
from forewarn.events.tidying.entities import (
    Habits,
    Signs,
    entities_of,
    file_entities,
    habits_of,
    signs_in,
)
from forewarn.events.tidying.midnights import dated_variables, hour_counts, summed
from forewarn.events.tidying.variables import respelled

_SLACK = 200_000  # rows of tallies that may wait before they are merged


@dataclass(frozen=True)
class Rules:
    """How to read any piece so that its rows come out as they would in the whole table."""

    options: ReadOptions
    clock: Clock | None = None
    habits: dict[int, Habits] = field(default_factory=dict)  # by kind of file
    marks: dict[int, Examples] = field(default_factory=dict)  # likewise, where there is just one
    texts: Sequence[str] = ()  # attributes that are not all numbers

    def notes(self, kind: int) -> dict[str, Any]:
        marks = {"marks": set(self.marks[kind])} if kind in self.marks else {}
        return {"habits": self.habits.get(kind, Habits()), "texts": self.texts, **marks}

    def remembering(self, learned: dict[str, Any]) -> "Rules":
        remembered = {**self.options.get("remembered", {}), **learned}
        return replace(self, options=cast(ReadOptions, {**self.options, "remembered": remembered}))


class Census(NamedTuple):
    outline: Outline
    rules: Rules
    places: pl.DataFrame  # by entity, in order: its `first` and `last` row, and how many `rows`


class _Seen(NamedTuple):
    digest: Tidy
    places: pl.DataFrame
    learned: dict[str, Any]
    kind: int
    marks: Examples
    signs: list[Signs]  # of the names, if they are text
    notes: list[Note]
    hours: list[pl.DataFrame]  # `hour_counts`, where times are timestamps


class _Doubt(NamedTuple):
    """A piece that cannot be read alone, though its numbers may help to settle the others."""

    error: Undecided
    kind: int
    marks: Examples


@dataclass
class _Totals:
    """What the pieces have shown so far, in memory that grows with the entities alone."""

    digests: list[Tidy] = field(default_factory=list)
    places: list[pl.DataFrame] = field(default_factory=list)
    learned: dict[str, Any] = field(default_factory=dict)
    clocks: dict[Clock, None] = field(default_factory=dict)
    orders: set[str] = field(default_factory=set)  # of day and month
    marks: dict[int, Examples] = field(default_factory=dict)
    signs: dict[int, list[Signs]] = field(default_factory=dict)
    notes: dict[Note, None] = field(default_factory=dict)
    hours: list[pl.DataFrame] = field(default_factory=list)
    doubts: list[Undecided] = field(default_factory=list)
    wide: int = 0  # pieces that are plainly so
    _waiting: int = 0

    def add(self, seen: _Seen | _Doubt) -> None:
        self.marks.setdefault(seen.kind, set()).update(seen.marks)
        if isinstance(seen, _Doubt):
            self.doubts.append(seen.error)
            return
        self.digests.append(seen.digest)
        self.places.append(seen.places)
        self.learned = seen.learned | self.learned
        if seen.digest.rows["time"].count():
            self.clocks[seen.digest.clock] = None
        self.orders |= {seen.learned.get("time_format", "")} - {""}
        self.signs.setdefault(seen.kind, []).extend(seen.signs)
        self.notes |= dict.fromkeys(seen.notes)
        self.hours += seen.hours
        self.wide += "wide" in seen.learned
        self._waiting += seen.places.height + seen.digest.rows.height
        if self._waiting > self.places[0].height + self.digests[0].rows.height + _SLACK:
            self.merge()

    @property
    def clock(self) -> Clock:
        clocks = [*self.clocks, self.digests[0].clock]
        return next((own for own in clocks if own.timezone or own.unit), clocks[0])

    def merge(self) -> None:
        rows = digest(stacked([own.rows for own in self.digests]), self.clock)
        self.digests = [Tidy(rows, self.clock, all(own.converted for own in self.digests))]
        self.places = [_merged(self.places)]
        self.hours = self.hours and [summed(self.hours)]
        self._waiting = 0


def take_census(whole: Piece, pieces: list[Piece], options: ReadOptions, on: Workers) -> Census:
    first = Rules(options)
    totals = _totals(pieces, first, on)
    rules = _settled(first, totals)
    at_odds = totals.doubts or len(totals.clocks) > 1 or len(totals.orders) > 1
    if at_odds or any(map(any, rules.habits.values())):
        totals = _totals(pieces, rules, on)
    if totals.doubts:
        raise totals.doubts[0]
    if totals.learned.get("entity_from_file"):
        file_entities((span.name for span in whole.spans), whole.name)
    tell(totals.notes)

    [tidy], places = totals.digests, totals.places[0]
    opened = Opened(whole.name, options, learned=totals.learned | clock_facts(tidy.clock))
    opened.learned["dated"] = dated_variables(totals.hours, options)
    outline = Outline.of_digest(validated(tidy, opened), places["entity"])
    known = setting(options, "variables", [])
    with holding_notes():
        spellings = [*known, *names_of(respelled(tidy.rows, options, opened.learned))]
    texts = [name for name, kind in outline.rows.schema.items() if kind == pl.String]
    rules = replace(rules, texts=texts)
    learned = to_remember(options, opened.learned | {"variables": spellings})["remembered"]
    return Census(outline, rules.remembering(learned), places)


def _totals(pieces: list[Piece], rules: Rules, on: Workers) -> _Totals:
    totals = _Totals()
    for seen in on.map(partial(_look, rules), pieces, "Checking rows"):
        totals.add(seen)
    if not totals.digests:
        raise totals.doubts[0]
    totals.merge()
    return totals


def _settled(rules: Rules, totals: _Totals) -> Rules:
    habits = {kind: habits_of(signs) for kind, signs in totals.signs.items() if signs}
    marks = {kind: shown for kind, shown in totals.marks.items() if len(dict(shown)) == 1}
    learned = totals.learned | clock_facts(totals.clock)
    if totals.wide <= len(totals.doubts):  # a few pieces of a long table may look wide by chance
        learned.pop("wide", None)
    return Rules(rules.options, totals.clock, habits, marks).remembering(learned)


def _look(rules: Rules, piece: Piece) -> _Seen | _Doubt:
    with holding_notes() as notes:
        opened = piece.open(rules.options, rules.notes)
        [(table, options)] = opened.tables
        try:
            tidy = tidied(opened, rules.clock)
        except Undecided as doubt:
            return _Doubt(doubt, piece.spans[0].kind, examples_seen(table))
        roles = with_roles(table, ["entity"], options)
        # A wide table's rows are no longer as they lie in the file.
        wide = opened.learned.get("wide")
        entity = entities_of(table, roles, options) if wide else tidy.rows["entity"]
    marks = examples_seen(table)
    by_text = bool(roles) and not table.frame[roles["entity"]].dtype.is_numeric()
    few = tidy._replace(rows=digest(tidy.rows, tidy.clock))
    places = _places(entity, piece.start)
    signs = [signs_in(places["entity"])] if by_text else []
    hours = [hour_counts(tidy.rows)] if tidy.clock.kind == "timestamp" else []
    return _Seen(few, places, opened.learned, piece.spans[0].kind, marks, signs, notes, hours)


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
