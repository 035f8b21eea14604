"""Motifs, hidden Markov models and goals."""

from collections import defaultdict
from datetime import timedelta
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forewarn
from forewarn.changes import goals, markov
from forewarn.changes.cohort import gather
from forewarn.changes.motifs import ANY, LONGEST, Sittings, frequent_motifs, maximal_motifs
from forewarn.events import read_events
from forewarn.events.shards import Sharded
from forewarn.simulate.people import GOAL, START, simulate_people

HALVES = {"entity": "p", "before": "2025-01-06..2025-02-02", "after": "2025-02-03..2025-03-02"}
SITTINGS = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1, max_size=5)


def naive_maximal_motifs(sittings, least):
    places = defaultdict(set)
    for index, events in enumerate(sittings):
        for start, length in product(range(len(events)), range(2, LONGEST + 1)):
            if len(run := events[start : start + length]) == length:
                for inside in product(*([kind, ANY] for kind in run[1:-1])):
                    places[(run[0], *inside, run[-1])].add((index, start))

    def is_within(vague, full):
        return any(
            all(kind in (ANY, other) for kind, other in zip(vague, full[shift:], strict=False))
            and places[vague] == {(index, start + shift) for index, start in places[full]}
            for shift in range(len(full) - len(vague) + 1)
        )

    support = {motif: len({index for index, _ in found}) for motif, found in places.items()}
    frequent = [motif for motif in places if support[motif] >= least]
    return {
        motif: support[motif]
        for motif in frequent
        if not any(other != motif and is_within(motif, other) for other in frequent)
    }


@given(SITTINGS, st.integers(1, 3))
def test_maximal_motifs_equal_the_naive_ones(sittings, least):
    flat = Sittings(
        np.concatenate(sittings), np.repeat(range(len(sittings)), list(map(len, sittings)))
    )
    found = maximal_motifs(frequent_motifs(flat, least))
    assert found == naive_maximal_motifs(sittings, least)
    assert all(flat.holding(motif).sum() == support for motif, support in found.items())


def test_a_new_order_is_a_motif_with_a_wildcard(routine):
    def plan(day, hour):
        other = "xyz"[(day + hour // 4) % 3]
        return hour % 4 == 0 and (
            ["read", other, "delete"] if day >= 28 else ["delete", other, "read"]
        )

    found = forewarn.diff(routine(plan), **HALVES)
    assert not found["differences"] and found["divergence"] > 1
    assert {(each["kind"], each["text"]) for each in found["motifs"]} == {
        ("motif_added", "read, (any), delete is new: in 100% of sittings, was 0%"),
        ("motif_dropped", "delete, (any), read is gone: in 0% of sittings, was 100%"),
    }


def test_too_many_motifs_are_refused_and_the_trees_still_come(routine, caplog):
    rng = np.random.default_rng(0)
    events = routine(
        lambda day, hour: hour % 4 == 0 and rng.choice(list("abcdefgh"), 50).tolist(), 1400
    )
    found = forewarn.diff(
        events,
        entity="p",
        before="2025-01-06..2026-11-01",
        after="2026-11-02..2028-11-01",
        quorum=0.001,
    )
    assert "more than 20,000 reach the quorum" in caplog.text
    assert found["motifs"] == [] and found["trees"]["after"]["per_day"] == 300


def test_divergence_peaks_where_the_order_changed(people):
    history = next(gather(Sharded.whole(read_events(people[0].filter(entity="order")))).histories())
    distances = markov.divergence_over_time(history)
    peak = max(distances, key=distances.get)
    assert abs(peak - (people[1]["order"] - START).days) < markov.window_days(history)
    assert distances[peak] > 5 * np.median(list(distances.values()))


@given(SITTINGS, st.lists(st.integers(0, 2), min_size=1, max_size=3))
def test_steps_to_a_goal_equal_the_naive_count(sittings, goal):
    def completes(events):
        left = iter(events)
        return all(kind in left for kind in goal)

    def steps(events):
        stop = next((stop for stop in range(len(events) + 1) if completes(events[:stop])), 0)
        if not stop or len(goal) == 1:
            return min(stop, 1)
        second = events.index(goal[1], events.index(goal[0]) + 1)
        return stop - max(at for at in range(second) if events[at] == goal[0])

    opens = np.concatenate([np.arange(len(each)) == 0 for each in sittings])
    assert goals._steps(np.concatenate(sittings), opens, np.array(goal)).tolist() == list(
        map(steps, sittings)
    )


@pytest.mark.parametrize("live", [False, True])
def test_learning_is_dated_and_a_try_is_not_learning(live):
    events, truth = simulate_people(["learner", "trier", "volume"] * 3, seed=6)
    found = forewarn.find_changes(events, goal=GOAL, live=live).drop_nulls("goal")
    both = found.join(truth, on="entity", suffix="_true")
    assert (
        sorted(both.select("story", "goal").rows())
        == [("learner", "learned")] * 3 + [("trier", "tried")] * 3
    )
    assert (both["time"] - both["time_true"]).abs().max() <= timedelta(14)


@pytest.mark.parametrize(
    ("able", "verdicts"),
    [
        (range(150), ["lost"]),
        (range(150, 192), ["tried", "given up"]),
        (range(100, 260), ["learned", "lost"]),
    ],
)
def test_what_became_of_a_goal(routine, able, verdicts):
    events = routine(
        lambda day, hour: hour in (9, 15) and (GOAL if day in able else GOAL[::-1]), 350
    )
    assert forewarn.find_changes(events, goal=GOAL)["goal"].to_list() == verdicts


def test_longer_sittings_alone_make_no_motif(routine):
    def told(seed):
        rng = np.random.default_rng(seed)

        def plan(day, hour):
            return hour in (9, 15) and rng.choice(list("abc"), 3 if day < 28 else 9).tolist()

        return forewarn.diff(routine(plan), **HALVES)["motifs"]

    assert sum(bool(told(seed)) for seed in range(10)) <= 1
