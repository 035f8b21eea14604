"""A row with the entity, variable and time of an earlier one replaces it once it is known."""

from pathlib import Path

import numpy as np
import pytest
from histories import table

import forewarn
from forewarn.base.clock import TICKS
from forewarn.events import read_events
from forewarn.risk.labels.rules import Readings
from forewarn.risk.stored import Condition
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances
from forewarn.states.series import series_of
from forewarn.states.tracks import Channel


def seen(channel, now, *rows):
    """The values that one instance sees, from rows of time, value, end and available."""
    events = read_events(table(*(("a", time, "x", *rest) for time, *rest in rows)))
    records = read_records(events, [channel])
    instance = Instances(np.zeros(1, np.int32), np.array([now * TICKS]))
    values = series_of(records, channel, instance, None).value.tolist()
    return values if channel.kind == "number" else [records.words[int(code)] for code in values]


@pytest.mark.parametrize(
    "channel, time, first, second, before, after",
    [
        (Channel("x", "number"), 0, 39.5, 36.8, [39.5], [36.8]),
        (Channel("x", "number", fixed=True), None, 700, 70, [700], [70]),
        (Channel("x", "text"), 0, "grows", "sterile", ["grows"], ["sterile"]),
        (Channel("x", "text", only="grows"), 0, "grows", "sterile", ["grows"], []),
        (Channel("x", "number"), 0, 7.9, "haemolysed", [7.9], []),
    ],
)
def test_a_correction_replaces_from_then_on(channel, time, first, second, before, after):
    rows = (time, first, None, 1), (time, second, None, 5)
    assert (seen(channel, 4, *rows), seen(channel, 5, *rows)) == (before, after)


def test_closing_one_interval_leaves_another_with_the_same_start():
    rows = (0, "heparin"), (0, "insulin"), (0, "heparin", 3, 3)
    assert seen(Channel("x", "interval"), 5, *rows) == ["heparin", "insulin"]


def test_a_corrected_text_does_not_split_its_variable_into_states():
    events = table(("a", 0, "x", "grows"), ("a", 0, "x", "sterile", None, 5))
    assert Channel("x", "text") in read_records(read_events(events)).channels


def test_an_outcome_follows_the_corrected_reading():
    events = table(
        ("a", 1, "x", 9), ("a", 1, "x", 1, None, 5), ("b", 2, "x", 1), ("b", 2, "x", 6, None, 5)
    )
    rule = Condition(variable="x", test=">=", amount=4)
    outcomes = Readings(rule, read_events(events), hindsight=True).course().met
    assert (outcomes.entity.tolist(), outcomes.now.tolist()) == ([1], [2 * TICKS])


def test_an_explanation_shows_the_corrected_reading():
    model = forewarn.load(Path(__file__).parents[1] / "risk" / "format-1.json")
    events = table(
        ("a", 0, "heparin", "on", 24),
        ("a", 60, "platelets", 20),
        ("a", 60, "platelets", 80, None, 62),
    )
    for now, value in [(61, 20), (62, 80)]:
        (pattern,) = model.explain(events, "a", now)["patterns"]
        assert [reading["value"] for reading in pattern["readings"]] == ["on", value]
