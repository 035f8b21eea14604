"""Names of entities and variables, held as Enums so that work on them is done once a name."""

from collections.abc import Sequence

import numpy as np
import polars as pl

_UNTIDY = r"^$|^ | $|[^ -~]"
_INTEGERS = (pl.Int16, pl.Int32, pl.Int64, pl.UInt16, pl.UInt32, pl.UInt64)
_MANY = 50_000  # rows from which a query on every core repays its start
_RUN = 6  # equal cells in a row, on average, from which runs are quicker to read than cells


def as_text(column: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where empty. The number 7.0 is `7`, as the integer is."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    text = column.cast(pl.String)
    if not text.str.contains(_UNTIDY).any():
        return text
    # An accent can be stored in two ways, and pasted text brings characters that do not show.
    text = text.str.normalize("NFC").str.replace_all("[\0\u200b\ufeff]", "")
    text = text.str.replace_all("[\u00a0\u202f]", " ").str.strip_chars()
    return text.set(text.eq_missing(""), None)


def as_names(column: pl.Series) -> pl.Series:
    """Cells as an Enum over their sorted, trimmed texts."""
    if len(column) > _MANY and not column.has_nulls() and _comes_in_runs(column):
        # Rows usually come entity by entity, and then each run needs one look-up.
        runs = column.rle().struct.unnest()
        if _RUN * runs.height < len(column):
            own = runs["value"]
            in_order = own.dtype == pl.String and own.is_sorted()
            names = _enumerated(as_text(own)) if in_order else as_names(own)
            if not names.has_nulls():
                codes = np.repeat(names.to_physical().to_numpy(), runs["len"].to_numpy())
                return pl.Series(column.name, codes).cat.to(names.dtype)
    if column.dtype in _INTEGERS and not column.has_nulls() and len(column):
        numbers = column.to_numpy()
        least, most = int(numbers.min()), int(numbers.max())
        if least >= 0 and most < 4 * len(numbers) + 200_000:
            seen = np.zeros(most + 1, bool)
            seen[numbers] = True
            present = np.flatnonzero(seen)
            names = pl.Series(present).cast(pl.String)
            names = names.cast(pl.Enum(names.sort()))
            codes = np.zeros(most + 1, names.to_physical().to_numpy().dtype)
            codes[present] = names.to_physical().to_numpy()
            return pl.Series(column.name, codes[numbers]).cat.to(names.dtype)
    if column.dtype.is_numeric():
        distinct = column.unique().drop_nulls()
        names = _enumerated(as_text(distinct))
        return column.replace_strict(distinct, names, default=None, return_dtype=names.dtype)
    if not isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = categorised(column.cast(pl.String))
    counts = np.bincount(column.to_physical().drop_nulls().to_numpy(), minlength=1)
    places = pl.Series(np.flatnonzero(counts), dtype=column.to_physical().dtype)
    used = places.cat.to(column.dtype)
    names = pl.repeat(None, len(counts), dtype=pl.String, eager=True)
    return renamed(column, names.scatter(places, as_text(used)))


def _comes_in_runs(column: pl.Series) -> bool:
    head = column.head(_MANY // 10)
    return _RUN * head.rle().len() < len(head)


def categorised(text: pl.Series) -> pl.Series:
    """Text with codes of its own, which no other column shares."""
    private = pl.Categorical(pl.Categories.random())
    many = len(text) > _MANY
    return text.to_frame().lazy().cast(private).collect()[:, 0] if many else text.cast(private)


def renamed(column: pl.Series, names: pl.Series) -> pl.Series:
    """A coded column with new names by code. Equal names merge, and a null name gives nulls."""
    return _enumerated(names).gather(column.to_physical()).alias(column.name)


def names_of(column: pl.Series) -> pl.Series:
    """An Enum column's names, by code."""
    assert isinstance(column.dtype, pl.Enum)
    return column.dtype.categories


def on_shared_names(frames: Sequence[pl.DataFrame], column: str) -> list[pl.DataFrame]:
    """The frames with one Enum for `column`, so that they can be stacked."""
    names = pl.Enum(pl.concat([names_of(frame[column]) for frame in frames]).unique().sort())
    return [
        frame.with_columns(
            names_of(frame[column]).cast(names).gather(frame[column].to_physical()).alias(column)
        )
        for frame in frames
    ]


def _enumerated(text: pl.Series) -> pl.Series:
    if not text.has_nulls() and (text[1:] > text[:-1]).all():
        names = pl.Enum(text)
        code = pl.Series(dtype=names).to_physical().dtype
        return pl.Series(text.name, np.arange(len(text)), code).cat.to(names)
    return text.cast(pl.Enum(text.drop_nulls().unique().sort()))
