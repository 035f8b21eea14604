"""Variables' names: one spelling for each, with the unit in it."""

import re
import unicodedata
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import some_of
from forewarn.base.progress import log
from forewarn.events.columns import folded
from forewarn.events.names import names_of, renamed
from forewarn.events.options import ReadOptions, by_first_rules, setting
from forewarn.events.values import EMPTY

# The last brackets of a name. Units such as mm[Hg] have brackets of their own.
UNIT = r" \[((?:[^\[\]]|\[[^\[\]]*\])*)\]$"
# In a digest of a large table, how many rows each one stands for. No table can have this header.
WEIGHT = "\0rows"
_WORD = re.compile(r"[^\W\d_]{4}")


def are_codes(names: pl.Series, options: ReadOptions, learned: dict[str, Any]) -> pl.Series:
    """Which names come from a standard, where letter case counts and a row needs no value.

    MEDS joins the parts of a code with //, which still shows once the table has been converted.
    """
    is_coded = bool(learned.get("coded") or setting(options, "coded"))
    return (names.str.contains("//", literal=True) | is_coded) & (not by_first_rules(options))


def respelled(rows: pl.DataFrame, options: ReadOptions, learned: dict[str, Any]) -> pl.Series:
    """`platelets` is `Platelets`, if that is known or commoner. But CO is not Co."""
    variable = rows["variable"]
    names = names_of(variable)
    codes = set(names.filter(are_codes(names, options, learned)))
    changes = _respellings(rows, setting(options, "variables", []))
    if not (changes := {old: new for old, new in changes.items() if old not in codes}):
        return variable
    pairs = some_of((f"{old!r} as {new!r}" for old, new in changes.items()), 3)
    log.warning(f"Variables that differ only in how they are typed are one: read {pairs}.")
    return renamed(variable, names.replace(changes))


def _respellings(rows: pl.DataFrame, known: list[str]) -> dict[str, str]:
    names = names_of(rows["variable"]).to_list()
    alike = defaultdict(list)
    for name in dict.fromkeys([*known, *names]):
        words, _, unit = unicodedata.normalize("NFKC", name).partition(" [")
        if _WORD.search(words):
            alike[" ".join(words.casefold().split()).removesuffix("."), unit].append(name)
    groups = [group for group in alike.values() if len(group) > 1]
    if not groups:
        return {}
    uses = dict(zip(names, rows_by_code(rows), strict=True)) | dict.fromkeys(known, np.inf)
    usual = {name: max(group, key=uses.__getitem__) for group in groups for name in group}
    return {name: usual[name] for name in names if usual.get(name, name) != name}


def is_verbatim(variable: pl.Series, options: ReadOptions) -> pl.Series | None:
    """The rows of the variables in `--text-variables`, if there are any."""
    if not (wanted := {folded(name) for name in setting(options, "text_variables", [])}):
        return None
    named = pl.Series([folded(name) in wanted for name in names_of(variable)], dtype=pl.Boolean)
    return named.gather(variable.to_physical()).fill_null(False)


def with_units(variable: pl.Series, unit: pl.Series) -> pl.Series:
    units = names_of(unit)
    units = units.set(units.str.to_lowercase().is_in(EMPTY + ["-"]), None).extend_constant(None, 1)
    pairs = variable.to_physical().cast(pl.Int64) * len(units)
    pairs += unit.to_physical().cast(pl.Int64).fill_null(len(units) - 1)
    distinct = pairs.unique().sort()
    names = names_of(variable).gather(distinct // len(units))
    full = (names + " [" + units.gather(distinct % len(units)) + "]").fill_null(names)
    return renamed(distinct.search_sorted(pairs), full).alias("variable")


def rows_by_code(rows: pl.DataFrame, which: pl.Series | None = None) -> np.ndarray:
    """How many rows each variable has, of those that `which` marks."""
    own = rows[[name for name in ("variable", WEIGHT) if name in rows]]
    own = (own if which is None else own.filter(which)).drop_nulls()
    weights = own[WEIGHT].to_numpy() if WEIGHT in own else None
    codes = own["variable"].to_physical().to_numpy()
    return np.bincount(codes, weights, len(names_of(own["variable"])))


def row_count(rows: pl.DataFrame, which: pl.Series) -> int:
    return int((rows[WEIGHT].filter(which) if WEIGHT in rows else which).sum())
