"""A model applied shard by shard, at the points that the caller asks for."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import call
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from forewarn.api.inputs import read_stays, step_of, with_stays
from forewarn.base.clock import Duration, in_ticks
from forewarn.base.errors import OptionError, counted
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source
from forewarn.events.shards import Sharded
from forewarn.risk.alarms import raise_alarms
from forewarn.risk.cautions import flags_at, longest_gap
from forewarn.risk.compatibility import Forms, channels_to_read, check_forms, forms_in
from forewarn.risk.labels.schedule import (
    VISIT,
    Periods,
    check_not_too_many,
    grid,
    observed,
    periods_of,
    stays_of,
    visits,
)
from forewarn.risk.plausibility import check_not_moved, entity_counts
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, instances_at, last_times
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY


class Inputs(NamedTuple):
    """New data, read as the model needs it."""

    events: Events
    records: Records
    stays: Periods | None


class Scorer(NamedTuple):
    """What a worker needs of a model."""

    file: ModelFile
    scorecard: Scorecard

    def require_stays(self, stays: Source | None) -> None:
        if stays is None and self.file.stays and ENTRY in self.scorecard.channels:
            raise OptionError("This model uses the time since a stay began. Give `stays=`.")

    def read_stays(
        self, stays: Source | None, events: Events, reading: ReadOptions
    ) -> pl.DataFrame | None:
        self.require_stays(stays)
        return read_stays(stays, events, reading)

    def inputs(self, events: Events, stays: pl.DataFrame | None) -> Inputs:
        periods = None if stays is None else stays_of(stays, events)
        records = read_records(events, channels_to_read(self.file, events))
        return Inputs(events, with_stays(records, periods if self.file.stays else None), periods)

    def alarms(self, events: Events, instances: Instances, risks: np.ndarray) -> np.ndarray:
        """An entity with no events raises none, however high the base risk."""
        if (alarm := self.file.alarm) is None:
            return np.zeros(len(risks), bool)
        raised = raise_alarms(instances, risks, alarm.threshold, in_ticks(alarm.silence))
        return raised & (instances.entity < len(events.entities))

    def risks(self, inputs: Inputs, points: pl.DataFrame) -> pl.DataFrame:
        """The points, in their order, with `risk`, `alarm`, `stale`, `points` and `doubtful`."""
        events = inputs.events
        instances, order = instances_at(events, points)
        matcher = self.scorecard.matcher(inputs.records)
        jobs: list[Callable[[], Any]] = [partial(flags_at, self.file, inputs.records, instances)]
        jobs += [
            partial(self.scorecard.totals_in_chunk, matcher, one)
            for one in matcher.chunks(instances)
        ]
        done = map(call, jobs) if len(jobs) == 2 else parallel_map(call, jobs, "Predicting")
        stale, doubtful = next(done)
        risks = self.scorecard.risks_of(totals := np.concatenate(list(done)))
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        alarms = self.alarms(events, instances, risks)

        def nulls(name: str, kind: type[pl.DataType]) -> pl.Series:
            return pl.Series(name, dtype=kind).clear(len(back))

        file, whole = self.file, totals[back].astype(np.int32)
        return points.hstack(
            [
                pl.Series("risk", risks[back]) if file.gives_risks else nulls("risk", pl.Float64),
                pl.Series("alarm", alarms[back]),
                pl.Series("stale", stale[back]),
                pl.Series("points", whole) if file.point else nulls("points", pl.Int32),
                pl.Series("doubtful", doubtful[back]),
            ]
        )

    def matches(self, inputs: Inputs, points: pl.DataFrame) -> pl.DataFrame:
        """The points, by entity and time, once for each `pattern` that holds there."""
        rows, numbers = map(np.concatenate, zip(*self.holding(inputs, points), strict=True))
        texts = [pattern.text for pattern in self.file.patterns]
        return points[rows].with_columns(
            pl.Series("pattern", texts, pl.Enum(texts)).gather(numbers)
        )

    def holding(
        self, inputs: Inputs, points: pl.DataFrame
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some matches at a time: the row of the point, and the number of the pattern."""
        instances, order = instances_at(inputs.events, points)
        matcher = self.scorecard.matcher(inputs.records)
        for holds in parallel_map(matcher.holds_in_chunk, matcher.chunks(instances), "Matching"):
            instance, number = np.nonzero(holds.T)
            yield order[instance], number
            order = order[holds.shape[1] :]


Job = Callable[[Scorer, Inputs, pl.DataFrame], pl.DataFrame]


class _Answer(NamedTuple):
    table: pl.DataFrame
    points: int
    forms: Forms
    entity_counts: np.ndarray
    unwatched: int  # entities without a point


def at_points(
    job: Job,
    scorer: Scorer,
    events: Sharded,
    points: pl.DataFrame | None,
    every: Duration | None,
    stays: pl.DataFrame | None,
) -> pl.DataFrame:
    """`job` at the points given, or on a grid, or at each entity's last time, shard after shard."""
    if points is not None and every is not None:
        raise OptionError("Give `at=` or `every=`, not both.")
    outline = events.outline
    step = None if every is None else step_of(every, outline)
    tables, counts, forms, unwatched, made = [], [], set(), 0, 0
    for answer in events.map(partial(_answer, job, scorer, step), "Predicting", points, stays):
        tables.append(answer.table)
        counts.append(answer.entity_counts)
        forms |= answer.forms
        unwatched += answer.unwatched
        made += answer.points
        if step:
            check_not_too_many(made)
    check_forms(scorer.file, outline, forms)
    check_not_moved(scorer.file, outline.source, np.sum(counts, axis=0))
    if unwatched:
        why = "no timed event" if stays is None else "no stay"
        log.warning(f"No points for {counted(unwatched, 'entity', 'entities')} with {why}.")
    table = pl.concat(tables)
    return table.clone().replace_column(
        table.get_column_index("time"), outline.restore(table["time"])
    )


def by_entity(table: pl.DataFrame) -> pl.DataFrame:
    return table if table["entity"].is_sorted() else table.sort("entity", maintain_order=True)


def _answer(
    job: Job,
    scorer: Scorer,
    step: int | Literal["visit"] | None,
    events: Events,
    points: pl.DataFrame | None,
    stays: pl.DataFrame | None,
) -> _Answer:
    inputs, unwatched = scorer.inputs(events, stays), 0
    if step is not None:
        periods = inputs.stays or periods_of(events)
        unwatched = len(events.entities) - len(np.unique(periods.entity[periods.recorded]))
        if step == VISIT:
            period, time = visits(periods, events)
        else:
            silence = 10 * max(longest_gap(scorer.file), step)
            periods = observed(periods, events, silence, lone_rows=True)
            period, time = grid(periods, step)
        points = pl.DataFrame({"entity": periods.names.gather(period), "time": time})
    elif points is None:
        points = last_times(events)
    table = job(scorer, inputs, points)
    forms, counts = (
        forms_in(scorer.file, inputs.records),
        entity_counts(scorer.file, inputs.records),
    )
    return _Answer(table, points.height, forms, counts, unwatched)
