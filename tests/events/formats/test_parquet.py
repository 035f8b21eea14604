"""Parquet as Spark, Hive, DuckDB and Arrow write it."""

from datetime import UTC, datetime
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from forewarn import ForewarnError
from forewarn.events import read_events

ROW = pl.DataFrame({"time": [1], "variable": ["pulse"], "value": [70]})


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_unfinished_work_and_null_partitions_are_no_rows(tmp_path, pattern):
    for folder in ("entity=ann", "_temporary/0/entity=ann", "entity=__HIVE_DEFAULT_PARTITION__"):
        ROW.write_parquet(tmp_path / folder / "part-0.parquet", mkdir=True)
    events = read_events(tmp_path / pattern)
    assert events.to_frame()["entity"].to_list() == ["ann"]
    assert events.skipped == {"no entity": 1}


def test_a_table_with_a_log_of_its_own_is_refused(tmp_path):
    ROW.with_columns(entity=1).write_parquet(tmp_path / "part-0.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ForewarnError, match="_delta_log.*plain Parquet"):
        read_events(tmp_path)


def test_uuids_bytes_and_offsets_of_part_of_an_hour(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "0")
    name, noon = "123e4567-e89b-42d3-a456-426614174000", datetime(2024, 3, 1, 12, tzinfo=UTC)
    columns = {
        "entity": pa.array([UUID(name).bytes], pa.uuid()),
        "time": pa.array([noon], pa.timestamp("ns", "-03:30")),
        "variable": pa.array([b"sixteen  letters"]),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    got = read_events(tmp_path / "a.parquet").to_frame()
    assert got.select("entity", "time", "variable", "utc_offset").rows() == [
        (name, noon, "sixteen  letters", -210)
    ]
