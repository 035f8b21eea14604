"""The flow of a cohort: how many entities and instances each step kept, and why the rest went."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from forewarn.base.errors import counted
from forewarn.risk.stored import FlowStep


class Flow:
    """Narrows a set of instances, and notes each step that removes any."""

    def __init__(self, entity: np.ndarray, steps: Sequence[FlowStep]) -> None:
        """`entity` is each instance's, in order."""
        self.entity, self.kept, self.steps = entity, np.ones(len(entity), bool), list(steps)

    @classmethod
    def start(cls, entity: np.ndarray, kept: str, why: str) -> "Flow":
        flow = cls(entity, [])
        flow.keep(flow.kept, kept, why, always=True)
        return flow

    def keep(self, chosen: np.ndarray, kept: str, why: str, *, always: bool = False) -> None:
        if always or (self.kept & ~chosen).any():
            self.kept = self.kept & chosen
            self.steps.append(self.step(self.kept, kept, why))

    def step(self, chosen: np.ndarray, kept: str, why: str = "") -> FlowStep:
        entities = np.count_nonzero(np.diff(self.entity[chosen], prepend=-1))
        return FlowStep(kept=kept, why=why, entities=int(entities), instances=int(chosen.sum()))

    def ending_in(self, labels: np.ndarray) -> list[FlowStep]:
        return [*self.steps, self.step(self.kept & labels, "Of these, positive")]


def flow_table(steps: Sequence[FlowStep]) -> pl.DataFrame:
    """`step, entities, instances`, and what was `left out` since the step before, in words."""
    rows = []
    for before, step in zip([steps[0], *steps], steps, strict=False):
        entities = before.entities - step.entities
        instances = (before.instances or 0) - (step.instances or 0)
        lost = [counted(entities, "entity", "entities")] * (entities > 0)
        lost += [counted(instances, "instance")] * (instances > 0)
        left_out = f"{' and '.join(lost)}: {step.why}" if lost and step.why else None
        rows.append((step.kept, step.entities, step.instances, left_out))
    schema = {"step": pl.String, "entities": pl.Int64, "instances": pl.Int64, "left out": pl.String}
    return pl.DataFrame(rows, schema, orient="row")
