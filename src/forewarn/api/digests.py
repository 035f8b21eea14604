"""What labelling needs of the events, gathered shard by shard."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.api.targets import Labelling
from forewarn.base.clock import FOREVER, in_ticks
from forewarn.events import Events, known_at
from forewarn.events.read import stacked
from forewarn.events.shards import Sharded
from forewarn.risk.labels.grammar import conditions_of
from forewarn.risk.labels.rules import Readings, RuleCourse
from forewarn.risk.labels.schedule import VISIT, record_lengths
from forewarn.risk.stored import Condition
from forewarn.states.instances import Instances

_KEPT = ("entity", "time", "variable", "value", "text", "end", "available", "offset")
_NONE = Instances(np.empty(0, np.int32), np.empty(0, np.int64))


class Findings(NamedTuple):
    """What it takes every row to know."""

    lengths: pl.Series  # of the records, where instances are made at regular steps
    met: Instances  # the rule of the outcome
    first_looks: Instances  # as `Readings` gives them
    where: RuleCourse | None  # with only the steps at which it changes
    held: set[tuple[Condition, bool]]  # parts that ever hold, and whether with hindsight


def findings_in(labelling: Labelling, events: Events) -> Findings:
    task, held = labelling.task, set()
    met, looks, where = _NONE, _NONE, None
    for rule, hindsight in ((task and task.rule, True), (labelling.where, False)):
        if not rule:
            continue
        readings = Readings(rule, events, hindsight=hindsight)
        parts = (part for part in conditions_of(rule) if readings.course(part).steps["holds"].any())
        held |= {(part, hindsight) for part in parts}
        if hindsight:
            met, looks = readings.course().met, readings.first_looks() or _NONE
        else:
            where = _changes_of(readings.course())
    has_steps = task and task.every != VISIT
    return Findings(record_lengths(events) if has_steps else pl.Series(), met, looks, where, held)


def thinned(shards: Sharded) -> Events:
    """All the entities, with their fixed facts and the rows at both ends of their records."""
    if whole := shards.in_memory:
        return whole
    return _events(shards, list(shards.map(partial(_thinned, FOREVER), "Reading")))


def digested(shards: Sharded, labelling: Labelling) -> tuple[Events, Findings]:
    """`thinned`, with the further rows that show when instances are due, and the findings."""
    if whole := shards.in_memory:
        return whole, findings_in(labelling, whole)
    work = partial(_digest, labelling._replace(table=None, censored=None))
    rows, parts, names = [], [], shards.outline.entities
    for few, findings, entities in shards.map(work, "Labelling"):
        rows.append(few)
        parts.append(_recoded(findings, names.search_sorted(entities).to_numpy().astype(np.int32)))
    lengths, met, looks, courses, held = zip(*parts, strict=True)
    met, looks = (Instances(*map(np.concatenate, zip(*each, strict=True))) for each in (met, looks))
    where = courses[0] and courses[0]._replace(steps=pl.concat(each.steps for each in courses))
    return _events(shards, rows), Findings(
        pl.concat(lengths), met, looks, where, set().union(*held)
    )


def _events(shards: Sharded, rows: list[pl.DataFrame]) -> Events:
    outline = shards.outline
    shared = outline.clock, outline.source, outline.reading, outline.skipped, outline.known_until
    return Events(stacked(rows), *shared)


def _digest(labelling: Labelling, events: Events) -> tuple[pl.DataFrame, Findings, pl.Series]:
    span = FOREVER
    if task := labelling.task:
        span = 1 if task.every == VISIT else max(in_ticks(task.horizon), in_ticks(task.every))
    return _thinned(span, events), findings_in(labelling, events), events.entities


def _thinned(span: int, events: Events) -> pl.DataFrame:
    """Also the first and last moment of each `span` of time, so that every longer gap stays."""

    def is_extreme(cells: pl.Expr, *groups: pl.Expr) -> pl.Expr:
        least, most = (end.over("entity", *groups) for end in (cells.min(), cells.max()))
        return (cells == least) | (cells == most)

    rows = events.rows[[name for name in _KEPT if name in events.rows]]
    time, known = pl.col("time"), known_at(rows)
    ends = [is_extreme(pl.col(name)) for name in ("time", "end") if name in rows]
    marks = rows.filter(time.is_not_null()).filter(is_extreme(known, known // span))
    marks = marks.filter(pl.struct("entity", known=known).is_first_distinct())
    return pl.concat([rows.filter(pl.any_horizontal(time.is_null(), *ends)), marks], rechunk=True)


def _changes_of(course: RuleCourse) -> RuleCourse:
    entity, holds = pl.col("entity"), pl.col("holds")
    changes = entity.ne_missing(entity.shift()) | holds.ne_missing(holds.shift())
    return course._replace(steps=course.steps.filter(changes))


def _recoded(findings: Findings, codes: np.ndarray) -> Findings:
    """From a shard's codes for its entities to those of the whole."""
    met, looks = (
        Instances(codes[at.entity], at.now) for at in (findings.met, findings.first_looks)
    )
    if where := findings.where:
        where = where._replace(
            steps=where.steps.with_columns(entity=codes[where.steps["entity"].to_numpy()])
        )
    return findings._replace(met=met, first_looks=looks, where=where)
