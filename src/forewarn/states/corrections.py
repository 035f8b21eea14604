"""Corrections: a row gives way to one of the same entity, variable and time that is known later."""

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean_kernel
from forewarn.states.records import Rows
from forewarn.states.tracks import Channel


def corrected(channels: dict[Channel, Rows], tied: set[Channel]) -> dict[Channel, Rows]:
    """Those that may have corrections, marked. The `tied` have two rows of one entity and time."""
    variables: dict[str, dict[Channel, Rows]] = {}
    for channel, rows in channels.items():
        variables.setdefault(channel.variable, {})[channel] = rows
    return {
        channel: rows._replace(replaced=_replaced_at(channel, kinds))
        for kinds in variables.values()
        for channel, rows in kinds.items()
        if len(kinds) > 1 or channel in tied
    }


def _replaced_at(channel: Channel, kinds: dict[Channel, Rows]) -> np.ndarray:
    """`Rows.replaced` for one channel, given every channel of its variable."""
    rows = kinds[channel]
    replaced, found = rows.time.copy(), 0
    for other, later in kinds.items():
        if other.fixed == channel.fixed:
            found += _mark_replaced(rows, later, channel.kind == "interval", replaced)
    return replaced if found else rows.time


@lean_kernel
def _mark_replaced(rows: Rows, later: Rows, intervals: bool, replaced: np.ndarray) -> int:
    """Write in the (rows,) `replaced` when a row of `later` corrects each. Returns 0 if none.

    A row is replaced by the next to become known of those with its entity and time.
    An interval is sent again to close it, which corrects only the end of that same state.
    """
    low = high = found = 0
    last_known = -FOREVER
    for row in range(len(rows.time)):
        entity, time = rows.entity[row], rows.time[row]
        if row == 0 or entity != rows.entity[row - 1] or time != rows.time[row - 1]:
            low, last_known = high, -FOREVER
            while low < len(later.time) and (
                later.entity[low] < entity
                or (later.entity[low] == entity and later.time[low] < time)
            ):
                low += 1
            high = low
            while (
                high < len(later.time) and later.entity[high] == entity and later.time[high] == time
            ):
                last_known, high = max(last_known, later.known[high]), high + 1
        if last_known <= rows.known[row]:
            continue
        for other in range(low, high):
            known = later.known[other]
            corrects = known > rows.known[row]
            if intervals and later.value[other] == rows.value[row]:
                corrects &= later.end[other] < FOREVER
            elif intervals:
                for earlier in range(low, high):
                    corrects &= (
                        later.value[earlier] != later.value[other] or later.known[earlier] >= known
                    )
            if corrects and (replaced[row] == time or known < replaced[row]):
                replaced[row], found = known, found + 1
    return found
