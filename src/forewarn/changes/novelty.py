"""How unlike its earlier days each day of an entity is.

A day's score adds up each facet's log likelihood ratio, in bits, for a stranger against the entity.
The stranger's probabilities are the square roots of the entity's, scaled to add up to 1: the same
preferences, but weaker, and with far more room for what the entity never does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.base.kernel import kernel
from forewarn.base.parallel import parallel_map
from forewarn.changes import tuning
from forewarn.changes.display import UncutFrame
from forewarn.changes.explain.periods import hours_of
from forewarn.changes.explain.sentences import amount
from forewarn.changes.log.batch import HistoryBatch
from forewarn.changes.log.calendar import Calendar, utc_offsets
from forewarn.changes.log.event_log import EventLog
from forewarn.changes.log.history import History
from forewarn.changes.tuning import DAILY_GROWTH, UNSCORED_DAYS
from forewarn.events import Events


class _Facet(NamedTuple):
    name: str
    codes: np.ndarray  # (events,) categories, or -1
    words: Callable[[int], str]  # where or what an event is, from its row
    weight: float = 1.0


def novelty(event_log: EventLog) -> pl.DataFrame:
    """A row for each entity's day with events: entity, time, events, score, facet, reason."""
    days = pl.concat(event_log.map(_score_days, "Scoring days")).sort("entity", maintain_order=True)
    event_log.warn_of_copies(int(days["copies"].sum()))
    midnights = event_log.calendar.midnights(days["time"], event_log.events, days["offset"])
    return UncutFrame(days.with_columns(midnights).drop("offset", "copies"))


def _score_days(events: Events, batch: HistoryBatch) -> pl.DataFrame:
    parts = batch.parts(np.flatnonzero(np.diff(batch.offsets))) or [batch]
    days = pl.concat(parallel_map(_score_batch, parts, "Scoring days"))
    return days.with_columns(offset=utc_offsets(events, days["entity"], days["time"]))


def _score_batch(batch: HistoryBatch) -> pl.DataFrame:
    schema = {
        "entity": pl.String, "time": pl.Int64, "events": pl.Int64, "score": pl.Float64,
        "facet": pl.String, "reason": pl.String, "copies": pl.Int64,
    }  # fmt: skip
    columns: list[list] = [[] for _ in schema]
    for history in batch:
        firsts = np.flatnonzero(history.opens_day)
        events = np.diff(firsts, append=len(history.day))
        young, scored = min(len(firsts), UNSCORED_DAYS), len(firsts) > UNSCORED_DAYS
        scores, facets, reasons = _scored(history, firsts, batch.calendar) if scored else ([],) * 3
        new_rows: tuple[list, ...] = (
            [history.entity] * len(firsts), (history.first_day + history.day[firsts]).tolist(),
            events.tolist(), [None] * young + scores, [None] * young + facets,
            ["Not enough earlier days"] * young + reasons,
            [history.copies, *[0] * len(firsts)][: len(firsts)],
        )  # fmt: skip
        for column, values in zip(columns, new_rows, strict=True):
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

    def after(row: int) -> str:
        return f"with {names[kind[row]]} right after {names[kind[row - 1]]}"

    facets = [
        _Facet("mix", kind, lambda row: f"of the kind {names[kind[row]]}"),
        _Facet("time_of_day", segment, lambda row: f"from {hours_of(segment[row])}"),
        _Facet("weekday", weekday, lambda row: calendar.on(weekday[row] + 1), tuning.MINOR_WEIGHT),
        _Facet("order", pair, after, tuning.MINOR_WEIGHT),
    ]
    for name, column in history.columns.items():

        def words(row: int, name: str = name) -> str:
            value, labels = history.columns[name].values[row], history.columns[name].labels
            return f"where {name} is {labels[int(value)] if labels else f'about {value:g}'}"

        facets.append(_Facet(name, column.categories(), words, tuning.ATTRIBUTE_WEIGHT))
    return facets


