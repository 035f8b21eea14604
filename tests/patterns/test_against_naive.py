from fractions import Fraction
from math import inf

import naive
import numpy as np
import pytest
from histories import frame_of, random_labels, random_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import forewarn
from forewarn.base.clock import TICKS
from forewarn.events import read_events, read_times
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.miner import Search, mine_patterns
from forewarn.states.bands import paper_tracks, states_of
from forewarn.states.instances import instances_at
from forewarn.states.records import read_records
from forewarn.states.series import series_of
from forewarn.states.summaries import SUMMARIES, summaries_now
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Channel, Signal

seeds, gaps = st.integers(0, 10**6), st.sampled_from([0, 1, 3, 40])


def key_of(pattern):
    return tuple((own.track.name, own.name) for own in pattern.states), tuple(pattern.relations)


def prepared(rows, labels):
    events = read_events(frame_of(rows))
    instances, order = instances_at(events, read_times(labels, events, "labels"))
    return events, read_records(events), instances, labels[order]


@settings(max_examples=40)
@given(seeds, gaps, st.sampled_from(["01", "abc"]), st.sampled_from([None, 0.4, 0.7, 0.8]))
def test_mine_gives_exactly_the_defined_patterns(seed, gap, classes, delta):
    rows, labels = random_rows(seed), random_labels(seed, classes=classes)
    _, records, instances, _ = prepared(rows, labels)
    tracks = paper_tracks(records, instances, {})
    holds = [naive.holding(tracks, rows, entity, now, gap, 4) for entity, now, _ in labels.rows()]
    expected = naive.mine(holds, labels["label"].to_list(), Fraction(1, 6), delta)

    keep = {"keep": "predictive", "delta": delta} if delta else {"keep": "frequent"}
    mined = forewarn.mine(
        frame_of(rows), labels, max_gap=gap, min_support=1 / 6, max_size=4, **keep
    )
    got = {
        (tuple((s.track, s.state) for s in own.states), tuple(own.relations)): own for own in mined
    }
    assert got.keys() == expected.keys()
    assert len({own.text for own in mined}) == len(got)
    for key, (counts, scores) in expected.items():
        assert got[key].counts == {label: counts[label] for label in classes}
        assert got[key].predicts == pytest.approx(scores, abs=1e-12)


def threshold_states(events, records, instances, lookback):
    thresholds, lab = Thresholds(events.clock), Channel("lab", "number")
    plain = [own for own in paper_tracks(records, instances, {}) if own.signal.channel != lab]
    states = [thresholds.beyond(Signal(lab), cut, cut > 3) for cut in (2, 4, 6)]
    summaries = [Signal(lab, own, min(5, lookback) * TICKS) for own in ("mean", "fall")]
    return states_of(plain) + states + [thresholds.beyond(own, 2, True) for own in summaries]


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
    for own, (entity, now, _) in zip(holds.T, labels.rows(), strict=True):
        expected = naive.holding(tracks, rows, entity, now, gap, 3, lookback or inf)
        expected = {key for key in expected if all(state != "off" for _, state in key[0])}
        assert {keys[i] for i in np.flatnonzero(own)} == expected


@settings(max_examples=25)
@given(seeds, st.sampled_from([0, 3, 12]))
def test_summaries_equal_their_definitions(seed, window):

    rows, lab = random_rows(seed), Channel("lab", "number")
    _, records, instances, labels = prepared(rows, random_labels(seed))
    signals = [Signal(lab, own, window * TICKS) for own in SUMMARIES]
    got = summaries_now(series_of(records, lab, instances, window * TICKS), signals, instances)
    for own, (entity, now, _) in zip(got.T, labels.rows(), strict=True):
        points = naive.readings(naive.visible(rows, entity, now), "lab", now - window)
        expected = np.array([naive.summary(points, name, now) for name in SUMMARIES], float)
        np.testing.assert_allclose(own, expected, atol=1e-9)


def test_many_states_and_long_sequences_cross_word_and_sort_boundaries():
    rng = np.random.default_rng(0)
    rows = [
        naive.Row(f"e{entity}", int(start), f"v{variable}", "on", int(start + rng.integers(12)))
        for entity in range(12)
        for variable in range(90)
        for start in rng.integers(25, size=rng.integers(2))
    ]
    labels = random_labels(0).unique("entity", maintain_order=True)
    _, records, instances, _ = prepared(rows, labels)
    tracks = paper_tracks(records, instances, {})
    holds = [naive.holding(tracks, rows, entity, now, 2, 3) for entity, now, _ in labels.rows()]
    expected = naive.mine(holds, [0] * 12, Fraction(1, 6))
    mined = mine_patterns(
        records, states_of(tracks), instances, np.zeros(12), Search(2 * TICKS, 1 / 6, 3, None)
    )
    assert len(mined.states) > 64
    got = dict(zip(map(key_of, mined.patterns()), mined.found.counts[:, 0], strict=True))
    assert got == {key: counts[0] for key, (counts, _) in expected.items()}
