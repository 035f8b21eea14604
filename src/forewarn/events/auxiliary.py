"""The tables that go with events: labels, prediction points, outcomes and stays."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, Literal, Unpack, cast

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.base.errors import OptionError
from forewarn.events.formats.files import joined
from forewarn.events.options import ReadOptions, checked, setting, to_remember
from forewarn.events.parsing.clocks import day_ends, ticks_on
from forewarn.events.parsing.columns import (
    find,
    is_flat,
    need,
    require,
    with_dates_joined,
    with_roles,
)
from forewarn.events.parsing.names import as_names, as_text, names_of
from forewarn.events.parsing.numbers import plain_numbers, written_numbers
from forewarn.events.parsing.times import read_time_column, read_time_columns
from forewarn.events.parsing.values import BINARY_WORDS, EMPTY, TRUTHS
from forewarn.events.raw import RawTable, data_error
from forewarn.events.read import open_input
from forewarn.events.sources import Source
from forewarn.events.table import Events
from forewarn.events.tidying.entities import entities_of, need_entity
from forewarn.events.tidying.midnights import as_dates, hides_midnights
from forewarn.events.tidying.screening import report_skipped

Kind = Literal["labels", "points", "outcomes", "stays", "censored"]
CENSORING_WEIGHT = "censoring_weight"  # a column that labels may have

_ROLES = {
    "labels": ("time", "label"),
    "points": ("time",),
    "outcomes": ("time",),
    "censored": ("time",),
    "stays": ("start", "end"),
}
_WHOLE = re.compile(r"-?[0-9]{1,12}")
_WHOLE_CLASS = r"^(-?[0-9]+)(?:[.,]0+)?(?:[eE][+-]0+)?$"  # 1.0, or 1.00e+00 as NumPy writes it
_TRUTHS = {word: str(truth) for word, truth in TRUTHS.items()}
_NEGATIVE = ["0", "-1", "alive", "survived", "censored", "control"]
_NEGATIVE += [word for word, truth in BINARY_WORDS.items() if not truth]
_MAY_BE_LABEL = re.compile(r"(?i)outcome|event|status|target|y|died|dead|death|deceased")


def read_times(
    source: Source,
    events: Events,
    kind: Kind,
    columns: Sequence[str] = (),
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """A table of entities and times in its binding row order, with ticks on the events' clock.

    It has `entity` and `time`, or `start` and `end` for stays; `label` for labels; and `columns`.
    Any kind may ask for `label` among its `columns`, and gets it if the table has one.
    """
    opened = open_input(source, kind, _inherited(events, checked(options)))
    first, reading = opened.tables[0]
    for other, _ in opened.tables:
        if set(other.frame.columns) != set(first.frame.columns):
            raise data_error(
                first.name, f"and {other.name} have different columns. Give only the {kind}."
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
        raise table.error("has no rows.")
    read = {"entity": entity}
    timed = {role: roles[role] for role in _ROLES[kind] if role != "label"}
    for role, times in read_time_columns(timed, table, reading).items():
        read[role] = ticks_on(events.clock, times, reading, end_of_day=role != "start")
        # Labels and points often lie at a true midnight, and a request has too few rows to tell.
        may_be_dates = kind in ("outcomes", "censored") or role == "end"
        if may_be_dates and not isinstance(source, RawTable):
            in_utc = hides_midnights(events.clock, events.rows, reading)
            read[role] = as_dates(kind, read[role], day_ends(events.clock, times, reading), in_utc)
    if "label" in roles:
        read["label"] = _classes(table.frame[roles["label"]])
    for role, column in read.items():
        if role != "end" and column.has_nulls():
            row = column.is_null().arg_true()[0]
            raise table.error(
                f"has no {role}. Fill it in, or remove the row.", row, column=roles.get(role)
            )
    frame = pl.DataFrame(read)
    if kind == "labels":
        _refuse_repeats(frame, table, roles["time"])
        if name := find(table, CENSORING_WEIGHT):
            frame = frame.with_columns(_weights(table, name))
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
    if kind == "points" and "score" in extra:
        extra["score"] = _scores(extra["score"], table, reading)
    return pl.DataFrame(frame.to_dict() | {"entity": entity.cast(pl.String)} | extra)


def _scores(text: pl.Series, table: RawTable, options: ReadOptions) -> pl.Series:
    numbers = (
        plain_numbers(text)
        if table.frame[text.name].dtype.is_numeric()
        else written_numbers(text, table, options)
    )
    is_empty = text.str.to_lowercase().is_in(EMPTY).fill_null(True)
    is_number = numbers.is_finite().fill_null(False)
    table.refuse(text, ~is_empty & ~is_number, "is not a number. Correct it, or leave it empty.")
    return numbers.fill_nan(None)


def parse_time(
    written: str | float | date | datetime, events: Events, option: str, *, end_of_day: bool = True
) -> int:
    """One time, the value of `option`, as ticks on the events' clock."""
    reading = _inherited(events, {})
    plain = events.clock.kind == "number" and not setting(reading, "time_format")
    if plain and (whole := _WHOLE.fullmatch(str(written))):  # a table would take a millisecond
        return int(whole[0]) * TICKS
    if isinstance(written, datetime):
        written = written.isoformat()  # keeps any offset, which Polars' types cannot
    table = RawTable(pl.DataFrame({"time": [written]}), option, is_argument=True)
    times = read_time_column(table.frame["time"], table, reading)
    ticks = ticks_on(events.clock, times, reading, end_of_day=end_of_day)[0]
    if ticks is None:
        raise OptionError(f"{option}: {written!r} is not a time. Write it as the events do.")
    return int(ticks)


