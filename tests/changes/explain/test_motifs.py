from collections import defaultdict
from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import forewarn
from forewarn.changes.explain.motifs import ANY, LONGEST, Sittings, frequent_motifs, maximal_motifs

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


def test_longer_sittings_alone_make_no_motif(routine):
    def told(seed):
        rng = np.random.default_rng(seed)

        def plan(day, hour):
            return hour in (9, 15) and rng.choice(list("abc"), 3 if day < 28 else 9).tolist()

        return forewarn.diff(routine(plan), **HALVES)["motifs"]

    assert sum(bool(told(seed)) for seed in range(10)) <= 1
