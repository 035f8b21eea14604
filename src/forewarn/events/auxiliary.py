"""The tables that go with events: labels, prediction points, outcomes and stays."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, Literal, Unpack, cast

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.base.errors import ForewarnError
from forewarn.events.formats.files import joined
from forewarn.events.options import ReadOptions, by_first_rules, checked, setting, to_remember
from forewarn.events.parsing.clocks import day_ends, ticks_on
from forewarn.events.parsing.columns import (
    find,
    is_flat,
    need,
    require,
    with_dates_joined,
    with_roles,
)
from forewarn.events.parsing.names import as_text
from forewarn.events.parsing.times import read_time_column, read_time_columns
from forewarn.events.parsing.values import EMPTY, TRUTHS
from forewarn.events.raw import RawTable
from forewarn.events.read import open_input
from forewarn.events.sources import Source
from forewarn.events.table import Events
from forewarn.events.tidying.entities import entities_of, need_entity
from forewarn.events.tidying.midnights import as_dates
from forewarn.events.tidying.screening import report_skipped

Kind = Literal["labels", "points", "outcomes", "stays"]

_ROLES = {
    "labels": ("time", "label"),
    "points": ("time",),
    "outcomes": ("time",),
    "stays": ("start", "end"),
}
_WHOLE = re.compile(r"-?[0-9]{1,12}")
_WHOLE_CLASS = r"^(-?[0-9]+)[.,]0+(?:[eE][+-]00)?$"  # 1.0, or 1.00e+00 as NumPy writes it
_TRUTHS = {word: str(truth) for word, truth in TRUTHS.items()}


def read_times(
    source: Source,
    events: Events,
    kind: Kind,
    columns: Sequence[str] = (),
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """A table of entities and times in its own row order, with ticks on the events' clock.

    It has `entity` and `time`, or `start` and `end` for stays; `label` for labels; and `columns`.
    Any kind may ask for `label` among its `columns`, and gets it if the table has one.
    """
    opened = open_input(source, kind, _beside(events, checked(options)))
    first, reading = opened.tables[0]
    for other, _ in opened.tables:
        if set(other.frame.columns) != set(first.frame.columns):
            raise ForewarnError(
                f"{first.name} and {other.name} have different columns. Give only the {kind}."
            )
    table = joined([table for table, _ in opened.tables], opened.name)
    report_skipped(opened.name, opened.skipped)
    if kind == "outcomes":
        table = _that_happened(table, reading)
    roles = with_roles(table, ("entity", *_ROLES[kind], *{"label"}.intersection(columns)), reading)
    need_entity(table, roles, reading)
    entity = entities_of(table, roles, reading)
    need(table, roles, *_ROLES[kind])
    if "time" in roles:
        table = with_dates_joined(table, roles["time"], reading)
    if table.frame.is_empty() and kind != "points":
        raise ForewarnError(f"{table.name} has no rows.")
    read = {"entity": entity}
    timed = {role: roles[role] for role in _ROLES[kind] if role != "label"}
    for role, times in read_time_columns(timed, table, reading).items():
        read[role] = ticks_on(events.clock, times, reading, end_of_day=role != "start")
        # To predict at midnight is common, and a batch is too small to show a habit.
        may_be_dates = (kind == "outcomes" or role == "end") and not isinstance(source, RawTable)
        ends = day_ends(events.clock, times, reading) if may_be_dates else None
        if ends is not None and not by_first_rules(reading):
            read[role] = as_dates(read[role], ends)
    if "label" in roles:
        read["label"] = _classes(table.frame[roles["label"]])
    for role, column in read.items():
        if role != "end" and column.has_nulls():
            row = column.is_null().arg_true()[0]
            raise ForewarnError(f"{table.where(row)} has no {role}. Fill it in, or remove the row.")
    frame = pl.DataFrame(read)
    if kind == "labels":
        _refuse_repeats(frame, table, roles["time"])
    if kind == "stays":
        table.refuse(
            table.frame[roles["end"]], frame["end"] < frame["start"],
            "is before the stay's start. Correct it, or remove the row.",
        )  # fmt: skip
    extra = {
        name: as_text(table.frame[require(table, name, "Name one of those.")])
        for name in columns
        if name not in read and name != "label"
    }
    return frame.with_columns(entity.cast(pl.String).alias("entity"), **extra)


def parse_time(
    written: str | float | date | datetime, events: Events, option: str, *, end_of_day: bool = True
) -> int:
    """One time, such as the value of `--at`, as ticks on the events' clock."""
    reading = _beside(events, {})
    plain = events.clock.kind == "number" and not setting(reading, "time_format")
    if plain and (whole := _WHOLE.fullmatch(str(written))):  # a table would take a millisecond
        return int(whole[0]) * TICKS
    if isinstance(written, datetime):
        written = written.isoformat()  # keeps any offset, which Polars' types cannot
    table = _Argument(pl.DataFrame({"time": [written]}), option)
    times = read_time_column(table.frame["time"], table, reading)
    ticks = ticks_on(events.clock, times, reading, end_of_day=end_of_day)[0]
    if ticks is None:
        raise ForewarnError(f"{option}: {written!r} is not a time. Write it as the events do.")
    return int(ticks)


