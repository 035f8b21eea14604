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

from forewarn.events.formats.chunks import gone, refuse_if_changed
from forewarn.events.raw import Origin, RawTable, data_error

_NAMES = pl.Categorical(pl.Categories("variables", "forewarn"))
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # as Hive and Spark write it, and DuckDB
_OFFSET = re.compile(r"([+-])([0-9]{2}):?([0-9]{2})")
_PART_HOUR = re.compile(rb"[+-][0-9]{2}:?(?!00)[0-9]{2}")
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_ASCII = r"^(?:[2-7].)*$"  # printable, in hexadecimal


class ParquetFile(NamedTuple):
    path: Path
    name: str  # the path as the user gave it
    size: int
    rows: int
    schema: pl.Schema

    @classmethod
    def from_footer(cls, path: Path) -> "ParquetFile":
        with _scanned(path, str(path)) as scan:
            size, rows = path.stat().st_size, scan.select(pl.len()).collect().item()
            return cls(path.absolute(), str(path), size, rows, scan.collect_schema())

    @property
    def row_cells(self) -> int:
        return len(self.schema)

    def read(self, start: int, rows: int) -> RawTable:
        table = read_parquet(self.path, self.name, start, rows)
        refuse_if_changed(self.path, self.size, self.name)
        return table


def read_parquet(path: Path, name: str, start: int = 0, rows: int | None = None) -> RawTable:
    # Parquet stores names as codes already, so this spares coding them again.
    coded = pl.selectors.by_name("variable", require_all=False) & pl.selectors.string()
    with _scanned(path, name) as scan:
        frame = scan.slice(start, rows).with_columns(coded.cast(_NAMES)).collect()
    return RawTable(frame, name, [Origin(name, first=start + 1)])


@contextmanager
def _scanned(path: Path, source: str) -> Iterator[pl.LazyFrame]:
    # A partitioned data set keeps some columns only in its folders' names.
    folders = takewhile(lambda part: "=" in part, Path(source).parts[-2::-1])
    named = dict(part.split("=", 1) for part in folders)
    try:
        _allow_offsets(path)
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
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
        raise gone(path, source) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise data_error(
            source, f"cannot be read as Parquet ({str(error).splitlines()[0]}). Export it again."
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
