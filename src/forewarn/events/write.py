"""Result tables as files."""

import os
from collections.abc import Callable
from pathlib import Path

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.base.files import replacing

# What a spreadsheet would run as a formula, as OWASP lists it, even behind spaces or our own guard.
_FORMULA = r"^('*(?:[\t\r\n]|\s*[=+\-@＝＋－＠]))"
_NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` in the format that the extension names, whole or not at all."""
    write = writer_for(path)
    with replacing(path) as draft:
        write(frame, draft)


def writer_for(path: str | os.PathLike[str]) -> Callable[[pl.DataFrame, Path], None]:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ForewarnError(f"Cannot write {path}: end its name in one of {', '.join(_WRITERS)}.")
    return _WRITERS[suffix]


def _guarded(text: pl.Series) -> pl.Series:
    return text.zip_with(
        text.str.contains(_NUMBER).fill_null(True), text.str.replace(_FORMULA, "'$1")
    )


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists and records as JSON text, and names as plain text."""
    nested = [
        pl.struct(pl.col(name).alias("_"))
        .struct.json_encode()
        .str.slice(5)
        .str.strip_suffix("}")
        .alias(name)
        for name, dtype in frame.schema.items()
        if dtype.is_nested()
    ]
    names = [name for name, dtype in frame.schema.items() if dtype in (pl.Enum, pl.Categorical)]
    return frame.with_columns(*nested, pl.col(names).cast(pl.String))


def _write_csv(frame: pl.DataFrame, path: Path, separator: str = ",") -> None:
    frame = _flat(frame)
    frame = frame.with_columns(_guarded(column) for column in frame if column.dtype == pl.String)
    frame.columns = _guarded(pl.Series(frame.columns, dtype=pl.String)).to_list()
    frame.write_csv(path, separator=separator)


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": _write_csv,
    ".tsv": lambda frame, path: _write_csv(frame, path, "\t"),
    ".json": pl.DataFrame.write_json,
    ".jsonl": pl.DataFrame.write_ndjson,
}
