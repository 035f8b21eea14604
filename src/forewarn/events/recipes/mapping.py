"""Following one section of a recipe: look up, filter, and build each role's column."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, and_
from pathlib import Path
from typing import Protocol, cast

import polars as pl

from forewarn.events.formats.database import SqlSource
from forewarn.events.formats.files import files_at, joined, read_files
from forewarn.events.options import ReadOptions, checked, setting
from forewarn.events.parsing.columns import ROLES, find, folded, is_flat, no_column, require
from forewarn.events.parsing.names import as_text
from forewarn.events.parsing.values import without_blanks
from forewarn.events.parsing.wildcards import aliased, among, report_unmatched
from forewarn.events.raw import RawTable, data_error
from forewarn.events.recipes.schema import Constant, FileOptions, Lookup, RecipeTable, Section

_FIELD = re.compile(r"\{([^{}]+)\}")
_REMEDY = "Check the recipe."


Mapped = tuple[RawTable, ReadOptions]


class Spool(Protocol):
    """Reads large tables in chunks, and keeps what a recipe makes of them on disk."""

    def of_query(self, database: SqlSource, sql: str, name: str) -> Iterator[RawTable]: ...

    def of_files(
        self, paths: list[Path], wanted: Collection[str], options: ReadOptions
    ) -> Iterator[RawTable] | None:
        """None if the files are to be read whole."""

    def keep(self, section: Iterable[Mapped]) -> None: ...


@dataclass(frozen=True)
class Site:
    """Where one section's tables are."""

    folder: Path
    database: SqlSource | None
    name: str  # of the section, in messages
    spool: Spool | None = None

    def read(
        self, table: RecipeTable, wanted: Collection[str], kind: str, options: ReadOptions
    ) -> Iterable[RawTable]:
        is_cut = isinstance(table, Section) and not table.entity_from_file
        spool = self.spool if is_cut else None
        if table.file is not None:
            paths = files_at(place := self.folder / table.file)
            chunks = spool and spool.of_files(paths, wanted, options)
            return chunks or read_files(paths, str(place), wanted, kind, options)
        name = f"The {'lookup' if isinstance(table, Lookup) else 'query'} of {self.name}"
        if not (self.database and table.query):
            raise data_error(
                name, 'needs a recipe file with its text, and database = "URL" at the top. '
                "A model stores neither.",
            )  # fmt: skip
        if spool:
            return spool.of_query(self.database, table.query, name)
        return [self.database.query(table.query, name)]


def mapped_tables(
    section: Section, site: Site, kind: str, options: ReadOptions, skipped: Counter[str]
) -> Iterator[Mapped]:
    """The section's files with a column for each role, and the options to read those with."""
    for_file = section.model_dump(include=set(FileOptions.model_fields))
    options = cast(ReadOptions, {**options, **checked(for_file)})
    specs = {role: spec for role in ROLES if (spec := getattr(section, role)) is not None}
    wanted = {folded(name) for spec in specs.values() for name in _columns_in(spec)} | set(ROLES)
    filters = [
        (rule, *each) for rule in ("keep", "drop") for each in getattr(section, rule).items()
    ]
    matched: dict[str, set[str]] = defaultdict(set)  # the keys that have, by their setting
    # These come first, since some databases answer no query while another is being fetched.
    others = [_lookup_table(lookup, site, options) for lookup in section.lookup]
    for table in site.read(section, wanted, kind, options):
        ambiguous = []
        for lookup, other in zip(section.lookup, others, strict=True):
            table, code = _looked_up(table, lookup, other, specs.get("variable", []))
            ambiguous.append(code)
        keep = pl.repeat(True, table.frame.height, eager=True)
        for rule, column, values in filters:
            listed = among(_text(table, column).fill_null(""), values, matched[f"{rule} {column}"])
            keep &= listed == (rule == "keep")
        columns = {role: _first_filled(table, spec, options) for role, spec in specs.items()}
        if "variable" in columns:
            columns["variable"] = _named(columns["variable"], ambiguous)
        used = {find(table, name) for spec in specs.values() for name in _columns_in(spec)}
        for role in ROLES:
            if role not in columns and (found := find(table, role)) and found not in used:
                columns[role] = table.frame[found]
        # A wildcard that is meant for variables must not rename units.
        exact = {key: name for key, name in section.aliases.items() if "*" not in key}
        for role, aliases in (("variable", section.aliases), ("unit", exact)):
            if role in columns and aliases:
                columns[role] = aliased(as_text(columns[role]), aliases, matched["aliases"])
        table, shape = _with_others(table, columns, section, kind, matched)
        if not keep.all():
            skipped["left out by the recipe"] += int((~keep).sum())
            table = table.filter(keep)
        yield replace(table, of_many=False), cast(ReadOptions, {**options, **shape})
    keys = {f"{rule} {column}": values for rule, column, values in filters}
    keys |= {"aliases": list(section.aliases), "fixed": section.fixed}
    for key, values in keys.items():
        report_unmatched(f"{site.name}, {key}", values, matched[key])


