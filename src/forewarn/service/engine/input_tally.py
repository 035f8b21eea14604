"""Counts of arriving rows by hour, and levels by day. The stored events are never read."""

import polars as pl

from forewarn.service.store.inputs import ANY_VARIABLE

LEAST_ENTITIES = 5  # with a value on one day. Fewer may all be very sick
_LATEST = 48  # hours. A row that comes later than this is history being loaded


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
        days = values.group_by("day", "variable").agg(
            pl.len(), level=_winsorised(0.25).mean(), spread=_winsorised(0.1).std()
        )
        is_sound = (pl.col("len") >= LEAST_ENTITIES) & pl.col("spread").is_finite()
        return counted.group_by("hour", "variable").len(), days.filter(is_sound)


def _winsorised(tail: float) -> pl.Expr:
    value = pl.col("value")
    return value.clip(value.quantile(tail, "higher"), value.quantile(1 - tail, "lower"))
