"""The counts and tests of all the branches of a node, in one call that is free of the GIL."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel
from forewarn.changes.stats.anova import SHIFT, TESTS, rate_tests, share_tests

DEEPEST = 3
SPREAD = TESTS  # the index of one more test: that events spread over the values as they did
_TWO_WEEKS = 14  # days in which every weekday comes twice


class CodedEvents(NamedTuple):
    """The events of two periods. Only observed days are numbered, the first period's first."""

    day: np.ndarray  # (events,)
    kind: np.ndarray  # (events,) below `kinds`
    codes: np.ndarray  # (attributes, events) each attribute's value. Weekday comes first
    widths: np.ndarray  # (attributes,) how many values each has
    kinds: int
    weekdays: np.ndarray  # (days,)
    split: int  # the first day of the second period


@kernel
def measure(coded: CodedEvents, rows: np.ndarray, spans: np.ndarray, paths: np.ndarray) -> tuple:
    """Count and test branches. An attribute that cannot split one has no table and no tests.

    spans: (branches, 2) each one's slice of `rows`. paths: (branches, attributes) codes, or -1.
    Returns the last five fields of `trees.Subset`, each with a first axis for the branches.
    """
    count, attributes, widest = len(paths), len(coded.widths), 0
    for width in coded.widths:
        widest = max(widest, width)
    tables = np.zeros((count, attributes, 2, widest, coded.kinds))
    tests, p_values = np.zeros((count, attributes, SPREAD + 1)), np.zeros((count, 2))
    days, events = np.zeros((count, 2), np.int64), np.zeros((count, 2), np.int64)
    one_group, single = np.zeros(len(coded.day), np.uint8), np.zeros(0)
    # Days are compared within their weekday, where there are enough of them.
    short = min(coded.split, len(coded.weekdays) - coded.split) < _TWO_WEEKS
    for branch in range(count):
        part, path, depth = rows[spans[branch, 0] : spans[branch, 1]], paths[branch], 0
        for code in path:
            depth += code >= 0
        p_values[branch, 0], tests[branch, 0, SPREAD] = _test_rates(
            coded, part, path[0], short, days[branch], events[branch]
        )
        for each in range(attributes):
            if each == 0 or (path[each] < 0 and depth < DEEPEST):
                codes, table, p = coded.codes[each], tables[branch, each], tests[branch, each]
                share_tests(
                    part, coded.day, single, coded.split, codes, coded.kind, table, p[:TESTS]
                )
                if each:
                    p[SPREAD] = _shift(coded, part, one_group, codes, coded.widths[each])
        p_values[branch, 1] = tests[branch, 0, SHIFT]
        if short:
            p_values[branch, 1] = _shift(coded, part, one_group, coded.kind, coded.kinds)
    return tables, tests, p_values, days, events


@inner
def _test_rates(
    coded: CodedEvents,
    rows: np.ndarray,
    weekday: int,
    short: bool,
    days: np.ndarray,
    events: np.ndarray,
) -> tuple[float, float]:
    """`rate_tests` on one weekday, or on all for -1. It fills in each period's days and events."""
    counts, strata = np.zeros(len(coded.weekdays)), np.zeros(len(coded.weekdays), np.int64)
    for row in rows:
        counts[coded.day[row]] += 1
    for day in range(len(strata)):
        if weekday >= 0 and coded.weekdays[day] != weekday:
            strata[day] = -1
            continue
        if weekday < 0 and not short:
            strata[day] = coded.weekdays[day]
        days[int(day >= coded.split)] += 1
        events[int(day >= coded.split)] += counts[day]
    return rate_tests(counts, coded.split, strata)


@inner
def _shift(
    coded: CodedEvents, rows: np.ndarray, one_group: np.ndarray, category: np.ndarray, width: int
) -> float:
    """The p-value for the same daily shares of `category`. `one_group` is (events,) zeros."""
    tests, single, table = np.zeros(TESTS), np.zeros(0), np.zeros((2, 1, width))
    share_tests(rows, coded.day, single, coded.split, one_group, category, table, tests)
    return tests[SHIFT]
