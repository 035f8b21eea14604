"""The rows of derived variables. Each depends only on rows that were known when it was."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeVar

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.progress import log
from forewarn.events.derived.definitions import Derivation, derivations_of
from forewarn.events.parsing.names import names_of
from forewarn.events.parsing.units import UNIT
from forewarn.events.standards.revisions import WITHDRAWN
from forewarn.events.table import Events, known_at

AnyEvents = TypeVar("AnyEvents", bound=Events)

_PART, _KNOWN = "\0part", "\0known"  # working columns, which no attribute can clash with


def with_derived_names(events: AnyEvents) -> tuple[AnyEvents, list[Derivation]]:
    """The events with a code for each variable that they can derive, and those derivations."""
    if not (derivations := derivations_of(events.reading, events.clock)):
        return events, []
    names, possible = set(events.variables), []
    for each in derivations:
        if absent := [part for part in each.expression.parts if part not in names]:
            _report_absent(absent[0], each.name, events)
        else:
            names.add(each.name)
            possible.append(each)
    coded = events.variables.cast(pl.Enum(sorted(names)))
    rows = events.rows.with_columns(coded.gather(events.rows["variable"].to_physical()))
    stored = {each.name: each.stored for each in derivations}
    reading = {**events.reading, "remembered": {**events.reading["remembered"], "derive": stored}}
    return replace(events, rows=rows, reading=reading), possible


def derive(events: Events, derivations: Sequence[Derivation]) -> Events:
    """With the derived rows after the others. The events must have a code for every name."""
    for each in derivations:
        if (derived := _rows_of(each, events.rows)).height:
            rows = pl.concat([events.rows, derived], how="diagonal", rechunk=True)
            events = replace(events, rows=rows)
    return events


def _rows_of(derivation: Derivation, rows: pl.DataFrame) -> pl.DataFrame:
    from forewarn.events.derived.alignment import aligned

    parts, name = derivation.expression.parts, derivation.name
    places = {part: place for place, part in enumerate(parts)}
    part_of = names_of(rows["variable"]).replace_strict(places, default=None, return_dtype=pl.Int64)
    readings = rows.with_columns(part_of.gather(rows["variable"].to_physical()).alias(_PART))
    text = pl.col("text").str.to_lowercase() if "text" in rows else pl.lit(None, pl.String)
    readings = readings.drop_nulls(_PART).with_columns(
        known_at(rows).fill_null(-FOREVER).alias(_KNOWN), text=text
    )
    readings = readings.sort("entity", "time", _KNOWN, "value", "text")
    entity, time, known, part = (
        readings[column].to_physical().cast(pl.Int64).fill_null(-FOREVER).to_numpy(writable=True)
        for column in ("entity", "time", _KNOWN, _PART)
    )
    versions = aligned(entity, time, known, part, len(parts))
    versions = versions[np.lexsort((versions[:, 1], versions[:, 0]))]
    first, moment, *chosen = versions.T
    cells = []
    for at, column, max_age in zip(chosen, parts.values(), derivation.max_ages, strict=True):
        stands = (at >= 0) & ((time[at] == -FOREVER) | (time[first] - time[at] <= max_age))
        if "end" in rows:
            stands &= readings["end"].fill_null(FOREVER).to_numpy()[at] >= time[first]
        cells.append(readings[column].gather(at).set(pl.Series(~stands), None))
    value = derivation.expression(cells)
    is_revision = pl.Series(np.diff(first, prepend=-1) == 0)
    is_news = value.ne_missing(value.shift().set(~is_revision, None))
    derived = readings.select("entity", "time", pl.col("^offset$"))[first].with_columns(
        pl.Series(_KNOWN, moment), value, variable=pl.lit(name, rows.schema["variable"])
    )
    derived = _unless_recorded(derived.filter(is_news), rows.filter(variable=name))
    if "available" in rows:
        is_late = pl.col(_KNOWN) > pl.col("time").fill_null(-FOREVER)
        derived = derived.with_columns(available=pl.when(is_late).then(_KNOWN))
    if derived["value"].has_nulls():
        derived = derived.with_columns(
            text=pl.when(pl.col("value").is_null()).then(pl.lit(WITHDRAWN))
        )
    return derived.drop(_KNOWN)


def _unless_recorded(derived: pl.DataFrame, recorded: pl.DataFrame) -> pl.DataFrame:
    """A row of that name in the source stands, so a converted table may be read again."""
    if recorded.is_empty():
        return derived
    since = recorded.group_by("entity", "time").agg(
        since=known_at(recorded).fill_null(-FOREVER).min()
    )
    derived = derived.join(
        since, ["entity", "time"], "left", nulls_equal=True, maintain_order="left"
    )
    return derived.filter(pl.col(_KNOWN) < pl.col("since").fill_null(FOREVER)).drop("since")


def _report_absent(part: str, name: str, events: Events) -> None:
    names = events.variables
    by_stem = dict(zip(names.str.replace(UNIT, "").str.to_lowercase(), names, strict=True))
    stem = pl.Series([part]).str.replace(UNIT, "").str.to_lowercase()[0]
    hint = "".join(f" Is it {by_stem[near]!r}?" for near in get_close_matches(stem, by_stem, 1))
    log.warning(f"{events.source} has no {part!r}, so {name!r} cannot be derived.{hint}")
