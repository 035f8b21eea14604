from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forewarn
from forewarn.changes.explain import goals
from forewarn.simulate.people import GOAL, simulate_people

SITTINGS = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1, max_size=5)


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
