"""`compare`: cross-validate the default model beside the paper's feature sets."""

from collections.abc import Collection
from typing import Unpack

import polars as pl
from threadpoolctl import threadpool_limits

from forewarn.api.cohorts import Study
from forewarn.api.mining import gap_for
from forewarn.api.targets import Target
from forewarn.base.clock import Duration
from forewarn.base.errors import ForewarnError
from forewarn.base.progress import quietly
from forewarn.events import ReadOptions, Source, read_events
from forewarn.patterns.miner import DELTA, MAX_MEMORY, SIZE, Search
from forewarn.risk.labels.guards import LEAST_ENTITIES
from forewarn.risk.paper.comparison import cross_validated, methods
from forewarn.states.bands import Ranges, check_ranges


def compare(
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    stays: Source | None = None,
    ignore: Collection[str] = (),
    trust: Collection[str] = (),
    folds: int = 5,
    ranges: Ranges | None = None,
    max_gap: Duration | None = None,
    min_support: float = 0.1,
    max_size: int = SIZE,
    delta: float = DELTA,
    max_memory: float = MAX_MEMORY,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame:
    """A row for each feature set, scored on 2 to 10 `folds` of whole entities.

    The other options are as for `fit`.
    """
    if folds not in range(2, LEAST_ENTITIES + 1):
        raise ForewarnError(f"--folds must be from 2 to {LEAST_ENTITIES}, not {folds}.")
    table, target = read_events(events, **reading), Target(labels, outcomes, horizon, every)
    study = Study.read(table, target, stays, ignore, trust, reading)
    cohort = study.check(study.cohort(table)[0])
    check_ranges(cohort.records, ranges or {})
    gap = gap_for(max_gap, table, cohort.records, cohort.instances)
    search = Search(gap, min_support, max_size, delta, max_memory)
    tried = methods(search, ranges or {}, seed)
    with threadpool_limits(1, "blas"), quietly():
        return cross_validated(cohort, tried, folds, seed)
