"""Result tables as files."""

import os
from collections.abc import Callable
from pathlib import Path

import polars as pl

from forewarn.base.errors import LimitError, OptionError
from forewarn.base.files import replacing
from forewarn.events.formats.formulas import guarded

_EXCEL_ROWS = 1_048_575


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` in the format that the extension names, whole or not at all."""
    write = writer_for(path)
    with replacing(path) as draft:
        write(frame, draft)


def writer_for(path: str | os.PathLike[str]) -> Callable[[pl.DataFrame, Path], None]:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise OptionError(f"Cannot write {path}: end its name in one of {', '.join(_WRITERS)}.")
    return _WRITERS[suffix]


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
    frame = frame.with_columns(guarded(column) for column in frame if column.dtype == pl.String)
    frame.columns = guarded(pl.Series(frame.columns, dtype=pl.String)).to_list()
    frame.write_csv(path, separator=separator)


def _write_excel(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if frame.height > _EXCEL_ROWS:
        raise LimitError(
            f"A sheet holds {_EXCEL_ROWS:,} rows, and there are {frame.height:,}. Write .parquet.",
            limit=_EXCEL_ROWS,
        )
    # Excel has no time zones and no microseconds, so such times are written as text.
    texts = [
        column.dt.to_string("iso")
        for column in frame
        if isinstance(column.dtype, pl.Datetime)
        and (column.dtype.time_zone or (column.dt.microsecond() % 1000 > 0).any())
    ]
    frame = _flat(frame).with_columns(texts)
    settings = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "nan_inf_to_errors": True}
    with Workbook(path, settings | {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.set_column(0, max(frame.width - 1, 0), 20)
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate([frame.columns, *frame.iter_rows()]):
            for column, cell in enumerate(cells):
                # Only write_string never takes text for a formula or a link.
                (sheet.write_string if isinstance(cell, str) else sheet.write)(row, column, cell)


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": _write_csv,
    ".tsv": lambda frame, path: _write_csv(frame, path, "\t"),
    ".json": pl.DataFrame.write_json,
    ".jsonl": pl.DataFrame.write_ndjson,
    ".xlsx": _write_excel,
}
