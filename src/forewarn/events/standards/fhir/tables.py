"""An export's rows as one table: its events, its deaths as outcomes, or its Encounters as stays."""

from collections import Counter, defaultdict
from typing import Any

import polars as pl

from forewarn.events.formats.records import text_column
from forewarn.events.options import ReadOptions, setting
from forewarn.events.raw import RawTable
from forewarn.events.standards import lacking
from forewarn.events.standards.codes import Concept
from forewarn.events.standards.fhir.dates import at_offset, offset_of
from forewarn.events.standards.fhir.export import Export, Placed
from forewarn.events.standards.fhir.rows import ENDINGS, ResourceRow
from forewarn.events.standards.naming import Coded, named_columns


def fhir_table(
    export: Export, kind: str, options: ReadOptions, skipped: Counter[str], learned: dict[str, Any]
) -> RawTable:
    """`learned` gains what a model must remember to read the next export the same way."""
    if kind not in ("events", "outcomes", "stays"):
        raise lacking(export.name, kind, None)
    everything = export.rows(skipped if kind == "events" else Counter())
    if kind == "events":
        skipped.update(str(each.row.text) for each in everything if each.row.table == "skipped")
        rows = events_of(export, everything)
    elif kind == "stays":
        rows = [each for each in everything if each.row.table == "stays" and each.entity]
    else:
        rows = _deaths(export, everything)
    if not rows and kind != "events":
        lacks = "Encounter with a period" if kind == "stays" else "patient who died"
        raise lacking(export.name, kind, lacks)

    columns = {"entity": [each.entity for each in rows]}
    offsets = {} if setting(options, "timezone") else _local_offsets(everything)
    time, end, available = (
        [at_offset(getattr(row, role), offsets.get(entity)) for entity, row, _ in rows]
        for role in ("time", "end", "available")
    )
    if kind == "events":
        columns |= {"time": time, "end": end, "available": available}
        columns |= named([each.row for each in rows], options, learned)
        if not any(columns["text"]):
            del columns["text"]
    elif kind == "stays":
        columns |= {"start": time, "end": end}
    else:
        columns["time"] = [known or died for died, known in zip(time, available, strict=True)]
    frame = pl.DataFrame([text_column(name, cells) for name, cells in columns.items()])
    places = pl.Series([each.place for each in rows], dtype=pl.Int64)
    return export.table(frame, places)


def events_of(export: Export, everything: list[Placed]) -> list[Placed]:
    events = []
    for each in everything:
        if each.row.table == "events" and each.row.drug is None:
            events.append(each)
        elif each.row.table == "events":
            drugs = export.drugs(each)
            events += [each._replace(row=each.row._replace(concept=drug)) for drug in drugs]
    return events


def _deaths(export: Export, everything: list[Placed]) -> list[Placed]:
    """The time of death in the Patient, or else the end of the Encounter in which they died."""
    deaths: dict[str, Placed] = {}
    for table in ("deaths at discharge", "outcomes"):
        for each in everything:
            if each.row.table == table and each.entity:
                deaths[each.entity] = each if each.row.time else deaths.get(each.entity, each)
    for entity, death in deaths.items():
        if not death.row.time:
            raise export.error(
                f": patient {entity!r} died, and no day is given. "
                "Add it in deceasedDateTime, or give the outcomes as a separate file.",
                death.place,
            )
    return list(deaths.values())


def _local_offsets(everything: list[Placed]) -> dict[str | None, str]:
    """By entity, the offset in which its days end last.

    Servers stamp `issued` and the like in UTC, so only the times of events are a guide.
    """
    offsets: defaultdict[str | None, set[str]] = defaultdict(set)
    for entity, row, _ in everything:
        if offset := offset_of(row.time):
            offsets[entity].add(offset)
    return {
        entity: min(written, key=lambda offset: int(offset.replace(":", "")))
        for entity, written in offsets.items()
    }


def named(
    rows: list[ResourceRow], options: ReadOptions, learned: dict[str, Any]
) -> dict[str, list[Any]]:
    coded = [
        Coded(row.concept or Concept(()), row.value, row.unit, row.text, row.answer, row.ending)
        for row in rows
    ]
    return named_columns(coded, options, learned, ENDINGS.values())
