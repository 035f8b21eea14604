"""The labelled instances of `fit`, `evaluate` and `compare`, from labels or from outcomes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.api.digests import Findings, findings_in
from forewarn.api.holding_out import HoldOut
from forewarn.api.inputs import read_stays, with_stays
from forewarn.api.options import for_reading
from forewarn.api.targets import Labelling, Target, read_labelling
from forewarn.base.clock import Clock, in_ticks
from forewarn.base.errors import DataError, OptionError, counted, some_of
from forewarn.base.options import listed
from forewarn.base.progress import log
from forewarn.events import Events, Source
from forewarn.events.auxiliary import CENSORING_WEIGHT
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.labels.flow import Flow
from forewarn.risk.labels.grammar import conditions_of, rule_words
from forewarn.risk.labels.guards import check_enough, check_not_given_away
from forewarn.risk.labels.outcomes import Censoring, dated, followed_up, schedule
from forewarn.risk.labels.schedule import (
    VISIT,
    Periods,
    grid,
    longest_silence,
    observed,
    periods_of,
    stays_of,
    visits,
)
from forewarn.risk.stored import FlowStep, ModelFile, Rule, Task
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, instances_at
from forewarn.states.records import Records
from forewarn.states.tracks import Channel


class Truth(NamedTuple):
    instances: Instances
    labels: np.ndarray  # booleans
    table: pl.DataFrame  # `entity`, `time` and any further columns, in the order of the instances
    onset: np.ndarray | None  # of the outcome ahead of each instance
    weights: np.ndarray | None  # for censoring
    flow: list[FlowStep]

    def cohort(self, records: Records, clock: Clock) -> Cohort:
        return Cohort(records, self.instances, self.labels, clock, self.onset, self.weights)

    def narrowed(self, chosen: np.ndarray, kept: str, why: str) -> "Truth":
        """Only some instances, as a further step of the flow."""
        flow = Flow(self.instances.entity, self.flow[:-1])
        flow.keep(chosen, kept, why, always=True)
        onset, weights = (
            None if one is None else one[chosen] for one in (self.onset, self.weights)
        )
        return Truth(
            self.instances.take(chosen), self.labels[chosen], self.table.filter(chosen), onset,
            weights, flow.ending_in(self.labels),
        )  # fmt: skip


class Study(NamedTuple):
    """All that a training cohort takes beside the events."""

    labelling: Labelling
    stays: pl.DataFrame | None
    ignore: Collection[str]
    trust: Collection[str]
    channels: Collection[Channel] | None = None  # to read, if not all
    hold_out: HoldOut | None = None
    extra_cases: Collection[str] = ()  # entities that a sample drew for their outcome

    @classmethod
    def read(
        cls, events: Events, labels: Source | None, options: Mapping[str, Any],
        like: ModelFile | None = None,
    ) -> "Study":  # fmt: skip
        """From a call's options. A model to be `like` supplies its task and positive class."""
        ignore, trust = listed(options.get("ignore", ())), listed(options.get("trust", ()))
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
            None if positive is None else str(positive), options["where"], options["censored"],
        )  # fmt: skip
        stays = read_stays(options["stays"], events, reading)
        held = HoldOut.read(options.get("hold_out"), events)
        # The site says nothing at a new one, but a model that already reads it must go on doing so.
        site = [held.fact] if held and held.fact and not like else []
        columns = held.columns(events) if held else ()
        labelling = read_labelling(target, events, reading, like=like, columns=columns)
        return cls(labelling, stays, [*ignore, *site], trust, hold_out=held)

    def of(self, names: pl.Series, extra_cases: pl.Series) -> "Study":
        kept, labelling = pl.col("entity").is_in(names.implode()), self.labelling
        table, stays = (
            None if rows is None else rows.filter(kept) for rows in (labelling.table, self.stays)
        )
        labelling = labelling._replace(table=table)
        return self._replace(labelling=labelling, stays=stays, extra_cases=extra_cases.to_list())

    def check(self, cohort: Cohort, sampled: bool = False) -> Cohort:
        check_enough(cohort, sampled)
        check_not_given_away(cohort, self.trust)
        return cohort

    def truth(self, events: Events, findings: Findings | None = None) -> Truth:
        truth = truth_of(self.labelling, events, self._periods(events), self.extra_cases, findings)
        if (held := self.hold_out) is None:
            return truth
        horizon = in_ticks(self.labelling.task.horizon) if self.labelling.task else 0
        kept = held.training(events, truth.table, horizon)
        return truth.narrowed(kept, "For training", f"held out ({held.text})")

    def cohort(self, events: Events) -> tuple[Cohort, Truth]:
        truth = self.truth(events)
        records = with_stays(read_records(events, self.channels), self._periods(events))
        used = {
            key: rows for key, rows in records.channels.items() if key.variable not in self.ignore
        }
        return truth.cohort(replace(records, channels=used), events.clock), truth

    def _periods(self, events: Events) -> Periods | None:
        return None if self.stays is None else stays_of(self.stays, events)


