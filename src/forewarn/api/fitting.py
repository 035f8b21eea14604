"""`fit`: from events and what is to be predicted, to a model."""

from typing import Literal, Unpack

from forewarn.api.cohorts import Target, Truth, read_truth
from forewarn.api.inputs import read_stays, with_stays
from forewarn.api.mining import DELTA, MAX_SIZE, MIN_SUPPORT, gap_for
from forewarn.api.model import Model
from forewarn.base.clock import Duration, in_ticks
from forewarn.events import Events, ReadOptions, Source, read_events
from forewarn.patterns.miner import MAX_MEMORY, Search
from forewarn.risk.alarms import Budget, set_alarm
from forewarn.risk.assembly import model_file
from forewarn.risk.cohort import Cohort
from forewarn.risk.guards import check_enough, check_not_given_away
from forewarn.risk.paper import fit_paper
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
    max_memory: float = MAX_MEMORY,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Model:
    """Learn an early warning from `labels`, or from `outcomes` within a `horizon`.

    `outcomes` is a table, or a rule such as "creatinine rises 0.3 within 48h". `max_patterns`
    (100) and `lookback` shape the default preset; `max_gap`, `min_support`, `max_size` and `delta`
    shape the paper's. The alarm meets `alarm_rate` or `sensitivity`. See docs/risk.md.
    """
    table = read_events(events, **reading)
    clock = table.clock
    budget = Budget(
        alarm_rate, sensitivity, None if silence is None else clock.duration(silence, "--silence")
    )
    cohort, truth = training_cohort(table, Target(labels, outcomes, horizon, every), stays, reading)
    check_ranges(cohort.records, ranges or {})
    search = Search(
        gap_for(max_gap, table, cohort.records, cohort.instances),
        MIN_SUPPORT if min_support is None else min_support,
        MAX_SIZE if max_size is None else max_size,
        DELTA if delta is None else delta,
        max_memory,
    )
    learned = fit_paper(cohort, search, ranges or {}, seed)
    alarm = None
    if learned.scorecard.patterns:
        ahead = in_ticks(truth.task.horizon) if truth.task else None
        alarm = set_alarm(cohort.take(learned.held_out), learned.held_out_risks, budget, ahead)
    further = {"preset": preset, "alarm": alarm, "task": truth.task, "stays": stays is not None}
    return Model(model_file(learned.scorecard, cohort, truth.classes, table, **further))


def training_cohort(
    events: Events, target: Target, stays: Source | None, reading: ReadOptions
) -> tuple[Cohort, Truth]:
    periods = read_stays(stays, events, reading)
    truth = read_truth(target, events, periods, reading)
    records = with_stays(read_records(events), periods)
    cohort = Cohort(records, truth.instances, truth.labels, events.clock)
    check_enough(cohort)
    check_not_given_away(cohort)
    return cohort, truth
