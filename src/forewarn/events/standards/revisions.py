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
from forewarn.base.errors import LimitError
from forewarn.events.formats.records import text_column
from forewarn.events.parsing.units import taken_apart

WITHDRAWN = "withdrawn"  # the text of a correction that leaves no number
_MOST_ALIKE = 200  # a change to one writes all of them again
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
        self._keys: defaultdict[tuple[Any, ...], list[str]] = defaultdict(list)  # by place and cell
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
        for reading in result.readings + result.original:
            self._keys[result.place, _cell(reading)].append(result.key)
        if result.order:
            self._orders[result.order][result.place, result.key] = result

    def forget(self, entity: str) -> None:
        for result in self.of_entity(entity):
            self._orders.get(result.order, {}).pop((result.place, result.key), None)
        del self._results[entity]

    def revise(self, new: Result) -> list[EventRow]:
        """The rows that put this version in the place of any earlier one."""
        old = self.same(new)
        before = old.readings if old else ()
        if old and _values(before) == _values(new.readings):
            self.keep(new._replace(known=old.known, since=old.since, original=old.original))
            return []
        others = self._sharing(new, before + new.readings) if old or new.corrects else []
        known = new.known
        if replaced := [old, *others] if old else others:
            last = max(filter(None, (new.time, *(each.known for each in replaced))), default=None)
            after = last and last.moved(last.ticks + TICKS)
            known = max(filter(None, (known, new.sent, after)), default=None)
        since = old.since if old and before else known.ticks if known else 0
        original = (old.original or before) if old else ()
        self.keep(new := new._replace(known=known, since=since, original=original))
        readings = list(new.readings)
        for reading in {_cell(each): each for each in before}.values():
            readings += _restated(reading, new, others)
        time, available = new.time and new.time.text, known and known.text
        return [EventRow(new.entity, time, available, reading) for reading in readings]

    def withdraw(self, old: Result, by: Result) -> list[EventRow]:
        return self.revise(old._replace(readings=(), sent=by.sent, version=by.version))

    def _sharing(self, result: Result, readings: Iterable[Reading]) -> list[Result]:
        """The other results of its time that have, or had, one of these variables."""
        cells, beside = set(map(_cell, readings)), self._beside(result)
        keys = {key for cell in cells for key in self._keys.get((result.place, cell), ())}
        if len(keys) > _MOST_ALIKE:
            raise LimitError(
                f"A correction is one of more than {_MOST_ALIKE} results with the same patient, "
                "code and time. Give each its true time.", limit=_MOST_ALIKE,
            )  # fmt: skip
        return [beside[key] for key in sorted(keys - {result.key}) if key in beside]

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


def _restated(reading: Reading, new: Result, others: list[Result]) -> list[Reading]:
    """What else must stand where `new` has changed a reading, since its row replaces them all.

    Those are the results that came with it or later. If it leaves nothing, the latest will do.
    """
    cell = _cell(reading)
    rivals = [each for each in others if cell in map(_cell, each.readings)]
    since = new.since
    if cell not in map(_cell, new.readings):
        if not rivals:
            return _withdrawals(reading, new.time)
        since = max(each.since for each in rivals)
    standing = (one for each in rivals if each.since >= since for one in each.readings)
    return [one for one in standing if _cell(one) == cell]


def _withdrawals(reading: Reading, time: Moment | None) -> list[Reading]:
    """Under the names that the reading got, as `BP (first)` and `BP (second)` for 120/80."""
    parts = taken_apart(text_column("value", [reading.value])).row(0, named=True)
    endings = [""] if parts["second"] is None else [" (first)", " (second)"]
    unit, end = parts["unit"] or reading.unit, reading.end and time and time.text
    return [Reading(reading.variable + each, None, unit, WITHDRAWN, end) for each in endings]
