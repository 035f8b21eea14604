"""`fit`: from events and what is to be predicted, to a model."""

from collections.abc import Collection
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Unpack

from threadpoolctl import threadpool_limits

from forewarn.api.cohorts import Target, Truth, read_truth
from forewarn.api.inputs import positive_duration, read_stays, with_stays
from forewarn.api.mining import gap_for
from forewarn.api.model import Model
from forewarn.base.clock import Duration, in_ticks
from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.options import given
from forewarn.events import Events, ReadOptions, Source, read_events
from forewarn.patterns.miner import Search
from forewarn.risk.alarms import Budget, set_alarm
from forewarn.risk.assembly import model_file
from forewarn.risk.cohort import Cohort
from forewarn.risk.default.learner import MAX_PATTERNS, Settings, fit_default
from forewarn.risk.guards import check_enough, check_not_given_away
from forewarn.risk.paper import Recipe, fit_paper
from forewarn.states.bands import Ranges, check_ranges
from forewarn.states.records import read_records


def fit(
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    stays: Source | None = None,
    positive: str | int | None = None,
    ignore: Collection[str] = (),
    trust: Collection[str] = (),
    preset: Literal["default", "paper"] = "default",
    max_patterns: int | None = None,
    lookback: Duration | None = None,
    ranges: Ranges | None = None,
    alarm_rate: float | None = None,
    sensitivity: float | None = None,
    silence: Duration | None = None,
    max_gap: Duration | None = None,
    min_support: float | None = None,
    max_size: int | None = None,
    delta: float | None = None,
    max_memory: float | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Model:
    """Learn an early warning from `labels`, or from `outcomes` within a `horizon`.

    `outcomes` is a table, or a rule such as "creatinine rises 0.3 within 48h". `max_patterns`
    (100) and `lookback` shape the default preset; `max_gap`, `min_support`, `max_size` and `delta`
    shape the paper's. The alarm meets `alarm_rate` or `sensitivity`. See docs/risk.md.
    """
    paper = given(min_support=min_support, max_size=max_size, delta=delta, max_memory=max_memory)
    _check_options(
        preset,
        default=given(max_patterns=max_patterns, lookback=lookback),
        paper=paper | given(max_gap=max_gap),
    )
    if not isinstance(seed, Integral) or seed < 0:
        raise ForewarnError(f"--seed must be a whole number from 0, not {seed!r}.")
    table = read_events(events, **reading)
    clock = table.clock
    budget = Budget(
        alarm_rate, sensitivity, None if silence is None else clock.duration(silence, "--silence")
    )
    target = Target(labels, outcomes, horizon, every, None if positive is None else str(positive))
    cohort, truth = training_cohort(table, target, stays, ignore, trust, reading)
    check_ranges(cohort.records, ranges or {})
    # Sums depend on how BLAS splits them among threads.
    with threadpool_limits(1, "blas"):
        if preset == "paper":
            search = Search(gap_for(max_gap, table, cohort.records, cohort.instances), **paper)
            learned = fit_paper(cohort, Recipe(search, ranges or {}), seed)
        else:
            memory = None if lookback is None else positive_duration(lookback, table, "--lookback")
            most = MAX_PATTERNS if max_patterns is None else max_patterns
            learned = fit_default(cohort, Settings(most, memory, ranges or {}, seed))
    alarm = None
    if learned.scorecard.patterns:
        ahead = in_ticks(truth.task.horizon) if truth.task else None
        held_out = cohort.take(learned.held_out)
        risks = learned.scorecard.risks(cohort.records, held_out.instances)
        alarm = set_alarm(held_out, learned.held_out_risks, risks, budget, ahead)
    further = {"preset": preset, "alarm": alarm, "task": truth.task, "stays": stays is not None}
    return Model(model_file(learned.scorecard, cohort, truth.classes, table, **further))


def training_cohort(
    events: Events,
    target: Target,
    stays: Source | None,
    ignore: Collection[str],
    trust: Collection[str],
    reading: ReadOptions,
) -> tuple[Cohort, Truth]:
    ignore, trust = ([names] if isinstance(names, str) else names for names in (ignore, trust))
    if unknown := {*ignore, *trust} - set(events.variables):
        raise ForewarnError(
            f"{events.source} has no variable {min(unknown)!r}. "
            f"It has {some_of(events.variables, 30)}."
        )
    periods = read_stays(stays, events, reading)
    truth = read_truth(target, events, periods, reading)
    records = with_stays(read_records(events), periods)
    channels = {key: rows for key, rows in records.channels.items() if key.variable not in ignore}
    cohort = Cohort(
        replace(records, channels=channels),
        truth.instances,
        truth.labels,
        events.clock,
        truth.onset,
    )
    check_enough(cohort)
    check_not_given_away(cohort, trust)
    return cohort, truth


def _check_options(preset: str, **by_preset: dict[str, Any]) -> None:
    if preset not in by_preset:
        raise ForewarnError(f"--preset is default or paper, not {preset!r}.")
    for other, options in by_preset.items():
        if options and other != preset:
            flag = min(options).replace("_", "-")
            raise ForewarnError(
                f"--{flag} belongs to --preset {other}. Choose that, or leave it out."
            )
