"""Results that are sent again, corrected or deleted, as rows that only ever add to a table.

A row replaces those of its entity, variable and time that were known before it. So a change is a
new row with a later `available`, and a deletion is such a row with the text `withdrawn`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.events.formats.records import text_column
from forewarn.events.parsing.units import taken_apart

WITHDRAWN = "withdrawn"
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Moment(NamedTuple):
    ticks: int  # a time without a zone counts as UTC
    text: str  # for the table, whose times are parsed with all others

    @classmethod
    def of(cls, time: datetime) -> "Moment":
        return cls((time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _TICK, time.isoformat())

    def moved(self, ticks: int) -> "Moment":
        """Another time, written like this one. A bare date may be `2024-03-01 -05:00`."""
        time = datetime.fromisoformat(self.text.replace(" ", "T00:00"))
        return self.of(time + (ticks - self.ticks) * _TICK)


class Span(NamedTuple):
    """What a time may mean. The two differ if it is written without its minutes."""

    first: Moment
    last: Moment

    @classmethod
    def of_days(cls, start: datetime, days: int) -> "Span":
        first = Moment.of(start)
        bare = first._replace(text=f"{first.text[:10]} {first.text[19:]}".strip())
        return cls(bare, Moment.of(start + timedelta(days, seconds=-1)))

    def by(self, now: int | None) -> Moment:
        """Its last moment, for something that is known to have happened by the ticks `now`."""
        return self.last.moved(now) if now is not None and now < self.last.ticks else self.last


class Reading(NamedTuple):
    variable: str
    value: Any = None
    unit: str | None = None
    text: str | None = None
    end: str | None = None
    flag: str | None = None


class Result(NamedTuple):
    """One version of an OBX segment or a FHIR resource. A deleted one has no readings."""

    entity: str
    time: Moment | None  # None for a fixed fact
    key: str  # tells it from the entity's other results of that time
    readings: tuple[Reading, ...]
    known: Moment | None = None  # when it was reported
    sent: Moment | None = None  # when its message was, which is when a change becomes known
    order: str = ""  # finds it when a correction changes or omits its time
    version: tuple[Any, ...] = ()
    corrects: bool = False
    since: int = 0  # the ticks at which its first version was known
    original: tuple[Reading, ...] = ()  # that version's readings, once they have changed

    @property
    def place(self) -> tuple[str, int | None]:
        return self.entity, self.time and self.time.ticks


class EventRow(NamedTuple):
    entity: str
    time: str | None
    available: str | None
    reading: Reading


class Ledger:
    """The present version of each result."""

    def __init__(self, earlier: Iterable[Result] = ()) -> None:
        self._results: defaultdict[str, dict[int | None, dict[str, Result]]] = defaultdict(dict)
        self._orders: defaultdict[str, dict[tuple[Any, ...], Result]] = defaultdict(dict)
        for result in earlier:
            self.keep(result)

    def __iter__(self) -> Iterator[Result]:
        return (result for entity in self._results for result in self.of_entity(entity))

    def of_entity(self, entity: str) -> list[Result]:
        return [each for at_time in self._results[entity].values() for each in at_time.values()]

    def same(self, new: Result) -> Result | None:
        return self._beside(new).get(new.key)

    def of_order(self, order: str) -> list[Result]:
        return list(self._orders.get(order, {}).values())

    def keep(self, result: Result) -> None:
        self._beside(result)[result.key] = result
        if result.order:
            self._orders[result.order][result.place, result.key] = result

    def forget(self, entity: str) -> None:
        for result in self.of_entity(entity):
            self._orders.get(result.order, {}).pop((result.place, result.key), None)
        del self._results[entity]

    def revise(self, new: Result) -> list[EventRow]:
        """The rows that put this version in the place of any earlier one."""
        beside, old = self._beside(new), self.same(new)
        before = old.readings if old else ()
        if old and _values(before) == _values(new.readings):
            self.keep(new._replace(known=old.known, since=old.since, original=old.original))
            return []
        touched = {_cell(each) for each in (*before, *new.readings)}
        others = [
            each
            for each in beside.values()
            if each is not old and touched.intersection(map(_cell, each.readings))
        ]
        known = new.known
        if old or (others and new.corrects):
            times = [new.time, *(each.known for each in beside.values())]
            last = max(filter(None, times), default=None)
            known = max(
                filter(None, (known, new.sent, last and last.moved(last.ticks + TICKS))),
                default=None,
            )
        since = old.since if old and before else known.ticks if known else 0
        self.keep(
            new._replace(known=known, since=since, original=old.original or before if old else ())
        )
        readings = list(new.readings)
        for cell, replaced in {_cell(each): each for each in before}.items():
            # The new row would also replace the other results of that variable and time.
            rivals = [each for each in others if cell in map(_cell, each.readings)]
            is_empty = cell not in map(_cell, new.readings)
            latest = max((each.since for each in rivals), default=since)
            standing = [each for each in rivals if each.since >= (latest if is_empty else since)]
            readings += [one for each in standing for one in each.readings if _cell(one) == cell]
            if is_empty and not standing:
                readings += _withdrawals(replaced, new.time)
        time, available = new.time and new.time.text, known and known.text
        return [EventRow(new.entity, time, available, reading) for reading in readings]

    def withdraw(self, old: Result, by: Result) -> list[EventRow]:
        return self.revise(old._replace(readings=(), sent=by.sent, version=by.version))

    def _beside(self, result: Result) -> dict[str, Result]:
        entity, ticks = result.place
        return self._results[entity].setdefault(ticks, {})


def frame_of(rows: Sequence[EventRow]) -> pl.DataFrame:
    """Text columns, without the optional ones that no row fills."""
    columns = {
        name: [getattr(row, name) for row in rows] for name in ("entity", "time", "available")
    }
    columns |= {name: [getattr(row.reading, name) for row in rows] for name in Reading._fields}
    return pl.DataFrame(
        text_column(name, cells)
        for name, cells in columns.items()
        if name in ("entity", "time", "variable", "value") or any(cells)
    )


def _cell(reading: Reading) -> tuple[str, str | None]:
    return reading.variable, reading.unit


def _values(readings: Iterable[Reading]) -> list[Reading]:
    return [each._replace(flag=None) for each in readings]


def _withdrawals(reading: Reading, time: Moment | None) -> list[Reading]:
    """Under the names that the reading got, as `BP (first)` and `BP (second)` for 120/80."""
    parts = taken_apart(text_column("value", [reading.value])).row(0, named=True)
    endings = [""] if parts["second"] is None else [" (first)", " (second)"]
    unit, end = parts["unit"] or reading.unit, reading.end and time and time.text
    return [Reading(reading.variable + each, None, unit, WITHDRAWN, end) for each in endings]
