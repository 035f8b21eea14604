"""From whatever a user passes to raw tables: which files, and by which mapping."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union, cast

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.events.columns import ROLES, folded
from forewarn.events.formats.files import files_at, read_files
from forewarn.events.formats.frames import frame_table
from forewarn.events.options import ReadOptions, checked, setting, without_mapping
from forewarn.events.raw import RawTable
from forewarn.events.standards import fhir, meds, omop
from forewarn.events.table import Events

if TYPE_CHECKING:
    import pandas

Source: TypeAlias = Union[
    str,
    os.PathLike[str],
    pl.DataFrame,
    pl.LazyFrame,
    "pandas.DataFrame",
    list[dict[str, Any]],
    Events,
    RawTable,
]


@dataclass
class Opened:
    name: str
    options: ReadOptions  # for the whole run
    tables: list[tuple[RawTable, ReadOptions]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    learned: dict[str, Any] = field(default_factory=dict)

    def add(self, table: RawTable) -> None:
        """A table with the user's columns, unless they turn out to be those of MEDS."""
        mapped = any(f"{role}_column" in self.options for role in ROLES)
        if not mapped and (standard := meds.from_meds(table)):
            self.tables.append((standard, without_mapping(self.options)))
        else:
            self.tables.append((table, self.options))


def open_source(source: Source, kind: str, options: ReadOptions) -> Opened:
    """The tables of one `kind`: events, labels, points, outcomes or stays."""
    if not isinstance(source, str | os.PathLike):
        name = source.name if isinstance(source, RawTable) else f"The {kind} table"
        opened = Opened(name, options)
        opened.add(frame_table(source, opened.name))
        return opened
    try:
        return _open_place(Path(source), kind, options)
    except OSError as error:
        raise ForewarnError(
            f"Cannot read {error.filename or source}: {error.strerror or error}."
        ) from None


def _open_place(place: Path, kind: str, options: ReadOptions) -> Opened:
    opened = Opened(str(place), options)
    if _follow_recipe(place, kind, opened):
        return opened
    paths = files_at(meds.data_folder(place) if kind == "events" else place)
    standard = without_mapping(options)
    if place.is_dir() and (tables := omop.omop_files(place, paths)):
        is_events = kind == "events"
        read = (
            omop.omop_events(tables, options)
            if is_events
            else [omop.omop_beside(tables, kind, options)]
        )
        opened.tables += [(table, standard) for table in read]
    elif kind == "events" and fhir.is_fhir(paths, options):
        table = fhir.fhir_events(paths, opened.name, options, opened.skipped)
        opened.tables.append((table, standard))
    else:
        named = (setting(options, f"{role}_column", role) for role in ROLES)
        wanted = {folded(name) for name in (*named, *ROLES, *meds.COLUMNS)}
        if kind != "labels":
            wanted.discard("label")
        for table in read_files(paths, opened.name, wanted, kind, options):
            opened.add(replace(table, of_many=paths != [place.expanduser()]))
    return opened


def _follow_recipe(place: Path, kind: str, opened: Opened) -> bool:
    """Read by a recipe if the place is one, or is a folder with the files that one names."""
    options, is_recipe = opened.options, place.suffix.lower() == ".toml"
    given = place if is_recipe else setting(options, "recipe")
    must = is_recipe or "recipe" in options
    if given is None or not (must or place.is_dir()):
        return False
    from forewarn.events.mapping import mapped_tables
    from forewarn.events.recipe import load_recipe

    recipe = load_recipe(given)
    folder = place.parent if is_recipe else place
    sections = recipe.events if kind == "events" else [s for s in [getattr(recipe, kind)] if s]
    if not must and not any(any(folder.glob(each.file.lstrip("/"))) for each in sections):
        return False
    if not folder.is_dir():
        raise ForewarnError(f"With --recipe, give the folder that holds its files, not {place}.")
    if not sections:
        raise ForewarnError(f"{given} has no section for {kind}. Add one, or give another file.")
    general = recipe.model_dump(exclude={"events", "labels", "points", "outcomes", "stays"})
    opened.options = cast(ReadOptions, {**checked(general), **options})
    opened.learned["recipe"] = recipe.model_dump(exclude_defaults=True)
    for section in sections:
        own = without_mapping(opened.options)
        opened.tables += mapped_tables(section, folder, kind, own, opened.skipped)
    return True
