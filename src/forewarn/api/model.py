"""A fitted model, as users hold it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import polars as pl

from forewarn.api.explanation import Explainer, Subject
from forewarn.api.frames import ROW_OF_AT, in_callers_frames
from forewarn.api.inputs import read_beside
from forewarn.api.options import PredictOptions, for_reading, with_options
from forewarn.api.predicting import Inputs, Job, Scorer, at_points, by_entity
from forewarn.base.clock import Clock
from forewarn.base.errors import OptionError, some_of
from forewarn.base.progress import warnings_given
from forewarn.base.workers import Scheduler
from forewarn.events import Events, ReadOptions, Source, parse_time, read_events
from forewarn.events.shards import Sharded, open_events
from forewarn.events.standards.meds import meds_predictions
from forewarn.report.chart import Chart
from forewarn.report.explanation import Explanation
from forewarn.risk.compatibility import (
    check_clock,
    check_readings,
    check_variables,
)
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile, WeightedPattern
from forewarn.risk.written import WrittenChart
from forewarn.states.instances import Instances, last_times

if TYPE_CHECKING:
    from forewarn.report.evaluation import Evaluation


class _PredictKeywords(PredictOptions, ReadOptions):
    pass


class Model:
    """A points chart, stored as an intercept and a weighted pattern for each band that scores."""

    def __init__(self, file: ModelFile, written: WrittenChart | None = None) -> None:
        self.file, self._written = file, written
        self.warnings: list[str] = []  # that were given while it was fitted, for its report

    def on(self, clock: Clock) -> "Model":
        """For data with this clock. Only a written chart, which has none of its own, adapts."""
        if self._written is None or clock == self.file.time:
            return self
        return Model(self._written.file(clock), self._written)

    @property
    def patterns(self) -> list[WeightedPattern]:
        """Each has a `text`, a `weight`, and its `counts` by class in the training data."""
        return self.file.patterns

    @property
    def intercept(self) -> float:
        """The log-odds of the risk where no pattern holds."""
        return self.file.intercept

    @cached_property
    def scorecard(self) -> Scorecard:
        return self.file.scorecard()

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.file, self.scorecard)

    def __repr__(self) -> str:
        from forewarn.report.text import chart_text

        return chart_text(Chart(self.file))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads."""
        self.file.save(path)

    @in_callers_frames
    @with_options()
    def predict(
        self, events: Source, at: Source | None = None, **options: Unpack[_PredictKeywords]
    ) -> pl.DataFrame:
        """`entity, time, risk, alarm, stale, points, doubtful` at the points `at`, in their order.

        With `every`, at regular steps; with neither, at each entity's last time. `stale` marks a
        risk that rests on no fresh data, and `doubtful` one that rests on an implausible value,
        unit or date; `explain` says why. `stays` keep the steps to the time at risk, and
        a model that uses the time since a stay began needs them.
        """
        return self._at_points(Scorer.risks, events, at, options)

    @in_callers_frames
    @with_options()
    def predict_meds(
        self, events: Source, at: Source | None = None, **options: Unpack[_PredictKeywords]
    ) -> pl.DataFrame:
        """`predict` in the schema that MEDS evaluation takes, with any labels that `at` has."""
        return meds_predictions(self._at_points(Scorer.risks, events, at, options, ("label",)))

    @in_callers_frames
    @with_options()
    def matches(
        self, events: Source, at: Source | None = None, **options: Unpack[_PredictKeywords]
    ) -> pl.DataFrame:
        """`entity, time, pattern`: a row for each pattern that holds at `predict`'s points."""
        return self._at_points(Scorer.matches, events, at, options)

    def explain(
        self,
        events: Source,
        entity: str | int,
        at: Any = None,
        *,
        stays: Source | None = None,
        report: str | os.PathLike[str] | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Explanation:
        """Why `entity` has its risk `at` one time, by default its last.

        The result is a dictionary that prints as the chart with this entity's cells marked. It
        holds `entity`, `time`, `risk`, `points`, `intercept`, and `stale` and `doubtful` with their
        `warnings`. Each of the `rows` has its `text`, `band`, `points`, `because` in words, and
        `readings`. Each of the `patterns` that hold, the heaviest first, has its `text`, `weight`,
        `because`, `intervals` and `readings`. `previous` is the score before the newest readings,
        with the rows that have `moved` since. See docs/chart.md.
        """
        with warnings_given() as warnings:
            subject = self._subject(events, entity, at, stays, reading)
        why = self.on(subject.events.clock)._explainer.explain(
            subject, over_time=report is not None
        )
        if report is not None:
            from forewarn.report.risk import write_risk_report

            write_risk_report(report, why.chart, None, why, warnings)
        return why

    def report(
        self,
        path: str | os.PathLike[str],
        events: Source | None = None,
        entity: str | int | None = None,
        at: Any = None,
        *,
        evaluation: "Evaluation | None" = None,
        stays: Source | None = None,
        **reading: Unpack[ReadOptions],
    ) -> None:
        """Write the chart as an HTML page.

        `events` and `entity` add that entity's explanation and timeline up to `at`. `evaluation`
        adds the metrics and plots of a result of `evaluate`.
        """
        from forewarn.report.risk import write_risk_report

        if (events is None) != (entity is None):
            raise OptionError("To show an entity in a report, give both the events and its name.")
        why = None
        with warnings_given() as warnings:
            if events is not None and entity is not None:
                subject = self._subject(events, entity, at, stays, reading)
                why = self.on(subject.events.clock)._explainer.explain(subject, over_time=True)
        warnings = self.warnings * (evaluation is None) + warnings
        evaluation = getattr(evaluation, "__wrapped__", evaluation)  # in Polars, if a `PandasView`
        write_risk_report(path, why.chart if why else Chart(self.file), evaluation, why, warnings)

    def _repr_html_(self) -> str:
        from forewarn.report.risk import notebook_html

        return notebook_html(chart=Chart(self.file))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.file, self.scorecard)

    def _at_points(
        self, job: Job, events: Source, at: Source | None, options: PredictOptions,
        columns: tuple[str, ...] = (),
    ) -> pl.DataFrame:  # fmt: skip
        every, reading = options["every"], for_reading(options)
        with self.opened(events, reading, options["scheduler"]) as shards:
            scorer = self.on(shards.outline.clock).scorer
            periods = scorer.read_stays(options["stays"], shards.outline, reading)
            if at is None:
                return by_entity(at_points(job, scorer, shards, None, every, periods))
            points = read_beside(at, shards.outline, "points", reading, columns)
            table = at_points(job, scorer, shards, points.with_row_index(ROW_OF_AT), every, periods)
        return table.sort(ROW_OF_AT) if job is Scorer.risks else by_entity(table)

    def _subject(
        self, events: Source, entity: str | int, at: Any, stays: Source | None, reading: ReadOptions
    ) -> Subject:
        name = str(entity)
        with self.opened(events, reading) as shards:
            outline = shards.outline
            if name not in outline.entities:
                raise OptionError(
                    f"{outline.source} has no entity {name!r}. "
                    f"It has {some_of(outline.entities, 5)}."
                )
            periods = self.scorer.read_stays(stays, outline, reading)
            alone = shards.of(pl.Series([name])).load()
        its_stays = None if periods is None else periods.filter(entity=name)
        records = self.scorer.inputs(alone, its_stays).records
        check_readings(self.file, alone, records)
        now = last_times(alone)["time"].sum() if at is None else parse_time(at, outline, "`at=`")
        return Subject(
            name, alone, records, Instances(np.zeros(1, np.int32), np.array([now], np.int64))
        )

    @contextmanager
    def opened(
        self, events: Source, reading: ReadOptions, scheduler: Scheduler = None
    ) -> Iterator[Sharded]:
        """New events as shards, read as the training data was and found fit for this model."""
        with open_events(events, self._as_in_training(reading), scheduler) as shards:
            self._check(shards.outline)
            yield shards

    def read(self, events: Source, stays: Source | None, reading: ReadOptions) -> Inputs:
        """New events all at once."""
        table = read_events(events, **self._as_in_training(reading))
        self._check(table)
        inputs = self.scorer.inputs(table, self.scorer.read_stays(stays, table, reading))
        check_readings(self.file, table, inputs.records)
        return inputs

    def _as_in_training(self, reading: ReadOptions) -> ReadOptions:
        return cast(ReadOptions, {**self.file.reading, **reading})

    def _check(self, events: Events) -> None:
        check_clock(self.on(events.clock).file, events)
        check_variables(self.file, events)


def load(path: str | os.PathLike[str]) -> Model:
    """A model that `Model.save` or `forewarn fit` wrote, or a written chart in a .toml file."""
    if Path(path).suffix.lower() == ".toml":
        written = WrittenChart.load(path)
        return Model(written.file(Clock("timestamp")), written)
    return Model(ModelFile.load(path))
