"""Result tables as files."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from forewarn.base.errors import LimitError, OptionError
from forewarn.base.files import replacing
from forewarn.events.formats.formulas import guarded

_Writer = Callable[[Iterator[pl.DataFrame], Path], None]

_EXCEL_ROWS = 1_048_575


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` in the format that the extension names, whole or not at all."""
    write_parts([frame], path)


def write_parts(parts: Iterable[pl.DataFrame], path: str | os.PathLike[str]) -> None:
    """`write_table` of one or more frames with the same columns, which are never all held."""
    write = writer_for(path)
    with replacing(path) as draft:
        write(iter(parts), draft)


def writer_for(path: str | os.PathLike[str]) -> _Writer:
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


def _write_parquet(parts: Iterator[pl.DataFrame], path: Path) -> None:
    first = next(parts)
    if (second := next(parts, None)) is None:
        return first.write_parquet(path)
    # Polars cannot append to a file, but it can copy several into one without holding them.
    with TemporaryDirectory(prefix=".forewarn-", dir=path.parent) as folder:
        files = []
        for number, frame in enumerate(chain([first, second], parts)):
            files.append(Path(folder, str(number)))
            frame.write_parquet(files[-1], compression="lz4")
        pl.scan_parquet(files, glob=False, hive_partitioning=False).sink_parquet(path)


def _write_csv(parts: Iterator[pl.DataFrame], path: Path, separator: str = ",") -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(map(_flat, parts)):
            frame = frame.with_columns(guarded(each) for each in frame if each.dtype == pl.String)
            frame.columns = guarded(pl.Series(frame.columns, dtype=pl.String)).to_list()
            frame.write_csv(file, separator=separator, include_header=not number)


def _write_json(parts: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        for number, frame in enumerate(filter(len, parts)):
            file.write(b"," * bool(number) + frame.write_json()[1:-1].encode())
        file.write(b"]")


def _write_json_lines(parts: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for frame in parts:
            frame.write_ndjson(file)


def _write_excel(parts: Iterator[pl.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook

    frame = next(parts)
    while frame.height <= _EXCEL_ROWS and (part := next(parts, None)) is not None:
        frame = frame.vstack(part)
    if (rows := frame.height + sum(map(len, parts))) > _EXCEL_ROWS:
        raise LimitError(
            f"A sheet holds {_EXCEL_ROWS:,} rows, and there are {rows:,}. Write .parquet.",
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


_WRITERS: dict[str, _Writer] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_excel,
}
