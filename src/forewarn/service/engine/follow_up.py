"""Who was at risk and when, and which outcomes they had. The labels are those of `evaluate`.

Tables here name an entity by its code, which is its place in `Stored.entities`.
Intake shares Polars' threads, so the slow steps here and in `judging` are taken in small pieces.
"""

import time
from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS, in_ticks
from forewarn.events import Events
from forewarn.events.derived import derivations_of, derive
from forewarn.risk.labels.flow import Flow
from forewarn.risk.labels.grammar import variables_of
from forewarn.risk.labels.outcomes import Moments, Scheduled, dated, schedule
from forewarn.risk.labels.rules import Readings
from forewarn.risk.labels.schedule import (
    VISIT,
    Periods,
    grid,
    longest_silence,
    observed,
    record_lengths,
    stays_of,
    visits,
)
from forewarn.risk.stored import ModelFile, Rule
from forewarn.service.engine.monitor import Monitor
from forewarn.service.engine.outcomes import Target
from forewarn.service.engine.retention import erased
from forewarn.service.store import outcomes, performance
from forewarn.states.instances import Instances
from forewarn.states.scales import rounded

_ENTITIES_A_READ = 200  # so that no snapshot is held for long
_MOST_INSTANCES = 6_000_000  # beyond which steps are skipped, to bound the memory
_USUAL_AMONG = 2000  # entities, which are enough to tell the usual length of a record
_entity, _time, _onset = pl.col("entity"), pl.col("time"), pl.col("onset")


