"""The learners' kernels, each beside its slow twin."""

from itertools import combinations

import numpy as np
import pytest
from forewarn.risk.default.blends import Stock, blend
from forewarn.risk.default.selection import pool_of, select
from forewarn.risk.default.student import Student
from forewarn.risk.default.table import Condition, Table
from forewarn.risk.default.tally import Amounts, sparse_of, spreads_of, tally
from forewarn.risk.default.teacher import DEPTH, Schooling, teach
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from sklearn.linear_model import LogisticRegression

from forewarn.base.bits import packed
from forewarn.risk.logistic import adjust
from forewarn.risk.paper.ridge import ridge_path
from forewarn.states.cuts import cuts_at, valley_cuts
from forewarn.states.vocabulary import LEVELS

seeds = st.integers(0, 10**6)


def random_table(rng, columns=5, rows=600):
    levels = rng.integers(9, size=(columns, rows)).astype(np.uint8)
    return Table(levels, np.full(columns, 8), np.ones(columns, bool))


@settings(max_examples=10)
@given(seeds)
def test_both_ridge_fits_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    holds = rng.random((70, 150)) < 0.3
    labels = holds[0] ^ (rng.random(150) < 0.2)
    theirs = LogisticRegression(C=1 / 3, tol=1e-9).fit(holds.T, labels)
    for weights, intercept in [
        next(ridge_path(holds, labels, [3.0])),
        adjust(holds, labels, np.zeros(150), 3.0),
    ]:
        np.testing.assert_allclose(
            [*weights, intercept], [*theirs.coef_[0], *theirs.intercept_], atol=5e-3
        )


@settings(max_examples=20)
@given(seeds)
def test_selection_is_least_squares_that_no_exchange_improves(seed):
    rng = np.random.default_rng(seed)
    features = rng.random((9, 130)) < 0.4
    target = rng.normal(size=9) @ features + rng.normal(size=130)
    target -= target.mean()

    def fitted(chosen):
        design = features[list(chosen)].T - features[list(chosen)].mean(axis=1)
        return np.linalg.lstsq(design, target)[:2]

    chosen, weights = select(pool_of(packed(features), features @ target, 130, np.ones(9), 0.0), 3)
    np.testing.assert_allclose(weights, fitted(chosen)[0])
    others = [own for own in combinations(range(9), 3) if len(set(own) & set(chosen)) == 2]
    assert fitted(chosen)[1] <= 1.01 * min(fitted(own)[1] for own in others)


@njit
def tallied(table, sparse, columns, amounts, groups, totals):
    tally(table, sparse, columns, amounts, groups, totals)


@given(seeds, st.integers(1, 12))
def test_a_tally_is_a_plain_sum_whichever_columns_are_sparse(seed, count):
    rng = np.random.default_rng(seed)
    table = random_table(rng, columns=9)
    for own in table.levels:
        own[rng.random(600) < rng.choice([0, 0.85, 0.99, 1])] = rng.integers(9)
    spreads = spreads_of(table)
    assert spreads.tolist() == [np.bincount(own, None, LEVELS).tolist() for own in table.levels]
    counts, group = rng.random(600) < rng.random(), rng.integers(3, size=600, dtype=np.uint8)
    amount, columns = rng.integers(-9, 9, 600) * counts, rng.integers(9, size=count)
    amounts = Amounts(np.flatnonzero(counts).astype(np.uint32), group, amount)
    totals = np.full((count + 1, 3, LEVELS), 77)
    tallied(table, sparse_of(table, spreads), columns, amounts, 3, totals.reshape(count + 1, -1))
    for own, column in zip(totals, columns, strict=False):
        expected = np.zeros((3, 9), int)
        np.add.at(expected, (group, table.levels[column]), amount)
        assert own[:, :9].tolist() == expected.tolist()


@pytest.mark.parametrize("columns", [5, 400])  # with many, most are screened out
def test_the_student_recovers_a_sum_of_rules(columns):
    rng = np.random.default_rng(0)
    table = random_table(rng, columns, rows=4000)
    a, b, c = table.levels[:3]
    target = 2.0 * (a >= 6) - 1.5 * ((b >= 1) & (b <= 3) & (c >= 5))
    fit = Student(table, table, target, columns, rng).learn(2, 6)
    assert dict(zip(*fit, strict=True)) == pytest.approx(
        {
            (Condition(0, 6, LEVELS - 1),): 2,
            (Condition(1, 1, 3), Condition(2, 5, LEVELS - 1)): -1.5,
        },
        abs=0.05,
    )


def test_the_teachers_trees_walk_as_written_and_learn_an_interaction():
    rng = np.random.default_rng(0)
    table, folds = random_table(rng), np.arange(600) % 2
    labels = (table.levels[0] >= 5) & (table.levels[1] >= 3)
    teacher = teach(table, labels, folds, Schooling(0.2, 50, 1.0, np.ones(5)), rng, "")
    assert ((teacher.held_out > 0) == labels).mean() > 0.98
    for row in range(20):
        total, trees = teacher.bases[folds[row]], teacher.trees[folds[row]]
        for splits, leaves in zip(trees.splits, trees.leaves, strict=True):
            node = 1
            for _ in range(DEPTH):
                column, low, high = splits[node]
                node = 2 * node + (low <= table.levels[column, row] <= high)
            total += leaves[node - 2**DEPTH]
        assert teacher.held_out[row] == pytest.approx(total)
        assert teacher.log_odds(table.levels, folds[row])[row] == pytest.approx(total)


def test_a_blend_takes_whole_variables_from_two_like_rows_of_those_allowed():
    rng = np.random.default_rng(0)
    own = np.arange(250, dtype=np.uint8)
    table = Table(np.tile(own, (4, 1)), np.full(4, 255), np.ones(4, bool))
    stock = Stock(table, np.array([0, 0, 1, 2]), own.astype(np.int64), np.ones(4), np.ones(250))
    levels = blend(stock, np.arange(200), 500, rng).levels.astype(int)
    assert (levels[0] == levels[1]).all() and levels.max() < 200
    assert {len(set(own)) for own in levels.T} == {1, 2}
    assert np.ptp(levels, axis=0).mean() < 10


def test_cuts_are_round_split_the_values_and_find_valleys():
    rng = np.random.default_rng(0)
    assert cuts_at(np.repeat([3.0, 4, 15], [30, 5, 65])).tolist() == [4, 10]
    pulses = np.sort(rng.normal(80, 15, 5000))
    cuts = cuts_at(pulses)
    assert len(cuts) > 12 and (cuts % 0.5 == 0).all()
    assert not len(valley_cuts(pulses))
    (valley,) = valley_cuts(np.sort(np.append(pulses, rng.normal(250, 15, 230))))
    assert pulses[-1] < valley < 210
