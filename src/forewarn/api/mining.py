"""`mine`: patterns exactly as they are defined."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Unpack

import numpy as np
import polars as pl

from forewarn.api.frames import in_callers_frames
from forewarn.api.holding_out import HoldOut
from forewarn.api.inputs import Labelled, read_labelled
from forewarn.api.options import MineOptions, SearchOptions, for_reading, with_options
from forewarn.base.clock import Clock
from forewarn.base.errors import DataError, OptionError, counted
from forewarn.base.progress import log, warnings_given
from forewarn.changes.display import UncutFrame
from forewarn.events import Events, ReadOptions, Source, read_events
from forewarn.patterns.miner import Mined, Search, mine_patterns
from forewarn.patterns.statistics import MinedData, MiningSample, Statistics
from forewarn.patterns.stored import FORMAT, PatternFile, StoredPattern, pattern_fields, tracks_used
from forewarn.patterns.words import distinct_words
from forewarn.states.bands import paper_tracks, states_of
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, instances_at, last_times
from forewarn.states.records import Records
from forewarn.states.scales import paper_gap

_MAIN_COLUMNS = (
    "pattern", "odds of", "odds ratio", "low", "high", "q", "held-out odds ratio", "replicated",
)  # fmt: skip


class Patterns:
    """Mined patterns, the best or else the commonest first. It has a length, and can be indexed.

    Each pattern has the fields that it has in the file, such as `text`, `counts` and `predicts`.
    """

    def __init__(
        self, mined: Mined, classes: list[str], clock: Clock, data: MinedData, warnings: list[str]
    ) -> None:
        sizes = np.bincount(data.discovery.labels).tolist()
        self._mined, self._classes = mined, dict(zip(classes, sizes, strict=True))
        self._clock, self._data, self._warnings = clock, data, warnings

    def __len__(self) -> int:
        return len(self._mined)

    def __iter__(self) -> Iterator[StoredPattern]:
        return iter(self._file.patterns)

    def __getitem__(self, place: int) -> StoredPattern:
        return self._file.patterns[place]

    def __repr__(self) -> str:
        return f"{counted(len(self), 'pattern')}\n{self._in_brief()}"

    def _repr_html_(self) -> str:
        return self._in_brief()._repr_html_()

    def _in_brief(self) -> pl.DataFrame:
        table = self.to_frame()
        if "q" not in table:
            return table
        return UncutFrame(table.select("pattern", "odds ratio", "low", "high", "q"))

    def to_frame(self, statistics: bool | None = None) -> pl.DataFrame:
        """A row for each pattern: its text, its count in each class, and what it predicts.

        `statistics` adds odds ratios, q-values, replication and groups. By default it does so for
        predictive patterns, and where entities were held out.
        """
        table = frame_of(self._file)
        if statistics is None:
            statistics = "predicts" in table or self._data.held_out is not None
        if statistics and len(self) and len(self._classes) > 1:
            return UncutFrame(table.hstack(self._statistics.table))
        return table

    def strongest(self) -> pl.DataFrame:
        """The main figures of each group's strongest pattern, the strongest first."""
        table = self.to_frame(True)
        if "group" not in table:
            return table
        leaders = table.sort("rank").filter(pl.col("group").is_first_distinct()).drop_nulls("group")
        return UncutFrame(leaders.select(name for name in _MAIN_COLUMNS if name in table))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write an HTML page that draws each pattern, in a table to search and sort."""
        from forewarn.report.patterns import write_pattern_report

        write_pattern_report(path, self.to_frame(True), self._statistics, self._warnings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON pattern file."""
        self._file.save(path)

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._file, self._data)

    @cached_property
    def _file(self) -> PatternFile:
        """Texts cost more than mining does, so they wait until they are wanted."""
        found, names = self._mined.found, list(self._classes)
        order = np.lexsort((-found.counts.sum(axis=1), -found.scores.max(axis=1)))
        patterns = [self._mined.pattern(row) for row in order]
        texts = distinct_words(patterns, self._clock, None)
        rows = zip(
            patterns, texts, found.counts[order].tolist(), found.scores[order].tolist(), strict=True
        )
        stored = [
            {
                "text": text,
                **pattern_fields(pattern),
                "counts": dict(zip(names, counts, strict=True)),
                "predicts": {
                    name: score for name, score in zip(names, scores, strict=True) if score
                },
            }
            for pattern, text, counts, scores in rows
        ]
        return PatternFile.model_validate(
            {
                "format": FORMAT,
                "time": self._clock,
                "classes": self._classes,
                "patterns": stored,
                "tracks": tracks_used(patterns),
            }
        )


