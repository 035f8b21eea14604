"""An entity's behaviour by day, in the facets that the detector tests apart.

No day's figures depend on a later event, which is what makes live results final.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import kernel
from forewarn.changes.history import Column, History

# Beyond these, kinds and values share columns. A change among them still moves its column.
MOST_COLUMNS = 32
MOST_ORDERED_KINDS = 8
_SETTLING = 30  # the first values of a numeric attribute only set its cuts

VOLUME, WEEKDAY, FIRST_SHARE = 0, 1, 2  # the order of the facets
# Many thin columns have heavier tails than the test assumes, so they get less of the budget.
_THIN = 0.2


class Shares(NamedTuple):
    """A facet whose columns are parts of a daily total."""

    name: str
    counts: np.ndarray  # day by column
    totals: np.ndarray  # by day
    budget: float = 1.0  # its part of the false alarms
    signed: bool = False  # its counts are surpluses, and may be negative


class Daily(NamedTuple):
    """Volume and weekday come from `activity`. Every other facet is a set of shares."""

    activity: np.ndarray  # by day
    observed: np.ndarray  # by day
    counts: np.ndarray  # day by column
    totals: np.ndarray  # day by share facet
    running: np.ndarray  # before each day: the sums of the counts, and then of the totals
    edges: np.ndarray  # where the columns of each share facet begin, and the last ones end
    signed: np.ndarray  # by facet
    budget: np.ndarray  # by facet, adding up to 1
    names: list[str]

    @classmethod
    def of(
        cls, activity: np.ndarray, observed: np.ndarray, shares: list[Shares], pace: float = 1.0
    ) -> "Daily":
        """`pace` is the budget of volume, and of weekday."""
        names, counts, totals, budgets, signed = zip(*shares, strict=True)
        budget = np.array([pace, pace, *budgets])
        both = np.column_stack([*counts, *totals])
        running = np.zeros((len(both) + 1, both.shape[1]))
        np.cumsum(both, 0, out=running[1:])
        return cls(
            activity, observed, both[:, : -len(shares)], both[:, -len(shares) :], running,
            np.cumsum([0, *(block.shape[1] for block in counts)]),
            np.array([False, False, *signed]), budget / budget.sum(), ["volume", "weekday", *names],
        )  # fmt: skip


def daily_facets(history: History, extra: Sequence[Shares] = ()) -> Daily:
    days, kinds = len(history.observed), len(history.kinds)
    # A burst says little more than one event, so n events in an hour weigh the root of n.
    weight = _burst_weights(history.hours)

    def shares(name: str, codes: np.ndarray, width: int, budget: float) -> Shares:
        width = max(1, min(width, MOST_COLUMNS))
        return Shares(name, *_tally(history.day, codes, weight, days, width), budget)

    surplus = _pair_surplus(
        history.day, history.kind, history.opens_sitting, days, min(kinds, MOST_ORDERED_KINDS)
    )
    facets = [
        shares("time_of_day", history.segment, 12, _THIN),
        shares("mix", history.kind, kinds, 1.0),
        Shares("order", *surplus, _THIN, signed=True),
    ]
    for name, column in history.columns.items():
        codes = category_codes(column)
        facets.append(shares(name, codes, codes.max() + 1, 2 * _THIN))
    return Daily.of(facets[0].totals, history.observed, [*facets, *extra])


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
def _burst_weights(hours: np.ndarray) -> np.ndarray:
    weight = np.empty(len(hours))
    first = 0
    for row in range(1, len(hours) + 1):
        if row == len(hours) or hours[row] != hours[first]:
            weight[first:row] = 1 / np.sqrt(row - first)
            first = row
    return weight


@kernel
def _tally(
    day: np.ndarray, codes: np.ndarray, weight: np.ndarray, days: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    counts, totals = np.zeros((days, width)), np.zeros(days)
    for row in range(len(day)):
        if codes[row] >= 0:
            counts[day[row], codes[row] % width] += weight[row]
            totals[day[row]] += weight[row]
    return counts, totals


@kernel
def _pair_surplus(
    day: np.ndarray, kind: np.ndarray, opens_sitting: np.ndarray, days: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each day, how much more often b follows a than if the day's events were shuffled.

    Subtracting the shuffle keeps a new mix of kinds from passing for a new order.
    """
    surplus, pairs = np.zeros((days, width * width)), np.zeros(days)
    seen = np.zeros(width)
    first = 0
    for row in range(len(day)):
        today, now = day[row], kind[row] % width
        seen[now] += 1
        if row > first and not opens_sitting[row]:
            surplus[today, kind[row - 1] % width * width + now] += 1
            pairs[today] += 1
        if row + 1 == len(day) or day[row + 1] != today:
            events = row + 1 - first
            if pairs[today]:
                chance = pairs[today] / (events * (events - 1))
                for a in range(width):
                    for b in range(width):
                        surplus[today, a * width + b] -= chance * seen[a] * (seen[b] - (a == b))
            seen[:] = 0
            first = row + 1
    return surplus, pairs
