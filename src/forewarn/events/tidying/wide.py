"""Tables with a column for each variable."""

import re

import polars as pl

from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, setting
from forewarn.events.parsing.columns import folded, is_flat, listed, no_column
from forewarn.events.parsing.values import Values, read_values
from forewarn.events.raw import AmbiguityError, RawTable, data_error

_OF_LONG_TABLES = re.compile(
    r"^(?:(?:lab|test|event) ?)?"
    r"(?:parameter|test|item|code|event|name|type|analyte|measure(?:ment)?|result|valuenum)"
    r"(?: ?(?:id|name|code|type|value))?$"
)
_MAY_BE_LONG = (
    "Name the one that says what was measured or what happened with `variable_column=`, "
    "or give `wide=True` if each column is a variable."
)


def unpivoted(
    keys: pl.DataFrame, table: RawTable, columns: list[str], options: ReadOptions
) -> pl.DataFrame:
    """A row for each cell that holds something. `keys` has each raw row's entity and times."""
    # The answer must never become a variable.
    labels = {"label", folded(setting(options, "label_column", "label"))}
    if answers := [name for name in columns if folded(name) in labels]:
        log.info(f"{table.name}: {answers[0]!r} is the label, so it is not read as a variable.")
    columns = [name for name in columns if name not in answers and is_flat(table.frame[name])]
    verbatim = {folded(name) for name in setting(options, "text_variables", [])}
    every = pl.repeat(True, keys.height, eager=True)
    cells = {
        name: read_values(
            table.frame[name],
            table,
            options,
            every if folded(name) in verbatim else None,
            readings=True,
        )
        for name in columns
    }
    if not cells or not (setting(options, "wide") or _is_plainly_wide(keys, cells)):
        raise no_column(table, "variable", _MAY_BE_LONG, error=AmbiguityError)
    fixed = listed(table, "fixed_columns", options)
    variables = pl.Enum(sorted({name.strip() for name in cells}))
    parts = []
    for name, values in cells.items():
        held = values.columns()
        filled = [pl.col(part) if part == "void" else pl.col(part).is_not_null() for part in held]
        rows = keys.with_columns(**held).filter(pl.any_horizontal(filled))
        if name in fixed:
            rows = once(rows.select("entity", *held), name, table.name)
        parts.append(rows.with_columns(variable=pl.lit(name.strip(), variables)))
    return pl.concat([keys.clear(), *parts], how="diagonal")


def _is_plainly_wide(keys: pl.DataFrame, cells: dict[str, Values]) -> bool:
    """A long table gives itself away by its headers, its repeated keys or its words."""
    is_numeric = [
        values.text is None or values.text.count() <= values.number.count()
        for values in cells.values()
    ]
    signs = [
        any(_OF_LONG_TABLES.search(folded(name)) for name in cells),
        keys.select("entity", "time").n_unique() < 0.9 * keys.height,
        not is_numeric[0] and sum(is_numeric) < 2,
    ]
    return sum(signs) < (2 if sum(is_numeric) >= 6 else 1)


def once(rows: pl.DataFrame, name: str, source: str) -> pl.DataFrame:
    """The rows of a fixed column, which a wide table repeats."""
    rows = rows.unique(maintain_order=True)
    known = rows.filter(~pl.col("void")) if "void" in rows.columns else rows
    if (twice := known["entity"].is_duplicated()).any():
        raise data_error(
            source, f": {name!r} changes for entity {known['entity'].filter(twice)[0]!r}, "
            "so it is not a fixed fact. Take it out of `fixed_columns=`.", column=name,
        )  # fmt: skip
    return rows
