"""Excel workbooks, read as the text that a CSV of the sheet would hold."""

import re
import zipfile
import zlib
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl
import xlrd

from forewarn.base.errors import some_of
from forewarn.events.formats import limits
from forewarn.events.formats.cell_formats import DATE, PERCENT, column_number, sheet_styles
from forewarn.events.formats.header import header_row, under_header
from forewarn.events.options import ReadOptions, for_format_1
from forewarn.events.parsing.columns import folded
from forewarn.events.raw import Origin, RawTable, data_error

_DAY_ZERO = datetime(1899, 12, 31)  # to which the reader adds a time of day or a duration
_DAMAGE = (
    fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, KeyError, SyntaxError,
    xlrd.XLRDError, xlrd.compdoc.CompDocError,
)  # fmt: skip
_CELL = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)""")


def read_workbook(path: Path, wanted: Collection[str], kind: str, options: ReadOptions) -> RawTable:
    try:
        if zipfile.is_zipfile(path):
            _inspect(path)
        return _read_sheet(path, wanted, kind, options.get("sheet"), for_format_1(options))
    except _DAMAGE as error:
        raise data_error(
            path,
            f"cannot be read as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as .xlsx, without a password.",
        ) from None


def _read_sheet(
    path: Path, wanted: Collection[str], kind: str, sheet: str | None, as_stored: bool
) -> RawTable:
    """`as_stored` ignores percent formats and padding."""
    book = fastexcel.read_excel(path)
    if sheet is not None and sheet not in book.sheet_names:
        raise data_error(
            path, f"has no sheet {sheet!r}. Its sheets are: {some_of(book.sheet_names)}."
        )
    names = [sheet] if sheet else [name for name in book.sheet_names if folded(name) == kind]
    cells = {name: _load(book, name, "string") for name in names or book.sheet_names}
    headers = {
        name: header_row(frame.head(limits.HEADER_WITHIN).iter_rows(), wanted)
        for name, frame in cells.items()
        if not frame.is_empty()
    }
    if not headers:
        raise data_error(path, "is empty. It needs a header and rows under it.")
    most = max(matches for _, matches in headers.values())
    sheet, *rivals = [name for name, (_, matches) in headers.items() if matches == most]
    if rivals:
        raise data_error(
            path,
            f"has several sheets that could be the {kind}: {some_of([sheet, *rivals])}. "
            f"Name the one that is {kind!r}, or choose the events' sheet with `sheet=`.",
        )
    numbers = _load(book, sheet, "float")
    margin = (
        book.load_sheet(sheet, header_row=None, n_rows=0, dtypes="string")
        .available_columns()[0]
        .absolute_index
    )
    top = headers[sheet][0] + 1

    styles = sheet_styles(path, sheet)
    body = []
    for place, text in enumerate(cells[sheet]):
        formats = styles.formats(margin + place, len(text))[top:]
        typed = _as_typed(text[top:], numbers[top:, place], formats, as_stored)
        body.append(_unmerged(typed, styles.merged.get(margin + place, []), top))
    return under_header(
        pl.DataFrame(body), cells[sheet].row(top - 1), Origin(str(path), 0, top + 1)
    )


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: "fastexcel.DType") -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _as_typed(text: pl.Series, number: pl.Series, formats: pl.Series, as_stored: bool) -> pl.Series:
    """Undo what the reader's text does to numbers, dates and durations."""
    read = text.cast(pl.Float64, strict=False)
    text = number.cast(pl.String).zip_with((read != number).fill_null(False), text)
    if formats.count() and not as_stored:
        text = _as_shown(text, number.set(read.is_null(), None), formats)
    stamps = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
    if not stamps.count():
        return text
    if (stamps < datetime(1900, 2, 28)).all():
        hours = (stamps - _DAY_ZERO).dt.total_hours().cast(pl.String)
        return (hours + stamps.dt.to_string(":%M:%S%.f")).fill_null(text).alias(text.name)
    # Excel stores a date as its midnight, so only a cell's format tells the two apart.
    is_date = (stamps == stamps.dt.truncate("1d")) & formats.eq_missing(DATE)
    dates = stamps.dt.to_string("%Y-%m-%d").alias(text.name)
    return dates.zip_with(is_date.fill_null(False), text)


def _as_shown(text: pl.Series, number: pl.Series, formats: pl.Series) -> pl.Series:
    """A percentage is stored as a share, and 007 as 7."""
    percent = (number * 100).round(10).cast(pl.String).str.strip_suffix(".0") + "%"
    text = percent.zip_with(formats.eq_missing(PERCENT) & number.is_not_null(), text)
    is_padded = (formats.str.starts_with("0") & text.str.contains("^[0-9]+$")).fill_null(False)
    padded = pl.select(pl.lit(text).str.zfill(formats.str.len_bytes())).to_series()
    return padded.zip_with(is_padded, text)


def _unmerged(cells: pl.Series, spans: list[range], top: int) -> pl.Series:
    """Merged cells show one value beside every row, and store it only in the first."""
    if not spans:
        return cells
    source = np.arange(len(cells))
    for rows in spans:
        if top <= rows.start < top + len(cells):
            source[rows.start - top : rows.stop - top] = rows.start - top
    return cells.gather(source)


def _inspect(path: Path) -> None:
    """Refuse what would take the reader too much memory, before it starts."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_expansion(size, path.stat().st_size, path)
        limits.check("workbook", size, path)
        for member in archive.infolist():
            with archive.open(member) as file:
                content = file.read(member.file_size + 1)
            if b"<!ENTITY" in content and member.filename.endswith((".xml", ".rels")):
                raise data_error(
                    path, "declares XML entities, which are never expanded. Save it from Excel."
                )
            if b"sheetData" in content:
                limits.check("cells", _span(content), path)


def _span(sheet: bytes) -> int:
    columns, rows = set(), 0
    for cell in _CELL.finditer(sheet):
        columns.add(cell[1])
        rows = max(rows, int(cell[2][:12]))
    letters = max(columns, key=lambda name: (len(name), name), default=b"").upper()[:7]
    return rows * column_number(letters.decode())
