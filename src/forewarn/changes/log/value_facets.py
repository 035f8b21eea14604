"""Measured values as facets: each variable's level, spread and rhythm, and all levels at once."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from forewarn.changes.log.facets import Measured, ShareFacet
from forewarn.changes.log.history import SEGMENTS, History, by_first_appearance, weekday_of
from forewarn.changes.log.series import DailySeries
from forewarn.changes.tuning import (
    FIRST_READINGS,
    LASTING,
    NOISE_MEMORY,
    SEVERAL,
    VALUE_BUDGETS,
)

VALUE = "value"
_MOST_TEXTS = 8  # of one variable. Further ones share columns
_WEEKDAYS = np.eye(7)


def value_facets(history: History, series: list[DailySeries]) -> list[ShareFacet]:
    facets = [facet for each in series for facet in _of_numbers(history, each)]
    facets += [_together(history, group) for group in _groups(series)]
    for variable, rows in history.text_rows.items():
        texts = history.texts.values[rows]
        codes = by_first_appearance(texts, int(texts.max()) + 1)[0] % _MOST_TEXTS
        if codes.any():
            counts = _by_day(history, rows, codes, _MOST_TEXTS)
            # As with events, a day's many readings say little more than one.
            counts /= np.sqrt(np.maximum(counts.sum(1, keepdims=True), 1))
            subject, day = Measured(variable, "shares"), history.active_days
            facets.append(
                ShareFacet(VALUE, counts, counts.sum(1), day, VALUE_BUDGETS["shares"], subject)
            )
    return facets


def _by_day(
    history: History, rows: np.ndarray, column: np.ndarray, width: int,
    values: np.ndarray | float = 1.0,
) -> np.ndarray:  # fmt: skip
    """(active days, width) sums of the values of these events, or their counts."""
    cell = history.active_before[history.day[rows]] * width + column
    sums = np.bincount(cell, history.counts[rows] * values, len(history.active_days) * width)
    return sums.reshape(-1, width).astype(float)


def _means(
    subject: Measured, day: np.ndarray, table: np.ndarray, season: np.ndarray | None = None,
    variables: int = 1,
) -> ShareFacet:  # fmt: skip
    """A facet for the weekly means of a table that has a row for each `day`."""
    budget = VALUE_BUDGETS[subject.aspect] * variables
    return ShareFacet(VALUE, table, 1.0, day, budget, subject, True, season)


def _season(history: History, series: DailySeries) -> np.ndarray:
    """(days,) the series' season, as it stood at the latest reading."""
    ends = np.empty(len(series.day) + 1, np.int64)
    ends[:-1], ends[0], ends[-1] = series.day, 0, len(history.observed)
    return series.season.repeat(ends[1:] - ends[:-1])


def _of_numbers(history: History, series: DailySeries) -> Iterator[ShareFacet]:
    name, day = series.variable, series.day
    season = _season(history, series)[None] if np.count_nonzero(series.season) else None
    yield _means(Measured(name, "level"), day, series.level[:, None], season)
    yield _means(Measured(name, "spread"), day, series.spread[:, None])
    if not series.is_count:
        return
    weekdays = _WEEKDAYS[weekday_of(history.first_day + day)] * series.weekday[:, None]
    yield _means(Measured(name, "weekday"), day, weekdays)
    if not np.count_nonzero(history.readings[name].readings > 1):
        return
    rows = history.numeric_rows[name]
    rows = rows[~history.date_only[rows]]
    cells = rows, history.segment[rows], SEGMENTS
    if (readings := _by_day(history, *cells)).sum(1).max() > 1:
        means = _by_day(history, *cells, history.numbers[rows].clip(0)) / readings.clip(1)
        segments, totals = np.count_nonzero(readings, 1), means.sum(1)
        relative = means * (segments / totals.clip(1e-9))[:, None]
        hours = np.where(readings > 0, np.sqrt(relative) - 1, 0)
        taken = (segments > 1) & (totals > 0)
        yield _means(Measured(name, "time_of_day"), history.active_days[taken], hours[taken])


def _groups(series: list[DailySeries]) -> Iterator[list[DailySeries]]:
    """Variables that began within a week of each other, and were taken often from the start."""
    if len(series) < SEVERAL:
        return
    often = [
        each for each in series if each.tested_from(FIRST_READINGS) < each.day[0] + 7 * LASTING
    ]
    while often:
        stop = min(each.day[0] for each in often) + 7
        group = [each for each in often if each.day[0] < stop]
        often = [each for each in often if each.day[0] >= stop]
        if len(group) >= SEVERAL:
            yield group


def _together(history: History, group: list[DailySeries]) -> ShareFacet:
    """All their levels as one vector, in which a missing reading counts as the usual one."""
    table = np.full((len(group), len(history.observed)), np.nan)
    for row, series in zip(table, group, strict=True):
        row[series.day] = series.level
    levels = pl.DataFrame(table, orient="col", nan_to_null=True)
    usual = pl.all().ewm_mean(span=NOISE_MEMORY, ignore_nulls=True).forward_fill().fill_null(0)
    filled = levels.select(pl.all().fill_null(usual)).to_numpy()
    current = levels.select(pl.all().forward_fill(6).is_not_null()).to_numpy().mean(1)
    day = np.flatnonzero((current >= 0.75) & ~np.isnan(table).all(0))
    season = np.array([_season(history, series) for series in group])
    return _means(Measured("", "together"), day, filled[day], season, len(group))
