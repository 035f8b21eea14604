from itertools import product

import numpy as np
import pytest

from forewarn.risk.chart.banding import best_steps

SHAPES = {(): 0, (1,): 1, (-1,): 2, (1, -1): 3, (-1, 1): 4}


def cost(steps, curve, mass, step_costs, shape_costs, bands):
    moves = np.sign(np.diff(steps)).astype(int)
    taken = moves[moves != 0]
    turns = tuple(move for place, move in enumerate(taken) if not place or move != taken[place - 1])
    if len(taken) >= bands or turns not in SHAPES:
        return np.inf
    return mass @ (curve - steps) ** 2 + step_costs @ (moves != 0) + shape_costs[SHAPES[turns]]


@pytest.mark.parametrize("seed", range(12))
def test_no_other_steps_cost_less(seed):
    rng = np.random.default_rng(seed)
    shape_costs = np.append(0, rng.choice([0, 0.05, np.inf], 4))
    problem = rng.uniform(-1, 2, 5), rng.random(5), 0.1 * rng.random(4), shape_costs, 2 + seed % 3
    values = range(int(np.floor(problem[0].min())), int(np.ceil(problem[0].max())) + 1)
    least = min(cost(np.array(steps), *problem) for steps in product(values, repeat=5))
    curve, mass, *rest = problem
    [steps] = best_steps(curve[None], mass, *(np.array([each]) for each in rest))
    assert cost(steps, *problem) == pytest.approx(least)