def _with_others(
    table: RawTable,
    columns: dict[str, pl.Series],
    section: Section,
    kind: str,
    matched: dict[str, set[str]],
) -> tuple[RawTable, ReadOptions]:
    """The roles' columns, with a wide table's variables or a long one's attributes."""
    shape: ReadOptions = {"entity_from_file": section.entity_from_file}
    variables = [*section.columns, *section.fixed]
    if section.fixed and section.variable and not section.columns:
        # A long table, where the fixed facts are some of the rows.
        is_fixed = among(as_text(columns["variable"]), section.fixed, matched["fixed"])
        time = columns.get("time", pl.Series(dtype=pl.String).clear(len(is_fixed)))
        columns["time"], variables = time.clear(len(time)).zip_with(is_fixed, time), []
    names = pl.Series(variables or section.attributes, dtype=pl.String)
    new_names = dict(zip(names, aliased(names, section.aliases, matched["aliases"]), strict=True))
    if variables:
        matched["fixed"].update(section.fixed)
        shape |= {"wide": True, "fixed_columns": [new_names[name] for name in section.fixed]}
        for role in ("variable", "value", "unit"):
            columns.pop(role, None)
        if not section.columns:
            columns["time"] = pl.Series(dtype=pl.String).clear(table.frame.height)
    for name in names:
        shown = new_names[name]
        if shown in columns:
            raise table.error(f": two columns would be named {shown!r}. {_REMEDY}")
        columns[shown] = table.frame[require(table, name, _REMEDY)]
    needed = [] if section.entity_from_file else ["entity"]
    needed += ["start", "end"] if kind == "stays" else ["time"]
    needed += {"events": [] if variables else ["variable"], "labels": ["label"]}.get(kind, [])
    for role in needed:
        if role not in columns:
            raise no_column(table, role, f'Name it in the recipe, as {role} = "...".')
    return table.having(pl.DataFrame(columns)), shape


def _columns_in(spec: list[str | Constant]) -> list[str]:
    written = [each for each in spec if isinstance(each, str) and each]
    return [name for each in written for name in _FIELD.findall(each) or [each]]


def _text(table: RawTable, name: str) -> pl.Series:
    column = table.frame[require(table, name, _REMEDY)]
    if not is_flat(column):
        raise table.error(f": column {name!r} holds lists or objects. {_REMEDY}")
    return as_text(column)


def _first_filled(table: RawTable, spec: list[str | Constant], options: ReadOptions) -> pl.Series:
    if len(spec) == 1 and _columns_in(spec) == spec:
        return table.frame[require(table, str(spec[0]), _REMEDY)]
    filled = pl.Series(dtype=pl.String).clear(table.frame.height)
    for place, each in enumerate(spec, 1):
        cells = _built(table, each)
        if place < len(spec):
            unknown = cells.is_in(setting(options, "missing", [])).fill_null(False)
            cells = without_blanks(cells.set(unknown, None))
        filled = filled.fill_null(cells)
    return filled


def _built(table: RawTable, spec: str | Constant) -> pl.Series:
    if isinstance(spec, Constant) or not spec:
        text = spec.constant if isinstance(spec, Constant) else ""
        return pl.repeat(text or None, table.frame.height, dtype=pl.String, eager=True)
    pieces = _FIELD.split(spec)
    if len(pieces) == 1:
        return _text(table, spec)
    fields = [_text(table, name) for name in pieces[1::2]]
    filled = (
        field.fill_null("") + after for field, after in zip(fields, pieces[2::2], strict=True)
    )
    empty = reduce(and_, (field.is_null() for field in fields))
    return (pieces[0] + reduce(add, filled)).str.strip_chars().set(empty, None)


def _lookup_table(lookup: Lookup, site: Site, options: ReadOptions) -> RawTable:
    key = lookup.key or lookup.on
    other = joined([*site.read(lookup, {folded(key)}, key, options)], lookup.file or site.name)
    keys = _text(other, key)
    other.refuse(
        keys, ~keys.is_first_distinct() & keys.is_not_null(),
        "occurs twice, so it cannot be looked up. Keep one row for each key.",
    )  # fmt: skip
    return other.filter(keys.is_not_null())


def _looked_up(
    table: RawTable, lookup: Lookup, other: RawTable, variable: list[str | Constant]
) -> tuple[RawTable, pl.Series]:
    """The table with the looked-up columns, and each row's code where its name is not enough."""
    keys, codes = _text(other, lookup.key or lookup.on), _text(table, lookup.on)
    rows = codes.cast(pl.Enum(keys), strict=False).to_physical()
    added = [column.gather(rows) for column in other.frame if not find(table, column.name)]
    # The dictionary shows which names are shared, so that naming is the same for every extract.
    naming = [name for name in _columns_in(variable) if not find(table, name) and find(other, name)]
    unclear = pl.repeat(False, len(codes), eager=True)
    if naming and folded(lookup.on) not in map(folded, _columns_in(variable)):
        names = pl.DataFrame({name: _text(other, name).str.to_lowercase() for name in naming})
        unclear = names.is_duplicated().gather(rows).fill_null(True)
    return table.having(table.frame.hstack(added)), codes.set(~unclear, None).alias(lookup.on)


def _named(variable: pl.Series, codes: list[pl.Series]) -> pl.Series:
    variable = as_text(variable)
    for code in codes:
        bare = (f"{code.name} " + code).set(variable.is_not_null(), None)
        variable = (variable + " (" + code + ")").fill_null(variable).fill_null(bare)
    return variable
