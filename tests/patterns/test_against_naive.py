import pickle
from contextlib import contextmanager
from fractions import Fraction
from itertools import product
from math import inf
from unittest.mock import patch

import naive
import numpy as np
import polars as pl
import pytest
from histories import frame_of, prepared, random_labels, random_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import forewarn
from forewarn.base.clock import FOREVER, LARGEST_TIME, TICKS
from forewarn.base.kernel import lean_kernel
from forewarn.patterns import bulk, matcher, matches, miner
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.miner import Search, mine_patterns
from forewarn.patterns.pattern import Pattern
from forewarn.states.bands import paper_tracks, states_of
from forewarn.states.grouping import read_records
from forewarn.states.sorting import sort_times
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Channel, Signal, Track

seeds, gaps = st.integers(0, 10**6), st.sampled_from([0, 1, 3, 40])


def key_of(pattern):
    return tuple((state.track.name, state.name) for state in pattern.states), tuple(
        pattern.relations
    )


@settings(max_examples=40)
@given(seeds, gaps, st.sampled_from(["01", "abc"]), st.sampled_from([None, 0.4, 0.7, 0.8]))
def test_mine_gives_exactly_the_defined_patterns(seed, gap, classes, delta):
    rows, labels = random_rows(seed), random_labels(seed, classes=classes)
    _, records, instances, _ = prepared(rows, labels)
    tracks = paper_tracks(records, instances, {})
    holds = [naive.holding(tracks, rows, entity, now, gap, 4) for entity, now, _ in labels.rows()]
    expected = naive.mine(
        holds, labels["label"].to_list(), Fraction(1, 6), delta, labels["entity"].to_list()
    )

    keep = {"keep": "predictive", "delta": delta} if delta else {"keep": "frequent"}
    mined = forewarn.mine(
        frame_of(rows), labels, max_gap=gap, min_support=1 / 6, max_size=4, **keep
    )
    got = {
        (tuple((s.track, s.state) for s in pattern.states), tuple(pattern.relations)): pattern
        for pattern in mined
    }
    assert got.keys() == expected.keys()
    assert len({pattern.text for pattern in mined}) == len(got)
    for key, (counts, scores) in expected.items():
        assert got[key].counts == {label: counts[label] for label in classes}
        assert got[key].predicts == pytest.approx(scores, abs=1e-12)


def threshold_states(events, records, instances, lookback):
    thresholds, lab = Thresholds(events.clock), Channel("lab", "number")
    plain = [track for track in paper_tracks(records, instances, {}) if track.signal.channel != lab]
    states = [thresholds.beyond(Signal(lab), cut, cut > 3) for cut in (2, 4, 6)]
    summaries = [Signal(lab, name, min(5, lookback) * TICKS) for name in ("mean", "fall")]
    return states_of(plain) + states + [thresholds.beyond(signal, 2, True) for signal in summaries]


@settings(max_examples=30)
@given(seeds, gaps, st.sampled_from([None, 2, 8]))
def test_matcher_and_miner_agree_with_the_definition(seed, gap, lookback):
    rows = random_rows(seed)
    events, records, instances, labels = prepared(rows, random_labels(seed))
    memory = lookback and lookback * TICKS
    states = states_of(paper_tracks(records, instances, {}))
    if lookback:
        states = threshold_states(events, records, instances, lookback)
    search = Search(gap * TICKS, 0.001, 3, None)
    mined = mine_patterns(records, states, instances, np.zeros(len(labels)), search, memory)
    patterns = mined.patterns()
    holds = Matcher(records, patterns, memory).holds(instances)

    assert (holds.sum(axis=1) == mined.found.counts[:, 0]).all()
    tracks, keys = {state.track for state in states}, list(map(key_of, patterns))
    for held, (entity, now, _) in zip(holds.T, labels.rows(), strict=True):
        expected = naive.holding(tracks, rows, entity, now, gap, 3, lookback or inf)
        expected = {key for key in expected if all(state != "off" for _, state in key[0])}
        assert {keys[i] for i in np.flatnonzero(held)} == expected


