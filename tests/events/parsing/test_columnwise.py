"""A handful of cells gives what many do."""

import polars as pl
import pytest

from forewarn.events.parsing.columnwise import matching
from forewarn.events.parsing.names import as_names
from forewarn.events.parsing.values import PADDED, is_blank

CELLS = pl.Series(["007", "007\n", "7", None, "", "N/A", "#Div/0!", "\\N", "nab", " é", "z", "Z"])


@pytest.mark.parametrize("step", [is_blank, as_names, lambda cells: matching(cells, PADDED)])
@pytest.mark.parametrize("times", [10, 5000])
def test_the_length_of_a_column_changes_nothing(step, times):
    few, many = step(CELLS), step(pl.concat([CELLS] * times))
    assert few.dtype == many.dtype and few.to_list() == many.tail(len(CELLS)).to_list()


def test_a_pattern_ends_with_the_cell():
    assert matching(CELLS[:4], PADDED).to_list() == [True, False, False, None]
