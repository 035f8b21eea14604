"""`compare`: cross-validate the default model beside the paper's feature sets."""

from typing import Unpack

import polars as pl
from threadpoolctl import threadpool_limits

from forewarn.api.cohorts import Study
from forewarn.api.frames import in_callers_frames
from forewarn.api.mining import search_for
from forewarn.api.options import COMPARE_DEFAULTS, CompareOptions, for_reading, with_options
from forewarn.base.errors import OptionError
from forewarn.base.progress import quietly
from forewarn.events import ReadOptions, Source, read_events
from forewarn.risk.labels.guards import LEAST_ENTITIES
from forewarn.risk.paper.comparison import cross_validated, methods
from forewarn.states.bands import check_ranges


class _CompareKeywords(CompareOptions, ReadOptions):
    pass


@in_callers_frames
@with_options(**COMPARE_DEFAULTS)
def compare(
    events: Source, labels: Source | None = None, **options: Unpack[_CompareKeywords]
) -> pl.DataFrame:
    """A row for each feature set, scored on 2 to 10 `folds` of whole entities.

    The other options are as for `fit`.
    """
    folds, ranges, seed = options["folds"], options["ranges"] or {}, options["seed"]
    if folds not in range(2, LEAST_ENTITIES + 1):
        raise OptionError(f"`folds=` must be from 2 to {LEAST_ENTITIES}, not {folds}.")
    table = read_events(events, **for_reading(options))
    study = Study.read(table, labels, options)
    cohort = study.check(study.cohort(table)[0])
    check_ranges(cohort.records, ranges)
    tried = methods(
        search_for(options, table.clock, cohort.records, cohort.instances), ranges, seed
    )
    with threadpool_limits(1, "blas"), quietly():
        return cross_validated(cohort, tried, folds, seed)