@pytest.mark.parametrize("variables, gap, size", [(90, 2, 3), (300, 40, 2)])
def test_many_states_and_long_lists_cross_every_block_boundary(variables, gap, size):
    rng = np.random.default_rng(0)
    rows = [
        naive.Row(f"e{entity}", int(start), f"v{variable}", "on", int(start + rng.integers(12)))
        for entity in range(12)
        for variable in range(variables)
        for start in rng.integers(25, size=rng.integers(2))
    ]
    labels = random_labels(0).unique("entity", maintain_order=True)
    _, records, instances, _ = prepared(rows, labels)
    tracks = paper_tracks(records, instances, {})
    holds = [naive.holding(tracks, rows, *point, gap, size) for *point, _ in labels.rows()]
    expected = naive.mine(holds, [0] * 12, Fraction(1, 6))
    search = Search(gap * TICKS, 1 / 6, size, None)
    mined = mine_patterns(records, states_of(tracks), instances, np.zeros(12), search)
    assert len(mined.states) > 0.7 * variables
    assert counts_of(mined) == {key: counts[0] for key, (counts, _) in expected.items()}


def counts_of(mined):
    return dict(zip(map(key_of, mined.patterns()), mined.found.counts[:, 0], strict=True))


def test_states_that_never_occur_change_nothing_by_filling_further_blocks(monkeypatch):
    _, records, instances, labels = prepared(random_rows(1), random_labels(1))
    states = states_of(paper_tracks(records, instances, {}))
    given = instances, np.zeros(len(labels)), Search(3 * TICKS, 0.05, 4, None)
    expected = counts_of(mine_patterns(records, states, *given))

    absent = Track("absent", Signal(Channel("mood", "text")), tuple(map(str, range(500))))
    monkeypatch.setattr(miner, "frequent_states", lambda *given: np.arange(given[-1]))
    assert counts_of(mine_patterns(records, states_of([absent]) + states, *given)) == expected


@settings(max_examples=15)
@given(seeds, gaps, st.sampled_from([1, 32]))
def test_running_out_of_room_changes_nothing(seed, gap, entries):
    _, records, instances, labels = prepared(random_rows(seed), random_labels(seed))
    states = states_of(paper_tracks(records, instances, {}))
    given = records, states, instances, np.zeros(len(labels)), Search(gap * TICKS, 0.05, 4, None)
    expected = counts_of(mine_patterns(*given))
    with (
        patch.object(matches, "_ENTRIES_A_ROW", entries),
        patch.object(miner, "usual_rows", lambda *_: 16),
    ):
        assert counts_of(mine_patterns(*given)) == expected


def test_shards_of_instances_give_the_same_patterns_in_the_same_order(monkeypatch):
    _, records, instances, labels = prepared(random_rows(2), random_labels(2))
    states = states_of(paper_tracks(records, instances, {}))
    given = records, states, instances, np.arange(len(labels)) % 2, Search(3 * TICKS, 0.1, 4, None)
    expected = mine_patterns(*given).found
    monkeypatch.setattr("forewarn.states.instances._LEAST", 1)
    assert len(instances.chunks(1)) > 1
    assert all(map(np.array_equal, mine_patterns(*given).found, expected))


def test_hundreds_of_matches_in_one_instance_count_once():
    rows = [
        naive.Row(f"e{entity}", 2 * step + offset, name, "on", 2 * step + offset)
        for entity in range(3)
        for step in range(300)
        for offset, name in enumerate("ab")
    ]
    labels = pl.DataFrame({"entity": ["e0", "e1", "e2"], "time": 600, "label": 0})
    mined = forewarn.mine(frame_of(rows), labels, keep="frequent", max_gap=600, max_size=3)
    assert [pattern.counts for pattern in mined] == [{"0": 3}] * (2 + 4 + 8)


def test_the_places_in_list_entries_may_wrap_around_in_long_histories():
    def mined(length):
        times = pl.Series("time", range(length))
        points = pl.DataFrame({"time": times, "variable": "v" + (times % 3).cast(pl.String)})
        whole = pl.DataFrame({"time": [0], "variable": "stay", "end": length})
        rows = pl.concat([points, whole], how="diagonal")
        events = rows.join(pl.DataFrame({"entity": list("abcde")}), how="cross")
        return {
            pattern.text: pattern.counts for pattern in forewarn.mine(events, max_gap=2, max_size=4)
        }

    # Just under a power of two, so that places use every bit left to them.
    assert mined(2**16 - 4) == mined(30)


