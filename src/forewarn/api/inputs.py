"""From what a caller passes to instances, with the checks that span two tables."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import Duration
from forewarn.base.errors import DataError, OptionError, counted, some_of
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source, read_times
from forewarn.events.auxiliary import Kind
from forewarn.risk.labels.schedule import VISIT, Periods
from forewarn.states.instances import Instances, instances_at
from forewarn.states.records import Records


class Labelled(NamedTuple):
    instances: Instances
    labels: np.ndarray  # places in `classes`
    classes: list[str]
    table: pl.DataFrame  # in the order of the instances


def read_labelled(
    labels: Source, events: Events, reading: ReadOptions, columns: tuple[str, ...] = ()
) -> Labelled:
    table = read_beside(labels, events, "labels", reading, columns)
    instances, order = instances_at(events, table)
    table = table[order]
    classes = table["label"].unique().sort().to_list()
    codes = table["label"].cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)
    return Labelled(instances, codes, classes, table)


def read_beside(
    source: Source, events: Events, kind: Kind, reading: ReadOptions, columns: tuple[str, ...] = ()
) -> pl.DataFrame:
    table = read_times(source, events, kind, columns, **reading)
    _check_entities(table, events, kind)
    return table


def read_stays(stays: Source | None, events: Events, reading: ReadOptions) -> pl.DataFrame | None:
    return None if stays is None else read_beside(stays, events, "stays", reading)


def _check_entities(table: pl.DataFrame, events: Events, kind: str) -> None:
    names = table["entity"].unique(maintain_order=True)
    absent = names.filter(~names.is_in(events.entities.implode()))
    if len(absent) == len(names) > 0 and kind != "points":
        raise DataError(
            f"The {kind} match no entity in {events.source}. They name {some_of(names, 3)}, and "
            f"the events name {some_of(events.entities, 3)}. Check that both use the same ids.",
            source=kind,
            column="entity",
        )
    if len(absent):
        who = counted(len(absent), "entity", "entities")
        log.warning(f"{who} in the {kind} with no events: {some_of(absent, 3)}.")


def with_stays(records: Records, stays: Periods | None) -> Records:
    if stays is None:
        return records
    return records.entered_at(stays.entity[stays.recorded], stays.start[stays.recorded])


def step_of(written: Duration, events: Events) -> int | Literal["visit"]:
    if str(written).strip().lower() == VISIT:
        return VISIT
    return positive_duration(written, events, "`every=`")


def positive_duration(written: Duration, events: Events, option: str) -> int:
    if ticks := events.clock.duration(written, option):
        return ticks
    raise OptionError(f"{option} is zero. Give a duration above zero, such as 6h.")
