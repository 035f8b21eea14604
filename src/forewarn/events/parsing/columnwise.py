"""Steps over a column that are quick at any length.

Each expression of Polars has a fixed cost, which is most of the work for one request to the
monitor, and it stays on one core unless it is part of a query.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import TypeVar

import numpy as np
import polars as pl

Result = TypeVar("Result")

MANY = 50_000  # rows from which a query on every core repays its start
_FEW_CODES = 12  # for which a comparison with each is quicker than counting
_HANDFUL = 32  # cells, as in one request to the monitor


def matching(text: pl.Series, pattern: str) -> pl.Series:
    """`text.str.contains(pattern)`, for a pattern that Python reads alike, with no literal $."""
    if len(text) > _HANDFUL:
        return on_every_core(text, pl.first().str.contains(pattern))
    search = _compiled(pattern).search
    found = [None if cell is None else bool(search(cell)) for cell in text.to_list()]
    return pl.Series(text.name, found, pl.Boolean)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("$", r"\Z"))  # Python's $ also matches ahead of a line feed


def cached_for_a_handful(work: Callable[[pl.Series], Result]) -> Callable[[pl.Series], Result]:
    """For a function of text alone. A feed sends the same few words again and again.

    The result is shared, so it must not be changed in place.
    """

    @lru_cache(2048)
    def of_cells(*cells: str | None) -> Result:
        return work(pl.Series("", cells, pl.String))

    @wraps(work)
    def cached(text: pl.Series) -> Result:
        if len(text) > _HANDFUL or sum(map(len, filter(None, cells := text.to_list()))) > 1000:
            return work(text)
        return of_cells(*cells)

    return cached


def cast_on_every_core(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A cell that does not fit becomes null."""
    if len(cells) <= MANY:
        return cells.cast(dtype, strict=False)
    return on_every_core(cells, pl.first().cast(dtype, strict=False))


def on_every_core(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression of `pl.first()`. Few cells stay on this thread, which is quicker."""
    frame = cells.to_frame()
    many = len(cells) > MANY
    return (frame.lazy().select(expression).collect() if many else frame.select(expression))[:, 0]


def counts_by_code(codes: pl.Series, size: int) -> np.ndarray:
    """How often each code below `size` occurs. NumPy widens codes, so it gets some at a time."""
    codes, step = codes.drop_nulls() if codes.has_nulls() else codes, max(MANY, size)
    if size <= _FEW_CODES and len(codes) > MANY:
        return np.array([(codes == code).sum() for code in range(size)], np.int64)
    counts = np.zeros(size, np.int64)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes.slice(start, step).to_numpy(), minlength=size)
    return counts


def gathered(cells: pl.Series, places: pl.Series, codes: pl.Series) -> pl.Series:
    """The cell for each of `codes`, where `places` has the code of each cell."""
    used = places.to_numpy()
    order = np.zeros(int(used.max(initial=0)) + 1, np.uint32)
    order[used] = np.arange(len(used))
    return (cells.gather(order) if len(used) else cells).gather(codes).rechunk()
