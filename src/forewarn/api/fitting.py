"""`fit`: from events and what is to be predicted, to a model."""

import os
from pathlib import Path
from typing import Unpack

from forewarn.api.cohorts import Study
from forewarn.api.inputs import positive_duration
from forewarn.api.model import Model
from forewarn.api.options import (
    ChartOptions,
    FitOptions,
    SearchOptions,
    changed,
    for_reading,
    with_options,
)
from forewarn.api.training import Training, budget_of, keeping_warnings, train
from forewarn.base.errors import OptionError
from forewarn.events import Events, ReadOptions, Source, is_url
from forewarn.events.shards import open_events
from forewarn.patterns.miner import Search
from forewarn.risk.chart.learner import ChartLearner
from forewarn.risk.chart.settings import ChartSettings
from forewarn.risk.learner import Learner
from forewarn.risk.paper.learner import PaperLearner


class _FitKeywords(FitOptions, ReadOptions):
    pass


@keeping_warnings
@with_options()
def fit(events: Source, labels: Source | None = None, **options: Unpack[_FitKeywords]) -> Model:
    """Learn a points chart from `labels`, or from `outcomes` within a `horizon`.

    `outcomes` is a table, or a rule such as "creatinine rises 0.3 within 48h"; instances are then
    made `every` step of the `stays`. `positive` is the class whose risk to give, and `name` says in
    the chart's title what is predicted. Variables in `ignore` are left out, and those in `trust`
    are kept though they seem to give the label away. `ranges` maps a variable to its cuts.

    The chart has at most `max_rows` (25) rows and `max_patterns` bands that score. Points never
    fall with a variable in `rising`, or rise with one in `falling`, and each variable in `require`
    gets a row. `include` may name "clock" and "habits", which are otherwise left out.
    `unmeasured_as_normal` gives a missing value 0 points, and rows older than `lookback` are not
    seen. `max_gap`, `min_support`, `max_size`, `delta` and `max_memory` shape the `preset` "paper".

    The alarm meets `alarm_rate` or `sensitivity`, and is not repeated within `silence`. Past
    `max_events`, it learns from a seeded sample of entities. See docs/risk.md.
    """
    _check_preset(options)
    with open_events(events, for_reading(options), options["scheduler"]) as shards:
        outline, preset = shards.outline, options["preset"]
        learner = (_paper_learner if preset == "paper" else _chart_learner)(options, outline)
        study = Study.read(outline, labels, options)
        fields = {"preset": preset, "name": options["name"] or _name_of(options["outcomes"], study)}
        training = Training(learner, study, budget_of(options, outline), fields)
        return train(training, shards, options["max_events"], options["seed"])


def _chart_learner(options: FitOptions, events: Events) -> Learner:
    settings = changed(options, ChartOptions)
    include = ",".join(settings.get("include", ())).replace(",", " ").split()
    if "lookback" in settings:
        settings["lookback"] = positive_duration(settings["lookback"], events, "`lookback=`")
    settings |= {"include": include, "ranges": options["ranges"] or {}}
    return ChartLearner(ChartSettings(**settings), options["seed"])


def _paper_learner(options: FitOptions, events: Events) -> Learner:
    search = changed(options, SearchOptions)
    gap = search.pop("max_gap", None)
    ticks = 0 if gap is None else events.clock.duration(gap, "`max_gap=`")
    ranges, seed = options["ranges"] or {}, options["seed"]
    return PaperLearner(Search(ticks, **search), ranges, seed, gap_from_data=gap is None)


def _name_of(outcomes: Source | None, study: Study) -> str | None:
    """A table of outcomes is often named for them, as deaths.csv is."""
    if not isinstance(outcomes, str | os.PathLike) or study.labelling.table is None:
        return None
    if is_url(outcomes):  # a database's name is not the outcome's
        return None
    stem = Path(outcomes).name.partition(".")[0].replace("_", " ")
    return stem if stem.replace(" ", "").isalpha() and "outcome" not in stem.lower() else None


def _check_preset(options: FitOptions) -> None:
    groups, preset = {"default": ChartOptions, "paper": SearchOptions}, options["preset"]
    if preset not in groups:
        raise OptionError(f"`preset=` is default or paper, not {preset!r}.")
    for other, group in groups.items():
        if other != preset and (misplaced := changed(options, group)):
            raise OptionError(
                f'`{min(misplaced)}=` belongs to `preset="{other}"`. Choose that, or leave it out.'
            )