def truth_of(
    labelling: Labelling, events: Events, stays: Periods | None, extra_cases: Collection[str] = (),
    findings: Findings | None = None,
) -> Truth:  # fmt: skip
    """With their `findings`, the events may be those that `digested` has thinned."""
    findings = findings or findings_in(labelling, events)
    if labelling.task:
        truth = _from_outcomes(labelling, labelling.task, events, findings, stays, extra_cases)
    else:
        truth = _from_labels(labelling, events, findings)
    if truth.labels.all() or not truth.labels.any():
        emptied = [f"{step.kept.lower()}: {step.instances:,}" for step in truth.flow[:-1]]
        raise DataError(
            f"No instance is {'negative' if truth.labels.any() else 'positive'}. Check the "
            "outcomes and their times against the events, `horizon=`, `stays=` and `where=`. "
            f"Instances {'; '.join(emptied)}."
        )
    # The tables beside the events may name further entities.
    everyone = FlowStep(
        kept="In the data", entities=max(len(events.entities), truth.flow[0].entities)
    )
    return truth._replace(flow=[everyone, *truth.flow])


def _from_labels(labelling: Labelling, events: Events, findings: Findings) -> Truth:
    assert labelling.table is not None
    instances, order = instances_at(events, labelling.table)
    flow = Flow.start(instances.entity, "With a label", "no label")
    _keep_cohort(labelling, findings, events.clock, instances, flow)
    table = labelling.table[order]
    labels = (table["label"] == labelling.classes[1]).to_numpy()
    table = table.filter(flow.kept)
    weights = table[CENSORING_WEIGHT].to_numpy() if CENSORING_WEIGHT in table else None
    return Truth(
        instances.take(flow.kept), labels[flow.kept], table, None, weights, flow.ending_in(labels)
    )


def _keep_cohort(
    labelling: Labelling, findings: Findings, clock: Clock, instances: Instances, flow: Flow
) -> None:
    if (rule := labelling.where) and findings.where:
        _report_unmet(rule, findings, clock, hindsight=False)
        kept = f"Where {rule_words(rule, clock)}"
        flow.keep(
            findings.where.holds_at(instances),
            kept,
            "the rule is false, or its data is missing",
            always=True,
        )


def _from_outcomes(
    labelling: Labelling,
    task: Task,
    events: Events,
    findings: Findings,
    stays: Periods | None,
    extra_cases: Collection[str],
) -> Truth:
    clock, horizon = events.clock, in_ticks(task.horizon)
    periods = stays or periods_of(events)
    first_looks = censoring = None
    if task.rule is None:
        assert labelling.table is not None
        outcomes = dated(_coded(labelling.table, periods), clock, "outcome")
    else:
        _report_unmet(task.rule, findings, clock, hindsight=True)
        outcomes = dated(findings.met, clock)
        if len(findings.first_looks.now):
            first_looks = dated(findings.first_looks, clock)
    if labelling.censored is not None:
        ends = dated(_coded(labelling.censored, periods), clock)
        until = int(np.concatenate([ends.latest, outcomes.latest, [events.known_until or 0]]).max())
        drawn = periods.entity[periods.names.is_in(list(extra_cases)).to_numpy()]
        censoring = Censoring(ends, until, drawn)
        periods = followed_up(periods, outcomes, censoring)

    within, why = ("a stay", "no stay") if stays else ("a record", "no timed event")
    if task.every == VISIT:
        period, now = visits(periods, events)
        kept, why = f"At each visit in {within}", "no visit"
    else:
        every = in_ticks(task.every)
        whole, silence = periods, longest_silence(findings.lengths, horizon, every)
        periods = observed(whole, events, silence, lone_rows=False)
        _report_silences(whole, periods, clock.words(silence))
        period, now = grid(periods, every)
        kept = f"Every {clock.words(every)} of {within}"
    instances = Instances(periods.entity[period], now)
    flow = Flow.start(instances.entity, kept, why)
    _keep_cohort(labelling, findings, clock, instances, flow)
    made = schedule(periods, period, now, flow, outcomes, horizon, first_looks, censoring)
    rows = flow.kept
    table = pl.DataFrame({"entity": periods.names.gather(period[rows]), "time": now[rows]})
    return Truth(
        instances.take(rows), made.labels[rows], table, made.onset[rows],
        None if made.weights is None else made.weights[rows], flow.ending_in(made.labels),
    )  # fmt: skip


def _report_unmet(rule: Rule, findings: Findings, clock: Clock, *, hindsight: bool) -> None:
    """A part that never holds is likely a misspelt text, or a level in another unit."""
    for part in dict.fromkeys(conditions_of(rule)):
        if (part, hindsight) not in findings.held:
            log.warning(f"No reading meets '{rule_words(part, clock)}'.")


def _coded(table: pl.DataFrame, periods: Periods) -> Instances:
    """The moments of an `entity, time` table. An entity with no period gets a code below zero."""
    known = pl.DataFrame({"entity": periods.names, "code": periods.entity}).unique()
    code = pl.coalesce("code", -pl.col("entity").rank("dense").cast(pl.Int32))
    codes = table.join(known, "entity", "left", maintain_order="left").select(code).to_series()
    return Instances(codes.to_numpy(), table["time"].to_numpy())


def _report_silences(whole: Periods, pieces: Periods, silence: str) -> None:
    before, after = (np.bincount(each.entity, each.end - each.start) for each in (whole, pieces))
    names = whole.names.filter((after < before)[whole.entity]).unique(maintain_order=True)
    if len(names):
        log.warning(
            f"Stretches of over {silence} with no rows are not time at risk. They are in "
            f"{counted(len(names), 'entity', 'entities')}: {some_of(names, 3)}. Check their dates."
        )
