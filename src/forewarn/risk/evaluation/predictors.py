"""How a model's variables lie in the data that it is judged on, and how often they are missing."""

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, in_ticks
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.stored import ModelFile
from forewarn.states.series import series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import Signal

_COLUMNS = ("missing", "never measured", "median", "lower quartile", "upper quartile")


def predictor_table(file: ModelFile, cohort: Cohort) -> pl.DataFrame:
    """A row for each numeric `variable`, with its `training median`.

    It is `missing` at instances with no reading in the lookback, and `never measured` in entities
    where that is so at every instance. The quartiles are of the readings.
    """
    lookback = None if file.lookback is None else in_ticks(file.lookback)
    training, rows = {usual.channel: usual.median for usual in file.usual_ranges}, []
    numeric = [channel for channel in file.channels if channel.kind == "number"]
    for channel in sorted(numeric, key=lambda channel: channel.variable.lower()):
        series = series_of(cohort.records, channel, cohort.instances, lookback)
        signal = Signal(channel, "latest", lookback or FOREVER)
        missing = np.isnan(summaries_now(series, [signal], cohort.instances)[0])
        never = np.logical_and.reduceat(missing, cohort.firsts)
        seen = series_of(cohort.records, channel, cohort.instances.last_of_each(), None).value
        quartiles = (
            np.quantile(seen, [0.5, 0.25, 0.75], method="lower") if len(seen) else [None] * 3
        )
        figures = missing.mean(), never.mean(), *quartiles, training.get(channel)
        rows.append((channel.variable, *figures))
    schema = {"variable": pl.String} | dict.fromkeys([*_COLUMNS, "training median"], pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")
