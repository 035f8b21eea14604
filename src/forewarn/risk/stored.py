"""The JSON file of a model: a pattern file with weights, an intercept and an alarm."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from forewarn.base.clock import in_ticks
from forewarn.patterns.stored import PatternFile, Span, Stored, StoredPattern
from forewarn.risk.scorecard import Scorecard

Share = Annotated[float, Field(ge=0, le=1)]


class WeightedPattern(StoredPattern):
    weight: float


class Alarm(Stored):
    threshold: Share
    silence: Span  # after an alarm, for which the entity raises no other
    # As measured on held-out entities.
    rate: float
    per: Literal["instance", "entity-day"]
    sensitivity: Share


class OutcomeRule(Stored):
    """A variable reaching a level, or moving by an amount within a window."""

    variable: str
    test: Literal[">=", ">", "<=", "<", "rises", "falls"]
    amount: float
    percent: bool = False
    within: Span = 0


class Task(Stored):
    """How instances were built from outcomes."""

    horizon: Span
    every: Span
    rule: OutcomeRule | None


class ModelFile(PatternFile):
    NOUN: ClassVar[str] = "model"

    patterns: list[WeightedPattern]  # type: ignore[assignment]
    preset: Literal["default", "paper"]
    positive: str  # the class whose risk the model gives
    intercept: float
    lookback: Span | None
    fresh_for: Span  # an entity whose newest row is older than this is flagged as stale
    alarm: Alarm | None
    task: Task | None
    stays: bool  # whether elapsed time counts from the start of a stay
    entities: Annotated[int, Field(ge=0)]  # in training
    fingerprints: Annotated[str, Field(pattern="^([0-9a-f]{10})*$")]
    twins: list[str]  # training variables that look like a used one in another unit
    reading: dict[str, Any]

    @model_validator(mode="after")
    def _has_two_classes(self) -> Self:
        if (
            len(self.classes) != 2
            or not all(self.classes.values())
            or self.positive not in self.classes
        ):
            raise ValueError("it needs two classes, one of them the positive")
        return self

    @property
    def prevalence(self) -> float:
        return self.classes[self.positive] / sum(self.classes.values())

    def scorecard(self) -> Scorecard:
        weights = np.array([pattern.weight for pattern in self.patterns], float)
        lookback = None if self.lookback is None else in_ticks(self.lookback)
        return Scorecard(self.definitions, weights, self.intercept, lookback)
