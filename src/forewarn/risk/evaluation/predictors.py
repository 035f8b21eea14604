"""How a model's variables lie in the data that it is judged on, and how often they are missing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, in_ticks
from forewarn.risk.stored import ModelFile
from forewarn.states.instances import Instances
from forewarn.states.records import Records
from forewarn.states.series import series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import Channel, Signal

_COLUMNS = ("missing", "never measured", "median", "lower quartile", "upper quartile")


class PredictorCounts(NamedTuple):
    """One variable among some entities."""

    missing: int  # instances
    never_measured: int  # entities
    values: np.ndarray  # its distinct readings
    counts: np.ndarray  # of each


def predictor_counts(
    file: ModelFile, records: Records, instances: Instances
) -> list[PredictorCounts]:
    lookback, found = None if file.lookback is None else in_ticks(file.lookback), []
    firsts = np.flatnonzero(np.diff(instances.entity, prepend=-1))
    for channel in _numeric(file):
        series = series_of(records, channel, instances, lookback)
        signal = Signal(channel, "latest", lookback or FOREVER)
        missing = np.isnan(summaries_now(series, [signal], instances)[0])
        never = np.logical_and.reduceat(missing, firsts)
        seen = series_of(records, channel, instances.last_of_each(), None).value
        values, counts = np.unique(seen, return_counts=True)
        found.append(PredictorCounts(missing.sum(), never.sum(), values, counts.astype(np.uint32)))
    return found


def predictor_table(
    file: ModelFile, parts: Sequence[list[PredictorCounts]], instances: Instances
) -> pl.DataFrame:
    """A row for each numeric `variable`, with its `training median`, from each shard's counts.

    It is `missing` at instances with no reading in the lookback, and `never measured` in entities
    where that is so at every instance. The quartiles are of the readings.
    """
    training, rows = {usual.channel: usual.median for usual in file.usual_ranges}, []
    entities = len(instances.last_of_each().entity)
    for channel, *counted in zip(_numeric(file), *parts, strict=True):
        missing, never, values, counts = zip(*counted, strict=True)
        shares = sum(missing) / len(instances.now), sum(never) / entities
        quartiles = _quartiles(np.concatenate(values), np.concatenate(counts))
        rows.append((channel.variable, *shares, *quartiles, training.get(channel)))
    schema = {"variable": pl.String} | dict.fromkeys([*_COLUMNS, "training median"], pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def _numeric(file: ModelFile) -> list[Channel]:
    numeric = [channel for channel in file.channels if channel.kind == "number"]
    return sorted(numeric, key=lambda channel: channel.variable.lower())


def _quartiles(values: np.ndarray, counts: np.ndarray) -> list[float | None]:
    """The median and the quartiles. Of two readings between which one falls, it is the lower."""
    if not len(values):
        return [None] * 3
    order = np.argsort(values)
    reached = np.cumsum(counts[order], dtype=np.int64)
    places = (reached[-1] - 1) * np.array([2, 1, 3]) // 4
    return values[order[reached.searchsorted(places, "right")]].tolist()
