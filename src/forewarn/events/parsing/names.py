"""Names of entities and variables, held as Enums so that work on them is done once a name."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from forewarn.events.parsing.columnwise import (
    MANY,
    cast_on_every_core,
    counts_by_code,
    gathered,
    matching,
)

_UNTIDY = r"^$|^ | $|[^ -~]"
_INTEGERS = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
_FEW = 2_000  # cells that are quicker to read one by one than to find their distinct names
_RUN = 6  # equal cells in a row, on average, from which runs are quicker to read than cells


def as_text(column: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where empty. The number 7.0 is `7`, as the integer is."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    if dtype == pl.Duration:
        return column.dt.to_string("polars")
    text = column.cast(pl.String)
    if dtype.is_integer() or not matching(text, _UNTIDY).any():
        return text
    # An accent can be stored in two ways, and pasted text brings characters that do not show.
    text = text.str.normalize("NFC").str.replace_all("[\0\u200b\ufeff]", "")
    text = text.str.replace_all("[\u00a0\u202f]", " ").str.strip_chars()
    return text.set(text.eq_missing(""), None)


def as_names(column: pl.Series) -> pl.Series:
    """Cells as an Enum over their sorted, trimmed texts."""
    if len(column) <= _FEW:
        return _enumerated(as_text(column)).alias(column.name)
    if len(column) > MANY and not column.has_nulls() and _comes_in_runs(column):
        # Rows usually come entity by entity, and then each run needs one look-up.
        runs = column.rle().struct.unnest()
        if _RUN * runs.height < len(column):
            names, lengths = as_names(runs["value"]).alias(column.name), runs["len"].to_numpy()
            if len(names) > MANY or names.has_nulls():
                return names.gather(np.arange(len(names), dtype=np.uint32).repeat(lengths))
            codes = names.to_physical().to_numpy().repeat(lengths)
            return pl.Series(column.name, codes).cat.to(names.dtype)
    if column.dtype == pl.String and _ascends(column):
        return _enumerated(as_text(column))
    if column.dtype in _INTEGERS and not column.has_nulls():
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
    coded = column.to_physical()
    counts = counts_by_code(coded, int(coded.max() or 0) + 1)  # type: ignore[arg-type]
    places = pl.Series(np.flatnonzero(counts), dtype=coded.dtype)
    names = _enumerated(as_text(places.cat.to(column.dtype)))
    return gathered(names, places, coded).alias(column.name)


def _comes_in_runs(column: pl.Series) -> bool:
    head = column.head(MANY // 10)
    return _RUN * head.rle().len() < len(head)


def _ascends(text: pl.Series) -> bool:
    """Whether these are many names, each greater than the last."""
    if len(text) < MANY // 10 or text.has_nulls():
        return False
    return all((part[1:] > part[:-1]).all() for part in (text.head(100), text))


def categorised(text: pl.Series) -> pl.Series:
    """Text as a Categorical whose codes no other column shares."""
    return cast_on_every_core(text, pl.Categorical(pl.Categories.random()))


def renamed(column: pl.Series, names: pl.Series) -> pl.Series:
    """A coded column with new names by code. Equal names merge, and a null name gives nulls."""
    return _enumerated(names).gather(column.to_physical()).alias(column.name)


def names_of(column: pl.Series) -> pl.Series:
    """An Enum column's names, by code."""
    dtype = column.dtype  # which Polars builds anew each time, name by name
    assert isinstance(dtype, pl.Enum)
    return dtype.categories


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
    if len(text) <= _FEW:
        return text.cast(pl.Enum(pl.Series("", sorted(set(text.to_list()) - {None}), pl.String)))
    if _ascends(text):
        return pl.Series(text.name, np.arange(len(text), dtype=np.uint32)).cat.to(pl.Enum(text))
    return text.cast(pl.Enum(text.drop_nulls().unique().sort()))
