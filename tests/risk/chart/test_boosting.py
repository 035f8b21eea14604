import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score

from forewarn.risk.chart import boosting
from forewarn.risk.chart.boosting import Boosting, boost
from forewarn.risk.chart.evidence import auroc


def task_of(instances, rate):
    """A slope, a step, an interaction and a telling gap, among columns of noise."""
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 9, (12, instances)).astype(np.uint8)
    both = (levels[2] > 4) & (levels[3] > 4)
    truth = 0.3 * levels[0] + 1.0 * (levels[1] > 6) + 1.5 * both + (levels[4] == 0) - 3
    labels = rng.random(instances) < expit(truth)
    start = np.full(instances, np.log(labels.mean() / (1 - labels.mean())))
    return Boosting(levels, np.full(12, 8), np.ones(12), labels, start, 5.0, rate)


def test_the_trees_predict_as_well_as_scikit_learns():
    task, half = task_of(6000, 0.1), np.arange(6000) < 3000
    trees = boost(task, np.array([half, ~half]), np.random.default_rng(0), "Boosting")
    table = np.where(task.levels == 0, np.nan, task.levels).T
    rival = HistGradientBoostingClassifier(max_depth=4, max_iter=50, l2_regularization=5)
    risks = rival.fit(table[half], task.labels[half]).predict_proba(table[~half])[:, 1]
    truth = task.labels[~half]
    assert log_loss(truth, expit(trees.out_of_fold[~half])) < log_loss(truth, risks) + 0.005
    assert set(np.argsort(-trees.importance)[:5]) == {0, 1, 2, 3, 4}


def slow_tree(task, seen, depth):
    """What one tree adds to each instance, if every layer tries every column."""
    risks = expit(task.start)
    slope, curvature = (task.labels - risks) * seen, risks * (1 - risks) * seen

    def worth(node):
        return slope[node].sum() ** 2 / (curvature[node].sum() + task.penalty)

    def grow(node, depth):
        if not depth:
            return node * task.rate * slope[node].sum() / (curvature[node].sum() + task.penalty)
        conditions = [
            (levels > 0) & side
            for levels in task.levels
            for cut in range(1, 8)
            for side in (levels <= cut, levels > cut)
        ]
        best = max(conditions, key=lambda meets: worth(node & meets) + worth(node & ~meets))
        if worth(node & best) + worth(node & ~best) <= worth(node):
            return grow(node, 0)
        return grow(node & best, depth - 1) + grow(node & ~best, depth - 1)

    return grow(np.ones(len(seen), bool), depth)


def test_a_tree_is_the_one_that_a_plain_search_grows():
    task = task_of(900, 0.5)
    task = task._replace(start=task.start + np.random.default_rng(1).normal(0, 0.3, 900))
    work = boosting._Work(
        np.arange(600, dtype=np.uint32), task.start.copy(), np.zeros(12), np.empty(900, np.uint8),
        np.empty(600, complex), np.empty(600, np.uint32), np.empty((12, boosting.CELLS), complex),
    )  # fmt: skip
    boosting._grow_trees(task, np.zeros(1, int), np.tile(np.arange(12), (4, 1)), work)
    expected = slow_tree(task, np.arange(900) < 600, 4)
    assert np.allclose((work.log_odds - task.start)[:600], expected[:600])


def test_auroc_is_scikit_learns_with_ties():
    task = task_of(500, 0.1)
    assert np.isclose(
        auroc(task.levels[0], task.labels), roc_auc_score(task.labels, task.levels[0])
    )