class _Argument(RawTable):
    def cell(self, row: int, column: str, text: str) -> str:
        return f"{self.name}: {text!r}"


def _beside(events: Events, options: ReadOptions) -> ReadOptions:
    """Options that were meant for the events may not fit this table, so they only suggest."""
    earlier = {**events.reading.get("remembered", {}), **options.get("remembered", {})}
    reading: dict[str, Any] = to_remember({**options, "remembered": earlier}, {})
    own = {name: options.get(name) for name in ("label_column", "start_column", "encoding")}
    return cast(ReadOptions, reading | checked(own))


def _that_happened(outcomes: RawTable, options: ReadOptions) -> RawTable:
    """A row labelled 0 says that the outcome had not happened by then."""
    named = find(outcomes, setting(options, "label_column", "label")) or find(outcomes, "label")
    if not named or not is_flat(outcomes.frame[named]):
        return outcomes
    labels = _classes(outcomes.frame[named])
    spared = labels.str.to_lowercase().replace(_TRUTHS).eq_missing("0")
    if spared.any() or labels.eq_missing("1").any():
        outcomes.refuse(
            outcomes.frame[named], labels.is_null(),
            "does not say whether the outcome happened. Write 1 or 0, or remove the row.",
        )  # fmt: skip
    if spared.any() and spared.all():
        raise ForewarnError(f"{outcomes.name} has no outcome: {named!r} is 0 in every row.")
    return outcomes.filter(~spared)


def _classes(cells: pl.Series) -> pl.Series:
    distinct = cells.unique().drop_nulls()
    text = as_text(distinct)
    lower = text.str.to_lowercase()
    text = text.str.replace(_WHOLE_CLASS, "$1").set(lower.is_in(EMPTY).fill_null(True), None)
    truths = lower.replace_strict(_TRUTHS, default=text).set(text.is_null(), None)
    # "no" beside "mild" and "severe" is a class like them.
    if truths.drop_nulls().is_in(["0", "1"]).all():
        text = truths
    return cells.replace_strict(distinct, text, default=None, return_dtype=pl.String)


def _refuse_repeats(labels: pl.DataFrame, table: RawTable, time: str) -> None:
    if labels.select("entity", "time").n_unique() == labels.height:
        return
    keys = pl.struct("entity", "time")
    row = labels.select(~keys.is_first_distinct()).to_series().arg_true()[0]
    entity, ticks, label = labels.row(row)
    first = labels.filter(entity=entity, time=ticks)["label"][0]
    fault = "a duplicate label" if first == label else f"conflicting labels, {first} and {label},"
    raise ForewarnError(
        f"{table.where(row)}: entity {entity!r} has {fault} at {table.frame[time][row]}. "
        "Keep one row for each entity and time."
    )
