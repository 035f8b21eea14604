"""An entity's behaviour by day, in the facets that the detector tests apart.

No day's figures depend on a later event, which is what makes live results final.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import inner, kernel, lean_kernel
from forewarn.changes.history import Column, History

# Beyond these, kinds and values share columns. A change among them still moves its column.
MOST_COLUMNS = 32
MOST_ORDERED_KINDS = 8
_SETTLING = 30  # the first values of a numeric attribute only set its cuts

VOLUME, WEEKDAY, FIRST_SHARE = 0, 1, 2  # the order of the facets
# Many thin columns have heavier tails than the test assumes, so they get less of the budget.
_THIN = 0.2
_OWN = {"volume": 1.0, "weekday": 1.0, "time_of_day": _THIN, "mix": 1.0, "order": _THIN}
_OWN_SIGNED = np.array([name == "order" for name in _OWN])
_SEGMENTS = 12


class Shares(NamedTuple):
    """A facet whose columns are parts of a daily total."""

    name: str
    counts: np.ndarray  # day by column
    totals: np.ndarray  # by day
    budget: float = 1.0  # its part of the false alarms
    signed: bool = False  # its counts are surpluses, and may be negative


class Days(NamedTuple):
    """Volume and weekday come from `activity`. Every other facet is a set of shares."""

    activity: np.ndarray  # by day
    observed: np.ndarray  # by day
    running: np.ndarray  # before each day: the sums of each share facet's columns, then its total
    edges: np.ndarray  # where each share facet begins in `running`, and the last one ends
    signed: np.ndarray  # by facet


class Daily(NamedTuple):
    days: Days
    budget: np.ndarray  # by facet, adding up to 1
    names: list[str]

    @classmethod
    def of(
        cls, activity: np.ndarray, observed: np.ndarray, shares: list[Shares], pace: float = 1.0
    ) -> "Daily":
        """`pace` is the budget of volume, and of weekday."""
        none = np.zeros((len(activity) + 1, 0)), np.zeros(1, np.int64), np.zeros(2, bool)
        return _joined(
            Days(activity, observed, *none), {"volume": pace, "weekday": pace}.items(), shares
        )


def daily_facets(history: History, extra: Sequence[Shares] = (), by_day: bool = False) -> Daily:
    """`by_day` takes a day for a burst, not an hour, and no hour or order from date-only events."""
    days, kinds = len(history.observed), max(len(history.kinds), 1)
    untimed = history.date_only if by_day else np.zeros(len(history.wall), bool)
    activity, running, edges, weight = _own_facets(
        history.hours, history.day if by_day else history.hours, untimed, history.kind,
        history.opens_sitting | untimed, days, kinds,
    )  # fmt: skip
    attributes = []
    for name, column in history.columns.items():
        codes = category_codes(column)
        table = np.zeros((days, max(1, min(codes.max() + 1, MOST_COLUMNS)) + 1))
        _tally(history.hours, codes, weight, table, 0, table.shape[1] - 1)
        attributes.append(Shares(name, table[:, :-1], table[:, -1], 2 * _THIN))
    own = Days(activity, history.observed, running, edges, _OWN_SIGNED)
    return _joined(own, _OWN.items(), [*attributes, *extra])


def _joined(days: Days, budgets: Iterable[tuple[str, float]], more: list[Shares]) -> Daily:
    """The facets of `days`, which have these names and budgets, and then `more`."""
    names, parts = zip(*budgets, *((each.name, each.budget) for each in more), strict=True)
    if more:
        table = np.column_stack([part for each in more for part in (each.counts, each.totals)])
        ends = days.edges[-1] + np.cumsum([each.counts.shape[1] + 1 for each in more])
        running = np.zeros((len(days.running), ends[-1]))
        running[:, : days.edges[-1]] = days.running
        np.cumsum(table, 0, out=running[1:, days.edges[-1] :])
        signed = np.append(days.signed, [each.signed for each in more])
        days = days._replace(running=running, edges=np.append(days.edges, ends), signed=signed)
    return Daily(days, np.array(parts) / sum(parts), list(names))


def category_codes(column: Column) -> np.ndarray:
    """A category for each event, or -1."""
    codes = np.full(len(column.values), -1)
    given = np.flatnonzero(~np.isnan(column.values))
    if column.labels is not None:
        codes[given] = column.values[given]
    elif len(given) > _SETTLING:
        cuts = np.quantile(column.values[given[:_SETTLING]], [0.2, 0.5, 0.8], method="nearest")
        values = column.values[given[_SETTLING:]]
        # A value on a cut has a bin of its own: it may be nearly all that there is.
        codes[given[_SETTLING:]] = cuts.searchsorted(values) + cuts.searchsorted(values, "right")
    return codes


@kernel
def _own_facets(
    hours: np.ndarray, burst: np.ndarray, untimed: np.ndarray, kind: np.ndarray,
    opens_sitting: np.ndarray, days: int, kinds: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The `activity`, `running` and `edges` of time of day, mix and order; each event's weight."""
    mixed, ordered = min(kinds, MOST_COLUMNS), min(kinds, MOST_ORDERED_KINDS)
    edges = np.zeros(4, np.int64)
    edges[1] = _SEGMENTS + 1
    edges[2] = edges[1] + mixed + 1
    edges[3] = edges[2] + ordered * ordered + 1
    weight, segment = np.zeros(len(hours)), np.zeros(len(hours), np.int64)
    first = 0
    for row in range(1, len(hours) + 1):
        if row == len(hours) or burst[row] != burst[first]:
            # A burst says little more than one event, so n events in an hour weigh the root of n.
            each = 1 / np.sqrt(row - first)
            for event in range(first, row):
                weight[event], segment[event] = (
                    each,
                    -1 if untimed[event] else hours[event] % 24 // 2,
                )
            first = row

    activity, running = np.zeros(days), np.zeros((days + 1, edges[3]))
    _tally(hours, segment, weight, running[1:], edges[0], edges[1] - 1)
    _tally(hours, kind, weight, running[1:], edges[1], edges[2] - 1)
    _pair_surplus(hours, kind, opens_sitting, running[1:], edges[2], ordered)
    for day in range(days):
        last, now = running[day], running[day + 1]
        activity[day] = now[edges[2] - 1]
        for column in range(len(now)):
            now[column] += last[column]
    return activity, running, edges, weight


@lean_kernel
def _tally(
    hours: np.ndarray, codes: np.ndarray, weight: np.ndarray, table: np.ndarray, first: int,
    total: int,
) -> None:  # fmt: skip
    """Add to each day's row of `table`: by code from column `first` on, and to column `total`."""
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
    pairs goes in the column after the last.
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
