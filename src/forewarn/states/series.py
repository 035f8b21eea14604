"""What instances can see of a channel.

Rows usually become known in the order of their times, and then every instance of an entity sees a
prefix of one series. A row that arrives out of order, or corrects another, starts a new version of
that series for the instances after it.
"""

from typing import NamedTuple

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean, lean_kernel, wide
from forewarn.states.instances import Instances
from forewarn.states.records import Records, Rows, Stack, stack_of
from forewarn.states.sorting import first_ahead
from forewarn.states.tracks import Channel


class Series(NamedTuple):
    """Versions, end to end. Within one, `time` and `known` never decrease."""

    offsets: np.ndarray  # (versions + 1,) version v has rows offsets[v] to offsets[v + 1]
    first: np.ndarray  # (versions,) it is seen by instances first[v] to stop[v]
    stop: np.ndarray
    time: np.ndarray  # (rows,) like the rest, which mean what they do in `Rows`
    known: np.ndarray
    end: np.ndarray
    value: np.ndarray
    bounds: np.ndarray  # (channels + 1,) channel c has versions bounds[c] to bounds[c + 1]

    def of_channel(self, place: int) -> "Series":
        if len(self.bounds) == 2:
            return self
        low, high = self.bounds[place : place + 2].tolist()
        offsets = self.offsets[low : high + 1]
        rows = slice(int(offsets[0]), int(offsets[-1]))
        return Series(
            offsets - rows.start, self.first[low:high], self.stop[low:high], self.time[rows],
            self.known[rows], self.end[rows], self.value[rows], np.array([0, high - low]),
        )  # fmt: skip


def memory_of(channel: Channel, lookback: int | None) -> int:
    """How far back instances see this channel."""
    return FOREVER if lookback is None or channel.fixed or channel.kind == "entry" else lookback


def series_of(
    records: Records, channel: Channel, instances: Instances, lookback: int | None
) -> Series:
    memory, numeric = np.array([memory_of(channel, lookback)]), np.array([channel.kind == "number"])
    return stacked_series(stack_of([records.rows(channel)]), memory, numeric, instances)


def stacked_series(
    stack: Stack, memory: np.ndarray, numeric: np.ndarray, instances: Instances
) -> Series:
    """The (channels,) arrays say how far back each is seen, and whether it holds numbers."""
    rows, size = stack.rows, len(instances.now)
    # A row may start three versions: as its entity's first, by being late, and by being corrected.
    spans = np.empty((4, min(size * len(memory), 3 * len(rows.time))), np.int64)
    plain, bounds = (rows.known is rows.time, rows.end is rows.time), np.zeros_like(stack.bounds)
    room = _versions(
        rows, stack.bounds, memory, instances, plain, np.zeros(size, bool), spans, bounds
    )
    count = int(bounds[-1])
    offsets, time = np.zeros(count + 1, np.int64), np.empty(room, np.int64)
    known = time if plain[0] else np.empty(room, np.int64)
    end = time if plain[1] else np.empty(room, np.int64)
    first, stop = spans[2, :count], spans[3, :count]
    series = Series(offsets, first, stop, time, known, end, np.empty(room), bounds)
    _copy_visible(rows, spans, instances.now, numeric, plain[0], series)
    if (size := int(offsets[-1])) == room:
        return series
    time, known, end = time[:size], known[:size], end[:size]
    return Series(offsets, first, stop, time, known, end, series.value[:size], bounds)


@lean
def earliest_seen(now: int, memory: int) -> int:
    """The earliest moment that an instance sees."""
    return -FOREVER if memory == FOREVER else now - memory


