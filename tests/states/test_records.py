import numpy as np
import polars as pl
import pytest

from forewarn.base.clock import FOREVER, TICKS
from forewarn.events import read_events
from forewarn.risk.cautions import reading_ages
from forewarn.states import grouping, records
from forewarn.states.instances import Instances
from forewarn.states.summaries import latest_of_many
from forewarn.states.tracks import ENTRY, Channel
from forewarn.states.vocabulary import common_channels

NAMES = "abcdef"
CHANNELS = tuple(Channel(name, "number") for name in NAMES)
INSTANCES = Instances(
    np.arange(0, 24, 2, dtype=np.int32).repeat(3), np.tile([5, 20, 45], 12) * TICKS
)


@pytest.fixture(scope="module")
def table():
    """Shuffled, with ties, and with variables from common to rare."""
    rng, size = np.random.default_rng(0), 600
    return pl.DataFrame(
        {
            "entity": [f"{code:02}" for code in rng.integers(20, size=size)],
            "time": rng.integers(40, size=size),
            "variable": rng.choice(list(NAMES), size, p=[0.4, 0.3, 0.02, 0.2, 0.07, 0.01]),
            "value": rng.integers(99, size=size).astype(float),
        }
    )


@pytest.fixture(params=[(10**6, 10**6), (200, 50), (1, 7)], ids=["whole", "some", "apart"])
def read(request, monkeypatch, table):
    monkeypatch.setattr(records, "_STACK_ROWS", request.param[0])
    monkeypatch.setattr(grouping, "_TASK_ROWS", request.param[1])
    return grouping.read_records(read_events(table))


def test_each_channel_has_its_rows_in_order(read, table):
    for channel in CHANNELS:
        rows, its = read.rows(channel), table.filter(variable=channel.variable)
        expected = sorted((int(entity), time, value) for entity, time, _, value in its.rows())
        assert list(zip(rows.entity, rows.time // TICKS, rows.value, strict=True)) == expected
    firsts = table.group_by("entity").agg(pl.col("time").min()).sort("entity")["time"]
    assert (read.rows(ENTRY).time // TICKS).tolist() == firsts.to_list()


def test_latest_values_and_ages_are_those_of_a_plain_search(read, table):
    expected, ages, rows = {}, [], table.rows()
    for instance, (entity, now) in enumerate(zip(*INSTANCES, strict=True)):
        seen = [row[1:] for row in rows if int(row[0]) == entity and row[1] * TICKS <= now]
        ages.append(now - max(seen)[0] * TICKS if seen else FOREVER)
        for place, name in enumerate(NAMES):
            its = [(time, value) for time, variable, value in seen if variable == name]
            if its and max(its)[0] * TICKS >= now - 10 * TICKS:
                latest = [value for time, value in its if time == max(its)[0]]
                expected[place, instance] = np.median(latest)
    found = latest_of_many(read, CHANNELS, INSTANCES, 10 * TICKS)
    assert {(c, i): v for some in found for c, i, v in zip(*some, strict=True)} == expected
    assert reading_ages(read, CHANNELS, INSTANCES).tolist() == ages


def test_a_channel_reaches_each_of_its_entities_once(read, table):
    weights = np.random.default_rng(0).integers(9, size=(2, 15))
    having = [{int(one) for one in table.filter(variable=name)["entity"]} for name in NAMES]
    expected = [[sum(line[e] for e in some if e < 15) for some in having] for line in weights]
    assert read.reach(CHANNELS, weights).tolist() == expected


def test_a_deleted_measurement_is_no_sign():
    rows = [
        {"entity": code, "time": time, "variable": name, "value": value}
        for code in range(24)
        for time, name, value in [(1, "K", "4"), (2, "K", "withdrawn"), (3, "care", "withdrawn")]
    ]
    common = common_channels(grouping.read_records(read_events(rows)), INSTANCES)
    assert [channel.variable for channel, _ in common if channel.only] == ["care"]
