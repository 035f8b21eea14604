"""A fitted model, as users hold it."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, cast

import numpy as np
import polars as pl

from forewarn.api.explanation import Subject, course_of, explanation
from forewarn.api.inputs import points_table, read_stays, with_stays
from forewarn.base.clock import Duration, in_ticks
from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.parallel import parallel_map
from forewarn.events import Events, ReadOptions, Source, parse_time, read_events, read_times
from forewarn.events.standards.meds import meds_predictions
from forewarn.report.course import Course
from forewarn.risk.alarms import raise_alarms
from forewarn.risk.familiar import newest_row_ages
from forewarn.risk.fitness import check_clock, check_forms, check_variables
from forewarn.risk.schedule import Periods
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile, WeightedPattern
from forewarn.risk.summary import model_words
from forewarn.states.instances import Instances, instances_at, last_times
from forewarn.states.records import Records, read_records
from forewarn.states.tracks import ENTRY

if TYPE_CHECKING:
    from forewarn.risk.evaluation import Evaluation


class Inputs(NamedTuple):
    """New data, read as the model needs it."""

    events: Events
    records: Records
    stays: Periods | None


class Model:
    """An early warning: an intercept, and a weight for each of some readable patterns."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file

    @property
    def patterns(self) -> list[WeightedPattern]:
        """Each has a `text`, a `weight`, and its `counts` by class in the training data."""
        return self.file.patterns

    @property
    def intercept(self) -> float:
        return self.file.intercept

    @cached_property
    def scorecard(self) -> Scorecard:
        return self.file.scorecard()

    def __repr__(self) -> str:
        return model_words(self.file)

    def save(self, path: str | os.PathLike[str]) -> None:
        self.file.save(path)

    def predict(
        self,
        events: Source,
        at: Source | None = None,
        *,
        every: Duration | None = None,
        stays: Source | None = None,
        **reading: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """`entity, time, risk, alarm, stale` at the points `at`, in their order.

        With `every`, at regular steps; with neither, at each entity's last time. `stale` marks a
        risk that rests on no fresh data.
        """
        table, records, periods = self.read(events, stays, reading)
        points = points_table(table, at, every, periods, reading)
        instances, order = instances_at(table, points)
        risks = self.scorecard.risks(records, instances)
        stale = newest_row_ages(table, instances) > in_ticks(self.file.fresh_for)
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return points.select(
            "entity", table.restore(points["time"]), risk=risks[back],
            alarm=self.alarms(table, instances, risks)[back], stale=stale[back],
        )  # fmt: skip

    def predict_meds(
        self,
        events: Source,
        at: Source | None = None,
        *,
        every: Duration | None = None,
        stays: Source | None = None,
        **reading: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """`predict` in the schema that MEDS evaluation takes, with any labels that `at` has."""
        table = read_events(events, **cast(ReadOptions, {**self.file.reading, **reading}))
        risks = self.predict(table, at, every=every, stays=stays, **reading)
        if at is not None:
            points = read_times(at, table, "points", ["label"], **reading)
            risks = risks.hstack(points.drop("entity", "time"))
        return meds_predictions(risks)

    def alarms(self, events: Events, instances: Instances, risks: np.ndarray) -> np.ndarray:
        """An entity with no events raises none, however high the base risk."""
        if (alarm := self.file.alarm) is None:
            return np.zeros(len(risks), bool)
        raised = raise_alarms(instances, risks, alarm.threshold, in_ticks(alarm.silence))
        return raised & (instances.entity < len(events.entities))

    def matches(
        self,
        events: Source,
        at: Source | None = None,
        *,
        every: Duration | None = None,
        stays: Source | None = None,
        **reading: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """`entity, time, pattern`: a row for each pattern that holds at `predict`'s points."""
        table, records, periods = self.read(events, stays, reading)
        points = points_table(table, at, every, periods, reading)
        instances, order = instances_at(table, points)
        matcher, rows, numbers = self.scorecard.matcher(records), [], []
        for holds in parallel_map(matcher.holds_in_shard, matcher.shards(instances), "Matching"):
            instance, number = np.nonzero(holds.T)
            rows.append(order[instance])
            numbers.append(number)
            order = order[holds.shape[1] :]
        texts = [pattern.text for pattern in self.patterns]
        points = points.select("entity", table.restore(points["time"]))
        fired = pl.Series("pattern", texts, pl.Enum(texts)).gather(np.concatenate(numbers))
        return points[np.concatenate(rows)].with_columns(fired)

    def explain(
        self,
        events: Source,
        entity: str | int,
        at: Any = None,
        *,
        stays: Source | None = None,
        **reading: Unpack[ReadOptions],
    ) -> dict[str, Any]:
        """The risk at one time, by default the entity's last, and each pattern that holds with its
        weight and the readings that matched."""
        return self._explained(self._subject(events, entity, at, stays, reading))

    def course(
        self,
        events: Source,
        entity: str | int,
        at: Any = None,
        *,
        stays: Source | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Course:
        """An entity's risk and matches over the time up to `at`, ready to be drawn."""
        subject = self._subject(events, entity, at, stays, reading)
        return course_of(self.file, self.scorecard, subject, self._explained(subject))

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
        """Write an HTML page: the scorecard, with an entity's course and an evaluation if given."""
        from forewarn.report.risk import write_risk_report

        if (events is None) != (entity is None):
            raise ForewarnError("To show an entity in a report, give both the events and its name.")
        course = None
        if events is not None and entity is not None:
            course = self.course(events, entity, at, stays=stays, **reading)
        write_risk_report(path, self.file, evaluation, course)

    def _repr_html_(self) -> str:
        from forewarn.report.risk import scorecard_html

        return scorecard_html(self.file)

    def _explained(self, subject: Subject) -> dict[str, Any]:
        return explanation(self.file, self.scorecard, subject)

    def _subject(
        self, events: Source, entity: str | int, at: Any, stays: Source | None, reading: ReadOptions
    ) -> Subject:
        table, name = self._read_events(events, reading), str(entity)
        if name not in table.entities:
            raise ForewarnError(
                f"{table.source} has no entity {name!r}. It has {some_of(table.entities, 5)}."
            )
        periods, own = self._read_stays(stays, table, reading), table.of([name])
        records = read_records(own, {*self.scorecard.channels, ENTRY})
        if periods is not None and self.file.stays:
            starts = periods.start[(periods.names == name).to_numpy()]
            records = records.entered_at(np.zeros(len(starts)), starts)
        if at is None:
            now = last_times(table).filter(entity=name)["time"].sum()
        else:
            now = parse_time(at, table, "--at")
        return Subject(
            name, own, records, Instances(np.zeros(1, np.int32), np.array([now], np.int64))
        )

    def read(self, events: Source, stays: Source | None, reading: ReadOptions) -> Inputs:
        table = self._read_events(events, reading)
        periods = self._read_stays(stays, table, reading)
        records = read_records(table, self.scorecard.channels)
        check_forms(self.file, table, records)
        return Inputs(table, with_stays(records, periods if self.file.stays else None), periods)

    def _read_stays(
        self, stays: Source | None, events: Events, reading: ReadOptions
    ) -> Periods | None:
        if stays is None and self.file.stays and ENTRY in self.scorecard.channels:
            raise ForewarnError("This model uses the time since a stay began. Give --stays.")
        return read_stays(stays, events, reading)

    def _read_events(self, source: Source, reading: ReadOptions) -> Events:
        events = read_events(source, **cast(ReadOptions, {**self.file.reading, **reading}))
        check_clock(self.file, events)
        check_variables(self.file, events)
        return events


def load(path: str | os.PathLike[str]) -> Model:
    """A model that `Model.save` or `forewarn fit` wrote."""
    return Model(ModelFile.load(path))