@lean_kernel
def _versions(
    rows: Rows,
    row_bounds: np.ndarray,
    memories: np.ndarray,
    instances: Instances,
    plain: tuple[bool, bool],
    starts_version: np.ndarray,
    spans: np.ndarray,
    bounds: np.ndarray,
) -> int:
    """Find the versions of a stack's channels, and their `bounds`. Returns their rows in all.

    The (4, versions) `spans` gets each version's first and stop row, and first and stop instance.
    The (instances,) `starts_version` is scratch, all False at first.
    `plain` says whether all rows are known at their time, and whether all end at it. Then a few
    instances of a long history need not read it all.
    """
    (known_at_once, are_points), now = plain, instances.now
    channel = count = room = stop = high = wide(0)
    while channel < len(memories):
        memory, top = memories[channel], row_bounds[channel + 1]
        if stop == len(now) or high == top:
            channel, stop, high = channel + 1, wide(0), top
            bounds[channel] = count
            continue
        # Rows and instances each skip to the other's next entity, until they have the same.
        low = high = first_ahead(rows.entity, high, top, wide(instances.entity[stop]))
        if low == top:
            continue
        entity = wide(rows.entity[low])
        first = stop = first_ahead(instances.entity, stop, len(now), entity)
        if first == len(now) or instances.entity[first] != entity:
            continue
        stop = first_ahead(instances.entity, first + 1, len(now), entity + 1)
        high = first_ahead(rows.entity, low + 1, top, entity + 1)

        # A version starts when a row arrives after one of a later time, or a row is corrected.
        soonest, tied = FOREVER, high
        for row in range(high - 1, high - 1 if known_at_once else low - 1, -1):
            while tied > low and rows.time[tied - 1] >= rows.time[row]:
                tied -= 1
                soonest = min(soonest, rows.known[tied])
            if soonest < rows.known[row] <= now[stop - 1]:
                starts_version[first_ahead(now, first, stop, rows.known[row])] = True
            if rows.time[row] < rows.replaced[row] <= now[stop - 1]:
                starts_version[first_ahead(now, first, stop, rows.replaced[row])] = True

        # Each version spans the rows from its first instance's lookback to its last instance.
        old = low
        for last in range(first, stop):
            if last + 1 == stop or starts_version[last + 1]:
                starts_version[first] = False
                if are_points:
                    old = first_ahead(rows.time, old, high, earliest_seen(now[first], memory))
                while old < high and rows.end[old] < earliest_seen(now[first], memory):
                    old += 1
                # Rows of one time stay together: one of them may close another.
                start = old
                while start > low and rows.time[start - 1] == rows.time[min(old, high - 1)]:
                    start -= 1
                spans[0, count] = start
                spans[1, count] = high
                if rows.time[high - 1] > now[last]:
                    spans[1, count] = first_ahead(rows.time, spans[0, count], high, now[last] + 1)
                spans[2, count], spans[3, count] = first, last + 1
                count, room = count + 1, room + spans[1, count] - spans[0, count]
                first = last + 1
    return room


@lean
def _is_current(rows: Rows, row: int, now: int) -> bool:
    """Whether the row is known by now, and not yet corrected."""
    replaced = rows.replaced[row]
    return (rows.known[row] <= now) & ((replaced == rows.time[row]) | (replaced > now))


@lean_kernel
def _copy_visible(
    rows: Rows,
    spans: np.ndarray,
    now: np.ndarray,
    are_numeric: np.ndarray,
    known_at_once: bool,
    out: Series,
) -> None:
    """Fill `out` from the rows that `_versions` put in `spans`. `now` is (instances,).

    Numbers of one time become their median, and repeats of a state become one row.
    """
    size = channel = 0
    for version in range(len(out.first)):
        while version >= out.bounds[channel + 1]:
            channel += 1
        latest, numeric = now[out.stop[version] - 1], are_numeric[channel]
        row, high = spans[0, version], spans[1, version]
        while row < high:
            at, to = np.uint64(row), np.uint64(size)
            time, value = rows.time[at], rows.value[at]
            if row + 1 == high or rows.time[np.uint64(row + 1)] != time:
                out.time[to], out.known[to] = time, rows.known[at]
                out.end[to], out.value[to] = rows.end[at], value
                size, row = size + (known_at_once or _is_current(rows, row, latest)), row + 1
                continue
            known, end, seen = FOREVER, -FOREVER, 0
            while row < high and rows.time[row] == time and (numeric or rows.value[row] == value):
                if _is_current(rows, row, latest):
                    out.value[size + seen] = rows.value[row]
                    known = min(known, rows.known[row])
                    if rows.end[row] < FOREVER:
                        end = max(end, rows.end[row])
                    seen += 1
                row += 1
            if seen > 1:
                middle = size + seen // 2
                out.value[size] = out.value[middle] / 2 + out.value[middle - 1 + seen % 2] / 2
            if seen:
                out.time[size], out.known[size] = time, known
                out.end[size] = FOREVER if end == -FOREVER else end
                size += 1
        # A late row takes its place in the past, as though it had come with its successor.
        for row in range(size - 2, size if known_at_once else out.offsets[version] - 1, -1):
            out.known[row] = min(out.known[row], out.known[row + 1])
        out.offsets[version + 1] = size
