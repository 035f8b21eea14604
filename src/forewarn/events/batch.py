"""The rows of one request. They are taken whole, or refused with the row at fault."""

from typing import Literal

import polars as pl

from forewarn.events.formats.delimited import delimited_table
from forewarn.events.formats.records import numbered_records, records_table
from forewarn.events.formats.text import plain_text
from forewarn.events.options import ReadOptions, checked
from forewarn.events.parsing.columns import header_names, with_roles
from forewarn.events.raw import Origin, RawTable
from forewarn.events.read import events_of
from forewarn.events.sources import open_source
from forewarn.events.table import Events
from forewarn.events.tidying.screening import Fault, Faults

Format = Literal["json", "csv"]

_NAME = "The batch"
_OF_FACTS = {"entity", "variable", "value", "unit", "available"}
# An empty reading says nothing, and is skipped as in a file. Other faults would lose something.
_EMPTY = {Fault.NO_VALUE, Fault.UNKNOWN_VALUE}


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
    opened = open_source(table, "events", checked(options))
    [(mapped, reading)] = opened.tables

    def refuse(faults: Faults) -> None:
        found = {why: bad.arg_true()[0] for why, bad in faults.items() if bad.any()}
        is_wide = opened.learned.get("wide")
        # Values that are empty for lack of a value column were sent under another name.
        if found and (is_wide or with_roles(mapped, ["value"], reading)):
            found = {why: row for why, row in found.items() if why not in _EMPTY}
        if found:
            why = min(found, key=found.__getitem__)
            row = None if is_wide else found[why]  # a wide table's rows have been rearranged
            raise mapped.error(f": {why}. Correct it, or leave it out.", row)

    return events_of(opened, refuse)