@contextmanager
def always_in_bulk():
    with (
        patch.object(matcher, "_MANY", 1),
        patch.multiple(bulk, _LEAST_INSTANCES=0, _PATTERNS_A_ROW=0, usual_rows=lambda *_: 1),
    ):
        yield


@settings(max_examples=25)
@given(seeds, gaps, st.sampled_from([None, 2, 8]), st.sampled_from([1, 7]))
def test_matching_in_bulk_equals_matching_one_by_one(seed, gap, lookback, every):
    _, records, instances, labels = prepared(random_rows(seed), random_labels(seed))
    states, memory = states_of(paper_tracks(records, instances, {})), lookback and lookback * TICKS
    search = Search(gap * TICKS, 0.05, 4, None)
    mined = mine_patterns(records, states, instances, np.zeros(len(labels)), search, memory)
    patterns = mined.patterns()[::-every]
    patterns += patterns[:3]
    with patch.object(matcher, "_MANY", inf):
        expected = Matcher(records, patterns, memory).holds(instances)
    with always_in_bulk(), patch.object(matcher, "_match_all", None):
        copied = pickle.loads(pickle.dumps(Matcher(records, patterns, memory)))
        assert (copied.holds(instances) == expected).all()


def test_matching_in_bulk_equals_the_definition_beyond_one_block_of_states():
    rng = np.random.default_rng(0)
    rows = [
        naive.Row(f"e{entity}", int(start), f"v{variable}", "on", int(start + rng.integers(4)))
        for entity in range(6)
        for variable in rng.choice(600, 90, replace=False)
        for start in rng.integers(60, size=1)
    ]
    labels = pl.DataFrame({"entity": [f"e{i}" for i in range(7)], "time": 60, "label": 0})
    _, records, instances, _ = prepared(rows, labels)
    tracks = paper_tracks(records, instances, {})
    search = Search(2 * TICKS, 0.01, 3, None)
    patterns = mine_patterns(records, states_of(tracks), instances, np.zeros(7), search).patterns()
    assert len({state for pattern in patterns for state in pattern.states}) > 256
    with always_in_bulk(), patch.object(matcher, "_match_all", None):
        bulky = Matcher(records, patterns, None)
        holds, empty = bulky.holds(instances), bulky.holds(instances.take(slice(6, None)))
    assert not empty.any()
    for held, (entity, now, _) in zip(holds.T, labels.rows(), strict=True):
        found = {key_of(patterns[i]) for i in np.flatnonzero(held)}
        assert found == naive.holding(tracks, rows, entity, now, 2, 3)


def test_new_rows_that_overlap_on_one_track_match_alike_in_bulk():
    track = Track("drip", Signal(Channel("drip", "interval")), ("fast", "slow"))
    pairs = product(states_of([track]), repeat=2)
    patterns = [Pattern(pair, (n,), 9 * TICKS) for pair in pairs for n in (0, 1)]
    spans = [(0, "slow", 9), (1, "fast", 2), (3, "slow", 5), (6, "fast", 7), (6, "slow", 7)]
    rows = [naive.Row("e0", start, "drip", state, end) for start, state, end in spans]
    labels = pl.DataFrame({"entity": "e0", "time": range(10), "label": 0})
    events, _, instances, _ = prepared(rows, labels)
    records = read_records(events, [track.signal.channel])
    expected = Matcher(records, patterns, None).holds(instances)
    with always_in_bulk():
        assert (Matcher(records, patterns, None).holds(instances) == expected).all()


@given(st.lists(st.integers(-5, 5) | st.integers(0, 10**9) | st.none()), st.booleans())
def test_times_sort_as_by_comparison(offsets, late):
    origin = late * LARGEST_TIME * TICKS // 2
    times = np.array(
        [-FOREVER if offset is None else origin + offset for offset in offsets], np.int64
    )
    order = np.arange(len(times), dtype=np.int32)[::-1].copy()
    out = np.empty_like(order)
    lean_kernel(sort_times.py_func)(order, times, out, np.empty(3 * len(order) + 1, np.int32))
    assert out.tolist() == sorted(order.tolist(), key=times.__getitem__)
