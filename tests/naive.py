"""The definitions of docs/method.md as slow, obvious code: the twin of every risk kernel."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, groupby, pairwise
from math import comb, factorial, inf
from statistics import median
from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    entity: str
    time: int | None
    variable: str
    value: float | str | None = None
    end: int | None = None
    available: int | None = None


class Interval(NamedTuple):
    start: float
    end: float
    track: str
    state: str


def known_at(row):
    return max((t for t in (row.time, row.available) if t is not None), default=-inf)


def corrects(later, row, rows, intervals):
    """`rows` are all those with the entity, variable and time of these two."""
    if known_at(later) <= known_at(row):
        return False
    if row.variable not in intervals:
        return True
    if later.value == row.value:
        return later.end is not None
    return not any(each.value == later.value and known_at(each) < known_at(later) for each in rows)


def visible(rows, entity, now):
    intervals, alike = {row.variable for row in rows if row.end is not None}, {}
    for row in rows:
        if row.entity == entity and known_at(row) <= now:
            alike.setdefault((row.variable, row.time), []).append(row)
    return [
        row
        for group in alike.values()
        for row in group
        if not any(corrects(later, row, group, intervals) for later in group)
    ]


def readings(rows, variable, since=-inf):
    """(time, median) in order of time."""
    taken = [row for row in rows if row.variable == variable]
    times = sorted({-inf if row.time is None else row.time for row in taken})
    return [
        (t, median(row.value for row in taken if row.time == t or row.time is None))
        for t in times
        if t >= since or t == -inf
    ]


def slopes(points, tolerance):
    found, anchor = [], 0
    for i in range(1, len(points)):
        x, y = np.array(points[anchor : i + 1], float).T
        if ((np.polyval(np.polyfit(x, y, 1), x) - y) ** 2).sum() > tolerance**2:
            anchor = i - 1
        x, y = np.array(points[anchor : i + 1], float).T
        found.append((points[i][0], np.polyfit(x, y, 1)[0]))
    return found


def summary(points, transform, now):
    values = [value for _, value in points]
    if not values or (len(values) < 2 and transform.split()[-1] in ("rise", "fall")):
        return None
    latest, low, high = values[-1], min(values), max(values)
    return {
        "latest": latest,
        "mean": sum(values) / len(values),
        "lowest": low,
        "highest": high,
        "total": sum(values),
        "count": len(values),
        "rise": latest - low,
        "fall": high - latest,
        "percent rise": 100 * (latest - low) / low if low > 0 else None,
        "percent fall": 100 * (high - latest) / high if high > 0 else None,
        "elapsed": now - points[-1][0],
    }[transform]


def coverage(intervals, transform, now, window):
    """How long whole-number intervals cover a trailing window, or in how many episodes."""
    halves = [now - window + step / 2 for step in range(2 * window + 1)]
    covered = [any(each.start <= t <= each.end for each in intervals) for t in halves]
    if not any(covered):
        return None
    return sum(covered[1::2]) if transform == "duration" else sum(on for on, _ in groupby(covered))


def runs(track, marks):
    """Intervals from (time, state) marks: each run from its first mark to its last."""
    groups = [list(group) for _, group in groupby(marks, lambda mark: mark[1])]
    return [Interval(group[0][0], group[-1][0], track, group[0][1]) for group in groups]


def given_intervals(track, rows, now):
    ends = {}
    for row in rows:
        ends.setdefault((row.time, row.value or "present"), []).append(row.end)
    merged = []
    for (start, state), stated in sorted(ends.items()):
        end = min(max((end for end in stated if end is not None), default=inf), now)
        if merged and merged[-1].state == state and start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(end, merged[-1].end))
        else:
            merged.append(Interval(start, end, track, state))
    return merged


def intervals_of(track, rows, now, lookback, ticks):
    """One track's intervals, from the visible rows."""
    signal, channel, since = track.signal, track.signal.channel, now - lookback
    its_rows = [row for row in rows if row.variable == channel.variable]
    its_rows = [row for row in its_rows if channel.only in (None, row.value or "present")]

    def state_of(value):
        return track.states[sum(round(value, 9) >= round(cut, 9) for cut in track.cuts)]

    if channel.kind == "number":
        points = readings(its_rows, channel.variable, since)
        if signal.summarises:
            points = [
                (t, v) for t, v in points if channel.fixed or t >= now - signal.window / ticks
            ]
            value = summary(points, signal.transform, now)
            if not track.cuts:
                return [Interval(now, now, track.name, "not measured")] * (value is None)
            return [] if value is None else [Interval(now, now, track.name, state_of(value))]
        if signal.transform == "trend":
            points = slopes(points, signal.tolerance)
        found = runs(track.name, [(t, state_of(value)) for t, value in points])
        return [interval._replace(end=now) for interval in found] if channel.fixed else found
    if channel.fixed:
        return [Interval(-inf, now, track.name, state) for state in {row.value for row in its_rows}]
    if channel.kind == "interval":
        found = given_intervals(track.name, its_rows, now)
        return [
            interval._replace(start=max(interval.start, since))
            for interval in found
            if interval.end >= since
        ]
    marks = sorted({(row.time, row.value or "present") for row in its_rows if row.time >= since})
    if channel.kind == "text" and channel.only is None:
        return runs(track.name, marks)
    return [Interval(t, t, track.name, state) for t, state in marks]


