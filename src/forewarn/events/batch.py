"""A batch of rows that came over a wire. It is taken whole or refused, naming the row at fault."""

from typing import Literal

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.events.formats.delimited import delimited_table
from forewarn.events.formats.records import numbered_records, records_table
from forewarn.events.formats.text import plain_text
from forewarn.events.options import ReadOptions, checked, setting
from forewarn.events.parsing.clocks import shared_clock
from forewarn.events.parsing.columns import header_names
from forewarn.events.raw import Origin, RawTable
from forewarn.events.read import read_events
from forewarn.events.sources import open_source
from forewarn.events.table import Events
from forewarn.events.tidying.midnights import with_dates
from forewarn.events.tidying.rows import event_rows, lay_out
from forewarn.events.tidying.screening import faults_of
from forewarn.events.tidying.variables import respelled, rows_by_code

Format = Literal["json", "csv"]

_NAME = "The batch"
_OF_FACTS = {"entity", "variable", "value", "unit", "available"}
# A reading that is empty says nothing, and is skipped as in a file. Other faults lose something.
_EMPTY = {"no value for a numeric variable", "a value that is infinite or listed in --missing"}


def batch_table(content: bytes, form: Format, options: ReadOptions) -> RawTable:
    if form == "json":
        records = numbered_records(plain_text(content, _NAME, None), _NAME)
        table = records_table(records, Origin(_NAME))
        keys, empty = set(table.frame.columns), pl.lit(None, pl.String)
        # JSON leaves out what is empty: the time of fixed facts, and the end of open stays.
        if {"variable"} <= keys <= _OF_FACTS:
            return table.having(table.frame.with_columns(time=empty))
        if keys == {"entity", "start"}:
            return table.having(table.frame.with_columns(end=empty))
        return table
    text = plain_text(content, _NAME, options.get("encoding"))
    return delimited_table(text, _NAME, header_names(options), options)


def read_batch(table: RawTable, options: ReadOptions) -> Events:
    try:
        events = read_events(table, **options)
    except ForewarnError:
        _refuse_faulty_row(table, options)  # it may have been the only row
        raise
    faulty = events.skipped.keys() - _EMPTY
    if faulty or (events.skipped and not events.rows["value"].count()):
        _refuse_faulty_row(table, options)
    if faulty:
        raise ForewarnError(f"{_NAME} has a row with {min(faulty)}.")
    return events


def _refuse_faulty_row(table: RawTable, options: ReadOptions) -> None:
    """Reading only counts what it skips, so go over the rows again to find the first."""
    layout = lay_out(*open_source(table, "events", checked(options)).tables[0])
    rows = event_rows(layout, shared_clock(list(layout.times.values()), options), {})
    if "variable" not in layout.roles:  # the rows of a wide table are no longer as they came
        return
    rows = with_dates(rows, setting(options, "dated", {}))
    rows = rows.with_columns(respelled(rows, options, {}))
    faults = faults_of(rows, rows_by_code(rows), options, {})
    harmless = _EMPTY if "value" in layout.roles else ()  # or the column has another name
    found = [
        (bad.arg_true()[0], why) for why, bad in faults.items() if why not in harmless and bad.any()
    ]
    if found:
        row, why = min(found)
        raise ForewarnError(f"{layout.table.where(row)}: {why}. Correct it, or leave it out.")
