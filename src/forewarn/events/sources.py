"""From whatever a user passes to raw tables."""

import os
from collections import Counter
from typing import TYPE_CHECKING, TypeAlias, Union

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, RawTable
from forewarn.events.table import Events

if TYPE_CHECKING:
    import pandas

Source: TypeAlias = Union[
    str, os.PathLike[str], pl.DataFrame, pl.LazyFrame, "pandas.DataFrame", Events
]


def event_tables(
    source: Source, options: ReadOptions, skipped: Counter[str]
) -> tuple[str, ReadOptions, list[tuple[RawTable, ReadOptions]]]:
    table = open_table(source, "events", options)
    return table.name, options, [(table, options)]


def open_table(source: Source, kind: str, options: ReadOptions) -> RawTable:
    name = f"The {kind} table"
    if isinstance(source, pl.DataFrame):
        return RawTable(source, name)
    if isinstance(source, pl.LazyFrame):
        return RawTable(source.collect(), name)
    if not isinstance(source, str | os.PathLike):
        return RawTable(pl.from_pandas(source), name)
    path = str(source)
    try:
        if path.endswith(".parquet"):
            return RawTable(pl.read_parquet(path), path)
        frame = pl.read_csv(path, infer_schema=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ForewarnError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
    return RawTable(frame, path, [Origin(path, 0, 2, "line")])
