"""The OMOP Common Data Model, 5.3 and 5.4, as a folder with a file or a subfolder a table."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.base.progress import log
from forewarn.events.columns import find, folded, require
from forewarn.events.formats.files import joined, read_files, stem_and_suffix
from forewarn.events.names import as_text
from forewarn.events.options import ReadOptions
from forewarn.events.raw import RawTable
from forewarn.events.values import without_blanks


class _Domain(NamedTuple):
    prefix: str  # of _concept_id and _source_value
    start: str  # of _date and _datetime
    end: str | None = None


_DOMAINS = {
    "measurement": _Domain("measurement", "measurement"),
    "observation": _Domain("observation", "observation"),
    "drug_exposure": _Domain("drug", "drug_exposure_start", "drug_exposure_end"),
    "condition_occurrence": _Domain("condition", "condition_start", "condition_end"),
    "procedure_occurrence": _Domain("procedure", "procedure"),
}
_BESIDE = {
    "outcomes": ("death", {"time": "death"}),
    "stays": ("visit_occurrence", {"start": "visit_start", "end": "visit_end"}),
}
_TABLES = {*_DOMAINS, "person", "concept", "death", "visit_occurrence"}
_OPERATORS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}
_REQUIRED = "The OMOP CDM requires it."


def omop_files(folder: Path, paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The folder's files by table, or nothing if it is not an OMOP export."""
    tables = defaultdict(list)
    for path in paths:
        name = stem_and_suffix(Path(path.relative_to(folder).parts[0]))[0].lower()
        if name in _TABLES:
            tables[name].append(path)
    return tables if tables.keys() & {"person", "concept"} and len(tables) > 1 else {}


def omop_events(files: dict[str, list[Path]], options: ReadOptions) -> list[RawTable]:
    clinical = {
        name: _Table(name, files, options) for name in (*_DOMAINS, "person") if name in files
    }
    if not clinical:
        raise ForewarnError(f"An OMOP folder needs one of these tables: {', '.join(_DOMAINS)}.")
    concepts = _Concepts(files, list(clinical.values()), options)
    log.info(f"Read as OMOP: {', '.join(clinical)}.")
    person = clinical.pop("person", None)
    tables = [_facts(table, _DOMAINS[name], concepts) for name, table in clinical.items()]
    return tables + (_person(person, concepts) if person else [])


def omop_beside(files: dict[str, list[Path]], kind: str, options: ReadOptions) -> RawTable:
    """Deaths as outcomes, or visits as stays."""
    name, times = _BESIDE.get(kind, ("", {}))
    if name not in files:
        lacks = f"has no {name} table" if name else "only has events, outcomes and stays"
        raise ForewarnError(f"This OMOP folder {lacks}. Give the {kind} as a file of their own.")
    table = _Table(name, files, options)
    return table.rows(**{role: table.moment(stem) for role, stem in times.items()})


class _Table:
    def __init__(self, name: str, files: dict[str, list[Path]], options: ReadOptions) -> None:
        wanted = {folded("person_id"), folded("concept_id")}
        self.raw = joined(read_files(files[name], name, wanted, name, options), name)

    def text(self, column: str, required: bool = False) -> pl.Series:
        found = require(self.raw, column, _REQUIRED) if required else find(self.raw, column)
        if found is None:
            return pl.Series(column, dtype=pl.String).clear(self.raw.frame.height)
        return without_blanks(as_text(self.raw.frame[found]))

    def moment(self, stem: str) -> pl.Series:
        """Exports write an unknown time of day as midnight, so midnight is read as a bare date."""
        exact = self.text(f"{stem}_datetime")
        is_midnight = exact.str.contains(r"[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00:?00)?$")
        date = self.text(f"{stem}_date", required=not exact.count()).str.replace(r"[ T]00:00.*", "")
        return exact.set(is_midnight.fill_null(False), None).fill_null(date).fill_null(exact)

    def rows(self, **columns: pl.Series | pl.Expr) -> RawTable:
        entity = self.text("person_id", required=True).to_frame("entity")
        return self.raw.having(entity.with_columns(**columns))


class _Concepts:
    """Names for the concepts in use. A whole vocabulary has millions of others."""

    def __init__(
        self, files: dict[str, list[Path]], tables: list[_Table], options: ReadOptions
    ) -> None:
        self.known = pl.DataFrame(schema=dict.fromkeys(("id", "name", "code"), pl.String))
        if "concept" not in files:
            log.warning("This OMOP folder has no concept table, so variables are named by number.")
            return
        used = [
            table.text(column).unique()
            for table in tables
            for column in table.raw.frame.columns
            if folded(column).endswith("concept id")
        ]
        concept = _Table("concept", files, options)
        wanted = pl.concat([self.known["id"], *used]).implode()
        concept.raw = concept.raw.filter(concept.text("concept_id", True).is_in(wanted))
        columns = {part: concept.text(f"concept_{part}") for part in self.known.columns}
        self.known = pl.DataFrame(columns).drop_nulls("id").unique("id", keep="first")

    def look_up(self, ids: pl.Series, part: str = "name") -> pl.Series:
        """Null for concept 0, which stands for "no matching concept"."""
        known = self.known.filter(pl.col("id") != "0")
        return ids.replace_strict(known["id"], known[part], default=None, return_dtype=pl.String)

    def words(self, ids: pl.Series, source: pl.Series) -> pl.Series:
        return self.look_up(ids).fill_null(source).fill_null("concept " + _mapped(ids))


def _mapped(ids: pl.Series) -> pl.Series:
    return ids.set(ids.eq_missing("0"), None)


def _facts(table: _Table, domain: _Domain, concepts: _Concepts) -> RawTable:
    ids = _mapped(table.text(f"{domain.prefix}_concept_id", required=True))
    source = f"{domain.prefix} " + table.text(f"{domain.prefix}_source_value")
    # Concepts share names, so the number stays in the variable's.
    variable = (concepts.look_up(ids) + " (" + ids + ")").fill_null("concept " + ids)
    time = table.moment(domain.start)
    table.raw.refuse(time, time.is_null(), f"is empty, and so is the date. {_REQUIRED}")
    columns = {"time": time, "variable": variable.fill_null(source)}
    if domain.end and find(table.raw, f"{domain.end}_date"):
        columns["end"] = table.moment(domain.end)
    if domain.prefix in ("measurement", "observation"):
        operator = table.text("operator_concept_id").replace_strict(_OPERATORS, default="")
        number = operator.fill_null("") + table.text("value_as_number")
        words = table.text("value_as_string").fill_null(table.text("value_source_value"))
        columns["value"] = number.fill_null(
            concepts.words(table.text("value_as_concept_id"), words)
        )
        unit = concepts.look_up(table.text("unit_concept_id"), "code")
        columns["unit"] = unit.fill_null(table.text("unit_source_value"))
        columns["unit"] = columns["unit"].fill_null(
            "unit " + _mapped(table.text("unit_concept_id"))
        )
    return table.rows(**columns)


def _person(table: _Table, concepts: _Concepts) -> list[RawTable]:
    facts = {"birth year": table.text("year_of_birth")}
    for name in ("gender", "race", "ethnicity"):
        ids, source = table.text(f"{name}_concept_id"), table.text(f"{name}_source_value")
        facts[name] = concepts.words(ids, source)
    return [
        table.rows(time=pl.lit(None), variable=pl.lit(name), value=value).filter(
            value.is_not_null()
        )
        for name, value in facts.items()
    ]
