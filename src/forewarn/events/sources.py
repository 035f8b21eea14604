"""From whatever a user passes to raw tables: which files, and by which mapping."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union, cast

import polars as pl

from forewarn.base.errors import DataError, OptionError
from forewarn.base.progress import log
from forewarn.events.formats import database
from forewarn.events.formats.files import files_at, read_files
from forewarn.events.formats.frames import frame_table
from forewarn.events.options import ReadOptions, checked, remembering, setting, without_mapping
from forewarn.events.parsing.columns import ROLES, folded, header_names
from forewarn.events.raw import RawTable, data_error
from forewarn.events.standards import fhir, hl7, meds, omop
from forewarn.events.table import Events

if TYPE_CHECKING:
    import pandas

    from forewarn.events.recipes.mapping import Spool
    from forewarn.events.recipes.schema import Recipe

_Frame: TypeAlias = Union[pl.DataFrame, pl.LazyFrame, "pandas.DataFrame"]
Source: TypeAlias = str | os.PathLike[str] | _Frame | list[dict[str, Any]] | Events | RawTable


@dataclass
class Opened:
    """A source's tables, each with its options, and what reading them has found so far."""

    name: str
    options: ReadOptions  # for the whole run
    tables: list[tuple[RawTable, ReadOptions]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    learned: dict[str, Any] = field(default_factory=dict)
    spool: "Spool | None" = None  # which takes the tables of a recipe, in place of `tables`

    def add(self, table: RawTable) -> None:
        """A table with the user's columns, unless they turn out to be those of MEDS."""
        if self._is_meds(table):
            self.learned["coded"] = True
            self.add_standard(meds.events(table, self.options))
        elif not self._is_mapped(table) and (labels := meds.labels(table)):
            self.add_standard(labels)
        else:
            self.tables.append((table, self.options))

    def add_all(self, tables: list[RawTable], kind: str) -> None:
        if kind == "outcomes" and all(map(self._is_meds, tables)):
            self.add_standard(*meds.outcomes(tables, self.name))
        else:
            for table in tables:
                self.add(table)

    def add_standard(self, *tables: RawTable) -> None:
        """Tables whose columns a standard has named."""
        self.tables += [(table, without_mapping(self.options)) for table in tables]

    def add_omop(self, tables: omop.Tables, kind: str) -> None:
        if kind == "events":
            self.add_standard(*omop.omop_events(tables, self.options, self.learned))
        else:
            self.add_standard(omop.omop_auxiliary(tables, kind))

    def add_fhir(self, export: fhir.Export, kind: str) -> None:
        table = fhir.fhir_table(export, kind, self.options, self.skipped, self.learned)
        self.tables.append((table, for_messages(self.options)))

    def add_hl7(self, paths: list[Path], kind: str) -> None:
        from forewarn.events.standards.hl7.tables import hl7_table

        table = hl7_table(paths, self.name, kind, self.options, self.skipped, self.learned)
        self.tables.append((table, for_messages(self.options)))

    def _is_meds(self, table: RawTable) -> bool:
        return meds.is_events(table) and not self._is_mapped(table)

    def _is_mapped(self, table: RawTable) -> bool:
        """Whether the user has named its columns, now or for the model."""
        named = any(f"{role}_column" in self.options for role in ROLES)
        return named or setting(self.options, "variable_column") in table.frame.columns


def for_messages(options: ReadOptions) -> ReadOptions:
    """FHIR and HL7 have one decimal mark, whatever a text among the values may suggest."""
    return {**without_mapping(options), "decimal": "."}


def open_source(
    source: Source, kind: str, options: ReadOptions, spool: "Spool | None" = None
) -> Opened:
    """The tables of one `kind`: events, labels, points, outcomes or stays."""
    if not isinstance(source, str | os.PathLike):
        name = source.name if isinstance(source, RawTable) else f"The {kind} table"
        opened = Opened(name, options)
        if isinstance(source, list) and fhir.are_resources(source):
            opened.add_fhir(fhir.export_of(source, name), kind)
        else:
            opened.add_all([frame_table(source, name)], kind)
        return opened
    with readable(source):
        if database.is_url(source):
            return _open_database(source, kind, options, spool)
        return _open_place(Path(source), kind, options, spool)


@contextmanager
def readable(source: Source) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = database.NAME if database.is_url(source) else str(error.filename or source)
        raise DataError(f"Cannot read {name}: {error.strerror or error}.", source=name) from None


def plain_files(place: Path, options: ReadOptions) -> list[Path]:
    """The files of events at a place, unless a recipe or OMOP makes one table of several."""
    if _recipe_for(place, "events", options):
        return []
    paths = files_at(meds.data_folder(place))
    return [] if place.is_dir() and omop.in_folder(place, paths, options) else paths


def has_section(source: Source, kind: str, options: ReadOptions) -> bool:
    """Whether the source is read by a recipe that the caller named, with a section of this kind."""
    is_place = isinstance(source, str | os.PathLike)
    given = source if is_place and Path(str(source)).suffix.lower() == ".toml" else None
    if not (is_place and (recipe := given or options.get("recipe"))):
        return False
    from forewarn.events.recipes.schema import load_recipe

    with readable(source):
        return bool(load_recipe(cast(str, recipe)).sections(kind))


def uses_database(source: Source, options: ReadOptions) -> bool:
    if database.is_url(source) or not isinstance(source, str | os.PathLike):
        return database.is_url(source)
    found = _recipe_for(Path(source), "events", options)
    return bool(found and found[0].database)


def without_general_recipe(options: ReadOptions) -> ReadOptions:
    """A `recipe=` that names no table or database only adds to the options, for any source."""
    if "recipe" not in options:
        return options
    from forewarn.events.recipes.schema import load_recipe

    with readable(options["recipe"]):
        recipe = load_recipe(options["recipe"])
    if recipe.tables() or recipe.database:
        return options
    return _with_general(recipe, checked({**options, "recipe": None}))


def _with_general(recipe: "Recipe", options: ReadOptions) -> ReadOptions:
    """What stands at the top of a recipe. It yields to the options, and to what a model knows."""
    from forewarn.events.recipes.schema import FileOptions

    general = recipe.model_dump(include={*FileOptions.model_fields, "time_unit", "timezone"})
    known = setting(options, "derive", {})
    new = {name: each.model_dump() for name, each in recipe.derive.items() if name not in known}
    for name, each in recipe.derive.items():
        if name in known and known[name].get("expression") != each.expression:
            log.warning(f"The model derives {name!r} in another way than the recipe, and keeps it.")
    tables = {"derive": known | new, "aliases": setting(options, "aliases", {}) | recipe.aliases}
    options = cast(ReadOptions, {**checked(general), **options})
    return remembering(options, {key: table for key, table in tables.items() if table})


def _open_database(url: str, kind: str, options: ReadOptions, spool: "Spool | None") -> Opened:
    """By the queries of `recipe=`, or else as OMOP."""
    opened = Opened(database.NAME, options, spool=spool)
    if "recipe" in options and (
        recipe := _recipe_for(Path(options["recipe"]).parent, kind, options)
    ):
        _follow_recipe(*recipe, kind, opened, url)
    else:
        with database.connected(url, Path()) as connection:
            opened.add_omop(omop.in_database(connection), kind)
    return opened


def _open_place(place: Path, kind: str, options: ReadOptions, spool: "Spool | None") -> Opened:
    opened = Opened(str(place), options, spool=spool)
    if recipe := _recipe_for(place, kind, options):
        _follow_recipe(*recipe, kind, opened)
        return opened
    paths = files_at(meds.data_folder(place) if kind in ("events", "outcomes") else place)
    if place.is_dir() and (tables := omop.in_folder(place, paths, options)):
        opened.add_omop(tables, kind)
    elif hl7.is_hl7(paths):
        opened.add_hl7(paths, kind)
    elif fhir.is_fhir(paths, options):
        opened.add_fhir(fhir.read_export(paths, opened.name, options), kind)
    else:
        read = read_files(paths, opened.name, wanted_names(kind, options), kind, options)
        of_many = paths != [place.expanduser()]
        opened.add_all([replace(table, of_many=of_many) for table in read], kind)
    return opened


def wanted_names(kind: str, options: ReadOptions) -> set[str]:
    """The names by which the header of a table of this kind is found."""
    wanted = header_names(options) | set(map(folded, meds.COLUMNS))
    return wanted if kind == "labels" else wanted - {"label"}


def _recipe_for(place: Path, kind: str, options: ReadOptions) -> "tuple[Recipe, Path] | None":
    """A recipe and its folder, if the place is one, or holds the files that one names."""
    is_recipe = place.suffix.lower() == ".toml"
    given = place if is_recipe else setting(options, "recipe")
    must = is_recipe or "recipe" in options
    if given is None or not (must or place.is_dir()):
        return None
    from forewarn.events.recipes.schema import load_recipe

    recipe = load_recipe(given)
    folder, sections = place.parent if is_recipe else place, recipe.sections(kind)
    files = [each.file.lstrip("/") for each in sections if each.file]
    if not must and not any(any(folder.glob(file)) for file in files):
        return None
    if not folder.is_dir():
        raise OptionError(f"With `recipe=`, give the folder that holds its files, not {place}.")
    if not sections and (recipe.tables() or not recipe.database):
        raise data_error(given, f"has no section for {kind}. Add one, or give another file.")
    return recipe, folder


def _follow_recipe(
    recipe: "Recipe", folder: Path, kind: str, opened: Opened, url: str | None = None
) -> None:
    from forewarn.events.recipes.mapping import Site, mapped_tables

    opened.options = _with_general(recipe, opened.options)
    opened.learned["recipe"] = recipe.model_dump(exclude_defaults=True)
    address = url or (recipe.database.get_secret_value() if recipe.database else "")
    connection = database.connected(address, Path() if url else folder)
    if not recipe.tables():
        with connection as db:
            return opened.add_omop(omop.in_database(db), kind)
    options = without_mapping(opened.options)
    asks = address and any(table.query for table in recipe.tables(kind))
    with connection if asks else nullcontext() as asked:
        for number, section in enumerate(recipe.sections(kind), 1):
            name = f"[[events]] {number}" if kind == "events" else f"[{kind}]"
            site = Site(folder, asked, name, opened.spool)
            keep = opened.spool.keep if opened.spool else opened.tables.extend
            keep(mapped_tables(section, site, kind, options, opened.skipped))
