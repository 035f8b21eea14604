"""The table's columns: summaries, and the patterns of order that a quick first model leads to."""

from dataclasses import dataclass

import numpy as np

from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.risk.cohort import Cohort
from forewarn.risk.default.orders import ordered_patterns
from forewarn.risk.default.student import Rule
from forewarn.risk.default.table import Table
from forewarn.risk.default.teacher import Schooling, teach
from forewarn.states.thresholds import Thresholds
from forewarn.states.vocabulary import Column, Scope


@dataclass(frozen=True)
class Vocabulary:
    """The meaning of the table's columns: summaries, and then whole patterns of order."""

    columns: list[Column]
    ordered: list[Pattern]
    thresholds: Thresholds

    def pattern(self, rule: Rule) -> Pattern:
        if rule[0].column >= len(self.columns):
            return self.ordered[rule[0].column - len(self.columns)]
        states = [
            self.columns[own.column].state(
                own.low if own.above else own.high + 1, own.above, self.thresholds
            )
            for own in rule
        ]
        # Points at one moment all co-occur, in the order of their tracks' names.
        states.sort(key=lambda state: state.track.name)
        return Pattern(tuple(states), tuple(range(len(states) - 1, 0, -1)), 0)

    def variables(self) -> np.ndarray:
        """A number for each column. Columns that share one come from the same source in a blend."""
        tied = {state.track.signal.channel.variable for own in self.ordered for state in own.states}
        names = [column.signal.channel.variable for column in self.columns]
        names += [min(tied, default="")] * len(self.ordered)
        return np.unique(
            [min(tied) if name in tied else name for name in names], return_inverse=True
        )[1]


def scout(
    sample: Cohort,
    columns: list[Column],
    levels: np.ndarray,
    scope: Scope,
    penalty: float,
    rng: np.random.Generator,
) -> tuple[Vocabulary, Table, np.ndarray]:
    """A quick first model shows where to look for patterns of order, which then join the table.

    Also returns how often the teacher should try each column.
    """
    top = np.array([max(len(column.cuts), 1) + 1 for column in columns])
    table = Table(levels, top, np.array([column.both_sides for column in columns]))
    halves, thresholds = sample.folds(2, rng), Thresholds(scope.clock)
    variables = np.unique(
        [column.signal.channel.variable for column in columns], return_inverse=True
    )[1]
    # A variable with one column, such as age, would otherwise drown among those with dozens.
    odds = np.bincount(variables)[variables] ** -0.67
    odds *= [
        3 if own.signal.transform == "latest" and not own.signal.channel.fixed else 1
        for own in columns
    ]
    first = teach(table, sample.labels, halves, Schooling(0.1, 200, penalty, odds), rng, "Scouting")
    promise: dict[str, float] = {}
    for column, gain in zip(columns, first.importance(len(columns)), strict=True):
        variable = column.signal.channel.variable
        promise[variable] = promise.get(variable, 0) + gain
    channels = sorted(sample.records.channels, key=lambda own: -promise.get(own.variable, 0))
    ordered = ordered_patterns(sample, halves, first.held_out, channels, scope, thresholds, rng)
    if ordered:
        holds = Matcher(sample.records, ordered, scope.windows[-1]).holds(sample.instances)
        table = Table(
            np.vstack([table.levels, 2 * holds.view(np.uint8)]),
            np.append(table.top, [2] * len(ordered)),
            np.append(table.both_sides, [False] * len(ordered)),
        )
        odds = np.append(odds, [odds.max() / np.sqrt(len(ordered))] * len(ordered))
    return Vocabulary(columns, ordered, thresholds), table, odds
