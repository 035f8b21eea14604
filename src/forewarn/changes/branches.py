"""The counts and tests of all the branches of a node, in one call that is free of the GIL."""

from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel
from forewarn.changes.daytests import SHIFT, TESTS, rate_tests, share_tests

DEEPEST = 3
SPREAD = TESTS  # after an attribute's other tests: that events spread over its values as they did
_TWO_WEEKS = 14  # days in which every weekday comes twice


class Coded(NamedTuple):
    """The events of two periods. Only observed days are numbered, the first period's first."""

    day: np.ndarray  # of each event
    kind: np.ndarray
    codes: np.ndarray  # attribute by event. Weekday comes first
    widths: np.ndarray  # how many values each attribute has
    kinds: int
    weekdays: np.ndarray  # of each day
    split: int  # the first day of the second period


class Branches(NamedTuple):
    """Each is by branch. An attribute that cannot split a branch has no table and no tests."""

    tables: np.ndarray  # counts by attribute, period, value and kind
    tests: np.ndarray  # p-values by attribute and test
    p_values: np.ndarray  # of the same volume, and of the same mix
    days: np.ndarray  # by period: on which an event could have reached it
    events: np.ndarray  # by period


@kernel
def by_code(rows: np.ndarray, codes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in a stable order of their codes, and where each code begins in it."""
    offsets, ordered = np.zeros(width + 2, np.int64), np.zeros(len(rows), np.uint32)
    for row in rows:
        offsets[codes[row] + 2] += 1
    for code in range(width):
        offsets[code + 2] += offsets[code + 1]
    for row in rows:
        ordered[offsets[codes[row] + 1]] = row
        offsets[codes[row] + 1] += 1
    return ordered, offsets[:-1]


@kernel
def measure(coded: Coded, rows: np.ndarray, spans: np.ndarray, paths: np.ndarray) -> tuple:
    """The fields of `Branches`. A branch has a span of `rows`, and each attribute's code or -1."""
    count, attributes, widest = len(paths), len(coded.widths), 0
    for width in coded.widths:
        widest = max(widest, width)
    tables = np.zeros((count, attributes, 2, widest, coded.kinds))
    tests, p_values = np.zeros((count, attributes, SPREAD + 1)), np.zeros((count, 2))
    days, events = np.zeros((count, 2), np.int64), np.zeros((count, 2), np.int64)
    together = np.zeros(len(coded.day), np.uint8)
    # Days are compared within their weekday, where there are enough of them.
    short = min(coded.split, len(coded.weekdays) - coded.split) < _TWO_WEEKS
    for branch in range(count):
        own, path, depth = rows[spans[branch, 0] : spans[branch, 1]], paths[branch], 0
        for code in path:
            depth += code >= 0
        p_values[branch, 0], tests[branch, 0, SPREAD] = _test_rates(
            coded, own, path[0], short, days[branch], events[branch]
        )
        for each in range(attributes):
            if each == 0 or (path[each] < 0 and depth < DEEPEST):
                codes, table = coded.codes[each], tables[branch, each]
                share_tests(
                    own,
                    coded.day,
                    coded.split,
                    codes,
                    coded.kind,
                    table,
                    tests[branch, each, :TESTS],
                )
                if each:
                    tests[branch, each, SPREAD] = _shift(
                        coded, own, together, codes, coded.widths[each]
                    )
        p_values[branch, 1] = tests[branch, 0, SHIFT]
        if short:
            p_values[branch, 1] = _shift(coded, own, together, coded.kind, coded.kinds)
    return tables, tests, p_values, days, events


@inner
def _test_rates(
    coded: Coded, rows: np.ndarray, weekday: int, short: bool, days: np.ndarray, events: np.ndarray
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
    coded: Coded, rows: np.ndarray, together: np.ndarray, category: np.ndarray, width: int
) -> float:
    """That the categories' daily shares are as they were, with all days in one group."""
    tests = np.zeros(TESTS)
    share_tests(rows, coded.day, coded.split, together, category, np.zeros((2, 1, width)), tests)
    return tests[SHIFT]
