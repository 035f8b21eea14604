"""Everyone's changes as tables, with those that many entities share marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from forewarn.base.parallel import parallel_map
from forewarn.changes.cohort import Cohort
from forewarn.changes.findings import Finding, examine_shard
from forewarn.changes.outages import SEVERAL
from forewarn.changes.settings import Settings
from forewarn.changes.steps import LEAST_ACTIVE_DAYS

_TOGETHER = 14  # days between the starts of changes that count as one occasion
_MANY = 0.2  # of the entities that were active, and more of a small crowd, where chance is larger

COLUMNS = {
    "entity": pl.String, "time": pl.Int64, "detected": pl.Int64, "facet": pl.String,
    "lasting": pl.Boolean, "p_value": pl.Float64, "summary": pl.String,
}  # fmt: skip


@dataclass(frozen=True)
class Survey:
    """The result of looking at every entity."""

    cohort: Cohort
    settings: Settings
    findings: list[Finding]  # in the order of the entities' codes

    @cached_property
    def by_day(self) -> pl.DataFrame:
        """The changes, with times as days of the calendar."""
        rows = [
            (
                finding.entity, finding.first_day + step.start, finding.first_day + step.detected,
                step.facet, step.lasting, min(step.p_value, 1.0), change.summary,
                change.verdict and change.verdict.word,
            )
            for finding in self.findings
            for change in finding.changes
            for step in [change.step]
        ]  # fmt: skip
        frame = pl.DataFrame(rows, COLUMNS | {"goal": pl.String}, orient="row")
        frame = frame.insert_column(7, pl.Series("shared", self._shared(frame), pl.Boolean))
        return frame if self.settings.goal else frame.drop("goal")

    @cached_property
    def changes(self) -> pl.DataFrame:
        """One row a change: entity, time, detected, facet, lasting, p_value, summary, shared."""
        frame = self.by_day
        return frame.with_columns(
            self.cohort.midnights(frame["entity"], frame[name]) for name in ("time", "detected")
        )

    @cached_property
    def entities(self) -> pl.DataFrame:
        """One row an entity: entity, status, events, changes, remark."""
        rows = [
            (each.entity, each.status, each.events, len(each.changes), each.remark)
            for each in self.findings
        ]
        return pl.DataFrame(rows, ["entity", "status", "events", "changes", "remark"], orient="row")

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
            crowd = self.cohort.active[max(day - 28, 0) : day + 1].max()
            shared[own] = company >= max(SEVERAL, _MANY * crowd + crowd**0.5)
        return shared


def survey(cohort: Cohort, settings: Settings, chosen: Sequence[int] | None = None) -> Survey:
    """Examine every entity, or those with the `chosen` codes."""
    names, sizes = cohort.everyone.entities, np.diff(cohort.everyone.offsets).tolist()
    codes = range(len(names)) if chosen is None else chosen
    # A log may hold a million passers-by, so they are turned away without a look.
    shards = cohort.shards(code for code in codes if sizes[code] >= LEAST_ACTIVE_DAYS)
    parts = parallel_map(partial(examine_shard, settings=settings), shards, "Looking for changes")
    found = {finding.entity: finding for part in parts for finding in part}
    remark = f"Fewer than the {LEAST_ACTIVE_DAYS} events needed."
    findings = [
        found.get(names[code])
        or Finding(names[code], "not enough data", sizes[code], cohort.days.start, remark=remark)
        for code in codes
    ]
    return Survey(cohort, settings, findings)
