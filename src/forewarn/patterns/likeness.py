"""Patterns as a sample of instances shows them: which are alike, and how each lies in time."""

import numpy as np

from forewarn.patterns.matcher import Matcher
from forewarn.states.instances import Instances

CORRELATED = 0.7  # at which one pattern accounts for half of another's variance
NESTED = 0.8  # the share of the rarer pattern's instances in which the other holds
_SAMPLE, _EXAMPLES = 4000, 15
_BLOCK = 512  # patterns that are correlated at once


def sample_by_class(instances: Instances, labels: np.ndarray) -> Instances:
    """Evenly spaced, with as many of each class, so that a rare class's patterns are seen."""
    by_class = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    most = max(_SAMPLE // len(by_class), 1)
    places = [rows[np.linspace(0, len(rows) - 1, most).astype(int)] for rows in by_class]
    return instances.take(np.unique(places))


def near_duplicates(holds: np.ndarray, states: np.ndarray) -> np.ndarray:
    """A group from 0 for each pattern, given holds[pattern, instance] with the strongest first.

    Two patterns are alike if they correlate, or if they share one of states[pattern, state] and one
    nearly always holds within the other. A pattern joins the first group whose leader it is like,
    or else leads a new one, so no chain of small steps joins patterns with nothing in common.
    """
    groups, leaders = np.empty(len(holds), np.int64), list[int]()
    for start in range(0, len(holds), _BLOCK):
        block = np.arange(start, min(start + _BLOCK, len(holds)))
        others = np.array([*leaders, *block])
        leads = np.arange(len(others)) < len(leaders)
        for pattern, like in zip(block, _alike(holds, states, block, others), strict=True):
            if len(found := others[like & leads]):
                groups[pattern] = groups[found[0]]
            else:
                groups[pattern], leads[others == pattern] = len(leaders), True
                leaders.append(int(pattern))
    return groups


def _alike(
    holds: np.ndarray, states: np.ndarray, some: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Booleans of shape (some, others)."""

    def in_common(flags: np.ndarray) -> np.ndarray:
        # Whole numbers this small multiply exactly, on any number of threads.
        return (flags[some].astype(np.float32) @ flags[others].astype(np.float32).T).astype(float)

    size, both = holds.shape[1], in_common(holds)
    one, other = holds[some].sum(axis=1)[:, None], holds[others].sum(axis=1)
    covariance = size * both - one * other
    correlated = covariance >= CORRELATED * np.sqrt(one * (size - one) * other * (size - other))
    nested = (in_common(states) > 0) & (both >= NESTED * np.minimum(one, other))
    return (covariance > 0) & (correlated | nested)


def usual_ages(matcher: Matcher, sample: Instances) -> list[np.ndarray | None]:
    """For each pattern, (states, 2): the median ticks since each state began and ended.

    Medians keep any order that every match has, so they obey the pattern's relations. It is None
    for a pattern that never holds in the sample.
    """
    holds = matcher.holds(sample)
    ages: list[list[np.ndarray]] = [[] for _ in holds]
    wanted = np.full(len(holds), _EXAMPLES)
    for i in np.random.default_rng(0).permutation(len(sample.now)):
        if len(lacking := np.flatnonzero(holds[:, i] & (wanted > 0))):
            runs = matcher.witnesses(sample.take(slice(i, i + 1)), {})
            wanted[lacking] -= 1
            for pattern in lacking.tolist():
                ages[pattern].append(sample.now[i] - np.array(runs[pattern], float))
    return [np.median(found, axis=0).clip(0) if found else None for found in ages]
