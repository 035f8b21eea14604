"""Variables' names: one spelling for each, with the unit in it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import some_of
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, for_format_1, setting
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.names import names_of, renamed
from forewarn.events.parsing.units import UNIT, plain_unit
from forewarn.events.parsing.values import EMPTY, SECOND
from forewarn.events.parsing.wildcards import WORD, aliased, report_unmatched

# How many rows of a large table a representative row stands for. No file can have this header.
WEIGHT = "\0rows"
PAIR = (" (first)", " (second)")
_ENDING = rf"(?: \((?:first|second)\))?(?:{UNIT}|$)"


def are_codes(names: pl.Series, options: ReadOptions, learned: dict[str, Any]) -> pl.Series:
    """Which names come from a standard, where letter case counts and a row needs no value.

    MEDS joins the parts of a code with //, which still shows once the table has been converted.
    """
    is_coded = bool(learned.get("coded") or setting(options, "coded"))
    return (names.str.contains("//", literal=True) | is_coded) & (not for_format_1(options))


def with_aliases(rows: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """By a recipe's `[aliases]`, which a model remembers. A name keeps its unit."""
    if not (aliases := setting(options, "aliases")):
        return rows
    names, matched = names_of(rows["variable"]), set[str]()
    stems = names.str.replace(_ENDING, "")
    derived = pl.Series(list(setting(options, "derive", {})), dtype=pl.String).str.replace(UNIT, "")
    names = aliased(stems, aliases, matched, derived) + names.str.extract(_ENDING, 0)
    if "timed" not in options["remembered"]:  # a model's later batches need not have every code
        report_unmatched("[aliases]", aliases, matched)
    return rows.with_columns(renamed(rows["variable"], names))


def respelled(rows: pl.DataFrame, options: ReadOptions, learned: dict[str, Any]) -> pl.Series:
    """`platelets` is `Platelets`, if that is known or commoner. But CO is not Co."""
    names = names_of(rows["variable"])
    codes = set(names.filter(are_codes(names, options, learned)))

    def plain(name: str) -> tuple[str, str] | None:
        words, _, unit = unicodedata.normalize("NFKC", name).partition(" [")
        if name in codes or not WORD.search(words):
            return None
        return " ".join(words.casefold().split()).removesuffix("."), unit

    return _one_spelling(rows, setting(options, "variables", []), plain)


def with_usual_units(rows: pl.DataFrame, known: list[str]) -> pl.Series:
    """`pO2 [mm Hg]` is `pO2 [mmHg]`, if that is known or commoner."""

    def plain(name: str) -> tuple[str, str] | None:
        unit = re.search(UNIT, name)
        return (name[: unit.start()], plain_unit(unit[1])) if unit else None

    return _one_spelling(rows, known, plain)


def _one_spelling(
    rows: pl.DataFrame, known: list[str], plain: Callable[[str], tuple[str, str] | None]
) -> pl.Series:
    variable, alike = rows["variable"], defaultdict(list)
    names = names_of(variable).to_list()
    for name in dict.fromkeys([*known, *names]):
        if key := plain(name):
            alike[key].append(name)
    if not (groups := [group for group in alike.values() if len(group) > 1]):
        return variable
    uses = dict(zip(names, rows_by_code(rows), strict=True)) | dict.fromkeys(known, np.inf)
    usual = {name: max(group, key=uses.__getitem__) for group in groups for name in group}
    if not (changes := {name: usual[name] for name in names if usual.get(name, name) != name}):
        return variable
    pairs = some_of((f"{old!r} as {new!r}" for old, new in changes.items()), 3)
    log.warning(f"Variables that differ only in how they are typed are one: read {pairs}.")
    return renamed(variable, names_of(variable).replace(changes))


def pairs_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """A reading such as 120/80 becomes two rows: of `BP (first)` and of `BP (second)`."""
    is_pair, names = rows[SECOND].is_not_null(), names_of(rows["variable"])
    code = pl.col("variable").to_physical().cast(pl.UInt32)
    seconds = rows.filter(is_pair).with_columns(code + 2 * len(names), value=SECOND)
    rows = pl.concat([rows.with_columns(code + is_pair.cast(pl.UInt32) * len(names)), seconds])
    stems, units = names.str.replace(UNIT, ""), names.str.extract(UNIT, 0).fill_null("")
    names = pl.concat([names, *(stems + part + units for part in PAIR)])
    unused = np.bincount(rows["variable"].to_numpy(), minlength=len(names)) == 0
    names = names.set(pl.Series(unused), None)
    return rows.with_columns(renamed(rows["variable"], names)).drop(SECOND)


def is_verbatim(variable: pl.Series, options: ReadOptions) -> pl.Series | None:
    """The rows of the variables in `text_variables`, if there are any."""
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
    counted = rows[[name for name in ("variable", WEIGHT) if name in rows]]
    counted = (counted if which is None else counted.filter(which)).drop_nulls()
    weights = counted[WEIGHT].to_numpy() if WEIGHT in counted else None
    codes = counted["variable"].to_physical().to_numpy()
    return np.bincount(codes, weights, len(names_of(counted["variable"])))


def row_count(rows: pl.DataFrame, which: pl.Series) -> int:
    return int((rows[WEIGHT].filter(which) if WEIGHT in rows else which).sum())
