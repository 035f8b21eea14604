import naive
import numpy as np
from histories import prepared, random_labels, random_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn.base.clock import TICKS
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.states.series import series_of
from forewarn.states.summaries import SUMMARIES, summaries_now
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Channel, Signal

seeds, gaps = st.integers(0, 10**6), st.sampled_from([0, 1, 3, 40])


seeds, windows = st.integers(0, 10**6), st.sampled_from([0, 3, 12])
LAB, DRIP, OF_INTERVALS = (
    Channel("lab", "number"),
    Channel("drip", "interval"),
    ["duration", "episodes"],
)


def summarised(seed, channel, names, window):
    """For each instance: its summaries, its visible rows and its time."""
    rows = random_rows(seed)
    _, records, instances, labels = prepared(rows, random_labels(seed))
    signals = [Signal(channel, name, window * TICKS) for name in names]
    got = summaries_now(series_of(records, channel, instances, window * TICKS), signals, instances)
    for values, (entity, now, _) in zip(got.T, labels.rows(), strict=True):
        yield values, naive.visible(rows, entity, now), now


@settings(max_examples=25)
@given(seeds, windows)
def test_summaries_of_numbers_equal_their_definitions(seed, window):
    names = [name for name in SUMMARIES if name not in OF_INTERVALS]
    for values, rows, now in summarised(seed, LAB, names, window):
        points = naive.readings(rows, "lab", now - window)
        expected = np.array([naive.summary(points, name, now) for name in names], float)
        np.testing.assert_allclose(values, expected, atol=1e-9)


@settings(max_examples=25)
@given(seeds, windows)
def test_duration_and_episodes_equal_their_definitions(seed, window):
    for values, rows, now in summarised(seed, DRIP, OF_INTERVALS, window):
        drips = naive.given_intervals("", [row for row in rows if row.variable == "drip"], now)
        expected = [naive.coverage(drips, name, now, window) for name in OF_INTERVALS]
        np.testing.assert_array_equal(values, np.array(expected, float))


@settings(max_examples=15)
@given(seeds, st.sampled_from(["latest", "mean", "fall", "percent rise", "elapsed"]))
def test_each_instance_is_in_one_band_or_else_not_measured(seed, summary):
    rows = random_rows(seed)
    events, records, instances, labels = prepared(rows, random_labels(seed))
    thresholds, signal = Thresholds(events.clock), Signal(LAB, summary, 5 * TICKS)
    states = [*thresholds.bands(signal, [0.0, 1.0, 3.0, 5.5]), thresholds.missing(signal)]
    patterns = [Pattern((state,), (), 0) for state in states]
    holds = Matcher(records, patterns, 8 * TICKS).holds(instances)
    for held, (entity, now, _) in zip(holds.T, labels.rows(), strict=True):
        [place] = np.flatnonzero(held)
        expected = naive.holding(thresholds.tracks, rows, entity, now, 0, 1, lookback=8)
        assert expected == {(((states[place].track.name, states[place].name),), ())}
