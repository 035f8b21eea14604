"""Tables that are already in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from forewarn.events.formats.records import records_table, text_column
from forewarn.events.raw import Origin, RawTable, data_error


def frame_table(source: Any, name: str) -> RawTable:
    if isinstance(source, RawTable):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return RawTable(source if isinstance(source, pl.DataFrame) else source.collect(), name)
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        return records_table(enumerate(source, 1), Origin(name))
    if not hasattr(source, "reset_index") or not hasattr(source, "columns"):
        raise data_error(
            name,
            f"is a {type(source).__name__}. "
            "Give a path, a Polars or pandas DataFrame, or a list of dicts.",
        )
    if levels := [level for level in source.index.names if level and level not in source.columns]:
        source = source.reset_index(levels)
    if len(set(map(str, source.columns))) < len(source.columns):
        raise data_error(name, "has two columns of one name. Rename one.")
    columns = {str(header): _from_pandas(column) for header, column in source.items()}
    return RawTable(pl.DataFrame(columns), name)


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow, and fails on a column of numbers among words."""
    if zone := getattr(getattr(column.dtype, "tz", None), "key", None):
        return _from_pandas(column.dt.tz_convert(None)).dt.convert_time_zone(zone)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufbMm":
        kind = column.dtype.kind
        return pl.Series(
            column.to_numpy(f"{kind}8[us]" if kind in "Mm" else None), nan_to_null=True
        )
    try:
        codes, distinct = column.factorize()
    except TypeError:  # lists or dicts, which no role accepts
        return pl.Series(column.to_list(), dtype=pl.Object)
    text = text_column("", [*distinct, None])
    cells = text.gather(codes)  # a missing cell has the code -1
    numbers = {"i": pl.Int64, "u": pl.UInt64, "f": pl.Float64}
    return cells.cast(numbers.get(column.dtype.kind, pl.String))