def _inherited(events: Events, options: ReadOptions) -> ReadOptions:
    """The events' options as defaults, which yield where they do not fit this table."""
    earlier = {**events.reading.get("remembered", {}), **options.get("remembered", {})}
    reading: dict[str, Any] = to_remember({**options, "remembered": earlier}, {})
    binding = {name: options.get(name) for name in ("label_column", "start_column", "encoding")}
    return cast(ReadOptions, reading | checked(binding))


def _that_happened(outcomes: RawTable, options: ReadOptions) -> RawTable:
    """A row labelled 0 says that the outcome had not happened by then."""
    label = find(outcomes, setting(options, "label_column", "label")) or find(outcomes, "label")
    for name in [label] if label else filter(_MAY_BE_LABEL.fullmatch, outcomes.frame.columns):
        cells = outcomes.frame[name]
        if not is_flat(cells):
            continue
        classes = _classes(cells).str.to_lowercase()
        is_negative = classes.is_in(_NEGATIVE).fill_null(False)
        if not label:
            outcomes.refuse(
                cells, is_negative, "may say that the outcome did not happen. If so, name the "
                "column in `label_column=`. If not, rename it.",
            )  # fmt: skip
            continue
        if is_negative.any() or classes.eq_missing("1").any():
            outcomes.refuse(
                cells, classes.is_null(),
                "does not say whether the outcome happened. Write 1 or 0, or remove the row.",
            )  # fmt: skip
        if is_negative.any() and is_negative.all():
            raise outcomes.error(f"has no outcome: {name!r} is 0 in every row.", column=name)
        return outcomes.filter(~is_negative)
    return outcomes


def _weights(labels: RawTable, name: str) -> pl.Series:
    cells = labels.frame[name]
    weights = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    wrong = ~(weights.is_finite() & (weights > 0)).fill_null(False)
    labels.refuse(cells, wrong, "is not a number above zero. Correct it, or remove the column.")
    return weights.alias(CENSORING_WEIGHT)


def _classes(cells: pl.Series) -> pl.Series:
    coded = as_names(cells)
    return _class_names(names_of(coded)).gather(coded.to_physical()).alias(cells.name)


def _class_names(text: pl.Series) -> pl.Series:
    lower = text.str.to_lowercase()
    text = text.str.replace(_WHOLE_CLASS, "$1").set(lower.is_in(EMPTY).fill_null(True), None)
    truths = lower.replace_strict(_TRUTHS, default=text).set(text.is_null(), None)
    # "no" beside "mild" and "severe" is a class like them.
    return truths if truths.drop_nulls().is_in(["0", "1"]).all() else text


def _refuse_repeats(labels: pl.DataFrame, table: RawTable, time: str) -> None:
    if labels.select("entity", "time").n_unique() == labels.height:
        return
    keys = pl.struct("entity", "time")
    row = labels.select(~keys.is_first_distinct()).to_series().arg_true()[0]
    entity, ticks, label = labels.row(row)
    first = labels.filter(entity=entity, time=ticks)["label"][0]
    fault = "a duplicate label" if first == label else f"conflicting labels, {first} and {label},"
    raise table.error(
        f": entity {entity!r} has {fault} at {table.frame[time][row]}. "
        "Keep one row for each entity and time.", row,
    )  # fmt: skip
