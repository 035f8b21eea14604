"""How unlike its earlier days each day of an entity is.

A day's score adds up each facet's log likelihood ratio, in bits, for a stranger against the entity.
The stranger is the rest of the cohort, mixed with one whose probabilities are the square roots of
the entity's: the same preferences, but weaker. A suspect day hardly counts towards the habits.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.base.kernel import kernel, lean
from forewarn.base.parallel import parallel_map
from forewarn.changes import tuning
from forewarn.changes.display import UncutFrame
from forewarn.changes.explain.periods import hours_of
from forewarn.changes.explain.sentences import amount
from forewarn.changes.log.batch import HistoryBatch
from forewarn.changes.log.calendar import Calendar, utc_offsets
from forewarn.changes.log.event_log import EventLog
from forewarn.changes.log.history import History
from forewarn.changes.log.strangers import MIX, Strangers, count_labels
from forewarn.changes.tuning import (
    COHORT_DAYS,
    COHORT_PART,
    DAILY_GROWTH,
    LEAST_BITS,
    NOTABLE_BITS,
    SUSPECT_WEIGHT,
    UNSCORED_DAYS,
)
from forewarn.events import Events


class _Facet(NamedTuple):
    name: str
    codes: np.ndarray  # (events,) categories, or -1
    words: Callable[[int], str]  # where or what an event is, from its row
    weight: float = 1.0
    labels: list[str] | None = None  # by category, if they mean the same for every entity


def novelty(event_log: EventLog) -> pl.DataFrame:
    """A row for each entity's day with events: entity, time, events, score, facet, reason."""
    strangers = Strangers.of(list(event_log.map(count_labels, "Counting kinds")))
    scored = event_log.map(partial(_score_days, strangers), "Scoring days")
    days = pl.concat(scored).sort("entity", maintain_order=True)
    event_log.warn_of_copies(int(days["copies"].sum()))
    midnights = event_log.calendar.midnights(days["time"], event_log.events, days["offset"])
    return UncutFrame(days.with_columns(midnights).drop("offset", "copies"))


def _score_days(strangers: Strangers, events: Events, batch: HistoryBatch) -> pl.DataFrame:
    parts = batch.parts(np.flatnonzero(np.diff(batch.offsets))) or [batch]
    days = pl.concat(parallel_map(partial(_score_batch, strangers), parts, "Scoring days"))
    return days.with_columns(offset=utc_offsets(events, days["entity"], days["time"]))


def _score_batch(strangers: Strangers, batch: HistoryBatch) -> pl.DataFrame:
    schema = {
        "entity": pl.String, "time": pl.Int64, "events": pl.Int64, "score": pl.Float64,
        "facet": pl.String, "reason": pl.String, "copies": pl.Int64,
    }  # fmt: skip
    columns: list[list] = [[] for _ in schema]
    for history in batch:
        firsts = np.flatnonzero(history.opens_day)
        events = np.diff(firsts, append=len(history.day))
        young, scored = min(len(firsts), UNSCORED_DAYS), len(firsts) > UNSCORED_DAYS
        scores, facets, reasons = (
            _scored(history, firsts, batch, strangers) if scored else ([],) * 3
        )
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
        _Facet(MIX, kind, lambda row: f"of the kind {names[kind[row]]}", tuning.MIX_WEIGHT, names),
        _Facet("time_of_day", segment, lambda row: f"from {hours_of(segment[row])}"),
        _Facet("weekday", weekday, lambda row: calendar.on(weekday[row] + 1), tuning.MINOR_WEIGHT),
        _Facet("order", pair, after, tuning.MINOR_WEIGHT),
    ]
    for name, column in history.columns.items():

        def words(row: int, name: str = name) -> str:
            value, labels = history.columns[name].values[row], history.columns[name].labels
            return f"where {name} is {labels[int(value)] if labels else f'about {value:g}'}"

        facets.append(
            _Facet(name, column.categories(), words, tuning.ATTRIBUTE_WEIGHT, column.labels)
        )
    return facets


