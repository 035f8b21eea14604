"""A goal is a sequence of kinds. A sitting completes it by doing them in order, detours allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forewarn.base.kernel import kernel
from forewarn.changes.detect.steps import Step
from forewarn.changes.explain.sentences import amount
from forewarn.changes.log.facets import ShareFacet
from forewarn.changes.log.history import History
from forewarn.changes.stats.anova import p_same_share
from forewarn.changes.tuning import GOAL_BUDGET, GOAL_FACTOR, LONGEST_TRY, SIDE_EFFECT_LEVEL

GOAL = "goal"
_WORDS = {(1, True): "learned", (-1, True): "lost", (1, False): "tried", (-1, False): "neglected"}


class GoalRates(NamedTuple):
    sittings: int
    rate: float  # the share of them that completed the goal
    steps: float  # events a completion; NaN without one
    per_event: float  # completions


class Verdict(NamedTuple):
    word: str  # learned, lost, tried, given up or neglected
    evidence: str


@dataclass(frozen=True)
class GoalAttempts:
    """One entity's sittings. The arrays are (sittings,)."""

    day: np.ndarray
    events: np.ndarray
    steps: np.ndarray  # events that it took to complete the goal, or 0
    date_only: np.ndarray

    @classmethod
    def of(cls, history: History, goal: Sequence[str]) -> "GoalAttempts":
        codes = [history.kinds.index(kind) if kind in history.kinds else -1 for kind in goal]
        # A sitting that runs past midnight counts twice, so no day's figures wait on the next.
        opens = history.opens_sitting | history.opens_day
        events = np.diff(np.flatnonzero(opens), append=len(opens))
        steps = _steps(history.kind, opens, np.array(codes))
        return cls(history.day[opens], events, steps, history.date_only[opens])

    def facet(self, days: int, timed_only: bool = False) -> ShareFacet:
        counts = ~(self.date_only & timed_only)
        done = np.bincount(self.day, counts & (self.steps > 0), days)
        sittings = np.bincount(self.day, counts, days)
        day = np.flatnonzero(sittings)
        return ShareFacet(GOAL, done[day, None], sittings[day], day, GOAL_BUDGET)

    def _rows(self, days: range) -> np.ndarray:
        return np.arange(*self.day.searchsorted([days.start, days.stop]))

    def during(self, days: range) -> GoalRates:
        rows = self._rows(days)
        done = self.steps[rows][self.steps[rows] > 0]
        return GoalRates(
            len(rows), len(done) / max(len(rows), 1), done.mean() if len(done) else np.nan,
            len(done) / max(self.events[rows].sum(), 1),
        )  # fmt: skip

    def _moved(self, step: Step) -> int:
        """1 if the goal is completed more often after the step, -1 if less, and otherwise 0."""
        old, new = self.during(step.before), self.during(step.after)
        if step.facet != GOAL:
            rows = np.concatenate([self._rows(step.before), self._rows(step.after)])
            p_value = p_same_share(self.day[rows], step.after.start, self.steps[rows] > 0)
            # A busier entity has longer sittings, which complete more with no more skill.
            less, more = (old, new) if new.rate > old.rate else (new, old)
            if p_value >= SIDE_EFFECT_LEVEL or more.per_event < GOAL_FACTOR * less.per_event:
                return 0
        return int(np.sign(new.rate - old.rate))

    def _held(self, step: Step) -> bool:
        """Whether the goal's move still shows at the end, whichever facet was found to last."""
        ending = step.after[-len(step.after) // 4 :]
        old, new, late = (self.during(days).rate for days in (step.before, step.after, ending))
        return (late - old) * (new - old) >= (new - old) ** 2 / 2

    def verdicts(self, steps: Sequence[Step], live: bool) -> list[Verdict | None]:
        """For steps in order of time. Live, no verdict may wait to see what the next step does."""
        moves = [self._moved(step) for step in steps]
        words = [
            _WORDS.get((move, bool(step.lasting) and self._held(step)))
            for move, step in zip(moves, steps, strict=True)
        ]
        lasting = [index for index, step in enumerate(steps) if step.lasting and moves[index]]
        for up, down in pairwise(lasting):
            if moves[up] > 0 > moves[down] and steps[down].start - steps[up].start <= LONGEST_TRY:
                old, peak = self.during(steps[up].before).rate, self.during(steps[up].after).rate
                if self.during(steps[down].after).rate < (old + peak) / 2:
                    words[up], words[down] = words[up] if live else "tried", "given up"
        return [
            Verdict(word, self._evidence(step)) if word else None
            for step, word in zip(steps, words, strict=True)
        ]

    def _evidence(self, step: Step) -> str:
        old, new = self.during(step.before), self.during(step.after)
        text = f"completed in {new.rate:.0%} of sittings, was {old.rate:.0%}"
        if new.rate:
            text += f", taking {amount(new.steps)} steps"
            text += f", was {amount(old.steps)}" if old.rate else ""
        return text


@kernel
def _steps(kind: np.ndarray, opens: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """(sittings,) events from the start of the first completion to its end, or 0.

    kind, opens: (events,) codes, and whether each opens a sitting. goal: codes in order.
    """
    steps = np.zeros(len(kind), np.int64)
    sitting, reached, began = -1, 0, 0
    for row in range(len(kind)):
        if opens[row]:
            sitting, reached = sitting + 1, 0
        if reached == len(goal):
            continue
        if kind[row] == goal[reached]:
            began = began if reached else row
            reached += 1
            if reached == len(goal):
                steps[sitting] = row - began + 1
        elif reached == 1 and kind[row] == goal[0]:
            began = row  # a repeated first step starts the attempt again
    return steps[: sitting + 1]
