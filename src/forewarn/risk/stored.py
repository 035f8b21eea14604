"""The JSON file of a model: a pattern file with weights, an intercept and an alarm."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AliasChoices, Field, model_validator

from forewarn.base.clock import in_ticks
from forewarn.patterns.stored import PatternFile, Span, Stored, StoredPattern
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored_chart import Constraints, Revision, Row, Share, Validation, Written
from forewarn.states.tracks import ENTRY, Channel, Track

Hashes = Annotated[str, Field(pattern="^([0-9a-f]{10})*$")]


class WeightedPattern(StoredPattern):
    weight: float


class Alarm(Stored):
    threshold: Share
    silence: Span  # after an alarm, for which the entity raises no other
    rate: float
    per: Literal["instance", "entity-day"]
    sensitivity: Share
    # Whether the rate and the sensitivity come from entities that the model did not learn from.
    held_out: bool = True
    budget: dict[Literal["rate", "sensitivity"], float] = {}  # as the user gave it, for revisions


class Condition(Stored):
    """A variable reaching a level, moving by an amount within a window, or just being there."""

    variable: str
    test: Literal[">=", ">", "<=", "<", "=", "!=", "rises", "falls", "happens"]
    amount: float | str = 0  # text only for = and !=
    percent: bool = False
    within: Span = 0
    per: str | None = None  # a variable to divide by
    per_time: Span = 0  # for a rate: the amount in so long, by the time since the reading before
    lasts: bool = False  # the variable's rows are intervals

    @property
    def is_numeric(self) -> bool:
        return self.test != "happens" and not isinstance(self.amount, str)


class Combination(Stored):
    """Two or more rules under `or` or `and`, or one under any other word."""

    word: Literal["or", "and", "not", "for", "after"]
    parts: Annotated[tuple["Condition | Combination", ...], Field(min_length=1)]
    duration: Span = 0


Rule = Condition | Combination


class Task(Stored):
    """How instances were built from outcomes."""

    horizon: Span
    every: Span | Literal["visit"]
    rule: Rule | None  # None where the outcomes were a table
    censored: bool = False


class FlowStep(Stored):
    """What was `kept` of a cohort at one step, and `why` the rest went."""

    kept: str
    why: str = ""
    entities: int
    instances: int | None = None


class UsualRange(Stored):
    """Where a numeric variable lay in training, with a wide margin. Beyond it is implausible."""

    variable: str
    fixed: bool = False
    low: float
    median: float
    high: float
    routine: tuple[float, ...] = ()  # values beyond it that many training entities had

    @property
    def channel(self) -> Channel:
        return Channel(self.variable, "number", self.fixed)

    def excludes(self, values: np.ndarray) -> np.ndarray:
        outside = (values < self.low) | (values > self.high)
        for value in self.routine:
            outside &= values != value
        return outside


class ModelFile(PatternFile):
    NOUN: ClassVar[str] = "model"
    FORMAT: ClassVar[int] = 2

    format: Literal[1, 2]  # type: ignore[assignment]
    name: str | None = None  # of what it predicts, as in "death in hospital"
    point: Annotated[float, Field(gt=0)] | None = None  # the log-odds of one; None if no chart
    rows: list[Row] = []
    patterns: list[WeightedPattern]  # type: ignore[assignment]
    preset: Literal["default", "paper"]
    positive: str  # the class whose risk the model gives
    intercept: float
    lookback: Span | None
    fresh_for: Span  # a risk whose newest reading is older than this is stale
    longest_gap: Span | None = None  # one whose fresh readings follow a longer gap is doubtful
    usual_ranges: list[UsualRange] = []
    usual_states: dict[str, list[str]] = {}  # of variables that had only a few texts in training
    alarm: Alarm | None
    task: Task | None
    where: Rule | None = None  # who was in the cohort, and when
    # Of the cohort in training, and in the latest revision and recalibration.
    flows: dict[Literal["training", "revision", "recalibration"], list[FlowStep]] = {}
    stays: bool  # whether elapsed time counts from the start of a stay
    entities: Annotated[int, Field(ge=0)]  # in training
    fingerprints: Hashes  # of entities with their first rows
    last_fingerprints: Hashes = ""  # and with their last
    # Training variables that look like a used one in another unit. Format 1 calls them twins.
    unit_variants: list[str] = Field(validation_alias=AliasChoices("unit_variants", "twins"))
    reading: dict[str, Any]
    constraints: Constraints = Constraints()
    validation: Validation | None = None
    revisions: list[Revision] = []
    written: Written | None = None
    # How it was last fitted.
    hold_out: str | None = None
    dates: tuple[str, str] | None = None  # of the first and last training instances
    seed: int | None = None
    versions: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_two_classes(self) -> Self:
        if (
            len(self.classes) != 2
            or (self.gives_risks and not all(self.classes.values()))
            or self.positive not in self.classes
        ):
            raise ValueError("it needs two classes, one of them the positive")
        return self

    @model_validator(mode="after")
    def _rows_agree_with_patterns(self) -> Self:
        """The patterns give the risk, so rows that were edited by hand would misstate it."""
        if self.point is None:
            return self
        weights = {pattern.text: pattern.weight / self.point for pattern in self.patterns}
        tracks = {track.name: track for track in self.tracks}
        for row in self.rows:
            cuts = [band.low for band in (row.bands or [])[1:]]
            same_cuts = row.track is None or (
                row.track in tracks and tracks[row.track].cuts == cuts
            )
            if not same_cuts or any(
                abs(weights.pop(score.pattern or "", 0) - score.points) > 1e-6
                for score in row.scores
            ):
                raise ValueError(f"the row {row.text!r} was edited; use forewarn revise")
        if weights:
            raise ValueError(f"no row has the pattern {min(weights)!r}; use forewarn revise")
        return self

    @property
    def gives_risks(self) -> bool:
        """A written chart has only points until it is recalibrated: its "risks" just order them."""
        return self.written is None or bool(self.revisions)

    @property
    def known_positive(self) -> str | None:
        """The class whose risk it gives, if it has ever met labels."""
        return self.positive if self.gives_risks else None

    @property
    def alarm_points(self) -> int | None:
        """The least total that raises the alarm."""
        if self.alarm is None or self.point is None:
            return None
        log_odds = np.log(self.alarm.threshold / (1 - self.alarm.threshold))
        return int(np.ceil((log_odds - self.intercept) / self.point))

    @property
    def prevalence(self) -> float:
        return self.classes[self.positive] / sum(self.classes.values())

    @cached_property
    def channels(self) -> set[Channel]:
        """Those of the data that the model reads, each with all of its states."""
        return {track.signal.channel.whole for track in self.read_tracks} - {ENTRY}

    @cached_property
    def read_tracks(self) -> list[Track]:
        return [stored.track() for stored in self.tracks]

    @cached_property
    def measured(self) -> tuple[Channel, ...]:
        """The channels of the `usual_ranges`."""
        return tuple(usual.channel for usual in self.usual_ranges)

    def scorecard(self) -> Scorecard:
        return self._scorecard

    @cached_property
    def _scorecard(self) -> Scorecard:
        weights = np.array([pattern.weight for pattern in self.patterns], float)
        lookback = None if self.lookback is None else in_ticks(self.lookback)
        return Scorecard(self.definitions, weights, self.intercept, lookback, self.point)
