"""The labelled instances of `fit`, `evaluate` and `compare`, from labels or from outcomes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.api.inputs import check_entities, positive_duration, read_labelled
from forewarn.base.clock import Duration, in_ticks, in_units
from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source, read_times
from forewarn.risk.outcomes import (
    RULE_EXAMPLES,
    Outcomes,
    listed_outcomes,
    outcomes_by,
    parse_rule,
    schedule,
    with_full_name,
)
from forewarn.risk.schedule import Periods, periods_of
from forewarn.risk.stored import OutcomeRule, Task
from forewarn.states.instances import Instances, entity_codes
from forewarn.states.records import read_records
from forewarn.states.scales import rounded
from forewarn.states.tracks import Channel


class Target(NamedTuple):
    """What the caller said is to be predicted."""

    labels: Source | None = None
    outcomes: Source | None = None
    horizon: Duration | None = None
    every: Duration | None = None
    positive: str | None = None  # the class of the labels whose risk is wanted


class Truth(NamedTuple):
    instances: Instances
    labels: np.ndarray  # booleans
    classes: list[str]  # the negative, then the positive
    table: pl.DataFrame  # `entity`, `time` and any further columns, in the order of the instances
    task: Task | None = None
    onset: np.ndarray | None = None  # of the outcome ahead of each instance


def read_truth(
    target: Target,
    events: Events,
    stays: Periods | None,
    reading: ReadOptions,
    *,
    like: Task | None = None,
    columns: tuple[str, ...] = (),
) -> Truth:
    """`like` fills in what the target leaves out, so that a model is judged on its own task."""
    if target.labels is not None and target.outcomes is not None:
        raise ForewarnError("Give --labels or --outcomes, not both.")
    if target.labels is None:
        return _from_outcomes(target, events, stays, reading, like)
    if target.horizon is not None or target.every is not None:
        raise ForewarnError(
            "--horizon and --every go with --outcomes. Labels bring their own times."
        )
    instances, labels, classes, table = read_labelled(target.labels, events, reading, columns)
    if len(classes) == 1:
        raise ForewarnError(
            f"The labels have one class only, {classes[0]!r}. Add instances of the other class."
        )
    if len(classes) > 2:
        raise ForewarnError(
            f"The labels have {len(classes):,} classes ({some_of(classes)}), and a model takes "
            "two. Recode them as 0 and 1; `mine` takes any number."
        )
    positive = _positive_class(target.positive, classes, np.bincount(labels))
    return Truth(instances, labels == positive, [classes[1 - positive], classes[positive]], table)


def _positive_class(wanted: str | None, classes: list[str], sizes: np.ndarray) -> int:
    if wanted is not None and wanted not in classes:
        raise ForewarnError(
            f"The risk is of the class {wanted!r}, and the labels have {some_of(classes)}. "
            "Recode them, or give fit another --positive."
        )
    if wanted is not None or classes == ["0", "1"]:
        return classes.index(wanted or "1")
    rarer = int(sizes[1] <= sizes[0])
    log.warning(f"Giving the risk of {classes[rarer]!r}, the rarer class. --positive chooses.")
    return rarer


def _from_outcomes(
    target: Target, events: Events, stays: Periods | None, reading: ReadOptions, like: Task | None
) -> Truth:
    rule = _rule(target.outcomes, events, like)
    durations = {}
    for name in ("horizon", "every"):
        if (written := getattr(target, name)) is not None:
            durations[name] = positive_duration(written, events, f"--{name}")
        elif like:
            durations[name] = in_ticks(getattr(like, name))
    if "horizon" not in durations:
        raise ForewarnError("--outcomes needs --horizon: how far ahead to warn, such as 6h.")
    horizon = durations["horizon"]
    every = durations.get("every") or rounded(horizon / 6, events.clock)

    periods, first_look = stays or periods_of(events), None
    if rule is None:
        assert target.outcomes is not None
        table = read_times(target.outcomes, events, "outcomes", **reading)
        check_entities(table, events, "outcomes")
        # Coded together, so that an entity with a stay and no events has one code in both.
        codes = entity_codes(events, pl.concat([periods.names, table["entity"]]))
        periods = periods._replace(entity=codes[: len(periods.names)])
        outcomes = listed_outcomes(
            codes[len(periods.names) :], table["time"].to_numpy(), events.clock
        )
    else:
        rule = with_full_name(rule, events)
        channel = Channel(rule.variable, "number")
        records = read_records(events, [channel])
        entity, time, *_ = records.rows(channel)
        outcomes, first_look = outcomes_by(rule, records), Outcomes(entity, time, time)
    made = schedule(periods, outcomes, horizon, every, first_look)
    if made.labels.all() or not made.labels.any():
        lacking = "negative" if made.labels.any() else "positive"
        raise ForewarnError(
            f"No instance is {lacking}. Check the outcomes and their times against the events, "
            "--horizon and --stays."
        )
    table = pl.DataFrame({"entity": periods.names.gather(made.period), "time": made.instances.now})
    task = Task(horizon=in_units(horizon), every=in_units(every), rule=rule)
    return Truth(made.instances, made.labels, ["0", "1"], table, task, made.onset)


def _rule(outcomes: Source | None, events: Events, like: Task | None) -> OutcomeRule | None:
    if outcomes is None:
        if like and like.rule:
            return like.rule
        needed = "--outcomes" if like else "--outcomes with --horizon"
        raise ForewarnError(f"Say what to predict: give --labels, or {needed}.")
    if not isinstance(outcomes, str) or Path(outcomes).exists():
        return None
    rule = parse_rule(outcomes, events.clock)
    if rule is None and " " in outcomes and "." not in outcomes.rsplit(" ", 1)[1]:
        raise ForewarnError(
            f"--outcomes: {outcomes!r} is neither a file nor a rule such as {RULE_EXAMPLES}."
        )
    return rule
