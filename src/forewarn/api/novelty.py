"""How unlike its past each entity's day is."""

from typing import Unpack

import polars as pl

from forewarn.api.frames import in_callers_frames
from forewarn.changes import novelty as scoring
from forewarn.changes.log.event_log import Names, read_log
from forewarn.events import ReadOptions, Source
from forewarn.events.shards import open_events


@in_callers_frames
def novelty(
    events: Source,
    *,
    attribute: Names = (),
    ignore: Names = (),
    away: Source | None = None,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame:
    """One row for each entity and day with events: entity, time, events, score, facet, reason.

    The score uses only earlier days, and is null for an entity's first ten. `attribute`, `ignore`
    and `away` are as for `survey_changes`.
    """
    with open_events(events, reading) as shards:
        event_log = read_log(
            shards, attributes=attribute, ignore=ignore, away=away,
            live=True, whole_days=False, outages=False,
        )  # fmt: skip
        return scoring.novelty(event_log)
