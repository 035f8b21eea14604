"""The OMOP Common Data Model, 5.3 and 5.4, in a database or as a folder of tables."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from forewarn.base.errors import DataError, some_of
from forewarn.base.progress import log
from forewarn.events.formats.database import NAME, SqlSource
from forewarn.events.formats.files import joined, read_files
from forewarn.events.options import ReadOptions
from forewarn.events.parsing.columns import find, folded, require
from forewarn.events.parsing.names import as_text
from forewarn.events.parsing.values import without_blanks
from forewarn.events.raw import RawTable, data_error
from forewarn.events.standards import lacking
from forewarn.events.standards.codes import Codebook, Coding, Concept


class _Domain(NamedTuple):
    prefix: str  # of _concept_id and _source_value
    start: str  # of _date and _datetime
    end: str | None = None


_DOMAINS = {
    "measurement": _Domain("measurement", "measurement"),
    "observation": _Domain("observation", "observation"),
    "drug_exposure": _Domain("drug", "drug_exposure_start", "drug_exposure_end"),
    "condition_occurrence": _Domain("condition", "condition_start", "condition_end"),
    "device_exposure": _Domain("device", "device_exposure_start", "device_exposure_end"),
    "procedure_occurrence": _Domain("procedure", "procedure"),
}
_AUXILIARY = {
    "outcomes": ("death", {"time": "death"}),
    "stays": ("visit_occurrence", {"start": "visit_start", "end": "visit_end"}),
}
_TABLES = {*_DOMAINS, "person", "concept", "death", "visit_occurrence"}
# The CDM's other tables whose names hold one of those.
_OTHERS = {
    "observation_period", "concept_ancestor", "concept_class", "concept_relationship",
    "concept_synonym", "concept_recommended", "source_to_concept_map",
}  # fmt: skip
_OPERATORS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}
_CLOCK = r"(?i)(?:^|[ T])([0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[ap]m)?)"
_WHOLE_DAY = (
    r"(?i)^(?<day>[^:]+?)"
    r"(?:[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00(?:\.0+)?)? ?am)(?<zone> ?[a-z+-].*)?)?$"
)
_MOST_IDS = 1000  # in one IN list, which is Oracle's limit
_REQUIRED = "The OMOP CDM requires it."
_NO_PART = "If it is no part of the OMOP table {}, move it out of the folder."


class Tables(NamedTuple):
    # Each reads a table. It may leave out the concepts that are not among the given ids.
    readers: dict[str, Callable[[pl.Series | None], RawTable]]
    others: list[str]  # the files or tables that are not read


def in_folder(folder: Path, paths: Sequence[Path], options: ReadOptions) -> Tables | None:
    files = defaultdict(list)
    for path in paths:
        files[_table_of(path.relative_to(folder))].append(path)
    others = [path.name for path in files.pop("", [])]
    readers: Any = {name: partial(_from_files, name, files[name], options) for name in files}
    return Tables(readers, others) if _is_omop(set(files)) else None


def in_database(database: SqlSource) -> Tables:
    found = database.tables(database.schema)
    if not _is_omop(known := found.keys() & _TABLES):
        raise data_error(
            NAME, f"has no OMOP tables. It has: {some_of(sorted(found)) or 'none'}. End its URL in "
            "?schema=NAME if they are in another schema, or write a recipe with queries.",
        )  # fmt: skip
    readers: Any = {name: partial(_from_database, database, found[name]) for name in known}
    return Tables(readers, sorted(found.keys() - known))


def _is_omop(tables: set[str]) -> bool:
    return bool(tables & {"person", "concept"}) and len(tables) > 1


def _from_files(name: str, paths: list[Path], options: ReadOptions, _: object) -> RawTable:
    parts = read_files(paths, name, {folded("person_id"), folded("concept_id")}, name, options)
    for part in parts:
        require(part, "concept_id" if name == "concept" else "person_id", _NO_PART.format(name))
    raw = joined([part.having(part.frame.rename(str.lower)) for part in parts], name)
    if len(paths) > 1 and f"{name}_id" in raw.frame:  # parts may overlap
        key = as_text(raw.frame[f"{name}_id"])
        raw = raw.filter(key.is_null() | raw.frame.to_struct().is_first_distinct())
    return raw


def _from_database(database: SqlSource, table: str, ids: pl.Series | None) -> RawTable:
    queries, name = [f"SELECT * FROM {table}"], f"The table {table}"
    if ids is not None:
        used = ["0", *ids.cast(pl.Int64, strict=False).drop_nulls().unique().cast(pl.String)]
        lists = (", ".join(used[at : at + _MOST_IDS]) for at in range(0, len(used), _MOST_IDS))
        queries = [f"{queries[0]} WHERE concept_id IN ({listed})" for listed in lists]
    parts = [database.query(query, name) for query in queries]
    raw = joined([part for part in parts if part.frame.height] or parts[:1], name)
    # OHDSI's tools keep dates in SQLite as Unix time, in floats.
    unix = pl.selectors.matches("_date(time)?$") & pl.selectors.float()
    times = (unix * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    return raw.having(raw.frame.rename(str.lower).with_columns(times))


def _table_of(path: Path) -> str:
    """A table may have a folder, or come in parts, or bear its schema's name.

    >>> [_table_of(Path(name)) for name in ("cdm.MEASUREMENT_2.csv", "observation_period.csv")]
    ['measurement', '']
    """
    parts = [part.lower() for part in path.parts if "=" not in part]
    exact = [part for part in parts if part in _TABLES | _OTHERS]
    for part in exact or parts[::-1]:
        words = f"_{re.sub('[^a-z]+', '_', part)}_"
        if held := [name for name in _TABLES | _OTHERS if f"_{name}_" in words]:
            name = max(sorted(held), key=len)
            return name if name in _TABLES and f"{name}_ext_" not in words else ""
    return ""


def omop_events(source: Tables, options: ReadOptions, learned: dict[str, Any]) -> list[RawTable]:
    read = {
        name: _OmopTable(name, source) for name in (*_DOMAINS, "person") if name in source.readers
    }
    clinical = {name: table for name, table in read.items() if table.raw.frame.height}
    if not clinical:
        raise DataError(f"OMOP data needs rows in one of these: {', '.join(_DOMAINS)}.")
    concepts = _Concepts(source, list(clinical.values()), options, learned)
    unread = f" Not read: {some_of(source.others, 12)}." if source.others else ""
    log.info(f"Read as OMOP: {', '.join(clinical)}.{unread}")
    person = clinical.pop("person", None)
    tables = [_facts(table, _DOMAINS[name], concepts) for name, table in clinical.items()]
    return tables + (_person(person, concepts) if person else [])


def omop_auxiliary(source: Tables, kind: str) -> RawTable:
    """Deaths as outcomes, or visits as stays."""
    name, times = _AUXILIARY.get(kind, ("", {}))
    if name not in source.readers:
        raise lacking("This OMOP data", kind, name and f"{name} table")
    table = _OmopTable(name, source)
    return table.rows(**{role: table.moment(stem) for role, stem in times.items()})


class _OmopTable:
    def __init__(self, name: str, source: Tables, concept_ids: pl.Series | None = None) -> None:
        self.raw = replace(source.readers[name](concept_ids), midnights_are_dates=True)

    def text(self, column: str, required: bool = False) -> pl.Series:
        found = require(self.raw, column, _REQUIRED) if required else find(self.raw, column)
        if found is None:
            return pl.Series(column, dtype=pl.String).clear(self.raw.frame.height)
        return without_blanks(as_text(self.raw.frame[found]))

    def moment(self, stem: str) -> pl.Series:
        """The datetime or else the date, with any time of day that has a column to itself."""
        exact = self.text(f"{stem}_datetime")
        moment = exact.fill_null(self.text(f"{stem}_date", required=not exact.count()))
        clock = self.text(f"{stem}_time").str.extract(_CLOCK)
        if not clock.count():
            return moment
        day, zone = moment.str.extract_groups(_WHOLE_DAY).struct.unnest()
        return (day + " " + clock + zone.fill_null("")).fill_null(moment).alias(moment.name)

    def rows(self, **columns: pl.Series | pl.Expr) -> RawTable:
        entity = self.text("person_id", required=True).to_frame("entity")
        return self.raw.having(entity.with_columns(**columns))


class _Concepts:
    """Names for the concepts in use. A whole vocabulary has millions of others."""

    def __init__(
        self,
        source: Tables,
        tables: list[_OmopTable],
        options: ReadOptions,
        learned: dict[str, Any],
    ) -> None:
        self._variables = Codebook("codes", options, learned)
        self._answers = Codebook("answers", options, learned)
        self.known = pl.DataFrame(schema=dict.fromkeys(("id", "name", "code"), pl.String))
        if "concept" not in source.readers:
            log.warning("This OMOP data has no concept table, so new variables go by number.")
            return
        used = [
            table.text(column).unique()
            for table in tables
            for column in table.raw.frame.columns
            if folded(column).endswith("concept id")
        ]
        wanted = pl.concat([self.known["id"], *used])
        concept = _OmopTable("concept", source, wanted)
        concept.raw = concept.raw.filter(concept.text("concept_id", True).is_in(wanted.implode()))
        columns = {part: concept.text(f"concept_{part}") for part in self.known.columns}
        self.known = pl.DataFrame(columns).drop_nulls("id").unique("id", keep="first")

    def variables(self, ids: pl.Series) -> pl.Series:
        """Concepts share names, so the number stays in the variable's."""
        concepts = self._concepts(ids, "name")
        names = self._variables.variables(concepts.values(), unnamed="concept ")
        return _replaced(ids, {number: names[each] for number, each in concepts.items()})

    def words(self, ids: pl.Series, source: pl.Series, part: str = "name") -> pl.Series:
        """What a model knows a concept as, or its name, or else what the source wrote."""
        concepts = self._concepts(ids, part)
        self._answers.answers([one for one in concepts.values() if one.codings[0].display])
        keys = {number: each.codings[0].key for number, each in concepts.items()}
        names = self._answers.names
        known = {number: names[key] for number, key in keys.items() if key in names}
        return _replaced(ids, known).fill_null(source)

    def _concepts(self, ids: pl.Series, part: str) -> dict[str, Concept]:
        used = _mapped(ids).drop_nulls().unique()
        displays = dict(self.known.select("id", part).drop_nulls().iter_rows())
        return {key: Concept((Coding(f"OMOP {part}", key, displays.get(key, "")),)) for key in used}


