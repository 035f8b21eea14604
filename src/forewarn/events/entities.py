"""Whom each row is about: a column says so, or the name of its file."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.events.columns import folded, need, no_column
from forewarn.events.formats.files import stem_and_suffix
from forewarn.events.names import as_names, names_of, renamed
from forewarn.events.options import ReadOptions, setting
from forewarn.events.raw import RawTable
from forewarn.events.values import is_blank

_ROUNDED = r"^[1-9][.,][0-9]+[eE]\+[0-9]+$"
_IDENTIFIER = re.compile(r"\b(id|mrn|patient|subject|person|user|account)\b|id$")


class Habits(NamedTuple):
    """What all of a table's names show together."""

    blanks: bool = False  # stand for nobody
    floats: bool = False  # integers were saved as floats


def need_entity(table: RawTable, roles: dict[str, str], options: ReadOptions) -> None:
    if not table.origins:
        need(table, roles, "entity")
    if "entity" not in roles and not (table.of_many or setting(options, "entity_from_file")):
        raise no_column(
            table, "entity", "Name the right one with --entity-column, "
            "or give --entity-from-file if the file is one entity.",
        )  # fmt: skip


def entities_of(table: RawTable, roles: dict[str, str], options: ReadOptions) -> pl.Series:
    if "entity" not in roles:
        return _by_file(table, options)
    column = table.frame[roles["entity"]]
    entities = as_names(column)
    names = names_of(entities)
    if not column.dtype.is_integer() and (rounded := names.str.contains(_ROUNDED)).any():
        table.refuse(
            column, rounded.gather(entities.to_physical()), "has been rounded, as spreadsheets do "
            "to long numbers, so entities may have merged. Export the column again, as text.",
        )  # fmt: skip
    if column.dtype.is_numeric():
        return entities
    habits = table.notes.get("habits") or habits_of(names)
    if habits.blanks:
        names = names.set(is_blank(names), None)
    if habits.floats:
        names = names.str.strip_suffix(".0")
    return renamed(entities, names) if any(habits) else entities


def habits_of(names: pl.Series) -> Habits:
    """Among numbered entities, NA or NULL is nobody. Among names it may be someone's initials."""
    blank = is_blank(names)
    blanks = blank.any() and not blank.all() and (blank | names.str.contains("[0-9]")).all()
    real = names.filter(~blank) if blanks else names
    return Habits(blanks, real.str.contains(r"^(?:0|[1-9][0-9]*)\.0$").all())


def file_entities(paths: Iterable[str], source: str) -> list[str]:
    """Each file's name without folder or extension."""
    names = [stem_and_suffix(Path(path))[0] for path in paths]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise ForewarnError(
            f"{source} has no entity column, and several files are named {twice!r}, so file "
            "names cannot tell entities apart. Name the column with --entity-column."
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
                    table, "entity", f"If it is {column.name!r}, say so with --entity-column. "
                    "If each file is one entity, give --entity-from-file.",
                )  # fmt: skip
    return entity
