"""Keys that name one variable or code, or a group of them by `*`."""

import re
from collections.abc import Collection, Iterable, Mapping

import polars as pl

from forewarn.base.errors import some_of
from forewarn.base.progress import log

WORD = re.compile(r"[^\W\d_]{4}")  # from this length on, letter case tells no two names apart
_STAR = re.compile(r"(?<!\\)\*")


def matches(names: pl.Series, key: str) -> pl.Series:
    r"""`*` is any text, and `\*` is a star.

    >>> matches(pl.Series(["I21", "I21.4", "i21", "XI21"]), "I21*").to_list()
    [True, True, False, False]
    """
    pieces = [piece.replace("\\*", "*") for piece in _STAR.split(key)]
    if len(pieces) == 1:
        return names.eq_missing(pieces[0])
    pattern = ".*".join(map(pl.escape_regex, pieces))
    flags = "(?is)" if WORD.search(key) else "(?s)"
    return names.str.contains(f"{flags}^{pattern}$").fill_null(False)


def among(cells: pl.Series, keys: Collection[str], matched: set[str]) -> pl.Series:
    """Which cells some key matches. `matched` gains those keys."""
    found = _best_keys(cells, keys, matched)
    return cells.is_in(list(found)).fill_null(False)


def aliased(
    names: pl.Series, aliases: Mapping[str, str], matched: set[str], spared: Iterable[str] = ()
) -> pl.Series:
    """The new names. A wildcard leaves alone those that are new names already, or `spared`."""
    found, final = _best_keys(names, aliases, matched), {*aliases.values(), *spared}
    new = {name: aliases[key] for name, key in found.items() if name == key or name not in final}
    return names.replace(new) if new else names


def report_unmatched(where: str, keys: Iterable[str], matched: Collection[str]) -> None:
    if idle := [repr(key) for key in keys if key not in matched]:
        log.warning(f"{where}: nothing matches {some_of(idle, len(idle))}.")


def _best_keys(cells: pl.Series, keys: Collection[str], matched: set[str]) -> dict[str, str]:
    """For each name that has one, the exact key, or else the one that spells out the most."""
    names, best = cells.unique().drop_nulls(), dict[str, str]()
    for key in sorted((key for key in keys if "*" in key), key=lambda key: len(_STAR.sub("", key))):
        if found := names.filter(matches(names, key)).to_list():
            matched.add(key)
            best |= dict.fromkeys(found, key)
    exact = names.filter(names.is_in(list(keys))).to_list()
    matched.update(exact)
    return best | {name: name for name in exact}
