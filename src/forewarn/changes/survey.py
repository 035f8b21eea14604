"""Everyone's changes as tables, with those that many entities share marked."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter

import numpy as np
import polars as pl

from forewarn.base.parallel import parallel_map
from forewarn.changes.display import UncutFrame
from forewarn.changes.findings import Finding, examine
from forewarn.changes.log.batch import HistoryBatch
from forewarn.changes.log.calendar import utc_offsets
from forewarn.changes.log.event_log import EventLog
from forewarn.changes.options import ChangeOptions
from forewarn.changes.tuning import LEAST_ACTIVE_DAYS, SEVERAL, SHARED_DAYS, SHARED_PART
from forewarn.events import Events

COLUMNS = {
    "entity": pl.String, "time": pl.Int64, "detected": pl.Int64, "facet": pl.String,
    "lasting": pl.Boolean, "p_value": pl.Float64, "summary": pl.String,
}  # fmt: skip
_TOO_FEW = f"Fewer than the {LEAST_ACTIVE_DAYS} events needed."
_OFFSETS = {name: f"offset at {name}" for name in ("time", "detected", "settled")}  # from UTC


@dataclass(frozen=True, repr=False)
class Survey:
    """The result of looking at every entity. Each part is in the order of their names."""

    event_log: EventLog
    options: ChangeOptions
    findings: list[Finding]
    unexamined: pl.DataFrame  # `entity` and `events` of those with too few events
    _changes: pl.DataFrame

    def __repr__(self) -> str:
        return f"{self.changes}\n{self.entities}"

    def _repr_html_(self) -> str:
        return self.changes._repr_html_() + self.entities._repr_html_()

    @cached_property
    def by_day(self) -> pl.DataFrame:
        """The changes, with times as days of the calendar."""
        frame = self._changes.drop(*_OFFSETS.values())
        frame = frame.insert_column(7, pl.Series("shared", self._shared(frame), pl.Boolean))
        return frame.drop(
            ["goal"] * (not self.options.goal) + ["settled"] * (not self.options.early)
        )

    @cached_property
    def changes(self) -> pl.DataFrame:
        """One row a change: entity, time, detected, facet, lasting, p_value, summary, shared."""
        frame, calendar = self.by_day, self.event_log.calendar
        times = (
            calendar.midnights(frame[name], self.event_log.events, self._changes[offset])
            for name, offset in _OFFSETS.items()
            if name in frame.columns
        )
        return UncutFrame(frame.with_columns(times))

    @cached_property
    def entities(self) -> pl.DataFrame:
        """One row an entity: entity, status, events, changes, remark."""
        rows = [
            (each.entity, each.status, each.events, len(each.changes), each.remark)
            for each in self.findings
        ]
        unexamined = self.unexamined.select(
            "entity", status=pl.lit("not enough data"), events="events",
            changes=pl.lit(0, pl.Int64), remark=pl.lit(_TOO_FEW),
        )  # fmt: skip
        examined = pl.DataFrame(rows, unexamined.schema, orient="row")
        return UncutFrame(examined.merge_sorted(unexamined, "entity"))

    def with_unexamined(self, most: int) -> list[Finding]:
        """The findings, and one for each of the first `most` entities with too few events."""
        unexamined = [
            Finding(name, "not enough data", events, self.event_log.days.start, remark=_TOO_FEW)
            for name, events in self.unexamined.head(most).iter_rows()
        ]
        return sorted([*self.findings, *unexamined], key=attrgetter("entity"))

    @cached_property
    def outages(self) -> pl.DataFrame:
        """The feed's outages: the first and last day of each, and its length."""
        outages = self.event_log.outages
        days = {"first": [each.start for each in outages], "last": [each[-1] for each in outages]}
        return pl.DataFrame(
            self.event_log.calendar.midnights(
                pl.Series(name, values, pl.Int64), self.event_log.events
            )
            for name, values in days.items()
        ).with_columns(days=pl.Series([len(each) for each in outages], dtype=pl.Int64))

    def _shared(self, changes: pl.DataFrame) -> np.ndarray:
        """Live, a change is shared only with those that were detected by then."""
        start, detected = (
            changes[name].to_numpy() - self.event_log.days.start for name in ("time", "detected")
        )
        shared, live = np.zeros(len(start), bool), self.options.live
        for day in np.unique(start):
            known = np.sort(detected[np.abs(start - day) <= SHARED_DAYS])
            rows = start == day
            others = known.searchsorted(detected[rows], "right") if live else len(known)
            crowd = self.event_log.counts.active[max(day - 28, 0) : day + 1].max()
            # The root allows for chance, which matters most among few entities.
            shared[rows] = others >= max(SEVERAL, SHARED_PART * crowd + crowd**0.5)
        return shared


def survey(event_log: EventLog, options: ChangeOptions) -> Survey:
    parts = event_log.map(partial(_examine, options), "Looking for changes")
    findings, changes, unexamined = zip(*parts, strict=True)
    return Survey(
        event_log, options, sorted(chain(*findings), key=attrgetter("entity")),
        pl.concat(unexamined).sort("entity"),
        pl.concat(changes).sort("entity", maintain_order=True),
    )  # fmt: skip


def _examine(
    options: ChangeOptions, events: Events, batch: HistoryBatch
) -> tuple[list[Finding], pl.DataFrame, pl.DataFrame]:
    """One shard's findings, their changes, and its entities with too few events."""

    def work(part: HistoryBatch) -> list[Finding]:
        return [examine(history, options, part.calendar) for history in part]

    sizes = np.diff(batch.offsets)
    # A log may hold a million entities with an event or two, so those get no history.
    few = sizes < LEAST_ACTIVE_DAYS
    unexamined = pl.DataFrame({"entity": events.entities, "events": sizes}).filter(few)
    parts = batch.parts(np.flatnonzero(~few))
    findings = list(chain(*parallel_map(work, parts, "Looking for changes")))
    rows = [
        (
            finding.entity, finding.first_day + step.start,
            finding.first_day + (step.noticed or step.detected),
            step.facet, step.lasting, min(step.p_value, 1.0), change.summary,
            change.verdict and change.verdict.word,
            None if step.lasting is None else finding.first_day + step.detected,
        )
        for finding in findings
        for change in finding.changes
        for step in [change.step]
    ]  # fmt: skip
    changes = pl.DataFrame(rows, COLUMNS | {"goal": pl.String, "settled": pl.Int64}, orient="row")
    for name, offset in _OFFSETS.items():
        offsets = utc_offsets(events, changes["entity"], changes[name].fill_null(changes["time"]))
        changes = changes.with_columns(offsets.alias(offset))
    return findings, changes, unexamined