def holding(tracks, rows, entity, now, gap, max_size, lookback=inf, ticks=10**6):
    """Every pattern that holds, as (states, relations)."""
    seen = visible(rows, entity, now)
    sequence = sorted(
        interval for track in tracks for interval in intervals_of(track, seen, now, lookback, ticks)
    )
    lasting = {track.name for track in tracks if lookback == inf or track.signal.joins}
    last = {interval.track: interval for interval in sequence if interval.track in lasting}
    found = set()
    for size in range(1, max_size + 1):
        for match in combinations(sequence, size):
            if last.get(match[-1].track) != match[-1] and now - match[-1].end > gap:
                continue
            if any(later.start > earlier.end + gap for earlier, later in pairwise(match)):
                continue
            relations = tuple(
                "".join("cb"[interval.end < later.start] for later in match[place + 1 :])
                for place, interval in enumerate(match[:-1])
            )
            found.add((tuple((interval.track, interval.state) for interval in match), relations))
    return found


def beta(a, b):
    return Fraction(factorial(a - 1) * factorial(b - 1), factorial(a + b - 1))


def higher(c, d, a, b):
    """P(Beta(c, d) > Beta(a, b)), as a hypergeometric tail."""
    drawn, marked, total = c + d - 1, a + c - 1, a + b + c + d - 2
    ways = sum(comb(marked, k) * comb(total - marked, drawn - k) for k in range(c))
    return Fraction(ways, comb(total, drawn))


def score(n11, n12, n21, n22, equal=(1, 1), inside=(1, 1), outside=(1, 1)):
    c, d, a, b = n11 + inside[0], n12 + inside[1], n21 + outside[0], n22 + outside[1]
    same = beta(n11 + n21 + equal[0], n12 + n22 + equal[1]) / beta(*equal)
    apart = beta(c, d) * beta(a, b) / (beta(*inside) * beta(*outside))
    q, k = higher(c, d, a, b), higher(*inside, *outside)
    return apart * q / k / (same + apart * q / k + apart * (1 - q) / (1 - k))


def mine(holds, labels, support, delta=None, entities=None):
    """{pattern: (counts, scores)} from each instance's patterns, with no pruning at all."""
    sizes, counts = Counter(labels), {}
    pairs = list(zip(entities or range(len(labels)), labels, strict=True))
    effects = {
        y: sum(pairs.count(pair) for pair in pairs if pair[1] == y) / sizes[y] for y in sizes
    }

    def evidence(counted):
        return Counter({label: int(n / effects[label] + 0.5) for label, n in counted.items()})

    for patterns, label in zip(holds, labels, strict=True):
        for pattern in patterns:
            counts.setdefault(pattern, Counter())[label] += 1
    mined = {}
    for (states, relations), inside in counts.items():
        frequent = [label for label in sizes if inside[label] >= support * sizes[label]]
        scores = {}
        for label in frequent if delta else []:
            n11 = evidence(inside)[label]
            n12 = evidence(inside).total() - n11
            groups = [sizes, *(counts[states[i:], relations[i:]] for i in range(1, len(states)))]
            least = min(
                score(n11, n12, suffix[label] - n11, suffix.total() - suffix[label] - n12)
                for suffix in map(evidence, groups)
            )
            if least >= delta:
                scores[label] = float(least)
        if scores or (frequent and not delta):
            mined[states, relations] = inside, scores
    return mined