def frame_of(file: PatternFile) -> pl.DataFrame:
    patterns = file.patterns
    columns = [pl.Series("pattern", [pattern.text for pattern in patterns], pl.String)]
    for name in file.classes:
        columns.append(
            pl.Series(f"count {name}", [pattern.counts[name] for pattern in patterns], pl.Int64)
        )
    if any(pattern.predicts for pattern in patterns):
        columns.append(pl.Series("predicts", [", ".join(pattern.predicts) for pattern in patterns]))
        columns.append(
            pl.Series(
                "score",
                [max(pattern.predicts.values(), default=None) for pattern in patterns],
                pl.Float64,
            )
        )
    return UncutFrame(columns)


def load_patterns(path: str | os.PathLike[str]) -> list[StoredPattern]:
    """The patterns of a file that `mine` wrote."""
    return PatternFile.load(path).patterns


class _MineKeywords(MineOptions, ReadOptions):
    pass


@in_callers_frames
@with_options()
def mine(
    events: Source, labels: Source | None = None, **options: Unpack[_MineKeywords]
) -> Patterns:
    """Every frequent recent temporal pattern, or every minimal predictive one.

    `keep` is "predictive" with labels and "frequent" without. `ranges` gives a variable its
    cuts in place of its percentiles. `max_memory` is in GB. Entities in `hold_out` are not mined,
    and test whether each pattern replicates. See docs/mining.md.
    """
    reading = for_reading(options)
    keep = options["keep"] or ("frequent" if labels is None else "predictive")
    if keep not in ("frequent", "predictive"):
        raise OptionError(f"`keep=` is frequent or predictive, not {keep!r}.")
    with warnings_given() as warnings:
        table = read_events(events, **reading)
        held = HoldOut.read(options["hold_out"], table)
        columns = held.columns(table) if held else ()
        labelled = (
            _unlabelled(table) if labels is None else read_labelled(labels, table, reading, columns)
        )
    if keep == "predictive" and len(labelled.classes) < 2:
        raise DataError(
            "Predictive patterns need `labels=` with two or more classes, and there is only one. "
            'Add the others, or use `keep="frequent"`.'
        )
    discovery, held_out = _split(labelled, held, table)
    records, instances = read_records(table), discovery.instances
    search = search_for(options, table.clock, records, instances)
    if keep == "frequent":
        search = replace(search, delta=None)
    states = states_of(paper_tracks(records, instances, options["ranges"] or {}))
    if held:  # the site is never the same in the others
        states = [state for state in states if state.track.signal.channel.variable != held.fact]
    mined = mine_patterns(records, states, instances, discovery.labels, search)
    data = MinedData(records, discovery, held_out, len(states), int(search.max_size))
    return Patterns(mined, labelled.classes, table.clock, data, warnings)


def _split(
    labelled: Labelled, held: HoldOut | None, events: Events
) -> tuple[MiningSample, MiningSample | None]:
    everyone = MiningSample(labelled.instances, labelled.labels)
    if held is None:
        return everyone, None
    discovery = everyone.take(held.training(events, labelled.table, 0))
    held_out = everyone.take(held.testing(events, labelled.table))
    if any(len(set(side.labels)) < max(len(labelled.classes), 2) for side in (discovery, held_out)):
        raise OptionError(
            f"`hold_out=` needs `labels=` with every class on both sides, and {held.text} leaves "
            "some out. Choose another."
        )
    return discovery, held_out


def search_for(
    options: SearchOptions, clock: Clock, records: Records, instances: Instances
) -> Search:
    if options["max_gap"] is None:
        gap = paper_gap(records, instances, clock)
        log.info(f"Gap: {clock.words(gap)}, about a quarter of the usual history (`max_gap=`).")
    else:
        gap = clock.duration(options["max_gap"], "`max_gap=`")
    return Search(
        gap, options["min_support"], options["max_size"], options["delta"], options["max_memory"]
    )


def _unlabelled(events: Events) -> Labelled:
    points = last_times(events, planned_ends=True)
    return Labelled(
        instances_at(events, points)[0], np.zeros(len(points), np.int64), ["all"], points
    )
