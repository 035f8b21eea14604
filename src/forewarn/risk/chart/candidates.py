"""The rows that a chart could have, as a table of levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeGuard

import numpy as np

from forewarn.base.errors import OptionError, some_of
from forewarn.base.progress import log
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.risk.chart.evidence import association
from forewarn.risk.chart.settings import ChartSettings
from forewarn.risk.labels.cohort import Cohort
from forewarn.states.bands import check_ranges
from forewarn.states.cuts import cuts_at, ordered_sample
from forewarn.states.records import Records
from forewarn.states.scales import whole_history, windows_for
from forewarn.states.series import series_of
from forewarn.states.summaries import latest_of_many, summaries_now
from forewarn.states.tracks import ENTRY, Channel, Signal
from forewarn.states.vocabulary import LEVEL_SUMMARIES, LEVELS, Column, Scope, common_channels

MOST_CHANNELS = 1_000
_SCREENING_Z = 3.5  # which one variable in 4,000 passes by chance

Candidate = Column | Pattern


def variables_of(candidate: Candidate) -> list[str]:
    if isinstance(candidate, Column):
        return [candidate.signal.channel.variable]
    return list(dict.fromkeys(state.track.signal.channel.variable for state in candidate.states))


def is_banded(candidate: Candidate) -> TypeGuard[Column]:
    """Whether it has a scale to cut into bands. The others hold or do not."""
    return isinstance(candidate, Column) and candidate.category is None


def is_measurement(candidate: Candidate) -> bool:
    """Whether having no value means that nobody measured it, rather than that nothing happened."""
    return isinstance(candidate, Column) and candidate.signal.channel.kind == "number"


def is_latest(candidate: Candidate) -> TypeGuard[Column]:
    """Whether it is the latest value of something that is measured again and again."""
    return (
        isinstance(candidate, Column)
        and candidate.signal.transform == "latest"
        and (not candidate.signal.channel.fixed)
    )


def extra_of(candidate: Candidate) -> str | None:
    """The word of `include` that allows it, if it needs one."""
    if not isinstance(candidate, Column):
        return None
    return (
        "clock" if candidate.signal.channel == ENTRY else "habits" if candidate.is_habit else None
    )


@dataclass(frozen=True)
class Table:
    candidates: list[Candidate]
    # [candidate, instance]. 0 is no value and 1 the lowest band. A pattern has 2 where it holds.
    levels: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[tuple[Candidate, np.ndarray]], instances: int) -> "Table":
        levels = np.array([levels for _, levels in columns], np.uint8).reshape(-1, instances)
        return cls([candidate for candidate, _ in columns], levels)

    def __len__(self) -> int:
        return len(self.candidates)

    def __add__(self, other: "Table") -> "Table":
        if not len(self) or not len(other):
            return self if len(self) else other
        return Table(self.candidates + other.candidates, np.vstack([self.levels, other.levels]))

    def take(self, places: Sequence[int] | np.ndarray) -> "Table":
        return Table([self.candidates[i] for i in places], self.levels[np.array(places, int)])

    @cached_property
    def top(self) -> np.ndarray:
        """Each candidate's highest level."""
        cuts = [len(one.cuts) if isinstance(one, Column) else 0 for one in self.candidates]
        return np.maximum(cuts, 1) + 1

    @cached_property
    def counts(self) -> np.ndarray:
        """[candidate, level]: how many instances."""
        return np.array([np.bincount(levels, minlength=LEVELS) for levels in self.levels])

    @cached_property
    def usual(self) -> np.ndarray:
        """The level that scores 0: that of the median value, or of a pattern that does not hold."""
        below = self.counts[:, 1:].cumsum(axis=1)
        median = 1 + (2 * below < below[:, -1:]).sum(axis=1)
        return np.where(list(map(is_banded, self.candidates)), median, 1)

    def unmeasured_as_normal(self) -> "Table":
        levels = self.levels.copy()
        for place in np.flatnonzero(list(map(is_measurement, self.candidates))):
            levels[place, levels[place] == 0] = self.usual[place]
        return Table(self.candidates, levels)


