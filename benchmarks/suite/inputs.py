"""Seeded cohorts, made by the million rows rather than for realism.

Each generator makes the entities `first` to `first + count`, so a cohort too large for memory can
be written chunk by chunk. Chunks differ from one another, but follow the same laws.
"""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

START = datetime(2024, 1, 1)  # a Monday
HOUR, DAY = 3600, 86400
SIGNS = ["heart rate", "breathing", "pressure", "temperature", "oxygen"]
LABS = [f"lab {number}" for number in range(15)]
KINDS = ["read", "reply", "archive", "delete", "open", "compose", "send"]


class Cohort(NamedTuple):
    events: pl.DataFrame  # entity, time, variable, value; in order of entity, then time
    labels: pl.DataFrame  # entity, time, label


def ward(count: int, first: int = 0, *, hours: int = 48, over: int = 365, seed: int = 0) -> Cohort:
    """Stays of six readings an hour, five signs and one of 15 tests, that begin `over` some days.

    Each variable drifts through a stay. The label, at its end, is likelier the further they drift.
    """
    rng, names = np.random.default_rng([seed, first]), SIGNS + LABS
    shape = (count, hours, len(SIGNS) + 1)
    hour = np.arange(hours)[:, None]
    variable = np.broadcast_to(np.arange(shape[2]), shape).copy()
    variable[..., -1] += rng.integers(len(LABS), size=shape[:2])
    who = np.arange(count)[:, None, None]
    drift = rng.normal(size=(count, len(names)))
    value = 80 + 10 * (rng.standard_normal(shape) + 2 * drift[who, variable] * (hour + 1) / hours)
    admitted = rng.integers(max(over * 24, 1), size=count) * HOUR
    minute = 10 * np.arange(shape[2]) + rng.integers(10, size=shape)
    seconds = admitted[who] + hour * HOUR + minute * 60
    harm = np.abs(drift[:, : len(SIGNS)]).sum(1) + drift[:, len(SIGNS) :].sum(1) / 4
    return Cohort(
        _events(first + who, seconds, names, variable, value.round(1)),
        _labels(first + who.ravel(), admitted + hours * HOUR, harm - 6.5, rng),
    )


def log(count: int, first: int = 0, *, days: int = 364, seed: int = 0) -> pl.DataFrame:
    """Mail users with about ten events a day: `entity, time, variable`.

    In the middle of the log, one in ten doubles their pace, one in ten moves three hours later,
    and one in ten takes to another kind of event. Each change lasts.
    """
    rng, day = np.random.default_rng([seed, first]), np.arange(days)
    story = (first + np.arange(count)[:, None]) % 10
    after = day >= rng.uniform(0.4, 0.7, (count, 1)) * days
    faster, later, other = (after & (story == own) for own in range(3))
    pace = rng.uniform(7, 15, (count, 1)) * np.where(day % 7 < 5, 1, 0.5) * (1 + faster)
    each_day = rng.poisson(pace * rng.lognormal(0, 0.2, pace.shape))
    who, day = np.divmod(np.repeat(np.arange(each_day.size), each_day.ravel()), days)
    hour = rng.uniform(10, 15, count)[who] + 3 * later[who, day] + rng.normal(0, 2.5, len(who))
    seconds = day * DAY + (hour % 24 * HOUR).astype(np.int64)
    kind = (rng.random(len(who)) ** (2 - other[who, day]) * len(KINDS)).astype(np.int64)
    seconds = np.sort(who * days * DAY + seconds) - who * days * DAY
    return _events(first + who, seconds, KINDS, kind)


def codes(kinds: int) -> Cohort:
    """Claims: as many entities as codes, each with 60 in two years. A few codes are harmful."""
    rng, shape = np.random.default_rng(0), (kinds, 60)
    who = np.arange(kinds)
    code = (kinds * rng.random(shape) ** 3).astype(np.int64)
    seconds = np.sort(rng.integers(728, size=shape)) * DAY
    harm = ((code % 4 == 0) & (code < 40) & (seconds > 364 * DAY)).sum(1)
    return Cohort(
        _events(who[:, None], seconds, [f"code {own}" for own in range(kinds)], code),
        _labels(who, np.full(kinds, 728 * DAY), 1.5 * (harm - harm.mean()) - 2, rng),
    )


