"""`mine`: patterns exactly as they are defined."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Unpack

import numpy as np
import polars as pl

from forewarn.api.frames import in_callers_frames
from forewarn.api.inputs import Labelled, read_labelled
from forewarn.api.options import MineOptions, SearchOptions, for_reading, with_options
from forewarn.base.clock import Clock
from forewarn.base.errors import DataError, OptionError, counted
from forewarn.base.progress import log
from forewarn.changes.display import UncutFrame
from forewarn.events import Events, ReadOptions, Source, read_events
from forewarn.patterns.miner import Mined, Search, mine_patterns
from forewarn.patterns.stored import FORMAT, PatternFile, StoredPattern, pattern_fields, tracks_used
from forewarn.patterns.words import distinct_words
from forewarn.states.bands import paper_tracks, states_of
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, instances_at, last_times
from forewarn.states.records import Records
from forewarn.states.scales import paper_gap


class Patterns:
    """Mined patterns, the best or else the commonest first. It has a length, and can be indexed.

    Each pattern has the fields that it has in the file, such as `text`, `counts` and `predicts`.
    """

    def __init__(self, mined: Mined, classes: dict[str, int], clock: Clock) -> None:
        self._mined, self._classes, self._clock = mined, classes, clock

    def __len__(self) -> int:
        return len(self._mined)

    def __iter__(self) -> Iterator[StoredPattern]:
        return iter(self._file.patterns)

    def __getitem__(self, place: int) -> StoredPattern:
        return self._file.patterns[place]

    def __repr__(self) -> str:
        return f"{counted(len(self), 'pattern')}\n{self.to_frame()}"

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()

    def to_frame(self) -> pl.DataFrame:
        """A row for each pattern: its text, its count in each class, and what it predicts."""
        return frame_of(self._file)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON pattern file."""
        self._file.save(path)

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
    cuts in place of its percentiles. `max_memory` is in GB.
    """
    reading = for_reading(options)
    keep = options["keep"] or ("frequent" if labels is None else "predictive")
    if keep not in ("frequent", "predictive"):
        raise OptionError(f"`keep=` is frequent or predictive, not {keep!r}.")
    table = read_events(events, **reading)
    labelled = _unlabelled(table) if labels is None else read_labelled(labels, table, reading)
    if keep == "predictive" and len(labelled.classes) < 2:
        raise DataError(
            "Predictive patterns need `labels=` with two or more classes, and there is only one. "
            'Add the others, or use `keep="frequent"`.'
        )
    records, instances = read_records(table), labelled.instances
    search = search_for(options, table.clock, records, instances)
    if keep == "frequent":
        search = replace(search, delta=None)
    states = states_of(paper_tracks(records, instances, options["ranges"] or {}))
    mined = mine_patterns(records, states, instances, labelled.labels, search)
    return Patterns(mined, labelled.sizes(), table.clock)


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