class Stored:
    """The monitor's entities as they stand now, and the ways to read about them."""

    def __init__(self, monitor: Monitor) -> None:
        self.database, self.feed, self.now = monitor.database, monitor.feed, monitor.now()
        self.clock = self.feed.no_events.clock
        with self.database.reading() as db:
            self.entities, self.erased = performance.entities(db), erased(db)
            self.ids = self.entities["entity"].to_numpy()
            self.stays = self.coded(performance.stays(db))
        names = [f"{code:09}" for code in range(len(self.ids))]
        self.names = pl.Series("entity", names, pl.Enum(names))

    def coded(self, table: pl.DataFrame) -> pl.DataFrame:
        """Those who came after `entities` was read are left out."""
        ids = table["entity"].to_numpy()
        codes = self.ids.searchsorted(ids).clip(max=len(self.ids) - 1)
        return table.with_columns(entity=codes.astype(np.int32)).filter(self.ids[codes] == ids)

    def read(self, query: Callable[..., pl.DataFrame], *values: object) -> pl.DataFrame:
        with self.database.reading() as db:
            return self.coded(query(db, *values))

    def read_in_parts(self, query: Callable[..., pl.DataFrame], *values: object) -> pl.DataFrame:
        parts = np.array_split(self.ids, len(self.ids) // _ENTITIES_A_READ + 1)
        return pl.concat(self.read(query, *values, *ids[[0, -1]].tolist()) for ids in parts)

    def events(self, rows: pl.DataFrame) -> Events:
        named = rows.with_columns(self.names.gather(rows["entity"]))
        return Events(named, self.clock, "The monitor")

    def readings(self, rule: Rule, file: ModelFile, *, hindsight: bool) -> Readings:
        derivations = derivations_of(file.reading, self.clock, variables_of(rule))
        wanted = sorted(variables_of(rule).union(*(each.expression.parts for each in derivations)))
        with self.database.reading() as db:
            names = performance.variable_ids(db, wanted)
        rows = self.read_in_parts(performance.readings, list(names))
        named = pl.col("variable").replace_strict(names, return_dtype=pl.String)
        events = self.events(rows.with_columns(named.cast(pl.Enum(wanted))))
        return Readings(rule, derive(events, derivations), hindsight=hindsight)

    @cached_property
    def present(self) -> np.ndarray:
        """(entities,) A clock of an entity's own runs on from its last row, as the board's does,
        and is of no more use after a discharge.
        """
        if not self.feed.by_entity:
            return np.full(len(self.ids), -FOREVER if self.now is None else self.now)
        pace = TICKS / float(self.clock.seconds) if self.clock.seconds else 0
        ran_on = pl.col("last") + ((time.time() - pl.col("heard")) * pace).cast(pl.Int64)
        present = self.entities.select(ran_on.fill_null(FOREVER)).to_series().to_numpy().copy()
        latest = self.stays.sort("start").unique("entity", keep="last")
        present[latest.drop_nulls("end")["entity"].to_numpy()] = FOREVER
        return present


class FollowUp:
    """For one outcome and horizon. The step and the cohort are those of the `target`'s model."""

    def __init__(self, stored: Stored, target: Target, ruled_by: ModelFile | None) -> None:
        """`ruled_by` is a model whose rule says when the outcome happens."""
        self.stored, self.horizon, file = stored, target.horizon, target.file
        self.every = None  # or else at each visit
        if not file.task:
            self.every = rounded(self.horizon / 6, stored.clock)
        elif file.task.every != VISIT:
            self.every = in_ticks(file.task.every)
        self._where = file.where and stored.readings(file.where, file, hindsight=False).course()
        self._sent = dated(_instances(stored.read(outcomes.named, target.outcome)), stored.clock)
        self._outcomes, self._first_looks = self._sent, None
        if ruled_by and ruled_by.task and ruled_by.task.rule:
            readings = stored.readings(ruled_by.task.rule, ruled_by, hindsight=True)
            met = dated(readings.course().met, stored.clock)
            self._outcomes = Moments(*map(np.concatenate, zip(self._sent, met, strict=True)))
            self._first_looks = (looks := readings.first_looks()) and dated(looks, stored.clock)
        self.periods, period, now = self._schedule()
        self.instances = self._labelled(period, now)

    def _schedule(self) -> tuple[Periods, np.ndarray, np.ndarray]:
        """Stays are the time at risk. Whoever has none is at risk from first row to last."""
        stored = self.stored
        if self.every:
            span = min(max(self.horizon, self.every), FOREVER // 2)  # no silence is as short
            moments = stored.read_in_parts(performance.landmarks, span)
        else:
            moments = stored.read_in_parts(performance.visits)
        ends = stored.coded(stored.entities.select("entity", time="last").drop_nulls())
        events = stored.events(pl.concat([moments, ends]))
        records = moments.group_by("entity").agg(start=_time.min(), end=pl.lit(None, pl.Int64))
        stays = pl.concat([stored.stays, records.join(stored.stays, "entity", "anti")])
        periods = stays_of(stored.events(stays).rows.cast({"entity": pl.String}), events)
        admitted = np.isin(periods.entity, stored.stays["entity"].to_numpy())
        periods = periods._replace(since=np.where(admitted, periods.since, -FOREVER))
        if not self.every:
            return periods, *visits(periods, events)
        some = moments.filter(_entity % (len(stored.ids) // _USUAL_AMONG + 1) == 0)
        silence = longest_silence(record_lengths(stored.events(some)), self.horizon, self.every)
        periods = observed(periods, events, silence, lone_rows=False)
        steps = (periods.end - periods.start).sum(dtype=float) / self.every
        return periods, *grid(periods, self.every * (int(steps // _MOST_INSTANCES) + 1))

    def _scheduled(self, period: np.ndarray, now: np.ndarray) -> tuple[Scheduled, np.ndarray]:
        """With which of the moments are at risk."""
        periods, at = self.periods, Instances(self.periods.entity[period], now)
        flow = Flow(at.entity, [])
        if self._where:
            flow.keep(self._where.holds_at(at), "In the cohort", "")
        # Outcomes go on arriving after a record stops, so only the present ends follow-up.
        followed = periods._replace(end=np.where(periods.closed, periods.end, FOREVER))
        made = schedule(
            followed, period, now, flow, self._outcomes, self.horizon, self._first_looks, None
        )
        return made, flow.kept

    def _labelled(self, period: np.ndarray, now: np.ndarray) -> pl.DataFrame:
        made, kept = self._scheduled(period, now)
        columns = {"entity": self.periods.entity[period], "time": now, "label": made.labels}
        table = pl.DataFrame({**columns, "onset": made.onset}).filter(kept)
        return table.with_columns(ripe=self.has_passed(table, "time"))

    def has_passed(self, table: pl.DataFrame, column: str) -> np.ndarray:
        """Whether a horizon has gone by since each row's time."""
        present = self.stored.present[table["entity"].to_numpy()]
        return table[column].to_numpy() + self.horizon <= present

    def at_risk(self, moments: pl.DataFrame) -> pl.DataFrame:
        """Those of `entity, time` that are, as `instances` has them: each with its `label`, the
        `onset` ahead of it, and whether it is `ripe`, which is that its horizon has passed.
        """
        found = self._located(moments).drop_nulls("period")
        return self._labelled(found["period"].to_numpy(), found["time"].to_numpy())

    def _located(self, moments: pl.DataFrame) -> pl.DataFrame:
        columns = {
            name: getattr(self.periods, name) for name in ("entity", "start", "end", "closed")
        }
        spans = pl.DataFrame(columns).with_columns(period=pl.int_range(pl.len()))
        found = moments.sort("entity", "time").join_asof(
            spans, left_on="time", right_on="start", by="entity", check_sortedness=False
        )
        within = ~pl.col("closed") | (_time <= pl.col("end"))
        return found.select(*moments.columns, period=pl.when(within).then("period"))

    @cached_property
    def outcomes(self) -> pl.DataFrame:
        """Each `entity, onset`, with the reason `left_out` if no model could be asked to catch it.

        It takes all those that were sent, and the first in each stay of those that a rule finds.
        """
        periods = self.periods
        firsts = self._scheduled(np.arange(len(periods.start)), periods.start)[0].onset
        first = pl.DataFrame({"entity": periods.entity, "onset": firsts}).filter(_onset < FOREVER)
        sent = pl.DataFrame({"entity": self._sent.entity, "onset": self._sent.time})
        eves = self.at_risk(first.unique().select("entity", time=_onset - 1))
        warnable = pl.concat([self.instances, eves]).filter("label")
        table = self._located(pl.concat([first, sent]).unique().with_columns(time="onset"))

        def among(other: pl.DataFrame) -> pl.Expr:
            keys = other.select(pl.struct("entity", "onset")).to_series().unique()
            return pl.struct("entity", "onset").is_in(keys.implode())

        never_met = ~_entity.is_in(pl.Series(periods.entity).implode())
        left_out = (
            pl.when(among(warnable) | (never_met & (_onset == _onset.min().over("entity"))))
            .then(None)
            .when(among(first))
            .then(pl.lit("present at entry, or outside the cohort"))
            .when(pl.col("period").is_not_null() | never_met)
            .then(pl.lit("after an earlier one"))
            .otherwise(pl.lit("outside any stay"))
        )
        table = table.select("entity", "onset", left_out=left_out, never_met=never_met)
        return table.with_columns(ripe=self.has_passed(table, "onset"))


def _instances(table: pl.DataFrame) -> Instances:
    return Instances(table["entity"].to_numpy(), table["time"].to_numpy())