def _scored(
    history: History, firsts: np.ndarray, batch: HistoryBatch, strangers: Strangers
) -> tuple[list[float], list[str | None], list[str]]:
    """Scores, leading facets and reasons, after the first few days. `firsts` open the days."""
    facets, offsets = _facets(history, batch.calendar), np.r_[firsts, len(history.day)]
    events, codes = np.diff(offsets), np.array([facet.codes for facet in facets])
    volume, usual = _volume_surprise(events)
    others = np.zeros((len(facets), 2, len(history.day)), np.float32)
    day_of_log = history.day + (history.first_day - batch.first_day)
    for at, facet in enumerate(facets):
        if facet.labels:
            others[at] = strangers.others(facet.name, facet.labels, facet.codes, day_of_log)
    weights = np.array([facet.weight for facet in facets])
    scores, evidence = _surprise(offsets, codes, codes.max() + 1, others, weights, volume)
    leaders = np.vstack([evidence[:, :, 0].T, volume]).argmax(0)
    names: list[str | None] = [None] * len(firsts)
    reasons = ["Like earlier days"] * len(firsts)
    for day in np.flatnonzero(scores >= NOTABLE_BITS).tolist():
        if leaders[day] == len(facets):
            names[day] = "volume"
            reasons[day] = f"{counted(events[day], 'event')}, against a usual {amount(usual[day])}"
        else:
            facet, (_, row, count, share) = (
                facets[leaders[day]],
                evidence[day, leaders[day]].tolist(),
            )
            rarity = f"{100 * share:.2g}% of earlier ones" if share else "never seen before"
            names[day] = facet.name
            reasons[day] = f"{counted(int(count), 'event')} {facet.words(int(row))}: {rarity}"
    return scores[UNSCORED_DAYS:].tolist(), names[UNSCORED_DAYS:], reasons[UNSCORED_DAYS:]


@kernel
def _surprise(
    offsets: np.ndarray, codes: np.ndarray, width: int, others: np.ndarray, weights: np.ndarray,
    volume: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """(days,) scores, and (days, facets, 4) evidence: the weighted bits, and the oddest category's
    first row, count that day and earlier share.

    offsets: (days + 1,) where each day's events begin. codes: (facets, events) -1 or below `width`.
    others: (facets, 2, events) from `Strangers.others`. weights: (facets,). volume: (days,) bits.
    """
    days, facets = len(offsets) - 1, len(codes)
    scores, evidence = np.zeros(days), np.zeros((days, facets, 4))
    past, today = np.zeros((facets, width)), np.zeros((facets, width), np.int64)
    firsts, distinct = np.zeros((facets, width), np.int64), np.zeros(facets, np.int64)
    # Of `past`: its sum, the sum of its roots, and the part that was a first sighting.
    total, roots, first_seen = np.zeros(facets), np.zeros(facets), np.zeros(facets)
    weight = 1.0  # growing it fades the past without touching every category
    for day in range(days):
        scores[day] = max(volume[day], LEAST_BITS)
        for facet in range(facets):
            distinct[facet] = _count_codes(
                codes[facet], offsets[day], offsets[day + 1], today[facet], firsts[facet]
            )
            new = (first_seen[facet] + 0.5 * weight) / (total[facet] + weight)  # an unseen category
            bits, size, oddest = 0.0, 0.0, -np.inf
            for at in range(distinct[facet]):
                row = firsts[facet, at]
                count, usual = today[facet, codes[facet, row]], past[facet, codes[facet, row]]
                share, ratio = usual / max(total[facet], 1e-9), 1 / np.sqrt(new)
                if usual:
                    ratio = min(ratio, np.sqrt(usual) / roots[facet] / share / (1 + np.sqrt(new)))
                alike, anything = others[facet, 0, row], others[facet, 1, row]
                theirs, part = (alike + 0.5) / (anything + 1), anything / (anything + COHORT_DAYS)
                ratio += COHORT_PART * part * (theirs / ((1 - new) * share + new * theirs) - ratio)
                # A burst of one category is little more evidence than one event.
                odd = np.sqrt(count) * np.log2(ratio)
                bits, size = bits + odd, size + np.sqrt(count)
                if odd > oddest:
                    oddest, evidence[day, facet, 1] = odd, row
                    evidence[day, facet, 2], evidence[day, facet, 3] = count, share
            bits /= np.sqrt(max(size, 1.0))  # a day's events are not independent
            evidence[day, facet, 0] = weights[facet] * bits
            # However ordinary a day is in one way, that excuses only so much in another.
            scores[day] += weights[facet] * max(bits, LEAST_BITS)
        suspect = day >= UNSCORED_DAYS and scores[day] >= NOTABLE_BITS
        for facet in range(facets):
            for at in range(distinct[facet]):
                code = codes[facet, firsts[facet, at]]
                added = np.sqrt(today[facet, code]) * weight * (SUSPECT_WEIGHT if suspect else 1)
                first_seen[facet] += 0.0 if past[facet, code] else added
                roots[facet] += np.sqrt(past[facet, code] + added) - np.sqrt(past[facet, code])
                past[facet, code] += added
                total[facet] += added
                today[facet, code] = 0
        weight *= DAILY_GROWTH
    return scores, evidence


@lean
def _count_codes(
    codes: np.ndarray, first: int, stop: int, counts: np.ndarray, firsts: np.ndarray
) -> int:
    """Count the codes of some rows, list the first row of each, and return how many there are."""
    distinct = 0
    for row in range(first, stop):
        if codes[row] >= 0:
            if not counts[codes[row]]:
                firsts[distinct] = row
                distinct += 1
            counts[codes[row]] += 1
    return distinct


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