def table_at(candidates: Sequence[Candidate], cohort: Cohort, lookback: int) -> Table:
    """The levels of candidates that are already chosen."""
    records, instances = cohort.records, cohort.instances
    patterns = [one for one in candidates if isinstance(one, Pattern)]
    holds = iter(Matcher(records, patterns, lookback).holds(instances) if patterns else ())
    columns = [
        (one, one.levels(_values(one.signal, cohort), records))
        if isinstance(one, Column)
        else (one, 1 + next(holds))
        for one in candidates
    ]
    return Table.of(columns, len(cohort))


def _values(signal: Signal, cohort: Cohort) -> np.ndarray:
    series = series_of(cohort.records, signal.channel, cohort.instances, signal.window)
    return summaries_now(series, [signal], cohort.instances)[0]


def scope_of(cohort: Cohort, settings: ChartSettings) -> Scope:
    """Windows from a few readings up to the whole history. The chart keeps those that predict."""
    records, instances, clock = cohort.records, cohort.instances, cohort.clock
    windows = windows_for(records, instances, clock, settings.lookback)
    latest, whole = windows[-1], whole_history(records, instances, clock)
    if settings.lookback is None and whole >= 1.9 * latest:
        windows.append(whole)
    scales = frozenset({*settings.rising, *settings.falling})
    return Scope(windows, latest, settings.ranges, scales, clock)


def screened(cohort: Cohort, settings: ChartSettings) -> Records:
    """The channels to summarise. Where there are too many, those with evidence come first.

    The rest of the room goes by frequency. Filling it with the luckiest of the others would let
    noise pass every later test on held-out entities.
    """
    check_ranges(cohort.records, settings.ranges)
    common = common_channels(cohort.records, cohort.instances)
    records = Records(dict(common), cohort.records.words)
    named = {*settings.rising, *settings.falling, *settings.require}
    known = {channel.variable for channel in records.channels} - {ENTRY.variable}
    if unknown := named - known:
        raise OptionError(
            f"No variable that 10 or more entities have is called {min(unknown)!r}. "
            f"Those found are: {some_of(sorted(known), 30)}."
        )
    if len(common) <= MOST_CHANNELS:
        return records
    cohort = replace(cohort, records=records)
    lookback = settings.lookback or whole_history(records, cohort.instances, cohort.clock)
    evidence = _evidence(list(records.channels), cohort, lookback)
    telling = {
        channel
        for channel, z in zip(records.channels, evidence, strict=True)
        if channel == ENTRY or channel.variable in named or z > _SCREENING_Z
    }
    log.info(
        f"Of {len(common):,} variables and states, {MOST_CHANNELS:,} are tried: "
        "those that show evidence by themselves, and then the commonest."
    )
    common.sort(key=lambda entry: entry[0] not in telling)
    return Records(dict(common[:MOST_CHANNELS]), records.words)


def _evidence(channels: list[Channel], cohort: Cohort, lookback: int) -> np.ndarray:
    """For each number, of its latest value in thirds; for anything else, of its presence."""
    seen = np.zeros((len(channels), 4, 2), np.int64)  # [channel, level, label]
    for places, instance, values in latest_of_many(
        cohort.records, channels, cohort.instances, lookback
    ):
        levels = np.ones(len(values), np.int64)
        for low, high in pairwise(np.flatnonzero(np.diff(places, prepend=-1, append=-1)).tolist()):
            if channels[places[low]].kind == "number":
                cuts = cuts_at(ordered_sample(values[low:high]), np.array([1 / 3, 2 / 3]))
                levels[low:high] += np.searchsorted(cuts, values[low:high], "right")
        np.add.at(seen.reshape(-1), 2 * (4 * places + levels) + cohort.labels[instance], 1)
    seen[:, 0] = np.bincount(cohort.labels) - seen.sum(axis=1)
    return association(seen, cohort)


def obeys(candidate: Candidate, settings: ChartSettings) -> bool:
    """A variable with a direction keeps to the rows whose points can be held to it."""
    if not any(map(settings.direction, variables_of(candidate))):
        return True
    if not isinstance(candidate, Column) or candidate.category is not None:
        return False
    if is_measurement(candidate):
        return candidate.signal.transform in (*LEVEL_SUMMARIES, "total")
    return candidate.signal.counts
