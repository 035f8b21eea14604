"""Whom each row is about: a column says so, or the name of its file."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.events.formats.files import stem_and_suffix
from forewarn.events.options import ReadOptions, setting
from forewarn.events.parsing.columns import folded, need, no_column
from forewarn.events.parsing.columnwise import matching
from forewarn.events.parsing.names import as_names, names_of, renamed
from forewarn.events.parsing.values import is_blank
from forewarn.events.raw import RawTable, data_error

_ROUNDED = r"^[1-9][.,][0-9]+[eE]\+[0-9]+$"
_FLOAT = r"^(?:0|[1-9][0-9]*)\.0$"
_IDENTIFIER = re.compile(r"\b(id|mrn|patient|subject|person|user|account)\b|id$")


class NameFacts(NamedTuple):
    """Whether every entity's name is so. `numbered` and `floats` ignore blank names."""

    filled: bool
    blank: bool
    numbered: bool
    floats: bool


class NameRepairs(NamedTuple):
    """The repairs that a table's entity names need."""

    blanks: bool = False  # NA, NULL and the like mean no entity
    floats: bool = False  # 7.0 is 7, since integers were saved as floats


def need_entity(table: RawTable, roles: dict[str, str], options: ReadOptions) -> None:
    if not table.origins:
        need(table, roles, "entity")
    if "entity" not in roles and not (table.of_many or setting(options, "entity_from_file")):
        raise no_column(
            table, "entity", "Name the right one with `entity_column=`, "
            "or give `entity_from_file=True` if the file is one entity.",
        )  # fmt: skip


def entities_of(table: RawTable, roles: dict[str, str], options: ReadOptions) -> pl.Series:
    if "entity" not in roles:
        return _by_file(table, options)
    column = table.frame[roles["entity"]]
    entities = as_names(column)
    if column.dtype.is_integer():
        return entities
    names = names_of(entities)
    if (rounded := matching(names, _ROUNDED)).any():
        table.refuse(
            column, rounded.gather(entities.to_physical()), "has been rounded, as spreadsheets do "
            "to long numbers, so entities may have merged. Export the column again, as text.",
        )  # fmt: skip
    if column.dtype.is_numeric():
        return entities
    repairs = table.notes.get("repairs") or repairs_for([name_facts(names)])
    if repairs.blanks:
        names = names.set(is_blank(names), None)
    if repairs.floats:
        names = names.str.strip_suffix(".0")
    return renamed(entities, names) if any(repairs) else entities


def name_facts(names: pl.Series) -> NameFacts:
    blank = is_blank(names)
    numbered, floats = (matching(names, form) for form in ("[0-9]", _FLOAT))
    return NameFacts(not blank.any(), blank.all(), (blank | numbered).all(), (blank | floats).all())


def repairs_for(parts: Iterable[NameFacts]) -> NameRepairs:
    """Among numbered entities, NA or NULL is nobody. Among names it may be someone's initials."""
    every = NameFacts(*map(all, zip(*parts, strict=True)))
    blanks = every.numbered and not every.filled and not every.blank
    return NameRepairs(blanks, every.floats and (blanks or every.filled))


def file_entities(paths: Iterable[str], source: str) -> list[str]:
    """Each file's name without folder or extension."""
    names = [stem_and_suffix(Path(path))[0] for path in paths]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise data_error(
            source,
            f"has no entity column, and several files are named {twice!r}, so file "
            "names cannot tell entities apart. Name the column with `entity_column=`.",
        )
    return names


def _by_file(table: RawTable, options: ReadOptions) -> pl.Series:
    names = file_entities((origin.name for origin in table.origins), table.name)
    places = np.arange(table.frame.height) if table.kept is None else table.kept.to_numpy()
    files = np.searchsorted([origin.start for origin in table.origins], places, "right") - 1
    entity = as_names(pl.Series("entity", names)).gather(files)
    if not options.get("entity_from_file"):
        for column in table.frame:
            pairs = pl.DataFrame({"file": files, "id": column})
            if _IDENTIFIER.search(folded(column.name)) and pairs.n_unique() > len(names):
                raise no_column(
                    table, "entity", f"If it is {column.name!r}, say so with `entity_column=`. "
                    "If each file is one entity, give `entity_from_file=True`.",
                )  # fmt: skip
    return entity
