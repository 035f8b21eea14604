"""Parquet files, whole or some rows at a time."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from forewarn.base.errors import DataError
from forewarn.events.raw import Origin, RawTable, data_error

_NAMES = pl.Categorical(pl.Categories("variables", "forewarn"))
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # as Hive and Spark write it, and DuckDB
_OFFSET = re.compile(r"([+-])([0-9]{2}):?([0-9]{2})")
_PART_HOUR = re.compile(rb"[+-][0-9]{2}:?(?!00)[0-9]{2}")
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_ASCII = r"^(?:[2-7].)*$"  # printable, in hexadecimal


class Span(NamedTuple):
    """Consecutive rows of one file."""

    path: Path
    name: str  # the path as the user gave it
    start: int = 0
    rows: int | None = None
    size: int | None = None  # of the file, when its rows were counted
    kind: int = 0  # numbers the schemas: files with the same columns share it


def read_parquet(span: Span) -> RawTable:
    # Parquet stores names as codes already, so this spares coding them again.
    coded = pl.selectors.by_name("variable", require_all=False) & pl.selectors.string()
    with _scanned(span) as scan:
        frame = scan.slice(span.start, span.rows).with_columns(coded.cast(_NAMES)).collect()
        if span.size not in (None, span.path.stat().st_size):
            raise data_error(span.name, "changed while it was being read. Run this again.")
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
        _allow_offsets(span.path)
        scan = pl.scan_parquet(span.path, glob=False, hive_partitioning=False)
        inside = scan.collect_schema()
        columns = {
            key: pl.lit(None if value in _NULL_PARTITIONS else unquote(value), pl.String)
            for key, value in named.items()
            if key and key not in inside
        }
        for name, kind in inside.items():
            if kind == pl.Binary:
                columns[name] = _bytes_as_text(pl.nth(inside.names().index(name)))
            elif isinstance(kind, pl.Datetime) and _OFFSET.fullmatch(kind.time_zone or ""):
                columns[name] = _with_offset(pl.nth(inside.names().index(name)), kind)
        yield scan.with_columns(**columns).drop("__index_level_0__", strict=False)
    except FileNotFoundError:
        raise DataError(
            f"There is no file {span.path}. It must stay until the work is done, and on a cluster "
            "every worker must see it at that path.", source=span.name,
        ) from None  # fmt: skip
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise data_error(
            span.name, f"cannot be read as Parquet ({str(error).splitlines()[0]}). Export it again."
        ) from None


def _allow_offsets(path: Path) -> None:
    """Arrow allows +05:30 as a zone. Polars panics at it, unless this variable is set."""
    if _PART_HOUR.search(b64decode(pl.read_parquet_metadata(path).get("ARROW:schema", ""))):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def _with_offset(times: pl.Expr, kind: pl.Datetime) -> pl.Expr:
    """Times as ISO text, since Polars has no type for a fixed offset."""
    [(sign, hours, minutes)] = _OFFSET.findall(kind.time_zone or "")
    wall = times.to_physical().cast(pl.Datetime(kind.time_unit))
    wall += pl.duration(hours=int(sign + hours), minutes=int(sign + minutes))
    return wall.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.6f{sign}{hours}:{minutes}")


def _bytes_as_text(cells: pl.Expr) -> pl.Expr:
    """Polars gives bytes for a UUID, and for text whose writer did not mark it as such."""
    digits = cells.bin.encode("hex")
    is_text = digits.str.contains(_ASCII)
    text = pl.when(is_text).then(digits).otherwise(pl.lit("")).str.decode("hex").cast(pl.String)
    return pl.when(is_text).then(text).otherwise(digits.str.replace(_UUID, "$1-$2-$3-$4-$5"))
