"""The labelled instances of `fit`, `evaluate` and `compare`, from labels or from outcomes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.api.holding_out import HoldOut
from forewarn.api.inputs import read_stays, with_stays
from forewarn.api.options import for_reading
from forewarn.api.targets import Labelling, Target, read_labelling
from forewarn.base.clock import in_ticks
from forewarn.base.errors import DataError, OptionError, counted, some_of
from forewarn.base.options import listed
from forewarn.base.progress import log
from forewarn.events import Events, Source
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.labels.guards import check_enough, check_not_given_away
from forewarn.risk.labels.outcomes import Outcomes, listed_outcomes, outcomes_by, schedule
from forewarn.risk.labels.schedule import Periods, longest_silence, observed, periods_of, stays_of
from forewarn.risk.stored import ModelFile, Task
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, entity_codes, instances_at
from forewarn.states.tracks import Channel


class Truth(NamedTuple):
    instances: Instances
    labels: np.ndarray  # booleans
    table: pl.DataFrame  # `entity`, `time` and any further columns, in the order of the instances
    onset: np.ndarray | None = None  # of the outcome ahead of each instance


class Study(NamedTuple):
    """All that a training cohort takes beside the events."""

    labelling: Labelling
    stays: pl.DataFrame | None
    ignore: Collection[str]
    trust: Collection[str]
    channels: Collection[Channel] | None = None  # to read, if not all
    hold_out: HoldOut | None = None

    @classmethod
    def read(
        cls, events: Events, labels: Source | None, options: Mapping[str, Any],
        like: ModelFile | None = None,
    ) -> "Study":  # fmt: skip
        """From a call's options. A model to be `like` supplies its task and positive class."""
        ignore, trust = listed(options.get("ignore", ())), listed(options["trust"])
        if unknown := {*ignore, *trust} - set(events.variables):
            raise OptionError(
                f"{events.source} has no variable {min(unknown)!r}. "
                f"It has {some_of(events.variables, 30)}."
            )
        positive, reading = (
            like.known_positive if like else options.get("positive"),
            for_reading(options),
        )
        target = Target(
            labels, options["outcomes"], options["horizon"], options["every"],
            None if positive is None else str(positive),
        )  # fmt: skip
        stays = read_stays(options["stays"], events, reading)
        held = HoldOut.read(options["hold_out"], events)
        site = [held.fact] if held and held.fact else []  # of no use at a site that is new
        columns = tuple(name for name in site if name not in events.variables)
        task = like.task if like else None
        labelling = read_labelling(target, events, reading, like=task, columns=columns)
        return cls(labelling, stays, [*ignore, *site], trust, hold_out=held)

    def of(self, names: pl.Series) -> "Study":
        kept = pl.col("entity").is_in(names.implode())
        table, stays = (
            None if rows is None else rows.filter(kept)
            for rows in (self.labelling.table, self.stays)
        )
        return self._replace(labelling=self.labelling._replace(table=table), stays=stays)

    def check(self, cohort: Cohort, sampled: bool = False) -> Cohort:
        check_enough(cohort, sampled)
        check_not_given_away(cohort, self.trust)
        return cohort

    def cohort(self, events: Events) -> tuple[Cohort, pl.Series]:
        """With the name of each instance's entity."""
        periods = None if self.stays is None else stays_of(self.stays, events)
        truth = truth_of(self.labelling, events, periods)
        records = with_stays(read_records(events, self.channels), periods)
        used = {
            key: rows for key, rows in records.channels.items() if key.variable not in self.ignore
        }
        records = replace(records, channels=used)
        cohort = Cohort(records, truth.instances, truth.labels, events.clock, truth.onset)
        if self.hold_out is None:
            return cohort, truth.table["entity"]
        horizon = in_ticks(self.labelling.task.horizon) if self.labelling.task else 0
        kept = self.hold_out.training(events, truth.table, horizon)
        return cohort.take(kept), truth.table["entity"].filter(kept)


def truth_of(labelling: Labelling, events: Events, stays: Periods | None) -> Truth:
    if labelling.task:
        return _from_outcomes(labelling.task, labelling.table, events, stays or periods_of(events))
    assert labelling.table is not None
    instances, order = instances_at(events, labelling.table)
    table = labelling.table[order]
    return Truth(instances, (table["label"] == labelling.classes[1]).to_numpy(writable=True), table)


def _from_outcomes(
    task: Task, table: pl.DataFrame | None, events: Events, periods: Periods
) -> Truth:
    first_look = None
    if task.rule is None:
        assert table is not None
        # Coded together, so that an entity with a stay and no events has one code in both.
        codes = entity_codes(events, pl.concat([periods.names, table["entity"]]))
        periods = periods._replace(entity=codes[: len(periods.names)])
        outcomes = listed_outcomes(
            codes[len(periods.names) :], table["time"].to_numpy(), events.clock
        )
    else:
        channel = Channel(task.rule.variable, "number")
        records = read_records(events, [channel])
        entity, time, *_ = records.rows(channel).final()
        outcomes = outcomes_by(task.rule, records)
        if not task.rule.within:  # a first reading is never a rise or a fall
            first_look = Outcomes(entity, time, time)
    horizon, every = in_ticks(task.horizon), in_ticks(task.every)
    whole, silence = periods, longest_silence(events, horizon, every)
    periods = observed(whole, events, silence, lone_rows=False)
    _report_silences(whole, periods, events.clock.words(silence))
    made = schedule(periods, outcomes, horizon, every, first_look)
    if made.labels.all() or not made.labels.any():
        lacking = "negative" if made.labels.any() else "positive"
        raise DataError(
            f"No instance is {lacking}. Check the outcomes and their times against the events, "
            "`horizon=` and `stays=`."
        )
    table = pl.DataFrame({"entity": periods.names.gather(made.period), "time": made.instances.now})
    return Truth(made.instances, made.labels, table, made.onset)


def _report_silences(whole: Periods, pieces: Periods, silence: str) -> None:
    before, after = (np.bincount(each.entity, each.end - each.start) for each in (whole, pieces))
    names = whole.names.filter((after < before)[whole.entity]).unique(maintain_order=True)
    if len(names):
        log.warning(
            f"Stretches of over {silence} with no rows are not time at risk. They are in "
            f"{counted(len(names), 'entity', 'entities')}: {some_of(names, 3)}. Check their dates."
        )