def _replaced(ids: pl.Series, names: dict[str, str]) -> pl.Series:
    return ids.replace_strict(names, default=None, return_dtype=pl.String)


def _mapped(ids: pl.Series) -> pl.Series:
    """Null for concept 0, which stands for "no matching concept"."""
    return ids.set(ids.eq_missing("0"), None)


def _facts(table: _OmopTable, domain: _Domain, concepts: _Concepts) -> RawTable:
    ids = _mapped(table.text(f"{domain.prefix}_concept_id", required=True))
    source = f"{domain.prefix} " + table.text(f"{domain.prefix}_source_value")
    time = table.moment(domain.start)
    table.raw.refuse(time, time.is_null(), f"is empty, and so is the date. {_REQUIRED}")
    columns = {"time": time, "variable": concepts.variables(ids).fill_null(source)}
    if domain.end and any(find(table.raw, f"{domain.end}_{part}") for part in ("date", "datetime")):
        columns["end"] = table.moment(domain.end)
        if domain.prefix == "drug":  # its end is required, so an empty one is not "ongoing"
            columns["end"] = columns["end"].fill_null(_supplied_until(table, time))
    if domain.prefix in ("measurement", "observation"):
        operator = table.text("operator_concept_id").replace_strict(_OPERATORS, default="")
        number = operator.fill_null("") + table.text("value_as_number")
        words = table.text("value_as_string").fill_null(table.text("value_source_value"))
        columns["value"] = number.fill_null(_worded(table, "value_as", words, concepts))
        units = table.text("unit_concept_id")
        unit = concepts.words(units, table.text("unit_source_value"), "code")
        columns["unit"] = unit.fill_null("unit " + _mapped(units))
    return table.rows(**columns)


def _supplied_until(table: _OmopTable, start: pl.Series) -> pl.Series:
    """The last of `days_supply` days, or else the start."""
    first = start.str.head(10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
    supply = table.text("days_supply").cast(pl.Float64, strict=False).clip(1, 36_500)
    last = (first + supply.cast(pl.Int32, strict=False) - 1).cast(pl.Date)
    return last.cast(pl.String).fill_null(start)


def _worded(table: _OmopTable, stem: str, source: pl.Series, concepts: _Concepts) -> pl.Series:
    ids = table.text(f"{stem}_concept_id")
    return concepts.words(ids, source).fill_null("concept " + _mapped(ids))


def _person(table: _OmopTable, concepts: _Concepts) -> list[RawTable]:
    facts = {"birth year": table.text("year_of_birth")}
    for name in ("gender", "race", "ethnicity"):
        facts[name] = _worded(table, name, table.text(f"{name}_source_value"), concepts)
    return [
        table.rows(time=pl.lit(None), variable=pl.lit(name), value=value).filter(
            value.is_not_null()
        )
        for name, value in facts.items()
    ]
