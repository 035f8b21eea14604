"""A cohort as one stream: how often each of a model's patterns holds, and when that shifts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr

from forewarn.base.errors import DataError, ModelError, counted
from forewarn.changes.detect.steps import Step
from forewarn.changes.display import UncutFrame
from forewarn.changes.explain.summary import opening
from forewarn.changes.findings import detect, lack_of_data
from forewarn.changes.log.builder import HistoryBuilder
from forewarn.changes.log.event_log import EventLog
from forewarn.changes.log.facets import DailyFacets, ShareFacet
from forewarn.changes.log.history import DAY, History
from forewarn.changes.options import ChangeOptions
from forewarn.changes.survey import COLUMNS
from forewarn.changes.tuning import PATTERN_LEVEL, PATTERN_PENALTY
from forewarn.events import Events

EVERYONE = "all"
_MOST_TOLD = 2  # patterns in a summary


class Move(NamedTuple):
    pattern: int
    before: float  # the share of entity-days on which it held
    after: float


class Shift(NamedTuple):
    step: Step
    moves: list[Move]  # the surest first
    summary: str


def daily_points(builder: HistoryBuilder, events: Events) -> pl.DataFrame:
    """Each entity's last moment of each observed day on which it has events: entity, day, time.

    Days count from the log's first.
    """
    day = builder.calendar.wall(events) // DAY - builder.first_day
    return (
        events.rows.group_by("entity", day=day)
        .agg(pl.max("time"))
        .filter(pl.col("day").is_in(np.flatnonzero(builder.running).tolist()))
        .with_columns(pl.col("entity").cast(pl.String))
    )


@dataclass(frozen=True)
class Watch:
    event_log: EventLog
    options: ChangeOptions
    stream: History  # one event for each entity and day
    patterns: list[str]
    held: np.ndarray  # (days, patterns) for how many entities each holds

    @classmethod
    def of(
        cls, event_log: EventLog, options: ChangeOptions, patterns: list[str], held: np.ndarray
    ) -> "Watch":
        """`held` has a column for each of a model's patterns, also those that never hold."""
        builder = event_log.builder
        wall = np.repeat(
            np.array(event_log.days, np.int64) * DAY, event_log.counts.active * builder.running
        )
        stream = History(EVERYONE, wall, 0 * wall, ["entities"], builder.first_day, builder.running)
        if lack := lack_of_data(stream, options):
            raise DataError(
                f"{event_log.events.source} has not enough data to watch a model. {lack}",
                source=event_log.events.source,
            )
        if not len(ever := np.flatnonzero(held.sum(axis=0))):
            raise ModelError(
                f"No pattern of the model ever holds in {event_log.events.source}. "
                "Check that it has the variables that the model was fitted on."
            )
        return cls(event_log, options, stream, [patterns[at] for at in ever], held[:, ever])

    @cached_property
    def scored(self) -> np.ndarray:
        """(days,) how many entities."""
        return np.bincount(self.stream.day, minlength=len(self.held)).astype(float)

    def share(self, days: range) -> np.ndarray:
        """(patterns,) shares of entity-days; NaN if no one was scored."""
        scored = self.scored[days.start : days.stop].sum()
        return self.held[days.start : days.stop].sum(0) / (scored or np.nan)

    @cached_property
    def shifts(self) -> list[Shift]:
        # Each pattern is a facet, so that one lab's shift is not diluted by all the others.
        facets = [
            ShareFacet(text, self.held[:, [index]], self.scored)
            for index, text in enumerate(self.patterns)
        ]
        daily = DailyFacets.of(self.scored, self.stream.observed, facets, budget=0)
        daily = daily._replace(budget=daily.budget / PATTERN_PENALTY)
        return [self._explained(step) for step in detect(daily, self.options)]

    def _explained(self, step: Step) -> Shift:
        observed = map(self.stream.seen, (step.before, step.after))
        periods = [days[self.scored[days] > 0] for days in observed]
        old, new = (self.held[days] / self.scored[days, None] for days in periods)
        noise = np.sqrt(old.var(0) / len(old) + new.var(0) / len(new) + 1e-9)
        strength = np.abs(new.mean(0) - old.mean(0)) / noise
        # A stay spans days, so neighbouring days count as half independent.
        p_values = 2 * stdtr(min(len(old), len(new)) - 1, -strength / 2**0.5)
        sure = p_values < PATTERN_LEVEL / len(self.patterns)
        leading = self.patterns.index(step.facet)
        others = [at for at in np.argsort(-strength).tolist() if sure[at] and at != leading]
        before, after = self.share(step.before), self.share(step.after)
        moves = [Move(index, before[index], after[index]) for index in [leading, *others]]
        said = [
            f'"{self.patterns[move.pattern]}" holds for {move.after:.1%} of entities a day, '
            f"was {move.before:.1%}"
            for move in moves[:_MOST_TOLD]
        ]
        if len(moves) > _MOST_TOLD:
            said.append(f"{counted(len(moves) - _MOST_TOLD, 'more pattern')} moved")
        start = opening(step, self.stream.first_day, self.event_log.calendar)
        return Shift(step, moves, f"{start}, {'; '.join(said)}.")

    def to_frame(self) -> pl.DataFrame:
        first, event_log = self.stream.first_day, self.event_log
        rows = [
            (EVERYONE, first + step.start, first + step.detected, "patterns", step.lasting,
             min(step.p_value, 1.0), summary)
            for step, _, summary in self.shifts
        ]  # fmt: skip
        frame, calendar = pl.DataFrame(rows, COLUMNS, orient="row"), event_log.calendar
        times = (calendar.midnights(frame[name], event_log.events) for name in ("time", "detected"))
        return UncutFrame(frame.with_columns(times))
