"""From what a caller passes to instances, with the checks that span two tables."""

from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import Duration
from forewarn.base.errors import ForewarnError, counted, some_of
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source, read_times
from forewarn.risk.schedule import Periods, grid, periods_of, stays_of
from forewarn.states.instances import Instances, entity_codes, instances_at, last_times
from forewarn.states.records import Records


class Labelled(NamedTuple):
    instances: Instances
    labels: np.ndarray  # places in `classes`
    classes: list[str]
    table: pl.DataFrame  # in the order of the instances

    def sizes(self) -> dict[str, int]:
        return dict(zip(self.classes, np.bincount(self.labels).tolist(), strict=True))


def read_labelled(
    labels: Source, events: Events, reading: ReadOptions, columns: tuple[str, ...] = ()
) -> Labelled:
    table = read_times(labels, events, "labels", columns, **reading)
    check_entities(table, events, "labels")
    instances, order = instances_at(events, table)
    table = table[order]
    classes = table["label"].unique().sort().to_list()
    codes = table["label"].cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)
    return Labelled(instances, codes, classes, table)


def check_entities(table: pl.DataFrame, events: Events, kind: str) -> None:
    names = table["entity"].unique(maintain_order=True)
    absent = names.filter(entity_codes(events, names) >= len(events.entities))
    if len(absent) == len(names) > 0 and kind != "points":
        raise ForewarnError(
            f"The {kind} match no entity in {events.source}. They name {some_of(names, 3)}, and "
            f"the events name {some_of(events.entities, 3)}. Check that both use the same ids."
        )
    if len(absent):
        who = counted(len(absent), "entity", "entities")
        log.warning(f"{who} in the {kind} with no events: {some_of(absent, 3)}.")


def read_stays(stays: Source | None, events: Events, reading: ReadOptions) -> Periods | None:
    if stays is None:
        return None
    table = read_times(stays, events, "stays", **reading)
    check_entities(table, events, "stays")
    return stays_of(table, events)


def with_stays(records: Records, stays: Periods | None) -> Records:
    if stays is None:
        return records
    return records.entered_at(stays.entity[stays.recorded], stays.start[stays.recorded])


def positive_duration(written: Duration, events: Events, option: str) -> int:
    if ticks := events.clock.duration(written, option):
        return ticks
    raise ForewarnError(f"{option} is zero. Give a duration above zero, such as 6h.")


def points_table(
    events: Events,
    at: Source | None,
    every: Duration | None,
    stays: Periods | None,
    reading: ReadOptions,
) -> pl.DataFrame:
    """Prediction points as given, on a grid, or at each entity's last time."""
    if at is not None and every is not None:
        raise ForewarnError("Give --at or --every, not both.")
    if at is not None:
        table = read_times(at, events, "points", **reading)
        check_entities(table, events, "points")
        return table
    if every is None:
        return last_times(events)
    periods = stays or periods_of(events)
    if unwatched := len(events.entities) - len(np.unique(periods.entity[periods.recorded])):
        why = "no stay" if stays else "no timed event"
        log.warning(f"No points for {counted(unwatched, 'entity', 'entities')} with {why}.")
    period, time = grid(periods, positive_duration(every, events, "--every"))
    return pl.DataFrame({"entity": periods.names.gather(period), "time": time})