def outpatients(count: int, kinds: int = 5000, visits: int = 60) -> Cohort:
    """Five years of visits, each with a few codes of very unequal frequency, and perhaps a test."""
    rng, days = np.random.default_rng(0), 5 * 365
    patient = np.repeat(np.arange(count), 1 + rng.negative_binomial(3, 3 / (visits + 2), count))
    day = rng.integers(days, size=len(patient))
    coded = np.repeat(np.arange(len(patient)), 1 + rng.poisson(2, len(patient)))
    code = (kinds * rng.random(len(coded)) ** 3).astype(np.int64)
    harm = np.bincount(patient[coded], (code % 4 == 0) & (code < 40) & (day[coded] > days - 365))
    tested = np.flatnonzero(rng.random(len(patient)) < 0.6)
    value = (rng.normal(100, 15, count)[patient[tested]] + rng.normal(0, 5, len(tested))).round()
    parts = [
        _events(patient[coded], day[coded] * DAY, [f"code {n}" for n in range(kinds)], code),
        _events(patient[tested], day[tested] * DAY, LABS, tested % 3, value),
    ]
    return Cohort(
        pl.concat(parts, how="diagonal").sort("entity", "time", maintain_order=True),
        _labels(np.arange(count), np.full(count, days * DAY), 0.6 * (harm - harm.mean()) - 2, rng),
    )


def wide(count: int, columns: int = 500, visits: int = 8) -> Cohort:
    """Every one of many tests at each of a few visits. The label follows four of them."""
    rng = np.random.default_rng(0)
    level = rng.normal(size=(count, 1, columns))
    value = (50 + 10 * level + 5 * rng.normal(size=(count, visits, columns))).round(1)
    who, visit, test = np.indices(value.shape)
    return Cohort(
        _events(who, visit * DAY, [f"test {n}" for n in range(columns)], test, value),
        _labels(np.arange(count), np.full(count, visits * DAY), level[:, 0, :4].sum(1) - 1, rng),
    )


def lone(readings: int) -> Cohort:
    """One entity whose five signs are read so many times in a year, with a label each hour."""
    rng, place = np.random.default_rng(0), np.arange(readings)
    value, hours = rng.normal(80, 12, readings).round(1), np.arange(1, 364 * 24)
    return Cohort(
        _events(0 * place, place * 364 * DAY // readings, SIGNS, place % len(SIGNS), value),
        _labels(0 * hours, hours * HOUR, np.full(len(hours), -3), rng),
    )


def crowd(count: int, first: int = 0) -> Cohort:
    """Entities with ten readings each: five signs, twice."""
    stays = ward(count, first, hours=2)
    return stays._replace(events=stays.events.filter(pl.col("variable").is_in(SIGNS)))


def years(days: int, count: int = 400) -> Cohort:
    """A test every other day and a label every day, which follows the slow swell of some tests."""
    rng, shape = np.random.default_rng(0), (count, days // 2)
    who, day = np.arange(count)[:, None], np.arange(days)
    phase = rng.uniform(0, 2 * np.pi, (count, len(LABS)))
    read, lab = np.sort(rng.integers(days, size=shape)), rng.integers(len(LABS), size=shape)
    value = 80 + 20 * np.sin(phase[who, lab] + read / (40 + lab)) + rng.normal(0, 5, shape)
    harm = np.sum([np.sin(phase[:, [own]] + day / (40 + own)) for own in range(4)], axis=0)
    return Cohort(
        _events(who, read * DAY + 9 * HOUR, LABS, lab, value.round(1)),
        _labels(who.repeat(days), np.tile(day * DAY + 12 * HOUR, count), harm.ravel() - 5, rng),
    )


def _events(
    entity: np.ndarray,
    seconds: np.ndarray,
    names: list[str],
    variable: np.ndarray,
    value: np.ndarray | None = None,
) -> pl.DataFrame:
    table = _moments(np.broadcast_to(entity, seconds.shape).ravel(), seconds.ravel())
    table = table.with_columns(variable=pl.Series(names).gather(variable.ravel()))
    return table if value is None else table.with_columns(value=value.ravel())


def _labels(
    entity: np.ndarray, seconds: np.ndarray, log_odds: np.ndarray, rng: np.random.Generator
) -> pl.DataFrame:
    label = rng.logistic(size=len(log_odds)) < log_odds
    return _moments(entity, seconds).with_columns(label=label.astype(np.int8))


def _moments(entity: np.ndarray, seconds: np.ndarray) -> pl.DataFrame:
    least = entity.min()
    names = "p" + pl.int_range(least, entity.max() + 1, eager=True).cast(pl.String).str.zfill(7)
    time = np.datetime64(START, "us") + seconds * 1_000_000
    return pl.DataFrame({"entity": names.gather(entity - least), "time": time})
