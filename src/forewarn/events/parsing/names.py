"""Names of entities and variables, held as Enums so that work on them is done once a name."""

from collections.abc import Sequence
from itertools import accumulate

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
            names, lengths = as_names(runs["value"]).alias(column.name), runs["len"].to_numpy()
            if len(names) > _MANY or names.has_nulls():
                return names.gather(np.arange(len(names), dtype=np.uint32).repeat(lengths))
            codes = names.to_physical().to_numpy().repeat(lengths)
            return pl.Series(column.name, codes).cat.to(names.dtype)
    if column.dtype == pl.String and _ascends(column):
        return _enumerated(as_text(column))
    if column.dtype in _INTEGERS and not column.has_nulls() and len(column):
        numbers = column.to_numpy()
        least, most = int(numbers.min()), int(numbers.max())
        if least >= 0 and most < 4 * len(numbers) + 200_000:
            seen = np.zeros(most + 1, bool)
            seen[numbers] = True
            present = np.flatnonzero(seen)
            names = pl.Series(present).cast(pl.String)
            order = names.arg_sort().to_numpy()
            codes = np.zeros(most + 1, np.uint32)
            codes[present[order]] = np.arange(len(order))
            return pl.Series(column.name, codes[numbers]).cat.to(pl.Enum(names.gather(order)))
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


def _ascends(text: pl.Series) -> bool:
    """Whether these are many names, each greater than the last."""
    if len(text) < _MANY // 10 or text.has_nulls():
        return False
    return all((part[1:] > part[:-1]).all() for part in (text.head(100), text))


def categorised(text: pl.Series) -> pl.Series:
    """Text as a Categorical whose codes no other column shares."""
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
    each = [names_of(frame[column]) for frame in frames]
    # All at once, since Polars goes through every name whenever it is given an Enum.
    names, starts = _enumerated(pl.concat(each)), accumulate(map(len, each), initial=0)
    return [
        frame.with_columns(names.slice(start).gather(frame[column].to_physical()).alias(column))
        for frame, start in zip(frames, starts, strict=False)
    ]


def _enumerated(text: pl.Series) -> pl.Series:
    if _ascends(text):
        return pl.Series(text.name, np.arange(len(text), dtype=np.uint32)).cat.to(pl.Enum(text))
    return text.cast(pl.Enum(text.drop_nulls().unique().sort()))
