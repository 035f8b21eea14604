"""An entity's behaviour by day, in facets: the aspects that the detector tests one by one.

No day's figures depend on a later event, which is what makes live results final.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import lean, lean_kernel
from forewarn.changes.log.history import SEGMENTS, History
from forewarn.changes.tuning import ATTRIBUTE_BUDGET, BUDGETS

# Beyond these, kinds and values share columns. A change among them still moves its column.
MOST_COLUMNS, MOST_ORDERED_KINDS = 32, 8
VOLUME, WEEKDAY, FIRST_SHARE = 0, 1, 2  # the order of the facets


class Measured(NamedTuple):
    """What a facet of measured values watches. Both are empty for a facet of the events."""

    variable: str = ""
    aspect: str = ""  # a key of `tuning.VALUE_BUDGETS`


class ShareFacet(NamedTuple):
    """A facet whose columns are divided by a daily total: shares of it, or if `signed`, means."""

    name: str
    counts: np.ndarray  # (its days, columns)
    totals: np.ndarray | float  # (its days,)
    day: np.ndarray | slice = slice(None)  # its days. Those of a history must all have events
    budget: float = 1.0  # its weight in sharing out the false alarms
    subject: Measured = Measured()
    signed: bool = False
    season: np.ndarray | None = None  # (columns, all days) what the cohort's season adds


class DailySums(NamedTuple):
    """For kernels. Volume and weekday come from `activity`, and the share facets from `running`."""

    activity: np.ndarray  # (days,) events, with a burst of n counting as the root of n
    observed: np.ndarray  # (days,) False in an outage, or while away
    running: np.ndarray  # (rows, width) running sums: a facet's columns, then its total
    row: np.ndarray  # (days + 1,) that of the sums before each day. A day without events adds none
    edges: np.ndarray  # (share facets + 1,) offsets of each in `running`
    signed: np.ndarray  # (facets,) its counts are surpluses or readings, and may be negative
    measured: np.ndarray  # (facets,) it is of values, and not of the events
    seasons: np.ndarray  # (curves, days) the cohort's. That of volume is a factor
    seasonal: np.ndarray  # (curves, 2) the facet of each, and the column within it


class DailyFacets(NamedTuple):
    days: DailySums
    budget: np.ndarray  # (facets,) parts of the false alarms. Those of the events add up to 1
    names: list[str]
    subjects: list[Measured]

    @staticmethod
    def of(
        activity: np.ndarray, observed: np.ndarray, shares: list[ShareFacet], budget: float = 1.0
    ) -> "DailyFacets":
        """Volume and weekday, each with the `budget`, and then `shares`."""
        row, budgets = np.arange(len(activity) + 1), {"volume": budget, "weekday": budget}
        daily = _laid_out(activity, observed, row, budgets, [], shares, np.zeros(0))
        np.cumsum(daily.days.running, 0, out=daily.days.running)
        return daily


def daily_facets(
    history: History, extra: Sequence[ShareFacet] = (), by_day: bool = False
) -> DailyFacets:
    """`by_day` takes a day for a burst, not an hour, and no hour or order from date-only events."""
    kinds, day, row = max(len(history.kinds), 1), history.day, history.active_before
    weight = np.empty(len(day))
    _burst_weights(day if by_day else history.hours, history.counts, weight)
    attributes = [
        _of_attribute(history, name, column.categories(), weight)
        for name, column in history.columns.items()
    ]
    ordered = min(kinds, MOST_ORDERED_KINDS)
    widths = [SEGMENTS, min(kinds, MOST_COLUMNS), ordered**2]  # time of day, mix and order
    daily = _laid_out(
        np.zeros(len(history.observed)), history.observed, row, BUDGETS, widths,
        [*attributes, *extra], history.season(""),
    )  # fmt: skip
    segment = history.segment if by_day else history.clock.segment
    days = daily.days
    _fill(
        day, segment, history.kind, history.counts, weight, *history.pairs(by_day), row, days.edges,
        np.zeros(ordered), days.running, days.activity,
    )  # fmt: skip
    return daily


def _of_attribute(history: History, name: str, codes: np.ndarray, weight: np.ndarray) -> ShareFacet:
    width, days = max(1, min(codes.max() + 1, MOST_COLUMNS)), len(history.active_days)
    given = np.flatnonzero(codes >= 0)
    row, weight = history.active_before[history.day[given]], weight[given]
    counts = np.bincount(row * width + codes[given] % width, weight, days * width)
    totals = np.bincount(row, weight, days)
    return ShareFacet(
        name, counts.reshape(-1, width), totals, history.active_days, ATTRIBUTE_BUDGET
    )


def _laid_out(
    activity: np.ndarray, observed: np.ndarray, row: np.ndarray, budgets: dict[str, float],
    widths: list[int], more: list[ShareFacet], season: np.ndarray,
) -> DailyFacets:  # fmt: skip
    """Empty facets with these budgets and widths, and then `more`, with `running` yet to be summed.

    `season` is the logarithm of the cohort's factor on volume.
    """
    spans = [*widths, *[each.counts.shape[1] for each in more]]
    edges = [0, *accumulate([width + 1 for width in spans])]
    running, row_after = np.zeros((row[-1] + 1, edges[-1])), row[1:]
    curves, seasonal = ([np.exp(season)], [(VOLUME, 0)]) if np.count_nonzero(season) else ([], [])
    day = rows = None
    for facet, each in enumerate(more, len(budgets)):
        first, stop = edges[facet - FIRST_SHARE : facet - FIRST_SHARE + 2]
        if each.day is not day:
            day, rows = each.day, row_after[each.day]
        running[rows, first : stop - 1], running[rows, stop - 1] = each.counts, each.totals
        if each.season is not None and np.count_nonzero(each.season):
            curves += [each.season[column] for column in range(len(each.season))]
            seasonal += [(facet, column) for column in range(len(each.season))]
    subjects = [Measured()] * len(budgets) + [each.subject for each in more]
    measured = np.array([bool(each.aspect) for each in subjects])
    signed = np.array([name == "order" for name in budgets] + [each.signed for each in more])
    budget = np.array([*budgets.values(), *[each.budget for each in more]], float)
    days = DailySums(
        activity, observed, running, row, np.array(edges), signed, measured,
        np.array(curves).reshape(-1, len(activity)), np.array(seasonal, np.int64).reshape(-1, 2),
    )  # fmt: skip
    names = [*budgets, *[each.name for each in more]]
    return DailyFacets(days, budget / budget[~measured].sum(), names, subjects)


@lean_kernel
def _burst_weights(burst: np.ndarray, counts: np.ndarray, weight: np.ndarray) -> None:
    """A burst says little more than one event, so its n events together weigh the root of n.

    All are (events,). Those of one burst have the same `burst`, and `weight` is the result.
    """
    first, events = 0, 0.0
    for last in range(len(burst)):
        events += counts[last]
        if last + 1 == len(burst) or burst[np.uint64(last + 1)] != burst[last]:
            each = 1 / np.sqrt(events)
            for at in range(first, last + 1):
                weight[np.uint64(at)] = each * counts[np.uint64(at)]
            first, events = last + 1, 0.0


@lean_kernel
def _fill(
    day: np.ndarray, segment: np.ndarray, kind: np.ndarray, counts: np.ndarray, weight: np.ndarray,
    pair_day: np.ndarray, first: np.ndarray, second: np.ndarray, times: np.ndarray,
    row: np.ndarray, edges: np.ndarray, seen: np.ndarray, running: np.ndarray, activity: np.ndarray,
) -> None:  # fmt: skip
    """Fill in `activity` and the facets time of day, mix and order, and sum `running` over days.

    The first five are (events,), the next four are `Pairs`, and the rest are as in `DailySums`,
    but for `seen`, which is (ordered kinds,) zeros to work in.
    """
    mix, order, mixed, ordered = edges[1], edges[2], edges[2] - edges[1] - 1, len(seen)
    event = pair = 0
    while event < len(day):
        today = day[event]
        last, now = running[row[today]], running[row[today] + 1]
        timed = total = pairs = 0.0
        while event < len(day) and day[np.uint64(event)] == today:
            at, event = np.uint64(event), event + 1
            if segment[at] < SEGMENTS:
                now[np.uint64(segment[at])] += weight[at]
                timed += weight[at]
            now[np.uint64(mix + _column(kind[at], mixed))] += weight[at]
            seen[np.uint64(_column(kind[at], ordered))] += counts[at]
            total += weight[at]
        while pair < len(pair_day) and pair_day[np.uint64(pair)] <= today:
            at, pair = np.uint64(pair), pair + 1
            cell = _column(first[at], ordered) * ordered + _column(second[at], ordered)
            now[np.uint64(order + cell)] += times[at]
            pairs += times[at]
        now[mix - 1], now[order - 1], now[edges[3] - 1] = timed, total, pairs
        activity[today] = total
        _subtract_shuffle(now[order:], seen, pairs)
        for column in range(len(now)):
            now[column] += last[column]


@lean
def _column(code: int, width: int) -> int:
    return code if code < width else code % width  # dividing is slow, and seldom needed


@lean
def _subtract_shuffle(table: np.ndarray, seen: np.ndarray, pairs: float) -> None:
    """Leave how much more often b follows a than if the day's events were shuffled.

    That keeps a new mix of kinds from passing for a new order. The pair (a, b) has the cell
    `a * kinds + b` of `table`. `seen` is the day's (kinds,) events, and is cleared.
    """
    events = 0.0
    for a in range(len(seen)):
        events += seen[a]
    chance = pairs / (events * (events - 1))
    for a in range(len(seen) if pairs else 0):
        for b in range(len(seen)):
            table[a * len(seen) + b] -= chance * seen[a] * (seen[b] - (a == b))
    for a in range(len(seen)):
        seen[a] = 0
