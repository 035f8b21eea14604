"""The short cuts for many names against their twin, which takes one cell at a time."""

import numpy as np
import polars as pl
import pytest

from forewarn.events.parsing.names import as_names, names_of, on_shared_names

NUMBERS = np.arange(9000)
ASCENDING = [f"p{number:05}" for number in NUMBERS]
COLUMNS = {
    "ascending": ASCENDING,
    "ascending until trimmed": ["", " p00007", *ASCENDING, "p08999 "],
    "one out of order": [*ASCENDING, "a"],
    "integers": NUMBERS[::-1],
    "far apart": NUMBERS * 10**9,
}


def assert_named(found, cells):
    expected = [str(cell).strip() or None for cell in cells]
    assert found.to_list() == expected
    assert names_of(found).to_list() == sorted(set(expected) - {None})


@pytest.mark.parametrize("run", [1, 7])
@pytest.mark.parametrize("name", COLUMNS)
def test_many_names_are_trimmed_and_sorted(name, run):
    cells = np.repeat(COLUMNS[name], run)
    assert_named(as_names(pl.Series(cells)), cells.tolist())


@pytest.mark.parametrize("overlap", [0, 5])
def test_frames_come_to_share_their_names(overlap):
    parts = [ASCENDING[: 4000 + overlap][::-1], [], ASCENDING[4000:]]
    frames = [as_names(pl.Series("entity", part, pl.String)).to_frame() for part in parts]
    assert_named(pl.concat(on_shared_names(frames, "entity"))["entity"], sum(parts, []))
