"""The figures that a paper needs beside mined patterns. None is computed until it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.patterns.association import associations, candidates, q_values
from forewarn.patterns.likeness import near_duplicates, sample_by_class, usual_ages
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.patterns.stored import PatternFile
from forewarn.states.instances import Instances
from forewarn.states.records import Records

FALSE_DISCOVERY_RATE = 0.05
MOST_GROUPED = 10_000  # the strongest, since the work grows with the square


class MiningSample(NamedTuple):
    instances: Instances
    labels: np.ndarray  # places among the classes

    def take(self, chosen: np.ndarray) -> "MiningSample":
        return MiningSample(self.instances.take(chosen), self.labels[chosen])

    @property
    def entities(self) -> int:
        return len(self.instances.last_of_each().entity)


class MinedData(NamedTuple):
    """What patterns were mined from, and how widely."""

    records: Records
    discovery: MiningSample
    held_out: MiningSample | None
    states: int  # in the vocabulary
    max_size: int


@dataclass(frozen=True)
class Statistics:
    file: PatternFile
    data: MinedData

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each pattern, in the file's order."""
        data, classes, patterns = self.data, self._classes(), self.file.definitions
        matcher, names = self._matcher(patterns), list(self.file.classes)
        found = associations(matcher, *data.discovery, classes)
        # The search looked at the labels, so every pattern that it might have found counts as a
        # test. Each size has an equal part of the error rate, or long ones would swamp the short.
        tests = np.array([candidates(data.states, len(pattern.states)) for pattern in patterns])
        tests *= data.max_size * (len(names) if len(names) > 2 else 1)
        columns = {
            "entities": found.entities,
            "odds of": pl.Series(names).gather(classes),
            "odds ratio": found.odds_ratio, "low": found.low, "high": found.high,
            "p": found.p, "q": q_values(found.p, tests),
        }  # fmt: skip
        if data.held_out:
            again = associations(matcher, *data.held_out, classes)
            agrees = (again.odds_ratio > 1) == (found.odds_ratio > 1)
            q = q_values(np.where(agrees & (again.entities > 0), again.p, 1), len(patterns))
            columns |= {
                "held-out odds ratio": np.where(again.entities > 0, again.odds_ratio, np.nan),
                "held-out low": np.where(again.entities > 0, again.low, np.nan),
                "held-out high": np.where(again.entities > 0, again.high, np.nan),
                "held-out q": q, "replicated": q <= FALSE_DISCOVERY_RATE,
            }  # fmt: skip
        # Favouring short patterns, so that one state gathers the pairs that merely restate it.
        merit = found.strength / np.sqrt([len(pattern.states) for pattern in patterns])
        order = np.argsort(-merit, kind="stable")
        grouped, groups = order[:MOST_GROUPED], np.full(len(patterns), np.nan)
        groups[grouped] = 1 + self._groups(
            [patterns[row] for row in grouped], found.odds_ratio[grouped] > 1
        )
        columns |= {"group": groups, "rank": np.argsort(order) + 1}
        return pl.DataFrame(columns, nan_to_null=True).cast({"group": pl.Int64})

    def _groups(self, patterns: list[Pattern], raises: np.ndarray) -> np.ndarray:
        """Patterns that pull opposite ways do not count as sharing a state."""
        used = dict.fromkeys(state for pattern in patterns for state in pattern.states)
        numbers = {state: number for number, state in enumerate(used)}
        states = np.zeros((len(patterns), 2, len(numbers)), bool)
        for row, pattern in enumerate(patterns):
            states[row, int(raises[row]), [numbers[state] for state in pattern.states]] = True
        holds = self._matcher(patterns).holds(self._sample)
        return near_duplicates(holds, states.reshape(len(patterns), -1))

    def ages(self, patterns: list[Pattern]) -> list[np.ndarray | None]:
        return usual_ages(self._matcher(patterns), self._sample)

    @property
    def _sample(self) -> Instances:
        return sample_by_class(*self.data.discovery)

    def _matcher(self, patterns: list[Pattern]) -> Matcher:
        return Matcher(self.data.records, patterns, None)

    def _classes(self) -> np.ndarray:
        """Of two, 1 or else the rarer. Of more, the one in which each pattern is commonest."""
        names, sizes = list(self.file.classes), np.array(list(self.file.classes.values()))
        if len(names) == 2:
            rarer = int(sizes[1] <= sizes[0])
            return np.full(len(self.file.patterns), 1 if names == ["0", "1"] else rarer)
        counts = np.array([list(pattern.counts.values()) for pattern in self.file.patterns])
        return (counts / sizes).argmax(axis=1)
