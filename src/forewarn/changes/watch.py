"""A cohort as one stream: how often each of a model's patterns holds, and when that shifts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr

from forewarn.base.errors import ForewarnError, counted
from forewarn.changes.cohort import Cohort
from forewarn.changes.facets import Daily, Shares
from forewarn.changes.findings import detect, lack_of_data
from forewarn.changes.history import DAY, History
from forewarn.changes.lens import Lens
from forewarn.changes.settings import Settings
from forewarn.changes.steps import Step
from forewarn.changes.summary import opening
from forewarn.changes.survey import COLUMNS
from forewarn.events import Events

EVERYONE = "all"
_LEVEL, _MOST_TOLD = 0.01, 2
_LINGERING = 5  # a few long stays can move a rare pattern for weeks, so ask for more evidence


class Move(NamedTuple):
    pattern: int
    before: float  # the share of entity-days on which it held
    after: float


class Shift(NamedTuple):
    step: Step
    moves: list[Move]  # the surest first
    summary: str


def daily_points(lens: Lens, events: Events) -> pl.DataFrame:
    """Each entity's last moment of each observed day on which it has events: entity, day, time.

    Days count from the cohort's first.
    """
    day = lens.calendar.wall(events) // DAY - lens.first_day
    return (
        events.rows.group_by("entity", day=day)
        .agg(pl.max("time"))
        .filter(pl.col("day").is_in(np.flatnonzero(lens.running).tolist()))
        .with_columns(pl.col("entity").cast(pl.String))
    )


@dataclass(frozen=True)
class Watch:
    cohort: Cohort
    settings: Settings
    stream: History  # one event for each entity and day
    patterns: list[str]
    held: np.ndarray  # day by pattern: for how many entities

    @classmethod
    def of(
        cls, cohort: Cohort, settings: Settings, patterns: list[str], held: np.ndarray
    ) -> "Watch":
        """`held` has a column for each of a model's patterns, also those that never hold."""
        lens = cohort.lens
        wall = np.repeat(np.array(cohort.days, np.int64) * DAY, cohort.tally.active * lens.running)
        stream = History(EVERYONE, wall, 0 * wall, ["entities"], lens.first_day, lens.running)
        if lack := lack_of_data(stream, settings):
            raise ForewarnError(
                f"{cohort.events.source} has not enough data to watch a model. {lack}"
            )
        if not len(ever := np.flatnonzero(held.sum(axis=0))):
            raise ForewarnError(
                f"No pattern of the model ever holds in {cohort.events.source}. "
                "Check that it has the variables that the model was fitted on."
            )
        return cls(cohort, settings, stream, [patterns[own] for own in ever], held[:, ever])

    @cached_property
    def scored(self) -> np.ndarray:
        """By day: how many entities."""
        return np.bincount(self.stream.day, minlength=len(self.held)).astype(float)

    def share(self, days: range) -> np.ndarray:
        """By pattern; NaN if no one was scored."""
        scored = self.scored[days.start : days.stop].sum()
        return self.held[days.start : days.stop].sum(0) / (scored or np.nan)

    @cached_property
    def shifts(self) -> list[Shift]:
        # Each pattern is a facet, so that one lab's shift is not diluted by all the others.
        facets = [
            Shares(text, self.held[:, [index]], self.scored)
            for index, text in enumerate(self.patterns)
        ]
        daily = Daily.of(self.scored, self.stream.observed, facets, pace=0)
        daily = daily._replace(budget=daily.budget / _LINGERING)
        return [self._explained(step) for step in detect(daily, self.settings)]

    def _explained(self, step: Step) -> Shift:
        sides = [
            days[self.scored[days] > 0] for days in map(self.stream.seen, (step.before, step.after))
        ]
        old, new = (self.held[days] / self.scored[days, None] for days in sides)
        noise = np.sqrt(old.var(0) / len(old) + new.var(0) / len(new) + 1e-9)
        strength = np.abs(new.mean(0) - old.mean(0)) / noise
        # A stay spans days, so neighbouring days count as half independent.
        sure = 2 * stdtr(min(len(old), len(new)) - 1, -strength / 2**0.5) < _LEVEL / len(
            self.patterns
        )
        leading = self.patterns.index(step.facet)
        others = [
            index for index in np.argsort(-strength).tolist() if sure[index] and index != leading
        ]
        before, after = self.share(step.before), self.share(step.after)
        moves = [Move(index, before[index], after[index]) for index in [leading, *others]]
        said = [
            f'"{self.patterns[move.pattern]}" holds for {move.after:.1%} of entities a day, '
            f"was {move.before:.1%}"
            for move in moves[:_MOST_TOLD]
        ]
        if len(moves) > _MOST_TOLD:
            said.append(f"{counted(len(moves) - _MOST_TOLD, 'more pattern')} moved")
        start = opening(step, self.stream.first_day, self.cohort.calendar)
        return Shift(step, moves, f"{start}, {'; '.join(said)}.")

    def to_frame(self) -> pl.DataFrame:
        first, cohort = self.stream.first_day, self.cohort
        rows = [
            (
                EVERYONE,
                first + step.start,
                first + step.detected,
                "patterns",
                step.lasting,
                min(step.p_value, 1.0),
                summary,
            )
            for step, _, summary in self.shifts
        ]
        frame = pl.DataFrame(rows, COLUMNS, orient="row")
        return frame.with_columns(
            cohort.calendar.midnights(frame[name], cohort.events) for name in ("time", "detected")
        )
