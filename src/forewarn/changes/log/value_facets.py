"""Measured values as facets: each variable's level, spread and rhythm, and all levels at once."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from forewarn.changes.log.batch import by_first_appearance
from forewarn.changes.log.facets import Measured, ShareFacet
from forewarn.changes.log.history import SEGMENTS, History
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


def value_facets(history: History, series: list[DailySeries]) -> list[ShareFacet]:
    facets = [facet for each in series for facet in _of_numbers(history, each)]
    facets += [_together(history, group) for group in _groups(series)]
    for variable, rows in history.text_rows.items():
        texts = history.texts.values[rows].astype(np.int32)
        codes = by_first_appearance(texts, texts.max() + 1)[0] % _MOST_TEXTS
        if codes.any():
            counts = _by_day(history, history.day[rows], codes, _MOST_TEXTS)
            # As with events, a day's many readings say little more than one.
            counts /= np.sqrt(counts.sum(1, keepdims=True).clip(1))
            subject = Measured(variable, "shares")
            facets.append(
                ShareFacet(VALUE, counts, counts.sum(1), VALUE_BUDGETS["shares"], subject)
            )
    return facets


def _by_day(
    history: History, day: np.ndarray, column: np.ndarray | int, width: int,
    values: np.ndarray | None = None,
) -> np.ndarray:  # fmt: skip
    """(days, width) sums of the values, or counts."""
    sums = np.bincount(day * width + column, values, len(history.observed) * width)
    return sums.reshape(-1, width).astype(float)


def _means(
    subject: Measured, table: np.ndarray, taken: np.ndarray, season: np.ndarray | None = None,
    variables: int = 1,
) -> ShareFacet:  # fmt: skip
    """A facet for the weekly means of a (days, columns) table, over the (days,) `taken`."""
    budget = VALUE_BUDGETS[subject.aspect] * variables
    return ShareFacet(VALUE, table * taken[:, None], taken, budget, subject, True, season)


def _season(history: History, series: DailySeries) -> np.ndarray:
    """(days,) the series' season, as it stood at the latest reading."""
    latest = series.day.searchsorted(np.arange(len(history.observed)), "right") - 1
    return series.season[latest.clip(0)]


def _of_numbers(history: History, series: DailySeries) -> Iterator[ShareFacet]:
    name, day = series.variable, series.day
    taken = _by_day(history, day, 0, 1)[:, 0]
    level, spread = (_by_day(history, day, 0, 1, each) for each in (series.level, series.spread))
    yield _means(Measured(name, "level"), level, taken, _season(history, series)[:, None])
    yield _means(Measured(name, "spread"), spread, taken)
    if not series.is_count:
        return
    weekdays = _by_day(history, day, history.weekdays[day], 7, series.weekday)
    yield _means(Measured(name, "weekday"), weekdays, taken)
    rows = history.numeric_rows[name]
    if len(rows := rows[~history.date_only[rows]]) > len(np.unique(history.day[rows])):
        cells = history.day[rows], history.segment[rows], SEGMENTS
        readings = _by_day(history, *cells)
        means = _by_day(history, *cells, history.numbers[rows].clip(0)) / readings.clip(1)
        segments, totals = np.count_nonzero(readings, 1), means.sum(1)
        relative = means * (segments / totals.clip(1e-9))[:, None]
        hours = np.where(readings > 0, np.sqrt(relative) - 1, 0)
        yield _means(Measured(name, "time_of_day"), hours, 1.0 * ((segments > 1) & (totals > 0)))


def _groups(series: list[DailySeries]) -> Iterator[list[DailySeries]]:
    """Variables that began within a week of each other, and were taken often from the start."""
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
    taken = 1.0 * ((current >= 0.75) & ~np.isnan(table).all(0))
    season = np.column_stack([_season(history, series) for series in group])
    return _means(Measured("", "together"), filled, taken, season, len(group))
