"""A short model is read term by term, so each condition must have the labels' own support."""

import numpy as np

from forewarn.risk.default.selection import MOST_SHARED
from forewarn.risk.default.sizing import Evidence, Finish, finished
from forewarn.risk.default.student import Rule, Rules, holds

MOST_PRUNED = 18  # rules
_LEAST_Z = 3.0
_MOST_LOST = 0.03  # of the model's gain: terms that are weak alone may matter together


def pruned(fit: Rules, finish: Finish, evidence: Evidence) -> Rules:
    """Without what the teacher added by chance. `finish` must refit the weights."""
    everyone = np.ones(len(evidence.labels), bool)

    # A likelihood ratio test, in which an entity's positive instances count as one between them.
    cases = np.logical_or.reduceat(evidence.labels, evidence.firsts).sum()
    least = _LEAST_Z**2 / 2 * (evidence.stands_for @ evidence.labels) / cases

    def loss(weights: dict[Rule, float]) -> float:
        own = _as_rules(weights)
        refitted, intercept = finished(own, finish, evidence, everyone)
        return evidence.losses(intercept + refitted @ holds(own.rules, evidence.table)).sum()

    kept = dict(zip(fit.rules, fit.weights, strict=True))
    current = loss(kept)
    worst = current + _MOST_LOST * (loss({}) - current)
    waiting = sorted(kept, key=lambda rule: -abs(kept[rule]))
    while waiting:
        rule = waiting.pop()
        rest = {own: weight for own, weight in kept.items() if own != rule}
        shorter = [rule[:i] + rule[i + 1 :] for i in range(len(rule)) if len(rule) > 1]
        options = [rest] * bool(rest)
        options += [
            {**rest, own: kept[rule]} for own in shorter if _is_new(own, list(rest), evidence)
        ]
        for simpler in options:
            if (trial := loss(simpler)) < min(current + least, worst):
                waiting += simpler.keys() - kept.keys()
                kept, current = simpler, trial
                break
    return _as_rules(kept)


def _as_rules(weights: dict[Rule, float]) -> Rules:
    return Rules(list(weights), np.array(list(weights.values())))


def _is_new(rule: Rule, others: list[Rule], evidence: Evidence) -> bool:
    own, *theirs = holds([rule, *others], evidence.table)
    return all((own & other).sum() <= MOST_SHARED * (own | other).sum() for other in theirs)
