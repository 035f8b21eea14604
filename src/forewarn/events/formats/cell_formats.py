"""A sheet's number formats and merged cells, which fastexcel does not report."""

import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import fromstring

import polars as pl
import xlrd

DATE, PERCENT = "date", "%"  # the only other format kept is zero padding, such as 000

# The formats that ECMA-376 numbers instead of spelling out.
_BUILT_IN = {
    "9": "0%", "10": "0.00%", "14": "mm-dd-yy", "15": "d-mmm-yy", "16": "d-mmm", "17": "mmm-yy",
}  # fmt: skip
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^]]*\]')
_MERGED = re.compile(r"""mergeCell\s+ref=["']([A-Z]{1,3})([0-9]{1,7}):[A-Z]+([0-9]{1,7})""")


class SheetStyles(NamedTuple):
    cells: pl.DataFrame  # `column`, `row` and `format` of those whose format changes their meaning
    merged: dict[int, list[range]]  # by column, the rows of each merged cell

    def formats(self, column: int, height: int) -> pl.Series:
        cells = self.cells.filter(pl.col("column") == column, pl.col("row") < height)
        return cells["format"].clear(height).scatter(cells["row"], cells["format"])


def column_number(letters: str) -> int:
    """
    >>> column_number("A"), column_number("AB")
    (1, 28)
    """
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def sheet_styles(path: Path, sheet: str) -> SheetStyles:
    """Rows and columns count from 0."""
    if not zipfile.is_zipfile(path):
        return _xls_styles(path, sheet)
    with zipfile.ZipFile(path) as archive:
        formats = _formats(archive)
        content = archive.read(_part(archive, sheet)).decode(errors="replace")
    merged: dict[int, list[range]] = {}
    for letters, first, last in _MERGED.findall(content):
        merged.setdefault(column_number(letters) - 1, []).append(range(int(first) - 1, int(last)))
    styled = rf"""<(?:\w+:)?c\s(?:[^>]*\s)?s=["'](?:{"|".join(formats)})["'][^>]*"""
    tags = pl.Series([content if formats else ""]).str.extract_all(styled)[0]
    place = tags.str.extract_groups(r"""\sr=["'](?<column>[A-Z]{1,3})(?<row>[1-9][0-9]{0,6})""")
    cells = place.struct.unnest().with_columns(style=tags.str.extract(r"""\ss=["']([0-9]+)"""))
    cells = cells.drop_nulls()
    columns = {letters: column_number(letters) - 1 for letters in cells["column"].unique()}
    cells = cells.select(
        pl.col("column").replace_strict(columns, default=None, return_dtype=pl.Int64),
        pl.col("row").cast(pl.Int64) - 1,
        format=pl.col("style").replace_strict(formats, default=None, return_dtype=pl.String),
    )
    return SheetStyles(cells, merged)


def _xls_styles(path: Path, name: str) -> SheetStyles:
    book = xlrd.open_workbook(str(path), io.StringIO(), formatting_info=True)
    sheet, codes = book.sheet_by_name(name), book.format_map
    formats = [_meaning(codes[style.format_key].format_str or "") for style in book.xf_list]
    cells = [
        (column, row, meaning)
        for row in range(sheet.nrows)
        for column, cell in enumerate(sheet.row(row))
        if (meaning := formats[cell.xf_index])
    ]
    merged: dict[int, list[range]] = {}
    for first, stop, column, _ in sheet.merged_cells:
        merged.setdefault(column, []).append(range(first, stop))
    schema = {"column": pl.Int64, "row": pl.Int64, "format": pl.String}
    return SheetStyles(pl.DataFrame(cells, schema, orient="row"), merged)


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    facts = {each.get("name"): each.attrib for each in sheets}[sheet]
    link = {name.rpartition("}")[2]: value for name, value in facts.items()}["id"]
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the number of a style, its format if that changes what a cell means."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    spelled = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {each.attrib["numFmtId"]: each.attrib["formatCode"] for each in spelled}
    used = (
        codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf")
    )
    return {str(number): meaning for number, meaning in enumerate(map(_meaning, used)) if meaning}


def _meaning(code: str) -> str | None:
    code = _LITERAL.sub("", code).split(";")[0].lower()
    if "%" in code:
        return PERCENT
    if re.fullmatch("00+", code):
        return code
    return DATE if re.search("[dy]", code) and "h" not in code else None
