"""Counts of arriving rows by hour, and levels by day. The stored events are never read."""

import polars as pl

from forewarn.service.store.inputs import ANY_VARIABLE

LEAST_ENTITIES = 5  # for a day's values to tell of the feed, and not of a few patients
_LATEST = 48  # hours. A row that comes later than this is history being loaded
_TAIL = 0.1  # of a day's values at each end, which are drawn in


class Tally:
    """It holds who has been counted in the present hour, and their values of the present day."""

    def __init__(self) -> None:
        self.hour: int | None = None  # the latest in which a row has arrived
        keys = dict.fromkeys(["variable", "entity"], pl.Int64)
        self._counted = pl.DataFrame(schema={"hour": pl.Int64, **keys})
        self.values = pl.DataFrame(schema={"day": pl.Int64, **keys, "value": pl.Float64})

    def add(self, rows: pl.DataFrame, variables: list[int]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns rows for the tables `input_hours` and `input_days`.

        `rows` has the entity, variable and value, the `hour` at which each became known, and that
        which the feed had `reached` before it came. A late result counts when it arrives.
        """
        is_late = (pl.col("reached") - pl.col("hour")).is_between(0, _LATEST)
        rows = rows.with_columns(hour=pl.when(is_late).then("reached").otherwise("hour"))
        self.hour = max(each for each in (self.hour, rows["hour"].max()) if isinstance(each, int))
        watched = rows.filter(pl.col("variable").is_in(variables))
        anything = rows.with_columns(variable=pl.lit(ANY_VARIABLE, pl.Int64))
        parts = [each.select(self._counted.columns) for each in (self._counted, watched, anything)]
        counted = pl.concat(parts).unique()
        numbers = watched.filter(pl.col("value").is_finite()).with_columns(day=pl.col("hour") // 24)
        values = pl.concat([self.values, numbers.select(self.values.columns)]).unique(
            ["day", "variable", "entity"], keep="last", maintain_order=True
        )
        self._counted = counted.filter(hour=self.hour)
        self.values = values.filter(day=self.hour // 24)
        value = pl.col("value")
        drawn_in = value.clip(value.quantile(_TAIL, "higher"), value.quantile(1 - _TAIL, "lower"))
        days = values.group_by("day", "variable").agg(
            pl.len(), level=drawn_in.mean(), spread=drawn_in.std()
        )
        is_sound = (pl.col("len") >= LEAST_ENTITIES) & pl.col("spread").is_finite()
        return counted.group_by("hour", "variable").len(), days.filter(is_sound)
