"""`fit`: from events and what is to be predicted, to a model."""

from collections.abc import Collection
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple, Unpack

from threadpoolctl import threadpool_limits

from forewarn.api.cohorts import Study
from forewarn.api.inputs import positive_duration
from forewarn.api.mining import gap_for
from forewarn.api.model import Model
from forewarn.api.sampling import MAX_EVENTS, Sample, sample_of
from forewarn.api.targets import Target
from forewarn.base.clock import Duration, in_ticks
from forewarn.base.errors import ForewarnError
from forewarn.base.options import given
from forewarn.base.workers import Scheduler
from forewarn.events import Events, ReadOptions, Source
from forewarn.events.shards import open_events
from forewarn.patterns.miner import Search
from forewarn.risk.alarms import Budget, set_alarm
from forewarn.risk.assembly import model_file
from forewarn.risk.cohort import Cohort
from forewarn.risk.default.learner import MAX_PATTERNS, Settings, fit_default
from forewarn.risk.paper import Recipe, fit_paper
from forewarn.risk.scorecard import Learned
from forewarn.risk.stored import ModelFile
from forewarn.states.bands import Ranges, check_ranges


class _Method(NamedTuple):
    preset: str
    settings: Settings
    max_gap: Duration | None
    search: dict[str, Any]  # the paper's other options
    budget: Budget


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
    max_events: int = MAX_EVENTS,
    seed: int = 0,
    scheduler: Scheduler = None,
    **reading: Unpack[ReadOptions],
) -> Model:
    """Learn an early warning from `labels`, or from `outcomes` within a `horizon`.

    `outcomes` is a table, or a rule such as "creatinine rises 0.3 within 48h"; instances are then
    made `every` step of the `stays`. `positive` is the class whose risk to give. Variables in
    `ignore` are left out, and those in `trust` are kept though they seem to give the label away.
    `ranges` maps a variable to two or four cuts of its own.

    `max_patterns` (100) and `lookback` shape the default `preset`; `max_gap`, `min_support`,
    `max_size`, `delta` and `max_memory` shape "paper". The alarm meets `alarm_rate` or
    `sensitivity`, and is not repeated within `silence`. Past `max_events`, it learns from a seeded
    sample of entities. See docs/risk.md.
    """
    paper = given(min_support=min_support, max_size=max_size, delta=delta, max_memory=max_memory)
    _check_options(
        preset,
        default=given(max_patterns=max_patterns, lookback=lookback),
        paper=paper | given(max_gap=max_gap),
    )
    for flag, number, least in [("--seed", seed, 0), ("--max-events", max_events, 1)]:
        if not isinstance(number, Integral) or number < least:
            raise ForewarnError(f"{flag} must be a whole number from {least}, not {number!r}.")
    target = Target(labels, outcomes, horizon, every, None if positive is None else str(positive))
    with open_events(events, reading, scheduler) as shards:
        outline = shards.outline
        memory = None if lookback is None else positive_duration(lookback, outline, "--lookback")
        quiet = None if silence is None else outline.clock.duration(silence, "--silence")
        most = MAX_PATTERNS if max_patterns is None else max_patterns
        settings = Settings(most, memory, ranges or {}, seed)
        method = _Method(preset, settings, max_gap, paper, Budget(alarm_rate, sensitivity, quiet))
        study = Study.read(outline, target, stays, ignore, trust, reading)
        if sample := sample_of(shards, study, max_events, seed):
            shards, study = shards.of(sample.entities), study.of(sample.entities)
        return Model(shards.fold(partial(_learn, study, method, sample), "Learning"))


def _learn(study: Study, method: _Method, sample: Sample | None, events: Events) -> ModelFile:
    (everyone, names), task = study.cohort(events), study.goal.task
    if sample is None:
        cohort = study.check(everyone)
        learned = _patterns(method, cohort, events)
    else:
        fair = sample.is_fair(names)
        cohort, used = study.check(everyone.take(fair), sampled=True), fair | everyone.labels
        learned = sample.unboosted(_patterns(method, everyone.take(used), events), fair[used])
    alarm = None
    if learned.scorecard.patterns:
        ahead = in_ticks(task.horizon) if task else None
        held_out = cohort.take(learned.held_out)
        risks = learned.scorecard.risks(cohort.records, held_out.instances)
        alarm = set_alarm(held_out, learned.held_out_risks, risks, method.budget, ahead)
    return model_file(
        learned.scorecard, cohort, study.goal.classes, events,
        preset=method.preset, alarm=alarm, task=task, stays=study.stays is not None,
    )  # fmt: skip


def _patterns(method: _Method, cohort: Cohort, events: Events) -> Learned:
    settings = method.settings
    check_ranges(cohort.records, settings.ranges)
    # Sums depend on how BLAS splits them among threads.
    with threadpool_limits(1, "blas"):
        if method.preset == "default":
            return fit_default(cohort, settings)
        gap = gap_for(method.max_gap, events, cohort.records, cohort.instances)
        recipe = Recipe(Search(gap, **method.search), settings.ranges)
        return fit_paper(cohort, recipe, settings.seed)


def _check_options(preset: str, **by_preset: dict[str, Any]) -> None:
    if preset not in by_preset:
        raise ForewarnError(f"--preset is default or paper, not {preset!r}.")
    for other, options in by_preset.items():
        if options and other != preset:
            flag = min(options).replace("_", "-")
            raise ForewarnError(
                f"--{flag} belongs to --preset {other}. Choose that, or leave it out."
            )
