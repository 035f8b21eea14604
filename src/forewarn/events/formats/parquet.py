"""Parquet files, whole or some rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.events.raw import Origin, RawTable

_NAMES = pl.Categorical(pl.Categories("variables", "forewarn"))


class Span(NamedTuple):
    """Consecutive rows of one file."""

    path: Path
    name: str  # the path as the user gave it
    start: int = 0
    rows: int | None = None
    size: int | None = None  # of the file, when its rows were counted
    kind: int = 0  # files with the same columns have the same


def read_parquet(span: Span) -> RawTable:
    # Parquet stores names as codes already, so this spares coding them again.
    coded = pl.selectors.by_name("variable", require_all=False) & pl.selectors.string()
    with _scanned(span) as scan:
        frame = scan.slice(span.start, span.rows).with_columns(coded.cast(_NAMES)).collect()
        if span.size not in (None, span.path.stat().st_size):
            raise ForewarnError(f"{span.name} changed while it was being read. Run this again.")
    return RawTable(frame, span.name, [Origin(span.name, first=span.start + 1)])


def measured(span: Span) -> tuple[Span, pl.Schema]:
    """A file with its number of rows, and its columns, from its footer alone."""
    with _scanned(span) as scan:
        size, rows = span.path.stat().st_size, scan.select(pl.len()).collect().item()
        return span._replace(rows=rows, size=size), scan.collect_schema()


@contextmanager
def _scanned(span: Span) -> Iterator[pl.LazyFrame]:
    # A partitioned data set keeps some columns only in its folders' names.
    folders = takewhile(lambda part: "=" in part, Path(span.name).parts[-2::-1])
    named = dict(part.split("=", 1) for part in folders)
    try:
        scan = pl.scan_parquet(span.path, glob=False, hive_partitioning=False)
        inside = scan.collect_schema() if named else {}
        outside = {
            key: pl.lit(unquote(value)) for key, value in named.items() if key and key not in inside
        }
        yield scan.drop("__index_level_0__", strict=False).with_columns(**outside)
    except FileNotFoundError:
        raise ForewarnError(
            f"There is no file {span.path}. It must stay until the work is done, and on a cluster "
            "every worker must see it at that path."
        ) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ForewarnError(
            f"{span.name} cannot be read as Parquet ({str(error).splitlines()[0]}). "
            "Export it again."
        ) from None
