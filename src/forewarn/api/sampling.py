"""The entities that a model learns from, where all of them would be too many.

A fair sample of a rare outcome holds few cases, so further ones join it. Only their positive
instances are used: an instance's chance of being drawn then depends on its label alone, which
moves the log-odds by a known amount and nothing else.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.api.cohorts import Study
from forewarn.base.errors import DataError, counted
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.events.shards import Sharded
from forewarn.risk.labels.rules import Readings
from forewarn.risk.learner import Learned
from forewarn.risk.stored import FlowStep, Rule

_ENOUGH_CASES, _CASES_SHARE = 3000, 1 / 3  # and the most of the events that they may take


class Sample(NamedTuple):
    fair: pl.Series
    cases: pl.Series  # further ones
    oversampling: float  # how much likelier a positive instance is to be drawn than a negative
    population: int  # the entities of all the events

    @property
    def entities(self) -> pl.Series:
        return pl.concat([self.fair, self.cases])

    def flow(self, steps: list[FlowStep]) -> list[FlowStep]:
        """The flow of the sample's cohort, with the draw as a step."""
        everyone, *rest = steps
        kept = "In a seeded sample" + ", enriched with cases" * bool(len(self.cases))
        drawn = FlowStep(kept=kept, why="not drawn", entities=len(self.entities))
        return [everyone.model_copy(update={"entities": self.population}), drawn, *rest]

    def is_fair(self, names: pl.Series) -> np.ndarray:
        return ~names.is_in(self.cases.implode()).to_numpy()

    def prior_corrected(self, learned: Learned, fair: np.ndarray) -> Learned:
        """What was learned with the further cases, as it applies to the `fair` instances."""
        card, is_fair = learned.scorecard, fair[learned.held_out]
        return Learned(
            replace(card, intercept=card.intercept - float(np.log(self.oversampling))),
            (np.cumsum(fair) - 1)[learned.held_out[is_fair]],
            learned.held_out_risks[is_fair],
            learned.fields,
        )


def sample_of(events: Sharded, study: Study, most: int, seed: int) -> Sample | None:
    """Seeded entities with about `most` events between them, or None if all have no more."""
    if events.outline.row_count <= most:
        return None
    # In order of name first, so that the draw does not depend on how the rows were stored.
    pool = _pool(events, study).sort("entity")
    pool = pool[np.random.default_rng(seed).permutation(pool.height)]
    rows, case = pool["rows"].to_numpy(), pool["case"].to_numpy()
    # Entities are taken in turn: all of the first `fair`, and the cases among the first `reach`.
    ahead, cases_ahead = (np.append(0, sizes.cumsum()) for sizes in (rows, rows * case))
    reach = min(
        pool.height,
        int(case.cumsum().searchsorted(_ENOUGH_CASES)) + 1,
        int(cases_ahead.searchsorted(most * _CASES_SHARE)),
    )
    taken = ahead + (cases_ahead[reach] - cases_ahead).clip(0)
    fair = int(np.clip(taken.searchsorted(most), 1, pool.height))
    further = pool[fair:reach].filter("case")
    if fair < pool.height:
        cases = f", and {counted(further.height, 'more case')}" * bool(further.height)
        log.warning(
            f"Learning from a seeded sample of {fair:,} of the {pool.height:,} entities{cases}: "
            f"{taken[fair]:,} of {ahead[-1]:,} events. `max_events=` sets its size."
        )
    population = max(len(events.outline.entities), pool.height)
    return Sample(pool["entity"][:fair], further["entity"], max(reach / fair, 1), population)


def _pool(events: Sharded, study: Study) -> pl.DataFrame:
    """Each `entity` that can have instances, its `rows`, and whether it may be a `case`."""
    labelling = study.labelling
    rule = labelling.task.rule if labelling.task else None
    pool = pl.concat(events.map(partial(_sizes, rule, labelling.where), "Sampling"))
    if (listed := study.stays if labelling.task else labelling.table) is not None:
        # Those with no events are drawn too, as they bear on the base risk.
        pool = listed.select(pl.col("entity").unique()).join(pool, "entity", "left")
        pool = pool.with_columns(pl.col("rows").fill_null(0), pl.col("case").fill_null(False))
    pool = pool.filter(~pl.col("outside").fill_null(False))
    if pool.is_empty():
        raise DataError("The rule of `where=` holds for no entity.")
    if labelling.table is None:
        return pool
    cases = (
        labelling.table if labelling.task else labelling.table.filter(label=labelling.classes[1])
    )
    return pool.with_columns(case=pl.col("entity").is_in(cases["entity"].implode()))


def _sizes(rule: Rule | None, where: Rule | None, events: Events) -> pl.DataFrame:
    case, outside = np.zeros((2, len(events.entities)), bool)
    if rule:
        case[Readings(rule, events, hindsight=True).course().met.entity] = True
    if where and not (course := Readings(where, events, hindsight=False).course()).at_first:
        outside[:] = True
        outside[course.steps.filter("holds")["entity"].to_numpy()] = False
    return events.sizes().with_columns(case=case, outside=outside)
