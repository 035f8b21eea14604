"""The range of each variable in training, and variables that have left theirs as a whole."""

from collections.abc import Iterable
from functools import partial
from math import ceil, floor, inf, log10, sqrt

import numpy as np

from forewarn.base.errors import ModelError
from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.risk.stored import ModelFile, UsualRange
from forewarn.states.instances import Instances
from forewarn.states.records import Records, Rows
from forewarn.states.series import Series, series_of
from forewarn.states.tracks import Channel
from forewarn.states.words import number

_TAIL = 0.01  # of the readings on one side of the median, which may be errors themselves
_ROUTINE_SHARE, _LEAST_ROUTINE = 0.01, 20  # of the entities with the variable, and in number
_LEAST_MOVED = 5  # fewer entities may all be very sick


def usual_ranges(
    records: Records, channels: Iterable[Channel], instances: Instances
) -> list[UsualRange]:
    """For each numeric channel, from the readings that training saw."""
    numeric = [channel for channel in channels if channel.kind == "number"]
    numeric.sort(key=lambda channel: (channel.variable, channel.fixed))
    ranges = parallel_map(partial(_usual_range, records, instances.last_of_each()), numeric)
    return [usual for usual in ranges if usual]


def _usual_range(records: Records, last: Instances, channel: Channel) -> UsualRange | None:
    series = series_of(records, channel, last, None)
    if not len(seen := np.sort(series.value)):
        return None
    low, median, high = seen[[0, (len(seen) - 1) // 2, -1]].tolist()
    below, above = seen[: seen.searchsorted(median)], seen[seen.searchsorted(median, "right") :]
    if not ((seen == 0) | (seen == 1)).all():  # a flag has its two values and no others
        low, high = _limit(below[::-1], median), _limit(above, median)
    routine = _routine(series, np.flatnonzero((series.value < low) | (series.value > high)))
    return UsualRange(
        variable=channel.variable, fixed=channel.fixed, low=low, median=median, high=high,
        routine=routine,
    )  # fmt: skip


def usual_states(
    records: Records, channels: Iterable[Channel], instances: Instances
) -> dict[str, list[str]]:
    """The common texts of each variable in which a few such texts make up nearly all the rows."""
    states, last = {}, instances.last_of_each()
    for channel in sorted(
        channels, key=lambda channel: (channel.variable, channel.kind, channel.fixed)
    ):
        if channel.kind in ("text", "interval"):
            codes, counts = np.unique(
                series_of(records, channel, last, None).value, return_counts=True
            )
            common = counts >= max(_LEAST_ROUTINE, _TAIL * counts.sum())
            if counts[common].sum() > (1 - _TAIL) * counts.sum():
                states[channel.variable] = [records.words[int(code)] for code in codes[common]]
    return states


def _routine(series: Series, outside: np.ndarray) -> tuple[float, ...]:
    """The values of the rows `outside` that many entities have, as a line that is flushed reads 0.

    The model's points were fitted with these among the readings, so they are no reason for doubt.
    """
    if len(outside) < _LEAST_ROUTINE:
        return ()
    entity = np.searchsorted(series.offsets, outside, "right")
    pairs = np.unique([series.value[outside], entity], axis=1)
    values, entities = np.unique(pairs[0], return_counts=True)
    least = max(_ROUTINE_SHARE * len(series.first), _LEAST_ROUTINE)
    return tuple(values[entities >= least].tolist())


def _limit(side: np.ndarray, median: float) -> float:
    """Twice as far from the median as nearly all the readings on one side of it reach.

    `side` is in order from the median outward.
    A long tail is followed for as far again. Readings beyond that are taken for errors.
    """
    if not len(side):
        return median
    sign = 1 if side[0] > median else -1
    place = ceil((len(side) - 1) * (1 - _TAIL))
    edge = float(side[place])
    limit = _twice_as_far(edge, median)
    outer = sign * side[place:]
    tail = outer[outer <= sign * _twice_as_far(limit, median)]
    digits = 2 - floor(log10(min(abs(edge - median), abs(limit) or inf)))
    return sign * float(tail.max(initial=sign * round(limit, digits)))


def _twice_as_far(value: float, median: float) -> float:
    """Downward by ratio, so that a variable that is always positive never reaches zero."""
    return value**2 / median if 0 < value < median else 2 * value - median


def entity_counts(file: ModelFile, records: Records) -> np.ndarray:
    """How many entities have most of their readings where. Those of several shards add up.

    The shape is (ranges, 5). The columns count entities with any reading, and those mostly below
    the range, below `_rarely_under`, above the median and above the range.
    """
    counts = np.zeros((len(file.usual_ranges), 5), np.int64)
    limits = np.array(
        [(one.low, _rarely_under(one), one.median, one.high) for one in file.usual_ranges], float
    )
    for rows, bounds, places in records.stacks(file.measured):
        _count_entities(rows, bounds, limits[places], counts[places])
    return counts


def _rarely_under(usual: UsualRange) -> float:
    """Just under the least of a positive variable's usual readings, and half its median."""
    if usual.low <= 0:
        return usual.low
    return min(0.99 * sqrt(usual.low * usual.median), usual.median / 2)


@lean_kernel
def _count_entities(rows: Rows, bounds: np.ndarray, limits: np.ndarray, out: np.ndarray) -> None:
    """Add to the (channels, 5) `out` for a stack. `limits` is (channels, 4), in the same order."""
    for channel in range(len(out)):
        low, rare = limits[channel, 0], limits[channel, 1]
        median, high, stop = limits[channel, 2], limits[channel, 3], bounds[channel + 1]
        readings = too_low = small = above = too_high = 0
        for i in range(bounds[channel], stop):
            value = rows.value[np.uint64(i)]
            readings, too_low, small = readings + 1, too_low + (value < low), small + (value < rare)
            above, too_high = above + (value > median), too_high + (value > high)
            if i + 1 == stop or rows.entity[np.uint64(i + 1)] != rows.entity[np.uint64(i)]:
                out[channel, 0] += 1
                out[channel, 1] += 2 * too_low > readings
                out[channel, 2] += 2 * small > readings
                out[channel, 3] += 2 * above > readings
                out[channel, 4] += 2 * too_high > readings
                readings = too_low = small = above = too_high = 0


def check_not_moved(file: ModelFile, source: str, counts: np.ndarray) -> None:
    """Refuse a variable that is in another unit or coding, by its `entity_counts`.

    Sicker entities crowd one end of the range, and stay within it. Another unit takes most of them
    out of it or, where the range is wide, takes nearly all above the median and some out. A range
    that reaches almost to zero cannot be left downward: there nearly all become very small.
    """
    for usual, line in zip(file.usual_ranges, counts.tolist(), strict=True):
        entities, too_low, small, above, too_high = line
        if entities < _LEAST_MOVED:
            continue
        for count, share, where in [
            (too_low, 0.5, f"below {number(usual.low)}"),
            (too_high, 0.5, f"above {number(usual.high)}"),
            (too_high * (above >= 0.98 * entities), 0.02, f"above {number(usual.high)}"),
            (small, 0.9, f"below {_rarely_under(usual):.3g}"),
        ]:
            if count >= _LEAST_MOVED and count > share * entities:
                raise ModelError(
                    f"{usual.variable!r} in {source} is unlike the model's training data, where it "
                    f"was about {number(usual.median)} and lay between {range_words(usual)}: "
                    f"{count:,} of {entities:,} entities are {where}. If its unit or coding "
                    "differs, convert it. If not, fit a model on data like this, or remove its "
                    "rows to predict without it.",
                    variables=[usual.variable],
                )


def range_words(usual: UsualRange) -> str:
    return f"{number(usual.low)} and {number(usual.high)}"