def _scored(
    history: History, firsts: np.ndarray, calendar: Calendar
) -> tuple[list[float], list[str | None], list[str]]:
    """Scores, leading facets and reasons, after the first few days. `firsts` open the days."""
    facets, offsets = _facets(history, calendar), np.r_[firsts, len(history.day)]
    events = np.diff(offsets)
    results = [_surprise(offsets, facet.codes, facet.codes.max() + 1) for facet in facets]
    volume, usual = _volume_surprise(events)
    weighted = [facet.weight * each[0] for facet, each in zip(facets, results, strict=True)]
    bits = np.array([*weighted, volume])
    # However ordinary a day is in one way, that excuses only so much in another.
    scores, leaders = bits.clip(tuning.LEAST_BITS).sum(0), bits.argmax(0)
    names: list[str | None] = [None] * len(firsts)
    reasons = ["Like earlier days"] * len(firsts)
    for day in np.flatnonzero(scores >= tuning.NOTABLE_BITS).tolist():
        if leaders[day] == len(facets):
            names[day] = "volume"
            reasons[day] = f"{counted(events[day], 'event')}, against a usual {amount(usual[day])}"
        else:
            facet, (_, row, count, share) = facets[leaders[day]], results[leaders[day]]
            earlier = f"{100 * share[day]:.2g}% of earlier ones"
            rarity = earlier if share[day] else "never seen before"
            names[day] = facet.name
            reasons[day] = f"{counted(count[day], 'event')} {facet.words(row[day])}: {rarity}"
    return scores[UNSCORED_DAYS:].tolist(), names[UNSCORED_DAYS:], reasons[UNSCORED_DAYS:]


@kernel
def _surprise(
    offsets: np.ndarray, codes: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(days,) bits, and the oddest category's first row, count that day and earlier share.

    offsets: (days + 1,) where each day's events begin. codes: (events,) below `width`, or -1.
    """
    days = len(offsets) - 1
    bits, shares = np.zeros(days), np.zeros(days)
    rows, counts = np.zeros(days, np.int64), np.zeros(days, np.int64)
    past, today = np.zeros(width), np.zeros(width, np.int64)
    total = roots = first_seen = 0.0
    weight = 1.0  # growing it fades the past without touching every category
    for day in range(days):
        new = (first_seen + 0.5 * weight) / (total + weight)  # the chance of an unseen category
        unseen = -0.5 * np.log2(new)
        for row in range(offsets[day], offsets[day + 1]):
            if codes[row] >= 0:
                today[codes[row]] += 1
        earlier, earlier_roots, oddest, evidence = total, roots, -np.inf, 0.0
        for row in range(offsets[day], offsets[day + 1]):
            code = codes[row]
            if code < 0 or not today[code]:
                continue
            odd = unseen
            if past[code]:
                seen = earlier / (earlier_roots * np.sqrt(past[code]) * (1 + np.sqrt(new)))
                odd = min(np.log2(seen), unseen)
            # A burst of one category is little more evidence than one event.
            root = np.sqrt(today[code])
            bits[day] += root * odd
            evidence += root
            if root * odd > oddest:
                oddest, rows[day], counts[day] = root * odd, row, today[code]
                shares[day] = past[code] / max(earlier, 1e-9)
            first_seen += 0.0 if past[code] else root * weight
            roots += np.sqrt(past[code] + root * weight) - np.sqrt(past[code])
            past[code] += root * weight
            total += root * weight
            today[code] = 0
        bits[day] /= np.sqrt(max(evidence, 1.0))  # a day's events are not independent
        weight *= DAILY_GROWTH
    return bits, rows, counts, shares


@kernel
def _volume_surprise(events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (days,) numbers of events: the bits of each, and the usual number until then."""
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
        days, total = days / DAILY_GROWTH + 1, total / DAILY_GROWTH + size
        squares = squares / DAILY_GROWTH + size**2
    return bits, usual
