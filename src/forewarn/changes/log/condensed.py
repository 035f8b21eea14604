"""Whole days of a busy entity in a few rows, from which the detector finds the same changes.

Words for a change still need its two periods in full, since trees split single events.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.changes.log.caching import cached_property
from forewarn.changes.log.history import DAY, HOUR, History, Pairs, by_first_appearance
from forewarn.changes.log.readings import DailyReadings


class DaySummaries(NamedTuple):
    """Tables in order of time, which stack. Variables are numbers, and days count from 1970."""

    events: pl.DataFrame  # `wall`, `variable`, `value`, `text`, and the `count` of such events
    pairs: pl.DataFrame  # as in `Pairs`, with the `timed` ones among the `times`
    readings: pl.DataFrame  # `variable`, and as in `DailyReadings`

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "DaySummaries":
        """From a table like `events` that has a row for every event."""
        wall, variable = rows["wall"].to_numpy(writable=True), rows["variable"].to_numpy()
        kind, ids = by_first_appearance(variable, variable.max(initial=0) + 1)
        numbers = rows["value"].to_numpy(writable=True)
        history = History("", wall, kind, list(map(str, ids)), 0, np.ones(0, bool), numbers=numbers)
        pairs = pl.DataFrame(
            {"day": history.day[1:], "first": variable[:-1], "second": variable[1:]}
            | {"times": history.pairs(False).times, "timed": history.pairs(True).times}
        )
        readings = [
            pl.DataFrame(each._asdict()).select(pl.lit(int(name), pl.Int32).alias("variable"), "*")
            for name, each in history.readings.items()
        ]
        # A whole hour and a day's last tick stay apart, as they tell which events are date-only.
        time, value = pl.col("wall"), pl.col("value")
        exact = (time % HOUR == 0) | ((time + 1) % DAY == 0)
        alike = rows.group_by(
            pl.when(exact).then(time).otherwise(time // HOUR * HOUR + 1), "variable",
            text=pl.when(value.is_null()).then("text"), no_number=value.is_null(),
            maintain_order=True,
        )  # fmt: skip
        # Only the rhythm of a count is read from these values, and it takes a negative one for 0.
        events = alike.agg(value.clip(0).mean(), pl.sum("count"))
        return cls(
            events.select(rows.columns),
            pairs.group_by("day", "first", "second", maintain_order=True).sum(),
            pl.concat([pl.DataFrame(schema=_READINGS), *readings]),
        )


_READINGS = {"variable": pl.Int32, "day": pl.Int64} | dict.fromkeys(
    DailyReadings._fields[1:], pl.Float64
)


@dataclass(frozen=True, kw_only=True)
class CondensedHistory(History):
    """A history whose rows are those `rows_used` of the `summaries`' events."""

    summaries: DaySummaries
    rows_used: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return self.summaries.events["count"].to_numpy()[self.rows_used]

    def pairs(self, timed_only: bool) -> Pairs:
        pairs = self._observed(self.summaries.pairs)
        columns = (
            pairs["day"],
            *(pairs[name].replace_strict(self._kinds) for name in ("first", "second")),
        )
        day, first, second = (each.cast(pl.Int64).to_numpy(writable=True) for each in columns)
        times = pairs["timed" if timed_only else "times"].to_numpy(writable=True)
        return Pairs(day, first, second, times)

    @cached_property
    def readings(self) -> dict[str, DailyReadings]:
        tables = self._observed(self.summaries.readings).partition_by(
            "variable", include_key=False, as_dict=True
        )
        return {
            self.kinds[kind]: DailyReadings(*(each.to_numpy(writable=True) for each in table))
            for variable, kind in self._kinds.items()
            if (table := tables.get((variable,))) is not None
        }

    @cached_property
    def _kinds(self) -> dict[int, int]:
        """By variable, its code among `kinds`."""
        variables = self.summaries.events["variable"].gather(self.rows_used)
        return {each: kind for kind, each in enumerate(variables.unique(maintain_order=True))}

    def _observed(self, table: pl.DataFrame) -> pl.DataFrame:
        table = table.with_columns(pl.col("day") - self.first_day)
        return table.filter(pl.col("day").is_in(self.active_days.tolist()))
