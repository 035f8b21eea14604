"""SQL expressions that can do arithmetic and nothing else.

Polars' `sql_expr` opens the files that a subquery names. So it never sees the user's text: only
the words and signs listed here, with a made-up column for every name, number and text.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from forewarn.base.errors import DataError, LimitError

_MOST_CHARACTERS, _MOST_TOKENS, _DEEPEST = 2000, 300, 16
_KEYWORDS = {"CASE", "WHEN", "THEN", "ELSE", "END", "AND", "OR", "NOT", "BETWEEN"}
_FUNCTIONS = ("ABS", "CEIL", "EXP", "FLOOR", "GREATEST", "LEAST", "LN", "LOG10", "POWER", "SQRT")
_NESTING = {"(": 1, "CASE": 1, ")": -1, "END": -1}
_NAME = r'"(?:[^"]|"")+"|[^\W\d]\w*'
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<name>{_NAME})(?:\s*(?P<test>=|<>|!=)\s*(?P<text>'(?:[^']|'')*')|(?P<call>(?=\s*\()))?"
    r"|(?P<sign><=|>=|<>|!=|(?!--)[-+*/%(),<>=])|\S"
)
_FIGURES = 12  # so that 100.4 F is 38 C, and not a hair to either side of a cut


@dataclass(frozen=True)
class Expression:
    parts: dict[str, str]  # by variable, in order of appearance: its "value" or its "text"
    constants: list[float | str]
    formula: pl.Expr

    def __call__(self, parts: list[pl.Series]) -> pl.Series:
        """Null wherever a part is, and wherever the result is no finite number."""
        columns = {f"part{number}": cells for number, cells in enumerate(parts)}
        # Whole columns, since Polars divides by a literal less exactly, but not in a single row.
        for number, constant in enumerate(self.constants):
            columns[f"constant{number}"] = pl.Series(np.full(len(parts[0]), constant))
        result = self.formula.cast(pl.Float64).round_sig_figs(_FIGURES)
        is_known = pl.all_horizontal(pl.all().is_not_null()) & result.is_finite()
        return pl.DataFrame(columns).select(value=pl.when(is_known).then(result)).to_series()


def parse(written: str, where: str) -> Expression:
    """`where` starts any message.

    >>> parse('("Temp F" - 32) / 1.8', "Temp")([pl.Series([100.4, None])]).to_list()
    [38.0, None]
    """
    if len(written) > _MOST_CHARACTERS:
        raise _past(where, _MOST_CHARACTERS, "characters")
    parts: dict[str, str] = {}
    constants: list[float | str] = []
    words, depth = list[str](), 0

    def constant(given: float | str) -> str:
        constants.append(given)
        return f"constant{len(constants) - 1}"

    for token in _TOKEN.finditer(written):
        word = token[0].upper()
        if token["number"]:
            word = constant(float(word))
        elif token["name"] and token["call"] is None and word not in _KEYWORDS:
            name, column = _unquoted(token["name"]), "text" if token["text"] else "value"
            if parts.setdefault(name, column) != column:
                raise DataError(f"{where} uses {name!r} both as a number and as text. Choose one.")
            word = f"part{list(parts).index(name)}"
            if token["text"]:
                word = f"({word} {token['test']} {constant(_unquoted(token['text']).lower())})"
        elif not token["sign"] and word not in _KEYWORDS and word not in _FUNCTIONS:
            raise DataError(
                f"{where} cannot have {token[0]!r}, at character {token.start() + 1}. Use numbers, "
                f"variables, + - * / %, comparisons, CASE and {', '.join(_FUNCTIONS)}. Put double "
                "quotes around a name that has spaces or signs."
            )
        words.append(word)
        if (depth := depth + _NESTING.get(word, 0)) < 0:
            raise DataError(f"{where} has a stray {word!r}, at character {token.start() + 1}.")
        if depth > _DEEPEST:
            raise _past(where, _DEEPEST, "levels of nesting")
    if len(words) > _MOST_TOKENS:
        raise _past(where, _MOST_TOKENS, "names, numbers and signs")
    if not parts:
        raise DataError(f"{where} names no variable. Use at least one.")
    try:
        # In brackets, or the second of two names in a row would be taken for an alias.
        expression = Expression(parts, constants, pl.sql_expr(f"({' '.join(words)})"))
        expression([pl.Series([1.0 if column == "value" else ""]) for column in parts.values()])
    except pl.exceptions.PolarsError:
        raise DataError(
            f"{where} is not a whole expression: {written}. Check its signs and brackets, and put "
            "double quotes around a name that has spaces."
        ) from None
    return expression


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[0] * 2, word[0]) if word[0] in "\"'" else word


def _past(where: str, limit: int, what: str) -> LimitError:
    return LimitError(f"{where} is past the limit of {limit:,} {what}. Split it up.", limit=limit)
