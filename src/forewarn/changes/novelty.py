"""How unlike its own earlier days each day of an entity is.

A day's score adds up each facet's evidence, in bits, that a stranger made it. The stranger
has the square root of the entity's habits: the same tastes but much less set, and quick to do
what the entity never does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.base.kernel import kernel
from forewarn.base.parallel import parallel_map
from forewarn.changes.calendar import Calendar
from forewarn.changes.cohort import Cohort, point_out_copies
from forewarn.changes.facets import category_codes
from forewarn.changes.history import History
from forewarn.changes.lens import leads
from forewarn.changes.periods import hours_of
from forewarn.changes.sentences import amount
from forewarn.changes.shard import Shard
from forewarn.events import Events

LEAST_DAYS = 10  # with events, before a day is scored
_GROWTH = 2 ** (1 / 60)  # a day weighs twice as much as the one 60 active days before it
_NAMED = 3.0  # an attribute's weight: whom one writes to is far more personal than when
_MOST_EXCUSE = 2.0  # bits
_WORTH_A_REASON = 2.0


class _Facet(NamedTuple):
    name: str
    codes: np.ndarray  # of each event, or -1
    words: Callable[[int], str]  # where or what an event is, from its row
    weight: float = 1.0


def novelty(cohort: Cohort) -> pl.DataFrame:
    """A row for each entity's day with events: entity, time, events, score, facet, reason."""
    days = pl.concat(cohort.map(_score_days, "Scoring days")).sort("entity", maintain_order=True)
    point_out_copies(int(days["copies"].sum()), cohort.events.source)
    midnights = cohort.calendar.midnights(days["time"], cohort.events, days["lead"])
    return days.with_columns(midnights).drop("lead", "copies")


def _score_days(events: Events, shard: Shard) -> pl.DataFrame:
    parts = shard.parts(np.flatnonzero(np.diff(shard.offsets))) or [shard]
    days = pl.concat(parallel_map(_score_shard, parts, "Scoring days"))
    return days.with_columns(lead=leads(events, days["entity"], days["time"]))


def _score_shard(shard: Shard) -> pl.DataFrame:
    schema = {
        "entity": pl.String, "time": pl.Int64, "events": pl.Int64, "score": pl.Float64,
        "facet": pl.String, "reason": pl.String, "copies": pl.Int64,
    }  # fmt: skip
    columns: list[list] = [[] for _ in schema]
    for history in shard:
        firsts = np.flatnonzero(history.opens_day)
        events = np.diff(firsts, append=len(history.day))
        young = min(len(firsts), LEAST_DAYS)
        scores, facets, reasons = (
            _scored(history, firsts, events, shard.calendar)
            if len(firsts) > young
            else ([], [], [])
        )
        own: tuple[list, ...] = (
            [history.entity] * len(firsts), (history.first_day + history.day[firsts]).tolist(),
            events.tolist(), [None] * young + scores, [None] * young + facets,
            ["Not enough earlier days"] * young + reasons,
            [history.copies, *[0] * len(firsts)][: len(firsts)],
        )  # fmt: skip
        for column, values in zip(columns, own, strict=True):
            column += values
    return pl.DataFrame(columns, schema, orient="col")


def _facets(history: History, calendar: Calendar) -> list[_Facet]:
    kind, names, weekday = history.kind, history.kinds, history.weekdays[history.day]
    untimed = history.date_only
    segment = np.where(untimed, -1, history.segment)
    unordered = history.opens_sitting | untimed | np.roll(untimed, 1)
    pair = np.where(unordered, -1, np.roll(kind, 1) * len(names) + kind)
    if len(names) > 64:
        pair = np.where(pair < 0, -1, np.unique(pair, return_inverse=True)[1])
    facets = [
        _Facet("mix", kind, lambda row: f"of the kind {names[kind[row]]}"),
        _Facet("time_of_day", segment, lambda row: f"from {hours_of(segment[row])}"),
        _Facet("weekday", weekday, lambda row: calendar.on(weekday[row] + 1), 0.5),
        _Facet(
            "order",
            pair,
            lambda row: f"with {names[kind[row]]} right after {names[kind[row - 1]]}",
            0.5,
        ),
    ]
    for name, column in history.columns.items():

        def words(row: int, name: str = name) -> str:
            value, labels = history.columns[name].values[row], history.columns[name].labels
            return f"where {name} is {labels[int(value)] if labels else f'about {value:g}'}"

        facets.append(_Facet(name, category_codes(column), words, _NAMED))
    return facets


