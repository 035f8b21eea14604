import numpy as np
import polars as pl
import pytest

from forewarn.events.formats import database, text
from forewarn.events.shards import opening


@pytest.fixture
def streaming(monkeypatch):
    """Call it to have files streamed in shards of so many cells."""

    def from_now(cells):
        monkeypatch.setattr(opening, "SHARD_CELLS", cells)
        monkeypatch.setattr(opening, "_HELD_SHARDS", 0)
        monkeypatch.setattr(text, "BLOCK_BYTES", 2 * cells)
        monkeypatch.setattr(database, "CHUNK_ROWS", 7)

    return from_now


@pytest.fixture
def stored(tmp_path):
    """Write a table as one of the ways in which large ones are kept."""

    def store(table, layout="by entity", name="events"):
        path = tmp_path / f"{name}.parquet"
        if layout == "by time":
            table = table.sort("time", maintain_order=True)
        elif layout == "backwards":
            table = table.sort("entity", descending=True, maintain_order=True)
        if layout != "in files":
            table.write_parquet(path, row_group_size=1000)
            return path
        path.mkdir()
        for number, part in enumerate(table.iter_slices(1 + table.height // 7)):
            part.write_parquet(path / f"part-{number}.parquet")
        return path

    return store


@pytest.fixture(scope="session")
def mail():
    """Nine people, of whom every third changes pace, and two passers-by. The feed fails once."""
    rng, rows = np.random.default_rng(0), []
    for person in range(9):
        for day in set(range(280)) - {90, 91}:
            pace = 4 * (3 if person % 3 == 0 and day > 150 else 1)
            minutes = np.sort(rng.integers(480, 1080, rng.poisson(pace)))
            rows += [(f"u{person}", day * 1440 + minute) for minute in minutes]
    rows += [("u4 guest", 5000), ("zed", 9000)]
    table = pl.DataFrame(rows, ["entity", "time"], orient="row")
    return table.sort("entity", "time").with_columns(
        time=pl.datetime(2024, 1, 1) + pl.duration(minutes="time"),
        variable=rng.choice(["read", "send", "file"], len(rows)),
        size=rng.integers(1, 900, len(rows)).astype(str),
    )
