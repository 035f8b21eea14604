"""Variables' names: one spelling for each, with the unit in it."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.errors import some_of
from forewarn.base.progress import log
from forewarn.events.options import ReadOptions, for_format_1, setting
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.columnwise import counts_by_code
from forewarn.events.parsing.names import names_of, renamed
from forewarn.events.parsing.units import UNIT, name_and_unit, plain_unit
from forewarn.events.parsing.values import EMPTY, SECOND
from forewarn.events.parsing.wildcards import WORD, aliased, report_unmatched

# How many rows of a large table a representative row stands for. No file can have this header.
WEIGHT = "\0rows"
PAIR = (" (first)", " (second)")
_ENDING = rf"(?: \((?:first|second)\))?(?:{UNIT}|$)"


_Spelling = Callable[[str], tuple[str, str] | None]  # what the spellings of a name have in common


class ByVariable:
    """Rows by their variable. Every array here is by code, in the order of `names`."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.column = rows["variable"]
        self.names: list[str] = names_of(self.column).to_list()
        self._weights = rows.get_column(WEIGHT, default=None)

    @cached_property
    def codes(self) -> pl.Series:
        return self.column.to_physical()

    @cached_property
    def total(self) -> np.ndarray:
        return self.count(None)

    def count(self, which: pl.Series | None) -> np.ndarray:
        """How many rows each variable has, of those that `which` marks."""
        if self._weights is None:
            codes = self.codes if which is None else self.codes.filter(which)
            return counts_by_code(codes, len(self.names))
        rows = pl.DataFrame([self.codes, self._weights])
        codes, weights = (rows if which is None else rows.filter(which)).drop_nulls()
        return np.bincount(codes.to_numpy(), weights.to_numpy(), len(self.names))

    def lacking(self, column: pl.Series) -> np.ndarray:
        """How many rows of each variable are empty in this column."""
        if column.null_count() == len(column):
            return self.total
        return (
            self.count(column.is_null()) if column.has_nulls() else np.zeros(len(self.names), int)
        )

    def among(self, names: list[str]) -> np.ndarray:
        """Which variables are among these, in any unit."""
        stems = _stems(tuple(names))
        return np.array([name_and_unit(name)[0] in stems for name in self.names], bool)

    def rows(self, which: np.ndarray) -> pl.Series:
        """Which rows have one of the variables that are marked."""
        return pl.Series(which).gather(self.codes)


@lru_cache(32)
def _stems(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name_and_unit(name)[0] for name in names)


def are_codes(names: list[str], options: ReadOptions, learned: dict[str, Any]) -> np.ndarray:
    """Which names come from a standard, where letter case counts and a row needs no value.

    MEDS joins the parts of a code with //, which still shows once the table has been converted.
    """
    if for_format_1(options):
        return np.zeros(len(names), bool)
    is_coded = bool(learned.get("coded") or setting(options, "coded"))
    return np.array([is_coded or "//" in name for name in names], bool)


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


def respelled(rows: pl.DataFrame, options: ReadOptions, learned: dict[str, Any]) -> pl.DataFrame:
    """`platelets` is `Platelets`, if that is known or commoner. But CO is not Co."""
    names = names_of(rows["variable"]).to_list()
    words = compress(names, ~are_codes(names, options, learned))
    return _one_spelling(rows, words, setting(options, "variables", []), _plain_words)


def with_usual_units(rows: pl.DataFrame, known: list[str]) -> pl.DataFrame:
    """`pO2 [mm Hg]` is `pO2 [mmHg]`, if that is known or commoner."""
    return _one_spelling(rows, with_a_unit(rows), known, _plain_unit)


def with_a_unit(rows: pl.DataFrame) -> list[str]:
    names = names_of(rows["variable"]).to_list()
    return [name for name in names if name[-1:] == "]" and name_and_unit(name)[1] is not None]


@lru_cache(2**16)
def _plain_words(name: str) -> tuple[str, str] | None:
    words, _, unit = unicodedata.normalize("NFKC", name).partition(" [")
    if not WORD.search(words):
        return None
    return " ".join(words.casefold().split()).removesuffix("."), unit


def _plain_unit(name: str) -> tuple[str, str] | None:
    stem, unit = name_and_unit(name)
    return None if unit is None else (stem, plain_unit(unit))


@lru_cache(32)
def _first_spellings(known: tuple[str, ...], plain: _Spelling) -> dict[object, str]:
    return {plain(name): name for name in reversed(known)}


def _one_spelling(
    rows: pl.DataFrame, names: Iterable[str], known: list[str], plain: _Spelling
) -> pl.DataFrame:
    keys = {name: key for name in names if (key := plain(name))}
    usual = _first_spellings(tuple(known), plain)
    if len(set(keys.values())) < len(keys):
        by = ByVariable(rows)
        commonest_first = (by.names[code] for code in np.argsort(-by.total, kind="stable"))
        candidates = (*known, *filter(keys.__contains__, commonest_first))
        usual = _first_spellings(candidates, plain)
    changes = {name: usual[key] for name, key in keys.items() if usual.get(key, name) != name}
    if not changes:
        return rows
    pairs = some_of((f"{old!r} as {new!r}" for old, new in changes.items()), 3)
    log.warning(f"Variables that differ only in how they are typed are one: read {pairs}.")
    variable = rows["variable"]
    return rows.with_columns(renamed(variable, names_of(variable).replace(changes)))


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
    names, units = names_of(variable).to_list(), [*names_of(unit).to_list(), ""]
    endings = ["" if each.lower() in (*EMPTY, "-") else f" [{each}]" for each in units]
    pairs = variable.to_physical().cast(pl.Int64) * len(units)
    codes = unit.to_physical().cast(pl.Int64)
    pairs += codes.fill_null(len(units) - 1) if codes.has_nulls() else codes
    distinct = pl.Series(sorted(pairs.unique().to_list()), dtype=pl.Int64)
    full = [names[pair // len(units)] + endings[pair % len(units)] for pair in distinct.to_list()]
    return renamed(distinct.search_sorted(pairs), pl.Series(full, dtype=pl.String)).alias(
        "variable"
    )


def row_count(rows: pl.DataFrame, which: pl.Series) -> int:
    return int((rows[WEIGHT].filter(which) if WEIGHT in rows else which).sum())