def _scored(
    history: History, firsts: np.ndarray, events: np.ndarray, calendar: Calendar
) -> tuple[list[float], list[str | None], list[str]]:
    """Scores, leading facets and reasons, for the days after the first few."""
    facets, offsets = _facets(history, calendar), np.r_[firsts, len(history.day)]
    results = [_surprise(offsets, facet.codes, facet.codes.max() + 1) for facet in facets]
    volume, usual = _volume_surprise(events)
    bits = np.array(
        [*(facet.weight * each[0] for facet, each in zip(facets, results, strict=True)), volume]
    )
    # However ordinary a day is in one way, that excuses only so much in another.
    scores, leaders = bits.clip(-_MOST_EXCUSE).sum(0), bits.argmax(0)
    names: list[str | None] = [None] * len(firsts)
    reasons = ["Like earlier days"] * len(firsts)
    for day in np.flatnonzero(scores >= _WORTH_A_REASON).tolist():
        if leaders[day] == len(facets):
            names[day] = "volume"
            reasons[day] = f"{counted(events[day], 'event')}, against a usual {amount(usual[day])}"
        else:
            facet, (_, row, count, share) = facets[leaders[day]], results[leaders[day]]
            rarity = (
                f"{100 * share[day]:.2g}% of earlier ones" if share[day] else "never seen before"
            )
            names[day] = facet.name
            reasons[day] = f"{counted(count[day], 'event')} {facet.words(row[day])}: {rarity}"
    return scores[LEAST_DAYS:].tolist(), names[LEAST_DAYS:], reasons[LEAST_DAYS:]


@kernel
def _surprise(
    offsets: np.ndarray, codes: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By day: its bits, and its oddest category's first row, count today and earlier share."""
    days = len(offsets) - 1
    bits, shares = np.zeros(days), np.zeros(days)
    rows, counts = np.zeros(days, np.int64), np.zeros(days, np.int64)
    past, today = np.zeros(width), np.zeros(width, np.int64)
    total = roots = fresh = 0.0
    weight = 1.0  # growing it fades the past without touching every category
    for day in range(days):
        new = (fresh + 0.5 * weight) / (total + weight)  # the chance of an unseen category
        unseen = -0.5 * np.log2(new)
        for row in range(offsets[day], offsets[day + 1]):
            if codes[row] >= 0:
                today[codes[row]] += 1
        earlier, earlier_roots, oddest, heard = total, roots, -np.inf, 0.0
        for row in range(offsets[day], offsets[day + 1]):
            code = codes[row]
            if code < 0 or not today[code]:
                continue
            odd = unseen
            if past[code]:
                seen = earlier / (earlier_roots * np.sqrt(past[code]) * (1 + np.sqrt(new)))
                odd = min(np.log2(seen), unseen)
            # A burst of one category is little more evidence than one event.
            say = np.sqrt(today[code])
            bits[day] += say * odd
            heard += say
            if say * odd > oddest:
                oddest, rows[day], counts[day] = say * odd, row, today[code]
                shares[day] = past[code] / max(earlier, 1e-9)
            fresh += 0.0 if past[code] else say * weight
            roots += np.sqrt(past[code] + say * weight) - np.sqrt(past[code])
            past[code] += say * weight
            total += say * weight
            today[code] = 0
        bits[day] /= np.sqrt(max(heard, 1.0))  # a day's events share its mood
        weight *= _GROWTH
    return bits, rows, counts, shares


@kernel
def _volume_surprise(events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By day: bits for its number of events, and the usual number until then."""
    bits, usual = np.zeros(len(events)), np.zeros(len(events))
    days = total = squares = 0.0
    for day in range(len(events)):
        size = np.log(events[day])
        if day:
            mean = total / days
            z2 = (size - mean) ** 2 / (squares / days - mean * mean + 0.1)
            # Student's t with 8 degrees of freedom, against one with 2 that is twice as wide.
            bits[day] = 3 * np.log2(1 + z2 / 8) + np.log2(16 / 35)
            usual[day] = np.exp(mean)
        days, total, squares = (
            days / _GROWTH + 1,
            total / _GROWTH + size,
            squares / _GROWTH + size**2,
        )
    return bits, usual
