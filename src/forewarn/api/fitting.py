"""`fit`: from events and what is to be predicted, to a model."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

from forewarn.api.cohorts import Study
from forewarn.api.inputs import positive_duration
from forewarn.api.model import Model
from forewarn.api.sampling import MAX_EVENTS
from forewarn.api.targets import Target
from forewarn.api.training import Training, budget_of, constraints, train
from forewarn.base.clock import Duration
from forewarn.base.errors import ForewarnError
from forewarn.base.options import given
from forewarn.base.workers import Scheduler
from forewarn.events import ReadOptions, Source
from forewarn.events.shards import open_events
from forewarn.patterns.miner import Search
from forewarn.risk.chart.learner import ChartLearner
from forewarn.risk.chart.settings import ChartSettings
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.learner import Learned, Learner
from forewarn.risk.paper.learner import Recipe, fit_paper
from forewarn.states.bands import Ranges
from forewarn.states.scales import paper_gap


def fit(
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    stays: Source | None = None,
    positive: str | int | None = None,
    name: str | None = None,
    ignore: Collection[str] = (),
    trust: Collection[str] = (),
    preset: Literal["default", "paper"] = "default",
    max_rows: int | None = None,
    max_patterns: int | None = None,
    rising: Collection[str] = (),
    falling: Collection[str] = (),
    require: Collection[str] = (),
    include: Collection[str] = (),
    unmeasured_as_normal: bool = False,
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
    """Learn a points chart from `labels`, or from `outcomes` within a `horizon`.

    `outcomes` is a table, or a rule such as "creatinine rises 0.3 within 48h"; instances are then
    made `every` step of the `stays`. `positive` is the class whose risk to give, and `name` says in
    the chart's title what is predicted. Variables in `ignore` are left out, and those in `trust`
    are kept though they seem to give the label away. `ranges` maps a variable to its own cuts.

    The chart has at most `max_rows` (25) rows and `max_patterns` bands that score. Points never
    fall with a variable in `rising`, or rise with one in `falling`, and each variable in `require`
    gets a row. `include` may name "clock" and "habits", which are otherwise left out.
    `unmeasured_as_normal` gives a missing value 0 points, and rows older than `lookback` are not
    seen. `max_gap`, `min_support`, `max_size`, `delta` and `max_memory` shape the `preset` "paper".

    The alarm meets `alarm_rate` or `sensitivity`, and is not repeated within `silence`. Past
    `max_events`, it learns from a seeded sample of entities. See docs/risk.md.
    """
    chart = given(max_rows=max_rows, max_patterns=max_patterns)
    chart |= constraints(rising, falling, require, include, unmeasured_as_normal)
    search = given(min_support=min_support, max_size=max_size, delta=delta, max_memory=max_memory)
    _check_options(
        preset, default=chart | given(lookback=lookback), paper=search | given(max_gap=max_gap)
    )
    target = Target(labels, outcomes, horizon, every, None if positive is None else str(positive))
    with open_events(events, reading, scheduler) as shards:
        outline = shards.outline
        memory = None if lookback is None else positive_duration(lookback, outline, "--lookback")
        learner: Learner = ChartLearner(
            ChartSettings(**chart, lookback=memory, ranges=ranges or {}), seed
        )
        if preset == "paper":
            gap = None if max_gap is None else outline.clock.duration(max_gap, "--max-gap")
            learner = _PaperLearner(gap, search, ranges or {}, seed)
        study = Study.read(outline, target, stays, ignore, trust, reading)
        budget = budget_of(outline, alarm_rate, sensitivity, silence)
        fields = {"preset": preset, "name": name or _name_of(outcomes, study)}
        return train(Training(learner, study, budget, fields), shards, max_events, seed)


class _PaperLearner(NamedTuple):
    gap: int | None
    search: dict[str, Any]
    ranges: Ranges
    seed: int

    def learn(self, cohort: Cohort) -> Learned:
        gap = (
            paper_gap(cohort.records, cohort.instances, cohort.clock)
            if self.gap is None
            else self.gap
        )
        return fit_paper(cohort, Recipe(Search(gap, **self.search), self.ranges), self.seed)


def _name_of(outcomes: Source | None, study: Study) -> str | None:
    """A table of outcomes is often named for them, as deaths.csv is."""
    if not isinstance(outcomes, str | os.PathLike) or study.goal.table is None:
        return None
    stem = Path(outcomes).name.partition(".")[0].replace("_", " ")
    return stem if stem.replace(" ", "").isalpha() and "outcome" not in stem.lower() else None


def _check_options(preset: str, **by_preset: dict[str, Any]) -> None:
    if preset not in by_preset:
        raise ForewarnError(f"--preset is default or paper, not {preset!r}.")
    for other, options in by_preset.items():
        if options and other != preset:
            flag = min(options).replace("_", "-")
            raise ForewarnError(
                f"--{flag} belongs to --preset {other}. Choose that, or leave it out."
            )
