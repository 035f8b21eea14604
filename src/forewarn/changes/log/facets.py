"""An entity's behaviour by day, in facets: the aspects that the detector tests one by one.

No day's figures depend on a later event, which is what makes live results final.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel, lean_kernel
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
    counts: np.ndarray  # (days, columns)
    totals: np.ndarray  # (days,)
    budget: float = 1.0  # its weight in sharing out the false alarms
    subject: Measured = Measured()
    signed: bool = False
    season: np.ndarray | None = None  # (days, columns) what the cohort's season adds to the means


class DailySums(NamedTuple):
    """For kernels. Volume and weekday come from `activity`, and the share facets from `running`."""

    activity: np.ndarray  # (days,) events, with a burst of n counting as the root of n
    observed: np.ndarray  # (days,) False in an outage, or while away
    running: np.ndarray  # (days + 1, width) sums before each day: a facet's columns, then its total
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
        empty = np.zeros((len(activity) + 1, 0)), np.zeros(1, np.int64), np.zeros(2, bool)
        budgets = {"volume": budget, "weekday": budget}
        return _extended(activity, observed, *empty, budgets, shares, np.zeros(0))


def daily_facets(
    history: History, extra: Sequence[ShareFacet] = (), by_day: bool = False
) -> DailyFacets:
    """`by_day` takes a day for a burst, not an hour, and no hour or order from date-only events."""
    days, kinds = len(history.observed), max(len(history.kinds), 1)
    untimed = history.date_only if by_day else np.zeros(len(history.wall), bool)
    activity, running, edges, weight = _built_in_facets(
        history.hours, history.day if by_day else history.hours, untimed, history.kind,
        history.opens_sitting | untimed, days, kinds,
    )  # fmt: skip
    attributes = []
    for name, column in history.columns.items():
        codes = column.categories()
        table = np.zeros((days, max(1, min(codes.max() + 1, MOST_COLUMNS)) + 1))
        _add_by_code(history.hours, codes, weight, table, 0, table.shape[1] - 1)
        attributes.append(ShareFacet(name, table[:, :-1], table[:, -1], ATTRIBUTE_BUDGET))
    signed = np.array([name == "order" for name in BUDGETS])
    more, season = [*attributes, *extra], history.season("")
    return _extended(activity, history.observed, running, edges, signed, BUDGETS, more, season)


def _extended(
    activity: np.ndarray, observed: np.ndarray, running: np.ndarray, edges: np.ndarray,
    signed: np.ndarray, budgets: dict[str, float], more: list[ShareFacet], season: np.ndarray,
) -> DailyFacets:  # fmt: skip
    """The facets with these names and budgets, as in `DailySums`, and then `more`.

    `season` is the logarithm of the cohort's factor on volume.
    """
    names, parts = zip(*budgets.items(), *((each.name, each.budget) for each in more), strict=True)
    if more:
        table = np.column_stack([part for each in more for part in (each.counts, each.totals)])
        sums = np.zeros((len(running), table.shape[1]))
        np.cumsum(table, 0, out=sums[1:])
        running = np.hstack([running, sums])
        edges = np.append(edges, edges[-1] + np.cumsum([each.counts.shape[1] + 1 for each in more]))
        signed = np.append(signed, [each.signed for each in more])
    curves = {(VOLUME, 0): np.exp(season)} if season.any() else {}
    for facet, each in enumerate(more, len(budgets)):
        if each.season is not None and each.season.any():
            curves |= {(facet, column): curve for column, curve in enumerate(each.season.T)}
    subjects = [Measured()] * len(budgets) + [each.subject for each in more]
    measured, budget = np.array([bool(each.aspect) for each in subjects]), np.array(parts)
    days = DailySums(
        activity, observed, running, edges, signed, measured,
        np.array([*curves.values()]).reshape(-1, len(activity)),
        np.array([*curves], np.int64).reshape(-1, 2),
    )  # fmt: skip
    return DailyFacets(days, budget / budget[~measured].sum(), list(names), subjects)


@kernel
def _built_in_facets(
    hours: np.ndarray, burst: np.ndarray, untimed: np.ndarray, kind: np.ndarray,
    opens_sitting: np.ndarray, days: int, kinds: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The `activity`, `running` and `edges` of time of day, mix and order, and (events,) weights.

    The arrays are (events,), as in `History`. Events of one burst have the same `burst`.
    """
    mixed, ordered = min(kinds, MOST_COLUMNS), min(kinds, MOST_ORDERED_KINDS)
    edges = np.zeros(4, np.int64)
    edges[1] = SEGMENTS + 1
    edges[2] = edges[1] + mixed + 1
    edges[3] = edges[2] + ordered * ordered + 1
    weight, segment, first = np.zeros(len(hours)), np.zeros(len(hours), np.int64), 0
    for row in range(1, len(hours) + 1):
        if row == len(hours) or burst[row] != burst[first]:
            # A burst says little more than one event, so its n events weigh the root of n.
            each = 1 / np.sqrt(row - first)
            for at in range(first, row):
                weight[at], segment[at] = each, -1 if untimed[at] else hours[at] % 24 // 2
            first = row

    activity, running = np.zeros(days), np.zeros((days + 1, edges[3]))
    _add_by_code(hours, segment, weight, running[1:], edges[0], edges[1] - 1)
    _add_by_code(hours, kind, weight, running[1:], edges[1], edges[2] - 1)
    _pair_surplus(hours, kind, opens_sitting, running[1:], edges[2], ordered)
    for day in range(days):
        last, now = running[day], running[day + 1]
        activity[day] = now[edges[2] - 1]
        for column in range(len(now)):
            now[column] += last[column]
    return activity, running, edges, weight


@lean_kernel
def _add_by_code(
    hours: np.ndarray, codes: np.ndarray, weight: np.ndarray, table: np.ndarray, first: int,
    total: int,
) -> None:  # fmt: skip
    """Add (events,) weights to the (days, width) `table`, at columns `first` + code and `total`."""
    width = total - first
    for row in range(len(hours)):
        day, code = hours[row] // 24, codes[row]
        if code >= width:
            code %= width
        if code >= 0:
            table[day, first + code] += weight[row]
            table[day, total] += weight[row]


@inner
def _pair_surplus(
    hours: np.ndarray, kind: np.ndarray, opens_sitting: np.ndarray, table: np.ndarray, first: int,
    width: int,
) -> None:  # fmt: skip
    """For each day, how much more often b follows a than if the day's events were shuffled.

    Subtracting the shuffle keeps a new mix of kinds from passing for a new order. The number of
    pairs goes in the column after the last. `table` is (days, columns), and the pair (a, b) has its
    column `first + a * width + b`. The other arrays are (events,).
    """
    seen = np.zeros(width)
    events = pairs = last = 0
    for row in range(len(hours)):
        day, now = hours[row] // 24, kind[row]
        if now >= width:
            now %= width
        joined = (events > 0) & (not opens_sitting[row])
        table[day, first + last * width + now] += joined
        seen[now] += 1
        events, pairs, last = events + 1, pairs + joined, now
        if row + 1 == len(hours) or hours[row + 1] >= 24 * (day + 1):
            table[day, first + width * width] = pairs
            if pairs:
                chance = pairs / (events * (events - 1))
                for a in range(width):
                    for b in range(width):
                        expected = chance * seen[a] * (seen[b] - (a == b))
                        table[day, first + a * width + b] -= expected
            for a in range(width):
                seen[a] = 0
            events = pairs = 0
