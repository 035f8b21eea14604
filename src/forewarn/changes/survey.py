"""Everyone's changes as tables, with those that many entities share marked."""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.parallel import parallel_map
from forewarn.changes.cohort import Cohort
from forewarn.changes.findings import Finding, examine_shard
from forewarn.changes.lens import leads
from forewarn.changes.outages import SEVERAL
from forewarn.changes.settings import Settings
from forewarn.changes.shard import Shard
from forewarn.changes.steps import LEAST_ACTIVE_DAYS
from forewarn.events import Events

_TOGETHER = 14  # days between the starts of changes that count as one occasion
_MANY = 0.2  # of the entities that were active, and more of a small crowd, where chance is larger

COLUMNS = {
    "entity": pl.String, "time": pl.Int64, "detected": pl.Int64, "facet": pl.String,
    "lasting": pl.Boolean, "p_value": pl.Float64, "summary": pl.String,
}  # fmt: skip
_TOO_FEW = f"Fewer than the {LEAST_ACTIVE_DAYS} events needed."
_LEADS = {"time": "lead at time", "detected": "lead when detected"}


class _Examined(NamedTuple):
    findings: list[Finding]
    changes: pl.DataFrame
    passers: pl.DataFrame


@dataclass(frozen=True)
class Survey:
    """The result of looking at every entity. Each part is in the order of their names."""

    cohort: Cohort
    settings: Settings
    findings: list[Finding]
    passers: pl.DataFrame  # `entity` and `events` of those with too few for a finding
    _changes: pl.DataFrame

    @cached_property
    def by_day(self) -> pl.DataFrame:
        """The changes, with times as days of the calendar."""
        frame = self._changes.drop(*_LEADS.values())
        frame = frame.insert_column(7, pl.Series("shared", self._shared(frame), pl.Boolean))
        return frame if self.settings.goal else frame.drop("goal")

    @cached_property
    def changes(self) -> pl.DataFrame:
        """One row a change: entity, time, detected, facet, lasting, p_value, summary, shared."""
        frame, cohort = self.by_day, self.cohort
        return frame.with_columns(
            cohort.calendar.midnights(frame[name], cohort.events, self._changes[lead])
            for name, lead in _LEADS.items()
        )

    @cached_property
    def entities(self) -> pl.DataFrame:
        """One row an entity: entity, status, events, changes, remark."""
        rows = [
            (each.entity, each.status, each.events, len(each.changes), each.remark)
            for each in self.findings
        ]
        passers = self.passers.select(
            "entity", status=pl.lit("not enough data"), events="events",
            changes=pl.lit(0, pl.Int64), remark=pl.lit(_TOO_FEW),
        )  # fmt: skip
        return pl.DataFrame(rows, passers.schema, orient="row").merge_sorted(passers, "entity")

    def with_passers(self, most: int) -> list[Finding]:
        """The findings, and some for the first of the passers-by."""
        passers = [
            Finding(name, "not enough data", events, self.cohort.days.start, remark=_TOO_FEW)
            for name, events in self.passers.head(most).iter_rows()
        ]
        return sorted([*self.findings, *passers], key=attrgetter("entity"))

    @cached_property
    def outages(self) -> pl.DataFrame:
        """The feed's outages: the first and last day of each, and its length."""
        outages = self.cohort.outages
        days = {"first": [each.start for each in outages], "last": [each[-1] for each in outages]}
        return pl.DataFrame(
            self.cohort.calendar.midnights(pl.Series(name, values, pl.Int64), self.cohort.events)
            for name, values in days.items()
        ).with_columns(days=pl.Series([len(each) for each in outages], dtype=pl.Int64))

    def _shared(self, changes: pl.DataFrame) -> np.ndarray:
        """Live, a change is shared only with those that were detected by then."""
        start, detected = (
            changes[name].to_numpy() - self.cohort.days.start for name in ("time", "detected")
        )
        shared = np.zeros(len(start), bool)
        for day in np.unique(start):
            known = np.sort(detected[np.abs(start - day) <= _TOGETHER])
            own = start == day
            company = (
                known.searchsorted(detected[own], "right") if self.settings.live else len(known)
            )
            crowd = self.cohort.tally.active[max(day - 28, 0) : day + 1].max()
            shared[own] = company >= max(SEVERAL, _MANY * crowd + crowd**0.5)
        return shared


def survey(cohort: Cohort, settings: Settings) -> Survey:
    parts = list(cohort.map(partial(_examine, settings), "Looking for changes"))
    return Survey(
        cohort, settings,
        sorted((each for part in parts for each in part.findings), key=attrgetter("entity")),
        pl.concat(part.passers for part in parts).sort("entity"),
        pl.concat(part.changes for part in parts).sort("entity", maintain_order=True),
    )  # fmt: skip


def _examine(settings: Settings, events: Events, shard: Shard) -> _Examined:
    sizes = np.diff(shard.offsets)
    # A log may hold a million passers-by, so they are turned away without a look.
    few = sizes < LEAST_ACTIVE_DAYS
    passers = pl.DataFrame({"entity": events.entities, "events": sizes}).filter(few)
    work, parts = partial(examine_shard, settings=settings), shard.parts(np.flatnonzero(~few))
    findings = [each for part in parallel_map(work, parts, "Looking for changes") for each in part]
    rows = [
        (
            finding.entity, finding.first_day + step.start, finding.first_day + step.detected,
            step.facet, step.lasting, min(step.p_value, 1.0), change.summary,
            change.verdict and change.verdict.word,
        )
        for finding in findings
        for change in finding.changes
        for step in [change.step]
    ]  # fmt: skip
    changes = pl.DataFrame(rows, COLUMNS | {"goal": pl.String}, orient="row")
    changes = changes.with_columns(
        leads(events, changes["entity"], changes[name]).alias(lead) for name, lead in _LEADS.items()
    )
    return _Examined(findings, changes, passers)
