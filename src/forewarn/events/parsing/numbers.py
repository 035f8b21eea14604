"""Numbers as people write them: decimal commas, grouped thousands, a typeset minus."""

import polars as pl

from forewarn.events.options import ReadOptions
from forewarn.events.parsing.columnwise import cast_on_every_core, matching
from forewarn.events.raw import AmbiguityError, RawTable

Examples = set[tuple[str, str]]  # a decimal mark, and a cell that can only be read with it

_USUAL = 5  # different numbers that show a mark to be the table's usual one
_SAMPLE = 2_000  # rows
_TYPESET = dict(zip("−–－＋．０１２３４５６７８９", "---+.0123456789", strict=True))
# Accounting negatives. Only with decimals, since 3- and (3) are also grades and footnotes.
_ACCOUNTING = r"^\(([0-9.,]+[.,][0-9]+)\)$|^([0-9.,]+[.,][0-9]+)-$"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_GROUP = "[ '’\u00a0\u202f\u2009]"
_EITHER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 or 1.234
_POINT = (
    rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,[0-9]{{2}})*(?:,[0-9]{{3}})+|(?:{_GROUP}[0-9]{{3}})+))"
    rf"(?:\.[0-9]*)?{_EXPONENT}$"
)
_COMMA = (
    rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.[0-9]{{3}})+|(?:{_GROUP}[0-9]{{3}})+))"
    rf"(?:,[0-9]+)?{_EXPONENT}$"
)


def as_float(column: pl.Series) -> pl.Series:
    """Typed numbers as Float64. A float32 1.2 becomes 1.2, and not 1.2000000477."""
    if column.dtype.is_decimal() or (column.dtype.is_float() and column.dtype != pl.Float64):
        column = column.cast(pl.String)
    return column.cast(pl.Float64)


def plain_numbers(text: pl.Series, dtype: type[pl.DataType] = pl.Float64) -> pl.Series:
    """The numbers that are written as a program writes them, and null for the rest."""
    return cast_on_every_core(text, dtype())


def written_numbers(text: pl.Series, table: RawTable, options: ReadOptions) -> pl.Series:
    """Trimmed text as Float64, null where it is no number.

    Only `1,234` and `1.234` need the decimal mark to be known. The table's other numbers show it.
    """
    if not matching(text, r"\d").any():
        return pl.Series(text.name, [None], pl.Float64).new_from_index(0, len(text))
    text = text.str.replace_many(_TYPESET).str.replace(_ACCOUNTING, "-$1$2")
    by_point = _read(text, _POINT, f",|{_GROUP}")
    by_comma = _read(text, _COMMA, rf"\.|{_GROUP}")
    either = text.str.contains(_EITHER)
    if either.any() or text.str.contains(",", literal=True).any():
        shown = _examples_in(text)
        table.notes.setdefault("shown", set()).update(shown)  # for the other parts of a large table
    if either.any():
        mark = options.get("decimal") or _decimal_mark(text.filter(either), shown, table, options)
        if mark is None:
            table.refuse(
                text, either, "could have decimals or thousands. "
                "Name the decimal mark with `decimal=`, as '.' or ','.", AmbiguityError,
            )  # fmt: skip
        if mark == ",":
            return by_comma.fill_null(by_point)
    return by_point.fill_null(by_comma)


def _read(text: pl.Series, form: str, grouping: str) -> pl.Series:
    digits = text.str.extract(form, 0).str.replace_all(grouping, "")
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _decimal_mark(
    either: pl.Series, shown: Examples, table: RawTable, options: ReadOptions
) -> str | None:
    """The mark by which to read these cells, if the separator or other numbers show it."""
    marks = {mark for mark, _ in shown or _table_examples(table)}
    shown = {example for example in shown | _table_examples(table) if example[0] in marks}
    commas, points = (either.str.contains(mark, literal=True).any() for mark in ",.")
    if len(marks) == 1 and _settles(shown, commas, points, table):
        return min(marks)
    if not (marks or commas or table.points_may_group):
        return "."
    return options.get("remembered", {}).get("decimal")


def _settles(shown: Examples, commas: bool, points: bool, table: RawTable) -> bool:
    """Whether the examples suffice. One mistyped cell must not multiply others by 1000."""
    if any(sum(map(cell.count, ".,")) > 1 for _, cell in shown):  # as in 1.234,5
        return True
    expected = "," if table.points_may_group else "."
    mark, is_usual = min(shown)[0], len(shown) >= _USUAL
    if mark == ".":
        return mark == expected or is_usual or not commas
    return mark == expected and is_usual if points else mark == expected or is_usual


def _examples_in(text: pl.Series) -> Examples:
    text = text.filter(text.str.contains("[0-9][.,]|[.,][0-9]"))
    point, comma = text.str.contains(_POINT), text.str.contains(_COMMA)
    examples: Examples = set()
    for mark, only in [(".", point & ~comma), (",", comma & ~point)]:
        cells = text.filter(only)
        grouped = cells.filter(cells.str.contains("[.,].*[.,]")).head(1)
        examples |= {
            (mark, cell) for cell in (*grouped, *cells.unique(maintain_order=True)[:_USUAL])
        }
    return examples


def _table_examples(table: RawTable) -> Examples:
    """From the first rows of a table's columns of numbers, where the mark is in doubt."""
    if "marks" not in table.notes:
        table.notes["marks"] = set()
        head = table.frame.head(_SAMPLE).get_columns()
        columns = [column for column in head if column.dtype == pl.String]
        texts = ("".join(filter(None, column.to_list())) for column in columns)
        if table.points_may_group or any("," in text for text in texts):
            for cells in (column.str.strip_chars() for column in columns):
                numbers = cells.str.contains(_POINT) | cells.str.contains(_COMMA)
                if numbers.sum() > 0.5 * cells.count():
                    table.notes["marks"] |= _examples_in(cells)
    return table.notes["marks"]


def examples_seen(table: RawTable) -> Examples:
    """What reading a table has shown of its decimal mark."""
    return {*table.notes.get("marks", ()), *table.notes.get("shown", ())}


def may_have_commas(table: RawTable, options: ReadOptions) -> bool:
    """Whether `1.234` might be a thousand and more, so that `plain_numbers` will not do."""
    if "decimal" in options:
        return options["decimal"] == ","
    marks = {mark for mark, _ in _table_examples(table)}
    return "," in marks or (table.points_may_group and not marks)
